//! What one transaction holds, and how it becomes SQL.

use std::{
    collections::{BTreeMap, VecDeque},
    hash::BuildHasher,
};

use firstcome_log::{Message, Partition, RecordId, record::Chunk};
use firstcome_rules::{Caller, Change, Entry, ResourceId, Time, keys::KeyUse};
use foldhash::{HashMap, fast::RandomState};

use crate::{
    Activity, Checkpoint, RecordOutcomes, ResourceRow,
    ledger::{LEDGER, push_page},
    outcomes::{CHUNKS, OUTCOMES},
    page::Page,
    resources::RESOURCES,
    rows::{STATE_TABLES, to_row},
    sql::{Table, Value, Write, values},
    webhooks,
};

static SET_ASIDE: Table =
    Table { name: "set_aside", columns: &["partition_no", "log_offset", "at", "bytes"] };

/// Enough of a foreign message to tell who sent it.
const SET_ASIDE_BYTES: usize = 4096;
/// Beyond two for each request, a transaction writes the rows of this many entries of a resource. When
/// 100,000 holds lapse at once, their ledger pages are committed at once and their rows follow, in order.
const SPARE_ENTRIES: usize = 2048;

#[derive(Default)]
pub struct Batch {
    pub checkpoint: Checkpoint,
    pub updates: Vec<Update>,
    pub records: Vec<(RecordId, RecordOutcomes)>,
    pub chunks: Vec<Chunk>,
    /// Records whose staged chunks are no longer needed.
    pub assembled: Vec<RecordId>,
    pub set_aside: Vec<Message>,
    pub report: Option<(Time, Activity)>,
}

/// What a batch did to one resource.
pub struct Update {
    pub row: ResourceRow,
    pub entries: Vec<Entry>,
    pub keys: Vec<KeyUse>,
    /// Entries of an earlier owner whose rows are not written yet.
    pub inherited: Vec<Entry>,
}

/// Resources whose rows are behind their ledgers, with the entries that they lack.
pub(crate) type Backlog = BTreeMap<ResourceId, (ResourceRow, VecDeque<Entry>)>;

#[derive(Default)]
struct Statements {
    /// These run first, and in order.
    ordered: Vec<Write>,
    pages: Vec<Value>,
    resources: Vec<Value>,
    state: [Rows; STATE_TABLES.len()],
}

/// One table's rows. A row that changes many times in a batch is written once.
#[derive(Default)]
struct Rows {
    values: Vec<Value>,
    starts: HashMap<u64, usize>,
    hasher: RandomState,
}

impl Rows {
    fn put(&mut self, row: &mut [Value], key_columns: usize) {
        let key = &row[..=key_columns];
        let start = self.starts.entry(self.hasher.hash_one(key)).or_insert(self.values.len());
        if !self.values[*start..].starts_with(key) {
            *start = self.values.len();
            self.values.resize(*start + row.len(), Value::Null);
        }
        self.values[*start..][..row.len()].swap_with_slice(row);
    }
}

