//! Creates, checks and grows the two topics.

use std::time::Duration;

use rdkafka::{
    admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication},
    error::{KafkaError, RDKafkaErrorCode},
    metadata::Metadata,
    producer::Producer,
};

use super::{KafkaLog, blocking, config::Quiet};
use crate::{Log, Partition, Unavailable};

pub const MOST_PARTITIONS: Partition = 1024;
const TIMEOUT: Duration = Duration::from_secs(10);
const RETENTION_MS: &str = "2592000000";
const MESSAGE_BYTES: u64 = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// Worth trying again.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error("{0}")]
    Refused(String),
}

impl From<KafkaError> for SetupError {
    fn from(error: KafkaError) -> Self {
        Self::Unavailable(error.into())
    }
}

impl SetupError {
    /// librdkafka's own message would repeat the value, which may be a password.
    pub(super) fn from_client_config(error: KafkaError) -> Self {
        Self::Refused(match error {
            KafkaError::ClientConfig(_, _, name, _) => {
                format!("librdkafka does not know the property {name}, or its value")
            }
            error => error.to_string(),
        })
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

impl KafkaLog {
    /// Creates the topics that are missing, if `partitions` is given, and refuses settings that would
    /// break a promise. Returns the cluster's id.
    pub async fn prepare(&self, partitions: Option<Partition>) -> Result<String, SetupError> {
        let admin = self.admin()?;
        let requests = [("cleanup.policy", "delete"), ("message.timestamp.type", "LogAppendTime")];
        let placements = [("cleanup.policy", "compact")];
        for (topic, needed, partitions, tuning) in [
            (&self.config.topic, &requests[..], partitions, ("retention.ms", RETENTION_MS)),
            // Small segments let compaction drop old syncs, which every producer reads at its start.
            (
                &self.config.placements_topic,
                &placements[..],
                partitions.and(Some(1)),
                ("segment.bytes", "4194304"),
            ),
        ] {
            let metadata = self.metadata(topic).await?;
            if replicas(&metadata).is_none() {
                let partitions =
                    partitions.ok_or_else(|| SetupError::Refused(format!("Kafka has no topic {topic}")))?;
                create(&admin, topic, partitions, metadata.brokers().len(), &[needed, &[tuning]].concat())
                    .await?;
            }
            self.check(&admin, topic, needed).await?;
        }
        let producer = self.producer.read().clone();
        let id = blocking(move || Ok(producer.client().fetch_cluster_id(TIMEOUT))).await?;
        Ok(id.ok_or_else(|| Unavailable("Kafka did not give its cluster id".into()))?)
    }

    pub async fn grow(&self, partitions: Partition) -> Result<(), SetupError> {
        let current = self.partition_count().await?;
        if partitions < current {
            return Err(SetupError::Refused(format!(
                "the topic has {current} partitions, and Kafka cannot shrink a topic"
            )));
        }
        if partitions > current {
            let order = NewPartitions::new(self.topic(), partitions.into());
            if let Some(Err((_, code))) = self.admin()?.create_partitions([&order], &options()).await?.pop() {
                return Err(SetupError::Refused(format!("Kafka did not add the partitions: {code}")));
            }
        }
        Ok(())
    }

    fn admin(&self) -> Result<AdminClient<Quiet>, SetupError> {
        self.config.with(&[]).create_with_context(Quiet).map_err(SetupError::from_client_config)
    }

    async fn metadata(&self, topic: &str) -> Result<Metadata, KafkaError> {
        let (producer, topic) = (self.producer.read().clone(), topic.to_owned());
        blocking(move || producer.client().fetch_metadata(Some(&topic), TIMEOUT / 2)).await
    }

    async fn check(
        &self,
        admin: &AdminClient<Quiet>,
        topic: &str,
        needed: &[(&str, &str)],
    ) -> Result<(), SetupError> {
        let not_yet = || Unavailable(format!("Kafka does not show topic {topic} yet"));
        let metadata = self.metadata(topic).await?;
        let replicas = replicas(&metadata).ok_or_else(not_yet)?;
        if topic == self.config.placements_topic && metadata.topics()[0].partitions().len() > 1 {
            return Err(SetupError::Refused(format!(
                "topic {topic} must have one partition; choose another --topic"
            )));
        }
        let described = admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options()).await?.pop();
        let settings = described
            .and_then(Result::ok)
            .filter(|settings| !settings.entries.is_empty())
            .ok_or_else(not_yet)?;
        let value = |name| settings.get(name).and_then(|entry| entry.value.as_deref()).unwrap_or_default();
        let number = |name| value(name).parse::<u64>().unwrap_or(0);

        let mut wrong: Vec<_> = (needed.iter().chain(&[("unclean.leader.election.enable", "false")]))
            .filter(|(name, needed)| value(name) != *needed)
            .map(|(name, needed)| format!("{name}={needed}"))
            .collect();
        let is_replicated = replicas > 1 && number("min.insync.replicas") > 1;
        if !is_replicated && number("flush.messages") != 1 {
            wrong.push(if replicas > 2 { "min.insync.replicas=2" } else { "flush.messages=1" }.into());
        }
        if number("max.message.bytes") < MESSAGE_BYTES {
            wrong.push(format!("max.message.bytes={MESSAGE_BYTES}"));
        }
        if wrong.is_empty() {
            return Ok(());
        }
        Err(SetupError::Refused(format!(
            "topic {topic} could lose requests or judge them by the wrong clock. Mend it with: \
             kafka-configs --bootstrap-server BROKER --alter --topic {topic} --add-config {}",
            wrong.join(",")
        )))
    }
}

/// The fewest that a partition has; `None` if the topic does not exist.
fn replicas(metadata: &Metadata) -> Option<usize> {
    metadata.topics().first()?.partitions().iter().map(|partition| partition.replicas().len()).min()
}

async fn create(
    admin: &AdminClient<Quiet>,
    topic: &str,
    partitions: Partition,
    brokers: usize,
    settings: &[(&str, &str)],
) -> Result<(), SetupError> {
    // Kafka does not sync to disk by default, so without a majority of copies it is told to.
    let durability = if brokers >= 3 { ("min.insync.replicas", "2") } else { ("flush.messages", "1") };
    let mut new = NewTopic::new(topic, partitions.into(), TopicReplication::Fixed(brokers.min(3) as i32));
    new.config = [settings, &[durability, ("unclean.leader.election.enable", "false")]].concat();
    match admin.create_topics([&new], &options()).await?.pop() {
        Some(Err((_, RDKafkaErrorCode::RequestTimedOut))) => {
            Err(Unavailable("Kafka is slow to create a topic".into()).into())
        }
        Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => {
            Err(SetupError::Refused(format!("Kafka did not create topic {topic}: {code}")))
        }
        _ => Ok(()),
    }
}
