//! Server-sent events.

use crate::support::*;

in_both_modes!(
    a_stream_resumes_anywhere_without_gap_or_repeat,
    one_who_waits_sees_their_position_and_their_offer,
    a_slow_reader_is_dropped
);

async fn a_stream_resumes_anywhere_without_gap_or_repeat(app: App) {
    app.create("gig.1", json!({"capacity": 300})).await;
    let service = app.service();
    let mut stream = Events::open(&service, "gig.1/stream").await;
    let claiming = join_all((0..10).map(async |client| {
        for user in 0..30 {
            service.claim("gig.1", client * 100 + user).await.is("accepted");
            pause(30).await;
        }
    }));
    let listening = async {
        let mut events = Vec::new();
        while events.len() < 300 {
            events.extend(stream.take(15).await);
            stream = Events::open(&service.header("Last-Event-ID", &stream.last_id), "gig.1/stream").await;
        }
        events
    };
    let (_, events) = tokio::join!(claiming, listening);
    assert_eq!(column(&events, "/seq"), (2..302).collect::<Value>());
    assert_eq!(
        [&events[0]["type"], &events[0]["resource"], &events[0]["data"]["state"]],
        ["claim.confirmed", "gig.1", "confirmed"]
    );
    assert_eq!(stream.next().await.unwrap()["data"]["available"], 0);

    app.admin().delete("gig.1?force=true").await.is("accepted");
    assert_eq!(stream.next().await, None);
}

async fn one_who_waits_sees_their_position_and_their_offer(app: App) {
    app.create("club", json!({"capacity": 1, "open_to_users": true, "waitlist": {"offer_seconds": 600}}))
        .await;
    app.create("other", json!({"capacity": 1, "open_to_users": true})).await;
    let (service, ann) = (app.service(), app.user("ann").await);
    let ahead = [service.claim("club", "member").await, service.claim("club", "first").await];
    let ticket = ann.post("club/stream/tickets", json!({})).await;
    let query = format!("stream?ticket={}", ticket["ticket"].as_str().unwrap());
    app.anonymous().get(&format!("other/{query}")).await.is("unauthorized");
    app.anonymous()
        .get(&format!("club/stream?ticket={}", firstcome_testbed::ADMIN_KEY))
        .await
        .is("unauthorized");
    let mut stream = Events::open(&app.anonymous(), &format!("club/{query}")).await;

    let hers = ann.post("club/claims", json!({})).await;
    assert_eq!(stream.take(1).await[0]["type"], "claim.waiting");
    for (position, leaver) in [2, 1].into_iter().zip(&ahead) {
        stream
            .until(|message| message["type"] == "position" && message["data"]["position"] == position)
            .await;
        service.step(leaver, "cancel", json!({})).await.is("accepted");
    }
    assert_eq!(stream.take(1).await[0]["type"], "claim.held");
    ann.step(&hers, "confirm", json!({})).await.is("accepted");
    assert_eq!(stream.take(1).await[0]["type"], "claim.confirmed");

    app.change("club", json!({"open_to_users": false})).await;
    while stream.next().await.is_some() {}
}

async fn a_slow_reader_is_dropped(app: App) {
    const CLAIMS: usize = 30_000;
    app.create("gig", json!({"capacity": CLAIMS})).await;
    let service = app.service();
    let mut unread = Events::open(&service, "gig/stream").await;
    for call in 0..CLAIMS / 200 {
        let requests: Value = (0..200)
            .map(|user| json!({"claim": {"user": call * 200 + user, "metadata": {"pad": "x".repeat(900)}}}))
            .collect();
        assert_eq!(
            service.post("gig/batch", json!({"requests": requests})).await["results"][199]["status"],
            "accepted"
        );
    }
    let mut seqs = Vec::new();
    while let Some(message) = unread.next().await {
        seqs.extend(message["seq"].as_u64());
    }
    assert!(seqs.len() < CLAIMS && seqs.iter().copied().eq(2..seqs.len() as u64 + 2));
    let mut resumed = Events::open(&service.header("Last-Event-ID", &unread.last_id), "gig/stream").await;
    assert_eq!(resumed.take(1).await[0]["seq"], seqs.len() + 2);
}
