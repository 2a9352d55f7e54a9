//! `contest`: flag submission.
//!
//! Solves are the only stored truth. A solve appends to its challenge's list; values, ranks and
//! scores are worked out from those lists when someone reads them (`scoring`).

mod flags;
mod judge;
mod scoring;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexMap;
use minicbor::{Decode, Encode};

pub(crate) use flags::Flags;
pub use scoring::{Board, Standing};

use crate::{
    Action, Change, Invalid, Name, Seq, Time,
    resource::misfit,
    settings::{Challenge, ContestSettings},
};

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Solve {
    #[n(0)] pub seq: Seq,
    #[n(1)] pub at: Time,
    #[n(2)] pub user: Name,
    #[n(3)] pub team: Name,
    #[n(4)] pub challenge: Name,
    #[n(5)] pub revoked: bool,
    /// Made during a freeze that has not been lifted.
    #[n(6)] pub withheld: bool,
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Award {
    #[n(0)] pub seq: Seq,
    #[n(1)] pub at: Time,
    #[n(2)] pub team: Name,
    #[n(3)] pub points: i64,
    #[n(4)] pub reason: Option<String>,
}

/// What a solve is worth, bonuses included.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Score {
    /// `None` for a solve that is not counted.
    #[n(0)] pub rank: Option<u64>,
    #[n(1)] pub points: u64,
    #[n(2)] pub mileage: u64,
}

#[derive(Default)]
pub struct Contest {
    settings: ContestSettings,
    /// In the order of `settings.challenges`.
    flags: IndexMap<Name, Flags, RandomState>,
    banned: HashSet<Name>,
    hidden: HashSet<Name>,
    /// In order of `seq`, as are `awards`.
    solves: Vec<Solve>,
    awards: Vec<Award>,
    withheld: BTreeSet<Seq>,
    /// Each team's recent wrong flags. A team's index here stands for it elsewhere.
    teams: IndexMap<Name, Vec<Time>, RandomState>,
    /// Kept for removed challenges too, which count again if they are put back.
    tallies: HashMap<Name, Tally>,
}

#[derive(Default)]
struct Tally {
    counted: Vec<Counted>,
    solved_by: HashSet<usize>,
    wrong_flags: HashMap<usize, u64>,
}

struct Counted {
    team: usize,
    seq: Seq,
    at: Time,
}

impl Contest {
    pub fn settings(&self) -> &ContestSettings {
        &self.settings
    }

    pub(crate) fn solves(&self) -> &[Solve] {
        &self.solves
    }

    pub fn has_solved(&self, team: &Name, challenge: &Name) -> bool {
        self.tally_for(team, challenge).is_some_and(|(tally, team)| tally.solved_by.contains(&team))
    }

    pub fn wrong_flags(&self, team: &Name, challenge: &Name) -> u64 {
        self.tally_for(team, challenge)
            .and_then(|(tally, team)| tally.wrong_flags.get(&team).copied())
            .unwrap_or(0)
    }

    pub fn is_locked(&self, team: &Name, challenge: &Challenge) -> bool {
        !challenge.requires.iter().all(|required| self.has_solved(team, required))
    }

    pub(crate) fn has_solves(&self) -> bool {
        self.flags.keys().any(|challenge| self.is_solved(challenge))
    }

    pub(crate) fn solved_but_missing_from(&self, settings: &ContestSettings) -> Vec<Name> {
        let kept: HashSet<_> = settings.challenges.iter().map(|challenge| &challenge.id).collect();
        self.flags.keys().filter(|id| !kept.contains(id) && self.is_solved(id)).cloned().collect()
    }

    /// The first withheld solve that the freeze no longer covers.
    pub(crate) fn due(&self) -> Option<Action> {
        let solve = self.solve(*self.withheld.first()?)?;
        (!self.settings.is_frozen(solve.at)).then_some(Action::Announce { solve: solve.seq })
    }

