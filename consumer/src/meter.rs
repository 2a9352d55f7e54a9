//! The metrics of a commit.

use firstcome_api::answer::Status;
use firstcome_rules::{Caller, Time};
use firstcome_store::Committed;
use foldhash::HashMap;
use metrics::{counter, histogram};
use std::time::Duration;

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
