//! Steady load on a resource of every kind, recorded for the history checker.

use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use firstcome_client::{
    Client,
    history::{self, Recorder, Sending, Told},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{App, pause, until};

const CLIENTS: u64 = 12;

pub struct Crowd {
    shared: Arc<Shared>,
    clients: JoinSet<()>,
}

#[derive(Default)]
struct Shared {
    recorder: Recorder,
    /// For each resource.
    decided: Mutex<BTreeMap<&'static str, u64>>,
    queued: AtomicU64,
    stop: CancellationToken,
}

impl Crowd {
    pub async fn start(app: &App) -> Self {
        let seats: Vec<_> = (0..120).map(|seat| json!({"id": seat, "row": seat / 12})).collect();
        let challenges: Vec<_> =
            (0..20).map(|id| json!({"id": id, "flags": ["right"], "points": 100})).collect();
        app.create(
            "gig",
            json!({"capacity": 40, "max_per_user": 3, "hold_seconds": 1, "waitlist": {"limit": 10}}),
        )
        .await;
        app.create("hall", json!({"kind": "seats", "seats": seats, "max_per_user": 4, "hold_seconds": 2}))
            .await;
        app.create("purse", json!({"kind": "counter", "initial": 20, "max": 60})).await;
        app.create("ctf", json!({"kind": "contest", "challenges": challenges})).await;
        let shared = Arc::<Shared>::default();
        let clients =
            (0..CLIENTS).map(|seed| shared.clone().keep_sending(app.service().clients, seed)).collect();
        let crowd = Self { shared, clients };
        crowd.until_more_are_decided().await;
        crowd
    }

    fn decided(&self) -> [u64; 4] {
        let decided = self.shared.decided.lock();
        ["gig", "hall", "purse", "ctf"].map(|resource| decided.get(resource).copied().unwrap_or(0))
    }

    /// On every resource, and so on every partition in use.
    pub async fn until_more_are_decided(&self) {
        let before = self.decided();
        until("requests are decided", async || {
            self.decided().iter().zip(before).all(|(&now, before)| now > before + 2 * CLIENTS)
        })
        .await;
    }

    pub async fn until_none_are_decided(&self) {
        until("deciding stops", async || {
            let before = self.decided();
            pause(2_000).await;
            self.decided() == before
        })
        .await;
    }

    pub async fn until_more_are_queued(&self) {
        let before = self.shared.queued.load(Relaxed);
        until("requests are queued", async || self.shared.queued.load(Relaxed) > before + 30).await;
    }

    /// Stops, and holds all that the clients were told against the ledgers and the stored state.
    /// Returns how many requests there were, and how many resends they took.
    pub async fn check(self, app: &App) -> (usize, u64) {
        self.shared.stop.cancel();
        self.clients.join_all().await;
        app.until_caught_up().await;
        let histories = self.shared.recorder.with_histories(Clone::clone);
        for (resource, history) in &histories {
            let unanswered = history
                .iter()
                .find(|observation| matches!(observation.told, Told::NotAccepted | Told::Unknown));
            assert!(unanswered.is_none(), "resending did not help: {unanswered:?}");
            history::check(&app.admin().clients[0], resource, history, true)
                .await
                .unwrap()
                .unwrap_or_else(|broken| panic!("{resource}: {broken}"));
        }
        app.verify().await;
        (histories.values().map(Vec::len).sum(), self.shared.recorder.resends())
    }
}

impl Shared {
    async fn keep_sending(self: Arc<Self>, clients: Vec<Client>, seed: u64) {
        let (mut random, mut last_claim) = (StdRng::seed_from_u64(seed), None);
        let prefer = if seed.is_multiple_of(3) { "respond-async" } else { "wait=1" };
        for number in (0..).take_while(|_| !self.stop.is_cancelled()) {
            let (user, kind) = (random.random_range(0..60), random.random_range(0..10));
            let (resource, route, body) = match (kind, last_claim.take()) {
                (0, Some((resource, claim))) => {
                    (resource, format!("claims/{claim}/confirm"), json!({"revive": true}))
                }
                (..=4, Some((resource, claim))) => (resource, format!("claims/{claim}/cancel"), json!({})),
                (..=3, _) => {
                    ("gig", "claims".into(), json!({"user": user, "quantity": random.random_range(1..3)}))
                }
                (4, _) => {
                    ("hall", "claims".into(), json!({"user": user, "seats": [random.random_range(0..120)]}))
                }
                (5, _) => ("hall", "claims".into(), json!({"user": user, "quantity": 2})),
                (6 | 7, _) => (
                    "purse",
                    "additions".into(),
                    json!({"user": format!("{seed}-{number}"), "amount": if kind == 6 { 7 } else { -7 }}),
                ),
                _ => (
                    "ctf",
                    "flags".into(),
                    json!({"user": user, "challenge": random.random_range(0..20), "flag": if kind == 8 { "right" } else { "no" }}),
                ),
            };
            let sending = Sending {
                resource,
                route: &route,
                body,
                prefer,
                attempts: 200,
                timeout: Duration::from_secs(4),
            };
            match self.recorder.send(&clients, sending).await {
                Told::Decided(line) => {
                    *self.decided.lock().entry(resource).or_default() += 1;
                    last_claim = line.claim.map(|claim| (resource, claim.id));
                }
                Told::Queued => drop(self.queued.fetch_add(1, Relaxed)),
                _ => {}
            }
            pause(random.random_range(0..40)).await;
        }
    }
}
