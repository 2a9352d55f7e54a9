//! The rules: `state + request + log time -> decision + changes`.
//!
//! Nothing here reads a clock, does I/O or depends on a hash map's order, so the same requests give the
//! same [`Entry`]s on every machine and in every replay.
//!
//! - [`Resource`] is the state machine: [`Resource::submit`] decides, [`Resource::apply`] follows.
//! - [`request`] and [`entry`] are what goes in and what comes out.
//! - [`settings`] parses, checks and patches what an organizer configures.
//! - [`sale`] (stock and seats), [`counter`] and [`contest`] are the kinds of resource.
//! - [`keys`] remembers idempotency keys.
//!
//! Types with numbered fields are stored as CBOR. A number is never reused, and a new field is optional.

pub mod contest;
pub mod counter;
pub mod entry;
pub mod json;
pub mod keys;
pub mod limits;
mod name;
pub mod request;
mod resource;
pub mod sale;
pub mod settings;
mod time;

pub use entry::{Change, Decision, Entry, Problem, Reason, Refusal};
pub use json::Invalid;
pub use name::{Name, ResourceId};
pub use request::{Action, Caller, Request};
pub use resource::{Book, Counts, Head, Resource};
pub use time::Time;

/// Recorded in each entry. Raise it when the same request could be decided otherwise than before.
pub const VERSION: u16 = 1;

/// An entry's number in its resource's ledger, from 1.
pub type Seq = u64;
