//! The routes that every server role has.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use firstcome_consumer::Troubles;
use firstcome_log::Log;
use firstcome_producer::line::Line;
use metrics_exporter_prometheus::PrometheusHandle;

const READY_WITHIN: Duration = Duration::from_secs(2);

/// What a process needs in order to do its job.
#[derive(Clone)]
pub enum Readiness {
    Starting,
    /// The log alone: while the database is down, requests are still taken and answered `queued`.
    Producer(Arc<Line>),
    Consumer(Arc<dyn Log>, Troubles),
}

impl Readiness {
    async fn troubles(&self) -> Vec<String> {
        match self {
            Self::Starting => vec!["it is waiting for Kafka".into()],
            Self::Producer(line) => {
                line.placements.sync().await.err().iter().map(ToString::to_string).collect()
            }
            Self::Consumer(log, troubles) => log
                .partition_count()
                .await
                .err()
                .iter()
                .map(ToString::to_string)
                .chain(troubles.list())
                .collect(),
        }
    }
}

pub fn routes(readiness: Readiness, metrics: PrometheusHandle) -> Router {
    let ready = async move || {
        let troubles = tokio::time::timeout(READY_WITHIN, readiness.troubles()).await;
        match &troubles.unwrap_or_else(|_| vec!["Kafka does not answer".into()])[..] {
            [] => (StatusCode::OK, "ready\n".to_owned()),
            troubles => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", troubles.join("; "))),
        }
    };
    Router::new().route("/healthz", get(async || "alive\n")).route("/readyz", get(ready)).route(
        "/metrics",
        get(async move || ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render())),
    )
}
