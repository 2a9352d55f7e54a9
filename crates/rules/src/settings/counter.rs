use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Limit;
use crate::{
    Invalid,
    json::{ensure, ensure_within},
    limits,
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CounterSettings {
    /// The value at creation. Changing it later does not move the value.
    pub initial: i64,
    pub min: Limit<i64>,
    pub max: Limit<i64>,
    /// On a user's net sum.
    pub max_per_user: Limit,
    /// The most that a user token may add at once.
    pub max_amount: Limit,
}

impl Default for CounterSettings {
    fn default() -> Self {
        Self {
            initial: 0,
            min: Limit(Some(0)),
            max: Limit::UNLIMITED,
            max_per_user: Limit::UNLIMITED,
            max_amount: Limit::one(),
        }
    }
}

impl CounterSettings {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let widest = limits::COUNT as i64;
        let (min, max) = (self.min.0.unwrap_or(-widest), self.max.0.unwrap_or(widest));
        ensure(min <= max, "max", "cannot be under `min`")?;
        ensure_within("initial", Some(self.initial), min..=max)?;
        ensure_within("max_amount", self.max_amount.0, 1..=limits::COUNT)
    }
}
