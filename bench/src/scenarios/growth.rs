//! Whether cost stays in proportion as the data grows.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use firstcome_testbed::Deployment;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    PLENTY,
    kinds::{contest, fill},
};
use crate::{
    measure::{Figures, Shape, median_by},
    report::{
        Report,
        Target::{self, AtLeast, AtMost},
    },
    stage::{Mode, Stage, send},
    work::{BATCH_REQUESTS, RESOURCE, TEAMS, Work},
};

pub async fn marathon(stage: &Stage, report: &mut Report) -> Result<()> {
    let calls = stage.scaled(10_000_000) / BATCH_REQUESTS;
    for &mode in &stage.modes {
        let deployment = stage.deploy_with(mode, 1, &json!({"kind": "stock", "capacity": 1000})).await?;
        let (figures, mut samples) = send(&deployment, Shape::count(8, calls), Work::Batches, 0).await?;
        samples.sort_by_key(|sample| sample.number);
        let tenths: Vec<_> =
            samples.chunks(samples.len() / 10).map(|tenth| Figures::of(tenth).rate).collect();
        let requests = calls * BATCH_REQUESTS;
        report.judge(
            format_args!("{requests} requests, sold out: the last tenth against the first"),
            mode,
            tenths[9] / tenths[0],
            "x",
            AtLeast(0.8),
        );
        report.judge(
            format_args!("{requests} requests, sold out: peak memory"),
            mode,
            figures.peak_mib,
            " MiB",
            AtMost(1024.0),
        );
        ensure!(
            figures.grants == 1000
                && deployment.run(&["verify"]).await.contains(&format!("entries: {})", requests + 1)),
            "the ledger differs"
        );
    }
    Ok(())
}

pub async fn idle(stage: &Stage, report: &mut Report) -> Result<()> {
    const WATCH: Duration = Duration::from_secs(10);
    let resources = stage.scaled(100_000);
    for &mode in &stage.modes {
        let mut deployment =
            stage.deploy_with(mode, resources, &json!({"kind": "stock", "capacity": 10})).await?;
        for server in deployment.producers.iter_mut().chain(&mut deployment.consumers) {
            server.stop().await;
            server.restart().await;
        }
        deployment.until_owned_by(1).await;
        sleep(WATCH / 2).await;
        let before: Vec<_> = deployment.servers().map(|server| server.cpu_seconds()).collect();
        sleep(WATCH).await;
        let busiest = deployment
            .servers()
            .zip(before)
            .map(|(server, before)| server.cpu_seconds() - before)
            .fold(0.0, f64::max);
        let largest = deployment.servers().map(|server| server.memory_mib("VmRSS")).fold(0.0, f64::max);
        report.judge(
            format_args!("Idle with {resources} resources, largest process"),
            mode,
            largest,
            " MiB",
            AtMost(64.0),
        );
        report.judge(
            format_args!("Idle with {resources} resources, busiest process"),
            mode,
            100.0 * busiest / WATCH.as_secs_f64(),
            "% of a core",
            AtMost(1.0),
        );
    }
    Ok(())
}

async fn timed(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let began = Instant::now();
    work.await?;
    Ok(began.elapsed().as_secs_f64())
}

async fn command(deployment: &Deployment, arguments: &[&str]) -> Result<f64> {
    timed(async {
        let status = tokio::process::Command::from(deployment.command(arguments))
            .stdout(std::process::Stdio::null())
            .status()
            .await?;
        ensure!(status.success(), "{arguments:?} failed");
        Ok(())
    })
    .await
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

pub async fn scale(stage: &Stage, report: &mut Report) -> Result<()> {
    let size = stage.scaled(1_000_000);
    for &mode in &stage.modes {
        for ((job, small), (_, large)) in
            jobs(stage, mode, size / 10).await?.into_iter().zip(jobs(stage, mode, size).await?)
        {
            report.judge(
                format_args!("{job} ({large:.2} s), against a tenth of the data"),
                mode,
                large / small,
                "x",
                if large < 0.1 { Target::None } else { AtMost(12.0) },
            );
        }
    }
    Ok(())
}
