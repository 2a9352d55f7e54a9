//! Memory and rate after very many requests, and with very many resources.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    measure::{Figures, Shape},
    report::{
        Report,
        Target::{AtLeast, AtMost},
    },
    stage::{Stage, send},
    work::{BATCH_REQUESTS, Work},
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