    fn is_solved(&self, challenge: &Name) -> bool {
        self.tallies.get(challenge).is_some_and(|tally| !tally.solved_by.is_empty())
    }

    fn tally_for(&self, team: &Name, challenge: &Name) -> Option<(&Tally, usize)> {
        self.tallies.get(challenge).zip(self.teams.get_index_of(team))
    }

    pub fn is_open(&self, id: &Name, at: Time) -> bool {
        self.challenge(id).is_some_and(|(challenge, _)| challenge.is_open(at))
    }

    fn challenge(&self, id: &Name) -> Option<(&Challenge, &Flags)> {
        self.flags.get_full(id).map(|(index, _, flags)| (&self.settings.challenges[index], flags))
    }

    fn solve(&self, seq: Seq) -> Option<&Solve> {
        self.solves.binary_search_by_key(&seq, |solve| solve.seq).ok().map(|index| &self.solves[index])
    }

    fn counts(&self, team: &Name) -> bool {
        !self.banned.contains(team) && !self.hidden.contains(team)
    }

    fn enrol(&mut self, team: &Name) -> usize {
        self.teams.get_index_of(team).unwrap_or_else(|| self.teams.insert_full(team.clone(), Vec::new()).0)
    }

    pub(crate) fn configure(mut self: Box<Self>, settings: ContestSettings) -> Result<Box<Self>, Invalid> {
        self.flags = (settings.challenges.iter())
            .map(|challenge| Ok((challenge.id.clone(), Flags::compile(&challenge.flags)?)))
            .collect::<Result<_, Invalid>>()?;
        if settings.banned != self.settings.banned || settings.hidden != self.settings.hidden {
            self.banned = settings.banned.iter().cloned().collect();
            self.hidden = settings.hidden.iter().cloned().collect();
            self.recount();
        }
        self.settings = settings;
        Ok(self)
    }

    pub(crate) fn apply(&mut self, change: &Change) -> Result<(), Invalid> {
        match change {
            Change::Solve(solve) => self.put_solve(solve)?,
            Change::Award(award) => {
                self.enrol(&award.team);
                self.awards.push(award.clone());
            }
            Change::WrongFlags { team, challenge, count } => {
                let team = self.enrol(team);
                self.tallies.entry(challenge.clone()).or_default().wrong_flags.insert(team, *count);
            }
            Change::RecentWrongFlags { team, times } => {
                let team = self.enrol(team);
                self.teams[team].clone_from(times);
            }
            _ => return Err(misfit()),
        }
        Ok(())
    }

    fn put_solve(&mut self, solve: &Solve) -> Result<(), Invalid> {
        if solve.withheld {
            self.withheld.insert(solve.seq);
        } else {
            self.withheld.remove(&solve.seq);
        }
        match self.solves.binary_search_by_key(&solve.seq, |solve| solve.seq) {
            Ok(index) => {
                if std::mem::replace(&mut self.solves[index], solve.clone()).revoked != solve.revoked {
                    self.recount();
                }
            }
            Err(index) if index == self.solves.len() => {
                self.solves.push(solve.clone());
                self.count(solve);
            }
            Err(_) => return Err(misfit()),
        }
        Ok(())
    }

    fn count(&mut self, solve: &Solve) {
        if solve.revoked {
            return;
        }
        let (team, counts) = (self.enrol(&solve.team), self.counts(&solve.team));
        let tally = self.tallies.entry(solve.challenge.clone()).or_default();
        tally.solved_by.insert(team);
        if counts {
            tally.counted.push(Counted { team, seq: solve.seq, at: solve.at });
        }
    }

    fn recount(&mut self) {
        for tally in self.tallies.values_mut() {
            tally.counted.clear();
            tally.solved_by.clear();
        }
        let solves = std::mem::take(&mut self.solves);
        solves.iter().for_each(|solve| self.count(solve));
        self.solves = solves;
    }
}
