use std::time::Duration;

use reqwest::{Method, Response};
use serde_json::Value;

use super::Api;

/// An open stream of server-sent events.
pub struct Events {
    response: Response,
    unread: Vec<u8>,
    pub last_id: String,
}

impl Events {
    pub async fn open(api: &Api, path: &str) -> Self {
        let response = api.request(Method::GET, path).send().await.unwrap();
        assert_eq!(response.status(), 200);
        Self { response, unread: Vec::new(), last_id: String::new() }
    }

    /// `None` once the stream has ended.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line = String::from_utf8(self.unread.drain(..=end).collect()).unwrap();
                if let Some(id) = line.strip_prefix("id: ") {
                    self.last_id = id.trim().into();
                } else if let Some(data) = line.strip_prefix("data: ") {
                    return Some(serde_json::from_str(data).unwrap());
                }
            }
            let chunk = tokio::time::timeout(Duration::from_secs(30), self.response.chunk())
                .await
                .expect("no event came");
            self.unread.extend(chunk.ok()??);
        }
    }

    /// All messages up to and with the first for which `is_last` holds.
    pub async fn until(&mut self, is_last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut messages = Vec::new();
        while !messages.last().is_some_and(&is_last) {
            messages.push(self.next().await.expect("the stream ended"));
        }
        messages
    }

    /// The next events, without counts and positions.
    pub async fn take(&mut self, count: usize) -> Vec<Value> {
        let mut events = Vec::new();
        while events.len() < count {
            events.extend(self.until(|message| message["id"].is_string()).await.pop());
        }
        events
    }
}
