//! Gets the log and the store ready, in either mode.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use firstcome_log::{
    Env, Log, MemoryLog, Partition, Placement,
    kafka::{KafkaLog, SetupError},
};
use firstcome_rules::ResourceId;
use firstcome_store::{Error, Store};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::time::sleep;

use crate::{backend::embedded_store, data_dir::DataDir};

const RETRY_EVERY: Duration = Duration::from_millis(500);

pub struct Backend {
    pub log: Arc<dyn Log>,
    pub store: Store,
    /// Those that the log does not have.
    pub placements: Vec<(ResourceId, Placement)>,
    /// Ends once the store is migrated and known to belong to this log. A producer starts without it.
    pub store_ready: BoxFuture<'static, Result<()>>,
}

pub async fn embedded(data_dir: &DataDir, env: &Env) -> Result<Backend> {
    let store = embedded_store(&data_dir.path, false);
    store.migrate().await?;
    let (next_offset, placements) =
        (store.reader().partition(0).await?.checkpoint.next_offset, store.reader().placements().await?);
    let log = Arc::new(MemoryLog::new(env.clone(), &[next_offset]));
    Ok(Backend { log, store, placements, store_ready: std::future::ready(Ok(())).boxed() })
}

/// Waits for Kafka. It tries MySQL once, so that a database that is refused stops the start.
pub async fn cluster(log: Arc<KafkaLog>, store: Store, partitions: Partition) -> Result<Backend> {
    let cluster_id = loop {
        match log.prepare(Some(partitions)).await {
            Err(SetupError::Unavailable(error)) => tracing::warn!(%error, "waiting for Kafka"),
            prepared => break prepared?,
        }
        sleep(RETRY_EVERY).await;
    };
    let (topic, own_store) = (log.topic().to_owned(), store.clone());
    let mut is_ready = prepare_store(&store, &topic, &cluster_id).await?;
    let store_ready = async move {
        while !is_ready {
            sleep(2 * RETRY_EVERY).await;
            is_ready = prepare_store(&own_store, &topic, &cluster_id).await?;
        }
        Ok(())
    };
    Ok(Backend { log, store, placements: Vec::new(), store_ready: store_ready.boxed() })
}

/// False if MySQL cannot be reached.
async fn prepare_store(store: &Store, topic: &str, cluster_id: &str) -> Result<bool> {
    match async { store.migrate().await.and(Ok(store))?.bind(topic, cluster_id).await }.await {
        Err(Error::Unavailable(error)) => tracing::warn!(error, "waiting for MySQL"),
        prepared => return Ok(prepared.map(|()| true)?),
    }
    Ok(false)
}
