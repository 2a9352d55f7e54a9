//! firstcome and its rivals on the same work.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use firstcome_client::load::Pace;
use firstcome_testbed::{SERVICE_KEY, Server, checkout};
use serde_json::json;

use super::{CONNECTIONS, PLENTY};
use crate::{
    measure::{Figures, Shape, alternate},
    report::{
        Report,
        Target::{self, AtLeast, AtMost},
        chart,
    },
    rivals::Design::{self, Conditional, ForUpdate, Lua, LuaAndMysql},
    stage::{
        Contender,
        Mode::{self, Cluster, Embedded},
        Race, Stage,
    },
    work::{FLAG, RESOURCE, Work},
};

/// The figure that a race is judged by, as a cost: less is better.
type Cost = fn(&Figures) -> f64;

const BY_RATE: Cost = |figures| 1.0 / figures.rate;
const BY_P50: Cost = |figures| figures.p50_ms;
const BY_P99: Cost = |figures| figures.p99_ms;

struct Results(Vec<(Contender, Figures)>, Cost);

impl Results {
    fn best(&self, is_wanted: impl Fn(Contender) -> bool) -> Option<&Figures> {
        let wanted = self.0.iter().filter(|(contender, _)| is_wanted(*contender)).map(|(_, figures)| figures);
        wanted.min_by(|one, other| self.1(one).total_cmp(&self.1(other)))
    }

