//! Two producers and two consumers, an operator who moves resources, and trouble.

use std::{cell::RefCell, future::pending, sync::Arc, time::Duration};

use firstcome_api::{
    Role, bodies,
    views::{LedgerItem, ResourceView},
};
use firstcome_client::history::{Checker, Line as LedgerLine};
use firstcome_consumer::{Consumer, Troubles};
use firstcome_log::{
    Channel, Log, Placements,
    mover::{Move, MoveError},
};
use firstcome_producer::line::{Fate, Line};
use firstcome_rules::{Resource, ResourceId};
use firstcome_store::{Store, verify::verify};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    chance::Chance,
    clients::{RESOURCES, SCRATCH, Sent, creation},
    log::{FaultyLog, PARTITIONS},
    store::FaultyDatabase,
};

const CLIENTS: u64 = 6;
const TROUBLES: u64 = 14;
const PATIENCE: Duration = Duration::from_secs(120);

pub struct World {
    pub chance: Arc<Chance>,
    log: Arc<FaultyLog>,
    database: FaultyDatabase,
    /// Each with the token that its crash cancels.
    producers: RefCell<Vec<(Arc<Line>, CancellationToken)>>,
    consumers: RefCell<Vec<AbortOnDropHandle<()>>>,
}

async fn start(seed: u64) -> World {
    let chance = Arc::new(Chance::new(seed));
    let (log, database) = (Arc::new(FaultyLog::new(chance.clone())), FaultyDatabase::new(chance.clone()));
    let world = World { chance, log, database, producers: RefCell::default(), consumers: RefCell::default() };
    world.store().migrate().await.unwrap();
    world.restart_the_missing();
    world
}

/// Minutes pass, so the owner drops the resource from memory before its hold is due.
#[tokio::test(start_paused = true)]
async fn a_hold_lapses_on_time_on_a_resource_that_was_dropped() {
    let (world, id) = (start(0).await, "gig".parse().unwrap());
    let settings = crate::clients::put(json!({"kind": "stock", "capacity": 1, "hold_seconds": 300}));
    let claim = crate::clients::action::<bodies::ClaimBody>(json!({"user": "ann"}));
    world
        .producer()
        .0
        .submit(
            &id,
            &[settings, claim].map(|action| bodies::request(&Role::Admin, action, None).unwrap()),
            PATIENCE,
        )
        .await;
    for (seconds, held) in [(299, 1), (2, 0)] {
        sleep(Duration::from_secs(seconds)).await;
        assert_eq!(world.store().reader().resource(&id).await.unwrap().unwrap().counts.held, held);
    }
}

pub async fn run(seed: u64) -> Vec<String> {
    let world = start(seed).await;
    let opens_at = world.chance.env(0).now().plus_seconds(1);
    for resource in RESOURCES {
        let request = bodies::request(&Role::Admin, creation(resource, opens_at), None).unwrap();
        let fates = world.producer().0.submit(&resource.parse().unwrap(), &[request], PATIENCE).await;
        assert!(matches!(fates[..], [Fate::Decided { seq: 1, .. }]));
    }

    world.chance.set_calm(false);
    let clients = join_all((0..CLIENTS).map(|client| world.run_client(client)));
    let (sent, (), (), ()) =
        futures_util::future::join4(clients, world.make_trouble(), world.keep_moving(), world.keep_moving())
            .await;
    let sent: Vec<_> = sent.into_iter().flatten().collect();
    timeout(PATIENCE, world.settle()).await.expect("a partition is stuck");
    world.check(&sent).await;
    sent.iter().map(|sent| format!("{} {:?} {:?}", sent.resource, sent.observation, sent.queued_as)).collect()
}

impl World {
    fn store(&self) -> Store {
        Store::new(Arc::new(self.database.clone()))
    }

    fn placements(&self) -> Placements {
        Placements::follow(self.log.clone(), self.chance.env(0), [])
    }

    pub fn producer(&self) -> (Arc<Line>, CancellationToken) {
        self.producers.borrow()[self.chance.pick(0..2) as usize].clone()
    }

