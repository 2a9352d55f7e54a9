//! A durable log as unreliable as Kafka may be, and a group that hands partitions out carelessly.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use firstcome_log::{
    AppendError, Channel, Log, Membership, MemoryLog, Message, Messages, Offset, Partition, Unavailable,
};
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::chance::Chance;

pub const PARTITIONS: Partition = 3;

pub struct FaultyLog {
    inner: Arc<MemoryLog>,
    chance: Arc<Chance>,
    members: Mutex<Vec<watch::Sender<BTreeSet<Partition>>>>,
}

fn outage() -> Unavailable {
    Unavailable("a simulated outage".into())
}

impl FaultyLog {
    pub fn new(chance: Arc<Chance>) -> Self {
        Self {
            inner: MemoryLog::new(chance.env(0), &[0; PARTITIONS as usize]).into(),
            chance,
            members: Mutex::default(),
        }
    }

    /// Gives each partition to one member. Unless it is calm, the last owner may not hear of it.
    pub fn reassign(&self) {
        let mut members = self.members.lock();
        members.retain(|member| !member.is_closed());
        for partition in (0..PARTITIONS).filter(|_| !members.is_empty()) {
            let owner = self.chance.pick(0..members.len() as u64) as usize;
            for (index, member) in members.iter().enumerate() {
                if index == owner {
                    member.send_if_modified(|assigned| assigned.insert(partition));
                } else if self.chance.is_calm() || self.chance.pick(0..3) > 0 {
                    member.send_if_modified(|assigned| assigned.remove(&partition));
                }
            }
        }
    }
}

#[async_trait]
impl Log for FaultyLog {
    fn is_durable(&self) -> bool {
        true
    }

    /// So small that settings travel in chunks.
    fn largest_message_bytes(&self) -> usize {
        400
    }

    async fn partition_count(&self) -> Result<Partition, Unavailable> {
        Ok(PARTITIONS)
    }

    async fn append(&self, channel: Channel, _: Option<&[u8]>, bytes: Bytes) -> Result<Offset, AppendError> {
        self.chance.delay().await;
        if self.chance.fault() {
            let (inner, chance) = (self.inner.clone(), self.chance.clone());
            match self.chance.pick(0..4) {
                0 => return Err(outage().into()),
                1 => {}
                2 => drop(inner.append(channel, None, bytes).await),
                _ => drop(tokio::spawn(async move {
                    chance.pause(0..1000).then(|()| inner.append(channel, None, bytes)).await
                })),
            }
            return Err(AppendError::Doubtful(outage().0));
        }
        let offset = self.inner.append(channel, None, bytes).await?;
        self.chance.delay().await;
        Ok(if self.chance.fault() { -1001 } else { offset })
    }

    async fn extent(&self, channel: Channel) -> Result<Range<Offset>, Unavailable> {
        self.chance.delay().await;
        if self.chance.fault() { Err(outage()) } else { self.inner.extent(channel).await }
    }

    fn read(&self, channel: Channel, from: Offset) -> Result<Messages, Unavailable> {
        let start = (self.inner.read(channel, from)?, self.chance.clone(), None::<Message>);
        let messages = stream::unfold(start, move |(mut messages, chance, last)| async move {
            // Placements are read from their start after an error, so as many errors would never let that end.
            let fails = chance.fault() && (channel != Channel::Placements || chance.pick(0..50) == 0);
            let next = match last {
                Some(last) if fails && chance.pick(0..2) == 0 => Ok(last),
                _ if fails => Err(outage()),
                _ => match messages.next().now_or_never() {
                    Some(next) => next?,
                    None => messages.next().then(async |next| chance.delay().map(|()| next).await).await?,
                },
            };
            Some((next.clone(), (messages, chance, next.ok())))
        });
        Ok(messages.boxed())
    }

    fn applied(&self, _: Channel, _: Offset) {}

    fn join(&self) -> Result<Membership, Unavailable> {
        let (member, assigned) = watch::channel(BTreeSet::new());
        self.members.lock().push(member);
        self.reassign();
        Ok(Membership { assigned, leave: async {}.boxed() })
    }
}