    /// Judges firstcome against the best of `designs`: its rate as a multiple, or its latency as a share.
    fn judge(&self, report: &mut Report, what: &str, designs: &[Design], targets: [(Mode, Target); 2]) {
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

/// Tries larger sizes in short runs until two in a row are worse than the best.
async fn tuned(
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
    let (mut best, mut worse) = ((f64::INFINITY, sizes[0]), 0);
    for &size in sizes.iter().take(if race.shape.connections == 1 { 1 } else { sizes.len() }) {
        let cost = cost(&stage.run(sized(size), &trial).await?);
        (best, worse) = if cost < best.0 { ((cost, size), 0) } else { (best, worse + 1) };
        if worse == 2 {
            break;
        }
    }
    Ok(sized(best.1))
}

async fn compare(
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

async fn race(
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

fn lock_designs(stage: &Stage) -> &'static [Design] {
    if stage.is_quick { &[ForUpdate, Conditional] } else { &Design::LOCKS }
}

fn flat(stage: &Stage) -> Shape {
    Shape::flat(CONNECTIONS, stage.duration)
}

pub async fn hot(stage: &Stage, report: &mut Report) -> Result<()> {
    let (title, designs) =
        ("One resource, all win, 1,000 connections", [&[Lua, LuaAndMysql], lock_designs(stage)].concat());
    let results = race(stage, report, title, &Race::stock(1, PLENTY, flat(stage)), &designs, BY_RATE).await?;
    results.judge(
        report,
        "All win, against the best lock design",
        &Design::LOCKS,
        [(Cluster, AtLeast(20.0)), (Embedded, AtLeast(25.0))],
    );
    results.judge(
        report,
        "All win, against Redis + Lua + MySQL",
        &[LuaAndMysql],
        [(Cluster, AtLeast(4.0)), (Embedded, Target::None)],
    );
    results.judge(
        report,
        "All win, against Redis + Lua",
        &[Lua],
        [(Cluster, Target::None), (Embedded, AtLeast(1.0))],
    );
    for (&mode, (_, figures)) in stage.racing_modes.iter().zip(&results.0) {
        report.judge("All win, peak memory", mode, figures.peak_mib, " MiB", AtMost(256.0));
    }
    let mut bars: Vec<_> =
        results.0.iter().map(|(contender, figures)| (contender.to_string(), figures.rate)).collect();
    bars.sort_by(|one, other| other.1.total_cmp(&one.1));
    Ok(std::fs::write(
        stage.binary.with_file_name("hot.svg"),
        chart(&format!("{title}: decisions a second"), &bars),
    )?)
}

pub async fn wrk(stage: &Stage, report: &mut Report) -> Result<()> {
    let race = Race::stock(1, PLENTY, flat(stage));
    let drive = async |server: &Server| {
        let mut wrk = tokio::process::Command::new("wrk");
        wrk.args([
            "-t1",
            &format!("-c{CONNECTIONS}"),
            &format!("-d{}s", stage.duration.as_secs()),
            "--timeout",
            "30s",
            "-s",
        ]);
        wrk.arg(checkout().join("bench/claims.lua")).args([server.client.url(), "--", RESOURCE, SERVICE_KEY]);
        let output = String::from_utf8(wrk.output().await.context("cannot run wrk")?.stdout)?;
        ensure!(!output.contains("Non-2xx") && !output.contains("Socket errors"), "{output}");
        anyhow::Ok(
            output
                .lines()
                .find_map(|line| line.strip_prefix("Requests/sec:"))
                .context("wrk gave no rate")?
                .trim()
                .parse::<f64>()?,
        )
    };
    let mut contenders: Vec<_> = stage.modes.iter().map(|&mode| Contender::Firstcome(mode)).collect();
    for design in [Conditional, Lua] {
        contenders.push(tuned(stage, &race, BY_RATE, |pool| Contender::Rival(design, pool)).await?);
    }
    let run = async |contender: &Contender| match *contender {
        Contender::Rival(design, pool) => drive(&stage.start_rival(design, pool, &race).await?).await,
        Contender::Firstcome(mode) => {
            let deployment = stage.deploy_with(mode, 1, &race.settings).await?;
            let rate = drive(&deployment.producers[0]).await?;
            deployment.run(&["verify"]).await;
            Ok(rate)
        }
        Contender::PipelinedLua(_) => anyhow::bail!("wrk speaks only HTTP"),
    };
    let rates = alternate(stage.rounds, &contenders, |&rate| rate, run).await?;
    let (ours, rivals) = rates.split_at(stage.modes.len());
    for (mode, rate) in stage.modes.iter().zip(ours) {
        report.judge("All win by wrk", mode, *rate, "/s", Target::None);
        report.judge("All win by wrk, against conditional UPDATE", mode, rate / rivals[0], "x", Target::None);
        report.judge("All win by wrk, against Redis + Lua", mode, rate / rivals[1], "x", Target::None);
    }
    Ok(())
}

pub async fn paced(stage: &Stage, report: &mut Report) -> Result<()> {
    let shape = Shape { pace: Pace::PerSecond(10_000.0), ..flat(stage) };
    let title = "One resource, all win, 10,000 arriving a second; latency counts from when each was due";
    race(stage, report, title, &Race::stock(1, PLENTY, shape), &[Lua, LuaAndMysql, Conditional], BY_P99)
        .await
        .map(drop)
}

pub async fn sold_out(stage: &Stage, report: &mut Report) -> Result<()> {
    let designs = [Lua, LuaAndMysql, ForUpdate, Conditional];
    let results = race(
        stage,
        report,
        "1,000 units, the rest refused",
        &Race::stock(1, 1_000, flat(stage)),
        &designs,
        BY_RATE,
    )
    .await?;
    results.judge(
        report,
        "Sold out, against FOR UPDATE",
        &[ForUpdate],
        [(Cluster, AtLeast(10.0)), (Embedded, Target::None)],
    );
    results.judge(
        report,
        "Sold out, against Redis + Lua",
        &[Lua],
        [(Cluster, Target::None), (Embedded, AtLeast(1.0))],
    );
    Ok(())
}

pub async fn batch(stage: &Stage, report: &mut Report) -> Result<()> {
    let race = Race { work: Work::Batches, ..Race::stock(1, 1_000, Shape::flat(32, stage.duration)) };
    let rival = tuned(stage, &race, BY_RATE, Contender::PipelinedLua).await?;
    let results = compare(
        stage,
        report,
        "1,000 units, the rest refused, 1,000 requests a call",
        &race,
        vec![rival],
        BY_RATE,
    )
    .await?;
    results.judge(
        report,
        "By /batch, against pipelined Redis + Lua",
        &[],
        [(Cluster, AtLeast(1.0)), (Embedded, AtLeast(2.0))],
    );
    Ok(())
}

pub async fn many(stage: &Stage, report: &mut Report) -> Result<()> {
    let results = race(
        stage,
        report,
        "1,000 resources at once, all win",
        &Race::stock(1_000, PLENTY, flat(stage)),
        lock_designs(stage),
        BY_RATE,
    )
    .await?;
    results.judge(
        report,
        "1,000 resources, against the best lock design",
        &Design::LOCKS,
        [(Cluster, AtLeast(4.0)), (Embedded, AtLeast(5.0))],
    );
    Ok(())
}

pub async fn instant(stage: &Stage, report: &mut Report) -> Result<()> {
    let settings = json!({"kind": "stock", "capacity": 0, "waitlist": {"limit": 5}});
    let waitlist = Race { settings, ..Race::stock(1, 5, Shape::at_one_instant(1_000)) };
    let results = race(
        stage,
        report,
        "1,000 users at one instant for a waitlist of 5",
        &waitlist,
        &[ForUpdate],
        BY_P99,
    )
    .await?;
    results.judge(
        report,
        "Waitlist of 5, p99 against FOR UPDATE's",
        &[ForUpdate],
        [(Cluster, AtMost(0.2)), (Embedded, AtMost(0.1))],
    );

    let settings = json!({"kind": "contest", "challenges": [{"id": "c0", "flags": [FLAG], "points": 500, "curve": "linear", "decay": 5}]});
    let contest = Race { settings, work: Work::Flags, ..Race::stock(1, PLENTY, Shape::at_one_instant(50)) };
    let results =
        race(stage, report, "50 teams send the right flag at one instant", &contest, &[ForUpdate], BY_P99)
            .await?;
    results.judge(
        report,
        "First blood, p99 against FOR UPDATE's",
        &[ForUpdate],
        [(Cluster, AtMost(0.2)), (Embedded, AtMost(0.2))],
    );
    Ok(())
}

pub async fn alone(stage: &Stage, report: &mut Report) -> Result<()> {
    let results = race(
        stage,
        report,
        "One client on an idle system",
        &Race::stock(1, PLENTY, Shape::flat(1, stage.duration)),
        &[ForUpdate],
        BY_P50,
    )
    .await?;
    results.judge(
        report,
        "One client, p50 against FOR UPDATE's",
        &[ForUpdate],
        [(Cluster, AtMost(4.0)), (Embedded, AtMost(1.0))],
    );
    Ok(())
}
