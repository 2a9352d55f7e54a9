//! A table as people save it: CSV with any usual separator, or xlsx, with titles and empty rows anywhere.

use std::fmt::Display;

use firstcome_rules::{Invalid, Name};

use super::sheet::{Cell, HEADER_WITHIN_ROWS, Row, decode, is_workbook, records, workbook};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// The columns that a kind of table may have, each with its other spellings. It must have the first.
pub(super) struct Layout(pub &'static [&'static [&'static str]]);

pub(super) struct Table {
    pub headings: Vec<String>,
    /// For each heading, the layout's name for it.
    columns: Vec<Option<&'static str>>,
    pub rows: Vec<Row>,
}

pub(super) fn fault(row: usize, column: &str, why: impl Display) -> Invalid {
    Invalid::new(format!("row {row}, column {column}"), why)
}

/// `Price (EUR)` and `MAX-ATTEMPTS` become `price` and `maxattempts`.
fn plain(heading: &str) -> String {
    heading
        .split(['(', '['])
        .next()
        .unwrap_or_default()
        .chars()
        .filter(|char| char.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Layout {
    /// Where a column has two of its spellings, the earlier spelling is it.
    fn columns(&self, row: &Row) -> Option<Vec<Option<&'static str>>> {
        let headings: Vec<_> = row.cells.iter().map(|cell| plain(cell.text())).collect();
        let present = |spellings: &&'static [&str]| {
            spellings.iter().map(|name| plain(name)).find(|name| headings.contains(name))
        };
        let known: Vec<_> = self.0.iter().map(|spellings| (present(spellings), spellings[0])).collect();
        known[0].0.as_ref()?;
        Some(
            headings
                .iter()
                .map(|heading| {
                    known.iter().find(|known| known.0.as_ref() == Some(heading)).map(|known| known.1)
                })
                .collect(),
        )
    }
}

/// The row that has most of a layout's columns: how many, the row's index, and the columns.
type Header = (usize, usize, Vec<Option<&'static str>>);

fn find_header(rows: &[Row], layouts: &[&Layout]) -> Option<Header> {
    let candidates = rows.iter().take(HEADER_WITHIN_ROWS).enumerate().flat_map(|(index, row)| {
        layouts
            .iter()
            .filter_map(move |layout| layout.columns(row))
            .map(move |columns| (columns.iter().flatten().count(), index, columns))
    });
    candidates.min_by_key(|(known, ..)| std::cmp::Reverse(*known))
}

impl Table {
    /// `None` if no row is a header of one of the layouts.
    pub fn find(bytes: &[u8], layouts: &[&Layout]) -> Result<Option<Self>, Invalid> {
        let mut sheets = if is_workbook(bytes) {
            workbook(bytes)?
        } else {
            vec![(String::new(), separated(&decode(bytes)?, layouts)?)]
        };
        sheets.retain(|(_, rows)| find_header(rows, layouts).is_some());
        if let [(one, _), (other, _), ..] = &sheets[..] {
            return Err(Invalid::new(
                "",
                format!("sheets {one:?} and {other:?} both have such a table; keep one, or hide the others"),
            ));
        }
        sheets.pop().and_then(|(_, rows)| Some(Self::new(find_header(&rows, layouts)?, rows))).transpose()
    }

    fn new((_, index, columns): Header, mut above: Vec<Row>) -> Result<Self, Invalid> {
        let mut rows = above.split_off(index + 1);
        let headings: Vec<_> = above[index].cells.iter().map(|cell| cell.text().to_owned()).collect();
        for (position, column) in columns.iter().enumerate() {
            if let Some(column) = column.filter(|_| columns[..position].contains(column)) {
                return Err(fault(above[index].number, column, "is there twice"));
            }
        }
        // Printed lists repeat their header on each page.
        rows.retain(|row| row.cells.iter().map(Cell::text).ne(&headings));
        if let Some(row) = rows.iter().find(|row| row.cells.len() > headings.len()) {
            return Err(fault(
                row.number,
                &row.cells.len().to_string(),
                "has no heading; a value with a separator in it needs quotes",
            ));
        }
        Ok(Self { headings, columns, rows })
    }

    pub fn has(&self, column: &str) -> bool {
        self.columns.contains(&Some(column))
    }

    pub fn cell<'a>(&self, row: &'a Row, column: &str) -> Result<&'a Cell, Invalid> {
        match self
            .columns
            .iter()
            .position(|known| *known == Some(column))
            .and_then(|index| row.cells.get(index))
        {
            Some(Cell::Unreadable(what)) => Err(fault(
                row.number,
                column,
                format!("is {what} in the spreadsheet; format the column as text and type it again"),
            )),
            cell => Ok(cell.unwrap_or(&Cell::Empty)),
        }
    }

    pub fn text<'a>(&self, row: &'a Row, column: &str) -> Result<Option<&'a str>, Invalid> {
        Ok(Some(self.cell(row, column)?.text()).filter(|text| !text.is_empty()))
    }

    pub fn name(&self, row: &Row, column: &str) -> Result<Option<Name>, Invalid> {
        let parse = |text: &str| {
            if text.contains('\n') {
                Err("runs over several lines; is a quote left open?".into())
            } else {
                text.parse()
            }
        };
        self.text(row, column)?.map(parse).transpose().map_err(|why| fault(row.number, column, why))
    }

    pub fn needed_name(&self, row: &Row, column: &str) -> Result<Name, Invalid> {
        self.name(row, column)?.ok_or_else(|| fault(row.number, column, "is empty"))
    }

    pub fn ignored_columns(&self) -> Vec<String> {
        let ignored = self
            .headings
            .iter()
            .zip(&self.columns)
            .filter(|(heading, column)| column.is_none() && !heading.is_empty());
        ignored.map(|(heading, _)| format!("column {heading:?} is not used")).collect()
    }
}

/// The separator is the one that shows the fullest header.
fn separated(text: &str, layouts: &[&Layout]) -> Result<Vec<Row>, Invalid> {
    let shown = |&separator: &u8| {
        let rows = records(text, separator, HEADER_WITHIN_ROWS).unwrap_or_default();
        std::cmp::Reverse(find_header(&rows, layouts).map(|(known, _, columns)| (known, columns.len())))
    };
    records(text, SEPARATORS.into_iter().min_by_key(shown).unwrap_or(b','), usize::MAX)
}
