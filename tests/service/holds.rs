//! Holds, offers and opening times, on log time.

use crate::support::*;

in_both_modes!(
    a_late_payment_finds_its_unit_gone,
    an_offer_passes_on,
    a_hold_lapses_on_a_resource_that_nobody_has_loaded,
    many_holds_lapse_across_a_restart
);

async fn until_state(app: &App, answer: &Reply, state: &str) {
    until(state, async || app.service().get(&answer.claim_path()).await["state"] == state).await;
}

async fn a_late_payment_finds_its_unit_gone(app: App) {
    app.create("gig", json!({"capacity": 1, "hold_seconds": 1})).await;
    let service = app.service();
    let ann = service.claim("gig", "ann").await;
    assert_eq!(time(&ann["claim"]["expires_at"]), time(&ann["at"]).plus_seconds(1));
    app.change("gig", json!({"hold_seconds": 600})).await;
    until_state(&app, &ann, "expired").await;
    let bob = service.claim("gig", "bob").await.is("accepted");
    for revive in [false, true] {
        service.step(&ann, "confirm", json!({"revive": revive})).await.is("hold_expired");
    }
    assert_eq!(app.counts("gig").await, [0, 1, 0, 0]);

    let extended = service.step(&bob, "extend", json!({"seconds": 900})).await;
    assert_eq!(time(&extended["claim"]["expires_at"]), time(&extended["at"]).plus_seconds(900));
    service.step(&bob, "change", json!({"quantity": 2})).await.is("user_limit");
    service.step(&bob, "cancel", json!({})).await.is("accepted");
    assert_eq!(service.step(&ann, "confirm", json!({"revive": true})).await["claim"]["state"], "confirmed");
    app.verify().await;
}

async fn an_offer_passes_on(app: App) {
    app.create("club", json!({"capacity": 0, "waitlist": {"offer_seconds": 3}})).await;
    let service = app.service();
    let (ann, bob) = (service.claim("club", "ann").await, service.claim("club", "bob").await);
    app.change("club", json!({"capacity": 1})).await;
    app.change("club", json!({"waitlist": {"offer_seconds": 600}})).await;
    until_state(&app, &bob, "held").await;
    service.step(&ann, "confirm", json!({})).await.is("hold_expired");
    service.step(&bob, "confirm", json!({})).await.is("accepted");
    app.verify().await;
}

async fn a_hold_lapses_on_a_resource_that_nobody_has_loaded(mut app: App) {
    app.create("gig", json!({"capacity": 1, "hold_seconds": 3})).await;
    let ann = app.service().claim("gig", "ann").await;
    app.decider().stop().await;
    app.decider().restart().await;
    until("the row says so", async || {
        app.sql_number("SELECT COUNT(*) FROM claims WHERE state = 'expired'").await == 1
    })
    .await;
    let expiry = app.admin().list("gig/ledger").await.pop().unwrap();
    assert_eq!((&expiry["request"]["type"], &expiry["at"]), (&json!("expire"), &ann["claim"]["expires_at"]));
}

/// So many that their rows are written after their ledger pages.
async fn many_holds_lapse_across_a_restart(mut app: App) {
    app.create("gig", json!({"capacity": 0, "waitlist": {"offer_seconds": 2}})).await;
    for call in 0..2 {
        let requests: Vec<_> =
            (0..10_000).map(|user| json!({"claim": {"user": call * 10_000 + user}})).collect();
        app.service().post("gig/batch", json!({"requests": requests})).await;
    }
    app.change("gig", json!({"capacity": 20_000})).await;
    app.decider().kill();
    app.verify().await;
    app.decider().restart().await;
    until("all rows say so", async || {
        app.sql_number("SELECT COUNT(*) FROM claims WHERE state = 'expired'").await == 20_000
    })
    .await;
    assert_eq!(app.counts("gig").await, [20_000, 0, 0, 0]);
    app.verify().await;
}

#[tokio::test]
async fn a_late_consumer_judges_by_when_requests_reached_the_log() {
    let mut app = App::start(Mode::Cluster, &[]).await;
    app.create("shop", json!({"capacity": 2, "hold_seconds": 5})).await;
    app.create("club", json!({"capacity": 1, "waitlist": {"offer_seconds": 4}})).await;
    let (service, hasty) = (app.service(), app.service().header("Prefer", "respond-async"));
    let (member, waiter) = (service.claim("club", "member").await, service.claim("club", "waiter").await);
    let (prompt, tardy) = (service.claim("shop", "prompt").await, service.claim("shop", "tardy").await);
    let opens_at = in_millis(4_000);
    app.create("gig", json!({"capacity": "unlimited", "opens_at": opens_at})).await;
    app.decider().stop().await;

    let in_time = hasty.step(&prompt, "confirm", json!({})).await.is("queued");
    let left = hasty.step(&member, "cancel", json!({})).await.is("queued");
    let (outage_ends, mut claims) = (in_millis(10_500), Vec::new());
    while in_millis(-500) < opens_at {
        claims.push(hasty.claim("gig", claims.len()).await.is("queued"));
        pause(20).await;
    }
    pause_until(outage_ends).await;
    let too_late = hasty.step(&tardy, "confirm", json!({})).await.is("queued");
    app.decider().restart().await;

    assert_eq!(service.follow(&in_time).await["claim"]["state"], "confirmed");
    service.follow(&too_late).await.is("hold_expired");
    let answers = join_all(claims.iter().map(|claim| service.follow(claim))).await;
    assert!(
        answers.iter().all(|answer| (answer.outcome() == "not_open") == (time(&answer["at"]) < opens_at))
    );
    assert_eq!(tally(&answers).as_object().unwrap().len(), 2);

    // The offer was made during the outage, when nobody could see it.
    service.follow(&left).await.is("accepted");
    until("the offer has started again", async || {
        time(&service.get(&waiter.claim_path()).await["expires_at"]) > outage_ends
    })
    .await;
    app.verify().await;
}
