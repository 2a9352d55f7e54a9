//! Each partition's row: its fence, how far it is applied, and what its owner reports.

use firstcome_log::{Message, Offset, Partition};
use firstcome_rules::{ResourceId, Time};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    Reader, Result, Store,
    sql::{Row, Write, values},
};

/// How far a partition has been applied.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Checkpoint {
    pub next_offset: Offset,
    /// A hash of the last message applied. A log that lost its tail reuses offsets, but not this.
    pub last_mark: Option<i64>,
    pub last_at: Time,
}

impl Checkpoint {
    pub fn after(message: &Message) -> Self {
        let mark = xxh3_64_with_seed(&message.bytes, message.at.0 as u64) as i64;
        Self { next_offset: message.offset + 1, last_mark: Some(mark), last_at: message.at }
    }
}

/// Recent load, in requests a second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub rate: f64,
    pub lag_seconds: f64,
    pub busiest: Vec<(ResourceId, f64)>,
}

#[derive(Clone, Debug, Default)]
pub struct PartitionRow {
    pub partition: Partition,
    pub checkpoint: Checkpoint,
    pub owner: Option<String>,
    /// The owner's last report, on its clock.
    pub seen_at: Option<Time>,
    pub activity: Activity,
    /// Why it waits for an operator.
    pub stopped: Option<String>,
}

const SELECT: &str =
    "SELECT partition_no, next_offset, last_mark, last_at, owner, seen_at, activity, stopped FROM partitions";

impl PartitionRow {
    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            partition: row.take()?,
            checkpoint: Checkpoint { next_offset: row.take()?, last_mark: row.take()?, last_at: row.take()? },
            owner: row.take()?,
            seen_at: row.take()?,
            activity: row
                .take::<Option<String>>()?
                .and_then(|json| serde_json::from_str(&json).ok())
                .unwrap_or_default(),
            stopped: row.take()?,
        })
    }
}

impl Reader<'_> {
    /// Those that have ever had an owner.
    pub async fn partitions(&mut self) -> Result<Vec<PartitionRow>> {
        self.query_as(format!("{SELECT} ORDER BY partition_no"), [], PartitionRow::read).await
    }

    pub async fn partition(&mut self, partition: Partition) -> Result<PartitionRow> {
        let mut rows = self
            .query_as(format!("{SELECT} WHERE partition_no = ?"), values![partition], PartitionRow::read)
            .await?;
        Ok(rows.pop().unwrap_or(PartitionRow { partition, ..PartitionRow::default() }))
    }
}

impl Store {
    /// Lets a partition go on from `next_offset`. Its owner loses the fence, and takes it again.
    pub async fn resume(&self, from: &PartitionRow, next_offset: Offset) -> Result<()> {
        let sql = "UPDATE partitions SET token = 0, next_offset = ?, last_mark = NULL, stopped = NULL
                   WHERE partition_no = ? AND next_offset = ?";
        self.write([Write::Fence(
            sql,
            values![next_offset, from.partition, from.checkpoint.next_offset].into(),
        )])
        .await
    }
}
