//! Judges flags, and what happens to a solve afterwards.

use super::{Contest, Solve};
use crate::{
    Change, Decision, Head, Problem, Reason, Seq, Time,
    entry::{Missing, Verdict},
    request::FlagRequest,
    settings::Challenge,
};

impl Contest {
    pub(crate) fn judge_flag(&self, request: &FlagRequest, shut: Option<Reason>, next: Head) -> Verdict {
        let FlagRequest { user, team, challenge: id, flag, .. } = request;
        if let Some(reason) = shut.or(self.banned.contains(team).then_some(Reason::Banned)) {
            return Verdict::refuse(reason);
        }
        let Some((challenge, flags)) = self.challenge(id).filter(|(challenge, _)| challenge.is_open(next.at))
        else {
            return Verdict::refuse(Reason::UnknownChallenge);
        };
        let recent = self
            .teams
            .get(team)
            .map_or(&[][..], |times| &times[times.partition_point(|&at| at <= next.at.minus_seconds(60))..]);
        if let Some(reason) = self.bar(request, challenge, recent) {
            return Verdict::refuse(reason);
        }
        if !flags.accept(flag) {
            let count = self.wrong_flags(team, id) + 1;
            let mut changes = vec![Change::WrongFlags { team: team.clone(), challenge: id.clone(), count }];
            if self.settings.wrong_per_minute.0.is_some() {
                changes.push(Change::RecentWrongFlags {
                    team: team.clone(),
                    times: [recent, &[next.at]].concat(),
                });
            }
            return Verdict { changes, ..Verdict::refuse(Reason::WrongFlag) };
        }

        let counts = self.counts(team);
        let solves = self.whole_board().solve_count(challenge) + u64::from(counts);
        let score = self.score(challenge, solves, counts.then_some(solves));
        let solve = Solve {
            seq: next.seq,
            at: next.at,
            user: user.clone(),
            team: team.clone(),
            challenge: id.clone(),
            revoked: false,
            withheld: self.settings.is_frozen(next.at),
        };
        let decision = Decision::Solved { score, announce: counts && challenge.announce };
        Verdict { decision, changes: vec![Change::Solve(solve)] }
    }

    /// Why the flag is not even looked at.
    fn bar(&self, request: &FlagRequest, challenge: &Challenge, recent: &[Time]) -> Option<Reason> {
        let team = &request.team;
        Some(if challenge.paused {
            Reason::Paused
        } else if self.has_solved(team, &challenge.id) {
            Reason::AlreadySolved
        } else if self.is_locked(team, challenge) {
            Reason::Locked
        } else if !challenge.max_attempts.allows(self.wrong_flags(team, &challenge.id) + 1) {
            Reason::AttemptsUsed
        } else if !self.settings.wrong_per_minute.allows(recent.len() as u64 + 1) {
            Reason::TooManyAttempts
        } else {
            return None;
        })
    }

    pub(crate) fn judge_revoke(&self, seq: Seq) -> Result<Verdict, Problem> {
        let solve = self.solve(seq).ok_or(Problem::NotFound(Missing::Solve))?;
        Ok(Verdict::accept(vec![Change::Solve(Solve { revoked: true, withheld: false, ..solve.clone() })]))
    }

    pub(crate) fn judge_announcement(&self, seq: Seq) -> Result<Verdict, Problem> {
        let solve = self.solve(seq).ok_or(Problem::NotFound(Missing::Solve))?;
        let wanted = self.challenge(&solve.challenge).is_some_and(|(challenge, _)| challenge.announce);
        let score = self.public_board().score_of(solve);
        let decision = score.map_or(Decision::Accepted, |score| Decision::Solved { score, announce: wanted });
        Ok(Verdict { decision, changes: vec![Change::Solve(Solve { withheld: false, ..solve.clone() })] })
    }
}
