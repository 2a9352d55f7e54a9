use foldhash::{HashSet, HashSetExt};
use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Common, Kind, Limit, check_window};
use crate::{
    Invalid, Name, Time,
    json::{List, ensure, ensure_each, ensure_within},
    limits,
};

/// Part of the stored format.
pub const SEATS_PER_BLOCK: usize = 256;

/// The settings of `stock` and `seats`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaleSettings {
    /// Units in all categories together. Needed for `stock`.
    pub capacity: Option<Limit>,
    /// A user's waiting, held and confirmed units.
    #[serde(default = "Limit::one")]
    pub max_per_user: Limit,
    /// Without it, a claim is confirmed at once.
    pub hold_seconds: Option<u32>,
    /// Of one unit, in minor units of money.
    pub price: Option<u64>,
    /// An ISO 4217 code such as `EUR`, for pages to show prices in.
    pub currency: Option<String>,
    pub waitlist: Option<WaitlistSettings>,
    #[serde(default, skip_serializing)]
    pub categories: List<Category, { limits::CATEGORIES }>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WaitlistSettings {
    /// How many claims may wait.
    pub limit: Limit,
    /// How long a promoted claim is held; `hold_seconds` by default.
    pub offer_seconds: Option<u32>,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// A party that does not fit yet keeps freed units from those behind it.
    #[default]
    Strict,
    /// Those behind it who fit are served, and it keeps its place.
    Fit,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Category {
    pub name: Name,
    #[serde(default)]
    pub capacity: Limit,
    pub price: Option<u64>,
    pub opens_at: Option<Time>,
    pub closes_at: Option<Time>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seat {
    #[n(0)]
    pub id: Name,
    #[n(1)]
    pub section: Option<Name>,
    #[n(2)]
    pub row: Option<Name>,
    #[n(3)]
    pub category: Option<Name>,
    #[n(4)]
    pub price: Option<u64>,
    /// Only the admin's override takes a blocked seat.
    #[n(5)]
    pub blocked: Option<bool>,
}

impl Seat {
    pub fn shares_row(&self, other: &Self) -> bool {
        self.row == other.row && self.section == other.section
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked == Some(true)
    }
}

fn check_price(price: Option<u64>) -> Result<(), Invalid> {
    ensure_within("price", price, 0..=limits::PRICE)
}

impl SaleSettings {
    pub(super) fn check(&self, kind: Kind, common: &Common, seats: Option<&[Seat]>) -> Result<(), Invalid> {
        ensure(kind != Kind::Stock || self.capacity.is_some(), "capacity", "is needed")?;
        ensure(kind != Kind::Seats || seats.is_some(), "seats", "is needed")?;
        ensure_within("hold_seconds", self.hold_seconds, 1..=limits::SECONDS)?;
        let offer_seconds = self.waitlist.as_ref().and_then(|waitlist| waitlist.offer_seconds);
        ensure_within("waitlist.offer_seconds", offer_seconds, 1..=limits::SECONDS)?;
        check_price(self.price)?;
        let is_code = |code: &String| code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_uppercase());
        ensure(self.currency.iter().all(is_code), "currency", "must be three capital letters, such as EUR")?;

        let mut categories = HashSet::new();
        ensure_each("categories", &self.categories, |category| {
            ensure(
                categories.insert(&category.name),
                "name",
                format_args!("{:?} is listed twice", category.name),
            )?;
            check_price(category.price)?;
            check_window(category.opens_at, category.closes_at)
        })?;

        let seats = seats.unwrap_or_default();
        let mut ids = HashSet::with_capacity(seats.len());
        ensure_each("seats", seats, |seat| {
            ensure(ids.insert(&seat.id), "id", format_args!("{:?} is listed twice", seat.id))?;
            if let Some(category) = &seat.category
                && categories.insert(category)
            {
                ensure(
                    self.categories.is_empty(),
                    "category",
                    format_args!("{category:?} is not in `categories`"),
                )?;
                let most = limits::CATEGORIES;
                ensure(
                    categories.len() <= most,
                    "category",
                    format_args!("is over the limit of {most} categories"),
                )?;
            }
            check_price(seat.price)
        })?;

        let prices =
            self.categories.iter().map(|category| category.price).chain(seats.iter().map(|seat| seat.price));
        let priced = || prices.chain([self.price]).flatten().any(|price| price > 0);
        ensure(
            !common.open_to_users || self.hold_seconds.is_some() || !priced(),
            "hold_seconds",
            "is needed where a priced resource is `open_to_users`, or users would get tickets without paying",
        )
    }
}
