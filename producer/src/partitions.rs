use firstcome_api::views::{BusyResource, PartitionView};
use firstcome_log::{Channel, Log};
use firstcome_rules::Time;
use firstcome_store::{Result, Store};
use futures_util::{StreamExt, stream};

const OWNER_SILENT_SECONDS: u32 = 10;

/// What the owners last stored, with each partition's lag from the log itself.
pub async fn list_partitions(log: &dyn Log, store: &Store, now: Time) -> Result<Vec<PartitionView>> {
    let count = log.partition_count().await.ok();
    let ends = stream::iter(0..count.unwrap_or(0)).map(|partition| log.extent(Channel::Requests(partition)));
    let ends: Vec<_> = ends.buffered(16).collect().await;
    let rows = store.reader().partitions().await?;
    let view = |partition| {
        let row = rows.iter().find(|row| row.partition == partition).cloned().unwrap_or_default();
        let is_alive = !log.is_durable() || row.seen_at > Some(now.minus_seconds(OWNER_SILENT_SECONDS));
        let owner = row.owner.filter(|_| is_alive);
        let end =
            ends.get(usize::from(partition)).and_then(|extent| extent.as_ref().ok()).map(|extent| extent.end);
        let lag = end.map(|end| (end - row.checkpoint.next_offset).try_into().unwrap_or(0));
        let is_deciding = owner.is_some() && row.stopped.is_none();
        let activity = Some(row.activity).filter(|_| is_deciding).unwrap_or_default();
        // With nobody reading, the last applied record's time bounds how long the next has waited.
        let is_stuck = !is_deciding && lag > Some(0) && row.checkpoint.next_offset > 0;
        PartitionView {
            partition,
            owner,
            lag,
            lag_seconds: if is_stuck {
                now.since(row.checkpoint.last_at).as_secs_f64()
            } else {
                activity.lag_seconds
            },
            rate: activity.rate,
            busiest: activity
                .busiest
                .into_iter()
                .map(|(resource, rate)| BusyResource { resource, rate })
                .collect(),
            stopped: row.stopped,
        }
    };
    Ok((0..count.or(rows.last().map(|row| row.partition + 1)).unwrap_or(0)).map(view).collect())
}
