//! The answer to a request, which is also the shape of a ledger item.

use firstcome_rules::{
    Action, Caller, Change, Decision, Entry, Name, Reason, ResourceId, Seq, Time,
    contest::{Score, Solve},
    request::Target,
    sale::{Claim, ClaimState},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use crate::{Role, problem::ProblemDocument};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// 200: it is yours. No other status grants anything.
    Accepted,
    /// 202: on the waitlist, at `claim.position`.
    Waitlisted,
    /// 202: durably in line, and not decided yet.
    Queued,
    /// 409: with a `reason`.
    Rejected,
}

impl Status {
    pub fn of(decision: &Decision) -> (Self, Option<Reason>) {
        match decision {
            Decision::Accepted | Decision::Unchanged(_) | Decision::Solved { .. } => (Self::Accepted, None),
            Decision::Waitlisted { .. } => (Self::Waitlisted, None),
            Decision::Refused(refusal) => (Self::Rejected, Some(refusal.reason)),
        }
    }

    pub fn http_status(self) -> u16 {
        match self {
            Self::Accepted => 200,
            Self::Waitlisted | Self::Queued => 202,
            Self::Rejected => 409,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Answer", bound = "")]
#[schemars(example = json!({
    "status": "accepted", "request_id": "Zk3VQx0b9sUBo8vXq1Jt4n2eYwAAAAAA", "resource": "gig", "seq": 17,
    "at": "2027-03-01T10:00:00.012Z",
    "claim": {"id": 17, "user": "ann", "state": "held", "quantity": 2, "seats": ["A-1", "A-2"], "total": 9000,
              "created_at": "2027-03-01T10:00:00.012Z", "expires_at": "2027-03-01T10:15:00.012Z"}
}))]
pub struct Answer<'a, Id> {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Its address is `/v1/requests/{request_id}`, for 7 days.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub request_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<&'a ResourceId>,
    /// The entry's number in the resource's ledger.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<Seq>,
    /// When the request reached the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// While `queued`: an estimate of the requests before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<ClaimView<'a>>,
    /// With `user_limit`: the user's latest 20 live claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<Vec<ClaimView<'a>>>,
    /// With `seat_taken` and `unknown_seat`: which.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seats: Option<&'a [Name]>,
    /// With `challenge_solved`: which.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenges: Option<&'a [Name]>,
    /// A counter's new value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solve: Option<SolveView<'a>>,
}

impl<'a, Id> Answer<'a, Id> {
    fn bare(status: Status, request_id: Option<Id>, resource: Option<&'a ResourceId>) -> Self {
        Self {
            status,
            reason: None,
            request_id,
            resource,
            seq: None,
            at: None,
            ahead: None,
            claim: None,
            claims: None,
            seats: None,
            challenges: None,
            value: None,
            solve: None,
        }
    }

    pub fn queued(id: Id, resource: Option<&'a ResourceId>, ahead: u64) -> Self {
        Self { ahead: Some(ahead), ..Self::bare(Status::Queued, Some(id), resource) }
    }

    pub fn deleted(id: Id, resource: &'a ResourceId, seq: Seq, at: Time) -> Self {
        Self { seq: Some(seq), at: Some(at), ..Self::bare(Status::Accepted, Some(id), Some(resource)) }
    }

    pub fn decided(id: Option<Id>, resource: &'a ResourceId, entry: &'a Entry, role: &Role) -> Self {
        let (status, reason) = Status::of(&entry.decision);
        let mut answer = Self {
            reason,
            seq: Some(entry.seq),
            at: Some(entry.at),
            ..Self::bare(status, id, Some(resource))
        };
        answer.claim = ClaimView::of_entry(entry);
        answer.solve = SolveView::of_entry(entry, role);
        if let Some(Change::Value(value)) = entry.changes.first() {
            answer.value = Some(*value);
        }
        if let Decision::Refused(refusal) = &entry.decision {
            match refusal.reason {
                Reason::UserLimit if !matches!(entry.action, Action::Addition { .. }) => {
                    answer.claims =
                        Some(refusal.claims.iter().map(|claim| ClaimView::new(claim, None)).collect());
                }
                Reason::SeatTaken | Reason::UnknownSeat => answer.seats = Some(&refusal.names),
                Reason::ChallengeSolved => answer.challenges = Some(&refusal.names),
                _ => {}
            }
        }
        answer
    }
}

