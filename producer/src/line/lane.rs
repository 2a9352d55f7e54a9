//! One partition's requests, on their way into the log.
//!
//! One record is appended at a time, and whatever arrives meanwhile shares the next. So an idle system
//! adds no delay, and a busy one pays for an append, a fetch and an outcome row once for hundreds of requests.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::{Arc, Weak},
    time::Duration,
};

use firstcome_log::{
    AppendError, Channel, Env, Generation, Log, Offset, Partition, RecordId, Salt, Unavailable,
    record::RecordWriter,
};
use firstcome_rules::{Request, ResourceId};
use firstcome_store::{Committed, Store};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::yield_now,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    flight::{Flight, Settled},
    poller,
};

/// Past this many bytes that are not in the log yet, requests are refused.
const QUEUE_BYTES: usize = 8 * 1024 * 1024;
/// While the last record is undecided, the next one gathers requests, until it has this many or for this long.
const GATHER_REQUESTS: u16 = 320;
const GATHER_AT_MOST: Duration = Duration::from_millis(40);

/// A burst on an idle lane is not gathered for this long: a small crowd would only wait twice.
const HURRY_FOR: Duration = Duration::from_millis(5);
const IDLE_AFTER: Duration = Duration::from_millis(20);

pub(super) struct Running {
    pub lane: Arc<Lane>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

pub(super) struct Lane {
    pub partition: Partition,
    env: Env,
    queue: Mutex<Queue>,
    /// Wakes the appender, when a record is begun and when it has gathered enough.
    pushed: Notify,
    pub watched: Mutex<Watched>,
    /// Wakes the poller.
    pub needs_polling: Notify,
}

#[derive(Default)]
struct Queue {
    records: VecDeque<(RecordWriter, Arc<Flight>)>,
    bytes: usize,
}

/// The flights that someone waits for, and what is known of the partition's progress.
#[derive(Default)]
pub(super) struct Watched {
    pub flights: BTreeMap<RecordId, Weak<Flight>>,
    /// Whether the last outcomes came from a consumer in this process.
    pub is_handed_over: bool,
    pub applied_before: Option<Offset>,
    /// Set when an estimate was given, so that the next is better.
    pub wants_progress: bool,
    requests_sent: u64,
    records_sent: u64,
}

/// Some requests' places in a record.
pub(super) struct Ticket {
    pub flight: Arc<Flight>,
    pub indexes: Range<u16>,
}

impl Lane {
    pub fn start(partition: Partition, log: Arc<dyn Log>, store: Store, env: Env) -> Running {
        let (queue, watched) = (Mutex::default(), Mutex::default());
        let lane = Arc::new(Self {
            partition,
            env,
            queue,
            pushed: Notify::new(),
            watched,
            needs_polling: Notify::new(),
        });
        let tasks =
            [tokio::spawn(lane.clone().append_all(log)), tokio::spawn(poller::run(lane.clone(), store))];
        Running { lane, _tasks: tasks.map(AbortOnDropHandle::new) }
    }

    pub fn push(
        &self,
        resource: &ResourceId,
        generation: Generation,
        mut requests: &[Request],
    ) -> Result<Vec<Ticket>, &'static str> {
        let mut tickets = Vec::new();
        let Queue { records, bytes } = &mut *self.queue.lock();
        if *bytes >= QUEUE_BYTES {
            return Err("too many requests are waiting for the log");
        }
        while !requests.is_empty() {
            if records.back().is_none_or(|(record, _)| record.is_full()) {
                let record = RecordWriter::new(&self.env);
                let flight = Flight::new(self.partition, record.id, record.salt);
                *bytes += record.bytes();
                records.push_back((record, flight));
            }
            let (record, flight) = records.back_mut().expect("one was just added");
            let (first, bytes_before) = (record.count(), record.bytes());
            while !record.is_full()
                && let Some(request) = requests.split_off_first()
            {
                record.push(resource, generation, request);
            }
            *bytes += record.bytes() - bytes_before;
            if first == 0 || (first + 1..=record.count()).contains(&GATHER_REQUESTS) {
                self.pushed.notify_one();
            }
            tickets.push(Ticket { flight: flight.clone(), indexes: first..record.count() });
        }
        Ok(tickets)
    }

