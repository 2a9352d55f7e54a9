use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Seq, Time};

#[rustfmt::skip]
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Claim {
    /// The `seq` of the request that made it.
    #[n(0)] pub id: Seq,
    #[n(1)] pub user: Name,
    #[n(2)] pub state: ClaimState,
    #[n(3)] pub quantity: u32,
    #[n(4)] pub created_at: Time,
    /// Whether its seats must be neighbours.
    #[n(5)] pub together: bool,
    #[n(6)] pub seats: Vec<Name>,
    #[n(7)] pub category: Option<Name>,
    #[n(8)] pub total: Option<u64>,
    #[n(9)] pub expires_at: Option<Time>,
    #[n(10)] pub metadata: Option<Box<str>>,
    /// Set from a promotion until a tick shows that the offer could be seen. It cannot lapse meanwhile.
    #[n(11)] pub offer: Option<Box<Offer>>,
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct Offer {
    #[n(0)] pub seq: Seq,
    #[n(1)] pub at: Time,
    #[n(2)] pub seconds: u32,
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[derive(strum::IntoStaticStr, strum::EnumString)]
#[cbor(index_only)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ClaimState {
    #[n(0)] Waiting,
    #[n(1)] Held,
    #[n(2)] Confirmed,
    #[n(3)] Cancelled,
    #[n(4)] Expired,
}

impl ClaimState {
    /// Whether the claim has units.
    pub fn is_served(self) -> bool {
        matches!(self, Self::Held | Self::Confirmed)
    }

    pub fn is_live(self) -> bool {
        self.is_served() || self == Self::Waiting
    }
}

/// What a claim by quantity asks for. Claims that want the same are served in order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Want {
    pub category: Option<Name>,
    pub quantity: u32,
    pub together: bool,
}

impl Claim {
    pub(super) fn want(&self) -> Want {
        Want { category: self.category.clone(), quantity: self.quantity, together: self.together }
    }
}
