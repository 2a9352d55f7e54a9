//! Appends a tick when a resource's stored deadline comes.
//!
//! The rules read no clock, so on an idle resource only a record can make a hold lapse. Deadlines come
//! from the store, which covers resources that nobody has loaded and proves that an offer is committed.

use std::{convert::Infallible, time::Duration};

use firstcome_log::{Channel, record::RecordWriter};
use firstcome_rules::{Action, Caller, Request};
use tokio::time::sleep;

use crate::{Consumer, progress::Progress};

/// No hold is shorter, so each deadline is seen before it comes.
const LOOK_AHEAD_SECONDS: u32 = 1;
const LOOK_EVERY: Duration = Duration::from_millis(900);
/// The pace of ticks while the broker's clock still says "too early".
const AGAIN_AFTER: Duration = Duration::from_millis(50);

pub(crate) async fn run(consumer: &Consumer, progress: &Progress) -> Infallible {
    loop {
        let pause = tick(consumer, progress).await.unwrap_or_else(|error| {
            tracing::debug!(%error, "no tick was appended");
            LOOK_EVERY
        });
        sleep(pause).await;
    }
}

/// Returns how long to wait.
async fn tick(
    consumer: &Consumer,
    progress: &Progress,
) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    let (now, channel) = (consumer.env.now(), Channel::Requests(progress.partition));
    // The broker's clock may be ahead of ours.
    let now = now.max(progress.checkpoint().last_at);
    let soon = consumer
        .store
        .reader()
        .resources_due(progress.partition, now.plus_seconds(LOOK_AHEAD_SECONDS))
        .await?;
    let (due, later) = soon.split_at(soon.partition_point(|row| row.due_at <= Some(now)));
    if due.is_empty() {
        return Ok(later
            .first()
            .and_then(|row| row.due_at)
            .map_or(LOOK_EVERY, |at| at.since(consumer.env.now()).min(LOOK_EVERY)));
    }
    let mut record = RecordWriter::new(&consumer.env);
    for row in due {
        let tick = Request { caller: Caller::System, action: Action::Tick { seen: row.head.seq }, key: None };
        record.push(&row.id, row.generation, &tick);
    }
    for message in record.into_messages(consumer.log.largest_message_bytes()) {
        consumer.log.append(channel, None, message).await?;
    }
    // Waits for these ticks, or a partition that lags would fill with more.
    let end = consumer.log.extent(channel).await?.end;
    while progress.checkpoint().next_offset < end {
        sleep(AGAIN_AFTER).await;
    }
    Ok(AGAIN_AFTER)
}
