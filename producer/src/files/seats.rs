//! Seats from a table, or from ranges such as `A1-A20`.

use firstcome_rules::{Invalid, Name, json::ensure, limits, settings::Seat};

use super::{
    Import, Items, price,
    sheet::{Cell, Row},
    table::{Layout, Table, fault},
};

pub(super) static LAYOUT: Layout =
    Layout(&[&["id", "seat id", "seat"], &["section"], &["row"], &["category"], &["price"], &["blocked"]]);

const NO_HEADER: &str = "no header row was found: seats need a column `id`, and CTFd's challenges `name` and `flags`; or list ranges such as A1-A20";

pub(super) fn seat(id: Name) -> Seat {
    Seat { id, section: None, row: None, category: None, price: None, blocked: None }
}

/// Splits `A-01` into `A-` and `01`.
fn split_number(id: &str) -> (&str, &str) {
    id.split_at(id.trim_end_matches(|char: char| char.is_ascii_digit()).len())
}

/// The prefix that both ends share, and their numbers.
fn as_range(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices(['-', '–']).find_map(|(at, dash)| {
        let ((prefix, first), (same, last)) =
            (split_number(text[..at].trim()), split_number(text[at + dash.len()..].trim()));
        (prefix == same && !first.is_empty() && !last.is_empty()).then_some((prefix, first, last))
    })
}

#[derive(Default)]
struct Hall {
    seats: Vec<Seat>,
    rows: Vec<usize>,
}

impl Hall {
    fn push(&mut self, row: usize, seat: Seat) -> Result<(), Invalid> {
        ensure(
            self.seats.len() < limits::SEATS,
            format_args!("row {row}"),
            format_args!("is past the limit of {} seats", limits::SEATS),
        )?;
        self.seats.push(seat);
        self.rows.push(row);
        Ok(())
    }

    /// Seats like `model`, whose row is the prefix unless it has one.
    fn push_range(
        &mut self,
        row: usize,
        model: &Seat,
        (prefix, first, last): (&str, &str, &str),
    ) -> Result<(), Invalid> {
        let number = |digits: &str| {
            digits.parse::<u32>().map_err(|_| fault(row, "id", format!("{digits} is too large for a range")))
        };
        let (from, to) = (number(first)?, number(last)?);
        let width =
            if first.starts_with('0') || last.starts_with('0') { first.len().min(last.len()) } else { 0 };
        let seat_row = model.row.clone().or(prefix.trim_end_matches(['-', ' ', '.', '_']).parse().ok());
        (0..=from.abs_diff(to)).try_for_each(|step| {
            let number = if from <= to { from + step } else { from - step };
            let id = format!("{prefix}{number:0width$}").parse().map_err(|why| fault(row, "id", why))?;
            self.push(row, Seat { id, row: seat_row.clone(), ..model.clone() })
        })
    }

    fn into_import(self, fields: Vec<&'static str>, notes: Vec<String>) -> Import {
        Import { items: Items::Seats(self.seats, fields), rows: self.rows, notes }
    }
}

pub(super) fn from_table(table: &Table, price_decimals: Option<u8>) -> Result<Import, Invalid> {
    let mut hall = Hall::default();
    for row in &table.rows {
        let seat = Seat {
            id: table.needed_name(row, "id")?,
            section: table.name(row, "section")?,
            row: table.name(row, "row")?,
            category: table.name(row, "category")?,
            price: read_price(table.cell(row, "price")?, price_decimals)
                .map_err(|why| fault(row.number, "price", why))?,
            blocked: is_blocked(table, row)?.then_some(true),
        };
        if is_footer(table, row, &seat.id) {
            return Err(fault(
                row.number,
                "id",
                format!("{:?} looks like a note or a total, not a seat; remove the row", seat.id),
            ));
        }
        // Without a prefix, 1-20 is more likely row 1, seat 20.
        match as_range(&seat.id).filter(|(prefix, ..)| !prefix.is_empty()) {
            Some(range) => hall.push_range(row.number, &seat, range)?,
            None => hall.push(row.number, seat)?,
        }
    }
    Ok(hall.into_import(
        LAYOUT.0.iter().map(|spellings| spellings[0]).filter(|column| table.has(column)).collect(),
        table.ignored_columns(),
    ))
}

/// A total, or words that stand alone in the last row of a table whose first row has more.
fn is_footer(table: &Table, row: &Row, id: &str) -> bool {
    let is_alone = |row: &Row| row.cells.iter().filter(|cell| !cell.text().is_empty()).count() == 1;
    let is_last = table.rows.last().is_some_and(|last| last.number == row.number);
    let is_words = id.contains(' ') || !id.contains(|char: char| char.is_ascii_digit());
    ["total", "sum", "grand total"].contains(&id.trim_end_matches(':').to_lowercase().as_str())
        || is_last && is_words && is_alone(row) && !is_alone(&table.rows[0])
}

fn read_price(cell: &Cell, decimals: Option<u8>) -> Result<Option<u64>, String> {
    const UNIT_NEEDED: &str = "say what the prices' unit is, with --price-decimals (price_decimals in a query): \
        2 if 45.00 means 4500 cents, or 0 if they are in the smallest unit already";
    if cell.text().is_empty() { Ok(None) } else { price::parse(cell, decimals.ok_or(UNIT_NEEDED)?).map(Some) }
}

fn is_blocked(table: &Table, row: &Row) -> Result<bool, Invalid> {
    match table.text(row, "blocked")?.unwrap_or("no").to_lowercase().as_str() {
        "yes" | "y" | "true" | "1" | "x" | "blocked" => Ok(true),
        "no" | "n" | "false" | "0" => Ok(false),
        other => Err(fault(row.number, "blocked", format!("{other:?} is neither yes nor no"))),
    }
}

pub(super) fn from_ranges(text: &str) -> Result<Import, Invalid> {
    let words = || {
        (1..)
            .zip(text.lines())
            .flat_map(|(row, line)| line.split([',', ';', '\t']).map(move |word| (row, word.trim())))
    };
    ensure(words().any(|(_, word)| as_range(word).is_some()), "", NO_HEADER)?;
    let mut hall = Hall::default();
    for (row, word) in words().filter(|(_, word)| !word.is_empty()) {
        let (prefix, number) = split_number(word);
        let single = (!number.is_empty() && !prefix.contains([' ', '-', '–'])
            || prefix.len() == 2 && !number.is_empty())
        .then_some((prefix, number, number));
        let range = as_range(word).or(single).ok_or_else(|| {
            fault(row, "id", format!("{word:?} is neither a seat nor a range such as A1-A20"))
        })?;
        hall.push_range(row, &seat(word.parse().map_err(|why| fault(row, "id", why))?), range)?;
    }
    Ok(hall.into_import(vec!["id", "row"], Vec::new()))
}
