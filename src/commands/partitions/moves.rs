//! `move` and `rebalance`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use firstcome_log::{Channel, Log, Partition, Placements, mover::Move};
use firstcome_rules::ResourceId;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{LOOK_EVERY, Operator, PATIENCE, plan};
use crate::commands::{print_table, progress_bar};

/// The new partition pauses until the old one has reached the seal, so a move waits for one that keeps up.
const LITTLE_LAG: Duration = Duration::from_millis(500);

impl Operator {
    /// Waits until the partition has applied all that is in it now, and says how long that took.
    async fn catch_up(&self, partition: Partition, deadline: Instant) -> Result<Duration> {
        let (began, end) = (Instant::now(), self.log.extent(Channel::Requests(partition)).await?.end);
        let progress = progress_bar(end.unsigned_abs(), format!("waiting for partition {partition}"));
        loop {
            let row = self.store.reader().partition(partition).await?;
            if let Some(reason) = row.stopped {
                bail!("partition {partition} is stopped: {reason}");
            }
            let lag = end - row.checkpoint.next_offset;
            if lag <= 0 {
                return Ok(began.elapsed());
            }
            ensure!(
                Instant::now() < deadline,
                "partition {partition} is {lag} records behind; is a consumer running?"
            );
            progress.set_position(row.checkpoint.next_offset.unsigned_abs());
            sleep(LOOK_EVERY).await;
        }
    }

    /// Returns where the resource was.
    pub(super) async fn move_resource(
        &self,
        placements: &Placements,
        resource: &ResourceId,
        to: Partition,
    ) -> Result<Partition> {
        let placement = Move::check(placements, resource, to).await?;
        let (from, deadline) = (placement.partition, Instant::now() + PATIENCE);
        if placement.moving_to.is_none() && from != to {
            let stored = self.store.reader().resource(resource).await?;
            ensure!(stored.is_none_or(|row| row.kind.is_some()), "there is no resource {resource}");
            for partition in [to, from] {
                while self.catch_up(partition, deadline).await.context("nothing was moved")? > LITTLE_LAG {}
            }
        }
        let Some(closed) = Move::close(placements, resource, to).await? else { return Ok(to) };
        let from = closed.from;
        eprintln!("{resource}: closed on partition {from}");
        closed.seal().await?;
        eprintln!("{resource}: sealed");
        closed.open().await?;
        eprintln!("{resource}: opened on partition {to}");
        if let Err(error) = self.catch_up(from, Instant::now() + PATIENCE).await {
            eprintln!("warning: partition {to} waits until partition {from} applies the seal, and {error}");
        }
        Ok(from)
    }

    pub(super) async fn rebalance(&self, apply: bool) -> Result<()> {
        let placements = self.placements();
        placements.sync().await?;
        let moves = plan::even_out(&self.views().await?, |resource| {
            placements.get(resource).map(|placement| placement.partition)
        });
        if !self.json && !moves.is_empty() {
            let rows = moves.iter().map(|step| {
                [
                    step.resource.to_string(),
                    format!("{:.0}", step.rate),
                    step.from.to_string(),
                    step.to.to_string(),
                ]
            });
            print_table(["RESOURCE", "REQUESTS/S", "FROM", "TO"], rows)?;
        }
        for step in moves.iter().filter(|_| apply) {
            self.move_resource(&placements, &step.resource, step.to).await?;
        }
        let text = match (moves.len(), apply) {
            (0, _) => "no move would even out the recent load",
            (_, true) => "\nthe moves are made",
            (_, false) => "\nnothing is moved yet; add --apply",
        };
        let moves: Vec<_> = moves.iter().map(|step| json!({"resource": step.resource, "rate": step.rate, "from": step.from, "to": step.to})).collect();
        self.report(json!({"moves": moves, "applied": apply}), text.into())
    }
}
