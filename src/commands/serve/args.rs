//! The flags of the server roles.

use std::{net::SocketAddr, num::NonZeroU32};

use anyhow::{Result, anyhow, ensure};
use axum::http::HeaderValue;
use firstcome_log::{Partition, kafka::MOST_PARTITIONS};
use firstcome_producer::auth::{AuthSettings, Credentials};

use crate::{backend::ClusterArgs, telemetry::LogArgs};

#[derive(clap::Args)]
pub struct ListenArgs {
    /// The address to serve HTTP on
    #[arg(long, env = "FIRSTCOME_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDRESS", value_parser = resolve)]
    pub listen: SocketAddr,
}

fn resolve(text: &str) -> std::io::Result<SocketAddr> {
    std::net::ToSocketAddrs::to_socket_addrs(text)?
        .next()
        .ok_or_else(|| std::io::Error::other("it has no address"))
}

#[derive(clap::Args)]
pub struct ServerArgs {
    #[command(flatten)]
    pub address: ListenArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// How many partitions a new topic gets
    #[arg(long, env = "FIRSTCOME_PARTITIONS", default_value_t = 4, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_PARTITIONS)))]
    pub partitions: Partition,
    #[command(flatten)]
    pub logging: LogArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Credentials")]
pub struct ProducerArgs {
    /// May do everything. Embedded mode makes one if none is given
    #[arg(
        long,
        env = "FIRSTCOME_ADMIN_KEY",
        hide_env_values = true,
        value_delimiter = ',',
        value_name = "KEY,..."
    )]
    pub admin_key: Vec<String>,
    /// For your back end: sends requests for any user, and reads claims
    #[arg(
        long,
        env = "FIRSTCOME_SERVICE_KEY",
        hide_env_values = true,
        value_delimiter = ',',
        value_name = "KEY,..."
    )]
    pub service_key: Vec<String>,
    /// Verifies HS256 user tokens; the first also signs them
    #[arg(
        long,
        env = "FIRSTCOME_JWT_SECRET",
        hide_env_values = true,
        value_delimiter = ',',
        value_name = "SECRET,..."
    )]
    pub jwt_secret: Vec<String>,
    /// Where an identity provider publishes the keys of its user tokens
    #[arg(long, env = "FIRSTCOME_JWKS_URL", value_name = "URL", requires_all = ["jwt_issuer", "jwt_audience"])]
    jwks_url: Option<reqwest::Url>,
    /// The `iss` that user tokens must have
    #[arg(long, env = "FIRSTCOME_JWT_ISSUER", value_name = "ISSUER")]
    jwt_issuer: Option<String>,
    /// The `aud` that user tokens must have
    #[arg(long, env = "FIRSTCOME_JWT_AUDIENCE", value_name = "AUDIENCE")]
    jwt_audience: Option<String>,
    /// Requests a second for one user's tokens, on each producer
    #[arg(long, env = "FIRSTCOME_USER_RATE", default_value = "20", value_name = "N")]
    user_rate: NonZeroU32,
    /// Sites whose pages may call the API, such as https://tickets.example.com
    #[arg(long, env = "FIRSTCOME_ALLOW_ORIGIN", value_delimiter = ',', value_name = "ORIGIN,...", value_parser = origin)]
    pub allow_origin: Vec<HeaderValue>,
}

/// As a browser spells it, whatever the letter case or final slash.
fn origin(text: &str) -> Result<HeaderValue> {
    let url =
        reqwest::Url::parse(text.trim()).ok().filter(|url| url.origin().is_tuple() && url.path() == "/");
    Ok(url
        .ok_or_else(|| anyhow!("it must be a scheme and a host, such as https://tickets.example.com"))?
        .origin()
        .ascii_serialization()
        .parse()?)
}

impl ProducerArgs {
    /// An unset variable in a deployment's template becomes an empty key, which must open nothing.
    pub fn drop_blank_keys(&mut self) {
        for keys in [&mut self.admin_key, &mut self.service_key, &mut self.jwt_secret] {
            *keys = keys.iter().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()).collect();
        }
    }

    pub fn credentials(&self) -> Result<Credentials> {
        ensure!(
            !self.admin_key.is_empty(),
            "a producer on Kafka needs --admin-key; make one with: openssl rand -hex 24"
        );
        ensure!(
            !self.service_key.iter().any(|key| self.admin_key.contains(key)),
            "a --service-key is also an --admin-key"
        );
        let settings = AuthSettings {
            admin_keys: self.admin_key.clone(),
            service_keys: self.service_key.clone(),
            jwt_secrets: self.jwt_secret.clone(),
            jwks_url: self.jwks_url.clone(),
            jwt_issuer: self.jwt_issuer.clone(),
            jwt_audience: self.jwt_audience.clone(),
            user_requests_per_second: self.user_rate,
        };
        Credentials::new(settings).map_err(|error| anyhow!("the token settings cannot be used: {error}"))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Webhooks")]
pub struct ConsumerArgs {
    /// Let webhooks reach loopback, private and link-local addresses
    #[arg(long, env = "FIRSTCOME_ALLOW_PRIVATE_WEBHOOKS", value_parser = clap::builder::BoolishValueParser::new())]
    pub allow_private_webhooks: bool,
}