impl Batch {
    /// Everything but the fence.
    pub(crate) fn writes(&mut self, partition: Partition, backlog: &mut Backlog) -> Vec<Write> {
        let (mut statements, mut earlier) = (Statements::default(), std::mem::take(backlog));
        for Update { row, entries, keys, inherited } in &mut self.updates {
            let mut unwritten = earlier
                .remove(&row.id)
                .map_or_else(|| std::mem::take(inherited).into(), |(_, entries)| entries);
            let mut entries = &entries[..];
            if let Some(deletion) = entries.iter().rposition(Entry::erases) {
                statements.erase(&row.id);
                unwritten.clear();
                entries = &entries[deletion + 1..];
            }
            let keys = &keys[keys.partition_point(|used| used.seq() <= row.erased_seq)..];
            Page::pack(entries, keys)
                .into_iter()
                .for_each(|page| push_page(&mut statements.pages, &row.id, page));
            statements.set_cursors(&row.id, entries);

            let requests = entries.iter().filter(|entry| entry.caller != Caller::System).count();
            // A resource that is leaving must not leave rows for this owner to write later.
            let allowance =
                if row.partition == partition { 2 * requests + SPARE_ENTRIES } else { usize::MAX };
            statements.write_rows(row.clone(), unwritten, entries, allowance, backlog);
        }
        for (row, unwritten) in earlier.into_values() {
            statements.write_rows(row, unwritten, &[], SPARE_ENTRIES, backlog);
        }

        let Statements { ordered: mut writes, pages, resources, state } = statements;
        let outcomes = self.records.iter().flat_map(|(record, outcomes)| {
            values![partition, *record, minicbor::to_vec(outcomes).expect("a vector takes any bytes")]
        });
        let chunks = self
            .chunks
            .iter()
            .flat_map(|chunk| values![partition, chunk.record, chunk.index, chunk.bytes.to_vec()]);
        let set_aside = self.set_aside.iter().flat_map(|message| {
            values![
                partition,
                message.offset,
                message.at,
                message.bytes[..message.bytes.len().min(SET_ASIDE_BYTES)].to_vec()
            ]
        });
        let replaced = [
            (&RESOURCES, resources),
            (&OUTCOMES, outcomes.collect()),
            (&CHUNKS, chunks.collect()),
            (&SET_ASIDE, set_aside.collect()),
        ];
        let state = STATE_TABLES.iter().zip(state).map(|(table, rows)| (&table.table, rows.values));
        // Pages are never replaced: their key is a second guard against deciding from stale memory.
        let tables = [(&LEDGER, false, pages)]
            .into_iter()
            .chain(state.chain(replaced).map(|(table, values)| (table, true, values)));
        writes.extend(
            tables.filter(|(.., values)| !values.is_empty()).map(|(table, replace, values)| Write::Rows {
                table,
                replace,
                values,
            }),
        );
        writes.extend(self.assembled.iter().map(|record| {
            Write::statement(
                "DELETE FROM chunks WHERE partition_no = ? AND record = ?",
                values![partition, *record],
            )
        }));
        writes
    }
}

impl Statements {
    fn erase(&mut self, resource: &ResourceId) {
        let tables = STATE_TABLES.iter().map(|state| state.table.name).chain([LEDGER.name, webhooks::TABLE]);
        self.ordered.extend(tables.map(|table| {
            Write::Purge(format!("DELETE FROM {table} WHERE resource = ?"), values![resource].into())
        }));
    }

    fn set_cursors(&mut self, resource: &ResourceId, entries: &[Entry]) {
        for entry in entries {
            for change in &entry.changes {
                if let Change::WebhookCursor { url, after } = change {
                    self.ordered.push(webhooks::set_cursor(resource, url, *after, entry.seq));
                }
            }
        }
    }

    /// Writes the rows of up to `allowance` entries, oldest first, and the resource's own row.
    fn write_rows(
        &mut self,
        mut row: ResourceRow,
        mut unwritten: VecDeque<Entry>,
        new: &[Entry],
        allowance: usize,
        backlog: &mut Backlog,
    ) {
        let from_unwritten = unwritten.len().min(allowance);
        let (now, later) = new.split_at(new.len().min(allowance - from_unwritten));
        for change in unwritten.range(..from_unwritten).chain(now).flat_map(|entry| &entry.changes) {
            to_row(&row.id, change, |table, values| {
                self.state[table].put(values, STATE_TABLES[table].key_columns)
            });
        }
        unwritten.drain(..from_unwritten);
        unwritten.extend(later.iter().cloned());
        row.rows_seq = row.head.seq - unwritten.len() as u64;
        if unwritten.is_empty() {
            self.resources.extend(row.values());
        } else {
            // Due at once, so that if this owner dies, the next one loads the resource and goes on.
            self.resources.extend(ResourceRow { due_at: Some(row.head.at), ..row.clone() }.values());
            backlog.insert(row.id.clone(), (row, unwritten));
        }
    }
}
