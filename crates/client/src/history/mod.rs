//! What clients sent, what they were told and when, held against the ledger and the stored state.
//!
//! The checker knows only the JSON, and shares no code with the rules, so it does not share their mistakes.

mod checker;
mod recorder;
mod replay;

use std::{
    sync::LazyLock,
    time::{Instant, SystemTime},
};

use firstcome_api::{
    answer::Status,
    rules::{Reason, Seq, Time, sale::ClaimState},
};
use serde::Deserialize;

pub use checker::{Checker, Violation};
pub use recorder::{Recorder, Sending};

use crate::{Client, Error};

/// Microseconds since 1970, on a clock that never steps.
pub fn now_micros() -> u64 {
    static START: LazyLock<(Instant, u64)> = LazyLock::new(|| {
        (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64))
    });
    START.1 + START.0.elapsed().as_micros() as u64
}

/// One request, with all its resends under one idempotency key.
#[derive(Clone, Debug)]
pub struct Observation {
    /// Tells it from all others in the ledger: its `metadata.mark`, or else its user. A step of a claim
    /// has none, and is known only by the `seq` of its answer.
    pub mark: Option<String>,
    /// The first attempt's start and the last one's end, in microseconds.
    pub sent: u64,
    pub answered: u64,
    pub told: Told,
}

#[derive(Clone, Debug)]
pub enum Told {
    Decided(Box<Line>),
    /// From a load driver that reads no more of an answer.
    Numbered {
        seq: Seq,
        http_status: u16,
    },
    Queued,
    /// Every attempt was refused before the log.
    NotAccepted,
    Unknown,
}

/// An answer, or a ledger item.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Line {
    pub status: Status,
    pub reason: Option<Reason>,
    pub seq: Seq,
    pub at: Time,
    pub claim: Option<ClaimLine>,
    pub value: Option<i64>,
    pub solve: Option<SolveLine>,
    /// The rest is only in the ledger.
    pub user: Option<String>,
    pub request: Option<RequestLine>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ClaimLine {
    pub id: Seq,
    pub state: ClaimState,
    pub quantity: u64,
    pub position: Option<u64>,
    #[serde(default)]
    pub seats: Vec<String>,
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SolveLine {
    pub team: String,
    pub challenge: String,
    pub rank: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct RequestLine {
    #[serde(rename = "type")]
    pub kind: String,
    pub amount: Option<i64>,
    pub metadata: Option<Marked>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Marked {
    pub mark: Option<String>,
}

/// Checks one resource of a service at rest. Its settings must not have changed since it was made, and
/// `same_clock` says whether the log's clock is this machine's. Returns how many entries its ledger has.
pub async fn check(
    admin: &Client,
    resource: &str,
    history: &[Observation],
    same_clock: bool,
) -> Result<Result<u64, Violation>, Error> {
    let path = format!("/v1/resources/{resource}");
    let stored: serde_json::Value = admin.get(&path).await?;
    let mut checker = Checker::new(history, &stored, same_clock);
    admin.for_each(&format!("{path}/ledger"), |line| checker.read(&line)).await?;
    Ok(checker.finish())
}
