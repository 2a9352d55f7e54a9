//! Connections for everything but a partition's writer.
//!
//! A connection goes back only after a call that ended well, so an error or a dropped future, such as a
//! handler whose client left, can never leave a half-read one for the next caller.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Error, Result,
    sql::{Connection, Database, Purpose, Row, Value, Write},
};

const CONNECTIONS: usize = 8;
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Store {
    pub(crate) database: Arc<dyn Database>,
    idle: Arc<Mutex<Vec<Box<dyn Connection>>>>,
    permits: Arc<Semaphore>,
}

struct Lease {
    connection: Box<dyn Connection>,
    _permit: OwnedSemaphorePermit,
}

/// Reads what is committed. One from [`Store::snapshot`] sees a single moment.
pub struct Reader<'a> {
    store: &'a Store,
    snapshot: Option<Lease>,
}

impl Store {
    pub fn new(database: Arc<dyn Database>) -> Self {
        Self { database, idle: Arc::default(), permits: Arc::new(Semaphore::new(CONNECTIONS)) }
    }

    /// The same database through other connections, so that one role cannot starve another.
    pub fn separate(&self) -> Self {
        Self::new(self.database.clone())
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { store: self, snapshot: None }
    }

    /// End it with [`Reader::finish`], or its connection is closed.
    pub async fn snapshot(&self) -> Result<Reader<'_>> {
        let mut lease = self.lease().await?;
        if lease.connection.begin_snapshot().await.is_err() {
            lease = self.renew(lease).await?;
            lease.connection.begin_snapshot().await?;
        }
        Ok(Reader { store: self, snapshot: Some(lease) })
    }

    pub async fn ping(&self) -> Result<()> {
        self.reader().query("SELECT 1 FROM meta LIMIT 1", []).await.map(drop)
    }

    pub(crate) async fn write(&self, writes: impl Into<Vec<Write>>) -> Result<()> {
        let mut lease = self.lease().await?;
        lease.connection.transact(writes.into()).await?;
        self.give_back(lease);
        Ok(())
    }

    async fn lease(&self) -> Result<Lease> {
        let permit = tokio::time::timeout(WAIT_FOR_CONNECTION, self.permits.clone().acquire_owned()).await;
        let _permit =
            permit.ok().and_then(Result::ok).ok_or_else(|| Error::Unavailable("it is too busy".into()))?;
        let idle = self.idle.lock().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => self.database.connect(Purpose::General).await?,
        };
        Ok(Lease { connection, _permit })
    }

    /// One dead connection usually means that the server restarted, and all are dead.
    async fn renew(&self, broken: Lease) -> Result<Lease> {
        drop(broken);
        self.idle.lock().clear();
        self.lease().await
    }

    fn give_back(&self, lease: Lease) {
        self.idle.lock().push(lease.connection);
    }
}

impl Reader<'_> {
    pub(crate) async fn query(
        &mut self,
        sql: impl Into<String>,
        values: impl Into<Vec<Value>>,
    ) -> Result<Vec<Row>> {
        let (sql, values) = (sql.into(), values.into());
        if let Some(lease) = &mut self.snapshot {
            return lease.connection.query(sql, values).await;
        }
        let mut lease = self.store.lease().await?;
        let rows = match lease.connection.query(sql.clone(), values.clone()).await {
            Ok(rows) => rows,
            Err(_) => {
                lease = self.store.renew(lease).await?;
                lease.connection.query(sql, values).await?
            }
        };
        self.store.give_back(lease);
        Ok(rows)
    }

    pub(crate) async fn query_as<T>(
        &mut self,
        sql: impl Into<String>,
        values: impl Into<Vec<Value>>,
        read: fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(sql, values).await?.iter_mut().map(read).collect()
    }

    pub async fn finish(self) -> Result<()> {
        if let Some(mut lease) = self.snapshot {
            lease.connection.end_snapshot().await?;
            self.store.give_back(lease);
        }
        Ok(())
    }
}
