//! A request whose caller is known and allowed, with the means to read the rest of it.

use std::{str::FromStr, sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequestParts, Query, RawPathParams, Request},
    http::{HeaderMap, Uri, header},
};
use firstcome_api::{
    Role, bodies,
    problem::{Code, ProblemDocument},
};
use firstcome_rules::{Action, Invalid, Problem, ResourceId, entry::Missing, json, limits, settings::Common};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{Producer, line::Fate, mirror::View};

type Result<T> = std::result::Result<T, ProblemDocument>;

const DEFAULT_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT_SECONDS: u64 = 30;
/// A body gets this long, and a second more for each [`SLOWEST_BYTES_PER_SECOND`].
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_PER_SECOND: usize = 256 * 1024;
const WAIT_FOR_BUDGET: Duration = Duration::from_secs(1);
/// Bodies up to this size are bounded well enough by the number of connections.
const FREE_BYTES: usize = 2048;

/// Who may call a route. For users and the public, a resource's settings narrow it further.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Access {
    Public,
    User,
    Service,
    Admin,
}

impl Access {
    fn of(role: &Role) -> Self {
        match role {
            Role::Anonymous => Self::Public,
            Role::User(_) => Self::User,
            Role::Service => Self::Service,
            Role::Admin => Self::Admin,
        }
    }
}

/// Bytes of bodies being handled. Large ones have their own budget, so they cannot crowd out claims.
pub(crate) struct BodyBudget {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

impl Default for BodyBudget {
    fn default() -> Self {
        Self {
            small: Semaphore::new(32 * 1024 * 1024).into(),
            large: Semaphore::new(limits::SETTINGS_BYTES * 5 / 4).into(),
        }
    }
}

pub(crate) struct Call {
    pub producer: Arc<Producer>,
    pub role: Role,
    /// The path's resource, and the claim, seat or other part after it.
    resource: Option<ResourceId>,
    item: String,
    uri: Uri,
    headers: HeaderMap,
    /// Locked only so that a call can be shared across an await.
    body: Mutex<Body>,
    budget: Vec<OwnedSemaphorePermit>,
}

fn busy() -> ProblemDocument {
    Code::NotAccepted.because("too many large bodies are being handled")
}

impl Call {
    pub async fn begin(producer: Arc<Producer>, request: Request, access: Access) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let role =
            producer.credentials.role(parts.headers.get(header::AUTHORIZATION).map(AsRef::as_ref)).await?;
        if Access::of(&role) < access {
            return Err(role.refusal());
        }
        let (mut resource, mut item) = (None, String::new());
        let path = RawPathParams::from_request_parts(&mut parts, &())
            .await
            .map_err(|_| Invalid::new("", "the path is not UTF-8"))?;
        for (name, value) in &path {
            match name {
                "id" => resource = Some(value.parse().map_err(|why| Invalid::new("id", why))?),
                _ => value.clone_into(&mut item),
            }
        }
        if role.token().zip(resource.as_ref()).is_some_and(|(token, resource)| !token.reaches(resource)) {
            return Err(Code::Forbidden.because("the token is for another resource"));
        }
        Ok(Self {
            producer,
            role,
            resource,
            item,
            uri: parts.uri,
            headers: parts.headers,
            body: body.into(),
            budget: Vec::new(),
        })
    }

    pub fn resource(&self) -> &ResourceId {
        self.resource.as_ref().expect("the route's path has an id")
    }

    pub fn item(&self) -> &str {
        &self.item
    }

    /// What does not parse does not exist.
    pub fn item_as<T: FromStr>(&self, what: Missing) -> Result<T> {
        self.item.parse().map_err(|_| Problem::NotFound(what).into())
    }

    pub fn header(&self, name: &'static str) -> Result<Option<&str>> {
        let text = self.headers.get(name).map(|value| str::from_utf8(value.as_bytes()));
        text.transpose().map_err(|_| Invalid::new(name, "is not UTF-8").into())
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        let query = Query::try_from_uri(&self.uri).map_err(|error| {
            let cause =
                std::error::Error::source(&error).map_or_else(|| error.body_text(), ToString::to_string);
            Invalid::new("", format!("in the query, {cause}"))
        });
        Ok(query?.0)
    }

