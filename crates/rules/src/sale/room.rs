//! What is free: the overall capacity, each category's, and the hall.

use super::{Claim, Hall, claim::Want};
use crate::{
    Change, Invalid, Name, Reason, Refusal, Time, limits,
    resource::misfit,
    settings::{Kind, Limit, SaleSettings, outside},
};

/// A category, or all the units that have none.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub name: Option<Name>,
    pub capacity: Limit,
    pub price: Option<u64>,
    pub opens_at: Option<Time>,
    pub closes_at: Option<Time>,
    taken: u64,
}

/// A set of pools, by index.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pools(u128);

const _: () = assert!(limits::CATEGORIES < u128::BITS as usize);

impl Pools {
    pub const NONE: Self = Self(0);

    pub fn only(pool: usize) -> Self {
        Self(1 << pool)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn contains(self, pool: usize) -> bool {
        self.0 >> pool & 1 == 1
    }

    fn iter(self) -> impl Iterator<Item = usize> {
        (0..(u128::BITS - self.0.leading_zeros()) as usize).filter(move |&pool| self.contains(pool))
    }
}

/// Units that a claim can have.
pub(super) struct Grant {
    pub category: Option<Name>,
    pub seats: Vec<Name>,
    pub total: Option<u64>,
}

/// What a request for named seats may do.
pub(super) struct SeatRights<'a> {
    /// Seats that the claim has already.
    pub own: &'a [Name],
    /// Pools in which it may not gain seats.
    pub kept: Pools,
    pub may_take_blocked: bool,
}

#[derive(Default)]
pub(super) struct Room {
    capacity: Limit,
    taken: u64,
    pools: Vec<Pool>,
    /// Listed categories rank in their order. Those that only seats name have none.
    listed: bool,
    hall: Option<Hall>,
}

impl Room {
    pub fn new(kind: Kind) -> Self {
        Self { hall: (kind == Kind::Seats).then(Hall::default), ..Self::default() }
    }

    pub fn hall(&self) -> Option<&Hall> {
        self.hall.as_ref()
    }

