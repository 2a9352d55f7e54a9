//! Decides requests: one owner for each partition, no row locks and no retries.
//!
//! - `ownership` runs a tenure for each partition that the group assigns here.
//! - `tenure` is the loop: read what is there, decide, commit it with the offset.
//! - `source` reads the log and notices damage; `decider` keeps the resources and builds batches.
//! - `ticker` brings log time to resources that have a deadline.
//! - [`webhooks`] delivers committed events.
//! - `progress`, `meter` and `rates` measure, for metrics and for `partitions list`.

mod decider;
mod meter;
mod ownership;
mod progress;
mod rates;
mod source;
mod tenure;
mod ticker;
pub mod webhooks;

use std::{collections::BTreeMap, sync::Arc};

use firstcome_log::{Env, Log, Partition};
use firstcome_store::{Committed, Store};
use parking_lot::Mutex;

pub struct Consumer {
    pub log: Arc<dyn Log>,
    pub store: Store,
    pub env: Env,
    /// Shown as a partition's owner.
    pub name: String,
    /// Called after each commit, for a producer in the same process.
    pub on_commit: Box<dyn Fn(Committed) + Send + Sync>,
    pub webhooks: Option<webhooks::Sender>,
    pub troubles: Troubles,
}

/// What keeps a consumer from deciding just now: for one partition, or with `None` for all.
#[derive(Clone)]
pub struct Troubles(Arc<Mutex<BTreeMap<Option<Partition>, String>>>);

impl Default for Troubles {
    fn default() -> Self {
        Self(Arc::new(Mutex::new([(None, "it is starting".into())].into())))
    }
}

impl Troubles {
    pub fn list(&self) -> Vec<String> {
        let describe = |(partition, trouble): (&Option<Partition>, &String)| match partition {
            Some(partition) => format!("partition {partition}: {trouble}"),
            None => trouble.clone(),
        };
        self.0.lock().iter().map(describe).collect()
    }

    /// Logs a trouble only when it is new.
    fn report(&self, partition: Option<Partition>, trouble: &dyn std::fmt::Display) {
        let trouble = trouble.to_string();
        if self.0.lock().insert(partition, trouble.clone()).as_ref() != Some(&trouble) {
            tracing::error!(partition, "{trouble}");
        }
    }

    fn clear(&self, partition: Option<Partition>) {
        self.0.lock().remove(&partition);
    }
}

/// Why a tenure ended early.
#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error(transparent)]
    Store(#[from] firstcome_store::Error),
    /// Only an operator can go on from this.
    #[error("{0}")]
    DamagedLog(String),
    #[error("{NEWER_FORMAT}: {0}")]
    NewerFormat(firstcome_log::record::DecodeError),
}

/// Whether a partition that stopped for this reason waits for `partitions resume`.
pub fn is_log_damage(reason: &str) -> bool {
    !reason.starts_with(NEWER_FORMAT)
}

/// A stop that starts with these words ends by itself, once a later release owns the partition.
const NEWER_FORMAT: &str = "upgrade this consumer to read the next record";
