//! The accept loop, with what `axum::serve` leaves out: a deep backlog, no Nagle delay, and bounds on
//! how many connections there are and how long a silent one is kept.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// An opening rush arrives faster than connections are accepted.
const BACKLOG: u32 = 65_535;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const HEADER_BYTES: usize = 16 * 1024;
const BUFFER_BYTES: usize = 64 * 1024;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    // Drops a peer that has stopped reading.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(stream).set_tcp_user_timeout(Some(HEADER_TIMEOUT))?;
    stream.set_nodelay(true)
}

/// Serves until `shutdown`, then lets the requests under way finish.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    most_connections: u32,
    shutdown: CancellationToken,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_header_size(HEADER_BYTES)
        .max_buf_size(BUFFER_BYTES);
    // Replies are small, and copying one is cheaper than a vectored write.
    http.writev(false);
    let places = Arc::new(Semaphore::new(most_connections as usize));
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let stream = match listener.accept().await.and_then(|(stream, _)| tune(&stream).map(|()| stream))
            {
                Ok(stream) => stream,
                Err(error) => {
                    tracing::warn!(%error, "a connection was not accepted");
                    sleep(Duration::from_millis(10)).await;
                    continue;
                }
            };
            let connection =
                http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
            // A token of its own, or every poll of every connection would take one lock.
            let shutdown = shutdown.child_token();
            tokio::spawn(async move {
                let mut connection = std::pin::pin!(connection);
                if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    connection.await.ok();
                }
                drop(place);
            });
        }
    };
    shutdown.run_until_cancelled(accept).await;
    drop(listener);
    timeout(DRAIN_TIMEOUT, places.acquire_many(most_connections)).await.ok();
}
