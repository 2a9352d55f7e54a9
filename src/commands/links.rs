use std::{io, path::PathBuf};

use anyhow::Result;
use firstcome_rules::ResourceId;
use reqwest::Method;

use super::{
    files::{download, read},
    remote::RemoteArgs,
};

#[derive(clap::Args)]
pub struct Args {
    resource: ResourceId,
    /// CSV or xlsx with a column user, email or name, and for a contest team; or one person a line
    file: PathBuf,
    /// The address at which participants reach the service [default: --url]
    #[arg(long, env = "FIRSTCOME_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// How long the links work [default: 90]
    #[arg(long, env = "FIRSTCOME_DAYS")]
    days: Option<u32>,
    #[command(flatten)]
    remote: RemoteArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let request = client.request(Method::POST, &format!("/v1/resources/{}/links", args.resource));
    let request = request
        .query(&[("base", args.public_url.as_deref().unwrap_or(client.url()))])
        .query(&[("days", args.days)]);
    download(request.body(read(&args.file)?), &mut io::stdout()).await
}
