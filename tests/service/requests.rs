//! Answers, their addresses, keys, batches, lists and deletion.

use crate::support::*;

in_both_modes!(
    a_key_gets_its_first_decision_again,
    a_request_has_an_unguessable_address,
    a_batch_is_decided_in_order,
    lists_are_paged,
    deletion_erases_but_seq_goes_on
);

async fn a_key_gets_its_first_decision_again(mut app: App) {
    app.create("gig", json!({"capacity": 1, "paused": true})).await;
    let (keyed, quoted) =
        (app.service().header("Idempotency-Key", "k"), app.service().header("Idempotency-Key", "\"k\""));
    keyed.claim("gig", "ann").await.is("paused");
    app.change("gig", json!({"paused": false})).await;
    let resends = join_all((0..20).map(|_| keyed.claim("gig", "ann"))).await;
    assert!(resends.iter().all(|answer| (answer.status, answer.seq()) == (200, 4)));
    let refusal = keyed.claim("gig", "bob").await.is("sold_out");
    keyed.step(&resends[0], "cancel", json!({})).await.is("accepted");

    app.decider().restart().await;
    assert_eq!(quoted.claim("gig", "ann").await["claim"], resends[0]["claim"]);
    assert_eq!(quoted.claim("gig", "bob").await.is("sold_out").seq(), refusal.seq());
    assert_eq!(
        keyed.post("gig/claims", json!({"user": "ann", "quantity": 2})).await.is("key_reused").status,
        422
    );
    keyed.step(&resends[0], "confirm", json!({})).await.is("key_reused");
    assert_eq!(app.admin().list("gig/ledger").await.len(), 6);
}

async fn a_request_has_an_unguessable_address(mut app: App) {
    app.create("gig", json!({"capacity": 1})).await;
    let answers = [app.service().claim("gig", "ann").await, app.service().claim("gig", "bob").await];
    app.producers[0].restart().await;
    for answer in &answers {
        let again = app.service().follow(answer).await;
        assert_eq!((again.status, &again.body), (200, &answer.body));
    }
    let id = answers[0]["request_id"].as_str().unwrap();
    for at in 0..id.len() {
        let altered =
            format!("{}{}{}", &id[..at], if &id[at..=at] == "B" { 'C' } else { 'B' }, &id[at + 1..]);
        assert_eq!(
            app.service().get(&format!("/v1/requests/{altered}")).await.status,
            404,
            "{altered} for {id}"
        );
    }
}

async fn a_batch_is_decided_in_order(app: App) {
    app.create("gig", json!({"capacity": 9_000})).await;
    let service = app.service();
    // Large enough to need several records.
    let item = |user| json!({"claim": {"user": user, "metadata": {"pad": "x".repeat(100)}}, "key": "k"});
    let batch = json!({"requests": (0..10_000).map(item).collect::<Value>()});
    for _ in 0..2 {
        let reply = service.post("gig/batch", batch.clone()).await;
        let results = reply["results"].as_array().unwrap();
        assert_eq!(column(results, "/seq"), (2..10_002).collect::<Value>());
        assert_eq!(
            (&results[8_999]["claim"]["user"], &results[9_000]["reason"]),
            (&json!("8999"), &json!("sold_out"))
        );
    }

    let mixed = json!({"requests": [{"claim": {"user": "x"}}, {"addition": {"user": "x"}}, {"claim": {"user": 0, "quantity": 2}, "key": "k"}]});
    assert_eq!(
        column(service.post("gig/batch", mixed).await["results"].as_array().unwrap(), "/code"),
        json!([null, "invalid_request", "key_reused"])
    );
    let invalid = service
        .post(
            "gig/batch",
            json!({"requests": [{"claim": {"user": "y"}}, {"claim": {"user": "z", "quantity": 0}}]}),
        )
        .await;
    assert_eq!((invalid.status, &invalid["field"]), (400, &json!("requests[1].quantity")));
    assert_eq!(app.admin().get("gig").await["seq"], 10_002);
    service.post("nothing/batch", json!({"requests": [{"claim": {"user": "x"}}]})).await.is("not_found");
    app.verify().await;
}

