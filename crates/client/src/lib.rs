//! The service as a client sees it.
//!
//! - [`Client`] calls the HTTP API.
//! - [`history`] records what clients were told, and holds it against the ledger.
//! - [`load`] sends many requests at little cost to the machine that it shares with the server.

pub mod history;
pub mod load;

use std::time::Duration;

use firstcome_api::{problem::ProblemDocument, views::Page};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the service did not answer")]
    Transport(#[from] reqwest::Error),
    #[error(transparent)]
    Problem(#[from] ProblemDocument),
    #[error("the reply, with status {0}, is not firstcome's; is the address right?")]
    Unexpected(u16),
    #[error("it was rejected: {0}")]
    Rejected(Value),
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    credential: Option<String>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        // Shorter than the server's 30 s, so that a request never meets a connection as it closes.
        let http = reqwest::Client::builder()
            .pool_idle_timeout(Duration::from_secs(20))
            .connect_timeout(Duration::from_secs(10));
        Self {
            http: http.build().expect("the TLS library starts"),
            url: url.trim_end_matches('/').into(),
            credential: None,
        }
    }

    /// The same connections with this key or token.
    pub fn with(&self, credential: &str) -> Self {
        Self { credential: Some(credential.into()), ..self.clone() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        match &self.credential {
            Some(credential) => request.bearer_auth(credential),
            None => request,
        }
    }

    /// Turns a problem document into an error. A rejection is an answer, and passes.
    pub async fn send(request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().await?;
        let status = response.status();
        if status.is_success() || status == reqwest::StatusCode::CONFLICT {
            return Ok(response);
        }
        Err(response.json().await.map_or(Error::Unexpected(status.as_u16()), Error::Problem))
    }

    pub async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Error> {
        let response = Self::send(request).await?;
        let status = response.status().as_u16();
        serde_json::from_slice(&response.bytes().await?).map_err(|_| Error::Unexpected(status))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        Self::json(self.request(Method::GET, path)).await
    }

    /// Hands `take` every item of a list.
    pub async fn for_each<T: DeserializeOwned>(
        &self,
        path: &str,
        mut take: impl FnMut(T),
    ) -> Result<(), Error> {
        let mut after = None::<String>;
        loop {
            let request = self
                .request(Method::GET, path)
                .query(&[("limit", Some("1000")), ("after", after.as_deref())]);
            let page: Page<T> = Self::json(request).await?;
            page.items.into_iter().for_each(&mut take);
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        self.for_each(path, |item| items.push(item)).await?;
        Ok(items)
    }

    /// Sends a request and waits for its decision, however long it is queued. A rejection is an error.
    pub async fn accepted(&self, request: RequestBuilder) -> Result<Value, Error> {
        self.until_accepted(Self::json(request.header("Prefer", "wait=30")).await?).await
    }

    pub async fn until_accepted(&self, mut answer: Value) -> Result<Value, Error> {
        while let (Some("queued"), Some(id)) = (answer["status"].as_str(), answer["request_id"].as_str()) {
            answer = Self::json(
                self.request(Method::GET, &format!("/v1/requests/{id}")).header("Prefer", "wait=30"),
            )
            .await?;
        }
        if answer["status"] == "rejected" { Err(Error::Rejected(answer)) } else { Ok(answer) }
    }
}
