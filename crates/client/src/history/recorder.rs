//! A well-behaved client that writes down what happens to it.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use firstcome_api::problem::Code;
use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Line, Observation, Told, now_micros};
use crate::{Client, Error};

const RESEND_AFTER: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Recorder {
    sent: AtomicU64,
    resends: AtomicU64,
    histories: Mutex<BTreeMap<String, Vec<Observation>>>,
}

pub struct Sending<'a> {
    pub resource: &'a str,
    /// After the resource's path, such as `claims` or `claims/7/cancel`.
    pub route: &'a str,
    /// An addition's user must be its own.
    pub body: Value,
    pub prefer: &'a str,
    pub attempts: u32,
    /// For each attempt.
    pub timeout: Duration,
}

impl Recorder {
    /// Sends a request until it is answered, with one key, through each of `clients` in turn.
    pub async fn send(&self, clients: &[Client], sending: Sending<'_>) -> Told {
        let Sending { resource, route, mut body, prefer, attempts, timeout } = sending;
        let number = self.sent.fetch_add(1, Relaxed);
        let key = format!("{}-{number}", now_micros());
        let mark = match route {
            "claims" | "flags" => {
                body["metadata"] = json!({"mark": key});
                Some(key.clone())
            }
            _ => body["user"].as_str().map(Into::into),
        };
        let (sent, mut told) = (now_micros(), Told::NotAccepted);
        for attempt in 0..attempts {
            if attempt > 0 {
                self.resends.fetch_add(1, Relaxed);
                tokio::time::sleep(RESEND_AFTER).await;
            }
            let client = &clients[(number as usize + attempt as usize) % clients.len()];
            let request =
                client.request(Method::POST, &format!("/v1/resources/{resource}/{route}")).timeout(timeout);
            match Client::json::<Value>(
                request.header("Idempotency-Key", &key).header("Prefer", prefer).json(&body),
            )
            .await
            {
                Ok(answer) if answer["status"] == "queued" => told = Told::Queued,
                Ok(answer) => {
                    told = Line::deserialize(answer).map_or(Told::Unknown, |line| Told::Decided(line.into()))
                }
                Err(Error::Problem(problem)) if problem.code.http_status() < 500 => break,
                Err(Error::Problem(problem)) if problem.code == Code::NotAccepted => {}
                Err(Error::Transport(error)) if error.is_connect() => {}
                Err(_) => told = Told::Unknown,
            }
            if !matches!(told, Told::NotAccepted | Told::Unknown) {
                break;
            }
        }
        let observation = Observation { mark, sent, answered: now_micros(), told: told.clone() };
        self.histories.lock().entry(resource.into()).or_default().push(observation);
        told
    }

    pub fn resends(&self) -> u64 {
        self.resends.load(Relaxed)
    }

    /// Lends each resource's observations so far.
    pub fn with_histories<T>(&self, read: impl FnOnce(&BTreeMap<String, Vec<Observation>>) -> T) -> T {
        read(&self.histories.lock())
    }
}
