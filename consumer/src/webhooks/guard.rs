//! Keeps webhooks off the service's own network.
//!
//! Names are judged in the resolver, on the very addresses that are then dialled, so a name that
//! changes its answer gains nothing. An address written in the URL skips the resolver, and is judged first.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a public address; start the consumer with --allow-private-webhooks to allow it")]
pub(super) struct NotPublic(IpAddr);

pub(super) struct PublicResolver;

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            addresses.iter().try_for_each(|address| check(address.ip()))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

pub(super) fn check_literal(url: &Url) -> Result<(), NotPublic> {
    match url.host() {
        Some(Host::Ipv4(address)) => check(address.into()),
        Some(Host::Ipv6(address)) => check(address.into()),
        _ => Ok(()),
    }
}

fn check(address: IpAddr) -> Result<(), NotPublic> {
    let is_public = match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    };
    if is_public { Ok(()) } else { Err(NotPublic(address)) }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    // "This network", carrier NAT, protocol assignments, benchmarking, and multicast and above.
    let is_special = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(is_special
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        // Protocol assignments with Teredo, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[test]
fn only_public_addresses_pass_however_they_are_spelled() {
    let passes = |host: &str| check_literal(&format!("http://{host}/").parse().unwrap()).is_ok();
    let refused = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.0.1 169.254.1.1
        100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1] [::ffff:127.0.0.1] [::127.0.0.1] [fe80::1] [fc00::1]
        [fd00::1] [ff02::1] [64:ff9b::10.0.0.1] [2002:7f00:1::] [2001::1]";
    for host in refused.split_whitespace() {
        assert!(!passes(host), "{host}");
    }
    for host in
        ["1.1.1.1", "172.32.0.1", "100.128.0.1", "[2606:4700::1]", "[::ffff:1.1.1.1]", "[64:ff9b::1.1.1.1]"]
    {
        assert!(passes(host), "{host}");
    }
}
