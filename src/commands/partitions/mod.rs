//! The operator's commands. They talk to Kafka and MySQL, so they work while no server runs.

mod plan;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use firstcome_api::views::PartitionView;
use firstcome_log::{
    Channel, Env, Log, Partition, Placements,
    kafka::{KafkaLog, MOST_PARTITIONS},
    mover::{self, Move},
};
use firstcome_producer::list_partitions;
use firstcome_rules::ResourceId;
use firstcome_store::Store;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{OutputArgs, print, print_table, progress_bar};
use crate::backend::ClusterArgs;

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// The new partition pauses until the old one has reached the seal, so a move waits for one that keeps up.
const LITTLE_LAG: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each partition's owner, lag, rate and busiest resources
    List,
    /// Grow the topic to N partitions; no resource moves
    Scale {
        #[arg(value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_PARTITIONS)))]
        partitions: Partition,
    },
    /// Move a resource to another partition; if it is interrupted, run it again
    Move { resource: ResourceId, partition: Partition },
    /// Plan moves that even out recent load
    Rebalance {
        /// Make the moves
        #[arg(long)]
        apply: bool,
    },
    /// Restart a partition that stopped on a damaged log
    Resume {
        partition: Partition,
        /// Agree that requests which the log lost stay lost, although they were answered `queued`
        #[arg(long, required = true)]
        accept_loss: bool,
    },
}

struct Operator {
    log: Arc<KafkaLog>,
    store: Store,
    env: Env,
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let (log, store) = args.cluster.open()?;
    let cluster_id = log.prepare(None).await?;
    store.expect_migrated().await?;
    match args.command {
        Command::Resume { .. } => store.rebind(log.topic(), &cluster_id).await?,
        _ => store.bind(log.topic(), &cluster_id).await?,
    }
    let operator = Operator { log, store, env: Env::system(), json: args.output.json };
    match args.command {
        Command::List => operator.list().await,
        Command::Scale { partitions } => operator.scale(partitions).await,
        Command::Move { resource, partition } => {
            let from = operator.move_resource(&operator.placements(), &resource, partition).await?;
            let said = if from == partition { "is already on" } else { "is now on" };
            operator.report(
                json!({"resource": resource, "from": from, "to": partition}),
                format!("{resource} {said} partition {partition}"),
            )
        }
        Command::Rebalance { apply } => operator.rebalance(apply).await,
        Command::Resume { partition, .. } => operator.resume(partition).await,
    }
}

impl Operator {
    fn placements(&self) -> Placements {
        Placements::follow(self.log.clone(), self.env.clone(), [])
    }

    fn report(&self, json: Value, text: String) -> Result<()> {
        print(if self.json { format!("{json:#}") } else { text })
    }

    async fn views(&self) -> Result<Vec<PartitionView>> {
        Ok(list_partitions(&*self.log, &self.store, self.env.now()).await?)
    }

    async fn list(&self) -> Result<()> {
        let views = self.views().await?;
        if self.json {
            return print(format_args!("{:#}", json!({"items": views})));
        }
        let rows = views.iter().map(|view| {
            let busiest: Vec<_> = view
                .busiest
                .iter()
                .take(3)
                .map(|busy| format!("{} ({:.0}/s)", busy.resource, busy.rate))
                .collect();
            [
                view.partition.to_string(),
                if view.stopped.is_some() {
                    "STOPPED".into()
                } else {
                    view.owner.clone().unwrap_or_else(|| "none".into())
                },
                view.lag.map_or_else(|| "?".into(), |lag| lag.to_string()),
                format!("{:.1}", view.lag_seconds),
                format!("{:.0}", view.rate),
                busiest.join(", "),
            ]
        });
        print_table(["PARTITION", "OWNER", "LAG", "LAG (S)", "REQUESTS/S", "BUSIEST"], rows)?;
        let mut stopped = views.iter().filter_map(|view| Some((view.partition, view.stopped.as_ref()?)));
        stopped.try_for_each(|(partition, reason)| {
            print(format_args!("\nPartition {partition} is stopped: {reason}"))
        })
    }

    async fn scale(&self, partitions: Partition) -> Result<()> {
        self.log.grow(partitions).await?;
        let deadline = Instant::now() + PATIENCE;
        while self.log.partition_count().await? < partitions {
            ensure!(Instant::now() < deadline, "Kafka does not show the new partitions yet");
            sleep(LOOK_EVERY).await;
        }
        let text = format!(
            "the topic has {partitions} partitions; new resources spread over them, and `partitions rebalance` moves busy ones"
        );
        self.report(json!({"partitions": partitions}), text)
    }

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
    async fn move_resource(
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

    async fn rebalance(&self, apply: bool) -> Result<()> {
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

    async fn resume(&self, partition: Partition) -> Result<()> {
        let count = self.log.partition_count().await?;
        ensure!(
            partition < count,
            "there is no partition {partition}: the topic has {count}; grow it with `partitions scale`"
        );
        let row = self.store.reader().partition(partition).await?;
        let is_damaged = row.stopped.as_ref().is_some_and(|reason| firstcome_consumer::is_log_damage(reason));
        // By time, since offsets may have been used again: what came after the last applied record is new.
        let next_offset = self.log.offset_after(partition, row.checkpoint.last_at).await?;

        let placements = self.placements();
        placements.sync().await?;
        let mut stored = self.store.reader().placements().await?;
        stored.retain(|(_, placement)| placement.partition == partition);
        let (progress, mut mended) = (progress_bar(stored.len() as u64, "checking placements"), 0);
        for (resource, placement) in progress.wrap_iter(stored.into_iter()) {
            mended += u64::from(mover::mend(&placements, &resource, placement, is_damaged).await?);
        }
        ensure!(
            is_damaged || mended > 0,
            "partition {partition} has not stopped on a damaged log, so nothing was changed"
        );
        if is_damaged {
            self.store.resume(&row, next_offset).await?;
        }
        let next_offset = if is_damaged { next_offset } else { row.checkpoint.next_offset };
        let text = format!(
            "partition {partition} goes on from offset {next_offset}; {mended} placements were mended"
        );
        self.report(
            json!({"partition": partition, "next_offset": next_offset, "placements_mended": mended}),
            text,
        )
    }
}
