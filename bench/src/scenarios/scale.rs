//! Ten times the data, against a tenth of it.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use firstcome_testbed::{Deployment, checkout, memory_mib};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    PLENTY,
    kinds::{contest, fill},
};
use crate::{
    measure::{Shape, median_by},
    report::{Report, Target::AtMost},
    stage::{Mode, Stage, send},
    work::{RESOURCE, TEAMS, Work},
};

async fn timed(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let began = Instant::now();
    work.await?;
    Ok(began.elapsed().as_secs_f64())
}

async fn command(deployment: &Deployment, arguments: &[&str]) -> Result<f64> {
    timed(async {
        let status = tokio::process::Command::from(deployment.command(arguments))
            .stdout(Stdio::null())
            .status()
            .await?;
        ensure!(status.success(), "{arguments:?} failed");
        Ok(())
    })
    .await
}

/// Seconds in a real browser, without its start.
async fn console(deployment: &Deployment) -> Result<f64> {
    let mut node = deployment.prepare(std::process::Command::new("node"));
    node.arg(checkout().join("bench/console.js"));
    let output = tokio::process::Command::from(node).output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// Seconds for each job, where `size` is the number of claims, with a fifth as many seats and solves.
async fn jobs(stage: &Stage, mode: Mode, size: u64) -> Result<Vec<(&'static str, f64)>> {
    let deployment = stage.deploy_with(mode, 1, &json!({"kind": "stock", "capacity": PLENTY})).await?;
    fill(&deployment, size).await?;
    let seats = (0..size / 5).map(|index| format!("{0}-{1},Stalls,{0},4500\n", index / 50, index % 50));
    std::fs::write(
        deployment.path("hall.csv"),
        format!("id,section,row,price\n{}", seats.collect::<String>()),
    )?;
    let (admin, path) = (deployment.admin(), format!("/v1/resources/{RESOURCE}"));
    let mut jobs = vec![
        (
            "A first read of the resource",
            timed(async { Ok(admin.get::<Value>(&path).await.map(drop)?) }).await?,
        ),
        (
            "Listing all claims",
            timed(async {
                Ok(admin.for_each::<serde::de::IgnoredAny>(&format!("{path}/claims"), drop).await?)
            })
            .await?,
        ),
        (
            "Finding a user in the ledger",
            timed(async { Ok(admin.get::<Value>(&format!("{path}/ledger?user=u0")).await.map(drop)?) })
                .await?,
        ),
        ("verify", command(&deployment, &["verify", RESOURCE]).await?),
        ("Export of claims as CSV", command(&deployment, &["export", RESOURCE, "claims"]).await?),
        ("Export of the ledger as CSV", command(&deployment, &["export", RESOURCE, "ledger"]).await?),
        (
            "Export of claims as xlsx",
            command(&deployment, &["export", RESOURCE, "claims", "--format", "xlsx"]).await?,
        ),
        (
            "Import of seats",
            command(&deployment, &["import", "hall", "hall.csv", "--price-decimals", "0"]).await?,
        ),
    ];

    jobs.push(("The console: a sale, a user's requests and a hall", console(&deployment).await?));

    let deployment = stage.deploy_with(mode, 1, &contest(size / 5 / TEAMS)).await?;
    send(&deployment, Shape::count(500, size / 5), Work::Flags, 0).await?;
    let mut reads = Vec::new();
    // Each limit is a reply of its own, so none comes from the cache.
    for limit in TEAMS..TEAMS + 5 {
        sleep(Duration::from_millis(300)).await;
        reads.push(
            timed(async {
                Ok(deployment
                    .admin()
                    .get::<Value>(&format!("{path}/scoreboard?limit={limit}"))
                    .await
                    .map(drop)?)
            })
            .await?,
        );
    }
    jobs.push(("The scoreboard", median_by(reads, |&seconds| seconds)));
    Ok(jobs)
}

/// Peak MiB of `verify`, and of a server that exports the ledger, where nearly all entries are refusals.
async fn streaming_peaks(stage: &Stage, mode: Mode, entries: u64) -> Result<[f64; 2]> {
    let mut deployment = stage.deploy_with(mode, 1, &json!({"kind": "stock", "capacity": 1})).await?;
    fill(&deployment, entries).await?;
    let (mut verify, mut verify_peak) = (deployment.command(&["verify"]).stdout(Stdio::null()).spawn()?, 0.0);
    while verify.try_wait()?.is_none() {
        verify_peak = memory_mib(verify.id(), "VmHWM").max(verify_peak);
        sleep(Duration::from_millis(5)).await;
    }
    ensure!(verify.wait()?.success(), "verify failed");
    deployment.producers[0].stop().await;
    deployment.producers[0].restart().await;
    command(&deployment, &["export", RESOURCE, "ledger"]).await?;
    Ok([verify_peak, deployment.producers[0].memory_mib("VmHWM")])
}

pub async fn tenfold(stage: &Stage, report: &mut Report) -> Result<()> {
    let size = stage.scaled(1_000_000);
    for &mode in &stage.modes {
        let peaks =
            [streaming_peaks(stage, mode, size / 10).await?, streaming_peaks(stage, mode, size).await?];
        for (index, job) in ["verify", "an export"].into_iter().enumerate() {
            let (small, large) = (peaks[0][index], peaks[1][index]);
            let what = format_args!("Memory of {job} ({large:.0} MiB), against a tenth of the ledger");
            report.judge(what, mode, large / small, "x", AtMost(2.0));
        }
        let mut rounds = Vec::new();
        for _ in 0..stage.rounds {
            rounds.push([jobs(stage, mode, size / 10).await?, jobs(stage, mode, size).await?]);
        }
        for (index, (job, _)) in rounds[0][0].iter().enumerate() {
            let [small, large] = [0, 1].map(|side| {
                median_by(rounds.iter().map(|round| round[side][index].1).collect(), |&seconds| seconds)
            });
            report.judge(
                format_args!("{job} ({large:.3} s), against a tenth of the data"),
                mode,
                large / small,
                "x",
                AtMost(12.0),
            );
        }
    }
    Ok(())
}
