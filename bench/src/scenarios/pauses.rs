//! How long answers stop when something large happens.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use firstcome_client::load::Pace;
use firstcome_testbed::{Deployment, signal, until};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{PLENTY, kinds::fill};
use crate::{
    measure::Shape,
    report::{Report, Target::AtMost},
    stage::{Mode, Stage, send},
    work::{RESOURCE, Work},
};

pub async fn all(stage: &Stage, report: &mut Report) -> Result<()> {
    for &mode in &stage.modes {
        report.judge(
            "100,000 holds lapse at once, longest delay",
            mode,
            mass_expiry(stage, mode).await?,
            " s",
            AtMost(1.0),
        );
        let claims = stage.scaled(1_000_000);
        let added = first_answer_after_restart(stage, mode, claims).await?
            - first_answer_after_restart(stage, mode, 1_000).await?;
        report.judge(format_args!("Taking over {claims} live claims adds"), mode, added, " s", AtMost(5.0));
    }
    if stage.modes.contains(&Mode::Cluster) {
        report.judge(
            "A move under load, longest pause",
            Mode::Cluster,
            moving(stage).await?,
            " s",
            AtMost(1.0),
        );
        for (what, name, most) in
            [("told to stop", "TERM", 2.0), ("killed", "KILL", 10.0), ("frozen", "STOP", 10.0)]
        {
            report.judge(
                format_args!("A consumer is {what}, longest pause"),
                Mode::Cluster,
                losing_owner(stage, name).await?,
                " s",
                AtMost(most),
            );
        }
    }
    Ok(())
}

fn plenty() -> Value {
    json!({"kind": "stock", "capacity": PLENTY})
}

/// The longest wait for an answer, in seconds, among steady claims on `resources` while `event` happens.
async fn longest_wait(
    deployment: &Deployment,
    resources: u64,
    seconds: u64,
    event: impl Future<Output = ()>,
) -> Result<f64> {
    let steady = Shape { pace: Pace::PerSecond(1_000.0), ..Shape::flat(100, Duration::from_secs(seconds)) };
    let (sent, ()) = tokio::join!(send(deployment, steady, Work::Claims { resources }, PLENTY), async {
        sleep(Duration::from_millis(600)).await;
        event.await;
    });
    deployment.run(&["verify"]).await;
    Ok(sent?.0.worst_ms / 1000.0)
}

/// New room promotes everyone at one instant, so their offers lapse at one instant too.
async fn mass_expiry(stage: &Stage, mode: Mode) -> Result<f64> {
    const HOLDS: u64 = 100_000;
    let deployment = stage
        .deploy_with(mode, 1, &json!({"kind": "stock", "capacity": 0, "waitlist": {"offer_seconds": 9}}))
        .await?;
    fill(&deployment, HOLDS).await?;
    let (admin, path) = (deployment.admin(), format!("/v1/resources/{RESOURCE}"));
    let lapse = Instant::now() + Duration::from_secs(9);
    admin.accepted(admin.request(Method::PATCH, &path).json(&json!({"capacity": PLENTY}))).await?;
    sleep(lapse - Instant::now() - Duration::from_secs(1)).await;
    let held = async || anyhow::Ok(admin.list::<Value>("/v1/resources").await?[0]["held"].clone());
    ensure!(held().await? == HOLDS, "the holds are not all in place");
    let longest = longest_wait(&deployment, 1, 5, async {}).await?;
    ensure!(held().await? == 0, "the holds did not lapse");
    Ok(longest)
}

async fn first_answer_after_restart(stage: &Stage, mode: Mode, claims: u64) -> Result<f64> {
    let mut deployment = stage.deploy_with(mode, 1, &plenty()).await?;
    fill(&deployment, claims).await?;
    let decider = deployment.consumers.first_mut().unwrap_or(&mut deployment.producers[0]);
    decider.stop().await;
    decider.restart().await;
    deployment.until_owned_by(1).await;
    Ok(send(&deployment, Shape::count(1, 1), Work::Claims { resources: 1 }, PLENTY).await?.0.worst_ms
        / 1000.0)
}

async fn moving(stage: &Stage) -> Result<f64> {
    let mut deployment = stage.deploy_with(Mode::Cluster, 1, &plenty()).await?;
    deployment.start_roles(&["consumer"]).await;
    fill(&deployment, 50_000).await?;
    let tour = async {
        for partition in ["0", "1", "2", "3"] {
            deployment.run(&["partitions", "move", RESOURCE, partition]).await;
        }
    };
    longest_wait(&deployment, 1, 6, tour).await
}

async fn losing_owner(stage: &Stage, signal_name: &str) -> Result<f64> {
    const RESOURCES: u64 = 32;
    let mut deployment = stage.deploy_with(Mode::Cluster, RESOURCES, &plenty()).await?;
    deployment.start_roles(&["consumer"]).await;
    until("each consumer has two partitions", async || {
        let own = format!("/{}", deployment.consumers[0].pid());
        deployment
            .partitions()
            .await
            .iter()
            .filter(|partition| partition["owner"].as_str().is_some_and(|owner| owner.ends_with(&own)))
            .count()
            == 2
    })
    .await;
    longest_wait(&deployment, RESOURCES, 2, async { signal(deployment.consumers[0].pid(), signal_name) })
        .await
}
