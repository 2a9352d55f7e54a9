//! MySQL, through sqlx.
//!
//! sqlx has no read timeout and is not safe to cancel, so every call here has a deadline, and callers
//! drop a connection after any error. Closing it is also what rolls a transaction back.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, ConnectOptions, MySqlConnection, Row as _, TypeInfo, ValueRef,
    mysql::{MySqlArguments, MySqlConnectOptions, MySqlDatabaseError, MySqlRow},
    query::Query,
};

use super::{Connection, Database, Dialect, Purpose, Row, Value, Write, script::Script};
use crate::{Error, Result};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Such a row is sent as parameters, since as a literal it would be twice as long. Smaller ones are not:
/// the server escapes each parameter for its logs, which costs it more than reading hex.
const LARGE_ROW_BYTES: usize = 4 * 1024 * 1024;
const ROWS_PER_PURGE: u64 = 5_000;
/// The largest settings, with room for their statement.
const PACKET_BYTES: i64 = 40 * 1024 * 1024;

const ACCESS_DENIED: [u16; 3] = [1044, 1045, 1142];
const UNKNOWN_DATABASE: u16 = 1049;
const TABLE_OR_INDEX_EXISTS: [u16; 2] = [1050, 1061];

pub struct MySql {
    options: MySqlConnectOptions,
}

fn error_number(error: &sqlx::Error) -> Option<u16> {
    error.as_database_error()?.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number)
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let is_denied = error_number(&error).is_some_and(|number| ACCESS_DENIED.contains(&number));
        if is_denied || matches!(error, sqlx::Error::Tls(_) | sqlx::Error::Configuration(_)) {
            Self::Refused(format!("MySQL: {error}"))
        } else {
            Self::Unavailable(error.to_string())
        }
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(limit, call).await.unwrap_or_else(|elapsed| Err(sqlx::Error::Io(elapsed.into())))
}

impl MySql {
    pub fn new(url: &str) -> Result<Self> {
        // The URL is left out of the message, for its password.
        let wrong =
            || Error::Refused("--database must look like mysql://USER:PASSWORD@HOST:3306/NAME".into());
        let options: MySqlConnectOptions =
            url.parse().ok().filter(|_| url.starts_with("mysql://")).ok_or_else(wrong)?;
        options.get_database().ok_or_else(wrong)?;
        Ok(Self { options: options.statement_cache_capacity(200).disable_statement_logging() })
    }

    async fn create_database(&self) -> sqlx::Result<()> {
        let name = self.options.get_database().unwrap_or_default().replace('`', "``");
        let server = self.options.clone().database("information_schema");
        let mut connection = MySqlLink(within(CONNECT_TIMEOUT, server.connect()).await?);
        connection.script(format!("CREATE DATABASE IF NOT EXISTS `{name}` CHARACTER SET utf8mb4")).await
    }
}

#[async_trait]
impl Database for MySql {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let mut connected = within(CONNECT_TIMEOUT, self.options.connect()).await;
        if purpose == Purpose::Migration
            && connected.as_ref().err().and_then(error_number) == Some(UNKNOWN_DATABASE)
        {
            self.create_database().await?;
            connected = within(CONNECT_TIMEOUT, self.options.connect()).await;
        }
        let mut link = MySqlLink(connected?);
        // Gap locks would let partitions deadlock each other, a lax mode would cut values short, and without
        // autocommit an idle reader would hold a transaction open.
        let mut session =
            "SET transaction_isolation = 'READ-COMMITTED', sql_mode = 'STRICT_ALL_TABLES', autocommit = 1"
                .to_owned();
        if purpose == Purpose::Fenced {
            session += ", wait_timeout = 4, net_read_timeout = 4, innodb_lock_wait_timeout = 10";
        }
        link.script(session).await?;
        if purpose == Purpose::Migration {
            let lock = "SELECT GET_LOCK(CONCAT('firstcome.', MD5(DATABASE())), 10)";
            let locked = link.query(lock.into(), Vec::new()).await?;
            if locked.first().is_none_or(|row| row.rest() != [Value::Integer(1)]) {
                return Err(Error::Unavailable("another process is migrating it".into()));
            }
        }
        Ok(Box::new(link))
    }

    async fn check_server(&self) -> Result<()> {
        let checks = [
            ("@@innodb_flush_log_at_trx_commit = 1", "innodb_flush_log_at_trx_commit = 1".to_owned()),
            ("NOT @@log_bin OR @@sync_binlog = 1", "sync_binlog = 1".into()),
            ("NOT @@log_bin OR @@binlog_format <> 'STATEMENT'", "binlog_format = 'ROW'".into()),
            (
                &format!("@@max_allowed_packet >= {PACKET_BYTES}"),
                format!("max_allowed_packet = {PACKET_BYTES}"),
            ),
        ];
        let server = Self { options: self.options.clone().database("information_schema") };
        let mut connection = server.connect(Purpose::General).await?;
        for (condition, setting) in checks {
            if connection.query(format!("SELECT 1 FROM DUAL WHERE {condition}"), Vec::new()).await?.is_empty()
            {
                let cure =
                    format!("MySQL could lose or refuse a commit. Mend it with: SET PERSIST {setting}");
                return Err(Error::Refused(cure));
            }
        }
        Ok(())
    }
}

