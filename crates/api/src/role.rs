use firstcome_rules::{Action, Caller, Entry, Name, ResourceId, settings::Common};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::problem::{Code, ProblemDocument};

/// Who is calling, as their credential proves it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    Service,
    User(UserToken),
    Anonymous,
}

/// The claims of a user's JWT.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserToken {
    pub sub: Name,
    /// Seconds since 1970.
    pub exp: u64,
    pub team: Option<Name>,
    /// Confines the token to one resource.
    pub resource: Option<ResourceId>,
}

impl UserToken {
    pub fn team(&self) -> &Name {
        self.team.as_ref().unwrap_or(&self.sub)
    }

    pub fn reaches(&self, resource: &ResourceId) -> bool {
        self.resource.as_ref().is_none_or(|only| only == resource)
    }
}

impl Role {
    pub fn is_admin(&self) -> bool {
        *self == Self::Admin
    }

    /// The organizer's own keys, which may know about every user.
    pub fn is_staff(&self) -> bool {
        matches!(self, Self::Admin | Self::Service)
    }

    pub fn token(&self) -> Option<&UserToken> {
        match self {
            Self::User(token) => Some(token),
            _ => None,
        }
    }

    pub fn caller(&self) -> Result<Caller, ProblemDocument> {
        match self {
            Self::Admin => Ok(Caller::Admin),
            Self::Service => Ok(Caller::Service),
            Self::User(token) => Ok(Caller::User(token.sub.clone())),
            Self::Anonymous => Err(self.refusal()),
        }
    }

    /// Whether it may read claims of a resource with these settings: all of them, or its own.
    pub fn may_read_claims(&self, settings: &Common) -> bool {
        self.is_staff() || self.token().is_some() && settings.open_to_users
    }

    /// Whether it may read availability, challenges and the scoreboard.
    pub fn may_read_overview(&self, settings: &Common) -> bool {
        settings.public || self.may_read_claims(settings)
    }

    pub fn may_know_about(&self, user: &Name) -> bool {
        self.is_staff() || self.token().is_some_and(|token| token.sub == *user)
    }

    /// Whether it may read this entry's answer, given the request's id.
    pub fn may_read_answer(&self, entry: &Entry) -> bool {
        let is_admins = matches!(entry.action, Action::Revoke { .. } | Action::Announce { .. });
        self.is_admin() || !is_admins && entry.user().is_some_and(|user| self.may_know_about(user))
    }

    /// The reply when it may not do something.
    pub fn refusal(&self) -> ProblemDocument {
        match self {
            Self::Anonymous => Code::Unauthorized.because("send a key or token as: Authorization: Bearer …"),
            Self::User(_) => Code::Forbidden.because("a user token may not do this here"),
            _ => Code::Forbidden.because("this needs the admin key"),
        }
    }
}
