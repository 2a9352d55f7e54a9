//! The log of embedded mode. It keeps a message only until that is applied.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::{AppendError, Channel, Env, Log, Membership, Message, Messages, Offset, Partition, Unavailable};

/// Past this many unapplied bytes, appends are refused.
const BACKLOG_BYTES: usize = 16 * 1024 * 1024;

pub struct MemoryLog {
    env: Env,
    queues: BTreeMap<Channel, Arc<Queue>>,
}

#[derive(Default)]
struct Queue {
    backlog: Mutex<Backlog>,
    appended: Notify,
}

#[derive(Default)]
struct Backlog {
    start: Offset,
    messages: VecDeque<Message>,
    bytes: usize,
}

impl Backlog {
    fn extent(&self) -> Range<Offset> {
        self.start..self.start + self.messages.len() as Offset
    }
}

impl MemoryLog {
    /// One partition for each offset given, which is where it goes on.
    pub fn new(env: Env, next_offsets: &[Offset]) -> Self {
        let starts = (0..).map(Channel::Requests).zip(next_offsets).chain([(Channel::Placements, &0)]);
        let queue =
            |start| Queue { backlog: Backlog { start, ..Backlog::default() }.into(), ..Queue::default() };
        Self { env, queues: starts.map(|(channel, &start)| (channel, Arc::new(queue(start)))).collect() }
    }

    fn queue(&self, channel: Channel) -> Result<&Arc<Queue>, Unavailable> {
        self.queues.get(&channel).ok_or_else(|| Unavailable(format!("there is no {channel:?}")))
    }

    fn partitions(&self) -> Range<Partition> {
        0..self.queues.len() as Partition - 1
    }
}

impl Queue {
    async fn get(&self, offset: Offset) -> Result<Message, Unavailable> {
        loop {
            let appended = self.appended.notified();
            {
                let backlog = self.backlog.lock();
                let index = usize::try_from(offset - backlog.start);
                let index = index.map_err(|_| Unavailable(format!("offset {offset} is no longer kept")))?;
                if let Some(message) = backlog.messages.get(index) {
                    return Ok(message.clone());
                }
            }
            appended.await;
        }
    }
}

#[async_trait]
impl Log for MemoryLog {
    fn is_durable(&self) -> bool {
        false
    }

    fn largest_message_bytes(&self) -> usize {
        usize::MAX
    }

    async fn partition_count(&self) -> Result<Partition, Unavailable> {
        Ok(self.partitions().end)
    }

    async fn append(&self, channel: Channel, _: Option<&[u8]>, bytes: Bytes) -> Result<Offset, AppendError> {
        let queue = self.queue(channel)?;
        let mut backlog = queue.backlog.lock();
        if backlog.bytes >= BACKLOG_BYTES {
            return Err(Unavailable("too many requests are waiting for a decision".into()).into());
        }
        let offset = backlog.extent().end;
        backlog.bytes += bytes.len();
        backlog.messages.push_back(Message { offset, at: self.env.now(), bytes });
        drop(backlog);
        queue.appended.notify_waiters();
        Ok(offset)
    }

    async fn extent(&self, channel: Channel) -> Result<Range<Offset>, Unavailable> {
        Ok(self.queue(channel)?.backlog.lock().extent())
    }

    fn read(&self, channel: Channel, from: Offset) -> Result<Messages, Unavailable> {
        let start = (self.queue(channel)?.clone(), from);
        Ok(stream::unfold(
            start,
            |(queue, next)| async move { Some((queue.get(next).await, (queue, next + 1))) },
        )
        .boxed())
    }

    fn applied(&self, channel: Channel, next: Offset) {
        let Ok(queue) = self.queue(channel) else { return };
        let mut backlog = queue.backlog.lock();
        while let Some(message) = backlog.messages.pop_front_if(|message| message.offset < next) {
            backlog.start += 1;
            backlog.bytes -= message.bytes.len();
        }
    }

    fn join(&self) -> Result<Membership, Unavailable> {
        let (sender, assigned) = watch::channel(self.partitions().collect());
        Ok(Membership { assigned, leave: async move { drop(sender) }.boxed() })
    }
}
