//! What became of each request of a record. Outcomes hold no personal data, and outlive a deletion.

use std::{collections::BTreeMap, sync::Arc};

use firstcome_log::{Partition, RecordId, Salt};
use firstcome_rules::{Problem, ResourceId, Seq, Time};
use minicbor::{Decode, Encode};

use crate::{
    Entries, Error, Reader, Result, Store,
    sql::{Row, Table, Value, Write, padded, placeholders, values},
};

pub(crate) static OUTCOMES: Table =
    Table { name: "outcomes", columns: &["partition_no", "record", "outcomes"] };
pub(crate) static CHUNKS: Table =
    Table { name: "chunks", columns: &["partition_no", "record", "chunk", "bytes"] };

const KEPT_SECONDS: u32 = 7 * 24 * 3600;
const RECORDS_PER_READ: usize = 256;

#[rustfmt::skip]
#[derive(Debug, Encode, Decode)]
pub struct RecordOutcomes {
    #[n(0)] pub salt: Salt,
    #[n(1)] pub spans: Vec<Span>,
    /// One for each request, in order.
    #[n(2)] pub outcomes: Vec<Outcome>,
}

impl RecordOutcomes {
    /// Each span whose requests made entries, with the last of them.
    fn new_entries(&self) -> impl Iterator<Item = (&Span, Seq)> {
        let mut last_seqs = vec![0; self.spans.len()];
        for outcome in &self.outcomes {
            if let Outcome::Entry { span, seq } = *outcome
                && let Some(last) = last_seqs.get_mut(usize::from(span))
            {
                *last = seq.max(*last);
            }
        }
        self.spans.iter().zip(last_seqs).filter(|(span, last)| *last >= span.from)
    }
}

/// A resource that a record touched.
#[rustfmt::skip]
#[derive(Debug, Encode, Decode)]
pub struct Span {
    #[n(0)] pub resource: ResourceId,
    /// The first entry of its batch, where a ledger page starts.
    #[n(1)] pub from: Seq,
}

#[rustfmt::skip]
#[derive(Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Outcome {
    /// `span` is an index into [`RecordOutcomes::spans`]. A resend has its first request's `seq`.
    #[n(0)] Entry { #[n(0)] span: u16, #[n(1)] seq: Seq },
    /// An accepted deletion, whose entry went with the ledger.
    #[n(1)] Erased { #[n(0)] span: u16, #[n(1)] seq: Seq, #[n(2)] at: Time },
    #[n(2)] Problem(#[n(0)] Box<Problem>),
    /// It was of a generation that is sealed, and was not decided.
    #[n(3)] Misrouted,
}

/// Committed outcomes, with the entries that their batches made.
pub struct Committed {
    pub partition: Partition,
    pub records: Vec<(RecordId, RecordOutcomes)>,
    pub entries: Arc<Entries>,
}

impl Reader<'_> {
    /// The outcomes of those of the records that have been applied.
    pub async fn outcomes(&mut self, partition: Partition, wanted: &[RecordId]) -> Result<Committed> {
        let read = |row: &mut Row| {
            let (record, bytes) = (row.take()?, row.take::<Vec<u8>>()?);
            Ok((
                record,
                minicbor::decode(&bytes).map_err(|error| Error::Damaged(format!("an outcome: {error}")))?,
            ))
        };
        let mut records: Vec<(RecordId, RecordOutcomes)> = Vec::new();
        for wanted in wanted.chunks(RECORDS_PER_READ) {
            let values: Vec<Value> =
                [partition.into()].into_iter().chain(padded(wanted).map(|&id| id.into())).collect();
            let list = placeholders(values.len() - 1);
            let sql = format!(
                "SELECT record, outcomes FROM outcomes WHERE partition_no = ? AND record IN ({list})"
            );
            records.extend(self.query_as(sql, values, read).await?);
        }

        let mut last_seqs = BTreeMap::new();
        for (span, last) in records.iter().flat_map(|(_, record)| record.new_entries()) {
            let known = last_seqs.entry((&span.resource, span.from)).or_insert(last);
            *known = last.max(*known);
        }
        let ranges: Vec<_> =
            last_seqs.into_iter().map(|((resource, from), last)| (resource, from..=last)).collect();
        let mut entries = Entries::default();
        self.runs(&ranges, &mut entries).await?;
        Ok(Committed { partition, records, entries: entries.into() })
    }

    /// The staged chunks of a record, joined in order.
    pub async fn chunks(&mut self, partition: Partition, record: RecordId) -> Result<Vec<u8>> {
        let sql = "SELECT bytes FROM chunks WHERE partition_no = ? AND record = ? ORDER BY chunk";
        Ok(self.query_as(sql, values![partition, record], Row::take::<Vec<u8>>).await?.concat())
    }
}

impl Store {
    /// Drops old outcomes, and the chunks of records that were never finished, in short transactions.
    pub async fn prune(&self, partition: Partition, log_time: Time) -> Result<()> {
        let oldest_kept = RecordId::first_at(log_time.minus_seconds(KEPT_SECONDS));
        for (table, rows) in [(OUTCOMES.name, 2_000), (CHUNKS.name, 8)] {
            let find = format!(
                "SELECT record FROM {table} WHERE partition_no = ? AND record < ? ORDER BY record LIMIT {rows}"
            );
            while let Some(last) = self
                .reader()
                .query_as(&find, values![partition, oldest_kept], Row::take::<RecordId>)
                .await?
                .pop()
            {
                let delete = format!("DELETE FROM {table} WHERE partition_no = ? AND record <= ?");
                self.write([Write::statement(delete, values![partition, last])]).await?;
            }
        }
        Ok(())
    }
}
