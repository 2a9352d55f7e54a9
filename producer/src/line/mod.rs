//! Puts requests in line, and waits for what becomes of them. It knows nothing of HTTP.
//!
//! Each partition has a `lane` that gathers waiting requests into one record, a `flight`. A flight
//! settles when its outcomes are handed over by a consumer in this process, or found by the lane's
//! `poller`. `lookup` does the same for a request id.

mod flight;
mod lane;
mod lookup;
mod poller;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use firstcome_api::problem::{Code, ProblemDocument};
use firstcome_log::{AppendError, Env, Log, Partition, Placement, Placements, RequestId};
use firstcome_rules::{Action, Problem, Request, ResourceId, Seq, Time, entry::Missing, request::Target};
use firstcome_store::{Committed, Entries, Outcome, Store};
use parking_lot::RwLock;
use tokio::time::{Instant, sleep, timeout_at};

pub(crate) use lookup::no_such_request;

use flight::{Flight, Settled};
use lane::{Lane, Ticket};

/// How long a request may take to get an answer at all, where `queued` is one.
const DURABLE_PATIENCE: Duration = Duration::from_secs(12);
/// The same where only a decision is.
const EMBEDDED_PATIENCE: Duration = Duration::from_secs(30);

/// What became of a request.
pub enum Fate {
    /// `entries` holds the entry `seq` of `resource`.
    Decided {
        id: RequestId,
        resource: ResourceId,
        seq: Seq,
        entries: Arc<Entries>,
    },
    Deleted {
        id: RequestId,
        resource: ResourceId,
        seq: Seq,
        at: Time,
    },
    Queued {
        id: RequestId,
        ahead: u64,
    },
    /// It was judged, and got no entry.
    Problem(Problem),
    Failed(ProblemDocument),
}

pub struct Line {
    pub(crate) log: Arc<dyn Log>,
    pub(crate) store: Store,
    pub(crate) env: Env,
    pub placements: Placements,
    lanes: RwLock<BTreeMap<Partition, lane::Running>>,
    lookups: lookup::Lookups,
}

struct Deadlines {
    /// From then on, `queued` will do.
    decision: Instant,
    answer: Instant,
    is_async: bool,
}

/// How a wait for a flight ended.
enum Landing<'a> {
    Settled(&'a Settled),
    Queued { ahead: u64 },
    Failed(ProblemDocument),
}

fn not_accepted(why: impl std::fmt::Display) -> ProblemDocument {
    Code::NotAccepted.because(format!("the request is not in line: {why}"))
}

fn outcome_unknown(why: impl std::fmt::Display) -> ProblemDocument {
    Code::OutcomeUnknown
        .because(format!("the request may be in line; send it again with the same Idempotency-Key: {why}"))
}

impl Line {
    pub fn new(log: Arc<dyn Log>, store: Store, env: Env, placements: Placements) -> Arc<Self> {
        Arc::new(Self {
            log,
            store,
            env,
            placements,
            lanes: RwLock::default(),
            lookups: lookup::Lookups::default(),
        })
    }

    /// Takes a commit from a consumer in this process, which spares reading it back.
    pub fn hand_over(&self, committed: Committed) {
        if let Some(running) = self.lanes.read().get(&committed.partition) {
            running.lane.settle(committed, true);
        }
    }

    pub(crate) fn tidy(&self) {
        self.lookups.tidy();
    }

    fn lane(&self, partition: Partition) -> Arc<Lane> {
        if let Some(running) = self.lanes.read().get(&partition) {
            return running.lane.clone();
        }
        let start = || Lane::start(partition, self.log.clone(), self.store.clone(), self.env.clone());
        self.lanes.write().entry(partition).or_insert_with(start).lane.clone()
    }

    /// Puts requests for one resource in line, in order, and waits up to `wait` for their decisions.
    pub async fn submit(&self, resource: &ResourceId, requests: &[Request], wait: Duration) -> Vec<Fate> {
        let now = Instant::now();
        let deadlines = if self.log.is_durable() {
            Deadlines {
                decision: now + wait,
                answer: now + wait + DURABLE_PATIENCE,
                is_async: wait.is_zero(),
            }
        } else {
            Deadlines { decision: now + EMBEDDED_PATIENCE, answer: now + EMBEDDED_PATIENCE, is_async: false }
        };
        let mut fates = Vec::with_capacity(requests.len());
        if let Err(problem) = self.submit_into(&mut fates, resource, requests, &deadlines).await {
            fates.resize_with(requests.len(), || Fate::Failed(problem.clone()));
        }
        fates
    }

