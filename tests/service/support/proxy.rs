//! A loopback proxy whose link can be cut, stalled or slowed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Open,
    /// Connections are closed at once.
    Cut,
    /// Bytes wait, and connections stay.
    Stalled,
    /// Each write to the server waits this long.
    Slow(Duration),
    /// The `COMMIT` of a batch with decisions reaches MySQL, and its connection is then closed.
    LosingCommitReplies,
    /// Such a `COMMIT` waits.
    HoldingCommits,
}

pub struct Proxy {
    pub port: u16,
    link: watch::Sender<Link>,
    commits_caught: Arc<AtomicU64>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (own_port, link, commits_caught) = (
            listener.local_addr().unwrap().port(),
            watch::Sender::new(Link::Open),
            Arc::<AtomicU64>::default(),
        );
        let (state, caught) = (link.subscribe(), commits_caught.clone());
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, state.clone(), caught.clone()));
            }
        });
        Self { port: own_port, link, commits_caught, _task: AbortOnDropHandle::new(task) }
    }

    /// For MySQL, whose `COMMIT` it can see only without TLS.
    pub async fn to_database(url: &str) -> (Self, String) {
        let mut url: reqwest::Url = url.parse().unwrap();
        let proxy = Self::to(url.port().unwrap_or(3306)).await;
        url.set_port(Some(proxy.port)).unwrap();
        url.set_query(Some("ssl-mode=disabled"));
        (proxy, url.into())
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    pub fn commits_caught(&self) -> u64 {
        self.commits_caught.load(Relaxed)
    }
}

async fn relay(
    mut client: TcpStream,
    port: u16,
    mut link: watch::Receiver<Link>,
    caught: Arc<AtomicU64>,
) -> Option<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::select! {
        _ = pump(from_client, to_server, link.clone(), Some(&caught)) => None,
        _ = pump(from_server, to_client, link.clone(), None) => None,
        _ = link.wait_for(|link| *link == Link::Cut) => None,
    }
}

/// `caught` is given for the direction toward the server.
async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut link: watch::Receiver<Link>,
    caught: Option<&AtomicU64>,
) -> Option<()> {
    let (mut buffer, mut has_decisions) = (vec![0; 65_536], false);
    loop {
        let length = from.read(&mut buffer).await.ok().filter(|&length| length > 0)?;
        let has = |text: &str| buffer[..length].windows(text.len()).any(|window| window == text.as_bytes());
        has_decisions |= caught.is_some() && has("INSERT INTO ledger");
        let is_commit = has_decisions && has("COMMIT");
        has_decisions &= !is_commit;
        let now = *link.wait_for(|link| *link != Link::Stalled).await.ok()?;
        match (now, caught) {
            (Link::Slow(delay), Some(_)) => tokio::time::sleep(delay).await,
            (Link::LosingCommitReplies, Some(caught)) if is_commit => {
                caught.fetch_add(1, Relaxed);
                return to.write_all(&buffer[..length]).await.ok();
            }
            (Link::HoldingCommits, Some(caught)) if is_commit => {
                caught.fetch_add(1, Relaxed);
                link.wait_for(|link| *link != Link::HoldingCommits).await.ok()?;
            }
            _ => {}
        }
        to.write_all(&buffer[..length]).await.ok()?;
    }
}
