//! Finds what became of a request from its id, on any producer.

use std::{sync::Arc, time::Duration};

use firstcome_api::problem::{Code, ProblemDocument};
use firstcome_log::{Channel, Fresh, Offset, Partition, RecordId, RequestId};
use moka::{policy::EvictionPolicy, sync::Cache};
use tokio::time::{Instant, timeout};

use super::{DURABLE_PATIENCE, Fate, Line, flight::Settled};

/// A record that its partition has passed by this much log time never arrived, whatever the clocks' skew.
const GIVEN_UP_AFTER_SECONDS: u32 = 3600;
/// Short, because a deletion must take its entries out of here too.
const KEPT: Duration = Duration::from_secs(5);
const CACHED_ENTRIES: u64 = 200_000;

type Key = (Partition, RecordId);

#[derive(Clone)]
enum Progress {
    Settled(Arc<Settled>),
    /// With the log's end, if it is known.
    Pending(Option<Offset>),
    Passed,
}

pub(super) struct Lookups {
    /// A decision never changes, and a crowd polls for the same few records.
    settled: Cache<Key, Arc<Settled>>,
    under_way: Cache<Key, Arc<Fresh<Option<firstcome_store::Result<Progress>>>>>,
}

impl Default for Lookups {
    fn default() -> Self {
        let weigh = |_: &Key, settled: &Arc<Settled>| {
            (settled.entries.count() + settled.record.outcomes.len() / 8) as u32 + 1
        };
        let settled = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(CACHED_ENTRIES);
        Self {
            settled: settled.weigher(weigh).time_to_live(KEPT).build(),
            under_way: Cache::builder().max_capacity(10_000).time_to_idle(KEPT).build(),
        }
    }
}

impl Lookups {
    pub fn tidy(&self) {
        self.settled.run_pending_tasks();
        self.under_way.run_pending_tasks();
    }
}

impl Line {
    /// Waits up to `wait` for a decision, or until `stop` ends.
    pub async fn look_up(&self, id: RequestId, wait: Duration, stop: impl Future<Output = ()>) -> Fate {
        let mut progress = self.progress(id).await;
        if matches!(progress, Ok(Progress::Pending(_))) && !wait.is_zero() {
            let flight = self.lane(id.partition).watch(id.record);
            tokio::select! { biased;
                Ok(Ok(settled)) = timeout(wait, flight.end()) => return self.fate_by_id(id, settled).await,
                () = async { timeout(wait, stop).await.unwrap_or(()) } => progress = self.progress(id).await,
            }
        }
        match progress {
            Ok(Progress::Settled(settled)) => self.fate_by_id(id, &settled).await,
            Ok(Progress::Pending(end)) => {
                Fate::Queued { id, ahead: end.map_or(0, |end| self.lane(id.partition).requests_before(end)) }
            }
            Ok(Progress::Passed) => Fate::Failed(no_such_request()),
            Err(error) => Fate::Failed(crate::reply::unavailable(error)),
        }
    }

    async fn fate_by_id(&self, id: RequestId, settled: &Settled) -> Fate {
        if !id.was_made_with(settled.record.salt) {
            return Fate::Failed(no_such_request());
        }
        match self.fate(id, settled, &mut None, Instant::now() + DURABLE_PATIENCE).await {
            Ok(fate) => fate.unwrap_or_else(|| Fate::Failed(no_such_request())),
            Err(error) => Fate::Failed(crate::reply::unavailable(error)),
        }
    }

    async fn progress(&self, id: RequestId) -> firstcome_store::Result<Progress> {
        let key = (id.partition, id.record);
        if let Some(settled) = self.lookups.settled.get(&key) {
            return Ok(Progress::Settled(settled));
        }
        let shared = self.lookups.under_way.get_with(key, Arc::default);
        let progress = shared.share(Box::pin(self.read_progress(key))).await;
        if !matches!(progress, Ok(Progress::Pending(_))) {
            self.lookups.under_way.invalidate(&key);
        }
        progress
    }

    async fn read_progress(&self, key: Key) -> firstcome_store::Result<Progress> {
        let (partition, record) = key;
        if let Some(settled) = self.read_settled(key).await? {
            return Ok(Progress::Settled(settled));
        }
        if self.log.partition_count().await.is_ok_and(|count| partition >= count) {
            return Ok(Progress::Passed);
        }
        // An id is given out only once its record is in the log, so that is before this end.
        let end = self.log.extent(Channel::Requests(partition)).await.ok().map(|extent| extent.end);
        let applied = self.store.reader().partition(partition).await?.checkpoint;
        let is_long_past = applied.last_at > record.made_at().plus_seconds(GIVEN_UP_AFTER_SECONDS);
        if end.is_none_or(|end| applied.next_offset < end) && !is_long_past {
            return Ok(Progress::Pending(end));
        }
        Ok(self.read_settled(key).await?.map_or(Progress::Passed, Progress::Settled))
    }

    async fn read_settled(&self, key: Key) -> firstcome_store::Result<Option<Arc<Settled>>> {
        if let Some(settled) = self.lookups.settled.get(&key) {
            return Ok(Some(settled));
        }
        let mut committed = self.store.reader().outcomes(key.0, &[key.1]).await?;
        let settled = committed
            .records
            .pop()
            .map(|(_, record)| Arc::new(Settled { record, entries: committed.entries }));
        Ok(settled.inspect(|settled| self.lookups.settled.insert(key, settled.clone())))
    }
}

pub(crate) fn no_such_request() -> ProblemDocument {
    Code::NotFound.because("there is no such request; a request's address lasts 7 days")
}
