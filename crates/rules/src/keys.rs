//! Idempotency keys.
//!
//! Whether a key counts follows from its age and the ledger's length alone. Dropping dead keys only
//! frees memory, so it may happen at any moment without changing a decision.

use foldhash::HashMap;
use minicbor::{Decode, Encode};

use crate::{Head, Seq, Time};

pub const LIFETIME_SECONDS: u32 = 24 * 3600;
/// A refusal's key is also forgotten after this many later entries, which bounds a sold-out rush.
pub const REFUSAL_LIFETIME_ENTRIES: u64 = 10_000_000;

/// One big table would stall its partition, and need twice the memory, each time it grew.
const SHARDS: usize = 256;
const SHARD_ABOVE_KEYS: usize = 20_000;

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

    fn counts(&self, now: Head) -> bool {
        let crowded_out =
            self.seq_and_refused & 1 == 1 && now.seq.saturating_sub(self.seq()) >= REFUSAL_LIFETIME_ENTRIES;
        now.at < Time(0).plus_seconds(self.seconds).plus_seconds(LIFETIME_SECONDS) && !crowded_out
    }
}

pub(crate) struct Keys {
    shards: Vec<HashMap<[u8; 16], Answer>>,
}

impl Default for Keys {
    fn default() -> Self {
        Self { shards: vec![HashMap::default()] }
    }
}

impl Keys {
    fn shard_of(&self, hash: &[u8; 16]) -> usize {
        usize::from(hash[0]) & (self.shards.len() - 1)
    }

    /// The entry that answered this key, and whether it was for the same request.
    pub fn find(&self, key: &Key, now: Head) -> Option<(Seq, bool)> {
        let answer = self.shards[self.shard_of(&key.hash)].get(&key.hash)?;
        answer.counts(now).then_some((answer.seq(), answer.fingerprint == key.fingerprint))
    }

    pub fn insert(&mut self, used: KeyUse, now: Head) {
        if !used.answer.counts(now) {
            return;
        }
        if self.shards.len() == 1 && self.shards[0].len() > SHARD_ABOVE_KEYS {
            let unsharded = std::mem::replace(&mut self.shards, vec![HashMap::default(); SHARDS]);
            for (hash, answer) in unsharded.into_iter().flatten() {
                self.insert(KeyUse { hash, answer }, now);
            }
        }
        let index = self.shard_of(&used.hash);
        let shard = &mut self.shards[index];
        if shard.len() == shard.capacity() {
            // Rebuilt rather than pruned in place: tombstones would make the table grow without more keys.
            let live = shard.values().filter(|answer| answer.counts(now)).count();
            let mut rebuilt = HashMap::with_capacity_and_hasher(live + live / 4 + 1, Default::default());
            rebuilt.extend(shard.drain().filter(|(_, answer)| answer.counts(now)));
            *shard = rebuilt;
        }
        shard.insert(used.hash, used.answer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: u64) -> Key {
        Key { hash: u128::from(number).to_le_bytes(), fingerprint: 7 }
    }

    #[test]
    fn only_refusals_are_crowded_out() {
        let mut keys = Keys::default();
        let first = Head { seq: 1, at: Time(0) };
        keys.insert(KeyUse::new(key(1), first, true), first);
        keys.insert(KeyUse::new(key(2), first, false), first);
        let at_length = |seq| Head { seq, at: Time(0) };
        assert_eq!(keys.find(&key(1), at_length(REFUSAL_LIFETIME_ENTRIES)), Some((1, true)));
        assert_eq!(keys.find(&key(1), at_length(REFUSAL_LIFETIME_ENTRIES + 1)), None);
        assert_eq!(keys.find(&key(2), at_length(REFUSAL_LIFETIME_ENTRIES + 1)), Some((1, true)));
    }

    #[test]
    fn growing_keeps_live_keys_and_frees_dead_ones() {
        let mut keys = Keys::default();
        let per_day = 43_200;
        let head = |seq: u64| Head { seq, at: Time(seq as i64 * 2000) };
        let last = 6 * per_day;
        for seq in 1..=last {
            keys.insert(KeyUse::from_bytes(&KeyUse::new(key(seq), head(seq), false).to_bytes()), head(seq));
        }
        for seq in 1..=last {
            assert_eq!(keys.find(&key(seq), head(last)), (seq > last - per_day).then_some((seq, true)));
        }
        assert!(keys.shards.iter().map(HashMap::len).sum::<usize>() < 3 * per_day as usize);
    }
}
