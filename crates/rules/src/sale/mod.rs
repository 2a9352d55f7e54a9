//! `stock` and `seats`: one implementation of claims, holds, limits and the waitlist.
//!
//! [`Sale`] keeps the claims and the indexes that follow from them. `room` knows what is free, with
//! `hall` for named seats; `waitlist` knows who is next; `admit` judges new claims and `steps` the rest.

mod admit;
mod claim;
mod hall;
mod room;
mod steps;
mod waitlist;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use smallvec::SmallVec;

pub use claim::{Claim, ClaimState, Offer};
pub use hall::Hall;
pub use room::Pool;

use crate::{
    Action, Change, Counts, Invalid, Name, Seq, Time,
    resource::misfit,
    settings::{Kind, Order, SaleSettings},
};
use room::{Grant, Pools, Room};
use waitlist::Waitlist;

/// A claim's place in [`Sale::claims`].
type Index = u32;

#[derive(Default)]
pub struct Sale {
    settings: SaleSettings,
    room: Room,
    /// In order of id, ended ones too.
    claims: Vec<Claim>,
    users: HashMap<Name, Holdings>,
    waitlist: Waitlist,
    expiries: BTreeSet<(Time, Seq)>,
    /// By the promotion's entry.
    unstarted_offers: BTreeMap<Seq, Index>,
    held: u64,
    confirmed: u64,
}

#[derive(Default)]
struct Holdings {
    /// In live claims.
    units: u64,
    /// Ended ones too.
    claims: SmallVec<[Index; 4]>,
}

impl Sale {
    pub(crate) fn new(kind: Kind) -> Box<Self> {
        Box::new(Self { room: Room::new(kind), ..Self::default() })
    }

    pub fn settings(&self) -> &SaleSettings {
        &self.settings
    }

    pub fn hall(&self) -> Option<&Hall> {
        self.room.hall()
    }

    /// The categories, each with its free units; `None` where there is no bound.
    pub fn pools(&self) -> impl Iterator<Item = (&Pool, Option<u64>)> {
        self.room.availability()
    }

    pub fn counts(&self) -> Counts {
        let (held, confirmed) = (self.held, self.confirmed);
        Counts { available: self.room.available(), held, confirmed, waiting: self.waitlist.len(), value: 0 }
    }

    pub fn claim(&self, id: Seq) -> Option<&Claim> {
        self.index_of(id).ok().map(|index| &self.claims[index])
    }

    pub fn claims_after(&self, id: Seq) -> &[Claim] {
        &self.claims[self.claims.partition_point(|claim| claim.id <= id)..]
    }

    /// Newest first.
    pub fn live_claims_of(&self, user: &Name) -> impl Iterator<Item = &Claim> {
        let mut unlisted = self.users.get(user).map_or(0, |holdings| holdings.units);
        let mut live = self.claims_of(user).rev().filter(|claim| claim.state.is_live());
        // Stops at the last live one, rather than walk a long history of ended claims.
        std::iter::from_fn(move || {
            (unlisted > 0).then(|| live.next())?.inspect(|claim| unlisted -= u64::from(claim.quantity))
        })
    }

    pub fn claims_of(&self, user: &Name) -> impl DoubleEndedIterator<Item = &Claim> {
        let indexes = self.users.get(user).map_or(&[][..], |holdings| &holdings.claims);
        indexes.iter().map(|&index| &self.claims[index as usize])
    }

    /// A waiting claim's place, from 1.
    pub fn position(&self, claim: &Claim) -> Option<u64> {
        if claim.state != ClaimState::Waiting {
            return None;
        }
        self.index_of(claim.id).ok().map(|index| self.waitlist.position(index as Index))
    }

    fn index_of(&self, id: Seq) -> Result<usize, usize> {
        match self.claims.last() {
            Some(last) if last.id < id => Err(self.claims.len()),
            _ => self.claims.binary_search_by_key(&id, |claim| claim.id),
        }
    }

    pub(crate) fn configure(
        mut self: Box<Self>,
        settings: SaleSettings,
        changes: &[Change],
    ) -> Result<Box<Self>, Invalid> {
        self.room.configure(
            &settings,
            changes,
            self.claims.iter().filter(|claim| claim.state.is_served()),
        )?;
        self.settings = settings;
        Ok(self)
    }

    pub(crate) fn reserve(&mut self, claims: usize) {
        self.claims.reserve(claims);
        self.users.reserve(claims);
    }

