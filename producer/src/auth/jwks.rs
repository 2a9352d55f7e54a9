//! User tokens signed by an identity provider, whose keys may rotate.

use std::{sync::Arc, time::Duration};

use firstcome_api::{
    UserToken,
    problem::{Code, ProblemDocument},
};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, errors::ErrorKind, jwk::Jwk};
use parking_lot::RwLock;
use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use super::tokens::{Audience, refuse};

/// How long a withdrawn key is still accepted.
const REFRESH_AFTER: Duration = Duration::from_secs(300);
/// An unknown key id causes a fetch, but forged ones must not cause a flood.
const FETCH_AT_MOST_EVERY: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Jwks {
    url: reqwest::Url,
    client: reqwest::Client,
    audience: Audience,
    keys: RwLock<Option<Arc<KeySet>>>,
    tried_at: Mutex<Option<Instant>>,
}

struct KeySet {
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched_at: Instant,
}

impl KeySet {
    fn candidates<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let fits = |(id, key): &&(Option<String>, DecodingKey)| {
            (header.kid.is_none() || *id == header.kid) && key.family().algorithms().contains(&header.alg)
        };
        self.keys.iter().filter(fits).map(|(_, key)| key)
    }
}

impl Jwks {
    pub fn new(url: reqwest::Url, audience: Audience) -> reqwest::Result<Self> {
        let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).build()?;
        Ok(Self { url, client, audience, keys: RwLock::default(), tried_at: Mutex::default() })
    }

    pub async fn verify(&self, token: &[u8], header: &Header) -> Result<UserToken, ProblemDocument> {
        let known = self.keys.read().clone().filter(|set| set.candidates(header).next().is_some());
        match known {
            None => self.refresh(&mut *self.tried_at.lock().await).await,
            // One caller refreshes old keys while the others go on with them.
            Some(set) if set.fetched_at.elapsed() > REFRESH_AFTER => {
                if let Ok(mut tried_at) = self.tried_at.try_lock() {
                    self.refresh(&mut tried_at).await;
                }
            }
            Some(_) => {}
        }
        let set =
            self.keys.read().clone().ok_or_else(|| {
                Code::NotAccepted.because("the identity provider's keys could not be fetched")
            })?;
        let (validation, mut refusal) =
            (self.audience.validation(header.alg), ErrorKind::InvalidSignature.into());
        for key in set.candidates(header) {
            match jsonwebtoken::decode(token, key, &validation) {
                Ok(data) => return Ok(data.claims),
                Err(error) if *error.kind() == ErrorKind::InvalidSignature => {}
                Err(error) => refusal = error,
            }
        }
        Err(refuse(refusal))
    }

    async fn refresh(&self, tried_at: &mut Option<Instant>) {
        if tried_at.is_some_and(|at| at.elapsed() < FETCH_AT_MOST_EVERY) {
            return;
        }
        match self.fetch().await {
            Ok(set) => *self.keys.write() = Some(set.into()),
            Err(error) => tracing::warn!(error = %error.without_url(), "the JWKS was not fetched"),
        }
        *tried_at = Some(Instant::now());
    }

    async fn fetch(&self) -> reqwest::Result<KeySet> {
        #[derive(Deserialize)]
        struct Published {
            keys: Vec<serde_json::Value>,
        }
        let published: Published =
            self.client.get(self.url.clone()).send().await?.error_for_status()?.json().await?;
        // A key of an unknown kind must not spoil the rest, and a published secret is no secret.
        let keys = published.keys.into_iter().filter_map(|key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            Some((jwk.common.key_id, key))
        });
        Ok(KeySet { keys: keys.collect(), fetched_at: Instant::now() })
    }
}
