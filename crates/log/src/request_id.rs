use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use firstcome_rules::Time;
use minicbor::{Decode, Encode};
use serde::{Serialize, Serializer};
use siphasher::sip::SipHasher13;
use subtle::ConstantTimeEq;

use crate::{Env, Partition};

/// Names a record without its offset, which a delivery report can get wrong. It starts with the time,
/// so stored outcomes are appended in order and pruned by range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId(pub [u8; 12]);

impl RecordId {
    pub fn new(env: &Env) -> Self {
        let mut id = Self::first_at(env.now());
        id.0[6..].copy_from_slice(&env.random::<6>());
        id
    }

    pub fn first_at(at: Time) -> Self {
        let mut bytes = [0; 12];
        bytes[..6].copy_from_slice(&at.0.max(0).to_be_bytes()[2..]);
        Self(bytes)
    }

    /// On its producer's clock.
    pub fn made_at(&self) -> Time {
        Time(self.0[..6].iter().fold(0, |millis, &byte| millis << 8 | i64::from(byte)))
    }
}

/// A record's secret, without which its requests' ids cannot be made from one another.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(transparent)]
pub struct Salt(#[cbor(n(0), with = "minicbor::bytes")] pub [u8; 16]);

/// A request's address: opaque and unguessable for clients, and found without a scan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RequestId {
    pub partition: Partition,
    pub record: RecordId,
    pub index: u16,
    tag: [u8; 8],
}

impl RequestId {
    pub fn new(partition: Partition, record: RecordId, salt: Salt, index: u16) -> Self {
        let tag = SipHasher13::new_with_key(&salt.0).hash(&index.to_be_bytes()).to_be_bytes();
        Self { partition, record, index, tag }
    }

    pub fn was_made_with(&self, salt: Salt) -> bool {
        self.tag.ct_eq(&Self::new(self.partition, self.record, salt, self.index).tag).into()
    }

    fn with_text<T>(&self, take: impl FnOnce(&str) -> T) -> T {
        let mut bytes = [0; 24];
        bytes[..8].copy_from_slice(&self.tag);
        bytes[8..20].copy_from_slice(&self.record.0);
        bytes[20..22].copy_from_slice(&self.partition.to_be_bytes());
        bytes[22..].copy_from_slice(&self.index.to_be_bytes());
        let mut text = [0; 32];
        BASE64_URL_SAFE_NO_PAD.encode_slice(bytes, &mut text).expect("24 bytes make 32 characters");
        take(str::from_utf8(&text).expect("base64 is ASCII"))
    }
}

impl FromStr for RequestId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(drop)?;
        let (tag, rest) = bytes.split_first_chunk().ok_or(())?;
        let Some((record, &[p0, p1, i0, i1])) = rest.split_first_chunk() else { return Err(()) };
        let (partition, index) = (Partition::from_be_bytes([p0, p1]), u16::from_be_bytes([i0, i1]));
        Ok(Self { partition, record: RecordId(*record), index, tag: *tag })
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.with_text(|text| formatter.write_str(text))
    }
}

impl Serialize for RequestId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }
}
