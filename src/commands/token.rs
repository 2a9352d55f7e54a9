use anyhow::Result;
use firstcome_api::views::Token;
use firstcome_client::Client;
use firstcome_rules::ResourceId;
use reqwest::Method;
use serde_json::json;

use super::remote::RemoteArgs;

#[derive(clap::Args)]
pub struct Args {
    user: String,
    /// The team that the user plays for in a contest
    #[arg(long, env = "FIRSTCOME_TEAM")]
    team: Option<String>,
    /// Make the token good for this resource alone
    #[arg(long, env = "FIRSTCOME_RESOURCE")]
    resource: Option<ResourceId>,
    /// How long it lasts [default: a day]
    #[arg(long, env = "FIRSTCOME_SECONDS")]
    seconds: Option<u32>,
    #[command(flatten)]
    remote: RemoteArgs,
}

pub async fn run(Args { user, team, resource, seconds, remote }: Args) -> Result<()> {
    let body = json!({"user": user, "team": team, "resource": resource, "seconds": seconds});
    let made: Token = Client::json(remote.client()?.request(Method::POST, "/v1/tokens").json(&body)).await?;
    super::print(made.token)
}
