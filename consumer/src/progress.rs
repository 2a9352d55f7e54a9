//! How far an owned partition has come, for its other tasks and for its gauges.

use std::{ops::Range, time::Duration};

use firstcome_log::{Offset, Partition, Unavailable};
use firstcome_rules::Time;
use firstcome_store::Checkpoint;
use metrics::{Gauge, gauge};
use parking_lot::Mutex;
use tokio::sync::Notify;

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
