//! SQLite in memory behind a link that fails, so the real SQL and the real fence are what is tested.

use std::sync::Arc;

use async_trait::async_trait;
use firstcome_store::{
    Error, Result,
    sql::{Connection, Database, Dialect, Purpose, Row, Value, Write, query_sqlite, transact_sqlite},
};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::chance::Chance;

#[derive(Clone)]
pub struct FaultyDatabase {
    sqlite: Arc<Mutex<rusqlite::Connection>>,
    chance: Arc<Chance>,
}

fn outage<T>() -> Result<T> {
    Err(Error::Unavailable("a simulated outage".into()))
}

fn empty() -> rusqlite::Connection {
    let connection = rusqlite::Connection::open_in_memory().unwrap();
    connection.set_prepared_statement_cache_capacity(128);
    connection
}

fn copy(from: &rusqlite::Connection) -> rusqlite::Connection {
    let mut to = empty();
    rusqlite::backup::Backup::new(from, &mut to).unwrap().step(-1).unwrap();
    to
}

impl FaultyDatabase {
    pub fn new(chance: Arc<Chance>) -> Self {
        Self { sqlite: Arc::new(Mutex::new(empty())), chance }
    }

    pub async fn back_up(&self) -> rusqlite::Connection {
        copy(&*self.sqlite.lock().await)
    }

    pub async fn restore(&self, backup: rusqlite::Connection) {
        *self.sqlite.lock().await = backup;
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<()> {
        transact_sqlite(&mut *self.sqlite.lock().await, &writes)
    }
}

#[async_trait]
impl Database for FaultyDatabase {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn connect(&self, _: Purpose) -> Result<Box<dyn Connection>> {
        if self.chance.fault() {
            outage()
        } else {
            Ok(Box::new(Link { database: self.clone(), snapshot: None }))
        }
    }
}

struct Link {
    database: FaultyDatabase,
    snapshot: Option<OwnedMutexGuard<rusqlite::Connection>>,
}

#[async_trait]
impl Connection for Link {
    async fn query(&mut self, sql: String, values: Vec<Value>) -> Result<Vec<Row>> {
        if let Some(snapshot) = &mut self.snapshot {
            return query_sqlite(snapshot, &sql, &values);
        }
        let rows = query_sqlite(&*self.database.sqlite.lock().await, &sql, &values);
        self.database.chance.delay().await;
        if self.database.chance.fault() { outage() } else { rows }
    }

    async fn transact(&mut self, writes: Vec<Write>) -> Result<()> {
        let database = self.database.clone();
        database.chance.delay().await;
        if !database.chance.fault() {
            let committed = database.commit(writes).await;
            database.chance.delay().await;
            return committed;
        }
        match database.chance.pick(0..3) {
            0 => {}
            1 => drop(database.commit(writes).await),
            _ => drop(tokio::spawn(async move {
                database.chance.pause(0..1000).await;
                database.commit(writes).await
            })),
        }
        outage()
    }

    async fn begin_snapshot(&mut self) -> Result<()> {
        self.snapshot = Some(self.database.sqlite.clone().lock_owned().await);
        Ok(())
    }

    async fn end_snapshot(&mut self) -> Result<()> {
        self.snapshot = None;
        Ok(())
    }
}
