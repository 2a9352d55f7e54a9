//! Turns a credential into a [`Role`].

mod jwks;
mod tokens;

use std::num::NonZeroU32;

use firstcome_api::{
    Role, UserToken,
    problem::{Code, ProblemDocument},
};
use firstcome_rules::{Name, ResourceId, Time};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use jwks::Jwks;
use tokens::{Secrets, Tickets};

pub struct AuthSettings {
    /// Lists, so that a new key can be rolled out before the old one is withdrawn.
    pub admin_keys: Vec<String>,
    pub service_keys: Vec<String>,
    /// The first signs new tokens.
    pub jwt_secrets: Vec<String>,
    pub jwks_url: Option<reqwest::Url>,
    pub jwt_issuer: Option<String>,
    pub jwt_audience: Option<String>,
    pub user_requests_per_second: NonZeroU32,
}

pub struct Credentials {
    /// As digests, so that comparing hides a key's length too.
    admin_keys: Vec<[u8; 32]>,
    service_keys: Vec<[u8; 32]>,
    secrets: Secrets,
    jwks: Option<Jwks>,
    tickets: Tickets,
    rate: NonZeroU32,
    limiter: DefaultKeyedRateLimiter<Name>,
}

fn digest(key: &String) -> [u8; 32] {
    Sha256::digest(key).into()
}

fn unauthorized(why: impl std::fmt::Display) -> ProblemDocument {
    Code::Unauthorized.because(why)
}

impl Credentials {
    pub fn new(settings: AuthSettings) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let audience = tokens::Audience { issuer: settings.jwt_issuer, audience: settings.jwt_audience };
        Ok(Self {
            admin_keys: settings.admin_keys.iter().map(digest).collect(),
            service_keys: settings.service_keys.iter().map(digest).collect(),
            jwks: settings.jwks_url.map(|url| Jwks::new(url, audience.clone())).transpose()?,
            secrets: Secrets::new(&settings.jwt_secrets, audience)?,
            tickets: Tickets::new(&settings.admin_keys)?,
            rate: settings.user_requests_per_second,
            limiter: RateLimiter::keyed(Quota::per_second(settings.user_requests_per_second)),
        })
    }

    pub(crate) async fn role(&self, authorization: Option<&[u8]>) -> Result<Role, ProblemDocument> {
        let Some(authorization) = authorization else { return Ok(Role::Anonymous) };
        let credential = match authorization.split_at_checked("Bearer ".len()) {
            Some((scheme, credential)) if scheme.eq_ignore_ascii_case(b"Bearer ") => credential.trim_ascii(),
            _ => return Err(Role::Anonymous.refusal()),
        };
        let given: [u8; 32] = Sha256::digest(credential).into();
        let is_among = |keys: &[[u8; 32]]| {
            bool::from(
                keys.iter().fold(Choice::from(0), |found, key| found | words(key).ct_eq(&words(&given))),
            )
        };
        if is_among(&self.service_keys) {
            return Ok(Role::Service);
        }
        if is_among(&self.admin_keys) {
            return Ok(Role::Admin);
        }
        let header = jsonwebtoken::decode_header(credential)
            .map_err(|_| unauthorized("this is neither a known key nor a signed JWT"))?;
        let token = match &self.jwks {
            Some(jwks) if header.alg != jsonwebtoken::Algorithm::HS256 => {
                Box::pin(jwks.verify(credential, &header)).await?
            }
            _ => self.secrets.verify(credential)?,
        };
        self.within_rate(Role::User(token))
    }

    fn within_rate(&self, role: Role) -> Result<Role, ProblemDocument> {
        match role.token() {
            Some(token) if self.limiter.check_key(&token.sub).is_err() => {
                Err(Code::RateLimited.because(format!("a user may send {} requests a second", self.rate)))
            }
            _ => Ok(role),
        }
    }

    pub(crate) fn sign_token(&self, token: &UserToken) -> Result<String, ProblemDocument> {
        self.secrets.sign(token)
    }

    pub(crate) fn sign_ticket(&self, role: &Role, resource: &ResourceId, expires_at: Time) -> String {
        self.tickets.sign(role, resource, expires_at)
    }

    pub(crate) fn role_of_ticket(
        &self,
        ticket: &str,
        resource: &ResourceId,
    ) -> Result<Role, ProblemDocument> {
        self.within_rate(self.tickets.verify(ticket, resource)?)
    }

    pub(crate) fn tidy(&self) {
        self.limiter.retain_recent();
        self.limiter.shrink_to_fit();
    }
}

/// Four comparisons instead of 32.
fn words(digest: &[u8; 32]) -> [u64; 4] {
    std::array::from_fn(|index| u64::from_ne_bytes(digest.as_chunks().0[index]))
}
