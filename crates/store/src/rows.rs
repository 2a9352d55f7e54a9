//! The rules' changes as plain rows, which an organizer can query.

use firstcome_rules::{
    Change, ResourceId, Time,
    contest::{Award, Solve},
    sale::Claim,
    settings::Kind,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Reader, Result,
    sql::{Row, Table, Value, values},
};

/// A table whose rows are [`Change`]s. Its first column is the resource.
pub(crate) struct StateTable {
    pub table: Table,
    /// How many columns after the resource complete the primary key.
    pub key_columns: usize,
    kinds: &'static [Kind],
    read: fn(&mut Row) -> Result<Change>,
}

const SETTINGS: usize = 0;
const SEAT_BLOCKS: usize = 1;
const CLAIMS: usize = 2;
const COUNTERS: usize = 3;
const COUNTER_SUMS: usize = 4;
const SOLVES: usize = 5;
const AWARDS: usize = 6;
const WRONG_FLAGS: usize = 7;
const RECENT_WRONG_FLAGS: usize = 8;
/// The tables before this one are applied together.
pub(crate) const FIRST_AFTER_SETTINGS: usize = CLAIMS;

pub(crate) static STATE_TABLES: [StateTable; 9] = [
    StateTable {
        table: Table { name: "settings", columns: &["resource", "version", "json"] },
        key_columns: 0,
        kinds: &[Kind::Stock, Kind::Seats, Kind::Counter, Kind::Contest],
        read: |row| Ok(Change::Settings { version: row.take()?, json: row.take()? }),
    },
    StateTable {
        table: Table { name: "seat_blocks", columns: &["resource", "block", "json"] },
        key_columns: 1,
        kinds: &[Kind::Seats],
        read: |row| Ok(Change::Seats { block: row.take()?, seats: take_json(row)? }),
    },
    StateTable {
        table: Table {
            name: "claims",
            columns: &[
                "resource",
                "id",
                "user",
                "state",
                "quantity",
                "created_at",
                "together",
                "seats",
                "category",
                "total",
                "expires_at",
                "metadata",
                "offer",
            ],
        },
        key_columns: 1,
        kinds: &[Kind::Stock, Kind::Seats],
        read: |row| {
            Ok(Change::Claim(Claim {
                id: row.take()?,
                user: row.take()?,
                state: row.take()?,
                quantity: row.take()?,
                created_at: row.take()?,
                together: row.take()?,
                seats: take_json(row)?,
                category: row.take()?,
                total: row.take()?,
                expires_at: row.take()?,
                metadata: row.take::<Option<String>>()?.map(Into::into),
                offer: take_json(row)?,
            }))
        },
    },
    StateTable {
        table: Table { name: "counters", columns: &["resource", "value"] },
        key_columns: 0,
        kinds: &[Kind::Counter],
        read: |row| Ok(Change::Value(row.take()?)),
    },
    StateTable {
        table: Table { name: "counter_sums", columns: &["resource", "user", "total"] },
        key_columns: 1,
        kinds: &[Kind::Counter],
        read: |row| Ok(Change::Sum { user: row.take()?, sum: row.take()? }),
    },
    StateTable {
        table: Table {
            name: "solves",
            columns: &["resource", "seq", "at", "user", "team", "challenge", "revoked", "withheld"],
        },
        key_columns: 1,
        kinds: &[Kind::Contest],
        read: |row| {
            let (seq, at, user, team, challenge) =
                (row.take()?, row.take()?, row.take()?, row.take()?, row.take()?);
            Ok(Change::Solve(Solve {
                seq,
                at,
                user,
                team,
                challenge,
                revoked: row.take()?,
                withheld: row.take()?,
            }))
        },
    },
    StateTable {
        table: Table { name: "awards", columns: &["resource", "seq", "at", "team", "points", "reason"] },
        key_columns: 1,
        kinds: &[Kind::Contest],
        read: |row| {
            let (seq, at, team) = (row.take()?, row.take()?, row.take()?);
            Ok(Change::Award(Award { seq, at, team, points: row.take()?, reason: row.take()? }))
        },
    },
    StateTable {
        table: Table { name: "wrong_flags", columns: &["resource", "team", "challenge", "attempts"] },
        key_columns: 2,
        kinds: &[Kind::Contest],
        read: |row| Ok(Change::WrongFlags { team: row.take()?, challenge: row.take()?, count: row.take()? }),
    },
    StateTable {
        table: Table { name: "recent_wrong_flags", columns: &["resource", "team", "times"] },
        key_columns: 1,
        kinds: &[Kind::Contest],
        read: |row| Ok(Change::RecentWrongFlags { team: row.take()?, times: take_json::<Vec<Time>>(row)? }),
    },
];

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values have text keys")
}