    /// Adds or replaces a claim.
    pub(crate) fn put(&mut self, claim: Claim) -> Result<(), Invalid> {
        let index = match self.index_of(claim.id) {
            Ok(index) => {
                self.unlist(index as Index);
                self.claims[index] = claim;
                index
            }
            Err(index) if index == self.claims.len() => {
                self.claims.push(claim);
                index
            }
            Err(_) => return Err(misfit()),
        };
        self.list(index as Index)
    }

    fn list(&mut self, index: Index) -> Result<(), Invalid> {
        let claim = &self.claims[index as usize];
        let units = u64::from(claim.quantity);
        if claim.state.is_served() {
            self.room.occupy(claim)?;
        }
        match claim.state {
            ClaimState::Waiting => self.waitlist.insert(claim.want(), index),
            ClaimState::Confirmed => self.confirmed += units,
            ClaimState::Held => {
                self.held += units;
                match &claim.offer {
                    Some(offer) => drop(self.unstarted_offers.insert(offer.seq, index)),
                    None => self.expiries.extend(claim.expires_at.map(|at| (at, claim.id))),
                }
            }
            ClaimState::Cancelled | ClaimState::Expired => {}
        }
        let holdings = self.users.entry(claim.user.clone()).or_default();
        holdings.units += if claim.state.is_live() { units } else { 0 };
        if holdings.claims.last() < Some(&index) {
            holdings.claims.push(index);
        }
        Ok(())
    }

    fn unlist(&mut self, index: Index) {
        let claim = &self.claims[index as usize];
        let units = u64::from(claim.quantity);
        if claim.state.is_served() {
            self.room.release(claim);
        }
        match claim.state {
            ClaimState::Waiting => self.waitlist.remove(&claim.want(), index),
            ClaimState::Confirmed => self.confirmed -= units,
            ClaimState::Held => {
                self.held -= units;
                match (&claim.offer, claim.expires_at) {
                    (Some(offer), _) => drop(self.unstarted_offers.remove(&offer.seq)),
                    (None, Some(at)) => drop(self.expiries.remove(&(at, claim.id))),
                    (None, None) => {}
                }
            }
            ClaimState::Cancelled | ClaimState::Expired => return,
        }
        self.users.get_mut(&claim.user).expect("a claim's user is listed").units -= units;
    }

    /// The oldest offer that no tick has started, with its claim's id.
    pub(crate) fn first_unstarted_offer(&self) -> Option<(Seq, Offer)> {
        let claim = &self.claims[*self.unstarted_offers.values().next()? as usize];
        Some((claim.id, **claim.offer.as_ref()?))
    }

    /// The next expiry or promotion from `clock` up to `now`.
    pub(crate) fn due(&self, clock: Time, now: Time) -> Option<(Time, Action)> {
        let expiry =
            self.expiries.first().filter(|(at, _)| *at <= now).map(|&(at, claim)| (at.max(clock), claim));
        // Holds that lapse together all lapse before anyone is served, or a single could pass a party.
        let mut moment = Some(clock).filter(|_| self.waitlist.len() > 0);
        while let Some(at) = moment.filter(|&at| at <= now && expiry.is_none_or(|(lapse, _)| at < lapse)) {
            if let Some((claim, _)) = self.next_promotion(at) {
                return Some((at, Action::Promote { claim }));
            }
            moment = self.room.next_opening_or_closing(at);
        }
        expiry.map(|(at, claim)| (at, Action::Expire { claim }))
    }

    fn is_strict(&self) -> bool {
        self.settings.waitlist.as_ref().is_none_or(|waitlist| waitlist.order == Order::Strict)
    }

    fn next_promotion(&self, at: Time) -> Option<(Seq, Grant)> {
        if self.room.available() == Some(0) {
            return None;
        }
        let mut kept = Pools::NONE;
        for (index, want) in self.waitlist.firsts() {
            let pools = self.room.pools_for_waiting(want, at);
            if let Some(grant) = self.room.find(want, pools.without(kept)) {
                return Some((self.claims[index as usize].id, grant));
            }
            if self.is_strict() {
                kept = kept.with(self.room.could_ever_hold(want, pools));
            }
        }
        None
    }

    /// The categories whose units somebody waits for.
    fn awaited(&self, at: Time) -> Pools {
        self.waitlist.wants().fold(Pools::NONE, |awaited, want| {
            // A named category is waited for even before it opens, when only an override could take from it.
            let pools = if want.category.is_some() {
                self.room.pools_for(&want.category)
            } else {
                self.room.pools_for_waiting(want, at)
            };
            awaited.with(self.room.could_ever_hold(want, pools))
        })
    }

    fn user_may_add(&self, user: &Name, units: u32) -> bool {
        let limit = self.settings.max_per_user;
        limit.0.is_none() || limit.allows(self.users.get(user).map_or(0, |has| has.units) + u64::from(units))
    }
}
