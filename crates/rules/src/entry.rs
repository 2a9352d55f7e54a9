//! What the rules answer, and what the ledger keeps.

use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Caller, Invalid, Name, Seq, Time,
    contest::{Award, Score, Solve},
    sale::Claim,
    settings::Seat,
};

const LISTED_SETTINGS_BYTES: usize = 4096;

/// A request with its decision and the changes it made.
#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Entry {
    #[n(0)] pub seq: Seq,
    #[n(1)] pub at: Time,
    /// The [`VERSION`](crate::VERSION) of the rules that decided.
    #[n(2)] pub rules: u16,
    #[n(3)] pub caller: Caller,
    #[n(4)] pub action: Action,
    #[n(5)] pub decision: Decision,
    #[n(6)] pub changes: Vec<Change>,
}

impl Entry {
    /// The claim that the entry is about, as the entry left it.
    pub fn claim(&self) -> Option<&Claim> {
        match (&self.decision, self.changes.first()) {
            (Decision::Unchanged(claim), _) => Some(claim),
            (Decision::Refused(refusal), _) => refusal.claim.as_deref(),
            (_, Some(Change::Claim(claim))) => Some(claim),
            _ => None,
        }
    }

    pub fn solve(&self) -> Option<&Solve> {
        match self.changes.first() {
            Some(Change::Solve(solve)) => Some(solve),
            _ => None,
        }
    }

    /// The user that the entry concerns.
    pub fn user(&self) -> Option<&Name> {
        self.action.user().or(self.claim().map(|claim| &claim.user)).or(self.solve().map(|solve| &solve.user))
    }

    pub fn team(&self) -> Option<&Name> {
        match &self.action {
            Action::Flag(flag) => Some(&flag.team),
            Action::Award { team, .. } => Some(team),
            _ => self.solve().map(|solve| &solve.team),
        }
    }

    pub fn challenge(&self) -> Option<&Name> {
        match &self.action {
            Action::Flag(flag) => Some(&flag.challenge),
            _ => self.solve().map(|solve| &solve.challenge),
        }
    }

    /// Drops settings of many megabytes, for those who keep entries only to list them.
    pub fn without_bulk(mut self) -> Self {
        if let Action::Settings(edit) = &mut self.action {
            self.changes = Vec::new();
            if edit.json.len() > LISTED_SETTINGS_BYTES {
                edit.json = String::new();
            }
        }
        self
    }

    pub fn erases(&self) -> bool {
        matches!(self.changes.first(), Some(Change::Erase))
    }
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Decision {
    /// The entry's changes say what was granted.
    #[n(0)] Accepted,
    #[n(1)] Waitlisted { #[n(0)] position: u64 },
    #[n(2)] Refused(#[n(0)] Refusal),
    /// Accepted, and its holder sees no difference in the claim.
    #[n(3)] Unchanged(#[n(0)] Box<Claim>),
    /// Accepted: a right flag, and whether the crowd is to hear of it.
    #[n(4)] Solved { #[n(0)] score: Score, #[n(1)] announce: bool },
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Refusal {
    #[n(0)] pub reason: Reason,
    /// The seats or challenges at fault.
    #[n(1)] pub names: Vec<Name>,
    /// The user's live claims, for [`Reason::UserLimit`].
    #[n(2)] pub claims: Vec<Claim>,
    /// The claim that a refused change left as it was.
    #[n(3)] pub claim: Option<Box<Claim>>,
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self { reason, names: Vec::new(), claims: Vec::new(), claim: None }
    }
}

/// Why a request was rejected.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[cbor(index_only)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// It came before `opens_at`.
    #[n(0)] NotOpen,
    /// It came at or after `closes_at`.
    #[n(1)] Closed,
    /// The resource or challenge is paused.
    #[n(2)] Paused,
    /// There is no room.
    #[n(3)] SoldOut,
    /// There is no room, and the waitlist is at its `limit`.
    #[n(4)] WaitlistFull,
    /// It would take the user past `max_per_user`.
    #[n(5)] UserLimit,
    /// The claim's state does not allow this step.
    #[n(6)] WrongState,
    /// The hold or offer has lapsed.
    #[n(7)] HoldExpired,
    /// The resource has no such category.
    #[n(8)] UnknownCategory,
    /// The `seats` named are taken, blocked or kept for the waitlist.
    #[n(9)] SeatTaken,
    /// The hall does not have the `seats` named.
    #[n(10)] UnknownSeat,
    /// Enough seats are free, but not next to each other.
    #[n(11)] NoAdjacentSeats,
    /// The counter would pass its `min` or `max`.
    #[n(12)] OutOfRange,
    /// The flag is not right.
    #[n(13)] WrongFlag,
    /// The team has solved this challenge.
    #[n(14)] AlreadySolved,
    /// The team has used the challenge's `max_attempts`.
    #[n(15)] AttemptsUsed,
    /// The team has sent `wrong_per_minute` wrong flags in the last minute.
    #[n(16)] TooManyAttempts,
    /// The team has not solved what the challenge `requires`.
    #[n(17)] Locked,
    /// The team is banned.
    #[n(18)] Banned,
    /// There is no such challenge, or it is not open yet.
    #[n(19)] UnknownChallenge,
    /// The resource has live claims or solves; `force` deletes it anyway.
    #[n(20)] NotEmpty,
    /// The settings remove solved `challenges`; `force` removes them anyway.
    #[n(21)] ChallengeSolved,
}