async fn lists_are_paged(app: App) {
    for id in ["b", "a", "B"] {
        app.create(id, json!({"capacity": 3, "title": id})).await;
    }
    let admin = app.admin();
    for user in ["ann", "bob", "ann", "cy", "dee"] {
        admin.claim("a", user).await;
    }
    for (list, field, expected) in [
        ("/v1/resources?", "/id", json!(["B", "a", "b"])),
        ("a/claims?", "/user", json!(["ann", "bob", "cy"])),
        ("a/ledger?", "/seq", json!([1, 2, 3, 4, 5, 6])),
        ("a/ledger?user=ann&", "/reason", json!([null, "user_limit"])),
    ] {
        let (mut items, mut after) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = after {
            let page = admin.get(&format!("{list}limit=2{cursor}")).await;
            assert!(matches!(page["items"].as_array().unwrap().len(), 1 | 2));
            items.extend(page["items"].as_array().unwrap().clone());
            after = page["next"].as_str().map(|next| format!("&after={next}"));
        }
        assert_eq!(column(&items, field), expected);
    }
    assert_eq!(
        admin.list("/v1/resources").await[1],
        json!({"id": "a", "kind": "stock", "title": "a", "available": 0, "held": 0, "confirmed": 3, "waiting": 0})
    );
}

async fn deletion_erases_but_seq_goes_on(mut app: App) {
    let admin = app.admin();
    admin.claim("gig", "ann").await.is("not_found");
    app.create("gig", json!({"capacity": 1})).await;
    let ann = admin.claim("gig", "ann").await;
    assert_eq!(app.counts("gig").await, [0, 0, 1, 0]);
    admin.delete("gig").await.is("not_empty");
    let deleted = admin.delete("gig?force=true").await.is("accepted");
    assert_eq!(admin.follow(&deleted).await.body, deleted.body);
    for gone in [
        admin.get("gig").await,
        admin.get("gig/ledger").await,
        admin.claim("gig", "bob").await,
        admin.follow(&ann).await,
    ] {
        gone.is("not_found");
    }
    assert_eq!(app.sql_number("SELECT (SELECT COUNT(*) FROM claims) + (SELECT COUNT(*) FROM ledger) + (SELECT COUNT(*) FROM settings)").await, 0);
    app.verify().await;

    app.decider().restart().await;
    assert_eq!(app.create("gig", json!({"kind": "counter"})).await.seq(), 5);
    assert_eq!(app.admin().get("gig").await["kind"], "counter");
    assert_eq!(column(&app.admin().list("gig/ledger").await, "/seq"), json!([5]));
    app.verify().await;
}

#[tokio::test]
async fn with_no_consumer_requests_are_queued_and_later_decided_in_order() {
    let mut app = App::new(Mode::Cluster);
    app.start_roles(&["producer", "producer"]).await;
    let hasty = app.admin().header("Prefer", "respond-async");
    hasty.put("gig", json!({"kind": "stock", "capacity": 10})).await.is("queued");
    let mut queued = vec![app.service().header("Prefer", "").claim("gig", 0).await];
    for user in 1..20 {
        queued.push(hasty.claim("gig", user).await);
    }
    for answer in &queued {
        assert_eq!((answer.status, answer.outcome()), (202, "queued"));
        assert_eq!(hasty.get(answer.header("location")).await.is("queued").status, 200);
    }
    assert!(queued[19]["ahead"].as_u64() > queued[1]["ahead"].as_u64());

    app.spawn("consumer");
    let service = app.service();
    for (place, answer) in (0..).zip(join_all(queued.iter().map(|answer| service.follow(answer))).await) {
        assert_eq!(answer.is(if place < 10 { "accepted" } else { "sold_out" }).seq(), place + 2);
    }
    assert_eq!(app.admin().list("gig/ledger").await.len(), 21);
}
