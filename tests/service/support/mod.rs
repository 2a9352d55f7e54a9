mod api;
mod app;
mod crowd;
mod events;
mod proxy;

use std::time::Duration;

use firstcome_log::Env;
use firstcome_rules::Time;

pub use api::{Api, Reply, tally};
pub use app::{App, Mode};
pub use crowd::Crowd;
pub use events::Events;
pub use firstcome_testbed::{Infra, OwnServers, eventually, signal, until};
pub use futures_util::future::join_all;
pub use proxy::{Link, Proxy};
pub use reqwest::Method;
pub use serde_json::{Value, json};

/// Makes a test of each `async fn(App)` or `async fn(Mode)`, once embedded and once on Kafka and MySQL.
macro_rules! in_both_modes {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::support::{Mode, run_in};

            #[tokio::test]
            async fn embedded() {
                run_in(Mode::Embedded, super::$test).await;
            }

            #[tokio::test]
            async fn cluster() {
                run_in(Mode::Cluster, super::$test).await;
            }
        }
    )*};
}

pub async fn run_in<T: Given>(mode: Mode, test: impl AsyncFn(T)) {
    test(T::given(mode).await).await;
}

pub trait Given {
    async fn given(mode: Mode) -> Self;
}

impl Given for Mode {
    async fn given(mode: Mode) -> Self {
        mode
    }
}

impl Given for App {
    async fn given(mode: Mode) -> Self {
        Self::start(mode, &[]).await
    }
}

pub fn in_millis(millis: i64) -> Time {
    Time(Env::system().now().0 + millis)
}

pub fn time(value: &Value) -> Time {
    value.as_str().unwrap().parse().unwrap()
}

pub async fn pause(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

pub async fn pause_until(at: Time) {
    tokio::time::sleep(at.since(in_millis(-20))).await;
}

/// One field of each item.
pub fn column(items: &[Value], pointer: &str) -> Value {
    items.iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in: {}", text.as_ref());
}

/// Serves a router on a free loopback port, and returns its URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub fn in_checkout(path: &str) -> String {
    firstcome_testbed::checkout().join(path).display().to_string()
}
