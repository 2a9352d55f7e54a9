//! The keys that one resource remembers.
//!
//! Uses are appended to queues, and only small slots are hashed. A map of whole uses would be four times
//! as large as this index, and slow to grow.

use std::{collections::VecDeque, hash::BuildHasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Key, KeyUse};
use crate::{Head, Seq};

/// One big table would stall its partition each time it grew.
const SHARDS: usize = 256;
const SHARD_ABOVE_KEYS: usize = 20_000;
const USES_PER_BLOCK: usize = 4096;

pub(crate) struct Keys {
    /// Of grants and of refusals. Within each, keys end in the order in which they came.
    queues: [Queue; 2],
    shards: Vec<HashTable<Slot>>,
    hasher: RandomState,
}

#[derive(Default)]
struct Queue {
    /// All are full but the last.
    blocks: VecDeque<Vec<KeyUse>>,
    /// The number of the first use. Numbers wrap around.
    first: u32,
}

/// Says where a key may be, which is then compared whole.
#[derive(Clone, Copy)]
struct Slot {
    /// Of the key, but its lowest bit is the queue.
    tag: u32,
    number: u32,
}

impl Queue {
    fn len(&self) -> usize {
        self.blocks.back().map_or(0, |last| (self.blocks.len() - 1) * USES_PER_BLOCK + last.len())
    }

    fn get(&self, number: u32) -> Option<&KeyUse> {
        let index = number.wrapping_sub(self.first) as usize;
        self.blocks.get(index / USES_PER_BLOCK)?.get(index % USES_PER_BLOCK)
    }

    /// Returns its number.
    fn push(&mut self, used: KeyUse) -> u32 {
        let number = self.first.wrapping_add(self.len() as u32);
        match self.blocks.back_mut() {
            Some(last) if last.len() < USES_PER_BLOCK => last.push(used),
            _ => self.blocks.push_back(vec![used]),
        }
        number
    }

    fn drop_ended(&mut self, now: Head) {
        let has_ended = |block: &mut Vec<KeyUse>| block.last().is_none_or(|last| !last.answer.counts(now));
        while let Some(block) = self.blocks.pop_front_if(has_ended) {
            self.first = self.first.wrapping_add(block.len() as u32);
        }
    }
}

impl Slot {
    fn queue(self) -> usize {
        self.tag as usize & 1
    }
}

/// The table wants 64 bits, and uses both ends.
fn spread(tag: u32) -> u64 {
    u64::from(tag >> 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Default for Keys {
    fn default() -> Self {
        Self { queues: Default::default(), shards: vec![HashTable::new()], hasher: RandomState::default() }
    }
}

impl Keys {
    fn tag_of(&self, hash: &[u8; 16]) -> u32 {
        self.hasher.hash_one(u128::from_ne_bytes(*hash)) as u32 & !1
    }

    fn shard_of(&self, tag: u32) -> usize {
        (tag >> 24) as usize & (self.shards.len() - 1)
    }

    /// The entry that answered this key, and whether it was for the same request.
    pub fn find(&self, key: &Key, now: Head) -> Option<(Seq, bool)> {
        let tag = self.tag_of(&key.hash);
        let slots =
            self.shards[self.shard_of(tag)].iter_hash(spread(tag)).filter(|slot| slot.tag & !1 == tag);
        let mut uses = slots.filter_map(|slot| self.queues[slot.queue()].get(slot.number));
        let answer = uses.find(|used| used.hash == key.hash && used.answer.counts(now))?.answer;
        Some((answer.seq(), answer.fingerprint == key.fingerprint))
    }

    /// Uses must come in order of `seq`.
    pub fn insert(&mut self, used: KeyUse, now: Head) {
        if !used.answer.counts(now) {
            return;
        }
        if self.shards.len() == 1 && self.shards[0].len() > SHARD_ABOVE_KEYS {
            let unsharded = std::mem::replace(&mut self.shards, vec![HashTable::new(); SHARDS]);
            unsharded.into_iter().flatten().for_each(|slot| self.file(slot));
        }
        let is_refusal = used.answer.is_refusal();
        if self.queues[usize::from(is_refusal)].len().is_multiple_of(USES_PER_BLOCK) {
            self.queues.iter_mut().for_each(|queue| queue.drop_ended(now));
        }
        let number = self.queues[usize::from(is_refusal)].push(used);
        self.file(Slot { tag: self.tag_of(&used.hash) | u32::from(is_refusal), number });
    }

    fn file(&mut self, slot: Slot) {
        let (index, rehash) = (self.shard_of(slot.tag), |slot: &Slot| spread(slot.tag));
        let shard = &mut self.shards[index];
        if shard.len() == shard.capacity() {
            // Rebuilt rather than pruned in place: tombstones would make the table grow without more keys.
            let kept: Vec<_> =
                shard.drain().filter(|slot| self.queues[slot.queue()].get(slot.number).is_some()).collect();
            *shard = HashTable::with_capacity(kept.len() + kept.len() / 4 + 1);
            for slot in kept {
                shard.insert_unique(rehash(&slot), slot, rehash);
            }
        }
        shard.insert_unique(rehash(&slot), slot, rehash);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Time, keys::REFUSAL_LIFETIME_ENTRIES};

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
        assert!(keys.shards.iter().map(HashTable::len).sum::<usize>() < 3 * per_day as usize);
        assert!(keys.queues[0].blocks.len() * USES_PER_BLOCK <= per_day as usize + 2 * USES_PER_BLOCK);
    }

    #[test]
    fn a_key_that_has_ended_can_be_used_again() {
        let mut keys = Keys::default();
        let [first, next_week] = [(1, 0), (2, 7 * 86_400_000)].map(|(seq, at)| Head { seq, at: Time(at) });
        keys.insert(KeyUse::new(key(1), first, false), first);
        assert_eq!(keys.find(&key(1), next_week), None);
        keys.insert(KeyUse::new(key(1), next_week, false), next_week);
        assert_eq!(keys.find(&key(1), next_week), Some((2, true)));
    }

    #[test]
    fn numbers_may_wrap_around() {
        let mut keys = Keys::default();
        keys.queues[1].first = u32::MAX - 5;
        let head = |seq| Head { seq, at: Time(0) };
        (1..10_000).for_each(|seq| keys.insert(KeyUse::new(key(seq), head(seq), true), head(seq)));
        assert!((1..10_000).all(|seq| keys.find(&key(seq), head(10_000)) == Some((seq, true))));
    }
}
