//! Judges what happens to an existing claim.

use super::{
    Claim,
    ClaimState::{Cancelled, Confirmed, Expired, Held, Waiting},
    Offer, Sale,
    room::{Grant, SeatRights},
};
use crate::{
    Action, Caller, Change, Decision, Head, Name, Problem, Reason, Refusal, Time,
    entry::{Missing, Verdict},
};

/// A tick later than this shows that the offer could not be seen in time.
const OFFER_GRACE_SECONDS: u32 = 10;

impl Sale {
    pub(crate) fn judge_step(
        &mut self,
        caller: &Caller,
        action: &Action,
        next: Head,
    ) -> Result<Verdict, Problem> {
        let visible = |claim: &&Claim| !matches!(caller, Caller::User(user) if *user != claim.user);
        let claim = action.claim().and_then(|id| self.claim(id)).filter(visible);
        let old = claim.ok_or(Problem::NotFound(Missing::Claim))?.clone();
        let gives_up_unpaid = matches!(action, Action::Cancel { .. }) && old.state != Confirmed;
        if matches!(caller, Caller::User(_)) && self.settings.hold_seconds.is_some() && !gives_up_unpaid {
            return Err(Problem::Forbidden("payment is involved, so this needs the service key".into()));
        }
        if let Action::Change { quantity, seats, .. } = action {
            self.check_fits_kind(*quantity, seats)?;
        }
        Ok(match self.step(&old, action, next) {
            Ok(new) if new == old => {
                Verdict { decision: Decision::Unchanged(old.into()), changes: Vec::new() }
            }
            Ok(new) if matches!(action, Action::StartOffer { .. }) && new.expires_at == old.expires_at => {
                Verdict {
                    decision: Decision::Unchanged(new.clone().into()),
                    changes: vec![Change::Claim(new)],
                }
            }
            Ok(new) => {
                let position = self.position(&new);
                let decision =
                    position.map_or(Decision::Accepted, |position| Decision::Waitlisted { position });
                Verdict { decision, changes: vec![Change::Claim(new)] }
            }
            Err(refusal) => Verdict::refuse(Refusal { claim: Some(old.into()), ..refusal }),
        })
    }

    fn step(&mut self, old: &Claim, action: &Action, next: Head) -> Result<Claim, Refusal> {
        let at = next.at;
        let mut new = old.clone();
        match (action, old.state) {
            (Action::Confirm { revive, .. }, Expired) if !(*revive && self.can_revive(old, at)) => {
                return Err(Reason::HoldExpired.into());
            }
            (Action::Confirm { .. }, Held | Confirmed | Expired) => {
                (new.state, new.expires_at, new.offer) = (Confirmed, None, None);
            }
            (Action::Cancel { .. }, Waiting | Held | Confirmed | Cancelled) => {
                (new.state, new.expires_at, new.offer) = (Cancelled, None, None);
            }
            (Action::Expire { .. }, Held) => new.state = Expired,
            (Action::Extend { seconds, .. }, Held) => {
                new.expires_at = old.expires_at.max(Some(at.plus_seconds(*seconds)))
            }
            // A party that grew in place would pass those behind it.
            (Action::Change { quantity, seats, .. }, Waiting)
                if seats.is_empty() && *quantity <= old.quantity =>
            {
                new.quantity = *quantity;
            }
            (Action::Change { quantity, seats, .. }, Held | Confirmed) => {
                if *quantity > old.quantity {
                    self.check_user_limit(&old.user, quantity - old.quantity)?;
                }
                new.quantity = *quantity;
                if *quantity != old.quantity || !seats.is_empty() && *seats != old.seats {
                    Grant { category: new.category, seats: new.seats, total: new.total } =
                        self.regrant(old, &new, seats, at)?;
                }
            }
            (Action::Promote { .. }, Waiting) => {
                let (_, grant) = self.next_promotion(at).ok_or(Reason::SoldOut)?;
                let offer_seconds =
                    self.settings.waitlist.as_ref().and_then(|waitlist| waitlist.offer_seconds);
                let seconds = offer_seconds.or(self.settings.hold_seconds);
                new.serve(grant, seconds, at);
                new.offer = seconds.map(|seconds| Offer { seq: next.seq, at, seconds }.into());
            }
            (Action::StartOffer { .. }, Held) => {
                if let Some(offer) =
                    new.offer.take().filter(|offer| at > offer.at.plus_seconds(OFFER_GRACE_SECONDS))
                {
                    new.expires_at = old.expires_at.max(Some(at.plus_seconds(offer.seconds)));
                }
            }
            _ => return Err(Reason::WrongState.into()),
        }
        Ok(new)
    }

    fn can_revive(&self, claim: &Claim, at: Time) -> bool {
        let kept = self.awaited(at);
        let is_free = match self.hall() {
            Some(_) => self
                .room
                .find_named(&claim.seats, SeatRights { own: &[], kept, may_take_blocked: false })
                .is_ok(),
            None => self.room.can_add(claim, claim.quantity, kept),
        };
        is_free && self.user_may_add(&claim.user, claim.quantity)
    }

    /// The units of a served claim that changes to `new`'s quantity, or to named seats.
    fn regrant(&mut self, old: &Claim, new: &Claim, seats: &[Name], at: Time) -> Result<Grant, Refusal> {
        let kept = self.awaited(at);
        let rights = SeatRights { own: &old.seats, kept, may_take_blocked: false };
        let grows = new.quantity > old.quantity;
        if self.hall().is_none() {
            if grows && !self.room.can_add(old, new.quantity - old.quantity, kept) {
                return Err(Reason::SoldOut.into());
            }
            return Ok(match self.room.pool_named(&old.category) {
                Some(pool) => self.room.grant_units(pool, new.quantity),
                // Its category is gone, and with it the price: it keeps what it paid for a unit.
                None => Grant {
                    category: old.category.clone(),
                    seats: Vec::new(),
                    total: old.total.map(|total| total / u64::from(old.quantity) * u64::from(new.quantity)),
                },
            });
        }
        if !seats.is_empty() {
            return self.room.find_named(seats, rights);
        }
        if !grows {
            return self.room.find_named(&old.seats[..new.quantity as usize], rights);
        }
        // Its own seats may be part of the larger run.
        self.room.release(old);
        let grant = self.find_or_refuse(new, self.room.pools_for(&old.category).without(kept));
        self.room.occupy(old).expect("its seats were just released");
        grant
    }
}
