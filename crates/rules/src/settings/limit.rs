use std::{borrow::Cow, fmt, marker::PhantomData};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::limits;

/// An integer, or `"unlimited"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit<T = u64>(pub Option<T>);

impl<T: PartialOrd + Copy> Limit<T> {
    pub const UNLIMITED: Self = Self(None);

    pub fn allows(self, amount: T) -> bool {
        self.0.is_none_or(|most| amount <= most)
    }
}

impl Limit {
    pub(crate) fn left_after(self, taken: u64) -> u64 {
        self.0.map_or(u64::MAX, |most| most.saturating_sub(taken))
    }

    pub(super) fn one() -> Self {
        Self(Some(1))
    }
}

impl<T> Default for Limit<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Serialize> Serialize for Limit<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(most) => most.serialize(serializer),
            None => serializer.serialize_str("unlimited"),
        }
    }
}

impl<'de, T: TryFrom<i64>> Deserialize<'de> for Limit<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<T: TryFrom<i64>> de::Visitor<'_> for Visitor<T> {
            type Value = Limit<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an integer or \"unlimited\"")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Limit<T>, E> {
                match text {
                    "unlimited" => Ok(Limit(None)),
                    _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
                }
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Limit<T>, E> {
                self.visit_i64(number.try_into().unwrap_or(i64::MAX))
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Limit<T>, E> {
                if number.unsigned_abs() > limits::COUNT {
                    return Err(E::custom(format!("is beyond the limit of {}", limits::COUNT)));
                }
                T::try_from(number).map(|most| Limit(Some(most))).map_err(|_| E::custom("cannot be negative"))
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Limit<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Limit{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"oneOf": [generator.subschema_for::<T>(), {"const": "unlimited"}]})
    }
}
