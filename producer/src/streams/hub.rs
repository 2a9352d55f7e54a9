//! Follows one resource's ledger for all who listen to it on this producer.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use firstcome_api::{
    Role,
    answer::ClaimView,
    events::Place,
    problem::{Code, ProblemDocument},
    views::CountsView,
};
use firstcome_rules::{Book, Entry, Name, ResourceId, Seq, Time};
use firstcome_store::LedgerCursor;
use foldhash::HashMap;
use serde::Serialize;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep},
};

use super::{Filter, freeze_of, write_message};
use crate::{Producer, mirror::View, reply::unavailable};

const FOLLOW_EVERY: Duration = Duration::from_millis(50);
/// Counts and positions go out this often, or less often to a crowd: each send costs a system call.
const STATUS_EVERY: Duration = Duration::from_millis(250);
const STATUS_PAUSE_PER_LISTENER: Duration = Duration::from_micros(400);
/// Proxies close a silent stream.
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(20);

pub(super) struct Listener {
    role: Role,
    after: Place,
    sender: mpsc::Sender<Bytes>,
    /// Told the entry after which the hub sends it events.
    joined: Option<oneshot::Sender<Seq>>,
    is_dropped: bool,
    sent_at: Instant,
    counts: Option<CountsView>,
    /// Its waiting claims, each with the position last sent.
    positions: Vec<(Seq, u64)>,
}

impl Listener {
    pub fn new(role: Role, after: Place, sender: mpsc::Sender<Bytes>, joined: oneshot::Sender<Seq>) -> Self {
        Self {
            role,
            after,
            sender,
            joined: Some(joined),
            is_dropped: false,
            sent_at: Instant::now(),
            counts: None,
            positions: Vec::new(),
        }
    }

    fn send(&mut self, bytes: Bytes) {
        if !bytes.is_empty() && !self.is_dropped {
            (self.is_dropped, self.sent_at) = (self.sender.try_send(bytes).is_err(), Instant::now());
        }
    }
}

/// What is now so, rather than what happened: it has no id, and is not sent again on resuming.
#[derive(Serialize)]
struct Status<'a, T> {
    #[serde(rename = "type")]
    kind: &'static str,
    resource: &'a ResourceId,
    at: Time,
    data: T,
}

pub(super) struct Hub {
    producer: Arc<Producer>,
    resource: ResourceId,
    ledger: LedgerCursor,
    arrivals: mpsc::UnboundedReceiver<Listener>,
    listeners: Vec<Listener>,
    /// Indexes into `listeners`, so that a claim's event costs the same however many others listen.
    by_user: HashMap<Name, Vec<usize>>,
    staff: Vec<usize>,
}

impl Hub {
    pub fn start(
        producer: Arc<Producer>,
        resource: ResourceId,
        head: Seq,
    ) -> mpsc::UnboundedSender<Listener> {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let ledger = LedgerCursor::from_head(resource.clone(), head);
        tokio::spawn(
            Self {
                producer,
                resource,
                ledger,
                arrivals,
                listeners: Vec::new(),
                by_user: HashMap::default(),
                staff: Vec::new(),
            }
            .run(),
        );
        sender
    }

    async fn run(mut self) {
        let mut status_due = Instant::now();
        while !self.producer.shutdown.is_cancelled() {
            let known = self.listeners.len();
            while let Ok(mut listener) = self.arrivals.try_recv() {
                listener.joined.take().map(|joined| joined.send(self.ledger.position()));
                self.listeners.push(listener);
            }
            self.index_from(known);
            let is_due = status_due <= Instant::now();
            match self.follow(if is_due { 0 } else { known }).await {
                Err(problem) if problem.code == Code::NotFound => break,
                _ if is_due => {
                    status_due = Instant::now()
                        + STATUS_EVERY.max(STATUS_PAUSE_PER_LISTENER * self.listeners.len() as u32);
                    self.sweep();
                }
                _ => {}
            }
            if self.listeners.is_empty() {
                // Under the lock that arrivals take, so that none is left behind.
                let mut hubs = self.producer.streams.hubs.lock();
                if self.arrivals.is_empty() {
                    hubs.remove(&self.resource);
                    return;
                }
            }
            sleep(FOLLOW_EVERY).await;
        }
        self.producer.streams.hubs.lock().remove(&self.resource);
    }

    fn index_from(&mut self, first: usize) {
        for (index, listener) in self.listeners.iter().enumerate().skip(first) {
            match &listener.role {
                Role::User(token) => self.by_user.entry(token.sub.clone()).or_default().push(index),
                Role::Admin | Role::Service => self.staff.push(index),
                Role::Anonymous => {}
            }
        }
    }

