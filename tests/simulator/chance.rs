//! The run's one source of randomness, and its clock.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use firstcome_log::Env;
use firstcome_rules::Time;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{Instant, sleep};

const START: Time = Time(1_800_000_000_000);

pub struct Chance {
    random: Mutex<StdRng>,
    began: Instant,
    /// In a thousand. It differs from seed to seed, since some mistakes need calm to show.
    fault_rate: u64,
    is_calm: AtomicBool,
}

impl Chance {
    pub fn new(seed: u64) -> Self {
        let fault_rate = [3, 15, 50][seed as usize % 3];
        Self {
            random: StdRng::seed_from_u64(seed).into(),
            began: Instant::now(),
            fault_rate,
            is_calm: true.into(),
        }
    }

    pub fn pick(&self, range: Range<u64>) -> u64 {
        self.random.lock().random_range(range)
    }

    pub fn set_calm(&self, is_calm: bool) {
        self.is_calm.store(is_calm, Relaxed);
    }

    pub fn is_calm(&self) -> bool {
        self.is_calm.load(Relaxed)
    }

    pub fn fault(&self) -> bool {
        !self.is_calm() && self.pick(0..1000) < self.fault_rate
    }

    pub async fn pause(&self, millis: Range<u64>) {
        sleep(Duration::from_millis(self.pick(millis))).await;
    }

    /// A network's usual delay, and now and then a long one.
    pub async fn delay(&self) {
        self.pause(if self.fault() { 50..1500 } else { 0..3 }).await;
    }

    pub fn micros(&self) -> u64 {
        START.0 as u64 * 1000 + self.began.elapsed().as_micros() as u64
    }

    /// A process's clock, ahead of the log's by `skew_millis`.
    pub fn env(&self, skew_millis: i64) -> Env {
        let began = self.began;
        Env::simulated(self.pick(0..u64::MAX), move || {
            Time(START.0 + skew_millis + began.elapsed().as_millis() as i64)
        })
    }
}
