//! A resource's own row, and loading its state.

use firstcome_log::{Generation, Partition, Placement};
use firstcome_rules::{Change, Counts, Entry, Head, Resource, ResourceId, Seq, Time, settings::Kind};

use crate::{
    Error, LedgerCursor, Reader, Result, Store,
    rows::{FIRST_AFTER_SETTINGS, STATE_TABLES},
    sql::{Row, Table, Value, values},
};

pub(crate) static RESOURCES: Table = Table {
    name: "resources",
    columns: &[
        "resource",
        "generation",
        "partition_no",
        "kind",
        "title",
        "last_seq",
        "last_at",
        "rows_seq",
        "erased_seq",
        "due_at",
        "available",
        "held",
        "confirmed",
        "waiting",
        "value",
    ],
};

/// Outlives deletion, with the placement and the last `seq`.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceRow {
    pub id: ResourceId,
    pub generation: Generation,
    pub partition: Partition,
    /// `None` once deleted.
    pub kind: Option<Kind>,
    pub title: Option<String>,
    pub head: Head,
    /// The entry that the plain rows reflect. It is behind `head` only just after very many changes at once.
    pub rows_seq: Seq,
    /// The ledger starts after this entry, a deletion.
    pub erased_seq: Seq,
    /// When the owner must next append a tick.
    pub due_at: Option<Time>,
    pub counts: Counts,
}

impl ResourceRow {
    /// For a resource that has just been placed.
    pub fn new(id: ResourceId, partition: Partition) -> Self {
        let (head, counts) = (Head::default(), Counts::default());
        Self {
            id,
            generation: 1,
            partition,
            kind: None,
            title: None,
            head,
            rows_seq: 0,
            erased_seq: 0,
            due_at: None,
            counts,
        }
    }

    /// Sets what follows from the state.
    pub fn describe(&mut self, state: &Resource) {
        let settings = state.content().map(|(settings, _)| settings);
        self.kind = settings.map(|settings| settings.kind);
        self.title = settings.and_then(|settings| settings.common.title.clone());
        (self.head, self.due_at, self.counts) = (state.head(), state.deadline(), state.counts());
    }

    pub(crate) fn values(&self) -> [Value; 15] {
        let Counts { available, held, confirmed, waiting, value } = self.counts;
        values![
            &self.id,
            self.generation,
            self.partition,
            self.kind,
            self.title.as_deref(),
            self.head.seq,
            self.head.at,
            self.rows_seq,
            self.erased_seq,
            self.due_at,
            available,
            held,
            confirmed,
            waiting,
            value,
        ]
    }

    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            generation: row.take()?,
            partition: row.take()?,
            kind: row.take()?,
            title: row.take()?,
            head: Head { seq: row.take()?, at: row.take()? },
            rows_seq: row.take()?,
            erased_seq: row.take()?,
            due_at: row.take()?,
            counts: Counts {
                available: row.take()?,
                held: row.take()?,
                confirmed: row.take()?,
                waiting: row.take()?,
                value: row.take()?,
            },
        })
    }
}

pub struct Loaded {
    pub row: ResourceRow,
    pub state: Resource,
    /// The entries after `row.rows_seq`, whose rows the owner has yet to write.
    pub unwritten: Vec<Entry>,
}

