//! Files that organizers bring and take away.
//!
//! `sheet` reads CSV and xlsx alike, and `table` finds the header; `seats`, `pretix`, `challenges` and `people`
//! make sense of a file; `plan` holds it against a resource; `export` writes rows out. Nothing here knows HTTP.

mod challenges;
pub(crate) mod export;
pub(crate) mod people;
mod plan;
mod pretix;
mod price;
mod seats;
mod sheet;
mod table;

use firstcome_rules::{Invalid, settings::Seat};
use serde_json::{Map, Value};

pub(crate) use plan::plan;
use table::Table;

/// What a file holds, with what the organizer should know about how it was read.
pub(crate) struct Import {
    pub items: Items,
    /// Each item's row in the file, where it has rows.
    pub rows: Vec<usize>,
    pub notes: Vec<String>,
}

pub(crate) enum Items {
    /// With the fields that the file has.
    Seats(Vec<Seat>, Vec<&'static str>),
    Challenges(Vec<Map<String, Value>>),
}

pub(crate) fn read_import(bytes: &[u8], price_decimals: Option<u8>) -> Result<Import, Invalid> {
    let text = (!sheet::is_workbook(bytes)).then(|| sheet::decode(bytes)).transpose()?;
    let import = match text.as_deref().filter(|text| text.trim_start().starts_with('{')) {
        Some(json) => pretix::read(json)?,
        None => match (Table::find(bytes, &[&seats::LAYOUT, &challenges::LAYOUT])?, text) {
            (Some(table), _) if table.has("flags") || table.has("name") => challenges::from_ctfd(&table)?,
            (Some(table), _) => seats::from_table(&table, price_decimals)?,
            (None, text) => seats::from_ranges(&text.unwrap_or_default())?,
        },
    };
    let is_empty = match &import.items {
        Items::Seats(seats, _) => seats.is_empty(),
        Items::Challenges(challenges) => challenges.is_empty(),
    };
    if is_empty { Err(Invalid::new("", "the file lists nothing")) } else { Ok(import) }
}

impl Import {
    /// Rewords a fault such as `seats[3].id` as the file's row and column.
    pub fn locate(&self, invalid: Invalid) -> Invalid {
        let place = invalid.field.split_once('[').and_then(|(_, rest)| rest.split_once("]."));
        match place.and_then(|(index, field)| Some((self.rows.get(index.parse::<usize>().ok()?)?, field))) {
            Some((&row, field)) => {
                table::fault(row, challenges::column_of(field, &self.items), invalid.reason)
            }
            None => invalid,
        }
    }
}
