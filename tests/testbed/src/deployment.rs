use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Command,
};

use firstcome_client::Client;
use firstcome_log::Env;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Infra, Server, free_port, until, wrapped};

pub const ADMIN_KEY: &str = "test-admin-key";
pub const SERVICE_KEY: &str = "test-service-key";
pub const JWT_SECRET: &str = "a-test-secret-of-at-least-32-bytes";

/// firstcome's processes with a data folder, or a topic and a database, of their own.
pub struct Deployment {
    /// `serve` counts as a producer.
    pub producers: Vec<Server>,
    pub consumers: Vec<Server>,
    pub infra: Option<Infra>,
    /// Of the topic and the database.
    pub name: String,
    pub folder: TempDir,
    /// Starts every server, such as `prlimit` with its flags.
    pub wrapper: Vec<String>,
    binary: PathBuf,
    variables: Vec<(String, String)>,
}

impl Deployment {
    /// Embedded without `infra`. Nothing runs yet.
    pub fn new(binary: impl AsRef<Path>, infra: Option<Infra>) -> Self {
        let name = format!("firstcome_test_{:x}", u64::from_be_bytes(Env::system().random()));
        let (folder, binary) = (TempDir::new().unwrap(), binary.as_ref().into());
        let mut deployment = Self {
            producers: Vec::new(),
            consumers: Vec::new(),
            infra,
            name,
            folder,
            wrapper: Vec::new(),
            binary,
            variables: Vec::new(),
        };
        for (flag, value) in [
            ("admin-key", ADMIN_KEY),
            ("service-key", SERVICE_KEY),
            ("jwt-secret", JWT_SECRET),
            ("partitions", "2"),
        ] {
            deployment.set(flag, value);
        }
        if let Some(infra) = deployment.infra.clone() {
            let name = deployment.name.clone();
            deployment
                .set("kafka", &infra.kafka)
                .set("database", &infra.database_url(&name))
                .set("topic", &name);
        }
        deployment
    }

    /// Sets a flag for every process started from now on.
    pub fn set(&mut self, flag: &str, value: &str) -> &mut Self {
        self.variables.push((format!("FIRSTCOME_{}", flag.to_uppercase().replace('-', "_")), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives a command the flags, and the first producer's address.
    pub fn prepare(&self, mut command: Command) -> Command {
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("FIRSTCOME_")) {
            command.env_remove(name);
        }
        command.current_dir(self.folder.path()).envs(self.variables.iter().cloned());
        command.envs(self.producers.first().map(|producer| ("FIRSTCOME_URL", producer.client.url())));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.prepare(wrapped(&self.wrapper, &self.binary));
        command.args(arguments);
        command
    }

    /// Standard output if the command succeeds, and else all that it printed.
    pub async fn try_run(&self, arguments: &[&str]) -> Result<String, String> {
        let output =
            tokio::process::Command::from(self.command(arguments)).kill_on_drop(true).output().await.unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
    }

    pub async fn run(&self, arguments: &[&str]) -> String {
        self.try_run(arguments).await.unwrap_or_else(|output| panic!("firstcome {arguments:?}: {output}"))
    }

    /// Starts a `serve`, `producer` or `consumer`, without waiting for it.
    pub fn spawn(&mut self, role: &str) -> &mut Server {
        let port = free_port();
        let server = Server::start(
            self.command(&[role, "--listen", &format!("127.0.0.1:{port}")]),
            port,
            self.path(&format!("{role}-{port}.log")),
        );
        let servers = if role == "consumer" { &mut self.consumers } else { &mut self.producers };
        servers.push(server);
        servers.last_mut().unwrap()
    }

    /// Starts these roles, and waits until they are ready and have shared out the partitions.
    pub async fn start_roles(&mut self, roles: &[&str]) {
        for role in roles {
            self.spawn(role);
        }
        for server in self.producers.iter_mut().chain(&mut self.consumers) {
            server.until_ready().await;
        }
        let deciders = self.consumers.len() + roles.iter().filter(|&&role| role == "serve").count();
        if deciders > 0 && !self.producers.is_empty() {
            self.until_owned_by(deciders).await;
        }
    }

    pub fn admin(&self) -> Client {
        self.producers[0].client.with(ADMIN_KEY)
    }

    pub async fn partitions(&self) -> Vec<Value> {
        self.admin().list("/v1/partitions").await.unwrap_or_default()
    }

    pub async fn until_owned_by(&self, consumers: usize) {
        until("every partition has an owner", async || {
            let partitions = self.partitions().await;
            let owners: Option<BTreeSet<_>> =
                partitions.iter().map(|partition| partition["owner"].as_str()).collect();
            !partitions.is_empty()
                && owners.is_some_and(|owners| owners.len() == consumers.min(partitions.len()))
        })
        .await;
    }

    pub async fn until_caught_up(&self) {
        until("no partition lags", async || {
            let partitions = self.partitions().await;
            !partitions.is_empty() && partitions.iter().all(|partition| partition["lag"] == 0)
        })
        .await;
    }

    /// Appends bytes to the request topic, as any other Kafka client could.
    pub async fn append(&self, partition: u16, bytes: &[u8]) {
        let producer: rdkafka::producer::FutureProducer =
            self.infra.as_ref().unwrap().kafka_client().create().unwrap();
        let record = rdkafka::producer::FutureRecord::<[u8], _>::to(&self.name)
            .partition(partition.into())
            .payload(bytes);
        producer.send(record, None).await.unwrap();
    }

    /// A record of a format that this release does not know, which stops the partition.
    pub async fn append_newer_record(&self, partition: u16) {
        let rest = [u8::MAX, 0];
        self.append(
            partition,
            &[b"fcom", &xxhash_rust::xxh3::xxh3_64(&rest).to_be_bytes()[..], &rest].concat(),
        )
        .await;
    }

    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.producers.iter().chain(&self.consumers)
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        self.producers.clear();
        self.consumers.clear();
        self.infra.iter().for_each(|infra| infra.remove(&self.name));
    }
}
