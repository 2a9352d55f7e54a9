//! A list of people, to make personal links for.

use firstcome_rules::{Invalid, Name, json::ensure};
use foldhash::{HashMap, HashMapExt};

use super::{
    sheet,
    table::{Layout, Table, fault},
};

static LAYOUT: Layout = Layout(&[&["user", "username", "id", "email", "email address", "name"], &["team"]]);

pub(crate) struct People {
    pub headings: Vec<String>,
    pub people: Vec<Person>,
}

pub(crate) struct Person {
    pub user: Name,
    pub team: Option<Name>,
    /// The whole row, which a mail merge needs beside the link.
    pub cells: Vec<String>,
}

pub(crate) fn read(bytes: &[u8]) -> Result<People, Invalid> {
    let no_header = || {
        Invalid::new(
            "",
            "no header row was found: name a column `user`, `email` or `name`, or list one person a line",
        )
    };
    let (table, first_row) = match Table::find(bytes, &[&LAYOUT])? {
        Some(table) => (table, 0),
        None if sheet::is_workbook(bytes) => return Err(no_header()),
        None => {
            let text = sheet::decode(bytes)?;
            ensure(!text.contains([',', ';', '\t']), "", no_header())?;
            (Table::find(format!("user\n{text}").as_bytes(), &[&LAYOUT])?.ok_or_else(no_header)?, 1)
        }
    };
    let (mut people, mut rows) = (Vec::new(), HashMap::new());
    for row in &table.rows {
        let user = table.needed_name(row, "user")?;
        if let Some(earlier) = rows.insert(user.clone(), row.number - first_row) {
            return Err(fault(
                row.number - first_row,
                "user",
                format!("{user:?} is also in row {earlier}, and two people would share one place"),
            ));
        }
        let cells = (0..table.headings.len())
            .map(|column| row.cells.get(column).map_or("", |cell| cell.text()).into())
            .collect();
        people.push(Person { user, team: table.name(row, "team")?, cells });
    }
    ensure(!people.is_empty(), "", "the file lists nobody")?;
    Ok(People { headings: table.headings, people })
}
