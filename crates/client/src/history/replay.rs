//! Follows a ledger's decisions naively: who has what, and whether time was judged as recorded.

use std::collections::{HashMap, HashSet};

use firstcome_api::{
    answer::Status,
    rules::{Reason, Seq, Time, sale::ClaimState},
};
use serde_json::Value;

use super::{
    ClaimLine, Line, Violation,
    checker::{CHECKABLE, LAG_CHANGES_NOTHING, NEVER_OVERSOLD, require},
};

pub(super) struct Replay<'a> {
    stored: &'a Value,
    last: Option<(Seq, Time)>,
    claims: HashMap<Seq, ClaimLine>,
    taken_seats: HashSet<String>,
    /// Held units, confirmed units and waiting claims.
    counts: [i64; 3],
    value: Option<i64>,
    solvers: HashMap<String, HashSet<String>>,
}

impl<'a> Replay<'a> {
    pub fn new(stored: &'a Value) -> Self {
        let value = stored["initial"].as_i64();
        Self {
            stored,
            last: None,
            claims: HashMap::new(),
            taken_seats: HashSet::new(),
            counts: [0; 3],
            value,
            solvers: HashMap::new(),
        }
    }

    /// Holds may go on lapsing after the stored state was read.
    pub fn is_beyond_stored(&self, line: &Line) -> bool {
        self.stored["seq"].as_u64() < Some(line.seq)
    }

    pub fn read(&mut self, line: &Line) -> Result<(), Violation> {
        let &Line { seq, at, .. } = line;
        if let Some((last_seq, last_at)) = self.last.replace((seq, at)) {
            require(seq == last_seq + 1, CHECKABLE, || format!("entry {seq} follows entry {last_seq}"))?;
            require(at >= last_at, LAG_CHANGES_NOTHING, || format!("time goes back at entry {seq}"))?;
        }
        let kind = line.request.as_ref().map_or("", |request| &request.kind);
        if matches!(kind, "claim" | "addition" | "flag") && self.stored["categories"].is_null() {
            let time = |field: &str| self.stored[field].as_str().and_then(|text| text.parse::<Time>().ok());
            let (is_early, is_late) = (
                time("opens_at").is_some_and(|opens| at < opens),
                time("closes_at").is_some_and(|closes| at >= closes),
            );
            let agrees = (is_early, is_late)
                == (line.reason == Some(Reason::NotOpen), line.reason == Some(Reason::Closed));
            require(agrees, LAG_CHANGES_NOTHING, || format!("opening times do not give {line:?}"))?;
        }
        if let Some(claim) = &line.claim {
            self.read_claim(line, kind, claim)?;
        }
        if let Some(value) = line.value {
            let expected = self
                .value
                .replace(value)
                .zip(line.request.as_ref().and_then(|request| request.amount))
                .map(|(old, amount)| old + amount);
            require(expected == Some(value), CHECKABLE, || {
                format!("entry {seq} has value {value}, not {expected:?}")
            })?;
            let in_range = self.stored["min"].as_i64() <= Some(value)
                && self.stored["max"].as_i64().is_none_or(|max| value <= max);
            require(in_range, NEVER_OVERSOLD, || format!("entry {seq} takes the counter to {value}"))?;
        }
        if let Some(solve) = line.solve.as_ref().filter(|_| kind == "flag") {
            let solvers = self.solvers.entry(solve.challenge.clone()).or_default();
            let is_new = solvers.insert(solve.team.clone()) && solve.rank == Some(solvers.len() as u64);
            require(is_new, NEVER_OVERSOLD, || format!("entry {seq} repeats a solve or a rank: {solve:?}"))?;
        }
        Ok(())
    }

    fn read_claim(&mut self, line: &Line, kind: &str, claim: &ClaimLine) -> Result<(), Violation> {
        let old = self.claims.insert(claim.id, claim.clone());
        let expiry = old.as_ref().and_then(|old| old.expires_at);
        let lapsed_early = (kind == "expire" || line.reason == Some(Reason::HoldExpired))
            && expiry.is_none_or(|expiry| line.at < expiry);
        require(!lapsed_early, LAG_CHANGES_NOTHING, || {
            format!("a hold until {expiry:?} had lapsed in {line:?}")
        })?;
        let is_untouched =
            old.as_ref().is_some_and(|old| ClaimLine { position: None, ..old.clone() } == *claim);
        require(line.status != Status::Rejected || is_untouched, CHECKABLE, || {
            format!("a refusal changed a claim: {line:?}")
        })?;

        for (claim, sign) in old.iter().map(|old| (old, -1)).chain([(claim, 1)]) {
            match claim.state {
                ClaimState::Held => self.counts[0] += sign * claim.quantity as i64,
                ClaimState::Confirmed => self.counts[1] += sign * claim.quantity as i64,
                ClaimState::Waiting => self.counts[2] += sign,
                ClaimState::Cancelled | ClaimState::Expired => continue,
            }
            for seat in &claim.seats {
                let is_sound = if sign > 0 {
                    self.taken_seats.insert(seat.clone())
                } else {
                    self.taken_seats.remove(seat)
                };
                require(is_sound, NEVER_OVERSOLD, || {
                    format!("entry {} gives seat {seat} a second owner", line.seq)
                })?;
            }
        }
        let [held, confirmed, waiting] = self.counts;
        let within = |limit: &Value, count| limit.as_i64().is_none_or(|limit| count <= limit);
        let fits = within(&self.stored["capacity"], held + confirmed)
            && within(&self.stored["waitlist"]["limit"], waiting);
        require(fits, NEVER_OVERSOLD, || {
            format!("after entry {}, {} units are taken and {waiting} wait", line.seq, held + confirmed)
        })
    }

    pub fn finish(&self) -> Result<(), Violation> {
        let [held, confirmed, waiting] = self.counts;
        let solves = self.solvers.values().map(HashSet::len).sum::<usize>() as i64;
        let (last, value) = (self.last.map_or(0, |(seq, _)| seq as i64), self.value.unwrap_or(0));
        for (field, replayed) in [
            ("seq", last),
            ("held", held),
            ("confirmed", confirmed),
            ("waiting", waiting),
            ("value", value),
            ("solves", solves),
        ] {
            let stored = self.stored[field].as_i64().unwrap_or(0);
            require(stored == replayed, CHECKABLE, || {
                format!("`{field}` is stored as {stored}, but the ledger gives {replayed}")
            })?;
        }
        Ok(())
    }
}
