//! The log: Kafka, or its twin in the process.
//!
//! - [`Log`] appends and reads bytes; [`kafka`] and [`MemoryLog`] implement it.
//! - [`record`] is what those bytes mean, and [`RequestId`] names a request in them.
//! - [`Placements`] says which partition a resource is on, and [`mover`] changes that.
//! - [`Env`] is the clock and the randomness, which a simulator replaces.

mod env;
mod fresh;
pub mod kafka;
mod memory;
pub mod mover;
mod partitioner;
mod placements;
pub mod record;
mod request_id;

use std::{collections::BTreeSet, ops::Range};

use async_trait::async_trait;
use bytes::Bytes;
use firstcome_rules::Time;
use futures_util::{future::BoxFuture, stream::BoxStream};
use tokio::sync::watch;

pub use env::Env;
pub use fresh::{Fresh, Turn};
pub use memory::MemoryLog;
pub use partitioner::propose_partition;
pub use placements::{Placement, Placements};
pub use request_id::{RecordId, RequestId, Salt};

pub type Partition = u16;
pub type Offset = i64;
/// Counts a resource's placements, from 1.
pub type Generation = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    Requests(Partition),
    Placements,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub offset: Offset,
    /// When it was appended, on the log's clock.
    pub at: Time,
    pub bytes: Bytes,
}

/// The log could not be reached. Nothing was appended by the call that returned this.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

#[derive(Clone, Debug, thiserror::Error)]
pub enum AppendError {
    #[error(transparent)]
    NotAppended(#[from] Unavailable),
    /// It may be in the log, now or later.
    #[error("{0}")]
    Doubtful(String),
}

/// After an error, the log may no longer be what was read: open it again, and compare.
pub type Messages = BoxStream<'static, Result<Message, Unavailable>>;

/// A place among the consumers. It only suggests what to own; the store's fence decides.
pub struct Membership {
    pub assigned: watch::Receiver<BTreeSet<Partition>>,
    pub leave: BoxFuture<'static, ()>,
}

#[async_trait]
pub trait Log: Send + Sync {
    /// Whether an acknowledged message outlives this process, which `queued` promises.
    fn is_durable(&self) -> bool;

    fn largest_message_bytes(&self) -> usize;

    async fn partition_count(&self) -> Result<Partition, Unavailable>;

    /// The offset returned is only good for estimates.
    async fn append(&self, channel: Channel, key: Option<&[u8]>, bytes: Bytes)
    -> Result<Offset, AppendError>;

    /// From the oldest message kept to the next one appended.
    async fn extent(&self, channel: Channel) -> Result<Range<Offset>, Unavailable>;

    fn read(&self, channel: Channel, from: Offset) -> Result<Messages, Unavailable>;

    /// Tells the log that everything before `next` is dealt with.
    fn applied(&self, channel: Channel, next: Offset);

    fn join(&self) -> Result<Membership, Unavailable>;
}