impl Reader<'_> {
    pub async fn resource(&mut self, id: &ResourceId) -> Result<Option<ResourceRow>> {
        Ok(self.query_as(RESOURCES.select("WHERE resource = ?"), values![id], ResourceRow::read).await?.pop())
    }

    /// In order of id.
    pub async fn resources(
        &mut self,
        after: &str,
        limit: u32,
        with_deleted: bool,
    ) -> Result<Vec<ResourceRow>> {
        let sql =
            RESOURCES.select("WHERE resource > ? AND (? OR kind IS NOT NULL) ORDER BY resource LIMIT ?");
        self.query_as(sql, values![after, with_deleted, limit], ResourceRow::read).await
    }

    pub async fn placements(&mut self) -> Result<Vec<(ResourceId, Placement)>> {
        self.all(|row| Placement { generation: row.generation, partition: row.partition, moving_to: None })
            .await
    }

    pub async fn ledger_lengths(&mut self) -> Result<Vec<(ResourceId, u64)>> {
        self.all(|row| row.head.seq.saturating_sub(row.erased_seq)).await
    }

    /// Something of every resource, deleted ones too.
    async fn all<T>(&mut self, pick: fn(&ResourceRow) -> T) -> Result<Vec<(ResourceId, T)>> {
        let mut all: Vec<(ResourceId, T)> = Vec::new();
        loop {
            let rows = self.resources(all.last().map_or("", |(id, _)| id), 2_000, true).await?;
            if rows.is_empty() {
                return Ok(all);
            }
            all.extend(rows.iter().map(|row| (row.id.clone(), pick(row))));
        }
    }

    /// The partition's resources that have a deadline up to `until`, earliest first.
    pub async fn resources_due(&mut self, partition: Partition, until: Time) -> Result<Vec<ResourceRow>> {
        let sql = RESOURCES.select("WHERE partition_no = ? AND due_at <= ? ORDER BY due_at LIMIT 1000");
        self.query_as(sql, values![partition, until], ResourceRow::read).await
    }

    /// The settings without their seats.
    pub async fn settings_json(&mut self, id: &ResourceId) -> Result<Option<String>> {
        Ok(self.query_as("SELECT json FROM settings WHERE resource = ?", values![id], Row::take).await?.pop())
    }

    async fn load(&mut self, row: ResourceRow) -> Result<Loaded> {
        let (mut state, mut settings, mut unwritten) =
            (Resource::at(row.head), Vec::<Change>::new(), Vec::new());
        for (index, table) in STATE_TABLES.iter().enumerate() {
            if index == FIRST_AFTER_SETTINGS {
                state.apply_changes(&std::mem::take(&mut settings))?;
            }
            let mut cursor = table.cursor(&row.id);
            while row.kind.is_some_and(|kind| table.serves(kind))
                && let Some(rows) = cursor.next(self).await?
            {
                for change in rows.into_iter().map(|stored| table.change(stored)) {
                    if index < FIRST_AFTER_SETTINGS {
                        settings.push(change?);
                    } else {
                        state.apply_changes(&[change?])?;
                    }
                }
            }
        }
        let mut ledger = LedgerCursor::new(row.id.clone(), row.rows_seq);
        while ledger.position() < row.head.seq {
            let entries =
                ledger.next(self).await?.ok_or_else(|| Error::Damaged("the ledger ends early".into()))?;
            entries.iter().try_for_each(|entry| state.apply(entry))?;
            unwritten.extend(entries);
        }
        Ok(Loaded { row, state, unwritten })
    }
}

impl Store {
    /// With idempotency keys, or empty if the resource is on another partition.
    pub async fn load_for_deciding(&self, id: ResourceId, partition: Partition) -> Result<Loaded> {
        // An owner that has lost its fence does not know yet, and reads while its successor writes.
        let mut snapshot = self.snapshot().await?;
        let loaded = match snapshot.resource(&id).await? {
            Some(row) if row.partition == partition => {
                let mut loaded = snapshot.load(row).await?;
                snapshot.load_keys(&id, &mut loaded.state).await?;
                loaded
            }
            row => Loaded {
                row: row.unwrap_or(ResourceRow::new(id, partition)),
                state: Resource::default(),
                unwritten: Vec::new(),
            },
        };
        snapshot.finish().await?;
        Ok(loaded)
    }

    /// Brings a copy of a resource's state up to what is committed. It stays whole if this is dropped midway.
    pub async fn catch_up(&self, id: &ResourceId, copy: &mut Resource) -> Result<()> {
        let mut reader = self.reader();
        let Some(row) = reader.resource(id).await? else { return Ok(()) };
        // Far behind, the rows are quicker than the ledger, which is mostly refusals.
        let is_near = |seq: Seq| seq > row.erased_seq && row.head.seq.saturating_sub(seq) < 1_000_000;
        let mut ledger = LedgerCursor::from_head(id.clone(), copy.head().seq);
        while copy.head().seq < row.head.seq && is_near(copy.head().seq) {
            match ledger.next(&mut reader).await? {
                Some(entries) if entries[0].seq == copy.head().seq + 1 => {
                    entries.iter().try_for_each(|entry| copy.apply(entry))?
                }
                _ => break,
            }
        }
        if copy.head().seq < row.head.seq {
            let mut snapshot = self.snapshot().await?;
            if let Some(row) = snapshot.resource(id).await? {
                *copy = snapshot.load(row).await?.state;
            }
            snapshot.finish().await?;
        }
        Ok(())
    }
}