/// An answer, or the problem of a request that got none.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "BatchResult", bound = "")]
#[expect(clippy::large_enum_variant, reason = "made only to be written out")]
pub enum BatchResult<'a, Id> {
    Answer(Answer<'a, Id>),
    Problem(ProblemDocument),
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Claim")]
pub struct ClaimView<'a> {
    /// The `seq` of the request that made it.
    pub id: Seq,
    pub user: &'a Name,
    pub state: ClaimState,
    pub quantity: u32,
    /// While it waits: its place, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<&'a Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seats: Option<&'a [Name]>,
    /// The price that it was served at, in minor units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
    pub created_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    pub metadata: Option<&'a RawValue>,
}

fn raw(json: Option<&str>) -> Option<&RawValue> {
    serde_json::from_str(json?).ok()
}

impl<'a> ClaimView<'a> {
    pub fn new(claim: &'a Claim, position: Option<u64>) -> Self {
        Self {
            id: claim.id,
            user: &claim.user,
            state: claim.state,
            quantity: claim.quantity,
            position,
            category: claim.category.as_ref(),
            seats: Some(&*claim.seats).filter(|seats| !seats.is_empty()),
            total: claim.total,
            created_at: claim.created_at,
            expires_at: claim.expires_at,
            metadata: raw(claim.metadata.as_deref()),
        }
    }

    pub(crate) fn of_entry(entry: &'a Entry) -> Option<Self> {
        let position =
            if let Decision::Waitlisted { position } = entry.decision { Some(position) } else { None };
        entry.claim().map(|claim| Self::new(claim, position))
    }
}

/// During a freeze, only the admin gets `rank`, `first_blood`, `points` and `mileage`.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Solve")]
pub struct SolveView<'a> {
    /// The `seq` of the request that made it.
    pub seq: Seq,
    pub at: Time,
    /// Not shown to other users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<&'a Name>,
    pub team: &'a Name,
    pub challenge: &'a Name,
    /// Missing for a solve that is not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_blood: Option<bool>,
    /// With any bonus. It falls as others solve a challenge that has a curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mileage: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked: Option<bool>,
}

impl<'a> SolveView<'a> {
    pub fn new(solve: &'a Solve, score: Option<Score>, role: &Role) -> Self {
        Self {
            seq: solve.seq,
            at: solve.at,
            user: Some(&solve.user).filter(|user| role.may_know_about(user)),
            team: &solve.team,
            challenge: &solve.challenge,
            rank: score.and_then(|score| score.rank),
            first_blood: score.map(|score| score.rank == Some(1)),
            points: score.map(|score| score.points),
            mileage: score.map(|score| score.mileage),
            revoked: solve.revoked.then_some(true),
        }
    }

    pub(crate) fn of_entry(entry: &'a Entry, role: &Role) -> Option<Self> {
        let solve = entry.solve()?;
        let score = if let Decision::Solved { score, .. } = entry.decision { Some(score) } else { None };
        Some(Self::new(solve, score.filter(|_| role.is_admin() || !solve.withheld), role))
    }
}

/// An answer, with what was asked. For the admin alone, since it shows flags.
#[derive(Serialize, JsonSchema)]
pub struct LedgerItem<'a> {
    #[serde(flatten)]
    pub answer: Answer<'a, ()>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<&'a Name>,
    pub request: RequestView<'a>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "LedgerRequest")]
pub struct RequestView<'a> {
    /// Such as `claim`, `cancel`, `expire`, `promote`, `addition`, `flag` or `settings`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// `admin`, `service`, `user`, or `system` for what the rules do by themselves.
    pub by: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantity: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<&'a Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seats: Option<&'a [Name]>,
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub overrides: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revive: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u32>,
    /// Of an addition, or an award's points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<&'a Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenge: Option<&'a Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flag: Option<&'a str>,
    /// An award's reason, or the text of settings up to 4 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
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
