//! A request whose caller is known and allowed, with the means to read the rest of it.

mod body;

use std::{str::FromStr, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{FromRequestParts, Query, RawPathParams, Request},
    http::{HeaderMap, Uri, header},
};
use firstcome_api::{
    Role, bodies,
    problem::{Code, ProblemDocument},
};
use firstcome_rules::{Action, Invalid, Problem, ResourceId, entry::Missing, settings::Common};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;

pub(crate) use body::BodyBudget;

use crate::{Producer, line::Fate, mirror::View};

type Result<T> = std::result::Result<T, ProblemDocument>;

const DEFAULT_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT_SECONDS: u64 = 30;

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
