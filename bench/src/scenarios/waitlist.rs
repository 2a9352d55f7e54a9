//! A long waitlist against a short one.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    PLENTY,
    kinds::{claim_reads, fill},
};
use crate::{
    measure::{Shape, alternate},
    report::{Report, Target::AtMost},
    stage::{Mode, Stage, send},
    work::{self, RESOURCE, Work},
};

/// Seconds for each of: joining, reading a position, and leaving from anywhere in the list.
async fn waitlist_costs(stage: &Stage, mode: Mode, waiting: u64) -> Result<[f64; 3]> {
    const MOVERS: u64 = 500;
    let deployment =
        stage.deploy_with(mode, 1, &json!({"kind": "stock", "capacity": 0, "waitlist": {}})).await?;
    let (mut claims, mut costs) = (fill(&deployment, waiting).await?, [0.0; 3]);
    send(&deployment, Shape::flat(1, Duration::from_millis(50)), claim_reads(&claims), 0).await?;
    for round in 1..=8 {
        let (shape, first_number) = (Shape::count(50, MOVERS), round * PLENTY);
        let (joining, joined) = send(&deployment, shape, Work::Claims { resources: 1 }, first_number).await?;
        claims.extend(joined.iter().filter_map(|sample| sample.reading.seq));
        let (reading, _) = send(&deployment, shape, claim_reads(&claims), first_number).await?;
        let leavers = (0..MOVERS)
            .map(|index| claims.swap_remove((work::user(index + round) >> 8) as usize % claims.len()));
        let (leaving, _) =
            send(&deployment, shape, Work::Step("cancel", Arc::new(leavers.collect())), first_number).await?;
        costs
            .iter_mut()
            .zip([joining, reading, leaving])
            .for_each(|(cost, figures)| *cost += 1.0 / figures.rate);
    }
    let stored: Value = deployment.admin().get(&format!("/v1/resources/{RESOURCE}")).await?;
    ensure!(stored["waiting"] == waiting, "{waiting} should wait, but it stored {stored}");
    Ok(costs)
}

pub async fn long_against_short(stage: &Stage, report: &mut Report) -> Result<()> {
    for &mode in &stage.modes {
        let run = async |&waiting: &u64| waitlist_costs(stage, mode, waiting).await;
        let costs =
            alternate(stage.rounds, &[1_000, 100_000], |costs: &[f64; 3]| costs.iter().sum(), run).await?;
        for (index, step) in ["Joining", "Reading a position", "Leaving"].into_iter().enumerate() {
            report.judge(
                format_args!("{step} with 100,000 waiting, cost against 1,000"),
                mode,
                costs[1][index] / costs[0][index],
                "x",
                AtMost(2.0),
            );
        }
    }
    Ok(())
}
