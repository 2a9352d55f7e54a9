//! Restarts a partition that stopped on a damaged log.

use anyhow::{Result, ensure};
use firstcome_log::{Log, Partition, mover};
use serde_json::json;

use super::Operator;
use crate::commands::progress_bar;

impl Operator {
    pub(super) async fn resume(&self, partition: Partition) -> Result<()> {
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
