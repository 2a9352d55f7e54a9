use std::fmt;

use foldhash::{HashMap, HashMapExt};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Limit;
use crate::{
    Invalid, Name, Time,
    contest::Flags,
    json::{List, ensure, ensure_bytes, ensure_each, ensure_within},
    limits,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContestSettings {
    /// From this time on, only the admin sees new solves.
    pub freeze_at: Option<Time>,
    /// For one team, across challenges.
    #[serde(default = "ten")]
    pub wrong_per_minute: Limit,
    /// Teams that may send no flags, and whose solves are not counted.
    #[serde(default)]
    pub banned: List<Name, { limits::LISTED_TEAMS }>,
    /// Teams that may play, but whose solves are not counted.
    #[serde(default)]
    pub hidden: List<Name, { limits::LISTED_TEAMS }>,
    #[serde(default)]
    pub blood_bonus: BloodBonus,
    #[serde(default)]
    pub challenges: List<Challenge, { limits::CHALLENGES }>,
}

/// Percentages of a challenge's current value or mileage, for its first solvers in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BloodBonus {
    pub points_percent: List<u64, { limits::BONUS_PLACES }>,
    pub mileage_percent: List<u64, { limits::BONUS_PLACES }>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Challenge {
    pub id: Name,
    pub title: Option<String>,
    pub description: Option<String>,
    pub category: Option<Name>,
    pub flags: List<FlagSetting, { limits::FLAGS_PER_CHALLENGE }>,
    pub points: u64,
    #[serde(default)]
    pub minimum: u64,
    /// Points lost with each solve (`linear`), or solves until the minimum (`parabolic`).
    pub decay: Option<u64>,
    #[serde(default)]
    pub curve: Curve,
    /// How many solves cost no value.
    #[serde(default = "one")]
    pub free_solves: u64,
    /// A second tally, which does not rank.
    #[serde(default)]
    pub mileage: u64,
    #[serde(default)]
    pub max_attempts: Limit,
    /// Challenges that a team must solve first.
    #[serde(default)]
    pub requires: List<Name, { limits::CHALLENGES }>,
    pub opens_at: Option<Time>,
    #[serde(default)]
    pub paused: bool,
    /// Whether solves make events.
    #[serde(default = "yes")]
    pub announce: bool,
}

fn ten() -> Limit {
    Limit(Some(10))
}

fn one() -> u64 {
    1
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Curve {
    #[default]
    Static,
    Linear,
    Parabolic,
}

/// The flag itself, or an object with `text` or `regex`.
#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum FlagSetting {
    Plain(String),
    Detailed(DetailedFlag),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DetailedFlag {
    pub text: Option<String>,
    pub regex: Option<String>,
    #[serde(default)]
    pub ignore_case: bool,
}

// serde's own `untagged` would lose the name of a bad field.
impl<'de> Deserialize<'de> for FlagSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = FlagSetting;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string, or an object with `text` or `regex`")
            }

            fn visit_str<E>(self, text: &str) -> Result<FlagSetting, E> {
                Ok(FlagSetting::Plain(text.into()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<FlagSetting, A::Error> {
                DetailedFlag::deserialize(de::value::MapAccessDeserializer::new(fields))
                    .map(FlagSetting::Detailed)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

impl Challenge {
    pub fn is_open(&self, at: Time) -> bool {
        self.opens_at.is_none_or(|opens_at| at >= opens_at)
    }

    fn check(&self) -> Result<(), Invalid> {
        ensure_bytes("title", self.title.as_deref(), limits::TITLE_BYTES)?;
        ensure_bytes("description", self.description.as_deref(), limits::DESCRIPTION_BYTES)?;
        ensure(!self.flags.is_empty(), "flags", "needs at least one flag")?;
        Flags::compile(&self.flags)?;
        ensure_within("points", Some(self.points), 0..=limits::POINTS)?;
        ensure_within("minimum", Some(self.minimum), 0..=self.points)?;
        ensure_within("mileage", Some(self.mileage), 0..=limits::POINTS)?;
        ensure_within("decay", self.decay, 1..=limits::POINTS)?;
        ensure_within("max_attempts", self.max_attempts.0, 1..=limits::COUNT)?;
        match (self.curve, self.decay) {
            (Curve::Static, Some(_)) => Err(Invalid::new("decay", "needs a `curve` of linear or parabolic")),
            (Curve::Linear | Curve::Parabolic, None) => {
                Err(Invalid::new("decay", "is needed for this `curve`"))
            }
            _ => Ok(()),
        }
    }
}

impl ContestSettings {
    pub fn is_frozen(&self, at: Time) -> bool {
        self.freeze_at.is_some_and(|freeze_at| at >= freeze_at)
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        ensure_within("wrong_per_minute", self.wrong_per_minute.0, 1..=limits::WRONG_PER_MINUTE)?;
        let BloodBonus { points_percent, mileage_percent } = &self.blood_bonus;
        for (field, percents) in [("points_percent", points_percent), ("mileage_percent", mileage_percent)] {
            ensure_each(field, percents, |percent| {
                ensure_within("", Some(*percent), 0..=limits::BONUS_PERCENT)
            })
            .map_err(|error| error.within("blood_bonus"))?;
        }
        let mut indexes = HashMap::new();
        ensure_each("challenges", &self.challenges, |challenge| {
            let id = &challenge.id;
            ensure(
                indexes.insert(id, indexes.len()).is_none(),
                "id",
                format_args!("{id:?} is listed twice"),
            )?;
            let named =
                |error: Invalid| Invalid { reason: format!("{} (challenge {id:?})", error.reason), ..error };
            challenge.check().map_err(named)
        })?;
        self.check_prerequisites(&indexes)
    }

    /// Unlocks challenges as a team would; what stays locked depends on a cycle.
    fn check_prerequisites(&self, indexes: &HashMap<&Name, usize>) -> Result<(), Invalid> {
        let field = |index| format!("challenges[{index}].requires");
        let mut dependants = vec![Vec::new(); self.challenges.len()];
        for (index, challenge) in self.challenges.iter().enumerate() {
            for required in challenge.requires.iter() {
                let unknown = || Invalid::new(field(index), format!("{required:?} is not a challenge"));
                dependants[*indexes.get(required).ok_or_else(unknown)?].push(index);
            }
        }
        let mut locks: Vec<_> = self.challenges.iter().map(|challenge| challenge.requires.len()).collect();
        let mut unlocked: Vec<_> = (0..locks.len()).filter(|&index| locks[index] == 0).collect();
        while let Some(solved) = unlocked.pop() {
            for &index in &dependants[solved] {
                locks[index] -= 1;
                unlocked.extend((locks[index] == 0).then_some(index));
            }
        }
        match locks.iter().position(|&left| left > 0) {
            Some(index) => Err(Invalid::new(field(index), "leads to a cycle, so no team could unlock it")),
            None => Ok(()),
        }
    }
}