    /// Lets go of those who left, fell behind or whose token has expired.
    fn sweep(&mut self) {
        let (before, now) = (self.listeners.len(), self.producer.line.env.now());
        self.listeners.retain_mut(|listener| {
            if listener.sent_at.elapsed() >= KEEP_ALIVE_EVERY {
                listener.send(Bytes::from_static(b":\n\n"));
            }
            let has_expired =
                listener.role.token().is_some_and(|token| token.exp < (now.0 / 1000).unsigned_abs());
            !(listener.is_dropped || listener.sender.is_closed() || has_expired)
        });
        if self.listeners.len() < before {
            self.by_user.clear();
            self.staff.clear();
            self.index_from(0);
        }
    }

    /// Sends the new events, and then the status to the listeners from `first_due` on.
    async fn follow(&mut self, first_due: usize) -> Result<(), ProblemDocument> {
        let producer = self.producer.clone();
        let resource = self.resource.clone();
        // Settings first: whoever they now shut out must not get the events that follow.
        let (head, freeze_at, statuses) = (producer.mirrors)
            .read(
                &resource,
                &Role::Admin,
                |_, _| true,
                |view| Ok((view.seq, freeze_of(&view), self.statuses(&view, first_due))),
            )
            .await?;
        let mut reader = producer.line.store.reader();
        while let Some(entries) = self.ledger.next_up_to(&mut reader, head).await.map_err(unavailable)? {
            self.send_events(&entries, freeze_at);
        }
        statuses.into_iter().for_each(|(index, bytes)| self.listeners[index].send(bytes));
        Ok(())
    }

    fn send_events(&mut self, entries: &[Entry], freeze_at: Option<Time>) {
        let (resource, first_seq) = (&self.resource, entries[0].seq);
        let word = |role: &Role, after, entries: &mut dyn Iterator<Item = &Entry>| {
            let (filter, mut out) = (Filter { resource, role, after, freeze_at }, Vec::new());
            entries.for_each(|entry| filter.write(&mut out, entry));
            Bytes::from(out)
        };
        // Solves are for everyone, and all listeners of a kind share their wording.
        let has_solves = entries.iter().any(|entry| entry.solve().is_some());
        let mut worded: [Option<Bytes>; 3] = Default::default();
        let everyone = 0..if has_solves { self.listeners.len() } else { 0 };
        for index in everyone.chain(self.staff.iter().copied().filter(|_| !has_solves)) {
            let listener = &mut self.listeners[index];
            let (kind, role) = match listener.role {
                Role::Admin => (0, Role::Admin),
                Role::Service => (1, Role::Service),
                _ => (2, Role::Anonymous),
            };
            let word = || word(&role, listener.after, &mut entries.iter());
            let bytes = if listener.after.seq < first_seq {
                worded[kind].get_or_insert_with(word).clone()
            } else {
                word()
            };
            listener.send(bytes);
        }

        let mut own = HashMap::<_, Vec<&Entry>>::default();
        for entry in entries {
            for &index in entry.claim().and_then(|claim| self.by_user.get(&claim.user)).into_iter().flatten()
            {
                own.entry(index).or_default().push(entry);
            }
        }
        for (index, entries) in own {
            let listener = &mut self.listeners[index];
            listener.send(word(&listener.role, listener.after, &mut entries.into_iter()));
        }
    }

    /// Drops those whom the settings shut out, and words what has changed for the rest.
    fn statuses(&mut self, view: &View, first_due: usize) -> Vec<(usize, Bytes)> {
        let (resource, at) = (&self.resource, self.producer.line.env.now());
        let common = &view.settings.common;
        let counts = [&Role::Anonymous, &Role::Admin].map(|role| {
            let (data, mut out) = (CountsView::of(view.book, role), Vec::new());
            write_message(&mut out, None, &Status { kind: "counts", resource, at, data: &data });
            (data, Bytes::from(out))
        });
        let mut statuses = Vec::new();
        for (index, listener) in self.listeners.iter_mut().enumerate() {
            listener.is_dropped |=
                !(listener.role.may_read_claims(common) || listener.role == Role::Anonymous && common.public);
            if index < first_due {
                continue;
            }
            let (counts, bytes) = &counts[usize::from(listener.role.is_admin())];
            if listener.counts.replace(counts.clone()).as_ref() != Some(counts) {
                statuses.push((index, bytes.clone()));
            }
            if let (Book::Sale(sale), Some(token)) = (view.book, listener.role.token()) {
                let waiting =
                    sale.live_claims_of(&token.sub).filter_map(|claim| Some((claim, sale.position(claim)?)));
                let (before, mut out) = (std::mem::take(&mut listener.positions), Vec::new());
                for (claim, position) in waiting {
                    listener.positions.push((claim.id, position));
                    if !before.contains(&(claim.id, position)) {
                        write_message(
                            &mut out,
                            None,
                            &Status {
                                kind: "position",
                                resource,
                                at,
                                data: ClaimView::new(claim, Some(position)),
                            },
                        );
                    }
                }
                statuses.extend((!out.is_empty()).then(|| (index, out.into())));
            }
        }
        statuses
    }
}
