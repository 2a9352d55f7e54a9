//! Kafka and MySQL: the shared ones, or a pair that one test may break.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions},
    client::DefaultClientContext,
};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};
use tempfile::TempDir;

use crate::{signal, wrapped};

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

#[derive(Clone)]
pub struct Infra {
    pub kafka: String,
    pub database: url::Url,
}

impl Infra {
    pub fn shared() -> Self {
        let variable = |name| {
            std::env::var(name)
                .unwrap_or_else(|_| panic!("{name} is not set; run: eval \"$(scripts/services up)\""))
        };
        Self { kafka: variable("FIRSTCOME_KAFKA"), database: variable("FIRSTCOME_DATABASE").parse().unwrap() }
    }

    pub fn database_url(&self, name: &str) -> String {
        let mut url = self.database.clone();
        url.set_path(name);
        url.into()
    }

    pub async fn connect(&self, database: &str) -> sqlx::Result<MySqlConnection> {
        MySqlConnection::connect(&self.database_url(database)).await
    }

    pub async fn execute(&self, database: &str, sql: &str) -> sqlx::Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connect(database).await?).await.map(drop)
    }

    pub fn kafka_client(&self) -> ClientConfig {
        ClientConfig::from_iter([("bootstrap.servers".to_owned(), self.kafka.clone())])
    }

    pub fn kafka_admin(&self) -> (AdminClient<DefaultClientContext>, AdminOptions) {
        let timeout = Some(Duration::from_secs(10));
        (
            self.kafka_client().create().unwrap(),
            AdminOptions::new().request_timeout(timeout).operation_timeout(timeout),
        )
    }

    /// Removes a database and the topics of the same name, as far as the servers are up.
    pub fn remove(&self, name: &str) {
        let remove = async {
            self.execute("information_schema", &format!("DROP DATABASE IF EXISTS {name}")).await.ok();
            let (admin, options) = self.kafka_admin();
            admin.delete_topics(&[name, &format!("{name}.placements")], &options).await.ok();
        };
        // On a thread of its own, since this is called while dropping, inside a runtime.
        std::thread::scope(|scope| {
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            scope.spawn(move || {
                runtime().block_on(async { tokio::time::timeout(Duration::from_secs(5), remove).await.ok() })
            });
        });
    }
}

/// Started with `scripts/services`, and killed when dropped.
pub struct OwnServers {
    pub infra: Infra,
    pub folder: TempDir,
    /// Goes before `scripts/services`, as [`Deployment::wrapper`](crate::Deployment::wrapper) does.
    pub wrapper: Vec<String>,
    variables: Vec<(String, String)>,
}

impl OwnServers {
    /// `variables` are those of `scripts/services`; `FIRSTCOME_KAFKA` or `FIRSTCOME_DATABASE` shares that server.
    pub async fn start_in(folder: TempDir, variables: &[(&str, &str)]) -> Self {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let mut servers = Self {
            infra: Infra { kafka: String::new(), database: "mysql://unset".parse().unwrap() },
            folder,
            wrapper: Vec::new(),
            variables,
        };
        let exports = servers.run(&["up"]).await.replace('\\', "");
        let value = |name| exports.split_whitespace().find_map(|word| word.strip_prefix(name)).unwrap();
        servers.infra = Infra {
            kafka: value("FIRSTCOME_KAFKA=").into(),
            database: value("FIRSTCOME_DATABASE=").parse().unwrap(),
        };
        servers
    }

    pub async fn start(variables: &[(&str, &str)]) -> Self {
        Self::start_in(TempDir::new().unwrap(), variables).await
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = wrapped(&self.wrapper, &checkout().join("scripts/services"));
        command.args(arguments).env_remove("FIRSTCOME_KAFKA").env_remove("FIRSTCOME_DATABASE");
        command.env("SERVICES_DIR", self.folder.path()).envs(self.variables.iter().cloned());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> String {
        let output = tokio::process::Command::from(self.command(arguments)).output().await.unwrap();
        assert!(
            output.status.success(),
            "services {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn pid(&self, name: &str) -> Option<u32> {
        String::from_utf8(self.command(&["pid", name]).output().ok()?.stdout).ok()?.trim().parse().ok()
    }

    /// `name` is `mysql`, `kafka1`, `kafka2` and so on.
    pub fn signal(&self, name: &str, which: &str) {
        signal(self.pid(name).expect("the server is running"), which);
    }

    /// With SIGKILL, if it is running.
    pub fn kill(&self, name: &str) {
        while let Some(pid) = self.pid(name) {
            Command::new("kill").args(["-KILL", &pid.to_string()]).output().unwrap();
        }
    }

    pub async fn restart(&self, name: &str) {
        self.kill(name);
        self.run(&["start", name]).await;
    }
}

impl Drop for OwnServers {
    fn drop(&mut self) {
        ["mysql", "kafka1", "kafka2", "kafka3"].into_iter().for_each(|name| self.kill(name));
    }
}
