//! What is measured: `races` against rivals, `kinds` against our own stock claims, and the rest against limits.

mod growth;
mod kinds;
mod pauses;
mod races;
mod scale;
mod waitlist;

use anyhow::Result;

use crate::{
    measure::Shape,
    report::Report,
    stage::{Mode, Race, Stage, send},
};

const CONNECTIONS: usize = 1_000;
/// More than any run can claim.
const PLENTY: u64 = 1_000_000_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scenario {
    /// One resource, all win
    Hot,
    /// The same, driven by wrk
    Wrk,
    /// The same, at a fixed arrival rate
    Paced,
    /// 1,000 units, the rest refused
    SoldOut,
    /// The same, by /batch
    Batch,
    /// 1,000 resources at once
    Many,
    /// A crowd at one instant, for a waitlist and for first blood
    Instant,
    /// One client on an idle system
    Alone,
    /// Seats, flags, additions, confirms, polls, tokens and streams against stock claims
    Kinds,
    /// A long waitlist against a short one
    Waitlist,
    /// Mass expiry, a move, and takeovers
    Pauses,
    /// Ten million requests on a sold-out resource
    Marathon,
    /// An idle server with many stored resources
    Idle,
    /// Import, export, verify and lists on ten times the data
    Scale,
}

impl Scenario {
    pub async fn run(self, stage: &Stage, report: &mut Report) -> Result<()> {
        match self {
            Self::Hot => races::hot(stage, report).await,
            Self::Wrk => races::wrk(stage, report).await,
            Self::Paced => races::paced(stage, report).await,
            Self::SoldOut => races::sold_out(stage, report).await,
            Self::Batch => races::batch(stage, report).await,
            Self::Many => races::many(stage, report).await,
            Self::Instant => races::instant(stage, report).await,
            Self::Alone => races::alone(stage, report).await,
            Self::Kinds => kinds::against_claims(stage, report).await,
            Self::Waitlist => waitlist::long_against_short(stage, report).await,
            Self::Pauses => pauses::all(stage, report).await,
            Self::Marathon => growth::marathon(stage, report).await,
            Self::Idle => growth::idle(stage, report).await,
            Self::Scale => scale::tenfold(stage, report).await,
        }
    }
}

/// A broker that has just started is still compiling itself, and does so again for its first few topics.
pub async fn warm_up(stage: &Stage) -> Result<()> {
    if stage.racing_modes != [Mode::Embedded] {
        let race = Race::stock(16, PLENTY, Shape::flat(8, stage.duration * 4));
        for _ in 0..2 * stage.rounds {
            let deployment = stage.deploy_with(Mode::Cluster, race.resources, &race.settings).await?;
            send(&deployment, race.shape, race.work.clone(), 0).await?;
        }
    }
    Ok(())
}
