//! Reads a call's body, within limits of size, time and memory.

use std::{sync::Arc, time::Duration};

use axum::body::HttpBody;
use firstcome_api::problem::{Code, ProblemDocument};
use firstcome_rules::{Invalid, json, limits};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::{sync::Semaphore, time::timeout};

use super::{Call, Result};

/// A body gets this long, and a second more for each [`SLOWEST_BYTES_PER_SECOND`].
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_PER_SECOND: usize = 256 * 1024;
const WAIT_FOR_BUDGET: Duration = Duration::from_secs(1);
/// Bodies up to this size are bounded well enough by the number of connections.
const FREE_BYTES: usize = 2048;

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

fn busy() -> ProblemDocument {
    Code::NotAccepted.because("too many large bodies are being handled")
}

impl Call {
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
}