    fn restart_the_missing(&self) {
        let skewed = || self.chance.env(self.chance.pick(0..1000) as i64 - 500);
        let line = || Line::new(self.log.clone(), self.store(), skewed(), self.placements());
        self.producers.borrow_mut().resize_with(2, || (line(), CancellationToken::new()));
        self.consumers.borrow_mut().resize_with(2, || {
            // Some share a process with a producer, and hand their commits over.
            let neighbour = Some(Arc::downgrade(&self.producer().0))
                .filter(|_| self.chance.pick(0..2) == 0)
                .unwrap_or_default();
            let consumer = Consumer {
                log: self.log.clone(),
                store: self.store(),
                env: skewed(),
                name: "simulated".into(),
                on_commit: Box::new(move |committed| {
                    neighbour.upgrade().map_or((), |line| line.hand_over(committed))
                }),
                webhooks: None,
                troubles: Troubles::default(),
            };
            AbortOnDropHandle::new(tokio::spawn(consumer.run(CancellationToken::new())))
        });
    }

    async fn make_trouble(&self) {
        let mut backup = None;
        for _ in 0..TROUBLES {
            self.chance.pause(100..1500).await;
            let victim = self.chance.pick(0..2) as usize;
            match self.chance.pick(0..8) {
                0 => self.producers.borrow_mut().remove(victim).1.cancel(),
                1 | 2 => drop(self.consumers.borrow_mut().remove(victim)),
                3 | 4 => match backup.take() {
                    None => backup = Some(self.database.back_up().await),
                    Some(backup) => {
                        self.consumers.borrow_mut().clear();
                        self.database.restore(backup).await;
                    }
                },
                _ => self.log.reassign(),
            }
            self.restart_the_missing();
        }
        self.chance.set_calm(true);
    }

    async fn keep_moving(&self) {
        let placements = self.placements();
        while !self.chance.is_calm() {
            self.chance.pause(100..2000).await;
            let resource = RESOURCES[self.chance.pick(0..8).saturating_sub(3) as usize].parse().unwrap();
            let to = self.chance.pick(0..PARTITIONS.into()) as u16;
            while !self.try_move(&placements, &resource, to).await {}
        }
    }

    /// False if the mover failed or died, and must be run again.
    async fn try_move(&self, placements: &Placements, resource: &ResourceId, to: u16) -> bool {
        let dies = || self.chance.pick(0..6) == 0;
        match Move::close(placements, resource, to).await {
            Ok(Some(closed)) => {
                !dies() && closed.seal().await.is_ok() && !dies() && closed.open().await.is_ok()
            }
            Ok(None) | Err(MoveError::AlreadyMoving(..)) => true,
            Err(_) => false,
        }
    }

    /// Waits for stragglers, and for every partition to be applied to its end.
    async fn settle(&self) {
        sleep(Duration::from_secs(2)).await;
        self.log.reassign();
        for partition in 0..PARTITIONS {
            let end = self.log.extent(Channel::Requests(partition)).await.unwrap().end;
            while self.store().reader().partition(partition).await.unwrap().checkpoint.next_offset < end {
                sleep(Duration::from_millis(200)).await;
            }
        }
        // Holds lapse by ticks alone from here on, one offer after another.
        for id in RESOURCES.map(|resource| resource.parse().unwrap()) {
            while self.store().reader().resource(&id).await.unwrap().unwrap().counts.held > 0 {
                sleep(Duration::from_millis(500)).await;
            }
        }
    }

    async fn check(&self, sent: &[Sent]) {
        let store = self.store();
        for id in RESOURCES.map(|resource| resource.parse::<ResourceId>().unwrap()) {
            let (mut state, mut lines) = (Resource::default(), Vec::<LedgerLine>::new());
            let as_line =
                |entry: &_| serde_json::from_value::<LedgerLine>(json!(LedgerItem::new(&id, entry))).unwrap();
            verify(&store, &id, |entries| lines.extend(entries.iter().map(as_line))).await.unwrap();
            if &*id == SCRATCH {
                continue;
            }
            store.catch_up(&id, &mut state).await.unwrap();
            let (settings, book) = state.content().unwrap();
            let stored = json!(ResourceView::new(&id, state.head().seq, settings, book, &Role::Admin));
            let history: Vec<_> =
                sent.iter().filter(|sent| sent.resource == id).map(|sent| sent.observation.clone()).collect();
            let mut checker = Checker::new(&history, &stored, true);
            lines.iter().for_each(|line| checker.read(line));
            checker.finish().unwrap_or_else(|broken| panic!("{id}: {broken}"));
        }
        let line = self.producer().0;
        for id in sent.iter().filter_map(|sent| sent.queued_as) {
            let fate = line.look_up(id, Duration::ZERO, pending()).await;
            assert!(
                !matches!(fate, Fate::Queued { .. } | Fate::Failed(_)),
                "{id} was answered `queued`, and has no outcome"
            );
        }
    }
}
