//! Looks in the store for the outcomes of a lane's flights, while anyone waits for them.

use std::{sync::Arc, time::Duration};

use firstcome_store::Store;
use tokio::time::{Instant, sleep};

use super::lane::Lane;

const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
/// Also the pause while a consumer in this process hands outcomes over.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) async fn run(lane: Arc<Lane>, store: Store) {
    let mut progress_read_at = None::<Instant>;
    loop {
        let Some(pause) = pause(&lane) else {
            lane.needs_polling.notified().await;
            continue;
        };
        sleep(pause).await;
        let (records, wants_progress) = {
            let watched = lane.watched.lock();
            let is_late = |made_at: Instant| !watched.is_handed_over || made_at.elapsed() >= LONGEST_PAUSE;
            let waited_for = watched.flights.values().filter_map(|flight| flight.upgrade());
            let records: Vec<_> =
                waited_for.filter(|flight| is_late(flight.made_at)).map(|flight| flight.record).collect();
            (records, watched.wants_progress)
        };
        let mut reader = store.reader();
        match reader.outcomes(lane.partition, &records).await {
            Ok(committed) => lane.settle(committed, false),
            Err(error) => {
                tracing::debug!(%error, "outcomes were not read");
                sleep(LONGEST_PAUSE).await;
            }
        }
        if wants_progress && progress_read_at.is_none_or(|at| at.elapsed() >= LONGEST_PAUSE) {
            progress_read_at = Some(Instant::now());
            let applied = reader.partition(lane.partition).await.ok().map(|row| row.checkpoint.next_offset);
            let mut watched = lane.watched.lock();
            (watched.applied_before, watched.wants_progress) = (applied.or(watched.applied_before), false);
        }
    }
}

/// Grows with the oldest flight's age, so polling adds a fraction to a wait. `None` if nothing is wanted.
fn pause(lane: &Lane) -> Option<Duration> {
    let mut watched = lane.watched.lock();
    let mut oldest = None::<Duration>;
    watched.flights.retain(|_, flight| {
        let age =
            flight.upgrade().filter(|flight| !flight.has_ended()).map(|flight| flight.made_at.elapsed());
        oldest = oldest.max(age);
        age.is_some()
    });
    match oldest {
        Some(age) if !watched.is_handed_over => Some((age / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
        None if !watched.wants_progress => None,
        _ => Some(LONGEST_PAUSE),
    }
}
