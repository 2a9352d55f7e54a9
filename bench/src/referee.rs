//! Gives rivals their best settings, runs the contenders in turn, and judges the result.

use std::time::Duration;

use anyhow::Result;

use crate::{
    measure::{Figures, Shape, alternate},
    report::{
        Report,
        Target::{self, AtMost},
    },
    rivals::Design::{self, LuaAndMysql},
    stage::{Contender, Mode, Race, Stage},
};

/// The figure that a race is judged by, as a cost: less is better.
pub type Cost = fn(&Figures) -> f64;

pub const BY_RATE: Cost = |figures| 1.0 / figures.rate;
pub const BY_P50: Cost = |figures| figures.p50_ms;
pub const BY_P99: Cost = |figures| figures.p99_ms;

pub struct Results(pub Vec<(Contender, Figures)>, Cost);

impl Results {
    fn best(&self, is_wanted: impl Fn(Contender) -> bool) -> Option<&Figures> {
        let wanted = self.0.iter().filter(|(contender, _)| is_wanted(*contender)).map(|(_, figures)| figures);
        wanted.min_by(|one, other| self.1(one).total_cmp(&self.1(other)))
    }

    /// Judges firstcome against the best of `designs`: its rate as a multiple, or its latency as a share.
    pub fn judge(&self, report: &mut Report, what: &str, designs: &[Design], targets: [(Mode, Target); 2]) {
        let rival = self.best(|contender| match contender {
            Contender::Rival(design, _) => designs.contains(&design),
            other => matches!(other, Contender::PipelinedLua(_)),
        });
        let [cluster, embedded] = targets;
        for (mode, target) in [embedded, cluster, (Mode::Joined, cluster.1)] {
            if let Some((ours, rival)) =
                self.best(|contender| contender == Contender::Firstcome(mode)).zip(rival)
            {
                let share = self.1(ours) / self.1(rival);
                report.judge(
                    what,
                    mode,
                    if matches!(target, AtMost(_)) { share } else { 1.0 / share },
                    "x",
                    target,
                );
            }
        }
    }
}

/// Tries larger sizes in short runs until two in a row are worse than the best. One short run can mislead,
/// so the best two then meet again.
pub async fn tuned(
    stage: &Stage,
    race: &Race,
    cost: Cost,
    sized: impl Fn(usize) -> Contender,
) -> Result<Contender> {
    let trial = Race {
        shape: Shape { duration: race.shape.duration.min(Duration::from_secs(1)), ..race.shape },
        ..race.clone()
    };
    let wants_many = race.resources > 1 || matches!(sized(1), Contender::Rival(LuaAndMysql, _));
    let sizes: &[usize] = if wants_many { &[16, 32, 64, 128, 256] } else { &[1, 2, 4, 8, 16, 32] };
    if race.shape.connections == 1 {
        return Ok(sized(1));
    }
    let run = async |&size: &usize| Ok(cost(&stage.run(sized(size), &trial).await?));
    let mut ranking: Vec<(f64, usize)> = Vec::new();
    for size in sizes {
        ranking.push((run(size).await?, *size));
        ranking.sort_by(|one, other| one.0.total_cmp(&other.0));
        if *size >= 4 * ranking[0].1 {
            break;
        }
    }
    let finalists = [ranking[0].1, ranking[1].1];
    let costs = alternate(stage.rounds, &finalists, |&cost| cost, run).await?;
    Ok(sized(finalists[usize::from(costs[1] < costs[0])]))
}

pub async fn compare(
    stage: &Stage,
    report: &Report,
    title: &str,
    race: &Race,
    mut contenders: Vec<Contender>,
    cost: Cost,
) -> Result<Results> {
    contenders.splice(..0, stage.racing_modes.iter().map(|&mode| Contender::Firstcome(mode)));
    let figures =
        alternate(stage.rounds, &contenders, cost, async |&contender| stage.run(contender, race).await)
            .await?;
    report.table(title, contenders.iter().zip(&figures));
    Ok(Results(contenders.into_iter().zip(figures).collect(), cost))
}

pub async fn race(
    stage: &Stage,
    report: &Report,
    title: &str,
    race: &Race,
    designs: &[Design],
    cost: Cost,
) -> Result<Results> {
    let mut rivals = Vec::new();
    for &design in designs {
        rivals.push(tuned(stage, race, cost, |pool| Contender::Rival(design, pool)).await?);
    }
    compare(stage, report, title, race, rivals, cost).await
}
