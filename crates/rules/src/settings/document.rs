//! Settings as JSON text, split into top-level fields.

use serde::{Deserialize, Serialize, de::DeserializeOwned, de::value::MapDeserializer};
use serde_json::{Value, value::RawValue};

use super::{Common, Kind, KindSettings, Seat};
use crate::{
    Invalid, Name,
    json::{self, List, Members, ensure, ensure_bytes},
    limits,
};

const MOST_FIELDS: usize = 64;

#[derive(Clone, Serialize)]
pub(super) struct Document(Members<Box<RawValue>, MOST_FIELDS>);

impl Document {
    pub fn parse(json: &str) -> Result<Self, Invalid> {
        json::parse(json).map(Self)
    }

    fn field<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Result<Option<T>, Invalid> {
        self.0.0.get(name).map(|raw| json::parse(raw.get()).map_err(|error| error.within(name))).transpose()
    }

    fn fields<T: DeserializeOwned>(&self, wanted: impl Fn(&str) -> bool) -> Result<T, Invalid> {
        let fields =
            self.0.0.iter().filter(|(name, _)| wanted(name)).map(|(name, raw)| (name.as_str(), &**raw));
        Ok(serde_path_to_error::deserialize(MapDeserializer::<_, serde_json::Error>::new(fields))?)
    }

    pub fn kind(&self) -> Result<Kind, Invalid> {
        self.field("kind")?.ok_or_else(|| Invalid::new("kind", "is needed: stock, seats, counter or contest"))
    }

    pub fn read_common(&self) -> Result<Common, Invalid> {
        self.fields(|name| Common::FIELDS.contains(&name))
    }

    pub fn read(&self) -> Result<(Kind, Common, KindSettings), Invalid> {
        let kind = self.kind()?;
        let specific = |name: &str| name != "kind" && !Common::FIELDS.contains(&name);
        let specific = match kind {
            Kind::Stock | Kind::Seats => KindSettings::Sale(self.fields(specific)?),
            Kind::Counter => KindSettings::Counter(self.fields(specific)?),
            Kind::Contest => KindSettings::Contest(self.fields(specific)?),
        };
        Ok((kind, self.read_common()?, specific))
    }

    pub fn take_seats(&mut self) -> Result<Option<Vec<Seat>>, Invalid> {
        let seats = self.field::<List<Seat, { limits::SEATS }>>("seats")?;
        self.0.0.shift_remove("seats");
        Ok(seats.map(|seats| seats.0))
    }

    /// RFC 7396. Arrays are replaced whole, so they pass as text and are never built as trees.
    pub fn merge(&mut self, patch: Self) -> Result<(), Invalid> {
        for (name, change) in patch.0.0 {
            if change.get() == "null" {
                ensure(name != "seats", "seats", "cannot be removed")?;
                self.0.0.shift_remove(&name);
            } else if change.get().starts_with('{') {
                let old = self.0.0.get(&name).map_or("{}", |old| old.get());
                let merged = merged(old, change.get()).map_err(|error| error.within(&name))?;
                self.0.0.insert(name, merged);
            } else {
                self.0.0.insert(name, change);
            }
        }
        Ok(())
    }

    pub fn merge_challenge(&mut self, index: usize, id: &Name, patch: &str) -> Result<(), Invalid> {
        let mut challenges: Vec<Box<RawValue>> = self.field("challenges")?.unwrap_or_default();
        challenges[index] = merged_item(challenges[index].get(), id, patch)?;
        self.0.0.insert("challenges".into(), to_raw(&challenges));
        Ok(())
    }

    pub fn to_json(&self, seats: Option<&[Seat]>) -> String {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            fields: &'a Document,
            #[serde(skip_serializing_if = "Option::is_none")]
            seats: Option<&'a [Seat]>,
        }
        Box::<str>::from(to_raw(&Whole { fields: self, seats })).into()
    }
}

pub(super) fn to_raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("settings have text keys")
}

fn merged(old: &str, patch: &str) -> Result<Box<RawValue>, Invalid> {
    ensure_bytes("", Some(patch), limits::REQUEST_BYTES)?;
    let mut value: Value = json::parse(old)?;
    json_patch::merge(&mut value, &Value::Object(json::parse(patch)?));
    Ok(to_raw(&value))
}

/// Patches a seat or a challenge, whose id must stay.
pub(super) fn merged_item(old: &str, id: &Name, patch: &str) -> Result<Box<RawValue>, Invalid> {
    let item = merged(old, patch)?;
    ensure(Document::parse(item.get())?.field("id")?.as_ref() == Some(id), "id", "cannot change")?;
    Ok(item)
}
