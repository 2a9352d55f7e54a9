//! How the organizer's commands reach a running service.

use std::path::Path;

use anyhow::{Context, Result};
use firstcome_client::Client;

use crate::data_dir;

#[derive(clap::Args)]
#[command(next_help_heading = "Service")]
pub struct RemoteArgs {
    /// The service's address
    #[arg(long, env = "FIRSTCOME_URL", default_value = "http://127.0.0.1:8080", global = true, value_parser = address)]
    url: String,
    /// [default: the one in --data-dir]
    #[arg(long, env = "FIRSTCOME_ADMIN_KEY", hide_env_values = true, global = true, value_name = "KEY")]
    admin_key: Option<String>,
    /// An embedded server's folder, to take the admin key from
    #[arg(long, env = "FIRSTCOME_DATA_DIR", default_value = data_dir::DEFAULT, global = true, value_name = "FOLDER")]
    data_dir: Box<Path>,
}

fn address(text: &str) -> Result<String> {
    let url = reqwest::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    Ok(url.context("it must start with http:// or https://")?.into())
}

impl RemoteArgs {
    pub fn client(&self) -> Result<Client> {
        let keys = match &self.admin_key {
            Some(keys) => keys.clone(),
            None => data_dir::read_secret(&self.data_dir, data_dir::ADMIN_KEY)?
                .context("give --admin-key, or set FIRSTCOME_ADMIN_KEY")?,
        };
        // The server's variable may list several.
        Ok(Client::new(&self.url).with(keys.split(',').next().unwrap_or_default().trim()))
    }
}
