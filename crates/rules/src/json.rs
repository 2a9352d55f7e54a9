//! Reading users' JSON, with errors that name the field and with bounds that apply while parsing.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref, ops::RangeInclusive};

use indexmap::IndexMap;
use minicbor::{Decode, Encode};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

/// Input that cannot be accepted, and where in it the fault lies.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
#[error("{field}{}{reason}", if field.is_empty() { "" } else { ": " })]
pub struct Invalid {
    /// A path such as `seats[3].price`; empty for the whole input.
    #[n(0)]
    pub field: String,
    #[n(1)]
    pub reason: String,
}

impl Invalid {
    pub fn new(field: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self { field: clip(field), reason: clip(reason) }
    }

    /// Puts the field under `parent`.
    pub fn within(self, parent: impl fmt::Display) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        Self { field: format!("{parent}{dot}{}", self.field), ..self }
    }
}

/// Messages quote the input, which may be megabytes long.
fn clip(text: impl fmt::Display) -> String {
    format!("{text:.600}")
}

impl From<serde_path_to_error::Error<serde_json::Error>> for Invalid {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = error.path().to_string();
        let error = error.into_inner();
        if !error.is_data() {
            return Self::new("", format!("malformed JSON: {error}"));
        }
        let position = format!(" at line {} column {}", error.line(), error.column());
        Self::new(if path == "." { "" } else { &path }, error.to_string().trim_end_matches(&position))
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Invalid> {
    // Tracking the path is slow, so it is done only for input known to be bad.
    serde_json::from_str(json).map_err(|error| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json)) {
            Err(located) => located.into(),
            Ok(_) => Invalid::new("", format!("malformed JSON: {error}")),
        }
    })
}

/// As [`parse`], but refuses an array, which serde would read as a struct's fields in order.
pub fn parse_object<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Invalid> {
    ensure(!json.trim_start().starts_with('['), "", "must be a JSON object, not an array")?;
    parse(json)
}

pub fn ensure(holds: bool, field: impl fmt::Display, reason: impl fmt::Display) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(field, reason)) }
}

pub fn ensure_within<T: PartialOrd + fmt::Display>(
    field: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<(), Invalid> {
    match value {
        Some(value) if !range.contains(&value) => Err(Invalid::new(
            field,
            format!("must be from {} to {}, not {value}", range.start(), range.end()),
        )),
        _ => Ok(()),
    }
}

pub fn ensure_bytes(field: &str, text: Option<&str>, most: usize) -> Result<(), Invalid> {
    let length = text.map_or(0, str::len);
    ensure(length <= most, field, format_args!("is {length} bytes long, over the limit of {most}"))
}

/// Checks each item, and names the one that fails by its index.
pub fn ensure_each<'a, T>(
    field: &str,
    items: &'a [T],
    mut check: impl FnMut(&'a T) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    (items.iter().enumerate())
        .try_for_each(|(index, item)| check(item).map_err(|error| error.within(format!("{field}[{index}]"))))
}

/// An array of at most `MOST` items.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct List<T, const MOST: usize>(pub Vec<T>);

impl<T, const MOST: usize> Default for List<T, MOST> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T, const MOST: usize> Deref for List<T, MOST> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>, const MOST: usize> Deserialize<'de> for List<T, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T, const MOST: usize>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>, const MOST: usize> de::Visitor<'de> for Visitor<T, MOST> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an array")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<Vec<T>, A::Error> {
                let mut items = Vec::new();
                while let Some(item) = input.next_element()? {
                    if items.len() == MOST {
                        return Err(de::Error::custom(format!("has more than the limit of {MOST} items")));
                    }
                    items.push(item);
                }
                Ok(items)
            }
        }

        deserializer.deserialize_seq(Visitor::<T, MOST>(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema, const MOST: usize> JsonSchema for List<T, MOST> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("List{}{MOST}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "array", "items": generator.subschema_for::<T>(), "maxItems": MOST})
    }
}

/// An object of at most `MOST` distinct members, in the order written.
#[derive(Clone, Debug, Serialize)]
pub struct Members<T, const MOST: usize>(pub IndexMap<String, T>);

impl<T, const MOST: usize> Default for Members<T, MOST> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<'de, T: Deserialize<'de>, const MOST: usize> Deserialize<'de> for Members<T, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T, const MOST: usize>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>, const MOST: usize> de::Visitor<'de> for Visitor<T, MOST> {
            type Value = IndexMap<String, T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
                let mut members = IndexMap::new();
                while let Some((name, value)) = input.next_entry::<String, T>()? {
                    if members.len() == MOST {
                        return Err(de::Error::custom(format!("has more than the limit of {MOST} fields")));
                    }
                    if members.contains_key(&name) {
                        return Err(de::Error::custom(format!("duplicate field `{name}`")));
                    }
                    members.insert(name, value);
                }
                Ok(members)
            }
        }

        deserializer.deserialize_map(Visitor::<T, MOST>(PhantomData)).map(Self)
    }
}
