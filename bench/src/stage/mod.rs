//! Starts a contender afresh for each run, and checks what it stored afterwards.

mod rival;

use std::{fmt, path::PathBuf, process::Command, time::Duration};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use firstcome_client::{
    history::{self, Observation, Told},
    load::Sample,
};
use firstcome_testbed::{Deployment, Infra, Server, free_port};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    measure::{Figures, Shape, metered},
    rivals::{self, Design},
    work::{self, BATCH_REQUESTS, RESOURCE, Reading, Work},
};

#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
pub enum Mode {
    #[strum(to_string = "embedded")]
    Embedded,
    /// A producer and a consumer, each a process.
    #[strum(to_string = "Kafka + MySQL")]
    Cluster,
    /// Both in one process, which spares reading answers back. Only in races.
    #[strum(to_string = "Kafka + MySQL, one process")]
    Joined,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Firstcome(Mode),
    /// With its pool's size.
    Rival(Design, usize),
    /// With its connections.
    PipelinedLua(usize),
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Firstcome(mode) => write!(formatter, "firstcome, {mode}"),
            Self::Rival(design, pool) => write!(formatter, "{design} (pool {pool})"),
            Self::PipelinedLua(connections) => {
                write!(formatter, "Redis + Lua, pipelined, no HTTP ({connections} connections)")
            }
        }
    }
}

/// A run that firstcome and the rivals can all do.
#[derive(Clone)]
pub struct Race {
    pub resources: u64,
    /// What a rival has to give away, and the settings that make firstcome do the same.
    pub units: u64,
    pub settings: Value,
    pub work: Work,
    pub shape: Shape,
}

impl Race {
    pub fn stock(resources: u64, units: u64, shape: Shape) -> Self {
        Self {
            resources,
            units,
            settings: json!({"kind": "stock", "capacity": units}),
            work: Work::Claims { resources },
            shape,
        }
    }
}

pub struct Stage {
    pub binary: PathBuf,
    pub rounds: usize,
    pub duration: Duration,
    pub is_quick: bool,
    pub racing_modes: Vec<Mode>,
    pub modes: Vec<Mode>,
    infra: Infra,
    redis: Server,
    folder: TempDir,
}