    pub fn configure<'a>(
        &mut self,
        settings: &SaleSettings,
        changes: &[Change],
        mut served: impl Iterator<Item = &'a Claim>,
    ) -> Result<(), Invalid> {
        let mut pools: Vec<_> = (settings.categories.iter())
            .map(|category| Pool {
                name: Some(category.name.clone()),
                capacity: category.capacity,
                price: category.price.or(settings.price),
                opens_at: category.opens_at,
                closes_at: category.closes_at,
                taken: 0,
            })
            .collect();
        self.listed = !pools.is_empty();
        let unlisted = |name| Pool { name, price: settings.price, ..Pool::default() };
        if let Some(hall) = &mut self.hall {
            hall.configure(changes, |category| {
                pools.iter().position(|pool| pool.name == *category).unwrap_or_else(|| {
                    pools.push(unlisted(category.clone()));
                    pools.len() - 1
                })
            });
        }
        if pools.is_empty() {
            pools.push(unlisted(None));
        }
        if pools.len() > limits::CATEGORIES + 1 {
            return Err(misfit());
        }
        (self.capacity, self.pools, self.taken) = (settings.capacity.unwrap_or_default(), pools, 0);
        served.try_for_each(|claim| self.occupy(claim))
    }

    pub fn occupy(&mut self, claim: &Claim) -> Result<(), Invalid> {
        self.taken += u64::from(claim.quantity);
        if let Some(hall) = &mut self.hall {
            for seat in &claim.seats {
                self.pools[hall.take(seat, claim.id)?].taken += 1;
            }
        } else if let Some(pool) = self.pool_named(&claim.category) {
            self.pools[pool].taken += u64::from(claim.quantity);
        }
        Ok(())
    }

    pub fn release(&mut self, claim: &Claim) {
        self.taken -= u64::from(claim.quantity);
        if let Some(hall) = &mut self.hall {
            for seat in &claim.seats {
                self.pools[hall.release(seat)].taken -= 1;
            }
        } else if let Some(pool) = self.pool_named(&claim.category) {
            self.pools[pool].taken -= u64::from(claim.quantity);
        }
    }

    pub fn pool_named(&self, name: &Option<Name>) -> Option<usize> {
        self.pools.iter().position(|pool| pool.name == *name)
    }

    pub fn pools_where(&self, holds: impl Fn(usize, &Pool) -> bool) -> Pools {
        let pools = self.pools.iter().enumerate().filter(|(index, pool)| holds(*index, pool));
        pools.fold(Pools::NONE, |pools, (index, _)| pools.with(Pools::only(index)))
    }

    fn free_in(&self, index: usize) -> u64 {
        let pool = &self.pools[index];
        let seats = self.hall.as_ref().map_or(u64::MAX, |hall| hall.free_in(index));
        self.capacity.left_after(self.taken).min(pool.capacity.left_after(pool.taken)).min(seats)
    }

    pub fn availability(&self) -> impl Iterator<Item = (&Pool, Option<u64>)> {
        self.pools.iter().enumerate().map(|(index, pool)| (pool, bounded(self.free_in(index))))
    }

    pub fn available(&self) -> Option<u64> {
        let in_pools = (0..self.pools.len()).map(|pool| self.free_in(pool)).fold(0, u64::saturating_add);
        bounded(in_pools.min(self.capacity.left_after(self.taken)))
    }

    /// Those of `pools` that are on sale, or why none is.
    pub fn on_sale(&self, pools: Pools, at: Time) -> Result<Pools, Reason> {
        let those = |shut| {
            self.pools_where(|index, pool| {
                pools.contains(index) && outside(pool.opens_at, pool.closes_at, at) == shut
            })
        };
        match those(None) {
            Pools::NONE if those(Some(Reason::NotOpen)) == Pools::NONE => Err(Reason::Closed),
            Pools::NONE => Err(Reason::NotOpen),
            open => Ok(open),
        }
    }

    /// The named category, or with no name all of them.
    pub fn pools_for(&self, category: &Option<Name>) -> Pools {
        self.pools_where(|_, pool| category.is_none() || pool.name == *category)
    }

    /// Whoever waits came in time, so closing does not strand them: with nothing on sale any more,
    /// they are served from what closed last.
    pub fn pools_for_waiting(&self, want: &Want, at: Time) -> Pools {
        let pools = self.pools_for(&want.category);
        self.on_sale(pools, at).unwrap_or_else(|_| {
            let closed =
                pools.iter().filter_map(|pool| self.pools[pool].closes_at).filter(|&closed| closed <= at);
            let last = closed.max();
            self.pools_where(|index, pool| pools.contains(index) && last.is_some() && pool.closes_at == last)
        })
    }

    pub fn next_opening_or_closing(&self, after: Time) -> Option<Time> {
        self.pools
            .iter()
            .flat_map(|pool| [pool.opens_at, pool.closes_at])
            .flatten()
            .filter(|&at| at > after)
            .min()
    }

    /// Those of `pools` in which the party would fit if they were empty.
    pub fn could_ever_hold(&self, want: &Want, pools: Pools) -> Pools {
        let units = u64::from(want.quantity);
        self.pools_where(|index, pool| {
            pools.contains(index)
                && self.capacity.allows(units)
                && pool.capacity.allows(units)
                && self.hall.as_ref().is_none_or(|hall| hall.could_ever_seat(index, want))
        })
    }

    pub fn has_units_for(&self, quantity: u32, pools: Pools) -> bool {
        pools.iter().any(|pool| self.free_in(pool) >= quantity.into())
    }

    pub fn find(&self, want: &Want, pools: Pools) -> Option<Grant> {
        let mut roomy = pools.iter().filter(|&pool| self.free_in(pool) >= want.quantity.into());
        let Some(hall) = &self.hall else {
            return roomy.next().map(|pool| self.grant_units(pool, want.quantity));
        };
        let mut choices = roomy.filter_map(|pool| hall.choose(pool, want));
        let choice = if self.listed { choices.next() } else { choices.min() };
        choice.map(|choice| self.grant_seats(hall, choice.seats()))
    }

    pub fn grant_units(&self, pool: usize, quantity: u32) -> Grant {
        let Pool { name, price, .. } = &self.pools[pool];
        Grant {
            category: name.clone(),
            seats: Vec::new(),
            total: price.map(|price| price * u64::from(quantity)),
        }
    }

    fn grant_seats(&self, hall: &Hall, seats: &[usize]) -> Grant {
        let category = &hall.seats()[seats[0]].category;
        let prices = seats
            .iter()
            .filter_map(|&seat| hall.seats()[seat].price.or(self.pools[hall.pool_of(seat)].price));
        Grant {
            category: category
                .clone()
                .filter(|_| seats.iter().all(|&seat| hall.seats()[seat].category == *category)),
            seats: seats.iter().map(|&seat| hall.seats()[seat].id.clone()).collect(),
            total: prices.reduce(|sum, price| sum + price),
        }
    }

    /// The pool of each named seat.
    pub fn pools_of_seats(&self, names: &[Name]) -> Result<impl Iterator<Item = usize>, Refusal> {
        let (hall, seats) = self.locate(names)?;
        Ok(seats.into_iter().map(|seat| hall.pool_of(seat)))
    }

    fn locate(&self, names: &[Name]) -> Result<(&Hall, Vec<usize>), Refusal> {
        let index_of = |name: &Name| self.hall.as_ref()?.index_of(name);
        self.hall.as_ref().zip(names.iter().map(index_of).collect()).ok_or_else(|| {
            Reason::UnknownSeat
                .naming(names.iter().filter(|name| index_of(name).is_none()).cloned().collect())
        })
    }

    /// All of the named seats, or none.
    pub fn find_named(&self, names: &[Name], rights: SeatRights) -> Result<Grant, Refusal> {
        let (hall, seats) = self.locate(names)?;
        let (_, mut own) = self.locate(rights.own)?;
        own.sort_unstable();
        let mut gains = vec![0_i64; self.pools.len()];
        seats.iter().for_each(|&seat| gains[hall.pool_of(seat)] += 1);
        own.iter().for_each(|&seat| gains[hall.pool_of(seat)] -= 1);

        let is_refused = |seat: usize| {
            let pool = hall.pool_of(seat);
            own.binary_search(&seat).is_err()
                && (hall.holder(seat).is_some()
                    || hall.seats()[seat].is_blocked() && !rights.may_take_blocked
                    || gains[pool] > 0 && rights.kept.contains(pool))
        };
        let refused: Vec<_> = seats.iter().zip(names).filter(|(seat, _)| is_refused(**seat)).collect();
        if !refused.is_empty() {
            return Err(Reason::SeatTaken.naming(refused.into_iter().map(|(_, name)| name.clone()).collect()));
        }
        let fits = |gain: i64, capacity: Limit, taken| {
            gain <= 0 || capacity.left_after(taken) >= gain.unsigned_abs()
        };
        let pools_fit =
            self.pools.iter().zip(&gains).all(|(pool, &gain)| fits(gain, pool.capacity, pool.taken));
        if !pools_fit || !fits(gains.iter().sum(), self.capacity, self.taken) {
            return Err(Reason::SoldOut.into());
        }
        Ok(self.grant_seats(hall, &seats))
    }

    /// Whether a stock claim can gain units in its own category.
    pub fn can_add(&self, claim: &Claim, units: u32, kept: Pools) -> bool {
        let pool = self.pool_named(&claim.category);
        pool.is_some_and(|pool| self.has_units_for(units, Pools::only(pool).without(kept)))
    }
}

fn bounded(units: u64) -> Option<u64> {
    (units != u64::MAX).then_some(units)
}