    /// `Prefer`, by RFC 7240: what is not understood is ignored.
    pub fn preferred_wait(&self) -> Option<Duration> {
        let values = self.headers.get_all("prefer").into_iter().filter_map(|value| value.to_str().ok());
        let waits =
            values.flat_map(|value| value.split([',', ';'])).filter_map(|preference| {
                match preference.split_once('=') {
                    Some((name, seconds)) if name.trim().eq_ignore_ascii_case("wait") => {
                        seconds.trim().trim_matches('"').parse().ok()
                    }
                    _ => preference.trim().eq_ignore_ascii_case("respond-async").then_some(0_u64),
                }
            });
        waits.max().map(|seconds| Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS)))
    }

    pub async fn bytes(&mut self, most: usize) -> Result<Vec<u8>> {
        let too_large =
            || Code::TooLarge.because(format!("the body is over this route's limit of {} KiB", most / 1024));
        let declared = self
            .body
            .get_mut()
            .size_hint()
            .exact()
            .map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > most) {
            return Err(too_large());
        }
        let allowed =
            BODY_TIMEOUT + Duration::from_secs((declared.unwrap_or(most) / SLOWEST_BYTES_PER_SECOND) as u64);
        let read = async {
            let mut reserved = declared.unwrap_or(0).max(FREE_BYTES);
            if reserved > FREE_BYTES {
                self.reserve(reserved, reserved).await?;
            }
            let mut bytes = Vec::with_capacity(declared.unwrap_or(0));
            while let Some(frame) = self.body.get_mut().frame().await {
                let frame = frame.map_err(|_| Invalid::new("", "the body was cut short"))?;
                let data = frame.into_data().unwrap_or_default();
                let total = bytes.len() + data.len();
                if total > most {
                    return Err(too_large());
                }
                if total > reserved {
                    self.reserve(total - reserved, total).await?;
                    reserved = total;
                }
                bytes.extend_from_slice(&data);
            }
            Ok(bytes)
        };
        timeout(allowed, read)
            .await
            .unwrap_or_else(|_| Err(Code::Timeout.because("the body came too slowly")))
    }

    /// The bytes stay reserved until the call ends.
    async fn reserve(&mut self, bytes: usize, total: usize) -> Result<()> {
        let budget = if total > limits::REQUEST_BYTES {
            &self.producer.bodies.large
        } else {
            &self.producer.bodies.small
        };
        let permit = timeout(WAIT_FOR_BUDGET, budget.clone().acquire_many_owned(bytes as u32)).await;
        let permit = permit.ok().and_then(|permit| permit.ok()).ok_or_else(busy)?;
        match self.budget.iter_mut().find(|held| Arc::ptr_eq(held.semaphore(), budget)) {
            Some(held) => held.merge(permit),
            None => self.budget.push(permit),
        }
        Ok(())
    }

    pub async fn text(&mut self, most: usize) -> Result<String> {
        let mut text = String::from_utf8(self.bytes(most).await?)
            .map_err(|_| Invalid::new("", "the body is not UTF-8"))?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(text)
    }

    /// No body is an empty object.
    pub async fn json<T: DeserializeOwned>(&mut self, most: usize) -> Result<T> {
        let text = self.text(most).await?;
        Ok(json::parse_object(if text.trim().is_empty() { "{}" } else { &text })?)
    }

    /// Reads the path's resource as it is committed, if `may` lets the caller.
    pub async fn read<T>(
        &self,
        may: fn(&Role, &Common) -> bool,
        read: impl FnOnce(View) -> Result<T>,
    ) -> Result<T> {
        self.producer.mirrors.read(self.resource(), &self.role, may, read).await
    }

    pub fn wait(&self) -> Duration {
        self.preferred_wait().unwrap_or(DEFAULT_WAIT)
    }

    /// Puts the action in line, with the call's idempotency key.
    pub async fn submit(&mut self, action: Action) -> Result<Fate> {
        let key = self
            .header("idempotency-key")?
            .map(|key| key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key));
        let request = bodies::request(&self.role, action, key)?;
        // They share the connection's read buffer, which would be allocated anew for the next request.
        let (wait, _, _) = (self.wait(), std::mem::take(&mut self.headers), std::mem::take(&mut self.uri));
        let (line, resource) = (&self.producer.line, self.resource());
        Ok(line.submit(resource, &[request], wait).await.pop().expect("each request has a fate"))
    }
}
