//! Routes that take a file: seats or challenges, and people.

use firstcome_api::{
    Role, UserToken,
    answer::BatchResult,
    problem::{Code, ProblemDocument},
    views::ImportReport,
};
use firstcome_rules::{
    Action, Book, Invalid, Problem,
    json::{ensure, ensure_within},
    limits,
    request::{Edit, Precondition, Target},
    settings::{self, Kind, Seat, Settings},
};
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    call::Call,
    files::{
        self, CARRIED_OVER, Import, Items,
        export::{Format, defused},
    },
    line::Fate,
    reply::{self, Reply},
};

const LISTED_IDS: usize = 10;
const DEFAULT_LINK_DAYS: u32 = 90;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ImportQuery {
    /// Only says what would change.
    #[serde(default)]
    dry_run: bool,
    /// Removes challenges although they are solved.
    #[serde(default)]
    force: bool,
    /// Needed for prices: 2 if `45.00` means 4500, or 0 if they are in minor units already.
    #[schemars(range(max = 4))]
    price_decimals: Option<u8>,
}

pub(super) async fn import(mut call: Call) -> Reply {
    let query: ImportQuery = call.query()?;
    ensure_within("price_decimals", query.price_decimals, 0..=4)?;
    let bytes = call.bytes(limits::SETTINGS_BYTES).await?;
    let mut import = crate::off_the_runtime(move || files::read_import(&bytes, query.price_decimals)).await?;

    let planned = call
        .read(Role::may_read_claims, |view| {
            Ok(plan(&mut import, Some((view.settings, view.book)), query.force))
        })
        .await;
    let (edit, mut report) = match planned {
        Err(missing) if missing.code == Code::NotFound => plan(&mut import, None, query.force),
        planned => planned?,
    }?;
    report.notes = std::mem::take(&mut import.notes);
    if query.dry_run {
        return Ok(reply::json(&report));
    }
    let fate = call.submit(Action::Settings(edit.into())).await?;
    if let Fate::Problem(Problem::InvalidSettings(invalid)) = fate {
        return Err(import.locate(invalid).into());
    }
    match reply::result_of(&fate, Some(call.resource()), &call.role) {
        BatchResult::Answer(answer) => report.answer = Some(json!(answer)),
        BatchResult::Problem(problem) => return Err(problem),
    }
    Ok(reply::json(&report))
}

/// The edit that makes the resource's list the file's, tried on the settings in force.
fn plan(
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
            let old =
                if let Some(Book::Sale(sale)) = book { sale.hall().map(|hall| hall.seats()) } else { None };
            compare(
                &mut report,
                old.unwrap_or_default(),
                seats,
                |seat| &seat.id,
                |new, old| carry_over(new, old, fields),
            );
            reply::to_json(seats)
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
            reply::to_json(challenges)
        }
    };
    let (target, precondition) = match settings {
        Some(settings) => (Target::Patch, Precondition::VersionIn(vec![settings.version])),
        None => (Target::Replace, Precondition::Absent),
    };
    let json = format!(r#"{{"kind":"{kind}","{field}":{}}}"#, String::from_utf8_lossy(&list));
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LinksQuery {
    /// The address at which participants reach this service.
    #[schemars(url)]
    base: String,
    /// How long the links work; 90 by default.
    #[schemars(range(min = 1, max = 3650))]
    days: Option<u32>,
}

pub(super) async fn make_links(mut call: Call) -> Reply {
    let LinksQuery { base, days } = call.query()?;
    ensure_within("days", days, 1..=3650)?;
    let base = reqwest::Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let base = base.ok_or_else(|| Invalid::new("base", "must start with http:// or https://"))?;
    let is_open = call.read(Role::may_read_claims, |view| Ok(view.settings.common.open_to_users)).await?;
    ensure(is_open, "", "links work only where the resource is `open_to_users`")?;
    let bytes = call.bytes(limits::SETTINGS_BYTES).await?;
    let exp = (call.producer.line.env.now().plus_seconds(days.unwrap_or(DEFAULT_LINK_DAYS) * 86_400).0
        / 1000)
        .unsigned_abs();

    crate::off_the_runtime(move || {
        let (list, resource) = (files::people::read(&bytes)?, call.resource());
        let mut out = csv::Writer::from_writer(Vec::new());
        let mut write = |cells: &[String], link: &str| {
            out.write_record(
                cells.iter().map(String::as_str).chain([link]).map(|cell| defused(cell).into_owned()),
            )
            .expect("a vector takes any bytes");
        };
        write(&list.headings, "link");
        for person in list.people {
            let token =
                UserToken { sub: person.user, exp, team: person.team, resource: Some(resource.clone()) };
            // In the fragment, which a browser sends to no server and puts in no log.
            write(
                &person.cells,
                &format!(
                    "{}/r/{resource}#{}",
                    base.as_str().trim_end_matches('/'),
                    call.producer.credentials.sign_token(&token)?
                ),
            );
        }
        Ok(reply::with_type(Format::Csv.media_type(), out.into_inner().expect("a vector takes any bytes")))
    })
    .await
}
