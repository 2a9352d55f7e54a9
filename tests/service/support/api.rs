use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use firstcome_client::Client;
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

/// Calls each producer in turn, with one credential. A path without a leading slash is under `/v1/resources/`.
#[derive(Clone)]
pub struct Api {
    pub clients: Vec<Client>,
    headers: BTreeMap<&'static str, String>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

fn full(path: &str) -> String {
    if path.starts_with('/') { path.into() } else { format!("/v1/resources/{path}") }
}

impl Api {
    /// Waits long for decisions, so that a slow machine does not turn them into `queued`.
    pub fn new(clients: Vec<Client>) -> Self {
        Self { clients, headers: [("Prefer", "wait=30".into())].into() }
    }

    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.insert(name, value.into());
        api
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        static TURN: AtomicUsize = AtomicUsize::new(0);
        let request =
            self.clients[TURN.fetch_add(1, Relaxed) % self.clients.len()].request(method, &full(path));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn send(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        let response = self.request(method, path).body(body).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = if headers["content-type"] == "text/event-stream" {
            String::new()
        } else {
            response.text().await.unwrap()
        };
        Reply { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send(Method::GET, path, "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send(Method::POST, path, body.to_string()).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        self.send(Method::PUT, path, body.to_string()).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        self.send(Method::PATCH, path, body.to_string()).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send(Method::DELETE, path, "").await
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        self.clients[0].list(&full(path)).await.unwrap()
    }

    pub async fn claim(&self, resource: &str, user: impl ToString) -> Reply {
        self.post(&format!("{resource}/claims"), json!({"user": user.to_string()})).await
    }

    /// Confirms, cancels or otherwise changes the claim in an answer.
    pub async fn step(&self, answer: &Reply, step: &str, body: Value) -> Reply {
        self.post(&format!("{}/{step}", answer.claim_path()), body).await
    }

    pub async fn flag(&self, team: impl ToString, challenge: &str, flag: &str) -> Reply {
        self.post("ctf/flags", json!({"user": team.to_string(), "challenge": challenge, "flag": flag})).await
    }

    /// The answer at a request's address.
    pub async fn follow(&self, answer: &Reply) -> Reply {
        self.get(&format!("/v1/requests/{}", answer["request_id"].as_str().unwrap())).await
    }
}

impl Reply {
    /// The reason, else the status, else a problem's code.
    pub fn outcome(&self) -> &str {
        ["reason", "status", "code"]
            .into_iter()
            .find_map(|field| self.body[field].as_str())
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn is(self, outcome: &str) -> Self {
        assert_eq!(self.outcome(), outcome, "{}", self.body);
        self
    }

    pub fn seq(&self) -> u64 {
        self["seq"].as_u64().unwrap()
    }

    pub fn claim_path(&self) -> String {
        format!("{}/claims/{}", self["resource"].as_str().unwrap(), self["claim"]["id"])
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Deref for Reply {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.body
    }
}

/// How many replies had each outcome.
pub fn tally(replies: &[Reply]) -> Value {
    let mut counts = BTreeMap::<_, u64>::new();
    replies.iter().for_each(|reply| *counts.entry(reply.outcome()).or_default() += 1);
    json!(counts)
}
