//! What a caller asks of a resource.

use minicbor::{Decode, Encode};

use crate::{
    Invalid, Name, Seq,
    json::{ensure, ensure_bytes, ensure_within},
    keys::Key,
    limits,
};

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Request {
    #[n(0)]
    pub caller: Caller,
    #[n(1)]
    pub action: Action,
    #[n(2)]
    pub key: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Caller {
    /// The service itself: an expiry, a promotion or a tick.
    #[n(0)]
    System,
    #[n(1)]
    Admin,
    #[n(2)]
    Service,
    #[n(3)]
    User(#[n(0)] Name),
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode, strum::IntoStaticStr)]
#[cbor(flat)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    #[n(0)] Settings(#[n(0)] Box<Edit>),
    #[n(1)] Delete { #[n(0)] force: bool },
    /// Sends a webhook's events again, from the entry after `after`.
    #[n(2)] Resend { #[n(0)] webhook: u32, #[n(1)] after: Seq },
    /// Brings log time to an idle resource. `seen` is the last entry committed when it was appended.
    #[n(3)] Tick { #[n(0)] seen: Seq },

    #[n(4)] Claim(#[n(0)] ClaimRequest),
    #[n(5)] Confirm { #[n(0)] claim: Seq, #[n(1)] revive: bool },
    #[n(6)] Cancel { #[n(0)] claim: Seq },
    #[n(7)] Extend { #[n(0)] claim: Seq, #[n(1)] seconds: u32 },
    /// With no `seats`, the change is by quantity.
    #[n(8)] Change { #[n(0)] claim: Seq, #[n(1)] quantity: u32, #[n(2)] seats: Vec<Name> },
    #[n(9)] Expire { #[n(0)] claim: Seq },
    #[n(10)] Promote { #[n(0)] claim: Seq },
    /// The offer is known to be visible, so its time may run out.
    #[n(11)] StartOffer { #[n(0)] claim: Seq },

    #[n(12)] Addition { #[n(0)] user: Name, #[n(1)] amount: i64 },

    #[n(13)] Flag(#[n(0)] FlagRequest),
    #[n(14)] Revoke { #[n(0)] solve: Seq },
    #[n(15)] Award { #[n(0)] team: Name, #[n(1)] points: i64, #[n(2)] reason: Option<String> },
    /// A solve made during a freeze becomes known.
    #[n(16)] Announce { #[n(0)] solve: Seq },
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct ClaimRequest {
    #[n(0)] pub user: Name,
    #[n(1)] pub quantity: u32,
    #[n(2)] pub waitlist: bool,
    #[n(3)] pub together: bool,
    #[n(4)] pub overrides: bool,
    #[n(5)] pub seats: Vec<Name>,
    #[n(6)] pub category: Option<Name>,
    #[n(7)] pub metadata: Option<Box<str>>,
    #[n(8)] pub total: Option<u64>,
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct FlagRequest {
    #[n(0)] pub user: Name,
    #[n(1)] pub team: Name,
    #[n(2)] pub challenge: Name,
    #[n(3)] pub flag: Box<str>,
    #[n(4)] pub metadata: Option<Box<str>>,
}

/// New settings, or a merge patch for a part of them.
#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Edit {
    #[n(0)] pub target: Target,
    #[n(1)] pub json: String,
    /// Lets solved challenges be removed.
    #[n(2)] pub force: bool,
    #[n(3)] pub precondition: Option<Precondition>,
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Target {
    #[n(0)] Replace,
    #[n(1)] Patch,
    #[n(2)] Seat(#[n(0)] Name),
    #[n(3)] Challenge(#[n(0)] Name),
}

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Precondition {
    #[n(0)] Exists,
    #[n(1)] Absent,
    #[n(2)] VersionIn(#[n(0)] Vec<Seq>),
}

impl Precondition {
    pub(crate) fn holds(&self, version: Option<Seq>) -> bool {
        match self {
            Self::Exists => version.is_some(),
            Self::Absent => version.is_none(),
            Self::VersionIn(versions) => version.is_some_and(|version| versions.contains(&version)),
        }
    }
}

impl Action {
    /// Checks what needs no state.
    pub fn check(&self) -> Result<(), Invalid> {
        match self {
            Self::Claim(claim) => {
                check_size(claim.quantity, &claim.seats)?;
                ensure(
                    claim.seats.is_empty() || claim.category.is_none(),
                    "category",
                    "cannot go with `seats`",
                )?;
                ensure(claim.total.is_none() || claim.overrides, "total", "needs \"override\": true")?;
                ensure_within("total", claim.total, 0..=limits::COUNT)?;
                ensure_bytes("metadata", claim.metadata.as_deref(), limits::METADATA_BYTES)
            }
            Self::Change { quantity, seats, .. } => check_size(*quantity, seats),
            Self::Extend { seconds, .. } => ensure_within("seconds", Some(*seconds), 1..=limits::SECONDS),
            Self::Addition { amount, .. } => {
                ensure(*amount != 0, "amount", "cannot be 0")?;
                ensure_within("amount", Some(*amount), -(limits::COUNT as i64)..=limits::COUNT as i64)
            }
            Self::Flag(flag) => {
                ensure_bytes("flag", Some(&flag.flag), limits::FLAG_BYTES)?;
                ensure_bytes("metadata", flag.metadata.as_deref(), limits::METADATA_BYTES)
            }
            Self::Award { points, reason, .. } => {
                ensure_within("points", Some(*points), -(limits::POINTS as i64)..=limits::POINTS as i64)?;
                ensure_bytes("reason", reason.as_deref(), limits::TITLE_BYTES)
            }
            _ => Ok(()),
        }
    }

    /// The user that the request names.
    pub fn user(&self) -> Option<&Name> {
        match self {
            Self::Claim(ClaimRequest { user, .. })
            | Self::Addition { user, .. }
            | Self::Flag(FlagRequest { user, .. }) => Some(user),
            _ => None,
        }
    }

    /// The existing claim that the request is about.
    pub fn claim(&self) -> Option<Seq> {
        match *self {
            Self::Confirm { claim, .. }
            | Self::Cancel { claim }
            | Self::Extend { claim, .. }
            | Self::Change { claim, .. }
            | Self::Expire { claim }
            | Self::Promote { claim }
            | Self::StartOffer { claim } => Some(claim),
            _ => None,
        }
    }

    /// Whether only the rules themselves take this step.
    pub(crate) fn is_internal(&self) -> bool {
        matches!(
            self,
            Self::Expire { .. } | Self::Promote { .. } | Self::StartOffer { .. } | Self::Announce { .. }
        )
    }
}

fn check_size(quantity: u32, seats: &[Name]) -> Result<(), Invalid> {
    ensure_within("quantity", Some(quantity), 1..=limits::QUANTITY)?;
    if seats.is_empty() {
        return Ok(());
    }
    ensure(seats.len() == quantity as usize, "quantity", "differs from the number of `seats`")?;
    let mut sorted: Vec<_> = seats.iter().collect();
    sorted.sort_unstable();
    match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Invalid::new("seats", format!("names {:?} twice", pair[0]))),
        None => Ok(()),
    }
}
