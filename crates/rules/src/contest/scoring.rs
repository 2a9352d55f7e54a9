//! Values, ranks and standings, as they follow from the solves.

use std::cmp::Reverse;

use super::{Award, Contest, Counted, Score, Solve};
use crate::{
    Name, Seq, Time,
    settings::{Challenge, Curve},
};

/// A contest as it stood before some time.
#[derive(Clone, Copy)]
pub struct Board<'a> {
    contest: &'a Contest,
    before: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Standing<'a> {
    pub team: &'a Name,
    pub score: i64,
    pub mileage: u64,
    pub solves: u64,
    /// The entry in which it last gained or lost points.
    last_scored: Option<Seq>,
}

impl Challenge {
    /// What every solver has, once there are `solves` counted ones.
    pub fn value(&self, solves: u64) -> u64 {
        let (paid, decay) = (solves.saturating_sub(self.free_solves), self.decay.unwrap_or(1));
        let value = match self.curve {
            Curve::Static => self.points,
            Curve::Linear => self.points.saturating_sub(decay.saturating_mul(paid)),
            Curve::Parabolic => {
                // CTFd's order of operations, so that the rounding agrees with it.
                let [points, minimum, decay, paid] =
                    [self.points, self.minimum, decay, paid].map(|number| number as f64);
                ((minimum - points) / (decay * decay) * (paid * paid) + points).ceil() as u64
            }
        };
        value.max(self.minimum)
    }
}

fn with_bonus(base: u64, percents: &[u64], rank: Option<u64>) -> u64 {
    let percent = rank.and_then(|rank| percents.get(rank as usize - 1));
    percent.map_or(base, |percent| base + (base * percent).div_ceil(100))
}

impl Contest {
    pub fn whole_board(&self) -> Board<'_> {
        Board { contest: self, before: Time::MAX }
    }

    /// What everyone but the admin sees.
    pub fn public_board(&self) -> Board<'_> {
        Board { contest: self, before: self.settings.freeze_at.unwrap_or(Time::MAX) }
    }

    pub(super) fn score(&self, challenge: &Challenge, solves: u64, rank: Option<u64>) -> Score {
        self.score_at_value(challenge, challenge.value(solves), rank)
    }

    fn score_at_value(&self, challenge: &Challenge, value: u64, rank: Option<u64>) -> Score {
        let bonus = &self.settings.blood_bonus;
        Score {
            rank,
            points: with_bonus(value, &bonus.points_percent, rank),
            mileage: with_bonus(challenge.mileage, &bonus.mileage_percent, rank),
        }
    }
}

impl<'a> Board<'a> {
    fn counted(self, challenge: &Challenge) -> &'a [Counted] {
        let all = self.contest.tallies.get(&challenge.id).map_or(&[][..], |tally| &tally.counted);
        &all[..all.partition_point(|solve| solve.at < self.before)]
    }

    pub fn solve_count(self, challenge: &Challenge) -> u64 {
        self.counted(challenge).len() as u64
    }

    pub fn first_blood(self, challenge: &Challenge) -> Option<&'a Name> {
        self.contest.teams.get_index(self.counted(challenge).first()?.team).map(|(team, _)| team)
    }

    /// `None` for a solve that is not counted.
    pub fn score_of(self, solve: &Solve) -> Option<Score> {
        let (challenge, _) = self.contest.challenge(&solve.challenge)?;
        let counted = self.counted(challenge);
        let place = counted.binary_search_by_key(&solve.seq, |counted| counted.seq).ok()?;
        Some(self.contest.score(challenge, counted.len() as u64, Some(place as u64 + 1)))
    }

    /// Uncounted ones too.
    pub fn solves_after(self, seq: Seq) -> impl Iterator<Item = &'a Solve> {
        let solves = &self.contest.solves;
        solves[solves.partition_point(|solve| solve.seq <= seq)..]
            .iter()
            .take_while(move |solve| solve.at < self.before)
    }

    /// The counted ones.
    pub fn awards(self) -> impl Iterator<Item = &'a Award> {
        self.contest
            .awards
            .iter()
            .filter(move |award| award.at < self.before && self.contest.counts(&award.team))
    }

    /// Teams with a counted solve or award, best first. A tie goes to whoever scored last earlier.
    pub fn standings(self) -> Vec<Standing<'a>> {
        let teams = &self.contest.teams;
        let mut standings: Vec<_> = teams
            .keys()
            .map(|team| Standing { team, score: 0, mileage: 0, solves: 0, last_scored: None })
            .collect();
        for challenge in self.contest.settings.challenges.iter() {
            let counted = self.counted(challenge);
            let value = challenge.value(counted.len() as u64);
            for (rank, solve) in (1..).zip(counted) {
                let score = self.contest.score_at_value(challenge, value, Some(rank));
                let standing = &mut standings[solve.team];
                standing.add(score.points as i64, solve.seq);
                standing.mileage += score.mileage;
                standing.solves += 1;
            }
        }
        for award in self.awards() {
            if let Some(team) = teams.get_index_of(&award.team) {
                standings[team].add(award.points, award.seq);
            }
        }
        standings.retain(|standing| standing.solves > 0 || standing.last_scored.is_some());
        standings.sort_unstable_by_key(|standing| {
            (Reverse(standing.score), standing.last_scored.unwrap_or(Seq::MAX), standing.team)
        });
        standings
    }
}

impl Standing<'_> {
    fn add(&mut self, points: i64, seq: Seq) {
        if points != 0 {
            self.score = self.score.saturating_add(points);
            self.last_scored = self.last_scored.max(Some(seq));
        }
    }
}
