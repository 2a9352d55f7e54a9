use std::time::Duration;

use firstcome_rules::ResourceId;
use firstcome_store::Activity;
use foldhash::HashMap;
use tokio::time::Instant;

const BUSIEST_LISTED: usize = 20;
/// Rates are averages that forget with this time constant.
const RATE_SECONDS: f64 = 5.0;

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
