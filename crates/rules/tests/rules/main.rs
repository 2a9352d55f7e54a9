//! The rules, as tables of scenarios and against naive twins.

mod contests;
mod counters;
mod sales;
mod scenario;
mod seats;
mod settings;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
