//! A table as people save it: CSV with any usual separator, or xlsx, with titles and empty rows anywhere.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Cursor, Read},
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use firstcome_rules::{Invalid, Name, json::ensure, limits};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const HEADER_WITHIN_ROWS: usize = 50;
const MOST_ROWS: usize = limits::SEATS + HEADER_WITHIN_ROWS;
const MOST_COLUMNS: usize = 100;
const MOST_CELLS: usize = 4_000_000;
const MOST_UNPACKED_BYTES: u64 = 256 * 1024 * 1024;

/// The columns that a kind of table may have, each with its other spellings. It must have the first.
pub(super) struct Layout(pub &'static [&'static [&'static str]]);

#[derive(Clone, Default)]
pub(super) enum Cell {
    #[default]
    Empty,
    Text(String),
    /// A spreadsheet's number, whose point is always a decimal point.
    Number(String),
    /// A date or an error, whose text as it was typed is lost.
    Unreadable(&'static str),
}

impl Cell {
    pub fn text(&self) -> &str {
        if let Self::Text(text) | Self::Number(text) = self { text } else { "" }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        match text.trim_matches(|char: char| {
            char.is_whitespace() || matches!(char, '\u{feff}' | '\u{200b}' | '\u{1a}')
        }) {
            "" => Self::Empty,
            text => Self::Text(text.replace("\r\n", "\n")),
        }
    }
}

pub(super) struct Row {
    /// From 1, as a spreadsheet shows it.
    pub number: usize,
    pub cells: Vec<Cell>,
}

pub(super) struct Table {
    pub headings: Vec<String>,
    /// For each heading, the layout's name for it.
    columns: Vec<Option<&'static str>>,
    pub rows: Vec<Row>,
}

pub(super) fn fault(row: usize, column: &str, why: impl Display) -> Invalid {
    Invalid::new(format!("row {row}, column {column}"), why)
}

pub(super) fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Invalid> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    ensure(
        !has_errors && !text.contains('\0'),
        "",
        "the file is neither UTF-8 text nor xlsx; save it as \"CSV UTF-8\" or as .xlsx",
    )?;
    Ok(text)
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

#[derive(Default)]
struct Rows {
    rows: Vec<Row>,
    cells: usize,
}

impl Rows {
    fn put(&mut self, number: usize, column: usize, cell: Cell) -> Result<(), Invalid> {
        if cell.is_empty() {
            return Ok(());
        }
        if self.rows.last().is_none_or(|row| row.number != number) {
            self.rows.push(Row { number, cells: Vec::new() });
        }
        let is_too_long = self.rows.len() > MOST_ROWS;
        let cells = &mut self.rows.last_mut().expect("one was just added").cells;
        self.cells += (column + 1).saturating_sub(cells.len());
        let limit = format_args!(
            "is past the limit of {} rows, {MOST_COLUMNS} columns or {MOST_CELLS} cells",
            limits::SEATS
        );
        ensure(
            !is_too_long && column < MOST_COLUMNS && self.cells <= MOST_CELLS,
            format_args!("row {number}"),
            limit,
        )?;
        cells.resize(cells.len().max(column + 1), Cell::Empty);
        cells[column] = cell;
        Ok(())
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

pub(super) fn records(text: &str, separator: u8, most: usize) -> Result<Vec<Row>, Invalid> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let (mut rows, mut record) = (Rows::default(), csv::StringRecord::new());
    let (mut number, mut end) = (0, 0);
    while rows.rows.len() < most
        && reader.read_record(&mut record).map_err(|error| Invalid::new("", error))?
    {
        // The reader passes over empty lines, which a spreadsheet counts as rows.
        let passed = text.as_bytes()[end..]
            .iter()
            .take_while(|byte| b"\r\n".contains(byte))
            .filter(|&&byte| byte == b'\n')
            .count();
        number += 1 + passed - usize::from(text[..end].ends_with('\r') && passed > 0);
        end = reader.position().byte() as usize;
        record.iter().enumerate().try_for_each(|(column, cell)| rows.put(number, column, cell.into()))?;
    }
    Ok(rows.rows)
}

/// The visible sheets, by name.
fn workbook(bytes: &[u8]) -> Result<Vec<(String, Vec<Row>)>, Invalid> {
    fn unreadable(error: impl Display) -> Invalid {
        Invalid::new("", format!("the file is not a readable xlsx workbook: {error}"))
    }
    // Measured, since the sizes that an archive declares may be missing or false.
    let (mut archive, mut allowed) =
        (zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?, MOST_UNPACKED_BYTES);
    for index in 0..archive.len() {
        allowed -= io::copy(&mut archive.by_index(index).map_err(unreadable)?.take(allowed), &mut io::sink())
            .map_err(unreadable)?;
        ensure(allowed > 0, "", "the workbook unpacks to over the limit of 256 MiB")?;
    }
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let visible = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let (names, mut rows): (Vec<_>, _) = (visible.map(|sheet| sheet.name.clone()).collect(), Rows::default());
    let read = |name: String| {
        let mut cells = workbook.worksheet_cells_reader(&name).map_err(unreadable)?;
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)? {
            let format = cells
                .styles()
                .get(style)
                .and_then(|style| style.number_format.as_ref())
                .map_or("", |format| &format.format_code);
            let (row, column) = cell.get_position();
            rows.put(row as usize + 1, column as usize, spreadsheet_cell(cell.get_value(), format))?;
        }
        Ok((name, std::mem::take(&mut rows.rows)))
    };
    names.into_iter().map(read).collect()
}

fn spreadsheet_cell(value: &DataRef, format: &str) -> Cell {
    // A format of zeros alone is how a spreadsheet shows 1 as 01.
    let width = if format.bytes().all(|byte| byte == b'0') { format.len() } else { 0 };
    match value {
        DataRef::Empty => Cell::Empty,
        DataRef::String(text) => text.as_str().into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Bool(value) => Cell::Text(value.to_string()),
        DataRef::Int(number) => Cell::Number(format!("{number:0width$}")),
        // Spreadsheets show 15 digits, which hides the noise of a formula's arithmetic.
        DataRef::Float(number) => {
            Cell::Number(format!("{:0width$}", format!("{number:.14e}").parse().unwrap_or(*number)))
        }
        DataRef::Error(_) => Cell::Unreadable("an error"),
        _ => Cell::Unreadable("a date or time"),
    }
}
