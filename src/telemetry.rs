//! Logs and metrics.

use std::io::{IsTerminal, stderr};

use metrics::{counter, describe_counter, describe_gauge, describe_histogram};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogArgs {
    /// What to log, such as `debug` or `info,librdkafka=debug`
    #[arg(long, env = "FIRSTCOME_LOG", default_value = "info", value_name = "FILTER", value_parser = |text: &str| EnvFilter::try_new(text).map(|_| text.to_owned()))]
    log: String,
    /// [default: text on a terminal, else json]
    #[arg(long, env = "FIRSTCOME_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogArgs {
    /// For commands whose output is for a person.
    pub fn errors_only() -> Self {
        Self { log: "error".into(), log_format: Some(LogFormat::Text) }
    }

    pub fn start(&self) {
        let is_terminal = stderr().is_terminal();
        // rdkafka's own trace lines show a client's settings, passwords too.
        let logger = tracing_subscriber::fmt()
            .with_env_filter(format!("{},rdkafka=warn", self.log))
            .with_writer(stderr);
        if self.log_format.map_or(is_terminal, |format| format == LogFormat::Text) {
            logger.with_ansi(is_terminal).with_target(false).init();
        } else {
            logger.json().flatten_event(true).init();
        }
    }
}

pub fn start_metrics() -> anyhow::Result<PrometheusHandle> {
    let seconds = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];
    let requests = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0, 16384.0];
    let builder = PrometheusBuilder::new()
        .set_buckets(&seconds)?
        .set_buckets_for_metric(Matcher::Suffix("_requests".into()), &requests)?;
    let handle = builder.install_recorder()?;
    describe_counter!("firstcome_decisions_total", "Committed decisions, by status and reason.");
    describe_counter!("firstcome_queued_total", "Requests answered `queued`.");
    describe_counter!("firstcome_problems_total", "Problem documents sent, by code.");
    describe_counter!("firstcome_set_aside_total", "Messages in the log that were not firstcome records.");
    describe_counter!("firstcome_webhook_attempts_total", "Webhook deliveries tried, by result.");
    describe_histogram!(
        "firstcome_decision_seconds",
        "From a batch's oldest request reaching the log to its commit."
    );
    describe_histogram!("firstcome_commit_seconds", "How long a batch's transaction took.");
    describe_histogram!("firstcome_batch_requests", "Requests in a batch.");
    describe_gauge!("firstcome_partition_owned", "1 while the partition is assigned to this consumer.");
    describe_gauge!("firstcome_partition_stopped", "1 while the partition waits for an operator.");
    describe_gauge!("firstcome_partition_lag_records", "Records appended and not yet applied.");
    describe_gauge!(
        "firstcome_partition_lag_seconds",
        "How long the oldest record read and not committed has waited."
    );
    describe_gauge!("firstcome_partitions", "Partitions in the topic.");
    describe_gauge!(
        "firstcome_clock_skew_seconds",
        "This consumer's clock less the broker's, with the network's delay."
    );
    describe_gauge!("firstcome_database_up", "1 while this consumer reaches the database.");
    describe_gauge!("firstcome_log_up", "1 while this process reaches the log.");
    // A rate over a counter that has only just appeared is empty, so alerts would miss the first failure.
    for code in ["not_accepted", "outcome_unknown"] {
        counter!("firstcome_problems_total", "code" => code).increment(0);
    }
    counter!("firstcome_queued_total").increment(0);
    counter!("firstcome_webhook_attempts_total", "result" => "failed").increment(0);
    Ok(handle)
}
