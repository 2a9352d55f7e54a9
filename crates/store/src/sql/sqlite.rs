//! SQLite, called directly so that a whole transaction crosses to a blocking thread once.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::Duration,
};

use async_trait::async_trait;
use rusqlite::{
    OpenFlags, ToSql, TransactionBehavior, params_from_iter,
    types::{Assign, ValueRef},
};
use tokio::sync::Mutex;

use super::{Connection, Database, Dialect, Purpose, Row, Value, Write};
use crate::{Error, Result};

/// Rows keyed by user lie on pages all over a table, which the default of 2 MiB would read again and again.
const WRITER_CACHE_KIB: i64 = 16 * 1024;
const CHECKPOINT_EVERY_BYTES: usize = 512 * 1024;

pub struct Sqlite {
    path: PathBuf,
    read_only: bool,
    write_turn: Arc<Mutex<WriteTurn>>,
}

/// Connections write in turn: SQLite's own waiting polls, which would starve a rare writer beside a busy one.
struct WriteTurn {
    bytes_since_checkpoint: usize,
    checkpoint_wanted: mpsc::SyncSender<()>,
}

struct SqliteConnection {
    /// Away while a call runs, and for good if that call was dropped.
    inner: Option<rusqlite::Connection>,
    write_turn: Arc<Mutex<WriteTurn>>,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::NotADatabase | rusqlite::ErrorCode::DatabaseCorrupt) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Unavailable(error.to_string()))
}

fn open(path: &Path, read_only: bool) -> rusqlite::Result<rusqlite::Connection> {
    let flags = if read_only { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::default() };
    let connection = rusqlite::Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.set_prepared_statement_cache_capacity(64);
    if !read_only {
        // `fullfsync` is what makes a sync reach the disk on macOS.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864",
        )?;
    }
    Ok(connection)
}

/// Copies the WAL into the database beside the commits. SQLite would do it inside one, and hold up its
/// answers; it now does so only for the last few pages, once the WAL is long enough to start it anew.
fn checkpoint_when_wanted(path: &Path, wanted: &mpsc::Receiver<()>) {
    while wanted.recv().is_ok() {
        // If this fails, that commit has more to copy.
        open(path, false)
            .and_then(|connection| connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"))
            .ok();
    }
}

impl WriteTurn {
    fn wrote(&mut self, writes: &[Write]) {
        for write in writes {
            if let Write::Rows { values, .. } = write {
                self.bytes_since_checkpoint += values.iter().map(Value::bytes).sum::<usize>();
            }
        }
        if self.bytes_since_checkpoint >= CHECKPOINT_EVERY_BYTES {
            self.bytes_since_checkpoint = 0;
            self.checkpoint_wanted.try_send(()).ok();
        }
    }
}

impl Sqlite {
    pub fn new(path: PathBuf, read_only: bool) -> Self {
        let ((checkpoint_wanted, wanted), own_path) = (mpsc::sync_channel(1), path.clone());
        std::thread::spawn(move || checkpoint_when_wanted(&own_path, &wanted));
        let write_turn = Mutex::new(WriteTurn { bytes_since_checkpoint: 0, checkpoint_wanted }).into();
        Self { path, read_only, write_turn }
    }
}

#[async_trait]
impl Database for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let (path, read_only) = (self.path.clone(), self.read_only);
        let connection = blocking(move || open(&path, read_only)).await??;
        if purpose == Purpose::Fenced {
            connection.pragma_update(None, "cache_size", -WRITER_CACHE_KIB)?;
        }
        Ok(Box::new(SqliteConnection { inner: Some(connection), write_turn: self.write_turn.clone() }))
    }
}

impl SqliteConnection {
    async fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut rusqlite::Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut inner =
            self.inner.take().ok_or_else(|| Error::Unavailable("the connection was abandoned".into()))?;
        let (result, inner) = blocking(move || (work(&mut inner), inner)).await?;
        self.inner = Some(inner);
        result
    }
}

#[async_trait]
impl Connection for SqliteConnection {
    async fn query(&mut self, sql: String, values: Vec<Value>) -> Result<Vec<Row>> {
        self.run(move |connection| query_sqlite(connection, &sql, &values)).await
    }

    async fn transact(&mut self, writes: Vec<Write>) -> Result<()> {
        let mut turn = self.write_turn.clone().lock_owned().await;
        self.run(move |connection| transact_sqlite(connection, &writes).map(|()| turn.wrote(&writes))).await
    }

    async fn begin_snapshot(&mut self) -> Result<()> {
        self.run(|connection| Ok(connection.execute_batch("BEGIN")?)).await
    }

    async fn end_snapshot(&mut self) -> Result<()> {
        self.run(|connection| Ok(connection.execute_batch("ROLLBACK")?)).await
    }
}

impl ToSql for Value {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => rusqlite::types::Null.to_sql(assign),
            Self::Integer(number) => number.to_sql(assign),
            Self::Text(text) => text.as_str().to_sql(assign),
            Self::Bytes(bytes) => bytes.to_sql(assign),
        }
    }
}

/// On the calling thread, as a simulator needs it.
pub fn query_sqlite(connection: &rusqlite::Connection, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(sql)?;
    let width = statement.column_count();
    let rows = statement.query_map(params_from_iter(values), |row| {
        let value = |column| match row.get_ref_unwrap(column) {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Real(number) => number.to_string().into(),
            ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
            ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
        };
        Ok((0..width).map(value).collect())
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// On the calling thread, as a simulator needs it.
pub fn transact_sqlite(connection: &mut rusqlite::Connection, writes: &[Write]) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let execute = |sql: &str, values| transaction.prepare_cached(sql)?.execute(params_from_iter(values));
    for write in writes {
        match write {
            Write::Statement(sql, values) => drop(execute(sql, values)?),
            Write::Schema(sql) => transaction.execute_batch(sql)?,
            Write::Purge(sql, values) => drop(execute(sql, values)?),
            Write::Fence(sql, values) => {
                if execute(sql, values)? != 1 {
                    return Err(Error::Fenced);
                }
            }
            Write::Rows { table, replace, values } => {
                let mut insert = transaction.prepare_cached(&table.insert(*replace))?;
                for row in values.chunks(table.columns.len()) {
                    insert.execute(params_from_iter(row))?;
                }
            }
        }
    }
    Ok(transaction.commit()?)
}
