//! What a message on the request topic holds.
//!
//! ```text
//! "fcom" | XXH3-64 of the rest | format version | kind | body
//! ```
//!
//! The first three fields are the same in every format version, so a newer record is told from foreign bytes.

use bytes::{Buf, BufMut, Bytes};
use firstcome_rules::{Request, ResourceId};
use minicbor::{Decode, Decoder, Encode};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Env, Generation, Partition, RecordId, Salt};

const MAGIC: &[u8; 4] = b"fcom";
const FORMAT_VERSION: u8 = 1;
const CHECKED_FROM: usize = 12;
const CHUNK_HEADER_BYTES: usize = 34;
/// A record with more is foreign.
const MOST_REQUESTS: usize = 10_000;

const REQUESTS: u8 = 0;
const SEAL: u8 = 1;
const CHUNK: u8 = 2;

#[derive(Debug, PartialEq)]
pub enum Record {
    /// Requests that were waiting for one partition at one moment. Each is decided by itself.
    Requests {
        id: RecordId,
        salt: Salt,
        items: Vec<Item>,
    },
    Seal(Seal),
    Chunk(Chunk),
}

#[derive(Debug, PartialEq)]
pub struct Item {
    pub resource: ResourceId,
    pub generation: Generation,
    pub request: Request,
}

/// Ends a generation: nothing of it that follows is decided.
#[rustfmt::skip]
#[derive(Debug, PartialEq, Encode, Decode)]
pub struct Seal {
    #[n(0)] pub resource: ResourceId,
    #[n(1)] pub generation: Generation,
    #[n(2)] pub next_partition: Partition,
}

/// A piece of a record that is too large for one message. It applies at its last piece, or never.
#[derive(Debug, PartialEq)]
pub struct Chunk {
    pub record: RecordId,
    pub index: u32,
    pub count: u32,
    pub bytes: Bytes,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is not a firstcome record")]
    Foreign,
    #[error("it has format version {0}, and this release reads up to {FORMAT_VERSION}")]
    Newer(u8),
}

fn begin(kind: u8) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(512);
    bytes.put_slice(MAGIC);
    bytes.put_u64(0);
    bytes.put_slice(&[FORMAT_VERSION, kind]);
    bytes
}

fn finish(mut bytes: Vec<u8>) -> Bytes {
    let checksum = xxh3_64(&bytes[CHECKED_FROM..]);
    bytes[MAGIC.len()..CHECKED_FROM].copy_from_slice(&checksum.to_be_bytes());
    bytes.into()
}

/// Builds a [`Record::Requests`].
pub struct RecordWriter {
    pub id: RecordId,
    pub salt: Salt,
    count: u16,
    bytes: Vec<u8>,
}

impl RecordWriter {
    /// A record is decided in one go, and a short one stays in the processor's cache meanwhile.
    const FULL_AT_REQUESTS: u16 = 4_000;
    const FULL_AT_BYTES: usize = 512 * 1024;

    pub fn new(env: &Env) -> Self {
        let (id, salt) = (RecordId::new(env), Salt(env.random()));
        let mut bytes = begin(REQUESTS);
        bytes.put_slice(&id.0);
        bytes.put_slice(&salt.0);
        Self { id, salt, count: 0, bytes }
    }

    pub fn push(&mut self, resource: &ResourceId, generation: Generation, request: &Request) {
        minicbor::encode((resource, generation, request), &mut self.bytes).expect("a vector takes any bytes");
        self.count += 1;
    }

    pub fn count(&self) -> u16 {
        self.count
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_full(&self) -> bool {
        self.count >= Self::FULL_AT_REQUESTS || self.bytes.len() >= Self::FULL_AT_BYTES
    }

    /// One message, or chunks to be appended in order.
    pub fn into_messages(self, largest_bytes: usize) -> Vec<Bytes> {
        let whole = finish(self.bytes);
        if whole.len() <= largest_bytes {
            return vec![whole];
        }
        let pieces = whole.chunks(largest_bytes - CHUNK_HEADER_BYTES);
        let count = pieces.len() as u32;
        let chunk = |(index, piece)| {
            let mut bytes = begin(CHUNK);
            bytes.put_slice(&self.id.0);
            bytes.put_u32(index);
            bytes.put_u32(count);
            bytes.put_slice(piece);
            finish(bytes)
        };
        (0..).zip(pieces).map(chunk).collect()
    }
}

impl Seal {
    pub fn encode(&self) -> Bytes {
        let mut bytes = begin(SEAL);
        minicbor::encode(self, &mut bytes).expect("a vector takes any bytes");
        finish(bytes)
    }
}

impl Record {
    pub fn decode(mut bytes: Bytes) -> Result<Self, DecodeError> {
        let intact =
            take(&mut bytes) == Some(*MAGIC) && take(&mut bytes) == Some(xxh3_64(&bytes).to_be_bytes());
        match take(&mut bytes).filter(|_| intact) {
            Some([FORMAT_VERSION]) => Self::decode_body(bytes).ok_or(DecodeError::Foreign),
            Some([version]) if version > FORMAT_VERSION => Err(DecodeError::Newer(version)),
            _ => Err(DecodeError::Foreign),
        }
    }

