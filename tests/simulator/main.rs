//! The real consumer loop, line, placements, SQL and rules, on one paused thread, over a log and a store
//! that fail, repeat, delay and report doubtful commits. A seed repeats its run exactly.
//!
//! `SEEDS=17` runs one seed, and `SEEDS=0..10000` many.

mod chance;
mod clients;
mod log;
mod store;
mod world;

use std::{
    cell::Cell,
    ops::Range,
    panic,
    sync::{
        Once,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

thread_local!(static HAS_PANICKED: Cell<bool> = const { Cell::new(false) });

/// The runtime swallows a task's panic, on which a release build would abort.
fn notice_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        HAS_PANICKED.set(true);
        report(info);
    }));
}

/// Returns all that the clients were told, and when.
fn simulate(seed: u64) -> Vec<String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(notice_panics);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    match panic::catch_unwind(panic::AssertUnwindSafe(|| runtime.block_on(world::run(seed)))) {
        Ok(told) if !HAS_PANICKED.get() => told,
        _ => panic!("to repeat this run: SEEDS={seed} cargo test --test simulator"),
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return 0..40 };
    match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().map(|seed| seed..seed + 1).unwrap(),
    }
}

#[test]
fn the_promises_hold_under_faults() {
    let (next, requests) = (AtomicU64::new(seeds().start), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                    .take_while(|seed| seeds().contains(seed))
                {
                    requests.fetch_add(simulate(seed).len() as u64, Relaxed);
                }
            });
        }
    });
    println!("seeds {:?}: {} requests", seeds(), requests.into_inner());
}

#[test]
fn a_seed_repeats_its_run_exactly() {
    for seed in 0..3 {
        assert_eq!(simulate(seed), simulate(seed));
    }
    assert_ne!(simulate(0), simulate(1));
}

#[test]
fn an_owner_that_has_lost_its_fence_survives_loading_what_its_successor_writes() {
    simulate(149);
    simulate(212);
}
