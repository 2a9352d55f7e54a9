//! Holds a history against a ledger that is read once, in order.

use std::collections::HashMap;

use firstcome_api::rules::{Reason, Seq};
use serde_json::Value;

use super::{Line, Observation, Told, replay::Replay};

/// Two readings of one clock, each cut to milliseconds.
const CLOCK_SLACK_MICROS: u64 = 5_000;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the promise \"{promise}\" is broken: {detail}")]
pub struct Violation {
    pub promise: &'static str,
    pub detail: String,
}

pub(super) const ORDER: &str = "order";
pub(super) const NOTHING_LOST: &str = "nothing lost";
pub(super) const NOTHING_TAKEN_BACK: &str = "nothing taken back";
pub(super) const NEVER_OVERSOLD: &str = "never oversold";
pub(super) const LAG_CHANGES_NOTHING: &str = "lag changes nothing";
pub(super) const CHECKABLE: &str = "checkable";

pub(super) fn require(
    holds: bool,
    promise: &'static str,
    detail: impl FnOnce() -> String,
) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { promise, detail: detail() }) }
}

pub struct Checker<'a> {
    history: &'a [Observation],
    by_mark: HashMap<&'a str, usize>,
    /// Answers whose entries have not been read yet.
    by_seq: HashMap<Seq, Vec<usize>>,
    /// Each observation's entry.
    seqs: Vec<Option<Seq>>,
    key_used_by: HashMap<usize, Seq>,
    same_clock: bool,
    replay: Replay<'a>,
    entries: u64,
    violation: Option<Violation>,
}

impl Told {
    fn seq(&self) -> Option<Seq> {
        match self {
            Self::Decided(line) => Some(line.seq),
            Self::Numbered { seq, .. } => Some(*seq),
            _ => None,
        }
    }

    fn is_answer(&self) -> bool {
        !matches!(self, Self::NotAccepted | Self::Unknown)
    }
}

impl<'a> Checker<'a> {
    /// `stored` is the resource as the admin reads it.
    pub fn new(history: &'a [Observation], stored: &'a Value, same_clock: bool) -> Self {
        let (mut by_mark, mut by_seq) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, observation) in history.iter().enumerate() {
            by_mark.extend(observation.mark.as_deref().map(|mark| (mark, index)));
            observation.told.seq().into_iter().for_each(|seq| by_seq.entry(seq).or_default().push(index));
        }
        Self {
            history,
            by_mark,
            by_seq,
            seqs: vec![None; history.len()],
            key_used_by: HashMap::new(),
            same_clock,
            replay: Replay::new(stored),
            entries: 0,
            violation: None,
        }
    }

    pub fn read(&mut self, line: &Line) {
        if self.violation.is_none() && !self.replay.is_beyond_stored(line) {
            self.entries += 1;
            self.violation = self.replay.read(line).and_then(|()| self.match_up(line)).err();
        }
    }

    fn match_up(&mut self, line: &Line) -> Result<(), Violation> {
        let seq = line.seq;
        let request =
            line.request.as_ref().filter(|request| matches!(&*request.kind, "claim" | "addition" | "flag"));
        let mark = request.and_then(|request| {
            request.metadata.as_ref().and_then(|data| data.mark.as_deref()).or(line.user.as_deref())
        });
        for index in self.by_seq.remove(&seq).unwrap_or_default() {
            let observation = &self.history[index];
            let agrees = match &observation.told {
                Told::Decided(answer) => **answer == Line { user: None, request: None, ..line.clone() },
                Told::Numbered { http_status, .. } => *http_status == line.status.http_status(),
                _ => true,
            };
            require(agrees && observation.mark.as_deref() == mark, NOTHING_TAKEN_BACK, || {
                format!("{observation:?}, but the ledger has {line:?}")
            })?;
            if mark.is_none() {
                self.place(index, line)?;
            }
        }
        let Some(mark) = mark else { return Ok(()) };
        let index = self.by_mark.get(mark).copied();
        let index = index.ok_or_else(|| Violation {
            promise: NOTHING_LOST,
            detail: format!("entry {seq} is for {mark}, which nobody sent"),
        })?;
        // These refusals leave the key unused, so a resend is rightly decided again.
        if !matches!(line.reason, Some(Reason::NotOpen | Reason::Paused)) {
            let earlier = self.key_used_by.insert(index, seq);
            require(earlier.is_none(), NOTHING_LOST, || {
                format!("{mark} was decided twice, in entries {earlier:?} and {seq}")
            })?;
        }
        let is_its_entry =
            self.seqs[index].is_none() && self.history[index].told.seq().is_none_or(|told| told == seq);
        if is_its_entry { self.place(index, line) } else { Ok(()) }
    }

    fn place(&mut self, index: usize, line: &Line) -> Result<(), Violation> {
        let observation = &self.history[index];
        self.seqs[index] = Some(line.seq);
        let at = line.at.0.unsigned_abs() * 1000;
        let is_timely = at + CLOCK_SLACK_MICROS >= observation.sent
            && (!observation.told.is_answer() || at <= observation.answered + CLOCK_SLACK_MICROS);
        require(is_timely || !self.same_clock, LAG_CHANGES_NOTHING, || {
            format!("entry {} is judged at {at} µs, outside {observation:?}", line.seq)
        })?;
        require(!matches!(observation.told, Told::NotAccepted), NOTHING_LOST, || {
            format!("entry {} was `not_accepted`: {observation:?}", line.seq)
        })
    }

    /// Returns how many entries were checked.
    pub fn finish(self) -> Result<u64, Violation> {
        self.violation.map_or(Ok(()), Err)?;
        self.replay.finish()?;
        let mut placed = Vec::new();
        for (observation, seq) in self.history.iter().zip(self.seqs) {
            let promise = if observation.told.seq().is_some() { NOTHING_TAKEN_BACK } else { NOTHING_LOST };
            let is_findable = observation.told.is_answer()
                && (observation.mark.is_some() || observation.told.seq().is_some());
            require(seq.is_some() || !is_findable, promise, || format!("the ledger lacks {observation:?}"))?;
            placed.extend(seq.map(|seq| (seq, observation)));
        }
        placed.sort_unstable_by_key(|(seq, _)| *seq);
        let mut last_sent: Option<(Seq, &Observation)> = None;
        for (seq, observation) in placed {
            if let Some((other_seq, other)) = last_sent.filter(|_| observation.told.is_answer()) {
                let detail = || {
                    format!(
                        "entry {seq} was answered before entry {other_seq} was sent: {observation:?}, {other:?}"
                    )
                };
                require(other.sent <= observation.answered, ORDER, detail)?;
            }
            if last_sent.is_none_or(|(_, other)| other.sent < observation.sent) {
                last_sent = Some((seq, observation));
            }
        }
        Ok(self.entries)
    }
}
