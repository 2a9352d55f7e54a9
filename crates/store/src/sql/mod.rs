//! The one place that knows which database this is.

mod mysql;
mod script;
mod sqlite;
mod value;

use std::borrow::Cow;

use async_trait::async_trait;

pub use mysql::MySql;
pub use sqlite::{Sqlite, query_sqlite, transact_sqlite};
pub use value::{FromValue, Row, Value};

use crate::Result;

macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::sql::Value::from($value)),*] };
}
pub(crate) use values;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    MySql,
    Sqlite,
}

impl Dialect {
    /// Fills in the words in braces.
    pub(crate) fn translate(self, sql: &str) -> String {
        // This collation tells apart all strings that Rust does; `utf8mb4_bin` ignores trailing spaces.
        const INNODB: &str = "ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_0900_bin";
        let words = [
            ("{name}", "VARCHAR(256)", "TEXT"),
            ("{text}", "LONGTEXT", "TEXT"),
            ("{blob}", "LONGBLOB", "BLOB"),
            ("{record}", "BINARY(12)", "BLOB"),
            ("{keyed}", INNODB, "WITHOUT ROWID"),
            ("{wide}", INNODB, ""),
            ("{insert_new}", "INSERT IGNORE", "INSERT OR IGNORE"),
        ];
        words.iter().fold(sql.into(), |sql, (word, mysql, sqlite)| {
            sql.replace(word, if self == Self::MySql { mysql } else { sqlite })
        })
    }
}

pub struct Table {
    pub name: &'static str,
    pub columns: &'static [&'static str],
}

impl Table {
    fn insert_into(&self, replace: bool, columns: &[&str]) -> String {
        format!(
            "{} INTO {} ({}) VALUES ",
            if replace { "REPLACE" } else { "INSERT" },
            self.name,
            columns.join(",")
        )
    }

    /// Of one row.
    fn insert(&self, replace: bool) -> String {
        format!("{}({})", self.insert_into(replace, self.columns), placeholders(self.columns.len()))
    }

    pub(crate) fn select(&self, rest: &str) -> String {
        format!("SELECT {} FROM {} {rest}", self.columns.join(","), self.name)
    }
}

pub(crate) fn placeholders(count: usize) -> String {
    vec!["?"; count].join(",")
}

/// Pads a list to one of few lengths, since each length is another prepared statement.
pub(crate) fn padded<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().cycle().take(items.len().next_power_of_two())
}

/// A step of a transaction.
pub enum Write {
    Statement(Cow<'static, str>, Vec<Value>),
    /// Must match one row, or the transaction is rolled back as [`Fenced`](crate::Error::Fenced).
    Fence(&'static str, Vec<Value>),
    /// The values of whole rows, one after another.
    Rows {
        table: &'static Table,
        replace: bool,
        values: Vec<Value>,
    },
    /// Creates or alters a table or an index.
    Schema(String),
    /// A `DELETE` of any number of rows.
    Purge(String, Vec<Value>),
}

impl Write {
    pub(crate) fn statement(sql: impl Into<Cow<'static, str>>, values: impl Into<Vec<Value>>) -> Self {
        Self::Statement(sql.into(), values.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    General,
    /// Holds a partition's fence, so the server must end it soon after its process freezes.
    Fenced,
    /// Excludes other migrations, where the server could run two.
    Migration,
}

#[async_trait]
pub trait Database: Send + Sync {
    fn dialect(&self) -> Dialect;

    async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>>;

    /// Refuses a server whose settings would break a promise.
    async fn check_server(&self) -> Result<()> {
        Ok(())
    }
}

/// After an error, or a call that was dropped midway, a connection must be dropped too.
#[async_trait]
pub trait Connection: Send {
    async fn query(&mut self, sql: String, values: Vec<Value>) -> Result<Vec<Row>>;

    async fn transact(&mut self, writes: Vec<Write>) -> Result<()>;

    /// Queries see one moment from here until [`Self::end_snapshot`].
    async fn begin_snapshot(&mut self) -> Result<()>;

    async fn end_snapshot(&mut self) -> Result<()>;
}