fn take_json<T: DeserializeOwned + Default>(row: &mut Row) -> Result<T> {
    let parse = |text: String| serde_json::from_str(&text).map_err(|error| Error::Damaged(error.to_string()));
    row.take::<Option<String>>()?.map_or_else(|| Ok(T::default()), parse)
}

/// Hands `put` the index of the change's table and its row, if it has one.
pub(crate) fn to_row(resource: &ResourceId, change: &Change, mut put: impl FnMut(usize, &mut [Value])) {
    match change {
        Change::Settings { version, json } => put(SETTINGS, &mut values![resource, *version, json.as_str()]),
        Change::Seats { block, seats } => put(SEAT_BLOCKS, &mut values![resource, *block, json(seats)]),
        Change::Claim(claim) => put(
            CLAIMS,
            &mut values![
                resource,
                claim.id,
                &claim.user,
                claim.state,
                claim.quantity,
                claim.created_at,
                claim.together,
                (!claim.seats.is_empty()).then(|| json(&claim.seats)),
                claim.category.as_ref(),
                claim.total,
                claim.expires_at,
                claim.metadata.as_deref(),
                claim.offer.as_ref().map(json),
            ],
        ),
        Change::Value(value) => put(COUNTERS, &mut values![resource, *value]),
        Change::Sum { user, sum } => put(COUNTER_SUMS, &mut values![resource, user, *sum]),
        Change::Solve(Solve { seq, at, user, team, challenge, revoked, withheld }) => {
            put(SOLVES, &mut values![resource, *seq, *at, user, team, challenge, *revoked, *withheld]);
        }
        Change::Award(Award { seq, at, team, points, reason }) => {
            put(AWARDS, &mut values![resource, *seq, *at, team, *points, reason.as_deref()]);
        }
        Change::WrongFlags { team, challenge, count } => {
            put(WRONG_FLAGS, &mut values![resource, team, challenge, *count])
        }
        Change::RecentWrongFlags { team, times } => {
            put(RECENT_WRONG_FLAGS, &mut values![resource, team, json(times)])
        }
        Change::WebhookCursor { .. } | Change::Erase => {}
    }
}

/// Reads one resource's rows of one table in order of key, some thousands at a time.
pub(crate) struct RowCursor<'a> {
    table: &'static StateTable,
    resource: &'a ResourceId,
    last_key: Option<Vec<Value>>,
    is_done: bool,
}

impl StateTable {
    pub fn serves(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    pub fn cursor<'a>(&'static self, resource: &'a ResourceId) -> RowCursor<'a> {
        RowCursor { table: self, resource, last_key: None, is_done: false }
    }

    pub fn key<'a>(&self, row: &'a [Value]) -> &'a [Value] {
        &row[1..=self.key_columns]
    }

    pub fn change(&self, mut row: Row) -> Result<Change> {
        row.0.next();
        (self.read)(&mut row)
    }
}

impl RowCursor<'_> {
    const ROWS_PER_READ: usize = 10_000;

    pub async fn next(&mut self, reader: &mut Reader<'_>) -> Result<Option<Vec<Row>>> {
        if self.is_done {
            return Ok(None);
        }
        let (columns, mut values) = (self.table.table.columns, vec![self.resource.into()]);
        let after = match self.last_key.as_deref() {
            Some([key]) => {
                values.push(key.clone());
                format!("AND {} > ?", columns[1])
            }
            Some([first, second]) => {
                values.extend([first, first, second].map(Value::clone));
                format!("AND {0} >= ? AND ({0} > ? OR {1} > ?)", columns[1], columns[2])
            }
            _ => String::new(),
        };
        let order = columns[..=self.table.key_columns].join(",");
        let rest = format!("WHERE resource = ? {after} ORDER BY {order} LIMIT {}", Self::ROWS_PER_READ);
        let rows = reader.query(self.table.table.select(&rest), values).await?;
        self.is_done = rows.len() < Self::ROWS_PER_READ;
        self.last_key = rows.last().map(|row| self.table.key(row.rest()).to_vec());
        Ok(Some(rows))
    }
}
