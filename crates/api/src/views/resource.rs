use firstcome_rules::{
    Book, Counts, Name, ResourceId, Seq, Time,
    sale::{ClaimState, Hall, Sale},
    settings::{BloodBonus, CounterSettings, Kind, Limit, SaleSettings, Seat, Settings},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::board_for;
use crate::Role;

/// The counts that a kind has.
#[skip_serializing_none]
#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Counts")]
pub struct CountsView {
    /// Units.
    pub available: Option<Limit>,
    /// Units.
    pub held: Option<u64>,
    /// Units.
    pub confirmed: Option<u64>,
    /// Claims.
    pub waiting: Option<u64>,
    /// A counter's.
    pub value: Option<i64>,
    /// A contest's counted solves.
    pub solves: Option<u64>,
}

impl CountsView {
    pub fn stored(kind: Kind, counts: Counts) -> Self {
        match kind {
            Kind::Stock | Kind::Seats => Self {
                available: Some(Limit(counts.available)),
                held: Some(counts.held),
                confirmed: Some(counts.confirmed),
                waiting: Some(counts.waiting),
                ..Self::default()
            },
            Kind::Counter => Self { value: Some(counts.value), ..Self::default() },
            Kind::Contest => Self::default(),
        }
    }

    pub fn of(book: &Book, role: &Role) -> Self {
        match book {
            Book::Sale(sale) => Self::stored(Kind::Stock, sale.counts()),
            Book::Counter(counter) => Self { value: Some(counter.value()), ..Self::default() },
            Book::Contest(contest) => {
                let (board, challenges) = (board_for(contest, role), contest.settings().challenges.iter());
                Self {
                    solves: Some(challenges.map(|challenge| board.solve_count(challenge)).sum()),
                    ..Self::default()
                }
            }
        }
    }
}

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct ResourceSummary {
    pub id: ResourceId,
    pub kind: Kind,
    pub title: Option<String>,
    #[serde(flatten)]
    pub counts: CountsView,
}

/// Public settings and counts.
#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Resource")]
pub struct ResourceView<'a> {
    #[serde(flatten)]
    summary: ResourceSummary,
    opens_at: Option<Time>,
    closes_at: Option<Time>,
    paused: bool,
    public: bool,
    open_to_users: bool,
    /// For the admin: the ledger's last entry.
    seq: Option<Seq>,
    #[serde(flatten)]
    sale: Option<&'a SaleSettings>,
    /// Each with what is available in it.
    categories: Option<Vec<CategoryView<'a>>>,
    #[serde(flatten)]
    counter: Option<&'a CounterSettings>,
    freeze_at: Option<Time>,
    blood_bonus: Option<&'a BloodBonus>,
}

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
struct CategoryView<'a> {
    name: &'a Name,
    capacity: Limit,
    available: Limit,
    price: Option<u64>,
    opens_at: Option<Time>,
    closes_at: Option<Time>,
}

impl<'a> ResourceView<'a> {
    pub fn new(id: &ResourceId, seq: Seq, settings: &Settings, book: &'a Book, role: &Role) -> Self {
        let common = &settings.common;
        let mut view = Self {
            summary: ResourceSummary {
                id: id.clone(),
                kind: settings.kind,
                title: common.title.clone(),
                counts: CountsView::of(book, role),
            },
            opens_at: common.opens_at,
            closes_at: common.closes_at,
            paused: common.paused,
            public: common.public,
            open_to_users: common.open_to_users,
            seq: role.is_admin().then_some(seq),
            sale: None,
            categories: None,
            counter: None,
            freeze_at: None,
            blood_bonus: None,
        };
        match book {
            Book::Sale(sale) => (view.sale, view.categories) = (Some(sale.settings()), categories(sale)),
            Book::Counter(counter) => view.counter = Some(counter.settings()),
            Book::Contest(contest) => {
                (view.freeze_at, view.blood_bonus) =
                    (contest.settings().freeze_at, Some(&contest.settings().blood_bonus));
            }
        }
        view
    }
}

fn categories(sale: &Sale) -> Option<Vec<CategoryView<'_>>> {
    let views = sale.pools().filter_map(|(pool, available)| {
        let (capacity, price, opens_at, closes_at) =
            (pool.capacity, pool.price, pool.opens_at, pool.closes_at);
        Some(CategoryView {
            name: pool.name.as_ref()?,
            capacity,
            available: Limit(available),
            price,
            opens_at,
            closes_at,
        })
    });
    Some(views.collect::<Vec<_>>()).filter(|views| !views.is_empty())
}

#[derive(Clone, Copy, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum SeatState {
    Available,
    Held,
    Confirmed,
    Blocked,
}

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SeatStatus")]
pub struct SeatView<'a> {
    #[serde(flatten)]
    seat: &'a Seat,
    state: SeatState,
    /// Shown to those who may read that claim.
    claim: Option<Seq>,
}

impl<'a> SeatView<'a> {
    pub fn new(sale: &Sale, hall: &'a Hall, index: usize, role: &Role) -> Self {
        let (seat, claim) = (&hall.seats()[index], hall.holder(index).and_then(|id| sale.claim(id)));
        let state = match claim.map(|claim| claim.state) {
            Some(ClaimState::Held) => SeatState::Held,
            Some(_) => SeatState::Confirmed,
            None if seat.is_blocked() => SeatState::Blocked,
            None => SeatState::Available,
        };
        Self {
            seat,
            state,
            claim: claim.filter(|claim| role.may_know_about(&claim.user)).map(|claim| claim.id),
        }
    }
}

/// A whole hall, small enough to poll.
#[derive(Serialize, JsonSchema)]
pub struct SeatMap<'a> {
    rows: Vec<SeatRow<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
struct SeatRow<'a> {
    section: Option<&'a Name>,
    row: Option<&'a Name>,
    /// A letter for each seat, in listed order: `a`vailable, `h`eld, `c`onfirmed or `b`locked.
    states: String,
}

impl<'a> SeatMap<'a> {
    pub fn new(sale: &Sale, hall: &'a Hall) -> Self {
        let mut letters =
            (0..).map(|index| &<&str>::from(SeatView::new(sale, hall, index, &Role::Anonymous).state)[..1]);
        let rows = hall.seats().chunk_by(Seat::shares_row).map(|seats| SeatRow {
            section: seats[0].section.as_ref(),
            row: seats[0].row.as_ref(),
            states: letters.by_ref().take(seats.len()).collect(),
        });
        Self { rows: rows.collect() }
    }
}
