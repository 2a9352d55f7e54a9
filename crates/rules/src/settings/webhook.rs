use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Invalid,
    json::{List, Members, ensure, ensure_bytes, ensure_each},
    limits,
};

/// Set by the sender itself.
const RESERVED_HEADERS: [&str; 8] = [
    "connection",
    "content-length",
    "content-type",
    "host",
    "transfer-encoding",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: String,
    /// All of them by default.
    pub events: Option<List<EventType, 16>>,
    /// `whsec_` and a key in base64. Without it, deliveries are not signed.
    pub secret: Option<String>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub headers: Members<String, { limits::WEBHOOK_HEADERS }>,
    #[serde(default)]
    pub format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Discord,
    Slack,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum EventType {
    #[serde(rename = "claim.waiting")]
    ClaimWaiting,
    #[serde(rename = "claim.held")]
    ClaimHeld,
    #[serde(rename = "claim.confirmed")]
    ClaimConfirmed,
    #[serde(rename = "claim.cancelled")]
    ClaimCancelled,
    #[serde(rename = "claim.expired")]
    ClaimExpired,
    /// A claim's quantity, seats or expiry changed, but not its state.
    #[serde(rename = "claim.changed")]
    ClaimChanged,
    #[serde(rename = "solve")]
    Solve,
    #[serde(rename = "first_blood")]
    FirstBlood,
}

impl Webhook {
    pub fn wants(&self, event: EventType) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&event))
    }

    pub fn signing_key(&self) -> Option<Vec<u8>> {
        let secret = self.secret.as_deref()?;
        BASE64_STANDARD
            .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
            .ok()
            .filter(|key| !key.is_empty())
    }

    fn check(&self) -> Result<(), Invalid> {
        ensure_bytes("url", Some(&self.url), limits::URL_BYTES)?;
        let url = url::Url::parse(&self.url).map_err(|error| Invalid::new("url", error))?;
        ensure(matches!(url.scheme(), "http" | "https"), "url", "must start with http:// or https://")?;
        ensure_bytes("secret", self.secret.as_deref(), limits::NAME_BYTES)?;
        ensure(
            self.secret.is_none() || self.signing_key().is_some(),
            "secret",
            "must be whsec_ and a key in base64, as from: echo whsec_$(openssl rand -base64 24)",
        )?;
        self.headers.0.iter().try_for_each(|(name, value)| {
            let field = format!("headers.{name}");
            let is_token = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            ensure(
                is_token && (1..=limits::NAME_BYTES).contains(&name.len()),
                &field,
                "is not a header's name",
            )?;
            ensure(!RESERVED_HEADERS.contains(&&*name.to_ascii_lowercase()), &field, "is set by the sender")?;
            ensure(value.bytes().all(|byte| matches!(byte, b' '..=b'~')), &field, "must be printable ASCII")?;
            ensure_bytes(&field, Some(value), limits::URL_BYTES)
        })
    }
}

pub(super) fn check_all(webhooks: &[Webhook]) -> Result<(), Invalid> {
    let mut urls = Vec::new();
    ensure_each("webhooks", webhooks, |webhook| {
        ensure(!urls.contains(&&webhook.url), "url", "is listed twice")?;
        urls.push(&webhook.url);
        webhook.check()
    })
}
