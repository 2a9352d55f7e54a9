//! Judges a new claim.

use super::{
    Claim, ClaimState, Sale,
    room::{Grant, Pools, SeatRights},
};
use crate::{
    Change, Decision, Head, Invalid, Name, Problem, Reason, Refusal, Time, entry::Verdict,
    json::ensure_within, limits, request::ClaimRequest,
};

impl Sale {
    pub(crate) fn judge_claim(
        &self,
        request: &ClaimRequest,
        shut: Option<Reason>,
        next: Head,
    ) -> Result<Verdict, Problem> {
        self.check_fits_kind(request.quantity, &request.seats)?;
        let mut claim = Claim {
            id: next.seq,
            user: request.user.clone(),
            state: ClaimState::Waiting,
            quantity: request.quantity,
            created_at: next.at,
            together: request.together,
            seats: Vec::new(),
            category: request.category.clone(),
            total: request.total,
            expires_at: None,
            metadata: request.metadata.clone(),
            offer: None,
        };
        let decision = match self.admit(request, &claim, shut, next.at) {
            Ok(grant) => {
                claim.serve(grant, self.settings.hold_seconds, next.at);
                Decision::Accepted
            }
            Err(refusal) => match &self.settings.waitlist {
                Some(waitlist)
                    if refusal.reason == Reason::SoldOut && request.waitlist && request.seats.is_empty() =>
                {
                    let position = self.waitlist.len() + 1;
                    if !waitlist.limit.allows(position) {
                        return Ok(Verdict::refuse(Reason::WaitlistFull));
                    }
                    Decision::Waitlisted { position }
                }
                _ => return Ok(Verdict::refuse(refusal)),
            },
        };
        Ok(Verdict { decision, changes: vec![Change::Claim(claim)] })
    }

    fn admit(
        &self,
        request: &ClaimRequest,
        claim: &Claim,
        shut: Option<Reason>,
        at: Time,
    ) -> Result<Grant, Refusal> {
        if let Some(reason) = shut.filter(|_| !request.overrides) {
            return Err(reason.into());
        }
        let mut pools = self.room.pools_for(&request.category);
        if pools == Pools::NONE {
            return Err(Reason::UnknownCategory.into());
        }
        if !request.overrides {
            if request.seats.is_empty() {
                pools = self.room.on_sale(pools, at)?;
            } else {
                for pool in self.room.pools_of_seats(&request.seats)? {
                    self.room.on_sale(Pools::only(pool), at)?;
                }
            }
            self.check_user_limit(&request.user, request.quantity)?;
        }
        let kept = if self.is_strict() { self.awaited(at) } else { Pools::NONE };
        if request.seats.is_empty() {
            self.find_or_refuse(claim, pools.without(kept))
        } else {
            self.room.find_named(
                &request.seats,
                SeatRights { own: &[], kept, may_take_blocked: request.overrides },
            )
        }
    }

    pub(super) fn find_or_refuse(&self, claim: &Claim, pools: Pools) -> Result<Grant, Refusal> {
        self.room.find(&claim.want(), pools).ok_or_else(|| {
            let apart = self.room.has_units_for(claim.quantity, pools);
            if apart { Reason::NoAdjacentSeats.into() } else { Reason::SoldOut.into() }
        })
    }

    pub(super) fn check_user_limit(&self, user: &Name, more_units: u32) -> Result<(), Refusal> {
        if self.user_may_add(user, more_units) {
            return Ok(());
        }
        let mut claims: Vec<_> = self.live_claims_of(user).take(limits::LISTED_CLAIMS).cloned().collect();
        claims.reverse();
        Err(Refusal { claims, ..Reason::UserLimit.into() })
    }

    pub(super) fn check_fits_kind(&self, quantity: u32, seats: &[Name]) -> Result<(), Problem> {
        match self.hall() {
            Some(_) => ensure_within("quantity", Some(quantity as usize), 1..=limits::SEATS_PER_CLAIM),
            None if seats.is_empty() => Ok(()),
            None => Err(Invalid::new("seats", "a resource of kind `stock` has none")),
        }
        .map_err(Problem::Invalid)
    }
}

impl Claim {
    /// A total that the admin set stays.
    pub(super) fn serve(&mut self, grant: Grant, hold_seconds: Option<u32>, at: Time) {
        self.state = if hold_seconds.is_some() { ClaimState::Held } else { ClaimState::Confirmed };
        self.expires_at = hold_seconds.map(|seconds| at.plus_seconds(seconds));
        (self.category, self.seats, self.total) = (grant.category, grant.seats, self.total.or(grant.total));
    }
}
