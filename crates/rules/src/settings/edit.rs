//! Judges new or patched settings against those in force.

use super::{
    Common, Kind, KindSettings, SEATS_PER_BLOCK, Seat, Settings,
    document::{Document, merged_item, to_raw},
};
use crate::{
    Book, Change, Decision, Invalid, Name, Problem, Reason, Seq,
    entry::{Missing, Verdict},
    json::{self, ensure, ensure_bytes},
    limits,
    request::{Edit, Target},
};

/// Settings that are sound in themselves.
struct Checked {
    common: Common,
    specific: KindSettings,
    json: String,
    /// `None` where the seats stay as they are.
    seats: Option<Vec<Seat>>,
}

/// Checks the body of a `PUT` as far as that needs no state.
pub fn check_new(json: &str) -> Result<(), Invalid> {
    check(Document::parse(json)?, None, None).map(drop)
}

/// Checks that a patch is a JSON object. Only the rules can check its result.
pub fn check_patch(json: &str) -> Result<(), Invalid> {
    Document::parse(json).map(drop)
}

/// Tries an edit without making it. Returns the taken seats or solved challenges for which it would be rejected.
pub fn preview(current: Option<(&Settings, &Book)>, edit: &Edit) -> Result<Vec<Name>, Problem> {
    Ok(match judge_edit(current, edit, 0)?.decision {
        Decision::Refused(refusal) => refusal.names,
        _ => Vec::new(),
    })
}

fn check(
    mut document: Document,
    seats: Option<Vec<Seat>>,
    kept: Option<&[Seat]>,
) -> Result<Checked, Invalid> {
    let seats = if document.kind()? == Kind::Seats { document.take_seats()?.or(seats) } else { None };
    let (kind, common, specific) = document.read()?;
    common.check()?;
    match &specific {
        KindSettings::Sale(sale) => sale.check(kind, &common, seats.as_deref().or(kept))?,
        KindSettings::Counter(counter) => counter.check()?,
        KindSettings::Contest(contest) => contest.check()?,
    }
    let json = document.to_json(None);
    ensure_bytes("settings", Some(&json), limits::SETTINGS_BYTES)?;
    Ok(Checked { common, specific, json, seats })
}

/// `None` if the part to patch does not exist.
fn edited(current: Option<(&Settings, &Book)>, edit: &Edit) -> Result<Option<Checked>, Invalid> {
    let Some((settings, book)) = current else {
        return check(Document::parse(&edit.json)?, None, None).map(Some);
    };
    let mut document = settings.document.clone();
    let (mut kept, mut seats) = (book.seats(), None);
    match (&edit.target, book) {
        (Target::Replace, _) => (document, kept) = (Document::parse(&edit.json)?, None),
        (Target::Patch, _) => document.merge(Document::parse(&edit.json)?)?,
        (Target::Seat(id), Book::Sale(sale)) => {
            let Some((hall, index)) = sale.hall().and_then(|hall| Some((hall, hall.index_of(id)?))) else {
                return Ok(None);
            };
            let mut all = hall.seats().to_vec();
            all[index] = json::parse(merged_item(to_raw(&all[index]).get(), id, &edit.json)?.get())?;
            seats = Some(all);
        }
        (Target::Challenge(id), Book::Contest(contest)) => {
            let listed = &contest.settings().challenges;
            let Some(index) = listed.iter().position(|challenge| challenge.id == *id) else {
                return Ok(None);
            };
            document.merge_challenge(index, id, &edit.json)?;
        }
        _ => return Ok(None),
    }
    ensure(
        document.kind()? == settings.kind,
        "kind",
        format_args!("is `{}` and cannot change", settings.kind),
    )?;
    check(document, seats, kept).map(Some)
}

pub(crate) fn judge_edit(
    current: Option<(&Settings, &Book)>,
    edit: &Edit,
    seq: Seq,
) -> Result<Verdict, Problem> {
    if current.is_none() && edit.target != Target::Replace {
        return Err(Problem::NotFound(Missing::Resource));
    }
    let (old, book) = current.unzip();
    if edit.precondition.as_ref().is_some_and(|needed| !needed.holds(old.map(|old| old.version))) {
        return Err(Problem::PreconditionFailed);
    }
    let missing = if matches!(edit.target, Target::Seat(_)) { Missing::Seat } else { Missing::Challenge };
    let new = edited(current, edit).map_err(Problem::InvalidSettings)?.ok_or(Problem::NotFound(missing))?;

    let (reason, lost) = match (book, &new.specific, &new.seats) {
        (Some(Book::Sale(sale)), _, Some(seats)) => (
            Reason::SeatTaken,
            sale.hall().map(|hall| hall.taken_but_missing_from(seats)).unwrap_or_default(),
        ),
        (Some(Book::Contest(contest)), KindSettings::Contest(settings), _) if !edit.force => {
            (Reason::ChallengeSolved, contest.solved_but_missing_from(settings))
        }
        _ => (Reason::SeatTaken, Vec::new()),
    };
    if !lost.is_empty() {
        return Ok(Verdict::refuse(reason.naming(lost)));
    }

    let mut changes = vec![Change::Settings { version: seq, json: new.json }];
    if let (None, KindSettings::Counter(counter)) = (book, &new.specific) {
        changes.push(Change::Value(counter.initial));
    }
    if let Some(seats) = &new.seats {
        changes.extend(changed_blocks(book.and_then(Book::seats).unwrap_or_default(), seats));
    }
    let (before, after) = (old.map_or(&[][..], |old| &old.common.webhooks), &*new.common.webhooks);
    for (these, others, start) in [(before, after, None), (after, before, Some(seq))] {
        let only_here = these.iter().filter(|webhook| others.iter().all(|other| other.url != webhook.url));
        changes.extend(
            only_here.map(|webhook| Change::WebhookCursor { url: webhook.url.clone(), after: start }),
        );
    }
    Ok(Verdict::accept(changes))
}

fn changed_blocks<'a>(old: &'a [Seat], new: &'a [Seat]) -> impl Iterator<Item = Change> + 'a {
    let block_of = |seats: &'a [Seat], block| seats.chunks(SEATS_PER_BLOCK).nth(block).unwrap_or_default();
    (0..old.len().max(new.len()).div_ceil(SEATS_PER_BLOCK))
        .filter(move |&block| block_of(old, block) != block_of(new, block))
        .map(move |block| Change::Seats { block: block as u32, seats: block_of(new, block).to_vec() })
}
