use firstcome_rules::{Action, Caller, Entry, Name, ResourceId, request::Target};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};
use serde_with::skip_serializing_none;

use crate::{
    Role,
    answer::{Answer, raw},
};

/// An answer, with what was asked. For the admin alone, since it shows flags.
#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct LedgerItem<'a> {
    #[serde(flatten)]
    pub answer: Answer<'a, ()>,
    pub user: Option<&'a Name>,
    pub request: RequestView<'a>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "LedgerRequest")]
pub struct RequestView<'a> {
    /// Such as `claim`, `cancel`, `expire`, `promote`, `addition`, `flag` or `settings`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// `admin`, `service`, `user`, or `system` for what the rules do by themselves.
    pub by: &'static str,
    pub quantity: Option<u32>,
    pub category: Option<&'a Name>,
    pub seats: Option<&'a [Name]>,
    #[serde(rename = "override")]
    pub overrides: Option<bool>,
    pub revive: Option<bool>,
    pub seconds: Option<u32>,
    /// Of an addition, or an award's points.
    pub amount: Option<i64>,
    pub team: Option<&'a Name>,
    pub challenge: Option<&'a Name>,
    pub flag: Option<&'a str>,
    /// An award's reason, or the text of settings up to 4 KiB.
    pub note: Option<&'a str>,
    #[schemars(with = "Option<Map<String, Value>>")]
    pub metadata: Option<&'a RawValue>,
}

impl<'a> LedgerItem<'a> {
    pub fn new(resource: &'a ResourceId, entry: &'a Entry) -> Self {
        let by = match entry.caller {
            Caller::System => "system",
            Caller::Admin => "admin",
            Caller::Service => "service",
            Caller::User(_) => "user",
        };
        let (kind, team, challenge) = ((&entry.action).into(), entry.team(), entry.challenge());
        let mut request = RequestView { kind, by, team, challenge, ..RequestView::default() };
        let named = |seats: &'a [Name]| (!seats.is_empty()).then_some(seats);
        match &entry.action {
            Action::Claim(claim) => {
                (request.quantity, request.category) = (Some(claim.quantity), claim.category.as_ref());
                (request.seats, request.overrides) = (named(&claim.seats), claim.overrides.then_some(true));
                request.metadata = raw(claim.metadata.as_deref());
            }
            Action::Confirm { revive, .. } => request.revive = revive.then_some(true),
            Action::Extend { seconds, .. } => request.seconds = Some(*seconds),
            Action::Change { quantity, seats, .. } => {
                (request.quantity, request.seats) = (Some(*quantity), named(seats))
            }
            Action::Addition { amount, .. } => request.amount = Some(*amount),
            Action::Flag(flag) => {
                (request.flag, request.metadata) = (Some(&*flag.flag), raw(flag.metadata.as_deref()))
            }
            Action::Award { points, reason, .. } => {
                (request.amount, request.note) = (Some(*points), reason.as_deref())
            }
            Action::Settings(edit) => {
                request.note = Some(&*edit.json).filter(|json| !json.is_empty());
                match &edit.target {
                    Target::Seat(seat) => request.seats = Some(std::slice::from_ref(seat)),
                    Target::Challenge(challenge) => request.challenge = Some(challenge),
                    Target::Replace | Target::Patch => {}
                }
            }
            _ => {}
        }
        Self { answer: Answer::decided(None, resource, entry, &Role::Admin), user: entry.user(), request }
    }
}
