//! For container images that have no HTTP client of their own.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Result, ensure};

pub use super::serve::ListenArgs as Args;

/// Loopback, for a server that listens on every address.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}

pub async fn run(args: Args) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(5)).build()?;
    let response = client.get(format!("http://{}/readyz", reachable(args.listen))).send().await?;
    let (is_ready, text) = (response.status().is_success(), response.text().await?);
    ensure!(is_ready, "{}", text.trim());
    super::print(text.trim())
}
