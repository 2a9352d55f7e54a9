//! Follows the group's assignment, and keeps a tenure running for each partition in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use firstcome_log::{Channel, Membership, Partition};
use firstcome_store::Error;
use futures_util::future::join_all;
use metrics::gauge;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{Consumer, Halt, progress::Progress, tenure};

const PROBE_EVERY: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A consumer that cannot reach the database leaves the group, so that one that can takes over.
const LEAVE_AFTER: Duration = Duration::from_secs(4);
/// For the commit under way, and again for telling the group.
const STOP_GRACE: Duration = Duration::from_millis(800);
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// Also the pause after losing the fence: long enough to learn that the partition went to another.
const LONGEST_BACKOFF: Duration = Duration::from_millis(1500);

struct Owned {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Consumer {
    /// Runs until `shutdown`, then hands its partitions over.
    pub async fn run(self, shutdown: CancellationToken) {
        let consumer = Arc::new(self);
        while shutdown.run_until_cancelled(consumer.until_database_is(true)).await.is_some() {
            let Membership { mut assigned, leave } = match consumer.log.join() {
                Ok(membership) => membership,
                Err(error) => {
                    consumer.troubles.report(None, &error);
                    sleep(PROBE_EVERY).await;
                    continue;
                }
            };
            let mut owned = BTreeMap::new();
            let mut database_lost = std::pin::pin!(consumer.until_database_is(false));
            loop {
                let wanted = assigned.borrow_and_update().clone();
                consumer.reassign(&mut owned, wanted).await;
                tokio::select! { biased;
                    () = shutdown.cancelled() => break,
                    () = &mut database_lost => break,
                    changed = assigned.changed() => if changed.is_err() { break },
                }
            }
            consumer.reassign(&mut owned, BTreeSet::new()).await;
            timeout(STOP_GRACE, leave).await.ok();
        }
    }

    async fn until_database_is(&self, reachable: bool) {
        let mut reached_at = Instant::now();
        // Its own connection, so that a pool busy with loading does not look like an outage.
        let store = self.store.separate();
        loop {
            let silent = |_| Err(Error::Unavailable("it does not answer".into()));
            let probe = timeout(PROBE_TIMEOUT, store.ping()).await.unwrap_or_else(silent);
            gauge!("firstcome_database_up").set(u8::from(probe.is_ok()));
            match &probe {
                Ok(()) => {
                    reached_at = Instant::now();
                    self.troubles.clear(None);
                }
                Err(error) => self.troubles.report(None, error),
            }
            if if reachable { probe.is_ok() } else { reached_at.elapsed() >= LEAVE_AFTER } {
                return;
            }
            sleep(PROBE_EVERY).await;
        }
    }

    async fn reassign(self: &Arc<Self>, owned: &mut BTreeMap<Partition, Owned>, wanted: BTreeSet<Partition>) {
        let lost = owned.extract_if(.., |partition, _| !wanted.contains(partition));
        join_all(lost.map(|(partition, Owned { stop, task })| async move {
            stop.cancel();
            timeout(STOP_GRACE, task).await.ok();
            self.troubles.clear(Some(partition));
            tracing::info!(partition, "released");
        }))
        .await;
        for partition in wanted {
            owned.entry(partition).or_insert_with(|| {
                let stop = CancellationToken::new();
                let task = AbortOnDropHandle::new(tokio::spawn(self.clone().own(partition, stop.clone())));
                Owned { stop, task }
            });
        }
    }

    /// Takes the fence again after each failure, for as long as the partition is assigned here.
    async fn own(self: Arc<Self>, partition: Partition, stop: CancellationToken) {
        let progress = Arc::new(Progress::new(partition));
        let tenures = async {
            let mut backoff = FIRST_BACKOFF;
            loop {
                let began = Instant::now();
                let Err(halt) = tenure::run(&self, &progress, &stop).await else { return };
                self.troubles.report(Some(partition), &halt);
                backoff = match halt {
                    Halt::Store(Error::Fenced) => LONGEST_BACKOFF,
                    _ if began.elapsed() > 10 * LONGEST_BACKOFF => FIRST_BACKOFF,
                    _ => LONGEST_BACKOFF.min(2 * backoff),
                };
                if stop.run_until_cancelled(sleep(backoff)).await.is_none() {
                    return;
                }
            }
        };
        let watch_lag = async {
            loop {
                progress.observe_end(self.log.extent(Channel::Requests(partition)).await, self.env.now());
                sleep(2 * PROBE_EVERY).await;
            }
        };
        tokio::select! { biased;
            () = tenures => {}
            () = watch_lag => {}
        }
    }
}
