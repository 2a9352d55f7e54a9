//! The replies to reads.

mod contest;
mod ledger;
mod operations;
mod resource;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use contest::{ChallengeView, Scoreboard, StandingView, Timeline, board_for};
pub use ledger::LedgerItem;
pub use operations::{BusyResource, ImportReport, PartitionView, Ticket, Token, WebhookView};
pub use resource::{CountsView, ResourceSummary, ResourceView, SeatMap, SeatView};

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `after` for more; null at the end.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// Takes `limit` items, each given with the cursor that follows it.
    pub fn of<C: ToString>(items: impl IntoIterator<Item = (C, T)>, limit: usize) -> Self {
        let mut items = items.into_iter();
        let (cursors, taken): (Vec<_>, _) = items.by_ref().take(limit).unzip();
        Self { items: taken, next: items.next().and(cursors.last()).map(C::to_string) }
    }
}
