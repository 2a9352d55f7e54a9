//! Migrations, and the tie between a database and its log.

use crate::{
    Error, Result, Store,
    sql::{Connection, Dialect, Purpose, Row, Write, values},
};

/// Files are only added. The schema's version is the number of their statements that have run.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];

fn statements() -> impl Iterator<Item = &'static str> {
    MIGRATIONS
        .iter()
        .flat_map(|file| file.split(';'))
        .map(str::trim)
        .filter(|statement| !statement.is_empty())
}

async fn tables(connection: &mut dyn Connection, dialect: Dialect) -> Result<Vec<String>> {
    let sql = match dialect {
        Dialect::MySql => "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()",
        Dialect::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table'",
    };
    connection.query(sql.into(), Vec::new()).await?.iter_mut().map(Row::take).collect()
}

async fn meta(connection: &mut dyn Connection, name: &str) -> Result<Option<String>> {
    let mut rows =
        connection.query("SELECT value FROM meta WHERE name = ?".into(), values![name].into()).await?;
    rows.first_mut().map(Row::take).transpose()
}

fn set_meta(name: &str, value: &str) -> Write {
    Write::statement("REPLACE INTO meta (name, value) VALUES (?, ?)", values![name, value])
}

async fn version(connection: &mut dyn Connection) -> Result<usize> {
    let stored = meta(connection, "schema").await?.map_or(Ok(0), |text| text.parse());
    let (stored, known) =
        (stored.map_err(|_| Error::Damaged("the schema's version".into()))?, statements().count());
    if stored > known {
        let why = format!(
            "the store has schema version {stored}, and this release reads up to {known}; upgrade firstcome"
        );
        return Err(Error::Refused(why));
    }
    Ok(stored)
}

impl Store {
    /// Checks the server, and creates or migrates the tables.
    pub async fn migrate(&self) -> Result<()> {
        self.database.check_server().await?;
        let dialect = self.database.dialect();
        let mut connection = self.database.connect(Purpose::Migration).await?;
        let tables = tables(&mut *connection, dialect).await?;
        if !tables.iter().any(|table| table == "meta") {
            let is_ours =
                |table: &&String| statements().any(|sql| sql.contains(&format!("CREATE TABLE {table} (")));
            if let Some(table) = tables.iter().find(is_ours) {
                let why = format!(
                    "the database has a table {table} that firstcome did not make; give it a database of its own"
                );
                return Err(Error::Refused(why));
            }
            let create = dialect.translate(
                "CREATE TABLE meta (name {name} NOT NULL PRIMARY KEY, value {name} NOT NULL) {keyed}",
            );
            connection.transact(vec![Write::Schema(create)]).await?;
        }
        for (done, statement) in (1..).zip(statements()).skip(version(&mut *connection).await?) {
            let step = Write::Schema(dialect.translate(statement));
            connection.transact(vec![step, set_meta("schema", &u32::to_string(&done))]).await?;
        }
        Ok(())
    }

    /// For commands that must not create or change the schema.
    pub async fn expect_migrated(&self) -> Result<()> {
        let mut connection = self.database.connect(Purpose::General).await?;
        let has_meta =
            tables(&mut *connection, self.database.dialect()).await?.iter().any(|table| table == "meta");
        if !has_meta || version(&mut *connection).await? < statements().count() {
            return Err(Error::Refused(
                "the store is empty or of an older release; start a server on it first".into(),
            ));
        }
        Ok(())
    }

    /// Ties the database to a topic, whose offsets would mean nothing in another.
    pub async fn bind(&self, topic: &str, cluster: &str) -> Result<()> {
        let mut connection = self.database.connect(Purpose::Migration).await?;
        let hint = "If the old cluster is lost for good, run for each partition: firstcome partitions resume P --accept-loss";
        for (name, given, cure) in
            [("topic", topic, "Use that --topic, or another database"), ("Kafka cluster", cluster, hint)]
        {
            match meta(&mut *connection, name).await? {
                None => connection.transact(vec![set_meta(name, given)]).await?,
                Some(bound) if bound == given => {}
                Some(bound) => {
                    return Err(Error::Refused(format!(
                        "the database belongs to {name} {bound}, not {given}. {cure}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// As [`Self::bind`], but accepts that the topic is now on another cluster.
    pub async fn rebind(&self, topic: &str, cluster: &str) -> Result<()> {
        let sql = "SELECT 1 FROM meta WHERE name = 'topic' AND value = ?";
        if !self.reader().query(sql, values![topic]).await?.is_empty() {
            self.write([set_meta("Kafka cluster", cluster)]).await?;
        }
        self.bind(topic, cluster).await
    }
}
