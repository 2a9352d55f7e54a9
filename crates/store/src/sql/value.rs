//! Values as both databases take and give them.

use compact_str::CompactString;
use firstcome_log::RecordId;
use firstcome_rules::{Name, ResourceId, Time, sale::ClaimState, settings::Kind};

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null,
    Integer(i64),
    Text(CompactString),
    Bytes(Vec<u8>),
}

pub trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

/// A result row, read from left to right.
pub struct Row(pub(crate) std::vec::IntoIter<Value>);

impl Row {
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        let wrong =
            || Error::Damaged(format!("a column does not hold a valid {}", std::any::type_name::<T>()));
        self.0.next().and_then(T::from_value).ok_or_else(wrong)
    }

    pub fn rest(&self) -> &[Value] {
        self.0.as_slice()
    }
}

impl FromIterator<Value> for Row {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Self(Vec::from_iter(values).into_iter())
    }
}

impl Value {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 8,
        }
    }
}

macro_rules! convert {
    ($($type:ty: $variant:ident, $to:expr, $from:expr;)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                let to: fn($type) -> _ = $to;
                Self::$variant(to(value))
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                let Value::$variant(inner) = value else { return None };
                apply(inner, $from)
            }
        }
    )*};
}

/// Lets the closures above infer their argument's type.
fn apply<T, U>(value: T, function: impl FnOnce(T) -> U) -> U {
    function(value)
}

convert! {
    i64: Integer, |number| number, Some;
    u64: Integer, |number| number.try_into().unwrap_or(i64::MAX), |number| number.try_into().ok();
    u32: Integer, i64::from, |number| number.try_into().ok();
    u16: Integer, i64::from, |number| number.try_into().ok();
    bool: Integer, i64::from, |number| (0..=1).contains(&number).then_some(number == 1);
    Time: Integer, |time| time.0, |number| Some(Time(number));
    String: Text, CompactString::from, |text| Some(text.into());
    ClaimState: Text, |state| CompactString::const_new(state.into()), |text| text.parse().ok();
    Kind: Text, |kind| kind.to_string().into(), |text| text.parse().ok();
    Vec<u8>: Bytes, |bytes| bytes, Some;
    RecordId: Bytes, |id| id.0.to_vec(), |bytes| bytes.try_into().ok().map(RecordId);
}

macro_rules! convert_text {
    ($($type:ty),*) => {$(
        impl From<&$type> for Value {
            fn from(text: &$type) -> Self {
                Self::from(&**text)
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                let Value::Text(text) = value else { return None };
                text.parse().ok()
            }
        }
    )*};
}

convert_text!(Name, ResourceId);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}
