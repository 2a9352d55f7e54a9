//! Events follow from ledger entries alone, so streams and webhooks can start from any of them.

use std::{fmt, str::FromStr};

use firstcome_rules::{
    Action, Decision, Entry, ResourceId, Seq, Time, sale::ClaimState, settings::EventType,
};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::{
    Role,
    answer::{ClaimView, SolveView},
};

/// An event's place in its resource's order: its entry, and which of that entry's events it is.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Place {
    pub seq: Seq,
    pub index: u8,
}

impl Place {
    pub fn end_of(seq: Seq) -> Self {
        Self { seq, index: u8::MAX }
    }
}

/// An event's id, or a bare `seq`, which stands for the end of that entry.
impl FromStr for Place {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.rsplit(':');
        match (parts.next().unwrap_or_default(), parts.next()) {
            (seq, None) => seq.parse().map(Self::end_of),
            (index, Some(seq)) => Ok(Self { seq: seq.parse()?, index: index.parse()? }),
        }
    }
}

#[derive(Clone, Copy)]
pub struct EventId<'a> {
    pub resource: &'a ResourceId,
    pub place: Place,
}

impl fmt::Display for EventId<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // A webhook's signature covers `id.timestamp.body`, so an id must have no dot.
        write!(formatter, "{}:{}:{}", self.resource.replace('.', "~"), self.place.seq, self.place.index)
    }
}

impl Serialize for EventId<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Event<'a> {
    /// The same in every delivery.
    #[schemars(with = "String")]
    pub id: EventId<'a>,
    #[serde(rename = "type")]
    pub kind: EventType,
    pub resource: &'a ResourceId,
    pub seq: Seq,
    pub at: Time,
    pub data: EventData<'a>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum EventData<'a> {
    Claim(ClaimView<'a>),
    Solve(SolveView<'a>),
}

/// The entry's events, as far as `role` may see them. Webhooks get what the service key does.
pub fn events_of<'a>(
    resource: &'a ResourceId,
    entry: &'a Entry,
    role: &Role,
) -> impl Iterator<Item = Event<'a>> + use<'a> {
    let (kinds, data) = kinds_and_data(entry, role).unzip();
    (0..).zip(kinds.unwrap_or_default()).filter_map(move |(index, &kind)| {
        let id = EventId { resource, place: Place { seq: entry.seq, index } };
        Some(Event { id, kind, resource, seq: entry.seq, at: entry.at, data: data.clone()? })
    })
}

fn kinds_and_data<'a>(entry: &'a Entry, role: &Role) -> Option<(&'static [EventType], EventData<'a>)> {
    match entry.decision {
        Decision::Accepted | Decision::Waitlisted { .. } => {
            let claim = ClaimView::of_entry(entry).filter(|claim| role.may_know_about(claim.user))?;
            let kind = match (&entry.action, claim.state) {
                (Action::Extend { .. } | Action::Change { .. } | Action::StartOffer { .. }, _) => {
                    &[EventType::ClaimChanged]
                }
                (_, ClaimState::Waiting) => &[EventType::ClaimWaiting],
                (_, ClaimState::Held) => &[EventType::ClaimHeld],
                (_, ClaimState::Confirmed) => &[EventType::ClaimConfirmed],
                (_, ClaimState::Cancelled) => &[EventType::ClaimCancelled],
                (_, ClaimState::Expired) => &[EventType::ClaimExpired],
            };
            Some((kind, EventData::Claim(claim)))
        }
        Decision::Solved { score, announce: true } => {
            // The admin hears of a solve when it is made; the others when no freeze covers it.
            let is_news = if role.is_admin() {
                matches!(entry.action, Action::Flag(_))
            } else {
                !entry.solve()?.withheld
            };
            let kinds: &[_] = if score.rank == Some(1) {
                &[EventType::Solve, EventType::FirstBlood]
            } else {
                &[EventType::Solve]
            };
            SolveView::of_entry(entry, role).filter(|_| is_news).map(|solve| (kinds, EventData::Solve(solve)))
        }
        _ => None,
    }
}
