//! firstcome and its rivals on the same work.

use anyhow::{Context, Result, ensure};
use firstcome_client::load::Pace;
use firstcome_testbed::{SERVICE_KEY, Server, checkout};
use serde_json::{Value, json};

use super::{CONNECTIONS, PLENTY};
use crate::{
    measure::{Shape, alternate},
    referee::{BY_P50, BY_P99, BY_RATE, compare, race, tuned},
    report::{
        Report,
        Target::{self, AtLeast, AtMost},
        chart,
    },
    rivals::Design::{self, Conditional, ForUpdate, Lua, LuaAndMysql},
    stage::{
        Contender,
        Mode::{Cluster, Embedded},
        Race, Stage,
    },
    work::{FLAG, RESOURCE, Work},
};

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
        let words: Vec<_> = output.split_whitespace().collect();
        let place = |word| words.iter().position(|found| *found == word).context("wrk gave no result");
        let (answered, rate): (u64, f64) =
            (words[place("requests")? - 1].parse()?, words[place("Requests/sec:")? + 1].parse()?);
        // It leaves without waiting for each connection's last answer.
        anyhow::Ok((rate, answered..=answered + CONNECTIONS as u64))
    };
    let mut contenders: Vec<_> = stage.modes.iter().map(|&mode| Contender::Firstcome(mode)).collect();
    for design in [Conditional, Lua] {
        contenders.push(tuned(stage, &race, BY_RATE, |pool| Contender::Rival(design, pool)).await?);
    }
    let run = async |&contender: &Contender| {
        let ((rate, granted), stored) = match contender {
            Contender::Rival(design, pool) => (
                drive(&stage.start_rival(design, pool, &race).await?).await?,
                stage.stored_by_rival(design).await?.winners,
            ),
            Contender::Firstcome(mode) => {
                let deployment = stage.deploy_with(mode, 1, &race.settings).await?;
                let driven = drive(&deployment.producers[0]).await?;
                deployment.run(&["verify"]).await;
                let stored: Value = deployment.admin().get(&format!("/v1/resources/{RESOURCE}")).await?;
                (driven, stored["confirmed"].as_u64().unwrap_or(0))
            }
            Contender::PipelinedLua(_) => anyhow::bail!("wrk speaks only HTTP"),
        };
        ensure!(granted.contains(&stored), "{contender} granted {granted:?}, but stored {stored}");
        Ok(rate)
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
