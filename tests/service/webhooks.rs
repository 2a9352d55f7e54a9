//! Webhooks, to receivers that each test starts on loopback.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use crate::support::*;

in_both_modes!(
    first_blood_is_announced_once_and_a_slow_receiver_delays_nothing,
    failures_are_retried_in_order_across_a_crash,
    private_addresses_are_refused
);

const SECRET: &str = "whsec_dGhpcnR5LXR3by1ieXRlcy1vZi10ZXN0LXNlY3JldCE=";
const ALLOWED: [(&str, &str); 1] = [("allow-private-webhooks", "true")];

#[derive(Clone)]
struct Delivery {
    at: Instant,
    headers: HeaderMap,
    body: String,
}

#[derive(Clone)]
struct Receiver {
    url: String,
    deliveries: Arc<Mutex<Vec<Delivery>>>,
    /// A delivery is noted at once, and answered only while this is free.
    gate: Arc<tokio::sync::Mutex<()>>,
}

impl Receiver {
    /// Answers with these statuses, each with one header, and then with 200.
    async fn start(first_replies: &[(u16, &'static str, &str)]) -> Self {
        let replies: VecDeque<_> =
            first_replies.iter().map(|&(status, name, value)| (status, name, value.to_owned())).collect();
        let (replies, receiver) = (
            Arc::new(Mutex::new(replies)),
            Self { url: String::new(), deliveries: Arc::default(), gate: Arc::default() },
        );
        let own = receiver.clone();
        let handle = async move |headers, body| {
            own.deliveries.lock().push(Delivery { at: Instant::now(), headers, body });
            let _open = own.gate.lock().await;
            let (status, name, value) = replies.lock().pop_front().unwrap_or((200, "x-done", String::new()));
            (StatusCode::from_u16(status).unwrap(), [(name, value)])
        };
        Self { url: serve(axum::Router::new().fallback(handle)).await, ..receiver }
    }

    async fn until(&self, count: usize) -> Vec<Value> {
        until("webhooks arrive", async || self.deliveries.lock().len() >= count).await;
        self.deliveries.lock().iter().map(|delivery| serde_json::from_str(&delivery.body).unwrap()).collect()
    }
}

async fn until_delivered(app: &App, resource: &str, webhooks: usize) {
    let path = format!("{resource}/webhooks");
    until("all is delivered", async || {
        app.admin().list(&path).await[..webhooks].iter().all(|webhook| webhook["behind"] == 0)
    })
    .await;
}

async fn first_blood_is_announced_once_and_a_slow_receiver_delays_nothing(mode: Mode) {
    let app = App::start(mode, &ALLOWED).await;
    let [slow, discord, slack] =
        [Receiver::start(&[]).await, Receiver::start(&[]).await, Receiver::start(&[]).await];
    let gate = slow.gate.lock().await;
    let webhooks = json!([
        {"url": slow.url, "events": ["first_blood"], "secret": SECRET, "headers": {"X-API-Key": "letmein"}},
        {"url": discord.url, "events": ["first_blood"], "format": "discord"},
        {"url": slack.url, "format": "slack"},
        {"url": format!("http://127.0.0.1:{}", firstcome_testbed::free_port())},
    ]);
    let challenges = json!([{"id": "web", "flags": ["x"], "points": 1}, {"id": "survey", "flags": ["x"], "points": 0, "announce": false}]);
    app.create("ctf", json!({"kind": "contest", "challenges": challenges, "webhooks": webhooks})).await;
    let (service, rowdy) = (app.service(), "@everyone <!channel> <@123> **x**");
    service.flag(rowdy, "survey", "x").await.is("accepted");
    service.flag(rowdy, "web", "x").await.is("accepted");
    slow.until(1).await;
    assert_eq!(
        tally(&join_all((1..50).map(|team| service.flag(team, "web", "x"))).await),
        json!({"accepted": 49})
    );
    slack.until(51).await;
    drop(gate);
    until_delivered(&app, "ctf", 3).await;

    assert_eq!(column(&slow.until(1).await, "/data/team"), json!([rowdy]));
    let Delivery { headers, body, .. } = slow.deliveries.lock()[0].clone();
    let verifier = standardwebhooks::Webhook::new(SECRET).unwrap();
    verifier.verify(body.as_bytes(), &headers).unwrap();
    assert!(verifier.verify(body.replace("web", "pwn").as_bytes(), &headers).is_err());
    assert_eq!(headers["x-api-key"], "letmein");
    let (discord, slack) = (discord.until(1).await, slack.until(51).await);
    assert_eq!((discord.len(), slack.len(), &discord[0]["allowed_mentions"]), (1, 51, &json!({"parse": []})));
    for text in [&discord[0]["content"], &slack[1]["text"]].map(|text| text.as_str().unwrap()) {
        assert!(
            text.contains("First blood")
                && !text.contains("@everyone")
                && !text.contains("<@1")
                && !text.contains(" <!"),
            "{text}"
        );
    }
    assert_contains(app.admin().list("ctf/webhooks").await[3]["failure"].as_str().unwrap(), "refused");
}

async fn failures_are_retried_in_order_across_a_crash(mode: Mode) {
    let mut app = App::start(mode, &ALLOWED).await;
    let elsewhere = Receiver::start(&[]).await;
    let receiver =
        Receiver::start(&[(307, "location", &elsewhere.url), (429, "retry-after", "3"), (500, "x-done", "")])
            .await;
    app.create("gig", json!({"capacity": 1, "waitlist": {}, "webhooks": [{"url": receiver.url}]})).await;
    let ann = app.service().claim("gig", "ann").await;
    app.service().claim("gig", "bob").await;
    app.service().step(&ann, "cancel", json!({})).await;
    until("failures show", async || app.admin().list("gig/webhooks").await[0]["failures"] == 3).await;
    app.decider().restart().await;
    until_delivered(&app, "gig", 1).await;

    let events = receiver.until(7).await;
    assert_eq!(column(&events, "/seq"), json!([2, 2, 2, 2, 3, 4, 5]));
    assert_eq!(
        column(&events[3..], "/type"),
        json!(["claim.confirmed", "claim.waiting", "claim.cancelled", "claim.confirmed"])
    );
    let deliveries = receiver.deliveries.lock().clone();
    assert!(
        deliveries[..4]
            .iter()
            .all(|delivery| delivery.headers["webhook-id"] == events[0]["id"].as_str().unwrap())
    );
    assert!(
        deliveries[1].at - deliveries[0].at >= Duration::from_secs(1)
            && deliveries[2].at - deliveries[1].at >= Duration::from_secs(3)
    );
    assert!(elsewhere.deliveries.lock().is_empty());

    if mode == Mode::Cluster {
        app.run(&["partitions", "move", "gig", &(1 - app.partition_of("gig").await).to_string()]).await;
    }
    app.admin().post("gig/webhooks/0/resend", json!({"after": 3})).await.is("accepted");
    assert_eq!(receiver.until(9).await[7..], events[5..]);
}

async fn private_addresses_are_refused(app: App) {
    let receiver = Receiver::start(&[]).await;
    let webhooks = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]
        .map(|host| json!({"url": receiver.url.replace("127.0.0.1", host)}));
    app.create("gig", json!({"capacity": 1, "webhooks": webhooks})).await;
    app.service().claim("gig", "ann").await.is("accepted");
    let is_refused = |webhook: &Value| {
        webhook["failure"].as_str().is_some_and(|why| why.contains("--allow-private-webhooks"))
    };
    until("all are refused", async || {
        app.admin().list("gig/webhooks").await.iter().filter(|webhook| is_refused(webhook)).count() == 4
    })
    .await;
    assert!(receiver.deliveries.lock().is_empty());
}
