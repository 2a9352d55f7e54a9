//! A resource's own row.

use firstcome_log::{Generation, Partition, Placement};
use firstcome_rules::{Counts, Head, Resource, ResourceId, Seq, Time, settings::Kind};

use crate::{
    Reader, Result,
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

    /// Each has a unit or waits, and took an entry.
    pub(crate) fn most_live_claims(&self) -> usize {
        let Counts { held, confirmed, waiting, .. } = self.counts;
        held.saturating_add(confirmed).saturating_add(waiting).min(self.head.seq) as usize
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
}
