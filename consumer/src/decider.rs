//! A partition's active resources, and the batch that their decisions go into. It waits for nothing.

use std::{collections::BTreeSet, time::Duration};

use firstcome_log::{
    Generation, Message, Partition, RecordId, Salt,
    record::{Item, Record, Seal},
};
use firstcome_rules::{Caller, Entry, Resource, ResourceId, Seq, Time, keys::KeyUse};
use firstcome_store::{
    Activity, Batch, Checkpoint, Loaded, Outcome, RecordOutcomes, ResourceRow, Span, Store, Update,
};
use foldhash::HashMap;
use tokio::time::Instant;

use crate::rates::Rates;

const FULL_AT_REQUESTS: usize = 8_000;
const FULL_AT_BYTES: usize = 4 * 1024 * 1024;
const DROP_AFTER_IDLE: Duration = Duration::from_secs(120);

pub(crate) struct Slot {
    row: ResourceRow,
    /// Empty for a resource that is on another partition.
    state: Resource,
    used_at: Instant,
    uncommitted: Uncommitted,
}

#[derive(Default)]
struct Uncommitted {
    is_listed: bool,
    entries: Vec<Entry>,
    keys: Vec<KeyUse>,
    inherited: Vec<Entry>,
}

impl Slot {
    pub async fn load(store: &Store, partition: Partition, id: ResourceId) -> firstcome_store::Result<Self> {
        let Loaded { row, state, unwritten } = store.load_for_deciding(id, partition).await?;
        Ok(Self {
            row,
            state,
            used_at: Instant::now(),
            uncommitted: Uncommitted { inherited: unwritten, ..Uncommitted::default() },
        })
    }

    fn is_placed(&self, partition: Partition, generation: Generation) -> bool {
        (self.row.partition, self.row.generation) == (partition, generation)
    }

    fn first_uncommitted_seq(&self) -> Seq {
        self.state.head().seq + 1 - self.uncommitted.entries.len() as u64
    }

    fn list_in(&mut self, changed: &mut Vec<ResourceId>) {
        if !std::mem::replace(&mut self.uncommitted.is_listed, true) {
            changed.push(self.row.id.clone());
        }
    }
}

pub(crate) struct Decider {
    partition: Partition,
    slots: HashMap<ResourceId, Slot>,
    changed: Vec<ResourceId>,
    batch: Batch,
    requests: usize,
    bytes: usize,
    has_work: bool,
    rates: Rates,
    reported: Option<Activity>,
}

/// The resources that a record is for, each with the generation that it was sent to.
fn addresses(record: &Record) -> impl Iterator<Item = (&ResourceId, Generation)> {
    let (items, seal) = match record {
        Record::Requests { items, .. } => (&items[..], None),
        Record::Seal(seal) => (&[][..], Some((&seal.resource, seal.generation))),
        Record::Chunk(_) => (&[][..], None),
    };
    items.chunk_by(same_address).map(|run| (&run[0].resource, run[0].generation)).chain(seal)
}

fn same_address(one: &Item, other: &Item) -> bool {
    one.generation == other.generation && one.resource == other.resource
}

impl Decider {
    pub fn new(partition: Partition, checkpoint: Checkpoint) -> Self {
        Self {
            partition,
            slots: HashMap::default(),
            changed: Vec::new(),
            batch: Batch { checkpoint, ..Batch::default() },
            requests: 0,
            bytes: 0,
            has_work: false,
            rates: Rates::new(),
            reported: None,
        }
    }

    pub fn has_work(&self) -> bool {
        self.has_work
    }

    pub fn is_full(&self) -> bool {
        self.requests >= FULL_AT_REQUESTS || self.bytes >= FULL_AT_BYTES
    }

    pub fn missing(&self, record: &Record) -> BTreeSet<ResourceId> {
        addresses(record).filter(|(id, _)| !self.slots.contains_key(id)).map(|(id, _)| id.clone()).collect()
    }

    pub fn insert(&mut self, slots: Vec<Slot>) {
        self.slots.extend(slots.into_iter().map(|slot| (slot.row.id.clone(), slot)));
    }

    /// Whether the record is of a generation that, as far as is known here, has not begun.
    pub fn is_ahead(&self, record: &Record) -> bool {
        addresses(record).any(|(id, generation)| self.is_behind(id, generation))
    }

    /// Only when all is committed.
    pub fn forget_behind(&mut self, record: &Record) {
        for (id, generation) in addresses(record) {
            if self.is_behind(id, generation) {
                self.slots.remove(id);
            }
        }
    }

    fn is_behind(&self, id: &ResourceId, generation: Generation) -> bool {
        self.slots.get(id).is_some_and(|slot| slot.row.generation < generation)
    }

    /// The record's resources must be loaded.
    pub fn apply(&mut self, record: Record, at: Time) {
        match record {
            Record::Requests { id, salt, items } => self.decide(id, salt, items, at),
            Record::Seal(seal) => self.seal(seal),
            Record::Chunk(chunk) => self.batch.chunks.push(chunk),
        }
    }

