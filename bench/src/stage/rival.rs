//! Stocks a rival's stores, starts it, and reads back what it stored.

use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use firstcome_testbed::{Server, free_port};
use redis::aio::MultiplexedConnection;

use super::{Race, Stage};
use crate::{
    measure::Figures,
    rivals::{self, Design},
    work::RESOURCE,
};

pub struct Stored {
    pub winners: u64,
    left: u64,
}

impl Stage {
    fn database(&self) -> String {
        format!("firstcome_rivals_{}", std::process::id())
    }

    async fn redis(&self) -> Result<MultiplexedConnection> {
        rivals::connect_redis(&redis::Client::open(format!("redis://{}", self.redis.address))?).await
    }

    pub(super) async fn stock_redis(&self, race: &Race) -> Result<MultiplexedConnection> {
        let (mut redis, mut stocking) = (self.redis().await?, redis::pipe());
        stocking.cmd("FLUSHALL");
        for number in 0..race.resources {
            stocking.hset(format!("r{number}"), "available", race.units);
        }
        stocking.exec_async(&mut redis).await?;
        Ok(redis)
    }

    pub async fn start_rival(&self, design: Design, pool: usize, race: &Race) -> Result<Server> {
        // The Redis locks are keys named as their resources, so those designs start with none.
        self.stock_redis(&Race {
            resources: if design.counts_in_redis() { race.resources } else { 0 },
            ..race.clone()
        })
        .await?;
        let (name, rows) =
            (self.database(), (0..race.resources).map(|number| format!("('r{number}', {}, 0)", race.units)));
        let stocking = format!("INSERT INTO stock VALUES {}", rows.collect::<Vec<_>>().join(","));
        let sql = format!(
            "DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name}; USE {name}; {}; {stocking}",
            rivals::SCHEMA
        );
        self.infra.execute("information_schema", &sql).await?;

        let (mut command, port) = (Command::new(std::env::current_exe()?), free_port());
        command.args([
            "rival",
            design.to_possible_value().expect("none is hidden").get_name(),
            &port.to_string(),
            &pool.to_string(),
        ]);
        command
            .env("RIVAL_DATABASE", self.infra.database_url(&name))
            .env("RIVAL_REDIS", format!("redis://{}", self.redis.address));
        let mut server = Server::start(command, port, self.folder.path().join(format!("rival-{port}.log")));
        server.until_ready().await;
        Ok(server)
    }

    pub async fn stored_by_rival(&self, design: Design) -> Result<Stored> {
        let (mut mysql, mut redis) = (self.infra.connect(&self.database()).await, self.redis().await?);
        let mut count = async |sql: &'static str| {
            let connection = mysql.as_mut().map_err(|error| anyhow::anyhow!("{error}"))?;
            anyhow::Ok(sqlx::query_scalar::<_, i64>(sql).fetch_one(connection).await? as u64)
        };
        let left = if design.counts_in_redis() {
            redis::cmd("HGET").arg(RESOURCE).arg("available").query_async(&mut redis).await?
        } else {
            count("SELECT CAST(SUM(available) AS SIGNED) FROM stock").await?
        };
        let winners = match design {
            Design::Lua => redis::cmd("HLEN").arg(RESOURCE).query_async::<u64>(&mut redis).await? - 1,
            _ => count("SELECT COUNT(*) FROM winners").await?,
        };
        Ok(Stored { winners, left })
    }

    pub(super) async fn check_rival(&self, design: Design, race: &Race, figures: Figures) -> Result<Figures> {
        let (Stored { winners, left }, grants) = (self.stored_by_rival(design).await?, figures.grants);
        ensure!(
            winners == grants && left + grants == race.units * race.resources,
            "{design} granted {grants}, but stored {winners} with {left} left"
        );
        Ok(figures)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.infra.remove(&self.database());
    }
}
