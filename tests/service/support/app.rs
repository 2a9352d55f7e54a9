use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use firstcome_log::kafka::{KafkaConfig, KafkaLog};
use firstcome_store::{
    Store,
    sql::{MySql, Sqlite},
};
use firstcome_testbed::{ADMIN_KEY, Deployment, Infra, SERVICE_KEY, Server};
use serde_json::{Value, json};

use super::{Api, Reply};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Embedded,
    /// Two producers and a consumer.
    Cluster,
}

pub struct App(Deployment);

impl Deref for App {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.0
    }
}

impl DerefMut for App {
    fn deref_mut(&mut self) -> &mut Deployment {
        &mut self.0
    }
}

impl App {
    /// Nothing runs yet.
    pub fn on(infra: Option<Infra>) -> Self {
        rlimit::increase_nofile_limit(65_536).unwrap();
        Self(Deployment::new(env!("CARGO_BIN_EXE_firstcome"), infra))
    }

    pub fn new(mode: Mode) -> Self {
        Self::on((mode == Mode::Cluster).then(Infra::shared))
    }

    pub async fn start(mode: Mode, flags: &[(&str, &str)]) -> Self {
        let mut app = Self::new(mode);
        for (flag, value) in flags {
            app.set(flag, value);
        }
        app.start_usual_roles().await;
        app
    }

    pub async fn start_usual_roles(&mut self) {
        let roles: &[_] =
            if self.infra.is_some() { &["producer", "producer", "consumer"] } else { &["serve"] };
        self.start_roles(roles).await;
    }

    pub fn set_flag(&mut self, flag: &str, value: &str) -> &Self {
        self.set(flag, value);
        self
    }

    /// The process that decides.
    pub fn decider(&mut self) -> &mut Server {
        self.0.consumers.first_mut().or(self.0.producers.first_mut()).unwrap()
    }

    pub fn anonymous(&self) -> Api {
        Api::new(self.producers.iter().map(|producer| producer.client.clone()).collect())
    }

    pub fn with(&self, credential: &str) -> Api {
        Api::new(self.producers.iter().map(|producer| producer.client.with(credential)).collect())
    }

    pub fn admin(&self) -> Api {
        self.with(ADMIN_KEY)
    }

    pub fn service(&self) -> Api {
        self.with(SERVICE_KEY)
    }

    pub async fn token(&self, body: Value) -> String {
        self.admin().post("/v1/tokens", body).await["token"].as_str().unwrap().into()
    }

    pub async fn user(&self, user: &str) -> Api {
        self.with(&self.token(json!({"user": user})).await)
    }

    /// `kind` is stock by default.
    pub async fn create(&self, id: &str, mut settings: Value) -> Reply {
        settings["kind"] = settings["kind"].as_str().unwrap_or("stock").into();
        self.admin().put(id, settings).await.is("accepted")
    }

    pub async fn change(&self, id: &str, patch: Value) -> Reply {
        self.admin().patch(id, patch).await.is("accepted")
    }

    /// Available, held, confirmed and waiting.
    pub async fn counts(&self, id: &str) -> [u64; 4] {
        let resource = self.service().get(id).await;
        ["available", "held", "confirmed", "waiting"].map(|count| resource[count].as_u64().unwrap())
    }

    pub async fn verify(&self) {
        super::assert_contains(self.run(&["verify"]).await, "ok: ");
    }

    /// Runs SQL on the store, behind the service's back.
    pub async fn sql(&self, sql: &str) {
        match &self.infra {
            Some(infra) => infra.execute(&self.name, sql).await.unwrap(),
            None => rusqlite::Connection::open(self.path("firstcome-data/firstcome.db"))
                .unwrap()
                .execute_batch(sql)
                .unwrap(),
        }
    }

    /// The first column of the first row.
    pub async fn sql_number(&self, sql: &str) -> i64 {
        match &self.infra {
            Some(infra) => sqlx::query_scalar(sqlx::AssertSqlSafe(sql))
                .fetch_one(&mut infra.connect(&self.name).await.unwrap())
                .await
                .unwrap(),
            None => rusqlite::Connection::open(self.path("firstcome-data/firstcome.db"))
                .unwrap()
                .query_row(sql, [], |row| row.get(0))
                .unwrap(),
        }
    }

    pub async fn partition_of(&self, resource: &str) -> u16 {
        self.sql_number(&format!("SELECT partition_no FROM resources WHERE resource = '{resource}'")).await
            as u16
    }

    /// Migrated, for tests that start no server.
    pub async fn bare_store(&self) -> Store {
        let store = match &self.infra {
            Some(infra) => Store::new(Arc::new(MySql::new(&infra.database_url(&self.name)).unwrap())),
            None => Store::new(Arc::new(Sqlite::new(self.path("bare.db"), false))),
        };
        store.migrate().await.unwrap();
        store
    }

    pub fn kafka_log(&self) -> Arc<KafkaLog> {
        KafkaLog::new(KafkaConfig::new(&self.infra.as_ref().unwrap().kafka, &self.name, "").unwrap())
            .unwrap()
            .into()
    }

    /// Runs another program with the service's address and keys, and returns what it printed.
    pub async fn run_program(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = tokio::process::Command::from(self.prepare(std::process::Command::new(program)));
        let output = command
            .args(arguments)
            .output()
            .await
            .unwrap_or_else(|error| panic!("{program}: {error}; scripts/test installs it"));
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(
            output.status.success(),
            "{program} failed:\n{printed}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        printed
    }

    /// Runs one of Kafka's own tools against the brokers.
    pub async fn kafka_tool(&self, class: &str, arguments: &[&str], input: &str) -> String {
        std::fs::write(self.path("input"), input).unwrap();
        let mut tool = tokio::process::Command::new(firstcome_testbed::checkout().join("scripts/services"));
        tool.args(["java", class, "--bootstrap-server", &self.infra.as_ref().unwrap().kafka]);
        let output = tool
            .args(arguments)
            .stdin(std::fs::File::open(self.path("input")).unwrap())
            .output()
            .await
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}
