//! What an import would change.

use firstcome_api::{problem::ProblemDocument, views::ImportReport};
use firstcome_rules::{
    Book, Invalid, Problem, limits,
    request::{Edit, Precondition, Target},
    settings::{self, Kind, Seat, Settings},
};
use foldhash::HashMap;
use serde_json::Value;

use super::{Import, Items, challenges::CARRIED_OVER};

const LISTED_IDS: usize = 10;

/// The edit that makes the resource's list the file's, tried on the settings in force.
pub(crate) fn plan(
    import: &mut Import,
    current: Option<(&Settings, &Book)>,
    force: bool,
) -> Result<(Edit, ImportReport), ProblemDocument> {
    let (kind, field) = if let Items::Seats(..) = import.items {
        (Kind::Seats, "seats")
    } else {
        (Kind::Contest, "challenges")
    };
    let (settings, book) = current.unzip();
    if let Some(other) = settings.map(|settings| settings.kind).filter(|&other| other != kind) {
        return Err(Invalid::new(
            "",
            format!("the file lists {field}, but the resource is of kind `{other}`"),
        )
        .into());
    }
    let mut report =
        ImportReport { list: field.into(), creates: current.is_none(), ..ImportReport::default() };
    let list = match &mut import.items {
        Items::Seats(seats, fields) => {
            compare(
                &mut report,
                book.and_then(Book::seats).unwrap_or_default(),
                seats,
                |seat| &seat.id,
                |new, old| carry_over(new, old, fields),
            );
            serde_json::to_string(seats)
        }
        Items::Challenges(challenges) => {
            let stored: Value = settings
                .and_then(|settings| serde_json::from_str(&settings.to_json(None)).ok())
                .unwrap_or_default();
            let old: Vec<_> = stored["challenges"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object)
                .cloned()
                .collect();
            compare(
                &mut report,
                &old,
                challenges,
                |challenge| challenge["id"].as_str().unwrap_or_default(),
                |new, old| {
                    new.extend(
                        old.clone().into_iter().filter(|(field, _)| CARRIED_OVER.contains(&field.as_str())),
                    );
                },
            );
            serde_json::to_string(challenges)
        }
    };
    let (target, precondition) = match settings {
        Some(settings) => (Target::Patch, Precondition::VersionIn(vec![settings.version])),
        None => (Target::Replace, Precondition::Absent),
    };
    let list = list.expect("seats and challenges have text keys");
    let json = format!(r#"{{"kind":"{kind}","{field}":{list}}}"#);
    firstcome_rules::json::ensure_bytes(field, Some(&json), limits::SETTINGS_BYTES)?;
    let edit = Edit { target, json, force, precondition: Some(precondition) };
    match settings::preview(current, &edit) {
        Ok(lost) if lost.is_empty() => Ok((edit, report)),
        Ok(lost) => {
            let why = if kind == Kind::Seats { "are taken" } else { "are solved; force removes them anyway" };
            Err(Invalid::new(
                "",
                format!("the file leaves out {:?}, which {why}", &lost[..lost.len().min(LISTED_IDS)]),
            )
            .into())
        }
        Err(Problem::InvalidSettings(invalid)) => Err(import.locate(invalid).into()),
        Err(problem) => Err(problem.into()),
    }
}

/// A seat keeps what the file has no column for.
fn carry_over(new: &mut Seat, old: &Seat, fields: &[&str]) {
    for (field, new, old) in [
        ("section", &mut new.section, &old.section),
        ("row", &mut new.row, &old.row),
        ("category", &mut new.category, &old.category),
    ] {
        if !fields.contains(&field) && new.is_none() {
            new.clone_from(old);
        }
    }
    new.price = if fields.contains(&"price") { new.price } else { old.price };
    new.blocked = if fields.contains(&"blocked") && new.is_blocked() != old.is_blocked() {
        new.blocked
    } else {
        old.blocked
    };
}

fn compare<T: PartialEq>(
    report: &mut ImportReport,
    old: &[T],
    new: &mut [T],
    id: impl Fn(&T) -> &str,
    carry_over: impl Fn(&mut T, &T),
) {
    let mut unlisted: HashMap<_, _> = old.iter().map(|item| (id(item), item)).collect();
    for item in new {
        let before = unlisted.remove(id(item)).inspect(|before| carry_over(item, before));
        match before {
            None => report.added.note(id(item), LISTED_IDS),
            Some(before) if before != item => report.changed.note(id(item), LISTED_IDS),
            Some(_) => report.unchanged += 1,
        }
    }
    old.iter()
        .map(&id)
        .filter(|id| unlisted.contains_key(id))
        .for_each(|id| report.removed.note(id, LISTED_IDS));
}
