//! Takes requests over HTTP, puts them in line, and answers from what was committed.
//!
//! - [`http`] accepts connections; `routes` is the table of routes and their handlers, from which
//!   `openapi` is made; `call` is what every handler starts with, and `reply` what it ends with.
//! - [`auth`] turns a credential into a role.
//! - [`mod@line`] appends requests and waits for their answers.
//! - `mirror` keeps copies of resources for reads, and `streams` sends their events.
//! - `files` reads and writes organizers' files, and `pages` serves `web/`.

pub mod auth;
mod call;
mod files;
pub mod http;
pub mod line;
mod mirror;
mod openapi;
mod pages;
mod partitions;
mod reply;
mod routes;
mod streams;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    http::{HeaderName, HeaderValue, Method, header},
};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower_http::cors::CorsLayer;

pub use partitions::list_partitions;

use auth::Credentials;
use line::Line;

const EXPORTS_AT_ONCE: usize = 8;

/// For work on a large body, which would hold up every request that shares its thread.
async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("the work does not panic")
}

/// What all handlers share.
pub struct Producer {
    line: Arc<Line>,
    credentials: Credentials,
    mirrors: mirror::Mirrors,
    streams: streams::Streams,
    bodies: call::BodyBudget,
    /// Each export holds a thread for as long as its client reads.
    exports: Arc<Semaphore>,
    /// Ends streams and long polls, which would hold up a graceful shutdown.
    shutdown: CancellationToken,
}

/// The reply of a producer that has not reached its log yet.
pub fn still_starting() -> axum::response::Response {
    reply::problem(&firstcome_api::problem::Code::NotAccepted.because("the service is waiting for Kafka"))
}

impl Producer {
    pub fn new(line: Arc<Line>, credentials: Credentials, shutdown: CancellationToken) -> Arc<Self> {
        let mirrors = mirror::Mirrors::new(line.store.separate());
        Arc::new(Self {
            line,
            credentials,
            mirrors,
            streams: Default::default(),
            bodies: Default::default(),
            exports: Semaphore::new(EXPORTS_AT_ONCE).into(),
            shutdown,
        })
    }

    /// Browsers may call it from `origins`, and from no other site.
    pub fn router(self: &Arc<Self>, origins: Vec<HeaderValue>) -> Router {
        let router = routes::router(self);
        if origins.is_empty() {
            return router;
        }
        let ours = ["idempotency-key", "prefer", "last-event-id"].map(HeaderName::from_static);
        let standard = [header::AUTHORIZATION, header::CONTENT_TYPE, header::IF_MATCH, header::IF_NONE_MATCH];
        let cors = CorsLayer::new()
            .allow_origin(origins)
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
            .allow_headers([&ours[..], &standard].concat())
            .expose_headers([header::LOCATION, header::RETRY_AFTER, header::ETAG])
            .max_age(Duration::from_secs(3600));
        router.layer(cors)
    }

    /// Frees what has gone idle. Call it every few seconds.
    pub fn tidy(&self) {
        self.line.tidy();
        self.mirrors.tidy();
        self.credentials.tidy();
    }
}
