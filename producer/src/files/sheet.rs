//! The rows of a CSV or xlsx file, before anything is known of their meaning.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Cursor, Read},
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use firstcome_rules::{Invalid, json::ensure, limits};

pub(super) const HEADER_WITHIN_ROWS: usize = 50;
const MOST_ROWS: usize = limits::SEATS + HEADER_WITHIN_ROWS;
const MOST_COLUMNS: usize = 100;
const MOST_CELLS: usize = 4_000_000;
const MOST_UNPACKED_BYTES: u64 = 256 * 1024 * 1024;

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
pub(super) fn workbook(bytes: &[u8]) -> Result<Vec<(String, Vec<Row>)>, Invalid> {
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
