//! librdkafka's settings for each kind of client.

use rdkafka::{
    ClientConfig, ClientContext,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::ConsumerContext,
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    producer::FutureProducer,
};

use super::SetupError;
use crate::Channel;

type Properties = [(&'static str, &'static str)];

/// An operator's file may change these.
const TUNING: &Properties = &[
    ("client.id", "firstcome"),
    ("socket.nagle.disable", "true"),
    ("socket.keepalive.enable", "true"),
    ("socket.timeout.ms", "10000"),
    ("reconnect.backoff.max.ms", "1000"),
    ("enable.metrics.push", "false"),
];

/// The promises rest on what follows, so an operator's file cannot change it.
const ALL: &Properties = &[("allow.auto.create.topics", "false")];

const PRODUCER: &Properties = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    // Requests are already gathered into one record while the last is under way.
    ("linger.ms", "0"),
    ("message.timeout.ms", "5000"),
    ("request.timeout.ms", "5000"),
];

const CONSUMER: &Properties = &[("enable.auto.commit", "false"), ("enable.auto.offset.store", "false")];

const READER: &Properties = &[
    // The default would skip to the end in silence.
    ("auto.offset.reset", "error"),
    ("fetch.wait.max.ms", "2000"),
    ("fetch.error.backoff.ms", "100"),
    ("fetch.queue.backoff.ms", "5"),
    ("queued.max.messages.kbytes", "4096"),
];

const MEMBER: &Properties = &[
    // Notices a dead member in 6 s; the newer protocol takes 45.
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "6000"),
    ("heartbeat.interval.ms", "300"),
    ("auto.offset.reset", "latest"),
    ("topic.metadata.refresh.interval.ms", "1000"),
];

#[derive(Clone)]
pub struct KafkaConfig {
    pub(super) topic: String,
    pub(super) placements_topic: String,
    base: ClientConfig,
}

/// Keeps librdkafka's retries out of the log, where the callers report what matters once.
#[derive(Clone)]
pub(super) struct Quiet;

impl ClientContext for Quiet {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL) => {
                tracing::error!("Kafka: {reason}")
            }
            _ => tracing::debug!(target: "librdkafka", %error, "{reason}"),
        }
    }
}

impl ConsumerContext for Quiet {}

impl KafkaConfig {
    /// `properties` is the text of a librdkafka properties file.
    pub fn new(bootstrap_servers: &str, topic: &str, properties: &str) -> Result<Self, SetupError> {
        // Started this way, OpenSSL has no exit handler, which would free what librdkafka's threads still use.
        openssl_sys::init();
        let mut base = ClientConfig::new();
        base.extend(TUNING.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        for (number, line) in (1..).zip(properties.trim_start_matches('\u{feff}').lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let refuse =
                |why: &str| SetupError::Refused(format!("line {number} of the Kafka properties {why}"));
            let (name, value) = line.split_once('=').ok_or_else(|| refuse("is not name=value"))?;
            let (name, value) = (name.trim(), value.trim());
            let mut fixed = [ALL, PRODUCER, CONSUMER, READER, MEMBER].into_iter().flatten();
            if let Some((_, needed)) = fixed.find(|fixed| fixed.0 == name).filter(|fixed| fixed.1 != value) {
                return Err(refuse(&format!(
                    "sets {name}, which firstcome needs at {needed}; remove the line"
                )));
            }
            base.set(name, value);
        }
        base.set("bootstrap.servers", bootstrap_servers);
        Ok(Self { topic: topic.into(), placements_topic: format!("{topic}.placements"), base })
    }

    pub(super) fn locate(&self, channel: Channel) -> (&str, i32) {
        match channel {
            Channel::Requests(partition) => (&self.topic, partition.into()),
            Channel::Placements => (&self.placements_topic, 0),
        }
    }

    pub(super) fn with(&self, sets: &[&Properties]) -> ClientConfig {
        let mut config = self.base.clone();
        let properties = sets.iter().copied().flatten().chain(ALL);
        config.extend(properties.map(|&(name, value)| (name.to_owned(), value.to_owned())));
        config
    }

    pub(super) fn producer(&self) -> KafkaResult<FutureProducer<Quiet>> {
        self.with(&[PRODUCER]).create_with_context(Quiet)
    }

    /// librdkafka needs a group's name even to read without one. This group is never joined.
    pub(super) fn reader<T: FromClientConfigAndContext<Quiet>>(&self) -> KafkaResult<T> {
        self.with(&[CONSUMER, READER])
            .set("group.id", format!("{}.readers", self.topic))
            .create_with_context(Quiet)
    }

    pub(super) fn member(&self) -> ClientConfig {
        let mut config = self.with(&[CONSUMER, MEMBER]);
        config.set("group.id", &self.topic);
        config
    }
}
