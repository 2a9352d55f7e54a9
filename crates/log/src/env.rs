use std::{sync::Arc, time::SystemTime};

use firstcome_rules::Time;
use parking_lot::Mutex;
use rand::{Rng, SeedableRng, rngs::StdRng};

/// The wall clock and a source of unguessable bytes. Timers are tokio's, which can be paused.
#[derive(Clone)]
pub struct Env {
    clock: Arc<dyn Fn() -> Time + Send + Sync>,
    random: Arc<Mutex<StdRng>>,
}

impl Env {
    pub fn system() -> Self {
        let clock = || Time(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64));
        Self { clock: Arc::new(clock), random: Arc::new(Mutex::new(StdRng::from_rng(&mut rand::rng()))) }
    }

    pub fn simulated(seed: u64, clock: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), random: Arc::new(Mutex::new(StdRng::seed_from_u64(seed))) }
    }

    pub fn now(&self) -> Time {
        (self.clock)()
    }

    pub fn random<const BYTES: usize>(&self) -> [u8; BYTES] {
        let mut bytes = [0; BYTES];
        self.random.lock().fill_bytes(&mut bytes);
        bytes
    }
}
