//! Replays a ledger, and holds the result against the stored rows.
//!
//! The ledger is streamed. Memory grows with the resource's state, as its owner's does, and not with
//! its refusals.

use std::collections::BTreeMap;

use firstcome_rules::{Change, Entry, Head, Resource, ResourceId, Seq};
use smallvec::SmallVec;

use crate::{
    Error, LedgerCursor, Reader, ResourceRow, Result, Store,
    page::{Page, decode_keys},
    rows::{STATE_TABLES, StateTable, to_row},
    sql::Value,
};

/// The last change of each row of a table. Most keys come and go in order, which a tree keeps in the cache.
type Expected = BTreeMap<SmallVec<[Value; 1]>, Change>;

/// Returns how many entries were replayed, or the first difference as [`Error::Damaged`]. It reads one
/// snapshot, so a server may be running. `visit` sees each page's entries once they are checked.
pub async fn verify(store: &Store, id: &ResourceId, mut visit: impl FnMut(&[Entry])) -> Result<u64> {
    let mut reader = store.snapshot().await?;
    let row =
        reader.resource(id).await?.ok_or_else(|| Error::Refused(format!("there is no resource {id}")))?;
    let start = Head {
        seq: row.erased_seq,
        at: if row.erased_seq == row.head.seq { row.head.at } else { Default::default() },
    };
    let (mut state, mut expected) = (Resource::at(start), STATE_TABLES.each_ref().map(|_| Expected::new()));
    let mut ledger = LedgerCursor::new(id.clone(), 0);
    while let Some((entries, page)) = ledger.next_with_page(&mut reader).await? {
        for entry in &entries {
            replay(&mut state, entry)
                .map_err(|why| Error::Damaged(format!("entry {}: {why}", state.head().seq + 1)))?;
            for change in entry.changes.iter().filter(|_| entry.seq <= row.rows_seq) {
                to_row(id, change, |table, values| {
                    drop(expected[table].insert(STATE_TABLES[table].key(values).into(), change.clone()))
                });
            }
        }
        check_keys(&page, state.head().seq)?;
        visit(&entries);
    }
    compare_own_row(&row, &state)?;
    for (table, expected) in STATE_TABLES.iter().zip(expected) {
        compare_rows(&mut reader, id, table, expected).await?;
    }
    reader.finish().await?;
    Ok(row.head.seq - row.erased_seq)
}

fn replay(state: &mut Resource, entry: &Entry) -> Result<(), String> {
    if entry.seq != state.head().seq + 1 {
        return Err(format!("the ledger has entry {} in its place", entry.seq));
    }
    state.audit(entry)?;
    state.apply(entry).map_err(|error| error.to_string())
}

fn check_keys(page: &Page, last_seq: Seq) -> Result<()> {
    match decode_keys(&page.key_uses).find(|used| !(page.first_seq..=last_seq).contains(&used.seq())) {
        Some(used) => Err(Error::Damaged(format!("entry {}: its key is on another page", used.seq()))),
        None => Ok(()),
    }
}

fn compare_own_row(stored: &ResourceRow, state: &Resource) -> Result<()> {
    let mut expected = stored.clone();
    expected.describe(state);
    if stored.rows_seq < stored.head.seq {
        expected.due_at = Some(expected.head.at);
    }
    compare("resources", crate::resources::RESOURCES.columns, &stored.values(), &expected.values())
}

async fn compare_rows(
    reader: &mut Reader<'_>,
    id: &ResourceId,
    table: &'static StateTable,
    mut expected: Expected,
) -> Result<()> {
    let name = |key: &[Value]| {
        let parts = table.table.columns[1..]
            .iter()
            .zip(key)
            .map(|(column, value)| format!(" {column} {}", show(value)));
        format!("{}{}", table.table.name, parts.collect::<String>())
    };
    let mut cursor = table.cursor(id);
    while let Some(rows) = cursor.next(reader).await? {
        for row in rows {
            let key = table.key(row.rest());
            let change = expected
                .remove(key)
                .ok_or_else(|| Error::Damaged(format!("{}: no entry made this row", name(key))))?;
            let mut result = Ok(());
            to_row(id, &change, |_, values| {
                if values != row.rest() {
                    result = compare(&name(key), table.table.columns, row.rest(), values);
                }
            });
            result?;
        }
    }
    expected
        .keys()
        .next()
        .map_or(Ok(()), |key| Err(Error::Damaged(format!("{}: this row is missing", name(key)))))
}

fn compare(row: &str, columns: &[&str], stored: &[Value], expected: &[Value]) -> Result<()> {
    match columns.iter().zip(stored.iter().zip(expected)).find(|(_, (stored, expected))| stored != expected) {
        Some((column, (stored, expected))) => Err(Error::Damaged(format!(
            "{row}: {column} is {}, but the ledger gives {}",
            show(stored),
            show(expected)
        ))),
        None => Ok(()),
    }
}

/// Long text is left out: it is settings, which hold flags and secrets.
fn show(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Integer(number) => number.to_string(),
        Value::Text(text) if !text.starts_with('{') && text.len() <= 300 => format!("{text:?}"),
        Value::Text(text) => format!("a text of {} bytes", text.len()),
        Value::Bytes(bytes) => format!("{} bytes", bytes.len()),
    }
}
