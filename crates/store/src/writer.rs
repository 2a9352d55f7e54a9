//! Commits a partition's batches, each behind the fence.

use std::time::Duration;

use firstcome_log::{Env, Partition};
use tokio::time::Instant;

use crate::{
    Batch, Checkpoint, Committed, Entries, PartitionRow, Result, Store,
    batch::Backlog,
    sql::{Connection, Purpose, Value, Write, values},
};

/// The server ends a writer's connection after 4 s of silence, to free a frozen owner's lock.
const RECONNECT_AFTER_IDLE: Duration = Duration::from_secs(3);

/// After any error, drop it and forget what was decided: only taking the fence again shows what landed.
pub struct Writer {
    store: Store,
    partition: Partition,
    token: i64,
    checkpoint: Checkpoint,
    connection: Box<dyn Connection>,
    used_at: Instant,
    backlog: Backlog,
}

impl Writer {
    /// Takes the fence. That waits for the last owner's transaction, so the row returned is final.
    pub async fn take(
        store: &Store,
        partition: Partition,
        owner: &str,
        env: &Env,
    ) -> Result<(Self, PartitionRow)> {
        let mut connection = store.database.connect(Purpose::Fenced).await?;
        let token = i64::from_be_bytes(env.random());
        let create =
            store.database.dialect().translate("{insert_new} INTO partitions (partition_no) VALUES (?)");
        connection.transact(vec![Write::statement(create, values![partition])]).await?;
        let take = "UPDATE partitions SET token = ?, owner = ?, seen_at = ? WHERE partition_no = ?";
        connection
            .transact(vec![Write::Fence(take, values![token, owner, env.now(), partition].into())])
            .await?;
        let row = store.reader().partition(partition).await?;
        let (store, used_at, backlog) = (store.clone(), Instant::now(), Backlog::new());
        Ok((Self { store, partition, token, checkpoint: row.checkpoint, connection, used_at, backlog }, row))
    }

    /// Whether rows are still to be written, so that even an empty batch is worth committing.
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub async fn commit(&mut self, mut batch: Batch) -> Result<Committed> {
        let Checkpoint { next_offset, last_mark, last_at } = batch.checkpoint;
        let mut writes = vec![self.fence(
            "UPDATE partitions SET next_offset = ?, last_mark = ?, last_at = ?
             WHERE partition_no = ? AND token = ? AND next_offset = ?",
            values![next_offset, last_mark, last_at],
        )];
        if let Some((at, activity)) = &batch.report {
            let activity = serde_json::to_string(activity).expect("activity is plain JSON");
            let sql = "UPDATE partitions SET seen_at = ?, activity = ? WHERE partition_no = ?";
            writes.push(Write::statement(sql, values![*at, activity, self.partition]));
        }
        writes.extend(batch.writes(self.partition, &mut self.backlog));
        self.transact(writes).await?;
        self.checkpoint = batch.checkpoint;

        let mut entries = Entries::default();
        batch.updates.into_iter().for_each(|update| entries.insert(update.row.id, update.entries));
        Ok(Committed { partition: self.partition, records: batch.records, entries: entries.into() })
    }

    /// Records why the partition waits for an operator, or that it no longer does.
    pub async fn set_stopped(&mut self, reason: Option<&str>, env: &Env) -> Result<()> {
        let sql = "UPDATE partitions SET stopped = ?, seen_at = ? WHERE partition_no = ? AND token = ? AND next_offset = ?";
        self.transact(vec![self.fence(sql, values![reason, env.now()])]).await
    }

    pub async fn release(mut self) -> Result<()> {
        let sql =
            "UPDATE partitions SET owner = NULL WHERE partition_no = ? AND token = ? AND next_offset = ?";
        self.transact(vec![self.fence(sql, [])]).await
    }

    fn fence(&self, sql: &'static str, set: impl IntoIterator<Item = Value>) -> Write {
        Write::Fence(
            sql,
            set.into_iter().chain(values![self.partition, self.token, self.checkpoint.next_offset]).collect(),
        )
    }

    async fn transact(&mut self, writes: Vec<Write>) -> Result<()> {
        if self.used_at.elapsed() > RECONNECT_AFTER_IDLE {
            self.connection = self.store.database.connect(Purpose::Fenced).await?;
        }
        self.connection.transact(writes).await?;
        self.used_at = Instant::now();
        Ok(())
    }
}
