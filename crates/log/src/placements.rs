//! Which partition each resource is on.
//!
//! Hashing would move resources when partitions are added, and give one of them two writers. So the hash
//! only proposes, and the truth is a topic of one partition that everyone folds in the same order.

use std::{sync::Arc, time::Duration};

use firstcome_rules::ResourceId;
use foldhash::HashMap;
use futures_util::StreamExt;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Channel, Env, Fresh, Generation, Log, Partition, Unavailable, propose_partition};

const SYNC_TIMEOUT: Duration = Duration::from_secs(6);
const REOPEN_AFTER: Duration = Duration::from_millis(250);
/// Compaction keeps one record of this key. Every other record has a key of its own, and so stays.
const SYNC_KEY: &[u8] = b"sync";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub generation: Generation,
    pub partition: Partition,
    /// Set while this generation is closing.
    pub moving_to: Option<Partition>,
}

/// A record of the placements topic, in JSON. The first for a resource, generation and step wins.
#[derive(Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub(crate) enum Step {
    Open {
        resource: ResourceId,
        generation: Generation,
        partition: Partition,
    },
    Closing {
        resource: ResourceId,
        generation: Generation,
        to: Partition,
    },
    /// The store's placement, written again after the topic was lost. It beats an `Open` of its generation.
    Restore {
        resource: ResourceId,
        generation: Generation,
        partition: Partition,
    },
    Sync {
        nonce: u64,
    },
}

#[derive(Default)]
struct Table {
    placements: RwLock<HashMap<ResourceId, Placement>>,
    /// The nonce of the sync under way, until it is read.
    awaited: Mutex<Option<u64>>,
    changed: Notify,
}

pub struct Placements {
    pub(crate) log: Arc<dyn Log>,
    env: Env,
    table: Arc<Table>,
    syncs: Fresh<Option<Result<(), Unavailable>>>,
    partition_counts: Fresh<Option<Result<Partition, Unavailable>>>,
    _follower: AbortOnDropHandle<()>,
}

impl Placements {
    /// `known` is for a log that starts empty each time.
    pub fn follow(
        log: Arc<dyn Log>,
        env: Env,
        known: impl IntoIterator<Item = (ResourceId, Placement)>,
    ) -> Self {
        let table =
            Arc::new(Table { placements: RwLock::new(known.into_iter().collect()), ..Table::default() });
        let _follower = AbortOnDropHandle::new(tokio::spawn(table.clone().follow(log.clone())));
        Self { log, env, table, syncs: Fresh::default(), partition_counts: Fresh::default(), _follower }
    }

    /// As far as this process has read.
    pub fn get(&self, resource: &ResourceId) -> Option<Placement> {
        self.table.placements.read().get(resource).copied()
    }

    /// `None` only if the resource had no placement when this was called.
    pub async fn find(&self, resource: &ResourceId) -> Result<Option<Placement>, Unavailable> {
        if self.get(resource).is_none() {
            self.sync().await?;
        }
        Ok(self.get(resource))
    }

    pub async fn find_or_create(&self, resource: &ResourceId) -> Result<Placement, Unavailable> {
        if self.get(resource).is_none() {
            let partition =
                propose_partition(resource, self.partition_counts.share(self.log.partition_count()).await?);
            self.append(Step::Open { resource: resource.clone(), generation: 1, partition }).await?;
        }
        self.find(resource).await?.ok_or_else(|| Unavailable("the placement was not read back".into()))
    }

    /// Waits until the resource has an open generation later than `after`.
    pub async fn open_after(&self, resource: &ResourceId, after: Generation) -> Placement {
        let is_open = |placement: &Placement| placement.generation > after && placement.moving_to.is_none();
        self.table.until(|| self.get(resource).filter(is_open)).await
    }

    /// Reads everything that was appended before this call. Asking a broker for its end would not do:
    /// a deposed leader can answer that, but cannot take an append.
    pub async fn sync(&self) -> Result<(), Unavailable> {
        let round_trip = async {
            let nonce = u64::from_be_bytes(self.env.random());
            *self.table.awaited.lock() = Some(nonce);
            self.append(Step::Sync { nonce }).await?;
            self.table.until(|| self.table.awaited.lock().is_none().then_some(())).await;
            Ok(())
        };
        let too_slow = |_| Err(Unavailable("the placements topic does not answer".into()));
        self.syncs.share(async { timeout(SYNC_TIMEOUT, round_trip).await.unwrap_or_else(too_slow) }).await
    }

    /// Steps may be repeated, so a doubtful append counts as a failed one.
    pub(crate) async fn append(&self, step: Step) -> Result<(), Unavailable> {
        let own_key = self.env.random::<16>();
        let key = if matches!(step, Step::Sync { .. }) { SYNC_KEY } else { &own_key };
        let bytes = serde_json::to_vec(&step).expect("a step is plain JSON").into();
        let appended = self.log.append(Channel::Placements, Some(key), bytes).await;
        appended.map(drop).map_err(|error| Unavailable(error.to_string()))
    }
}

impl Table {
    async fn until<T>(&self, ready: impl Fn() -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(value) = ready() {
                return value;
            }
            changed.await;
        }
    }

    /// Starts from the beginning after an error, since reading a step again changes nothing.
    async fn follow(self: Arc<Self>, log: Arc<dyn Log>) {
        loop {
            let Err(error) = self.read(&*log).await;
            tracing::debug!(%error, "reading placements again");
            sleep(REOPEN_AFTER).await;
        }
    }

    async fn read(&self, log: &dyn Log) -> Result<std::convert::Infallible, Unavailable> {
        let mut messages = log.read(Channel::Placements, log.extent(Channel::Placements).await?.start)?;
        while let Some(message) = messages.next().await.transpose()? {
            match serde_json::from_slice(&message.bytes) {
                Ok(step) => self.apply(step),
                Err(_) => {
                    tracing::warn!(offset = message.offset, "skipping foreign bytes in the placements topic")
                }
            }
            log.applied(Channel::Placements, message.offset + 1);
            self.changed.notify_waiters();
        }
        Err(Unavailable("the reader ended".into()))
    }

    fn apply(&self, step: Step) {
        let restores = matches!(step, Step::Restore { .. });
        match step {
            Step::Sync { nonce } => drop(self.awaited.lock().take_if(|awaited| *awaited == nonce)),
            Step::Open { resource, generation, partition }
            | Step::Restore { resource, generation, partition } => {
                let new = Placement { generation, partition, moving_to: None };
                let mut placements = self.placements.write();
                let old = placements.entry(resource).or_insert(new);
                if old.generation < generation
                    || restores && old.generation == generation && old.partition != partition
                {
                    *old = new;
                }
            }
            Step::Closing { resource, generation, to } => {
                if let Some(old) =
                    self.placements.write().get_mut(&resource).filter(|old| old.generation == generation)
                {
                    old.moving_to.get_or_insert(to);
                }
            }
        }
    }
}
