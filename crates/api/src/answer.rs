//! The answer to a request, and the claim or solve in it.

use firstcome_rules::{
    Action, Change, Decision, Entry, Name, Reason, ResourceId, Seq, Time,
    contest::{Score, Solve},
    sale::{Claim, ClaimState},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};
use serde_with::skip_serializing_none;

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

#[skip_serializing_none]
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
    pub reason: Option<Reason>,
    /// Its address is `/v1/requests/{request_id}`, for 7 days.
    #[schemars(with = "Option<String>")]
    pub request_id: Option<Id>,
    pub resource: Option<&'a ResourceId>,
    /// The entry's number in the resource's ledger.
    pub seq: Option<Seq>,
    /// When the request reached the log.
    pub at: Option<Time>,
    /// While `queued`: an estimate of the requests before it.
    pub ahead: Option<u64>,
    pub claim: Option<ClaimView<'a>>,
    /// With `user_limit`: the user's latest 20 live claims.
    pub claims: Option<Vec<ClaimView<'a>>>,
    /// With `seat_taken` and `unknown_seat`: which.
    pub seats: Option<&'a [Name]>,
    /// With `challenge_solved`: which.
    pub challenges: Option<&'a [Name]>,
    /// A counter's new value.
    pub value: Option<i64>,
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

#[skip_serializing_none]
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Claim")]
pub struct ClaimView<'a> {
    /// The `seq` of the request that made it.
    pub id: Seq,
    pub user: &'a Name,
    pub state: ClaimState,
    pub quantity: u32,
    /// While it waits: its place, from 1.
    pub position: Option<u64>,
    pub category: Option<&'a Name>,
    pub seats: Option<&'a [Name]>,
    /// The price that it was served at, in minor units.
    pub total: Option<u64>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    #[schemars(with = "Option<Map<String, Value>>")]
    pub metadata: Option<&'a RawValue>,
}

pub(crate) fn raw(json: Option<&str>) -> Option<&RawValue> {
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
#[skip_serializing_none]
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Solve")]
pub struct SolveView<'a> {
    /// The `seq` of the request that made it.
    pub seq: Seq,
    pub at: Time,
    /// Not shown to other users.
    pub user: Option<&'a Name>,
    pub team: &'a Name,
    pub challenge: &'a Name,
    /// Missing for a solve that is not counted.
    pub rank: Option<u64>,
    pub first_blood: Option<bool>,
    /// With any bonus. It falls as others solve a challenge that has a curve.
    pub points: Option<u64>,
    pub mileage: Option<u64>,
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
