//! Measures a partition, for metrics and for the activity that its owner stores.

use std::{ops::Range, time::Duration};

use firstcome_api::answer::Status;
use firstcome_log::{Offset, Partition, Unavailable};
use firstcome_rules::{Caller, ResourceId, Time};
use firstcome_store::{Activity, Checkpoint, Committed};
use foldhash::HashMap;
use metrics::{Gauge, counter, gauge, histogram};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

const BUSIEST_LISTED: usize = 20;
/// Rates are averages that forget with this time constant.
const RATE_SECONDS: f64 = 5.0;

/// What the tasks of one owned partition share.
pub(crate) struct Progress {
    pub partition: Partition,
    pub webhooks_due: Notify,
    marks: Mutex<Marks>,
}

#[derive(Default)]
struct Marks {
    checkpoint: Option<Checkpoint>,
    /// When the oldest message in the commit under way, and the oldest after it, reached the log.
    committing_since: Option<Time>,
    gathering_since: Option<Time>,
    /// The log's end when it was last observed.
    end: Option<Offset>,
    /// The least time from the broker's clock to ours, among messages that were read as they came.
    skew_millis: Option<i64>,
}

impl Progress {
    pub fn new(partition: Partition) -> Self {
        let progress = Self { partition, webhooks_due: Notify::new(), marks: Mutex::default() };
        progress.gauge("firstcome_partition_owned").set(1);
        progress
    }

    fn gauge(&self, name: &'static str) -> Gauge {
        gauge!(name, "partition" => self.partition.to_string())
    }

    pub fn checkpoint(&self) -> Checkpoint {
        self.marks.lock().checkpoint.unwrap_or_default()
    }

    pub fn read(&self, at: Time, now: Time) {
        let mut marks = self.marks.lock();
        marks.gathering_since.get_or_insert(at);
        if marks.end.zip(marks.checkpoint).is_some_and(|(end, checkpoint)| end <= checkpoint.next_offset) {
            marks.skew_millis = Some(marks.skew_millis.unwrap_or(i64::MAX).min(now.0 - at.0));
        }
    }

    pub fn batch_taken(&self) {
        let mut marks = self.marks.lock();
        marks.committing_since = marks.gathering_since.take();
    }

    pub fn committed(&self, checkpoint: Checkpoint) {
        let mut marks = self.marks.lock();
        (marks.checkpoint, marks.committing_since) = (Some(checkpoint), None);
    }

    pub fn lag(&self, now: Time) -> Duration {
        let marks = self.marks.lock();
        marks.committing_since.or(marks.gathering_since).map_or(Duration::ZERO, |since| now.since(since))
    }

    pub fn set_stopped(&self, stopped: bool) {
        self.gauge("firstcome_partition_stopped").set(u8::from(stopped));
    }

    pub fn observe_end(&self, extent: Result<Range<Offset>, Unavailable>, now: Time) {
        self.gauge("firstcome_partition_lag_seconds").set(self.lag(now));
        let mut marks = self.marks.lock();
        if let Some(millis) = marks.skew_millis.take() {
            gauge!("firstcome_clock_skew_seconds").set(millis as f64 / 1000.0);
        }
        marks.end = extent.ok().map(|extent| extent.end);
        if let Some((end, checkpoint)) = marks.end.zip(marks.checkpoint) {
            self.gauge("firstcome_partition_lag_records").set((end - checkpoint.next_offset).max(0) as f64);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.set_stopped(false);
        for name in [
            "firstcome_partition_owned",
            "firstcome_partition_lag_seconds",
            "firstcome_partition_lag_records",
        ] {
            self.gauge(name).set(0);
        }
    }
}

pub(crate) fn count_commit(committed: &Committed, set_aside: usize, took: Duration, now: Time) {
    counter!("firstcome_set_aside_total").increment(set_aside as u64);
    let requests: usize = committed.records.iter().map(|(_, record)| record.outcomes.len()).sum();
    if requests == 0 {
        return;
    }
    histogram!("firstcome_batch_requests").record(requests as f64);
    histogram!("firstcome_commit_seconds").record(took);
    let (mut by_outcome, mut oldest) = (HashMap::default(), now);
    for entry in committed.entries.iter().filter(|entry| entry.caller != Caller::System) {
        *by_outcome.entry(Status::of(&entry.decision)).or_default() += 1;
        oldest = oldest.min(entry.at);
    }
    histogram!("firstcome_decision_seconds").record(now.since(oldest));
    for ((status, reason), count) in by_outcome {
        let (status, reason): (&str, &str) = (status.into(), reason.map_or("", Into::into));
        counter!("firstcome_decisions_total", "status" => status, "reason" => reason).increment(count);
    }
}

/// Each resource's recent requests a second.
pub(crate) struct Rates {
    /// The rate as of `since`, and the requests after it.
    resources: HashMap<ResourceId, (f64, usize)>,
    since: Instant,
}

impl Rates {
    pub fn new() -> Self {
        Self { resources: HashMap::default(), since: Instant::now() }
    }

    pub fn add(&mut self, resource: &ResourceId, requests: usize) {
        self.resources.entry(resource.clone()).or_default().1 += requests;
    }

    pub fn activity(&mut self, lag: Duration) -> Activity {
        let seconds = std::mem::replace(&mut self.since, Instant::now()).elapsed().as_secs_f64().max(0.001);
        let kept = (-seconds / RATE_SECONDS).exp();
        self.resources.retain(|_, (rate, requests)| {
            *rate = *rate * kept + std::mem::take(requests) as f64 / seconds * (1.0 - kept);
            *rate >= 0.05
        });
        let tenths = |rate: f64| (rate * 10.0).round() / 10.0;
        let mut busiest: Vec<_> =
            self.resources.iter().map(|(id, (rate, _))| (id.clone(), tenths(*rate))).collect();
        busiest.sort_by(|one, other| other.1.total_cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
        let rate = tenths(busiest.iter().fold(0.0, |sum, (_, rate)| sum + rate));
        busiest.truncate(BUSIEST_LISTED);
        Activity { rate, lag_seconds: lag.as_secs_f64(), busiest }
    }
}