impl Stage {
    pub async fn new(is_quick: bool, racing_modes: Vec<Mode>) -> Result<Self> {
        let modes = racing_modes.iter().copied().filter(|&mode| mode != Mode::Joined).collect();
        let (folder, port) = (TempDir::new()?, free_port());
        let mut command = Command::new("redis-server");
        command.current_dir(folder.path()).args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--save",
            "",
        ]);
        command.args([
            "--appendonly",
            "yes",
            "--appendfsync",
            "always",
            "--auto-aof-rewrite-percentage",
            "0",
        ]);
        let redis = Server::start(command, port, folder.path().join("redis.log"));
        redis.until_listening().await;
        let (rounds, duration) =
            if is_quick { (1, Duration::from_secs(2)) } else { (3, Duration::from_secs(3)) };
        let binary = std::env::current_exe()?.with_file_name("firstcome");
        Ok(Self {
            binary,
            rounds,
            duration,
            is_quick,
            racing_modes,
            modes,
            infra: Infra::shared(),
            redis,
            folder,
        })
    }

    /// `full`, or a tenth of it in the quick form.
    pub fn scaled(&self, full: u64) -> u64 {
        if self.is_quick { full / 10 } else { full }
    }

    pub async fn deploy(&self, mode: Mode) -> Deployment {
        let mut deployment =
            Deployment::new(&self.binary, (mode != Mode::Embedded).then(|| self.infra.clone()));
        deployment.set("partitions", "4");
        deployment
            .start_roles(if mode == Mode::Cluster { &["producer", "consumer"] } else { &["serve"] })
            .await;
        deployment
    }

    pub async fn deploy_with(&self, mode: Mode, resources: u64, settings: &Value) -> Result<Deployment> {
        let deployment = self.deploy(mode).await;
        let admin = deployment.admin();
        let create = |number| {
            admin.accepted(admin.request(Method::PUT, &format!("/v1/resources/r{number}")).json(settings))
        };
        stream::iter(0..resources).map(create).buffer_unordered(200).try_for_each(async |_| Ok(())).await?;
        Ok(deployment)
    }

    pub async fn run(&self, contender: Contender, race: &Race) -> Result<Figures> {
        match contender {
            Contender::Firstcome(mode) => {
                let deployment = self.deploy_with(mode, race.resources, &race.settings).await?;
                let (figures, samples) = send(&deployment, race.shape, race.work.clone(), 0).await?;
                check(&deployment, race, &samples).await?;
                Ok(figures)
            }
            Contender::Rival(design, pool) => {
                let server = self.start_rival(design, pool, race).await?;
                let (figures, _) =
                    metered(&[&server], race.shape.send(&server, race.work.clone(), 0)).await?;
                ensure!(
                    figures.failures == 0 || design == Design::Version,
                    "{design} failed: {}",
                    server.log()
                );
                self.check_rival(design, race, figures).await
            }
            Contender::PipelinedLua(connections) => {
                let mut redis = self.stock_redis(race).await?;
                let hash: String =
                    redis::cmd("SCRIPT").arg("LOAD").arg(rivals::SCRIPT).query_async(&mut redis).await?;
                let send = |connection| {
                    rivals::pipelined(
                        self.redis.address,
                        &hash,
                        RESOURCE,
                        connection,
                        BATCH_REQUESTS,
                        race.shape.duration,
                    )
                };
                let samples: Vec<_> =
                    try_join_all((0..connections as u64).map(send)).await?.into_iter().flatten().collect();
                self.check_rival(Design::Lua, race, Figures::of(&samples)).await
            }
        }
    }
}

/// Sends work to firstcome, which must decide all of it.
pub async fn send(
    deployment: &Deployment,
    shape: Shape,
    work: Work,
    first_number: u64,
) -> Result<(Figures, Vec<Sample<Reading>>)> {
    let (figures, samples) = metered(
        &deployment.servers().collect::<Vec<_>>(),
        shape.send(&deployment.producers[0], work, first_number),
    )
    .await?;
    let failed = samples.iter().find(|sample| sample.reading.failures > 0);
    ensure!(
        failed.is_none(),
        "{} requests got no decision, one with status {:?}",
        figures.failures,
        failed.map(|sample| sample.reading.http_status)
    );
    Ok((figures, samples))
}

/// `verify`, the stored counts, and where each answer is known by its number, the history checker.
async fn check(deployment: &Deployment, race: &Race, samples: &[Sample<Reading>]) -> Result<()> {
    let (admin, figures) = (deployment.admin(), Figures::of(samples));
    let entries = figures.grants + figures.refusals + race.resources;
    let verified = deployment.run(&["verify"]).await;
    ensure!(
        verified.contains(&format!("entries: {entries})")),
        "{entries} entries were expected, but: {verified}"
    );
    if matches!(race.work, Work::Batches) {
        let stored: Value = admin.get(&format!("/v1/resources/{RESOURCE}")).await?;
        ensure!(
            stored["confirmed"] == figures.grants,
            "{} were granted, but it stored {stored}",
            figures.grants
        );
        return Ok(());
    }
    let observe = |sample: &Sample<Reading>| Observation {
        mark: Some(format!("u{}", work::user(sample.number))),
        sent: sample.sent,
        answered: sample.answered,
        told: Told::Numbered {
            seq: sample.reading.seq.unwrap_or(0),
            http_status: sample.reading.http_status,
        },
    };
    let history: Vec<_> =
        samples.iter().filter(|sample| sample.number % race.resources == 0).map(observe).collect();
    history::check(&admin, RESOURCE, &history, true).await??;
    Ok(())
}
