//! Seats from a pretix seating plan.

use firstcome_rules::{Invalid, Name, json, settings::Seat};
use serde::Deserialize;

use super::{Import, Items, seats::seat};

/// The parts of pretix's `seating-plan.schema.json` that say what a seat is. The rest is drawing.
#[derive(Deserialize)]
struct Plan {
    zones: Vec<Zone>,
}

#[derive(Deserialize)]
struct Zone {
    name: Option<String>,
    rows: Vec<PlanRow>,
}

#[derive(Deserialize)]
struct PlanRow {
    row_number: String,
    seats: Vec<PlanSeat>,
}

#[derive(Deserialize)]
struct PlanSeat {
    seat_guid: Name,
    seat_number: String,
    category: String,
}

pub(super) fn read(json: &str) -> Result<Import, Invalid> {
    let plan: Plan = json::parse(json).map_err(|error| {
        Invalid::new(error.field, format!("{} (read as a pretix seating plan)", error.reason))
    })?;
    let (mut seats, mut labels) = (Vec::new(), Vec::new());
    for zone in &plan.zones {
        let section = zone.name.as_deref().unwrap_or_default();
        for (row, planned) in zone.rows.iter().flat_map(|row| row.seats.iter().map(move |seat| (row, seat))) {
            let parts =
                [if plan.zones.len() > 1 { section } else { "" }, &row.row_number, &planned.seat_number];
            labels.push(
                parts
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .collect::<Vec<_>>()
                    .join("-")
                    .parse::<Name>()
                    .ok(),
            );
            let (section, row, category) =
                (section.parse().ok(), row.row_number.parse().ok(), planned.category.parse().ok());
            seats.push(Seat { section, row, category, ..seat(planned.seat_guid.clone()) });
        }
    }
    // A guid is not meant to be shown, but it is the only name that the format keeps unique.
    let mut notes = Vec::new();
    if labels.iter().flatten().collect::<foldhash::HashSet<_>>().len() == seats.len() {
        seats.iter_mut().zip(labels.into_iter().flatten()).for_each(|(seat, label)| seat.id = label);
    } else {
        notes.push("row and seat numbers repeat, so each seat's id is its seat_guid".into());
    }
    Ok(Import {
        items: Items::Seats(seats, vec!["id", "section", "row", "category"]),
        rows: Vec::new(),
        notes,
    })
}
