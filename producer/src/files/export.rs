//! Writes rows as CSV, xlsx or JSON Lines, as they come. No cell can run as a formula.

use std::{borrow::Cow, io::Write};

use rust_xlsxwriter::Workbook;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A column's heading, and the JSON pointers into an item, of which the first that is there gives its cell.
pub(crate) type Column = (&'static str, &'static [&'static str]);

const SHEET_ROWS: u32 = 1_048_576;
const CELL_CHARS: usize = 32_767;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Format {
    #[default]
    Csv,
    Xlsx,
    Jsonl,
}

impl Format {
    pub const MEDIA_TYPES: [&str; 3] = [
        "text/csv; charset=utf-8",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "application/jsonl",
    ];

    pub fn media_type(self) -> &'static str {
        Self::MEDIA_TYPES[self as usize]
    }

    pub fn extension(self) -> &'static str {
        ["csv", "xlsx", "jsonl"][self as usize]
    }
}

/// A spreadsheet runs text that starts with one of these, and may start a cell at any separator or line.
pub(crate) fn defused(text: &str) -> Cow<'_, str> {
    let is_formula = |piece: &str| {
        piece
            .trim_start_matches(|char: char| char.is_whitespace() || char == '"')
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let pieces = || text.split_inclusive([';', '\t', '\n', '\r']);
    if !pieces().any(is_formula) {
        return text.into();
    }
    pieces().flat_map(|piece| [if is_formula(piece) { "'" } else { "" }, piece]).collect::<String>().into()
}

/// Lists read better without brackets and quotes.
fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(", ").into(),
        other => other.to_string().into(),
    }
}

pub(crate) struct Exporter<W: Write> {
    columns: &'static [Column],
    sink: Sink<W>,
}

enum Sink<W: Write> {
    Csv(Box<csv::Writer<W>>),
    /// With the rows written, headings included.
    Xlsx(Box<Workbook>, u64),
    Jsonl(W),
}

impl<W: Write + Send + 'static> Exporter<W> {
    pub fn new(format: Format, columns: &'static [Column], out: W) -> Result<Self, Failure> {
        let sink = match format {
            Format::Jsonl => Sink::Jsonl(out),
            Format::Csv => Sink::Csv(csv::Writer::from_writer(out).into()),
            Format::Xlsx => {
                let mut workbook = Workbook::new();
                workbook.save_to_writer_start(out)?;
                Sink::Xlsx(workbook.into(), 0)
            }
        };
        let mut exporter = Self { columns, sink };
        exporter.write_headings()?;
        Ok(exporter)
    }

    fn write_headings(&mut self) -> Result<(), Failure> {
        if let Sink::Xlsx(workbook, _) = &mut self.sink {
            workbook.add_worksheet_with_streaming()?.set_freeze_panes(1, 0)?.set_column_range_width(
                0,
                self.columns.len() as u16,
                16,
            )?;
        }
        let headings: Vec<_> = self.columns.iter().map(|column| Value::from(column.0)).collect();
        self.write_cells(headings.iter())
    }

    pub fn write(&mut self, item: &impl Serialize) -> Result<(), Failure> {
        match &mut self.sink {
            Sink::Jsonl(out) => {
                serde_json::to_writer(&mut *out, item)?;
                return Ok(out.write_all(b"\n")?);
            }
            Sink::Xlsx(_, rows) if rows.is_multiple_of(SHEET_ROWS.into()) => self.write_headings()?,
            _ => {}
        }
        let item = serde_json::to_value(item)?;
        let follow = |pointer: &&str| pointer.split('/').try_fold(&item, |value, field| value.get(field));
        self.write_cells(
            self.columns.iter().map(|(_, pointers)| pointers.iter().find_map(follow).unwrap_or(&Value::Null)),
        )
    }

    fn write_cells<'a>(&mut self, cells: impl Iterator<Item = &'a Value>) -> Result<(), Failure> {
        match &mut self.sink {
            Sink::Csv(writer) => {
                for cell in cells {
                    let text = text_of(cell);
                    writer.write_field(&*if cell.is_number() {
                        Cow::from(&*text)
                    } else {
                        defused(&text)
                    })?;
                }
                writer.write_record(None::<&[u8]>)?;
            }
            Sink::Xlsx(workbook, rows) => {
                let (sheet, row) = (
                    workbook.worksheet_from_index((*rows / u64::from(SHEET_ROWS)) as usize)?,
                    (*rows % u64::from(SHEET_ROWS)) as u32,
                );
                for (column, cell) in (0..).zip(cells).filter(|(_, cell)| !cell.is_null()) {
                    // A spreadsheet keeps 15 digits of a number, and a string cell is never a formula.
                    match cell.as_f64().filter(|number| number.abs() < 1e15) {
                        Some(number) => sheet.write_number(row, column, number)?,
                        None => sheet.write_string(row, column, format!("{:.CELL_CHARS$}", text_of(cell)))?,
                    };
                }
                *rows += 1;
            }
            Sink::Jsonl(_) => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), Failure> {
        match self.sink {
            Sink::Csv(mut writer) => writer.flush()?,
            Sink::Xlsx(mut workbook, _) => workbook.save_to_writer_finish()?,
            Sink::Jsonl(mut out) => out.flush()?,
        }
        Ok(())
    }
}
