//! The ledger's stored format. A sale is mostly refusals, so entries are packed, not a row each.
//!
//! ```text
//! entries:  format version | XXH3-64 | LZ4 block of CBOR entries, with its size first
//! key_uses: 32 bytes for each idempotency key that those entries used
//! ```
//!
//! The checksum covers the LZ4 block and the keys.

use firstcome_rules::{Entry, Seq, Time, keys::KeyUse};
use minicbor::Decoder;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Error, Result};

const FORMAT_VERSION: u8 = 1;
const HEADER_BYTES: usize = 9;
/// Before compression. Finding one entry decodes its whole page.
const FULL_AT_BYTES: usize = 128 * 1024;
/// LZ4 cannot pack tighter, so a larger stated size is damage and not worth allocating.
const MOST_EXPANSION: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Page {
    pub first_seq: Seq,
    pub last_at: Time,
    pub entries: Vec<u8>,
    pub key_uses: Vec<u8>,
}

fn checksum(block: &[u8], key_uses: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(block, xxh3_64(key_uses)).to_be_bytes()
}

pub(crate) fn decode_keys(bytes: &[u8]) -> impl Iterator<Item = KeyUse> {
    bytes.as_chunks().0.iter().map(KeyUse::from_bytes)
}

impl Page {
    /// Both lists are in order of `seq`.
    pub fn pack(entries: &[Entry], mut keys: &[KeyUse]) -> Vec<Self> {
        let (mut pages, mut plain, mut first) = (Vec::new(), Vec::new(), 0);
        for (index, entry) in entries.iter().enumerate() {
            minicbor::encode(entry, &mut plain).expect("a vector takes any bytes");
            if plain.len() >= FULL_AT_BYTES || index + 1 == entries.len() {
                let own;
                (own, keys) = keys.split_at(keys.partition_point(|used| used.seq() <= entry.seq));
                let key_uses = own.iter().map(|used| used.to_bytes()).collect::<Vec<_>>().into_flattened();
                pages.push(Self::seal(entries[first].seq, entry.at, &plain, key_uses));
                plain.clear();
                first = index + 1;
            }
        }
        pages
    }

    fn seal(first_seq: Seq, last_at: Time, plain: &[u8], key_uses: Vec<u8>) -> Self {
        let block = lz4_flex::block::compress_prepend_size(plain);
        let entries = [&[FORMAT_VERSION][..], &checksum(&block, &key_uses), &block].concat();
        Self { first_seq, last_at, entries, key_uses }
    }

    pub fn unpack(&self) -> Result<Vec<Entry>> {
        let damaged = |why: &str| {
            Error::Damaged(format!("the ledger page that starts at entry {} {why}", self.first_seq))
        };
        let (header, block) =
            self.entries.split_at_checked(HEADER_BYTES).ok_or_else(|| damaged("is cut short"))?;
        if header[1..] != checksum(block, &self.key_uses) {
            return Err(damaged("fails its checksum"));
        }
        if header[0] != FORMAT_VERSION {
            return Err(damaged(&format!("has format version {}, which needs a later release", header[0])));
        }
        let plausible = lz4_flex::block::uncompressed_size(block)
            .is_ok_and(|(size, _)| size <= block.len() * MOST_EXPANSION);
        let plain = plausible.then(|| lz4_flex::block::decompress_size_prepended(block).ok()).flatten();
        let plain = plain.ok_or_else(|| damaged("does not decompress"))?;

        let (mut decoder, mut entries) = (Decoder::new(&plain), Vec::<Entry>::new());
        while decoder.position() < plain.len() {
            entries.push(decoder.decode().map_err(|error| damaged(&format!("does not decode: {error}")))?);
        }
        let is_numbered =
            (0..).zip(&entries).all(|(index, entry)| entry.seq.checked_sub(self.first_seq) == Some(index));
        if !is_numbered || entries.last().is_none_or(|last| last.at != self.last_at) {
            return Err(damaged("holds other entries than its row says"));
        }
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use firstcome_rules::{Action, Caller, Decision, Reason};
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn entries(count: u64) -> Vec<Entry> {
        let entry = |seq| Entry {
            seq,
            at: Time(seq as i64),
            rules: 1,
            caller: Caller::Service,
            action: Action::Cancel { claim: seq },
            decision: Decision::Refused(Reason::WrongState.into()),
            changes: Vec::new(),
        };
        (1..=count).map(entry).collect()
    }

    #[test]
    fn entries_read_back_across_pages() {
        let pages = Page::pack(&entries(20_000), &[]);
        assert!(pages.len() > 1);
        assert_eq!(pages.iter().flat_map(|page| page.unpack().unwrap()).collect::<Vec<_>>(), entries(20_000));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_altered_byte_is_noticed(at: usize, flip in 1_u8..) {
            let mut page = Page::pack(&entries(10), &[]).remove(0);
            let length = page.entries.len();
            page.entries[at % length] ^= flip;
            prop_assert!(page.unpack().is_err());
        }

        #[test]
        fn arbitrary_bytes_are_damage_even_with_a_right_checksum(bytes in vec(any::<u8>(), 0..200)) {
            let as_entries = Page::seal(1, Time(1), &bytes, Vec::new());
            let as_block = [&[FORMAT_VERSION][..], &checksum(&bytes, &[]), &bytes].concat();
            for entries in [as_entries.entries.clone(), as_block, bytes] {
                let page = Page { entries, ..as_entries.clone() };
                prop_assert!(matches!(page.unpack(), Err(Error::Damaged(_))));
            }
        }
    }
}
