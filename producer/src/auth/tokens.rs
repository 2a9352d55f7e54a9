//! JWTs signed with a shared secret: user tokens, and tickets for streams.

use firstcome_api::{
    Role, UserToken,
    problem::{Code, ProblemDocument},
};
use firstcome_rules::{ResourceId, Time};
use jsonwebtoken::{
    Algorithm, DecodingKey, EncodingKey, Header, Validation,
    errors::{Error, ErrorKind},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::unauthorized;

/// Who must have issued a user token, and for whom.
#[derive(Clone, Default, Serialize)]
pub(super) struct Audience {
    #[serde(rename = "iss", skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[serde(rename = "aud", skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

impl Audience {
    /// With no audience set, a token that names one is meant for someone else, and is refused.
    pub fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        (validation.leeway, validation.validate_nbf) = (0, true);
        for (claim, value, expected) in
            [("iss", &self.issuer, &mut validation.iss), ("aud", &self.audience, &mut validation.aud)]
        {
            if let Some(value) = value {
                *expected = Some([value.clone()].into());
                validation.required_spec_claims.insert(claim.into());
            }
        }
        validation
    }
}

pub(super) fn refuse(error: Error) -> ProblemDocument {
    unauthorized(match error.kind() {
        ErrorKind::ExpiredSignature => "the token has expired".into(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".into(),
        ErrorKind::InvalidAudience => "the token is for another audience".into(),
        ErrorKind::InvalidIssuer => "the token is from another issuer".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no `{claim}`"),
        ErrorKind::Json(error) => format!("the token's claims are not as needed: {error}"),
        _ => "the token is not signed with a known key".into(),
    })
}

pub(super) struct Secrets {
    signing: Option<EncodingKey>,
    verifying: Vec<DecodingKey>,
    audience: Audience,
    validation: Validation,
}

impl Secrets {
    pub fn new(secrets: &[impl AsRef<[u8]>], audience: Audience) -> Result<Self, Error> {
        Ok(Self {
            signing: secrets.first().map(|secret| EncodingKey::from_secret(secret.as_ref())).transpose()?,
            verifying: secrets
                .iter()
                .map(|secret| DecodingKey::from_secret(secret.as_ref()))
                .collect::<Result<_, _>>()?,
            validation: audience.validation(Algorithm::HS256),
            audience,
        })
    }

    pub fn sign(&self, claims: &impl Serialize) -> Result<String, ProblemDocument> {
        #[derive(Serialize)]
        struct Addressed<'a, T> {
            #[serde(flatten)]
            claims: T,
            #[serde(flatten)]
            audience: &'a Audience,
        }
        let key = self.signing.as_ref().ok_or_else(|| {
            Code::InvalidRequest.because("to make tokens, start the producer with --jwt-secret")
        })?;
        Ok(jsonwebtoken::encode(&Header::default(), &Addressed { claims, audience: &self.audience }, key)
            .expect("HMAC signs anything"))
    }

    pub fn verify(&self, token: &[u8]) -> Result<UserToken, ProblemDocument> {
        self.verify_as(token)
    }

    fn verify_as<T: DeserializeOwned>(&self, token: &[u8]) -> Result<T, ProblemDocument> {
        let mut attempts =
            self.verifying.iter().map(|key| jsonwebtoken::decode(token, key, &self.validation));
        let signed = attempts.find(|attempt| {
            !attempt.as_ref().is_err_and(|error| *error.kind() == ErrorKind::InvalidSignature)
        });
        signed
            .unwrap_or_else(|| Err(ErrorKind::InvalidSignature.into()))
            .map(|data| data.claims)
            .map_err(refuse)
    }
}

/// Signed with secrets made from the admin keys, which every producer has.
pub(super) struct Tickets(Secrets);

#[derive(Serialize, Deserialize)]
struct Ticket {
    role: Role,
    stream: ResourceId,
    exp: i64,
}

impl Tickets {
    pub fn new(admin_keys: &[String]) -> Result<Self, Error> {
        let secrets: Vec<_> =
            admin_keys.iter().map(|key| Sha256::digest(format!("stream ticket {key}"))).collect();
        Secrets::new(&secrets, Audience::default()).map(Self)
    }

    pub fn sign(&self, role: &Role, resource: &ResourceId, expires_at: Time) -> String {
        let ticket = Ticket { role: role.clone(), stream: resource.clone(), exp: expires_at.0 / 1000 };
        self.0.sign(&ticket).expect("a producer has an admin key")
    }

    pub fn verify(&self, ticket: &str, resource: &ResourceId) -> Result<Role, ProblemDocument> {
        let ticket: Ticket = self.0.verify_as(ticket.as_bytes())?;
        if ticket.stream == *resource {
            Ok(ticket.role)
        } else {
            Err(unauthorized("the ticket is for another resource"))
        }
    }
}