    /// The flight of a record that is already in the log, perhaps from another producer.
    pub fn watch(&self, record: RecordId) -> Arc<Flight> {
        let mut watched = self.watched.lock();
        let slot = watched.flights.entry(record).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let flight = Flight::new(self.partition, record, Salt([0; 16]));
            *slot = Arc::downgrade(&flight);
            self.needs_polling.notify_one();
            flight
        })
    }

    pub fn settle(&self, committed: Committed, is_handed_over: bool) {
        for (id, record) in committed.records {
            let mut watched = self.watched.lock();
            let Some(flight) = watched.flights.remove(&id).and_then(|flight| flight.upgrade()) else {
                continue;
            };
            watched.is_handed_over = is_handed_over;
            watched.applied_before = watched.applied_before.max(flight.offset().map(|offset| offset + 1));
            drop(watched);
            flight.settle(Settled { record, entries: committed.entries.clone() });
        }
    }

    /// An estimate of the undecided requests before this offset.
    pub fn requests_before(&self, offset: Offset) -> u64 {
        let mut watched = self.watched.lock();
        watched.wants_progress = true;
        self.needs_polling.notify_one();
        let records = offset - *watched.applied_before.get_or_insert(offset);
        u64::try_from(records).unwrap_or(0) * (watched.requests_sent + 1) / (watched.records_sent + 1)
    }

    async fn append_all(self: Arc<Self>, log: Arc<dyn Log>) {
        let (mut is_suspect, mut hurry_until) = (false, Instant::now() + HURRY_FOR);
        loop {
            // Lets the requests that have already arrived join the record.
            yield_now().await;
            let Some((record, flight)) = self.take_next() else {
                let idle_from = Instant::now();
                self.pushed.notified().await;
                if idle_from.elapsed() >= IDLE_AFTER {
                    hurry_until = Instant::now() + HURRY_FOR;
                }
                continue;
            };
            let began = Instant::now();
            // After a failure, asking first lets callers hear "surely not in line" instead of "unknown".
            let probe = if is_suspect {
                log.extent(Channel::Requests(self.partition)).await.map(drop)
            } else {
                Ok(())
            };
            let appended = match probe {
                Ok(()) => self.append(&*log, record).await,
                Err(error) => Err(error.into()),
            };
            if let Err(error) = &appended {
                if !is_suspect {
                    tracing::warn!(self.partition, %error, "an append failed");
                }
                let Queue { records, .. } = std::mem::take(&mut *self.queue.lock());
                records
                    .iter()
                    .for_each(|(_, behind)| behind.appended(Err(Unavailable(error.to_string()).into())));
            }
            is_suspect = appended.is_err();
            flight.appended(appended);
            self.needs_polling.notify_one();
            if began >= hurry_until {
                tokio::select! { biased;
                    _ = timeout_at(began + GATHER_AT_MOST, flight.end()) => {}
                    () = self.until_gathered() => {}
                }
            }
        }
    }

    async fn until_gathered(&self) {
        let is_enough = |record: &RecordWriter| record.count() >= GATHER_REQUESTS || record.is_full();
        while !self.queue.lock().records.front().is_some_and(|(record, _)| is_enough(record)) {
            self.pushed.notified().await;
        }
    }

    fn take_next(&self) -> Option<(RecordWriter, Arc<Flight>)> {
        let mut queue = self.queue.lock();
        let (record, flight) = queue.records.pop_front()?;
        queue.bytes -= record.bytes();
        drop(queue);
        let mut watched = self.watched.lock();
        watched.flights.insert(flight.record, Arc::downgrade(&flight));
        watched.requests_sent += u64::from(record.count());
        watched.records_sent += 1;
        Some((record, flight))
    }

    async fn append(&self, log: &dyn Log, record: RecordWriter) -> Result<Offset, AppendError> {
        let channel = Channel::Requests(self.partition);
        let mut messages = record.into_messages(log.largest_message_bytes());
        let last = messages.pop().expect("a record is at least one message");
        for chunk in messages {
            // Without its last chunk, a record never applies.
            log.append(channel, None, chunk).await.map_err(|error| Unavailable(error.to_string()))?;
        }
        log.append(channel, None, last).await
    }
}
