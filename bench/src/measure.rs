//! One run's figures, and the median of several.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use firstcome_client::load::{self, Load, Pace, Sample};
use firstcome_testbed::Server;

use crate::work::{Numbered, Reading, Work};

/// How hard and how long to send.
#[derive(Clone, Copy)]
pub struct Shape {
    pub connections: usize,
    pub duration: Duration,
    pub calls: u64,
    pub pace: Pace,
}

impl Shape {
    pub fn flat(connections: usize, duration: Duration) -> Self {
        Self { connections, duration, calls: u64::MAX, pace: Pace::Flat }
    }

    pub fn count(connections: usize, calls: u64) -> Self {
        Self { calls, ..Self::flat(connections, Duration::from_secs(600)) }
    }

    /// Each on a connection of its own that is already open.
    pub fn at_one_instant(calls: u64) -> Self {
        Self { pace: Pace::PerSecond(f64::INFINITY), ..Self::count(calls as usize, calls) }
    }

    pub async fn send(self, to: &Server, work: Work, first_number: u64) -> Result<Vec<Sample<Reading>>> {
        let Self { connections, duration, calls, pace } = self;
        Ok(load::run(
            Load { address: to.address, connections, duration, calls, pace },
            Arc::new(Numbered(work, first_number)),
        )
        .await?)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// Decisions a second.
    pub rate: f64,
    pub grants: u64,
    pub refusals: u64,
    pub failures: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub worst_ms: f64,
    /// Of the contender's own processes, without Kafka, MySQL and Redis.
    pub cores: f64,
    pub peak_mib: f64,
}

impl Figures {
    pub fn of(samples: &[Sample<Reading>]) -> Self {
        let sum = |count: fn(&Reading) -> u64| samples.iter().map(|sample| count(&sample.reading)).sum();
        let (grants, refusals, failures): (u64, u64, u64) =
            (sum(|read| read.grants), sum(|read| read.refusals), sum(|read| read.failures));
        let mut latencies: Vec<_> = samples.iter().map(|sample| sample.answered - sample.due).collect();
        latencies.sort_unstable();
        let [p50_ms, p99_ms, worst_ms] = [0.5, 0.99, 1.0]
            .map(|share| latencies[(share * latencies.len() as f64).ceil() as usize - 1] as f64 / 1000.0);
        Self {
            rate: (grants + refusals) as f64 / seconds(samples),
            grants,
            refusals,
            failures,
            p50_ms,
            p99_ms,
            worst_ms,
            ..Self::default()
        }
    }
}

fn seconds(samples: &[Sample<Reading>]) -> f64 {
    let (start, end) = samples
        .iter()
        .fold((u64::MAX, 0), |(start, end), sample| (start.min(sample.due), end.max(sample.answered)));
    (end - start) as f64 / 1e6
}

/// Runs `send`, and adds what it cost `servers`.
pub async fn metered(
    servers: &[&Server],
    send: impl Future<Output = Result<Vec<Sample<Reading>>>>,
) -> Result<(Figures, Vec<Sample<Reading>>)> {
    let cpu = || servers.iter().map(|server| server.cpu_seconds()).sum::<f64>();
    let before = cpu();
    let samples = send.await?;
    let (cores, peak_mib) =
        ((cpu() - before) / seconds(&samples), servers.iter().map(|server| server.memory_mib("VmHWM")).sum());
    Ok((Figures { cores, peak_mib, ..Figures::of(&samples) }, samples))
}

pub fn median_by<T: Copy>(mut runs: Vec<T>, key: impl Fn(&T) -> f64) -> T {
    runs.sort_by(|one, other| key(one).total_cmp(&key(other)));
    runs[runs.len() / 2]
}

/// Runs each contender in turn, `rounds` times over, so that drift in the machine touches all alike.
pub async fn alternate<C, T: Copy>(
    rounds: usize,
    contenders: &[C],
    key: impl Fn(&T) -> f64,
    mut run: impl AsyncFnMut(&C) -> Result<T>,
) -> Result<Vec<T>> {
    let mut runs = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        for (contender, runs) in contenders.iter().zip(&mut runs) {
            runs.push(run(contender).await?);
        }
    }
    Ok(runs.into_iter().map(|runs| median_by(runs, &key)).collect())
}
