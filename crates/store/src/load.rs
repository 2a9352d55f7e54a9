//! Builds a resource's state from its rows, and from the ledger where they are behind.

use firstcome_log::Partition;
use firstcome_rules::{Change, Entry, Resource, ResourceId, Seq};

use crate::{
    Error, LedgerCursor, Reader, ResourceRow, Result, Store,
    rows::{FIRST_AFTER_SETTINGS, STATE_TABLES},
};

pub struct Loaded {
    pub row: ResourceRow,
    pub state: Resource,
    /// The entries after `row.rows_seq`, whose rows the owner has yet to write.
    pub unwritten: Vec<Entry>,
}

impl Reader<'_> {
    async fn load(&mut self, row: ResourceRow) -> Result<Loaded> {
        let (mut state, mut settings, mut unwritten) =
            (Resource::at(row.head), Vec::<Change>::new(), Vec::new());
        for (index, table) in STATE_TABLES.iter().enumerate() {
            if index == FIRST_AFTER_SETTINGS {
                state.apply_changes(&std::mem::take(&mut settings))?;
                state.reserve(row.most_live_claims());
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
