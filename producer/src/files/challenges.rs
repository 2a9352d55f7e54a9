//! Challenges from the CSV that CTFd imports.

use firstcome_rules::{Invalid, json::ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Import, Items, price,
    sheet::Row,
    table::{Layout, Table, fault},
};

pub(super) static LAYOUT: Layout = Layout(&[
    &["name"],
    &["flags"],
    &["description"],
    &["category"],
    &["value"],
    &["type"],
    &["state"],
    &["max_attempts"],
    &["type_data"],
    &["initial"],
    &["minimum"],
    &["decay"],
    &["function"],
]);

/// Fields that CTFd's file cannot say, and that a challenge keeps when it is imported again.
pub(super) const CARRIED_OVER: [&str; 6] =
    ["title", "mileage", "requires", "free_solves", "paused", "announce"];

/// A hidden challenge is one that has not opened.
const NEVER: &str = "9999-01-01T00:00:00Z";

/// The file's column for a field of the settings.
pub(super) fn column_of<'a>(field: &'a str, items: &Items) -> &'a str {
    match (items, field.split(['[', '.']).next().unwrap_or(field)) {
        (Items::Challenges(_), "id") => "name",
        (Items::Challenges(_), "points") => "value",
        (_, field) => field,
    }
}

pub(super) fn from_ctfd(table: &Table) -> Result<Import, Invalid> {
    ensure(
        table.has("flags"),
        "",
        "the file has no column `flags`; CTFd's export of its challenges table leaves them out, so add them",
    )?;
    let challenges = table.rows.iter().map(|row| challenge(table, row)).collect::<Result<_, _>>()?;
    Ok(Import {
        items: Items::Challenges(challenges),
        rows: table.rows.iter().map(|row| row.number).collect(),
        notes: table.ignored_columns(),
    })
}

fn challenge(table: &Table, row: &Row) -> Result<Map<String, Value>, Invalid> {
    let refuse = |column, why: String| fault(row.number, column, why);
    let type_data: Map<_, _> = serde_json::from_str(table.text(row, "type_data")?.unwrap_or("{}"))
        .map_err(|error| refuse("type_data", error.to_string()))?;
    // As in CTFd, `type_data` comes before a column of the same name.
    let text = |column| match type_data.get(column).filter(|value| !value.is_null()) {
        Some(value) => Ok(Some(value.as_str().map_or_else(|| value.to_string(), str::to_lowercase))),
        None => table.text(row, column).map(|text| text.map(str::to_lowercase)),
    };
    let number = |column| {
        let parse = |text: String| {
            price::parse(&text.as_str().into(), 0)
                .map_err(|_| refuse(column, format!("{text:?} is not a whole number")))
        };
        text(column)?.map(parse).transpose()
    };
    let default_function = match text("type")?.as_deref() {
        None | Some("standard") => "static",
        Some("dynamic") => "logarithmic",
        Some(other) => return Err(refuse("type", format!("{other:?} is neither standard nor dynamic"))),
    };
    let curve = match text("function")?.as_deref().unwrap_or(default_function) {
        "static" => None,
        "linear" => Some("linear"),
        "logarithmic" => Some("parabolic"),
        other => return Err(refuse("function", format!("{other:?} is not static, linear or logarithmic"))),
    };
    let opens_at = match text("state")?.as_deref() {
        None | Some("visible") => None,
        Some("hidden" | "locked") => Some(NEVER),
        Some(other) => return Err(refuse("state", format!("{other:?} is neither visible nor hidden"))),
    };
    let points = curve
        .and(number("initial")?)
        .or(number("value")?)
        .ok_or_else(|| refuse("value", "is empty".into()))?;
    let fields = [
        ("id", json!(table.needed_name(row, "name")?)),
        ("description", json!(table.text(row, "description")?)),
        ("category", json!(table.name(row, "category")?)),
        ("flags", flags(table.text(row, "flags")?.unwrap_or_default()).map_err(|why| refuse("flags", why))?),
        ("points", json!(points)),
        ("curve", json!(curve)),
        ("minimum", json!(curve.and(number("minimum")?))),
        // CTFd takes a decay of 0 on its parabola as 1.
        (
            "decay",
            json!(curve.and(number("decay")?).map(|decay| if curve == Some("parabolic") {
                decay.max(1)
            } else {
                decay
            })),
        ),
        ("max_attempts", json!(number("max_attempts")?.filter(|&attempts| attempts > 0))),
        ("opens_at", json!(opens_at)),
    ];
    Ok(fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.into(), value))
        .collect())
}

/// A JSON list of objects, or else fixed flags between commas.
fn flags(cell: &str) -> Result<Value, String> {
    #[derive(Deserialize)]
    struct Flag {
        #[serde(rename = "type")]
        kind: Option<String>,
        content: String,
        data: Option<String>,
    }
    if !cell.starts_with('[') || !cell[1..].trim_start().starts_with('{') {
        return Ok(cell.split(',').map(str::trim).filter(|flag| !flag.is_empty()).collect());
    }
    let convert = |Flag { kind, content, data }| match (
        kind.as_deref().unwrap_or("static"),
        data.as_deref() == Some("case_insensitive"),
    ) {
        ("static", ignore_case) => Ok(json!({"text": content, "ignore_case": ignore_case})),
        ("regex", ignore_case) => Ok(json!({"regex": content, "ignore_case": ignore_case})),
        (other, _) => Err(format!("a flag of type {other:?} is neither static nor regex")),
    };
    serde_json::from_str::<Vec<Flag>>(cell)
        .map_err(|error| error.to_string())?
        .into_iter()
        .map(convert)
        .collect()
}
