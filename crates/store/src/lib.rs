//! The store: MySQL, or SQLite when embedded.
//!
//! - [`sql`] is all that differs between the two.
//! - [`Writer`] commits a partition's [`Batch`]es behind its fence.
//! - [`Reader`] reads, one query at a time or from one snapshot; its methods are by subject, in
//!   `resources`, `ledger`, `outcomes`, `partitions` and `webhooks`.
//! - `page` is the ledger's packed format, and `rows` maps the rules' changes to plain rows.
//! - `load` builds a state from them, and [`verify`] replays a ledger against the rows.

mod batch;
mod entries;
mod ledger;
mod load;
mod outcomes;
mod page;
mod partitions;
mod pool;
mod resources;
mod rows;
mod schema;
pub mod sql;
pub mod verify;
mod webhooks;
mod writer;

pub use batch::{Batch, Update};
pub use entries::Entries;
pub use ledger::LedgerCursor;
pub use load::Loaded;
pub use outcomes::{Committed, Outcome, RecordOutcomes, Span};
pub use partitions::{Activity, Checkpoint, PartitionRow};
pub use pool::{Reader, Store};
pub use resources::ResourceRow;
pub use webhooks::{WebhookCursor, webhook_id};
pub use writer::Writer;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Worth trying again. A write that ends so may or may not have been committed.
    #[error("the database failed: {0}")]
    Unavailable(String),
    #[error("another consumer has taken the partition")]
    Fenced,
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    /// The operator must change something.
    #[error("{0}")]
    Refused(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<firstcome_rules::Invalid> for Error {
    fn from(invalid: firstcome_rules::Invalid) -> Self {
        Self::Damaged(invalid.to_string())
    }
}
