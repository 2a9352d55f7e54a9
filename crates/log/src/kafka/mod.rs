//! The log on Kafka.
//!
//! One client appends and asks for metadata. Each partition being read has a client of its own, so a
//! stalled one holds up no other and starts at the stored offset. One more is only a member of the
//! consumer group (`group`).

mod config;
mod group;
mod topics;

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use firstcome_rules::Time;
use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, RwLock};
use rdkafka::{
    Message as _, TopicPartitionList,
    consumer::{BaseConsumer, Consumer, StreamConsumer},
    error::{KafkaError, KafkaResult},
    producer::{FutureProducer, FutureRecord, Producer},
};

pub use config::KafkaConfig;
pub use topics::{MOST_PARTITIONS, SetupError};

use crate::{AppendError, Channel, Log, Membership, Message, Messages, Offset, Partition, Unavailable};
use config::Quiet;

/// Leaves room for framing under Kafka's default limit of 1 MB.
const LARGEST_MESSAGE_BYTES: usize = 900_000;
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);

pub struct KafkaLog {
    config: KafkaConfig,
    producer: RwLock<FutureProducer<Quiet>>,
    /// How many partitions the producer's metadata is known to have.
    known_partitions: AtomicU16,
    /// Offsets for the group member to commit, which only the usual lag tools read.
    applied: Arc<Mutex<BTreeMap<Partition, Offset>>>,
}

impl From<KafkaError> for Unavailable {
    fn from(error: KafkaError) -> Self {
        Self(format!("Kafka: {error}"))
    }
}

/// librdkafka's queries block the thread.
async fn blocking<T: Send + 'static>(
    query: impl FnOnce() -> KafkaResult<T> + Send + 'static,
) -> KafkaResult<T> {
    tokio::task::spawn_blocking(query).await.unwrap_or(Err(KafkaError::Canceled))
}

/// Dropping a client blocks, without a deadline when Kafka is away.
struct DropInBackground<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Drop for DropInBackground<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        std::thread::spawn(move || drop(client));
    }
}

impl KafkaLog {
    /// Connects lazily; [`Self::prepare`] is the first call that needs Kafka.
    pub fn new(config: KafkaConfig) -> Result<Self, SetupError> {
        let producer = config.producer().map_err(SetupError::from_client_config)?;
        Ok(Self { config, producer: producer.into(), known_partitions: 0.into(), applied: Arc::default() })
    }

    pub fn topic(&self) -> &str {
        &self.config.topic
    }

    /// The first offset appended later than `at`, or the end.
    pub async fn offset_after(&self, partition: Partition, at: Time) -> Result<Offset, Unavailable> {
        let end = self.extent(Channel::Requests(partition)).await?.end;
        let (consumer, mut wanted) =
            (self.config.reader::<BaseConsumer<Quiet>>()?, TopicPartitionList::new());
        wanted.add_partition_offset(self.topic(), partition.into(), rdkafka::Offset::Offset(at.0 + 1))?;
        let found = blocking(move || consumer.offsets_for_times(wanted, 5 * QUERY_TIMEOUT)).await?;
        Ok(match found.elements().first().map(|element| element.offset()) {
            Some(rdkafka::Offset::Offset(offset)) => offset,
            _ => end,
        })
    }

    /// A fatal idempotence error ends a producer for good.
    fn replace_producer_if_dead(&self) {
        let mut producer = self.producer.write();
        if let Some((code, reason)) = producer.client().fatal_error()
            && let Ok(new) = self.config.producer()
        {
            tracing::warn!(%code, reason, "replacing the Kafka producer");
            drop(DropInBackground(Some(std::mem::replace(&mut *producer, new))));
        }
    }
}

#[async_trait]
impl Log for KafkaLog {
    fn is_durable(&self) -> bool {
        true
    }

    fn largest_message_bytes(&self) -> usize {
        LARGEST_MESSAGE_BYTES
    }

    async fn partition_count(&self) -> Result<Partition, Unavailable> {
        let (producer, topic) = (self.producer.read().clone(), self.config.topic.clone());
        let metadata =
            blocking(move || producer.client().fetch_metadata(Some(&topic), QUERY_TIMEOUT)).await?;
        let count = metadata.topics().first().map_or(0, |topic| topic.partitions().len());
        let count = Partition::try_from(count).ok().filter(|&count| count > 0);
        let count = count.ok_or_else(|| Unavailable(format!("Kafka has no topic {}", self.topic())))?;
        self.known_partitions.store(count, Relaxed);
        Ok(count)
    }

    async fn append(
        &self,
        channel: Channel,
        key: Option<&[u8]>,
        bytes: Bytes,
    ) -> Result<Offset, AppendError> {
        if matches!(channel, Channel::Requests(partition) if partition >= self.known_partitions.load(Relaxed))
        {
            self.partition_count().await?;
        }
        let (topic, partition) = self.config.locate(channel);
        let record = FutureRecord { key, ..FutureRecord::to(topic).partition(partition).payload(&*bytes) };
        // Unlike `send`, this never sleeps on a full queue, where later messages could overtake.
        let enqueued = self.producer.read().send_result(record).map_err(|(error, _)| error);
        let error = match enqueued {
            Err(error) => AppendError::NotAppended(error.into()),
            Ok(delivery) => match delivery.await {
                Ok(Ok(delivered)) => return Ok(delivered.offset),
                Ok(Err((error, _))) => AppendError::Doubtful(format!("Kafka: {error}")),
                Err(_) => AppendError::Doubtful("the Kafka producer was replaced".into()),
            },
        };
        self.replace_producer_if_dead();
        Err(error)
    }

    async fn extent(&self, channel: Channel) -> Result<Range<Offset>, Unavailable> {
        let (topic, partition) = self.config.locate(channel);
        let (producer, topic) = (self.producer.read().clone(), topic.to_owned());
        let (start, end) =
            blocking(move || producer.client().fetch_watermarks(&topic, partition, QUERY_TIMEOUT)).await?;
        Ok(start..end)
    }

    fn read(&self, channel: Channel, from: Offset) -> Result<Messages, Unavailable> {
        let (topic, partition) = self.config.locate(channel);
        let (consumer, mut start) =
            (self.config.reader::<StreamConsumer<Quiet>>()?, TopicPartitionList::new());
        start.add_partition_offset(topic, partition, rdkafka::Offset::Offset(from))?;
        consumer.assign(&start)?;
        let messages = stream::unfold(DropInBackground(Some(consumer)), |consumer| async move {
            let message = consumer.0.as_ref()?.recv().await.map(|message| Message {
                offset: message.offset(),
                at: Time(message.timestamp().to_millis().unwrap_or(0)),
                bytes: Bytes::copy_from_slice(message.payload().unwrap_or_default()),
            });
            Some((message.map_err(Unavailable::from), consumer))
        });
        Ok(messages.boxed())
    }

    fn applied(&self, channel: Channel, next: Offset) {
        if let Channel::Requests(partition) = channel {
            self.applied.lock().insert(partition, next);
        }
    }

    fn join(&self) -> Result<Membership, Unavailable> {
        Ok(group::join(&self.config, self.applied.clone())?)
    }
}
