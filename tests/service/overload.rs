//! More than the service can take. Memory is capped, so a process whose memory grew would die.

use std::time::Duration;

use firstcome_testbed::ADMIN_KEY;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

in_both_modes!(slow_connections_and_largest_bodies, far_more_requests_than_the_store_takes);

const MEMORY_MIB: u64 = 768;

/// The limit counts address space that the allocator and threads only reserve, so it is looser than the
/// bound that `assert_bounded` puts on memory really used.
fn capped(mode: Mode) -> App {
    let mut app = App::new(mode);
    app.wrapper = vec!["prlimit".into(), format!("--data={}", (4 * MEMORY_MIB) << 20)];
    app
}

async fn assert_bounded_and_serving(app: &App) {
    for server in app.servers() {
        let peak = server.memory_mib("VmHWM");
        assert!(peak < MEMORY_MIB as f64, "{peak} MiB");
    }
    until("it serves again", async || app.service().claim("gig", "last").await.status < 500).await;
    app.until_caught_up().await;
    app.verify().await;
}

async fn connect(app: &App, first_bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(app.producers[0].address).await.unwrap();
    stream.write_all(first_bytes.as_bytes()).await.unwrap();
    stream
}

/// Declares `length` bytes, sends `body` as far as the server takes it, and returns the status.
async fn upload(app: &App, call: &str, length: usize, body: &[u8]) -> u16 {
    let head = format!(
        "{call} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {ADMIN_KEY}\r\nprefer: wait=30\r\ncontent-length: {length}\r\n\r\n"
    );
    let (mut stream, mut reply) = (connect(app, &head).await, [0; 12]);
    let (mut reading, mut writing) = stream.split();
    let send = async {
        writing.write_all(body).await.ok();
        std::future::pending().await
    };
    tokio::select! {
        read = reading.read_exact(&mut reply) => read.unwrap(),
        never = send => never,
    };
    String::from_utf8_lossy(&reply[9..]).parse().unwrap()
}

async fn slow_connections_and_largest_bodies(mode: Mode) {
    const LARGEST: usize = 32 << 20;
    // Two of these at once would need more open files than a process may have.
    static ALONE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _alone = ALONE.lock().await;
    let mut app = capped(mode);
    app.start_usual_roles().await;
    app.create("gig", json!({"capacity": 9})).await;
    let half_a_body = format!(
        "POST /v1/resources/gig/claims HTTP/1.1\r\nauthorization: Bearer {ADMIN_KEY}\r\ncontent-length: 2000\r\n\r\n{{"
    );
    let mut slow = Vec::new();
    for first_bytes in
        ["", "POST /v1/resources/gig/claims HTTP/1.1\r\nhost", &half_a_body].into_iter().cycle().take(10_000)
    {
        slow.push(connect(&app, first_bytes).await);
    }
    app.service().claim("gig", "ann").await.is("accepted");

    assert_eq!(upload(&app, "PUT /v1/resources/big", LARGEST + 1, b"").await, 413);
    assert_eq!(upload(&app, "POST /v1/resources/gig/batch", LARGEST + 1, b"").await, 413);
    let seats: Value = (0..100_000).map(|seat| json!({"id": format!("{seat:0250}")})).collect();
    let mut body = json!({"kind": "seats", "seats": seats}).to_string().into_bytes();
    body.resize(LARGEST, b' ');
    let uploads = join_all((0..40).map(|_| upload(&app, "PUT /v1/resources/big", LARGEST, &body)));
    let service = app.service();
    let (statuses, meanwhile) = tokio::join!(uploads, service.claim("gig", "bob"));
    assert!(
        statuses.contains(&200)
            && statuses.contains(&503)
            && statuses.iter().all(|status| [200, 503].contains(status)),
        "{statuses:?}"
    );
    meanwhile.is("accepted");

    let mut reply = String::new();
    slow[2].read_to_string(&mut reply).await.unwrap();
    assert_contains(reply, "408 Request Timeout");
    assert_bounded_and_serving(&app).await;
}

async fn far_more_requests_than_the_store_takes(mode: Mode) {
    let mut app = capped(mode);
    let mut throttle = None;
    if mode == Mode::Cluster {
        let (proxy, url) = Proxy::to_database(&Infra::shared().database_url(&app.name)).await;
        app.set("database", &url);
        throttle = Some(proxy);
    }
    app.start_usual_roles().await;
    app.create("gig", json!({"capacity": 100})).await;
    // MySQL is slowed by its link, and SQLite by another writer that keeps its lock.
    throttle.iter().for_each(|proxy| proxy.set(Link::Slow(Duration::from_millis(400))));
    let rival = (mode == Mode::Embedded)
        .then(|| rusqlite::Connection::open(app.path("firstcome-data/firstcome.db")).unwrap());
    rival.iter().for_each(|rival| rival.execute_batch("BEGIN IMMEDIATE").unwrap());

    let requests: Value = (0..2_000)
        .map(|user| json!({"claim": {"user": user, "metadata": {"pad": "x".repeat(400)}}}))
        .collect();
    let (hasty, body) = (
        app.service().header("Prefer", "respond-async"),
        bytes::Bytes::from(json!({"requests": requests}).to_string()),
    );
    let flood = join_all((0..100).map(async |call| {
        pause(call * 20).await;
        let reply = hasty.send(Method::POST, "gig/batch", body.clone()).await;
        let results = reply["results"].as_array().cloned().unwrap_or_else(|| vec![reply.body; 2_000]);
        let refused = results.iter().filter(|result| result["code"] == "not_accepted").count();
        assert!(
            results.iter().all(|result| result["status"].is_string() || result["code"] == "not_accepted")
        );
        (2_000 - refused, refused)
    }));
    let (counts, decided_meanwhile) = tokio::join!(flood, async {
        pause(6_000).await;
        let decided = app.sql_number("SELECT last_seq FROM resources").await;
        throttle.iter().for_each(|proxy| proxy.set(Link::Open));
        drop(rival);
        decided
    });
    let (taken, refused) =
        counts.iter().fold((0, 0), |sums, (taken, refused)| (sums.0 + taken, sums.1 + refused));
    assert!(
        decided_meanwhile < 20_000 && (refused > 0 || mode == Mode::Cluster),
        "{decided_meanwhile} decided, {refused} refused"
    );
    assert_bounded_and_serving(&app).await;
    assert_eq!(app.admin().get("gig").await["seq"], taken + 2);
}
