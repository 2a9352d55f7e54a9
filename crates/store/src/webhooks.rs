//! How far each webhook has been delivered.

use firstcome_log::Partition;
use firstcome_rules::{ResourceId, Seq, Time};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Reader, Result, Store,
    sql::{Row, Write, values},
};

pub(crate) const TABLE: &str = "webhook_cursors";

/// A URL is a webhook's identity, but is long and may hold a secret.
pub fn webhook_id(url: &str) -> i64 {
    xxh3_64(url.as_bytes()) as i64
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookCursor {
    pub resource: ResourceId,
    pub webhook: i64,
    /// The entry that added the webhook, or last asked for a resend.
    pub set_by_seq: Seq,
    pub delivered_seq: Seq,
    /// Failed attempts since the last success.
    pub failures: u32,
    pub failed_at: Option<Time>,
    pub failure: Option<String>,
}

const SELECT: &str = "SELECT c.resource, webhook, set_by_seq, delivered_seq, failures, failed_at, failure FROM webhook_cursors c";

impl WebhookCursor {
    fn read(row: &mut Row) -> Result<Self> {
        let (resource, webhook, set_by_seq, delivered_seq) =
            (row.take()?, row.take()?, row.take()?, row.take()?);
        Ok(Self {
            resource,
            webhook,
            set_by_seq,
            delivered_seq,
            failures: row.take()?,
            failed_at: row.take()?,
            failure: row.take()?,
        })
    }
}

/// What the entry `seq` does to a cursor, in its batch's transaction.
pub(crate) fn set_cursor(resource: &ResourceId, url: &str, after: Option<Seq>, seq: Seq) -> Write {
    match after {
        Some(after) => Write::statement(
            "REPLACE INTO webhook_cursors (resource, webhook, set_by_seq, delivered_seq, failures) VALUES (?, ?, ?, ?, 0)",
            values![resource, webhook_id(url), seq, after],
        ),
        None => Write::statement(
            "DELETE FROM webhook_cursors WHERE resource = ? AND webhook = ?",
            values![resource, webhook_id(url)],
        ),
    }
}

impl Reader<'_> {
    pub async fn webhook_cursors(&mut self, resource: &ResourceId) -> Result<Vec<WebhookCursor>> {
        self.query_as(format!("{SELECT} WHERE resource = ?"), values![resource], WebhookCursor::read).await
    }

    /// The partition's cursors that have entries ahead of them.
    pub async fn webhooks_behind(&mut self, partition: Partition) -> Result<Vec<WebhookCursor>> {
        // As a subquery, so that neither database starts from the many resources that have no webhook.
        let sql = format!(
            "{SELECT} WHERE delivered_seq < (SELECT last_seq FROM resources r WHERE r.resource = c.resource AND partition_no = ?)
             ORDER BY c.resource, webhook"
        );
        self.query_as(sql, values![partition], WebhookCursor::read).await
    }
}

impl Store {
    /// Does nothing if the admin has set the cursor since it was read, or another owner is further on.
    pub async fn save_webhook_cursor(&self, cursor: &WebhookCursor) -> Result<()> {
        let WebhookCursor { resource, webhook, set_by_seq, delivered_seq, failures, failed_at, failure } =
            cursor;
        let sql = "UPDATE webhook_cursors SET delivered_seq = ?, failures = ?, failed_at = ?, failure = ?
                   WHERE resource = ? AND webhook = ? AND set_by_seq = ? AND delivered_seq <= ?";
        let values = values![
            *delivered_seq,
            *failures,
            *failed_at,
            failure.as_deref(),
            resource,
            *webhook,
            *set_by_seq,
            *delivered_seq
        ];
        self.write([Write::statement(sql, values)]).await
    }
}
