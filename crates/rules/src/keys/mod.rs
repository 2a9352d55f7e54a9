//! Idempotency keys.
//!
//! Whether a key counts follows from its age and the ledger's length alone. Dropping dead keys only
//! frees memory, so it may happen at any moment without changing a decision.

mod table;

use minicbor::{Decode, Encode};

pub(crate) use table::Keys;

use crate::{Head, Seq, Time};

pub const LIFETIME_SECONDS: u32 = 24 * 3600;
/// A refusal's key is also forgotten after this many later entries, which bounds a sold-out rush.
pub const REFUSAL_LIFETIME_ENTRIES: u64 = 10_000_000;

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Key {
    /// Of the caller's key and whose it is.
    #[cbor(n(0), with = "minicbor::bytes")] pub hash: [u8; 16],
    /// Of the request, to tell a resend from another request with the same key.
    #[n(1)] pub fingerprint: u32,
}

/// A key with the entry that answered it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeyUse {
    hash: [u8; 16],
    answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Answer {
    /// The entry's `seq`, doubled, plus 1 for a refusal.
    seq_and_refused: u64,
    fingerprint: u32,
    /// Since 1970, rounded up.
    seconds: u32,
}

impl KeyUse {
    pub const BYTES: usize = 32;

    pub(crate) fn new(key: Key, entry: Head, refused: bool) -> Self {
        let answer = Answer {
            seq_and_refused: entry.seq << 1 | u64::from(refused),
            fingerprint: key.fingerprint,
            seconds: (entry.at.0.saturating_add(999) / 1000).try_into().unwrap_or(u32::MAX),
        };
        Self { hash: key.hash, answer }
    }

    pub fn seq(&self) -> Seq {
        self.answer.seq()
    }

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let Answer { seq_and_refused, fingerprint, seconds } = self.answer;
        let packed = u128::from(seq_and_refused) << 64 | u128::from(fingerprint) << 32 | u128::from(seconds);
        let mut bytes = [0; Self::BYTES];
        bytes[..16].copy_from_slice(&self.hash);
        bytes[16..].copy_from_slice(&packed.to_be_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let halves = bytes.as_chunks::<16>().0;
        let packed = u128::from_be_bytes(halves[1]);
        let answer = Answer {
            seq_and_refused: (packed >> 64) as u64,
            fingerprint: (packed >> 32) as u32,
            seconds: packed as u32,
        };
        Self { hash: halves[0], answer }
    }
}

impl Answer {
    fn seq(&self) -> Seq {
        self.seq_and_refused >> 1
    }

    fn is_refusal(&self) -> bool {
        self.seq_and_refused & 1 == 1
    }

    fn counts(&self, now: Head) -> bool {
        let crowded_out = self.is_refusal() && now.seq.saturating_sub(self.seq()) >= REFUSAL_LIFETIME_ENTRIES;
        now.at < Time(0).plus_seconds(self.seconds).plus_seconds(LIFETIME_SECONDS) && !crowded_out
    }
}