struct MySqlLink(MySqlConnection);

fn bound<'a>(sql: String, values: &[Value]) -> Query<'a, sqlx::MySql, MySqlArguments> {
    values.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
        Value::Null => query.bind(None::<&str>),
        Value::Integer(number) => query.bind(number),
        Value::Text(text) => query.bind(text.as_str()),
        Value::Bytes(bytes) => query.bind(bytes),
    })
}

/// A binary collation makes text columns look like binary ones, so the two are told apart by name.
fn is_binary(column: &str) -> bool {
    matches!(column, "record" | "bytes" | "outcomes" | "entries" | "key_uses")
}

fn read_row(row: &MySqlRow, binary: &[bool]) -> sqlx::Result<Row> {
    let value = |(column, &binary): (usize, &bool)| {
        let raw = row.try_get_raw(column)?;
        Ok(if raw.is_null() {
            Value::Null
        } else if raw.type_info().name().contains("INT") {
            Value::Integer(row.try_get_unchecked(column)?)
        } else if binary {
            Value::Bytes(row.try_get_unchecked(column)?)
        } else {
            row.try_get_unchecked::<&str, _>(column)?.into()
        })
    };
    binary.iter().enumerate().map(value).collect()
}

impl MySqlLink {
    async fn script(&mut self, sql: String) -> sqlx::Result<()> {
        within(STATEMENT_TIMEOUT, sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.0)).await.map(drop)
    }

    async fn execute(&mut self, sql: String, values: &[Value]) -> sqlx::Result<u64> {
        Ok(within(STATEMENT_TIMEOUT, bound(sql, values).execute(&mut self.0)).await?.rows_affected())
    }

    /// Runs the script's statements in one round trip, and empties it.
    async fn run(&mut self, script: &mut Script) -> Result<()> {
        let Script { text, statements, fence } = std::mem::take(script);
        if statements == 0 {
            return Ok(());
        }
        let mut results = sqlx::raw_sql(AssertSqlSafe(text)).execute_many(&mut self.0);
        let mut index = 0;
        loop {
            match within(STATEMENT_TIMEOUT, results.try_next()).await {
                Ok(Some(done)) if fence == Some(index) && done.rows_affected() != 1 => {
                    return Err(Error::Fenced);
                }
                Ok(Some(_)) => index += 1,
                Ok(None) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

#[async_trait]
impl Connection for MySqlLink {
    async fn query(&mut self, sql: String, values: Vec<Value>) -> Result<Vec<Row>> {
        let rows = within(STATEMENT_TIMEOUT, bound(sql, &values).fetch_all(&mut self.0)).await?;
        let columns = rows.first().map_or(&[][..], |row| row.columns());
        let binary: Vec<_> = columns.iter().map(|column| is_binary(sqlx::Column::name(column))).collect();
        Ok(rows.iter().map(|row| read_row(row, &binary)).collect::<Result<_, _>>()?)
    }

    async fn transact(&mut self, writes: Vec<Write>) -> Result<()> {
        let mut script = Script::default();
        script.push("BEGIN", &[]);
        for write in writes {
            match write {
                Write::Statement(sql, values) => script.push(&sql, &values),
                Write::Fence(sql, values) => {
                    script.fence = Some(script.statements);
                    script.push(sql, &values);
                }
                Write::Schema(sql) => match self.script(sql).await {
                    // DDL commits by itself, so a migration that died may have taken this step without noting it.
                    Err(error)
                        if error_number(&error)
                            .is_some_and(|number| TABLE_OR_INDEX_EXISTS.contains(&number)) => {}
                    done => done?,
                },
                Write::Purge(sql, values) => {
                    self.run(&mut script).await?;
                    while self.execute(format!("{sql} LIMIT {ROWS_PER_PURGE}"), &values).await?
                        == ROWS_PER_PURGE
                    {}
                }
                Write::Rows { table, replace, values } => {
                    let is_large =
                        |row: &[Value]| row.iter().map(Value::bytes).sum::<usize>() > LARGE_ROW_BYTES;
                    let rows: Vec<_> = values.chunks(table.columns.len()).collect();
                    for rows in rows.chunk_by(|one, next| !is_large(one) && !is_large(next)) {
                        if is_large(rows[0]) {
                            self.run(&mut script).await?;
                            self.execute(table.insert(replace), rows[0]).await?;
                            continue;
                        }
                        let mut left = rows;
                        while !left.is_empty() {
                            left = script.push_rows(table, replace, left);
                            if script.is_full() {
                                self.run(&mut script).await?;
                            }
                        }
                    }
                }
            }
        }
        // Apart from the rest, since only here is it known whether the fence matched.
        self.run(&mut script).await?;
        Ok(self.script("COMMIT".into()).await?)
    }

    async fn begin_snapshot(&mut self) -> Result<()> {
        Ok(self
            .script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY".into())
            .await?)
    }

    async fn end_snapshot(&mut self) -> Result<()> {
        Ok(self.script("ROLLBACK".into()).await?)
    }
}
