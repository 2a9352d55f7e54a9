//! Failures other than a rejection, as `application/problem+json`.

use std::fmt;

use firstcome_rules::{Invalid, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What went wrong. Stable, unlike `title` and `detail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    /// 400: the input is malformed or past a limit; `field` says where.
    InvalidRequest,
    /// 401: the credential is missing, unknown or expired.
    Unauthorized,
    /// 403: the credential may not do this.
    Forbidden,
    /// 404: there is no such thing, or the caller may not know of it.
    NotFound,
    /// 405: the path does not take this method.
    MethodNotAllowed,
    /// 408: the body did not arrive in time.
    Timeout,
    /// 412: the settings are not as `If-Match` or `If-None-Match` demands.
    PreconditionFailed,
    /// 413: the body is over its limit.
    TooLarge,
    /// 422: the idempotency key was used for another request.
    KeyReused,
    /// 429: the user token is over its rate.
    RateLimited,
    /// 503: the request is surely not in line.
    NotAccepted,
    /// 503: the request may be in line. Send it again with the same idempotency key.
    OutcomeUnknown,
    /// 503: a read failed, which says nothing about any request.
    Unavailable,
}

impl Code {
    pub fn http_status(self) -> u16 {
        self.describe().0
    }

    fn describe(self) -> (u16, &'static str) {
        match self {
            Self::InvalidRequest => (400, "Invalid request"),
            Self::Unauthorized => (401, "Not signed in"),
            Self::Forbidden => (403, "Not allowed"),
            Self::NotFound => (404, "Not found"),
            Self::MethodNotAllowed => (405, "Method not allowed"),
            Self::Timeout => (408, "Body too slow"),
            Self::PreconditionFailed => (412, "Settings have changed"),
            Self::TooLarge => (413, "Body too large"),
            Self::KeyReused => (422, "Idempotency key reused"),
            Self::RateLimited => (429, "Too many requests"),
            Self::NotAccepted => (503, "Not accepted"),
            Self::OutcomeUnknown => (503, "Outcome unknown"),
            Self::Unavailable => (503, "Unavailable"),
        }
    }

    pub fn because(self, detail: impl fmt::Display) -> ProblemDocument {
        ProblemDocument {
            title: self.describe().1.into(),
            detail: detail.to_string(),
            code: self,
            field: None,
        }
    }
}

/// It has no `status` member, so that it cannot be mistaken for an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Problem")]
#[schemars(example = Code::NotFound.because("there is no such resource"))]
pub struct ProblemDocument {
    pub title: String,
    pub detail: String,
    pub code: Code,
    /// Where the input is at fault, such as `seats[3].price`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl fmt::Display for ProblemDocument {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.title, self.detail)
    }
}

impl std::error::Error for ProblemDocument {}

impl ProblemDocument {
    /// Puts the field at fault under `parent`.
    pub fn within(self, parent: impl fmt::Display) -> Self {
        match &self.field {
            Some(field) => Self {
                detail: format!("{parent}.{}", self.detail),
                field: Some(format!("{parent}.{field}")),
                ..self
            },
            None => {
                Self { detail: format!("{parent}: {}", self.detail), field: Some(parent.to_string()), ..self }
            }
        }
    }
}

impl From<Invalid> for ProblemDocument {
    fn from(invalid: Invalid) -> Self {
        let document = Code::InvalidRequest.because(&invalid);
        Self { field: Some(invalid.field).filter(|field| !field.is_empty()), ..document }
    }
}

impl From<Problem> for ProblemDocument {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::NotFound(what) => Code::NotFound.because(format!("there is no such {what}")),
            Problem::Forbidden(why) => Code::Forbidden.because(why),
            Problem::Invalid(invalid) | Problem::InvalidSettings(invalid) => invalid.into(),
            Problem::PreconditionFailed => Code::PreconditionFailed
                .because("the settings in force are not those that the request expects; read them again"),
            Problem::KeyReused => {
                Code::KeyReused.because("this Idempotency-Key was used with another route or body")
            }
        }
    }
}
