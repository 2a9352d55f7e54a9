//! The JSON that clients send and receive, and what each [`Role`] may see of it.
//!
//! - [`bodies`] turns request bodies into the rules' requests.
//! - [`answer`] and [`problem`] are the two kinds of reply to a request.
//! - [`views`] are the replies to reads.
//! - [`events`] follow from ledger entries; [`chat`] words them for Discord and Slack.
//!
//! Doc comments on these types are the OpenAPI document's descriptions.

pub mod answer;
pub mod bodies;
pub mod chat;
pub mod events;
pub mod problem;
mod role;
pub mod views;

pub use firstcome_rules as rules;
pub use role::{Role, UserToken};
