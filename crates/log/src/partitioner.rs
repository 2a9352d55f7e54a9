use crate::Partition;

/// The partition that Kafka's Java client gives this key. It only places a new resource.
pub fn propose_partition(key: &str, partitions: Partition) -> Partition {
    ((murmur2(key.as_bytes()) & 0x7fff_ffff) % u32::from(partitions)) as Partition
}

fn murmur2(bytes: &[u8]) -> u32 {
    const KAFKA_SEED: u32 = 0x9747_b28c;
    let scramble = |value: u32| value.wrapping_mul(0x5bd1_e995);
    let (words, rest) = bytes.as_chunks::<4>();
    let mut hash = words.iter().fold(KAFKA_SEED ^ bytes.len() as u32, |hash, word| {
        let word = scramble(u32::from_le_bytes(*word));
        scramble(hash) ^ scramble(word ^ word >> 24)
    });
    if !rest.is_empty() {
        hash = scramble(hash ^ rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
    }
    hash = scramble(hash ^ hash >> 13);
    hash ^ hash >> 15
}

#[test]
fn the_hash_is_kafkas() {
    assert_eq!(murmur2(b"kafka"), 0xd067_cf64);
}