impl Reason {
    pub(crate) fn naming(self, names: Vec<Name>) -> Refusal {
        Refusal { names, ..self.into() }
    }
}

/// One step from a state to the next. Most set one stored row whole, so applying rows rebuilds a state.
#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Change {
    /// The settings without their seats. `version` is the entry that set them.
    #[n(0)] Settings { #[n(0)] version: Seq, #[n(1)] json: String },
    /// One block of the seat list, empty if the list has become shorter. Goes with a `Settings`.
    #[n(1)] Seats { #[n(0)] block: u32, #[n(1)] seats: Vec<Seat> },
    #[n(2)] Claim(#[n(0)] Claim),
    #[n(3)] Value(#[n(0)] i64),
    #[n(4)] Sum { #[n(0)] user: Name, #[n(1)] sum: i64 },
    #[n(5)] Solve(#[n(0)] Solve),
    #[n(6)] Award(#[n(0)] Award),
    #[n(7)] WrongFlags { #[n(0)] team: Name, #[n(1)] challenge: Name, #[n(2)] count: u64 },
    #[n(8)] RecentWrongFlags { #[n(0)] team: Name, #[n(1)] times: Vec<Time> },
    /// Where a webhook's delivery starts; `None` when the webhook is removed.
    #[n(9)] WebhookCursor { #[n(0)] url: String, #[n(1)] after: Option<Seq> },
    #[n(10)] Erase,
}

/// A request that gets no place in the ledger.
#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Problem {
    #[n(0)] NotFound(#[n(0)] Missing),
    #[n(1)] Forbidden(#[n(0)] String),
    #[n(2)] Invalid(#[n(0)] Invalid),
    /// May quote the settings, so it is for the admin alone.
    #[n(3)] InvalidSettings(#[n(0)] Invalid),
    #[n(4)] PreconditionFailed,
    #[n(5)] KeyReused,
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, strum::Display)]
#[cbor(index_only)]
#[strum(serialize_all = "snake_case")]
pub enum Missing {
    #[n(0)] Resource,
    #[n(1)] Claim,
    #[n(2)] Seat,
    #[n(3)] Challenge,
    #[n(4)] Solve,
    #[n(5)] Webhook,
}

/// A decision with its changes, before they are applied.
#[derive(Debug, PartialEq)]
pub(crate) struct Verdict {
    pub decision: Decision,
    pub changes: Vec<Change>,
}

impl Verdict {
    pub fn accept(changes: Vec<Change>) -> Self {
        Self { decision: Decision::Accepted, changes }
    }

    pub fn refuse(refusal: impl Into<Refusal>) -> Self {
        Self { decision: Decision::Refused(refusal.into()), changes: Vec::new() }
    }
}
