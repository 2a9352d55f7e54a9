use std::collections::BTreeMap;

use firstcome_rules::{
    Name, Time,
    contest::{Board, Contest},
    settings::{Challenge, Limit},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::Role;

/// Every read of a contest goes through this, so a freeze holds on all of them.
pub fn board_for<'a>(contest: &'a Contest, role: &Role) -> Board<'a> {
    if role.is_admin() { contest.whole_board() } else { contest.public_board() }
}

/// It never has the flags, which only the settings show.
#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ChallengeStatus")]
pub struct ChallengeView<'a> {
    id: &'a Name,
    title: Option<&'a str>,
    /// Hidden while the challenge is locked for the reader.
    description: Option<&'a str>,
    category: Option<&'a Name>,
    /// What it was worth at the start.
    points: u64,
    /// What every solver has now.
    value: u64,
    mileage: u64,
    solves: u64,
    /// The team.
    first_blood: Option<&'a Name>,
    max_attempts: Limit,
    requires: &'a [Name],
    opens_at: Option<Time>,
    paused: bool,
    /// For a user token: whether its team has solved it.
    solved: Option<bool>,
    /// For a user token.
    locked: Option<bool>,
    /// For a user token: its team's wrong flags.
    attempts: Option<u64>,
}

impl<'a> ChallengeView<'a> {
    pub fn new(contest: &'a Contest, challenge: &'a Challenge, role: &Role) -> Self {
        let (board, team) = (board_for(contest, role), role.token().map(|token| token.team()));
        let (solves, locked) =
            (board.solve_count(challenge), team.map(|team| contest.is_locked(team, challenge)));
        let is_readable = role.is_staff() || !locked.unwrap_or(!challenge.requires.is_empty());
        Self {
            id: &challenge.id,
            title: challenge.title.as_deref(),
            description: challenge.description.as_deref().filter(|_| is_readable),
            category: challenge.category.as_ref(),
            points: challenge.points,
            value: challenge.value(solves),
            mileage: challenge.mileage,
            solves,
            first_blood: board.first_blood(challenge),
            max_attempts: challenge.max_attempts,
            requires: &challenge.requires,
            opens_at: challenge.opens_at,
            paused: challenge.paused,
            solved: team.map(|team| contest.has_solved(team, &challenge.id)),
            locked,
            attempts: team.map(|team| contest.wrong_flags(team, &challenge.id)),
        }
    }
}

/// CTFtime can read this.
#[derive(Serialize, JsonSchema)]
pub struct Scoreboard<'a> {
    pub standings: Vec<StandingView<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Standing")]
pub struct StandingView<'a> {
    pub pos: u64,
    pub team: &'a Name,
    pub score: i64,
    pub mileage: u64,
    pub solves: u64,
}

impl<'a> Scoreboard<'a> {
    pub fn new(board: Board<'a>, limit: usize) -> Self {
        let standings = (1..).zip(board.standings()).take(limit).map(|(pos, standing)| StandingView {
            pos,
            team: standing.team,
            score: standing.score,
            mileage: standing.mileage,
            solves: standing.solves,
        });
        Self { standings: standings.collect() }
    }
}

/// How the ten best teams' scores grew, at today's values.
#[derive(Serialize, JsonSchema)]
pub struct Timeline<'a> {
    teams: Vec<TeamTimeline<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct TeamTimeline<'a> {
    team: &'a Name,
    steps: Vec<ScoreStep>,
}

#[derive(Serialize, JsonSchema)]
struct ScoreStep {
    at: Time,
    score: i64,
}

impl<'a> Timeline<'a> {
    pub fn new(board: Board<'a>) -> Self {
        let best: Vec<_> = board.standings().iter().take(10).map(|standing| standing.team).collect();
        let solves = board.solves_after(0).filter(|solve| best.contains(&&solve.team));
        let solves = solves.filter_map(|solve| {
            Some((solve.seq, (&solve.team, solve.at, board.score_of(solve)?.points as i64)))
        });
        let gains: BTreeMap<_, _> = solves
            .chain(board.awards().map(|award| (award.seq, (&award.team, award.at, award.points))))
            .collect();
        let timeline = |&team| {
            let steps = gains.values().filter(|gain| gain.0 == team).scan(0, |score, &(_, at, points)| {
                *score += points;
                Some(ScoreStep { at, score: *score })
            });
            TeamTimeline { team, steps: steps.collect() }
        };
        Self { teams: best.iter().map(timeline).collect() }
    }
}