    fn decide(&mut self, id: RecordId, salt: Salt, items: Vec<Item>, at: Time) {
        let are_ticks = items.iter().all(|item| item.request.caller == Caller::System);
        let mut record =
            RecordOutcomes { salt, spans: Vec::new(), outcomes: Vec::with_capacity(items.len()) };
        let (mut spans, now) = (HashMap::default(), Instant::now());
        self.requests += items.len();
        let runs: Vec<_> = items
            .chunk_by(same_address)
            .map(|run| (run[0].resource.clone(), run[0].generation, run.len()))
            .collect();
        let mut requests = items.into_iter().map(|item| item.request);
        for (resource, generation, count) in runs {
            let (slot, run) =
                (self.slots.get_mut(&resource).expect("it was loaded"), requests.by_ref().take(count));
            slot.used_at = now;
            if !slot.is_placed(self.partition, generation) {
                record.outcomes.extend(run.map(|_| Outcome::Misrouted));
                continue;
            }
            self.rates.add(&resource, count);
            let span = *spans.entry(resource).or_insert_with(|| {
                record.spans.push(Span { resource: slot.row.id.clone(), from: slot.first_uncommitted_seq() });
                record.spans.len() as u16 - 1
            });
            let Uncommitted { entries, keys, inherited, .. } = &mut slot.uncommitted;
            entries.reserve(count);
            for request in run {
                let decided = slot.state.submit(request, at, &mut |entry, key| {
                    entries.push(entry);
                    keys.extend(key);
                });
                record.outcomes.push(match (decided, entries.last()) {
                    (Ok(seq), Some(entry)) if entry.erases() && entry.seq == seq => {
                        slot.row.erased_seq = seq;
                        Outcome::Erased { span, seq, at: entry.at }
                    }
                    (Ok(seq), _) => Outcome::Entry { span, seq },
                    (Err(problem), _) => Outcome::Problem(problem.into()),
                });
            }
            if !entries.is_empty() || !inherited.is_empty() {
                slot.list_in(&mut self.changed);
            }
        }
        if !are_ticks {
            self.batch.records.push((id, record));
        }
    }

    /// A repeated seal finds its generation over, and does nothing.
    fn seal(&mut self, Seal { resource, generation, next_partition }: Seal) {
        if let Some(slot) =
            self.slots.get_mut(&resource).filter(|slot| slot.is_placed(self.partition, generation))
        {
            (slot.row.generation, slot.row.partition) = (generation + 1, next_partition);
            slot.used_at = Instant::now();
            slot.list_in(&mut self.changed);
        }
    }

    pub fn set_aside(&mut self, message: &Message) {
        tracing::warn!(self.partition, message.offset, "setting aside bytes that are not a firstcome record");
        self.batch.set_aside.push(message.clone());
        self.requests += 1;
    }

    /// `assembled` is the record that this message, its last chunk, completed.
    pub fn advance(&mut self, message: &Message, assembled: Option<RecordId>) {
        self.batch.checkpoint = Checkpoint::after(message);
        self.batch.assembled.extend(assembled);
        self.bytes += message.bytes.len();
        self.has_work = true;
    }

    /// Adds recent activity to the batch, and drops resources that have long been idle.
    pub fn report(&mut self, now: Time, lag: Duration, even_if_unchanged: bool) {
        let activity = self.rates.activity(lag);
        if even_if_unchanged || self.reported.as_ref() != Some(&activity) {
            self.reported = Some(activity.clone());
            (self.batch.report, self.has_work) = (Some((now, activity)), true);
        }
        let now = Instant::now();
        self.slots.retain(|_, slot| slot.uncommitted.is_listed || now - slot.used_at < DROP_AFTER_IDLE);
    }

    /// Also says whether a resource in it has webhooks.
    pub fn take_batch(&mut self) -> (Batch, bool) {
        let next = Batch { checkpoint: self.batch.checkpoint, ..Batch::default() };
        let (mut batch, mut has_webhooks) = (std::mem::replace(&mut self.batch, next), false);
        for id in self.changed.drain(..) {
            let slot = self.slots.get_mut(&id).expect("a changed resource stays loaded");
            slot.row.describe(&slot.state);
            slot.used_at = Instant::now();
            has_webhooks |=
                slot.state.content().is_some_and(|(settings, _)| !settings.common.webhooks.is_empty());
            let Uncommitted { entries, keys, inherited, .. } = std::mem::take(&mut slot.uncommitted);
            batch.updates.push(Update { row: slot.row.clone(), entries, keys, inherited });
            if slot.row.partition != self.partition {
                slot.state = Resource::default();
            }
        }
        (self.requests, self.bytes, self.has_work) = (0, 0, false);
        (batch, has_webhooks)
    }
}