    fn decode_body(mut bytes: Bytes) -> Option<Self> {
        match take(&mut bytes)? {
            [REQUESTS] => {
                let (id, salt) = (RecordId(take(&mut bytes)?), Salt(take(&mut bytes)?));
                let (mut decoder, mut items) = (Decoder::new(&bytes), Vec::new());
                while decoder.position() < bytes.len() && items.len() <= MOST_REQUESTS {
                    let (resource, generation, request) = decoder.decode().ok()?;
                    items.push(Item { resource, generation, request });
                }
                (decoder.position() == bytes.len()).then_some(Self::Requests { id, salt, items })
            }
            [SEAL] => minicbor::decode(&bytes).ok().map(Self::Seal),
            [CHUNK] => {
                let record = RecordId(take(&mut bytes)?);
                let (index, count) = (bytes.try_get_u32().ok()?, bytes.try_get_u32().ok()?);
                (index < count).then_some(Self::Chunk(Chunk { record, index, count, bytes }))
            }
            _ => None,
        }
    }
}

fn take<const BYTES: usize>(bytes: &mut Bytes) -> Option<[u8; BYTES]> {
    let mut taken = [0; BYTES];
    bytes.try_copy_to_slice(&mut taken).ok().map(|()| taken)
}

#[cfg(test)]
mod tests {
    use firstcome_rules::{Action, Caller, Time};
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::RequestId;

    fn writer() -> RecordWriter {
        let mut writer = RecordWriter::new(&Env::simulated(1, || Time(5)));
        for claim in 0..20 {
            let request = Request { caller: Caller::Service, action: Action::Cancel { claim }, key: None };
            writer.push(&"gig".parse().unwrap(), 1, &request);
        }
        writer
    }

    fn whole() -> Bytes {
        writer().into_messages(usize::MAX).remove(0)
    }

    #[test]
    fn chunks_fit_and_join_to_the_record() {
        let mut joined = Vec::new();
        for message in writer().into_messages(100) {
            assert!(message.len() <= 100);
            let Ok(Record::Chunk(chunk)) = Record::decode(message) else { panic!("not a chunk") };
            joined.extend(chunk.bytes);
        }
        assert_eq!(joined, whole());
        assert!(matches!(Record::decode(whole()), Ok(Record::Requests { items, .. }) if items.len() == 20));
    }

    #[test]
    fn a_newer_format_is_told_from_damage() {
        let mut bytes = whole().to_vec();
        bytes[CHECKED_FROM] = 2;
        assert_eq!(Record::decode(bytes.clone().into()), Err(DecodeError::Foreign));
        assert_eq!(Record::decode(finish(bytes)), Err(DecodeError::Newer(2)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn arbitrary_bytes_are_foreign(bytes in vec(any::<u8>(), 0..200)) {
            prop_assert_eq!(Record::decode(bytes.into()), Err(DecodeError::Foreign));
        }

        #[test]
        fn an_arbitrary_body_with_a_right_checksum_is_decoded_or_foreign(edits in vec(any::<(usize, u8)>(), 1..8)) {
            let mut bytes = whole().to_vec();
            let body = &mut bytes[CHECKED_FROM + 1..];
            for (at, byte) in edits {
                body[at % body.len()] = byte;
            }
            prop_assert!(matches!(Record::decode(finish(bytes)), Ok(_) | Err(DecodeError::Foreign)));
        }

        #[test]
        fn arbitrary_text_is_no_request_id_of_ours(bytes in vec(0x2d_u8..0x7b, 30..34)) {
            let text = String::from_utf8(bytes).unwrap();
            if let Ok(id) = text.parse::<RequestId>() {
                prop_assert_eq!(id.to_string(), text);
                prop_assert!(!id.was_made_with(writer().salt));
            }
        }

        #[test]
        fn request_ids_read_back(partition: u16, record: [u8; 12], salt: [u8; 16], index: u16) {
            let id = RequestId::new(partition, RecordId(record), Salt(salt), index);
            prop_assert_eq!(id.to_string().parse(), Ok(id));
            prop_assert!(id.was_made_with(Salt(salt)));
        }
    }
}
