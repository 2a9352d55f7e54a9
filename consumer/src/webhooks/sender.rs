//! One attempt at one event, signed by the Standard Webhooks scheme.

use std::{error::Error, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use firstcome_api::{chat::webhook_body, events::Event};
use firstcome_log::Env;
use firstcome_rules::settings::Webhook;
use firstcome_store::Store;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, header, redirect};
use sha2::Sha256;

use super::guard::{self, PublicResolver};

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Sender {
    client: Client,
    allow_private: bool,
    pub(super) store: Store,
    pub(super) env: Env,
}

pub(super) struct Failure {
    /// Without the URL, which may hold a secret.
    pub reason: String,
    pub retry_after: Duration,
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self {
            reason: causes.map(ToString::to_string).collect::<Vec<_>>().join(": "),
            retry_after: Duration::ZERO,
        }
    }
}

impl Sender {
    pub fn new(store: &Store, env: Env, allow_private: bool) -> reqwest::Result<Self> {
        // A proxy or a redirect would dial an address that the guard has not seen.
        let mut client = Client::builder().no_proxy().redirect(redirect::Policy::none());
        if !allow_private {
            client = client.dns_resolver(PublicResolver);
        }
        let client =
            client.timeout(TIMEOUT).user_agent(concat!("firstcome/", env!("CARGO_PKG_VERSION"))).build()?;
        Ok(Self { client, allow_private, store: store.separate(), env })
    }

    pub(super) async fn send(&self, webhook: &Webhook, event: &Event<'_>) -> Result<(), Failure> {
        let url = url::Url::parse(&webhook.url)?;
        if !self.allow_private {
            guard::check_literal(&url)?;
        }
        let (id, timestamp) = (event.id.to_string(), self.env.now().0 / 1000);
        let body = webhook_body(event, webhook.format);
        let mut request = self.client.post(url).header(header::CONTENT_TYPE, "application/json");
        request = request.header("webhook-id", &id).header("webhook-timestamp", timestamp);
        if let Some(key) = webhook.signing_key() {
            let mac = Hmac::<Sha256>::new_from_slice(&key)?.chain_update(format!("{id}.{timestamp}.{body}"));
            request = request.header(
                "webhook-signature",
                format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())),
            );
        }
        let request =
            webhook.headers.0.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = request.body(body).send().await.map_err(reqwest::Error::without_url)?;
        if response.status().is_success() {
            return Ok(());
        }
        let retry_after = response
            .headers()
            .get(header::RETRY_AFTER)
            .and_then(|value| parse_retry_after(value.to_str().ok()?));
        Err(Failure {
            reason: format!("the receiver answered {}", response.status()),
            retry_after: retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER),
        })
    }
}

/// Seconds, with a fraction as Discord sends them, or a date.
fn parse_retry_after(text: &str) -> Option<Duration> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(std::time::SystemTime::now()).ok(),
    }
}
