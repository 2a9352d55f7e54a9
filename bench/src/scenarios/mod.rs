//! What is measured: `races` against rivals, `kinds` against our own stock claims, and `growth`.

mod growth;
mod kinds;
mod pauses;
mod races;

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
            Self::Waitlist => kinds::waitlist(stage, report).await,
            Self::Pauses => pauses::all(stage, report).await,
            Self::Marathon => growth::marathon(stage, report).await,
            Self::Idle => growth::idle(stage, report).await,
            Self::Scale => growth::scale(stage, report).await,
        }
    }
}

/// A broker that has just started is still compiling itself.
pub async fn warm_up(stage: &Stage) -> Result<()> {
    if stage.racing_modes != [Mode::Embedded] {
        let race = Race::stock(4, PLENTY, Shape::flat(8, stage.duration * 3));
        send(
            &stage.deploy_with(Mode::Cluster, race.resources, &race.settings).await?,
            race.shape,
            race.work,
            0,
        )
        .await?;
    }
    Ok(())
}
