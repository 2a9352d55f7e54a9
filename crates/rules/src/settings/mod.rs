//! What an organizer configures.
//!
//! Settings are kept as the JSON that was sent, so they read back as written. Seats are kept apart, in
//! blocks, so that pausing a large hall or blocking one seat does not write the hall again.
//!
//! Parsing and checking are separate: stored settings are only parsed, so a stricter check in a later
//! release cannot make them unreadable.

mod contest;
mod counter;
mod document;
mod edit;
mod limit;
mod sale;
mod webhook;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use contest::{BloodBonus, Challenge, ContestSettings, Curve, FlagSetting};
pub use counter::CounterSettings;
pub(crate) use edit::judge_edit;
pub use edit::{check_new, check_patch, preview};
pub use limit::Limit;
pub use sale::{Category, Order, SEATS_PER_BLOCK, SaleSettings, Seat, WaitlistSettings};
pub use webhook::{EventType, Format, Webhook};

use crate::{
    Invalid, Reason, Seq, Time,
    json::{List, ensure, ensure_bytes},
    limits,
};
use document::Document;

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Stock,
    Seats,
    Counter,
    Contest,
}

/// The settings that every kind takes.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Common {
    pub title: Option<String>,
    /// A request at this time exactly is in time.
    pub opens_at: Option<Time>,
    /// A request at this time exactly is late.
    pub closes_at: Option<Time>,
    pub paused: bool,
    /// Anyone may read availability, challenges and the scoreboard.
    pub public: bool,
    /// User tokens may send requests.
    pub open_to_users: bool,
    pub webhooks: List<Webhook, { limits::WEBHOOKS }>,
}

impl Common {
    const FIELDS: [&str; 7] =
        ["title", "opens_at", "closes_at", "paused", "public", "open_to_users", "webhooks"];

    /// Why new requests are refused at this time, if they are.
    pub fn shut_at(&self, at: Time) -> Option<Reason> {
        outside(self.opens_at, self.closes_at, at).or(self.paused.then_some(Reason::Paused))
    }

    fn check(&self) -> Result<(), Invalid> {
        ensure_bytes("title", self.title.as_deref(), limits::TITLE_BYTES)?;
        check_window(self.opens_at, self.closes_at)?;
        webhook::check_all(&self.webhooks)
    }
}

pub(crate) fn outside(opens_at: Option<Time>, closes_at: Option<Time>, at: Time) -> Option<Reason> {
    if opens_at.is_some_and(|opens_at| at < opens_at) {
        Some(Reason::NotOpen)
    } else {
        closes_at.is_some_and(|closes_at| at >= closes_at).then_some(Reason::Closed)
    }
}

fn check_window(opens_at: Option<Time>, closes_at: Option<Time>) -> Result<(), Invalid> {
    ensure(
        opens_at.zip(closes_at).is_none_or(|(opens, closes)| opens < closes),
        "closes_at",
        "must be after `opens_at`",
    )
}

pub(crate) enum KindSettings {
    Sale(SaleSettings),
    Counter(CounterSettings),
    Contest(ContestSettings),
}

/// The settings in force. Those of the resource's kind are in its [`Book`](crate::Book).
pub struct Settings {
    pub kind: Kind,
    /// The entry that set them.
    pub version: Seq,
    pub common: Common,
    document: Document,
}

impl Settings {
    pub(crate) fn from_stored(version: Seq, json: &str) -> Result<(Self, KindSettings), Invalid> {
        let document = Document::parse(json)?;
        let (kind, common, specific) = document.read()?;
        Ok((Self { kind, version, common, document }, specific))
    }

    /// The shared part of stored settings, for those who have no need of a whole state.
    pub fn common_of(json: &str) -> Result<Common, Invalid> {
        Document::parse(json)?.read_common()
    }

    /// The settings as they were sent.
    pub fn to_json(&self, seats: Option<&[Seat]>) -> String {
        self.document.to_json(seats)
    }
}
