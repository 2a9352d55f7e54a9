//! Membership of the consumer group, on a thread of its own so that nothing can keep it from polling.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, TopicPartitionList,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance},
    error::{KafkaError, KafkaResult},
};
use tokio::sync::{oneshot, watch};

use super::{KafkaConfig, config::Quiet};
use crate::{Membership, Offset, Partition};

const POLL: Duration = Duration::from_millis(100);
const COMMIT_EVERY: Duration = Duration::from_secs(1);

struct Member {
    assigned: watch::Sender<BTreeSet<Partition>>,
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        Quiet.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Quiet.error(error, reason);
    }
}

fn partitions(list: &TopicPartitionList) -> BTreeSet<Partition> {
    list.elements().iter().filter_map(|element| element.partition().try_into().ok()).collect()
}

impl ConsumerContext for Member {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        match rebalance {
            Rebalance::Assign(gained) => {
                // The readers fetch. If pausing fails, this client only fetches in vain.
                consumer.pause(gained).ok();
                self.assigned.send_modify(|assigned| assigned.extend(partitions(gained)));
            }
            Rebalance::Revoke(lost) => {
                self.assigned.send_modify(|assigned| *assigned = &*assigned - &partitions(lost))
            }
            Rebalance::Error(_) => self.assigned.send_modify(BTreeSet::clear),
        }
    }
}

pub(super) fn join(
    config: &KafkaConfig,
    applied: Arc<Mutex<BTreeMap<Partition, Offset>>>,
) -> KafkaResult<Membership> {
    let (sender, assigned) = watch::channel(BTreeSet::new());
    let consumer: BaseConsumer<Member> = config.member().create_with_context(Member { assigned: sender })?;
    consumer.subscribe(&[&config.topic])?;
    let topic = config.topic.clone();
    let (stay, staying) = oneshot::channel::<()>();
    let (gone, going) = oneshot::channel::<()>();
    std::thread::spawn(move || {
        let mut committed = Instant::now();
        while !stay.is_closed() {
            if let Some(Err(error)) = consumer.poll(POLL) {
                tracing::debug!(%error, "consumer group");
            }
            if committed.elapsed() >= COMMIT_EVERY || stay.is_closed() {
                committed = Instant::now();
                let offsets = std::mem::take(&mut *applied.lock());
                if let Err(error) = commit(&consumer, &topic, offsets) {
                    tracing::debug!(%error, "offsets for the lag tools were not committed");
                }
            }
        }
        drop((consumer, gone));
    });
    let leave = async move {
        drop(staying);
        going.await.ok();
    };
    Ok(Membership { assigned, leave: leave.boxed() })
}

fn commit(
    consumer: &BaseConsumer<Member>,
    topic: &str,
    offsets: BTreeMap<Partition, Offset>,
) -> KafkaResult<()> {
    let mut list = TopicPartitionList::new();
    for (partition, next) in offsets {
        list.add_partition_offset(topic, partition.into(), rdkafka::Offset::Offset(next))?;
    }
    if list.count() == 0 { Ok(()) } else { consumer.commit(&list, CommitMode::Async) }
}
