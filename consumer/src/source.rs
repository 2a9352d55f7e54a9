//! Reads a partition from a checkpoint, and makes sure that it is still the log that was read before.
//!
//! After a lost tail, or in a topic made anew, new records reuse old offsets and would be skipped in
//! silence. So every opening starts one record early, and compares that record with the checkpoint.

use std::{ops::Range, sync::Arc, time::Duration};

use firstcome_log::{Channel, Log, Message, Messages, Offset, Partition, Unavailable};
use firstcome_store::Checkpoint;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::time::sleep;

use crate::Halt;

const REOPEN_AFTER: Duration = Duration::from_millis(200);
/// A new leader may briefly report an old end.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// Waits out any outage; its only error is a damaged log.
pub(crate) type Source = BoxStream<'static, Result<Message, Halt>>;

struct Cursor {
    log: Arc<dyn Log>,
    partition: Partition,
    checkpoint: Checkpoint,
    messages: Option<Messages>,
}

enum Interruption {
    Outage(Unavailable),
    Damage(String),
}

impl From<Unavailable> for Interruption {
    fn from(error: Unavailable) -> Self {
        Self::Outage(error)
    }
}

pub(crate) fn open(log: Arc<dyn Log>, partition: Partition, checkpoint: Checkpoint) -> Source {
    let cursor = Cursor { log, partition, checkpoint, messages: None };
    stream::unfold(cursor, |mut cursor| async move { Some((cursor.next().await, cursor)) }).boxed()
}

async fn read_one(messages: &mut Messages) -> Result<Message, Unavailable> {
    messages.next().await.unwrap_or_else(|| Err(Unavailable("the reader ended".into())))
}

impl Cursor {
    async fn next(&mut self) -> Result<Message, Halt> {
        loop {
            match self.try_next().await {
                Ok(message) => return Ok(message),
                Err(Interruption::Outage(error)) => tracing::debug!(self.partition, %error, "reading again"),
                Err(Interruption::Damage(what)) => {
                    let cure = format!("firstcome partitions resume {} --accept-loss", self.partition);
                    return Err(Halt::DamagedLog(format!(
                        "the log is damaged: {what}. To go on without what is lost, run: {cure}"
                    )));
                }
            }
            sleep(REOPEN_AFTER).await;
        }
    }

    async fn try_next(&mut self) -> Result<Message, Interruption> {
        let mut messages = match self.messages.take() {
            Some(messages) => messages,
            None => self.reopen().await?,
        };
        let message = read_one(&mut messages).await?;
        if message.offset < self.checkpoint.next_offset {
            return Err(Unavailable(format!("offset {} came again", message.offset)).into());
        }
        (self.checkpoint, self.messages) = (Checkpoint::after(&message), Some(messages));
        Ok(message)
    }

    async fn reopen(&mut self) -> Result<Messages, Interruption> {
        let (channel, next) = (Channel::Requests(self.partition), self.checkpoint.next_offset);
        let mut extent = self.log.extent(channel).await?;
        if mismatch(&extent, next).is_some() {
            sleep(LOOK_AGAIN_AFTER).await;
            extent = self.log.extent(channel).await?;
        }
        if let Some(what) = mismatch(&extent, next) {
            return Err(Interruption::Damage(what));
        }
        if self.checkpoint.last_mark.is_none() || next == extent.start {
            return Ok(self.log.read(channel, next)?);
        }
        let mut messages = self.log.read(channel, next - 1)?;
        if Checkpoint::after(&read_one(&mut messages).await?) != self.checkpoint {
            let what = format!(
                "offset {} is not the record that was applied, so the log lost its tail or was made anew",
                next - 1
            );
            return Err(Interruption::Damage(what));
        }
        Ok(messages)
    }
}

fn mismatch(extent: &Range<Offset>, next: Offset) -> Option<String> {
    if next > extent.end {
        Some(format!(
            "it ends at offset {}, but was applied up to {next}, so it lost its tail or was made anew",
            extent.end
        ))
    } else {
        (next < extent.start).then(|| format!("offsets {next} to {} were dropped unread", extent.start - 1))
    }
}
