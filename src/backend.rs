//! The flags that say where the log and the store are.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use firstcome_log::kafka::{KafkaConfig, KafkaLog};
use firstcome_store::{
    Store,
    sql::{MySql, Sqlite},
};

use crate::data_dir;

#[derive(clap::Args)]
#[command(next_help_heading = "Kafka and MySQL")]
pub struct ClusterArgs {
    /// Kafka's bootstrap servers
    #[arg(long, env = "FIRSTCOME_KAFKA", global = true, value_name = "HOST:PORT,...")]
    kafka: Option<String>,
    /// A librdkafka properties file, for TLS and SASL
    #[arg(long, env = "FIRSTCOME_KAFKA_CONFIG", global = true, value_name = "FILE")]
    kafka_config: Option<PathBuf>,
    /// The request topic, and the consumer group; placements go to TOPIC.placements
    #[arg(long, env = "FIRSTCOME_TOPIC", global = true, default_value = "firstcome")]
    topic: String,
    /// mysql://USER:PASSWORD@HOST:3306/NAME
    #[arg(long, env = "FIRSTCOME_DATABASE", global = true, hide_env_values = true, value_name = "URL")]
    database: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Embedded mode")]
pub struct EmbeddedArgs {
    /// Where the database and the keys are kept
    #[arg(long, env = "FIRSTCOME_DATA_DIR", default_value = data_dir::DEFAULT, value_name = "FOLDER")]
    pub data_dir: PathBuf,
}

impl ClusterArgs {
    pub fn is_given(&self) -> bool {
        self.kafka.is_some() || self.database.is_some()
    }

    pub fn store(&self) -> Result<Store> {
        let url = self.database.as_deref().context("--database is needed with --kafka")?;
        Ok(Store::new(Arc::new(MySql::new(url)?)))
    }

    /// Neither is reached yet.
    pub fn open(&self) -> Result<(Arc<KafkaLog>, Store)> {
        ensure!(self.is_given(), "this needs --kafka and --database");
        let servers = self
            .kafka
            .as_deref()
            .filter(|servers| !servers.is_empty())
            .context("--kafka is needed with --database")?;
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let properties = self.kafka_config.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok((KafkaLog::new(KafkaConfig::new(servers, &self.topic, &properties)?)?.into(), self.store()?))
    }
}

pub fn embedded_store(folder: &Path, read_only: bool) -> Store {
    Store::new(Arc::new(Sqlite::new(data_dir::database_file(folder), read_only)))
}