    /// An error is the fate of all requests that have none yet.
    async fn submit_into(
        &self,
        fates: &mut Vec<Fate>,
        resource: &ResourceId,
        requests: &[Request],
        deadlines: &Deadlines,
    ) -> Result<(), ProblemDocument> {
        let mut sealed = 0;
        while fates.len() < requests.len() {
            let placement = match self.placements.get(resource) {
                Some(open) if open.generation > sealed && open.moving_to.is_none() => open,
                _ => Box::pin(self.await_placement(resource, &requests[0], sealed, deadlines.answer)).await?,
            };
            let lane = self.lane(placement.partition);
            let tickets =
                lane.push(resource, placement.generation, &requests[fates.len()..]).map_err(not_accepted)?;
            'tickets: for Ticket { flight, indexes } in tickets {
                match self.await_flight(&lane, &flight, resource, placement, deadlines).await {
                    Landing::Queued { ahead } => {
                        metrics::counter!("firstcome_queued_total").increment(indexes.len() as u64);
                        fates.extend(indexes.map(|index| Fate::Queued {
                            id: flight.request_id(index),
                            ahead: ahead + u64::from(index),
                        }));
                    }
                    Landing::Failed(problem) => fates.extend(indexes.map(|_| Fate::Failed(problem.clone()))),
                    Landing::Settled(settled) => {
                        let mut fetched = None;
                        for id in indexes.map(|index| flight.request_id(index)) {
                            match self.fate(id, settled, &mut fetched, deadlines.answer).await {
                                Ok(Some(fate)) => fates.push(fate),
                                Err(error) => fates.push(Fate::Failed(outcome_unknown(error))),
                                // It is behind a seal, and so is all that follows: those go in line again.
                                Ok(None) => break 'tickets,
                            }
                        }
                    }
                }
            }
            sealed = placement.generation;
        }
        Ok(())
    }

    async fn await_placement(
        &self,
        resource: &ResourceId,
        first: &Request,
        sealed: u32,
        until: Instant,
    ) -> Result<Placement, ProblemDocument> {
        if matches!(&first.action, Action::Settings(edit) if edit.target == Target::Replace) {
            self.placements.find_or_create(resource).await.map_err(not_accepted)?;
        } else if self.placements.find(resource).await.map_err(not_accepted)?.is_none() {
            return Err(Problem::NotFound(Missing::Resource).into());
        }
        let open = timeout_at(until, self.placements.open_after(resource, sealed)).await;
        open.map_err(|_| not_accepted("the resource is being moved to another partition"))
    }

    async fn await_flight<'a>(
        &self,
        lane: &Lane,
        flight: &'a Flight,
        resource: &ResourceId,
        placement: Placement,
        deadlines: &Deadlines,
    ) -> Landing<'a> {
        let landed = |end: &'a Result<Settled, AppendError>| match end {
            Ok(settled) => Landing::Settled(settled),
            Err(AppendError::NotAppended(why)) => Landing::Failed(not_accepted(why)),
            // Never appended again: it would be decided twice if the first did arrive.
            Err(AppendError::Doubtful(why)) => Landing::Failed(outcome_unknown(why)),
        };
        if !deadlines.is_async
            && let Ok(end) = timeout_at(deadlines.decision, flight.end()).await
        {
            return landed(end);
        }
        let last_resort = async {
            if self.log.is_durable()
                && let Some(ahead) = self.confirm_queued(lane, flight, resource, placement).await
            {
                return Landing::Queued { ahead };
            }
            landed(flight.end().await)
        };
        let landing = timeout_at(deadlines.answer, Box::pin(last_resort)).await;
        landing.unwrap_or_else(|_| Landing::Failed(outcome_unknown("no decision came in time")))
    }

    /// `queued` promises a decision. That holds if the generation is still open after the record was
    /// acknowledged, since any seal then comes after it. Returns an estimate of the requests ahead.
    async fn confirm_queued(
        &self,
        lane: &Lane,
        flight: &Flight,
        resource: &ResourceId,
        placement: Placement,
    ) -> Option<u64> {
        let offset = flight.acknowledged().await?;
        while self.placements.sync().await.is_err() {
            if flight.has_ended() {
                return None;
            }
            sleep(Duration::from_millis(100)).await;
        }
        (self.placements.get(resource) == Some(placement)).then(|| lane.requests_before(offset))
    }

    /// `None` if the request was misrouted. `fetched` keeps the page of the last resend.
    async fn fate(
        &self,
        id: RequestId,
        settled: &Settled,
        fetched: &mut Option<Arc<Entries>>,
        until: Instant,
    ) -> firstcome_store::Result<Option<Fate>> {
        let damaged = || firstcome_store::Error::Damaged("a record's outcomes do not match it".into());
        let resource_of = |span: u16| {
            settled.record.spans.get(usize::from(span)).map(|span| span.resource.clone()).ok_or_else(damaged)
        };
        Ok(Some(match *settled.record.outcomes.get(usize::from(id.index)).ok_or_else(damaged)? {
            Outcome::Misrouted => return Ok(None),
            Outcome::Problem(ref problem) => Fate::Problem((**problem).clone()),
            Outcome::Erased { span, seq, at } => Fate::Deleted { id, resource: resource_of(span)?, seq, at },
            Outcome::Entry { span, seq } => {
                let resource = resource_of(span)?;
                let known = [Some(&settled.entries), fetched.as_ref()]
                    .into_iter()
                    .flatten()
                    .find(|entries| entries.get(&resource, seq).is_some());
                let entries = match known {
                    Some(entries) => entries.clone(),
                    None => {
                        fetched.insert(Box::pin(self.fetch_page(&resource, seq, until)).await?.into()).clone()
                    }
                };
                match entries.get(&resource, seq) {
                    Some(_) => Fate::Decided { id, resource, seq, entries },
                    None => Fate::Problem(Problem::NotFound(Missing::Resource)),
                }
            }
        }))
    }

    /// Empty if a deletion erased the entry.
    async fn fetch_page(
        &self,
        resource: &ResourceId,
        seq: Seq,
        until: Instant,
    ) -> firstcome_store::Result<Entries> {
        let unavailable = |why: &str| firstcome_store::Error::Unavailable(why.into());
        let fetch = async {
            let (mut entries, mut reader) = (Entries::default(), self.store.reader());
            reader.page_holding(resource, seq, &mut entries).await?;
            let is_known = entries.get(resource, seq).is_some()
                || reader.resource(resource).await?.is_some_and(|row| row.erased_seq >= seq);
            is_known.then_some(entries).ok_or_else(|| unavailable("it is catching up after a restore"))
        };
        timeout_at(until, fetch).await.unwrap_or_else(|_| Err(unavailable("it does not answer")))
    }
}
