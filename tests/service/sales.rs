//! Crowds on stock, seats and counters.

use crate::support::*;

in_both_modes!(
    exactly_the_stock_is_sold,
    the_first_five_of_a_thousand_wait,
    parties_and_double_clicks,
    freed_units_go_to_those_who_wait,
    a_party_ahead_of_a_single,
    users_are_compared_exactly,
    one_seat_has_one_owner,
    a_balance_and_a_cheer_counter,
    the_largest_hall_is_made_and_changed_whole,
    settings_round_trip_under_if_match,
    categories_prices_and_the_override,
);

async fn exactly_the_stock_is_sold(app: App) {
    app.create("gig", json!({"capacity": 100})).await;
    let service = app.service();
    let answers = join_all((0..100).map(|user| service.claim("gig", user))).await;
    assert_eq!(tally(&answers), json!({"accepted": 100}));
    assert!(answers.iter().all(|answer| answer.status == 200 && answer["claim"]["id"] == answer["seq"]));
    assert_eq!(app.counts("gig").await, [0, 0, 100, 0]);
    assert_eq!(service.claim("gig", "late").await.is("sold_out").status, 409);
    assert_eq!(
        app.sql_number("SELECT COUNT(DISTINCT user) FROM claims WHERE state = 'confirmed'").await,
        100
    );
    app.verify().await;
}

async fn the_first_five_of_a_thousand_wait(app: App) {
    app.create("club", json!({"capacity": 0, "waitlist": {"limit": 5}})).await;
    let service = app.service();
    let mut answers = join_all((0..1000).map(|user| service.claim("club", user))).await;
    assert_eq!(tally(&answers), json!({"waitlisted": 5, "waitlist_full": 995}));
    answers.sort_by_key(Reply::seq);
    assert!(answers.iter().map(Reply::seq).eq(2..=1001));
    for (position, answer) in (1..=5).zip(&answers) {
        assert_eq!((answer.status, &answer["claim"]["position"]), (202, &json!(position)));
    }
}

async fn parties_and_double_clicks(app: App) {
    app.create("gig", json!({"capacity": 5, "max_per_user": 3})).await;
    let service = app.service();
    for (user, quantity, outcome) in [("a", 3, "accepted"), ("b", 3, "sold_out"), ("c", 2, "accepted")] {
        service.post("gig/claims", json!({"user": user, "quantity": quantity})).await.is(outcome);
    }

    app.create("talk", json!({"capacity": 5})).await;
    let mut clicks = join_all([service.claim("talk", "ann"), service.claim("talk", "ann")]).await;
    clicks.sort_by_key(Reply::seq);
    assert_eq!([clicks[0].outcome(), clicks[1].outcome()], ["accepted", "user_limit"]);
    assert_eq!(clicks[1]["claims"], json!([clicks[0]["claim"]]));
}

async fn freed_units_go_to_those_who_wait(app: App) {
    app.create("gig", json!({"capacity": 1, "waitlist": {}})).await;
    let service = app.service();
    let (ann, bob, cy) = (
        service.claim("gig", "ann").await,
        service.claim("gig", "bob").await,
        service.claim("gig", "cy").await,
    );
    assert_eq!(
        tally(&join_all([0, 1].map(|_| service.step(&ann, "cancel", json!({})))).await),
        json!({"accepted": 2})
    );
    assert_eq!(app.counts("gig").await, [0, 0, 1, 1]);
    assert_eq!(service.get(&cy.claim_path()).await["position"], 1);

    let (_, newcomer) = tokio::join!(service.step(&bob, "cancel", json!({})), service.claim("gig", "dee"));
    newcomer.is("waitlisted");
    assert_eq!(
        column(&service.list("gig/claims").await, "/state"),
        json!(["cancelled", "cancelled", "confirmed", "waiting"])
    );

    app.create("club", json!({"capacity": 0, "waitlist": {}})).await;
    for user in 1..=5 {
        service.claim("club", user).await.is("waitlisted");
    }
    app.change("club", json!({"capacity": 3})).await;
    assert_eq!(column(&service.list("club/claims?state=confirmed").await, "/user"), json!(["1", "2", "3"]));
    assert_eq!(column(&service.list("club/claims").await, "/position"), json!([null, null, null, 1, 2]));
    app.verify().await;
}

async fn a_party_ahead_of_a_single(app: App) {
    let service = app.service();
    for (order, after_one, after_three) in [
        ("strict", ["waiting", "waiting"], ["confirmed", "waiting"]),
        ("fit", ["waiting", "confirmed"], ["waiting", "confirmed"]),
    ] {
        app.create(order, json!({"capacity": 3, "max_per_user": 3, "waitlist": {"order": order}})).await;
        let mut claims = Vec::new();
        for (user, quantity) in [("one", 1), ("two", 2), ("party", 3), ("single", 1)] {
            claims.push(
                service.post(&format!("{order}/claims"), json!({"user": user, "quantity": quantity})).await,
            );
        }
        for (leaver, states) in claims.iter().zip([after_one, after_three]) {
            service.step(leaver, "cancel", json!({})).await.is("accepted");
            let listed = service.list(&format!("{order}/claims")).await;
            assert_eq!(column(&listed[2..], "/state"), json!(states));
            assert!(states[0] == "confirmed" || listed[2]["position"] == 1);
        }
    }
}

async fn users_are_compared_exactly(mut app: App) {
    app.create("gig", json!({"capacity": 20})).await;
    app.create("likes", json!({"kind": "counter", "max_per_user": 1})).await;
    let users =
        ["ann", "Ann", "ann ", "안나", "a'); DROP TABLE claims; --", "nul\0\\?\"", &"🎫".repeat(64), "7"];
    let metadata = json!({"note": "🎫 \" \\ x", "big": u64::MAX});
    for user in users {
        app.service().post("gig/claims", json!({"user": user, "metadata": metadata})).await.is("accepted");
        app.service().post("likes/additions", json!({"user": user})).await.is("accepted");
    }
    app.decider().restart().await;
    app.service().post("gig/claims", json!({"user": 7})).await.is("user_limit");
    let claims = app.service().list("gig/claims").await;
    assert_eq!(column(&claims, "/user"), json!(users));
    assert!(claims.iter().all(|claim| claim["metadata"] == metadata));
    assert_eq!(column(&app.service().list("gig/claims?user=ann%20").await, "/user"), json!(["ann "]));
    assert_eq!(app.sql_number("SELECT COUNT(*) FROM counter_sums").await, users.len() as i64);
    app.verify().await;
}

async fn one_seat_has_one_owner(app: App) {
    app.create("hall", json!({"kind": "seats", "seats": [{"id": "A-1"}, {"id": "A/2", "blocked": true}]}))
        .await;
    let service = app.service();
    let answers =
        join_all((0..10).map(|user| service.post("hall/claims", json!({"user": user, "seats": ["A-1"]}))))
            .await;
    assert_eq!(tally(&answers), json!({"accepted": 1, "seat_taken": 9}));
    assert!(answers.iter().all(|answer| answer.status == 200 || answer["seats"] == json!(["A-1"])));
    assert_eq!(column(&service.list("hall/seats").await, "/state"), json!(["confirmed", "blocked"]));
    app.change("hall/seats/A%2F2", json!({"blocked": false})).await;
    assert_eq!(service.get("hall/seat-map").await["rows"], json!([{"states": "ca"}]));
}

async fn a_balance_and_a_cheer_counter(app: App) {
    app.create("purse", json!({"kind": "counter", "initial": 100_000})).await;
    app.create("cheers", json!({"kind": "counter", "initial": 1})).await;
    let service = app.service();
    let debits =
        join_all((0..10).map(|_| service.post("purse/additions", json!({"user": "ann", "amount": -30_000}))))
            .await;
    assert_eq!(tally(&debits), json!({"accepted": 3, "out_of_range": 7}));
    assert_eq!(service.get("purse").await["value"], 10_000);

    let cheers = join_all((0..100).map(|user| service.post("cheers/additions", json!({"user": user})))).await;
    assert!(cheers.iter().all(|cheer| cheer["value"] == cheer["seq"]));
    assert_eq!(service.get("cheers").await["value"], 101);
}

async fn the_largest_hall_is_made_and_changed_whole(mut app: App) {
    let seats = |price: u64| {
        (0..200_000)
            .map(|seat| json!({"id": format!("seat-{seat}"), "row": seat / 100, "price": price}))
            .collect::<Value>()
    };
    app.create("arena", json!({"kind": "seats", "max_per_user": 2, "seats": seats(10)})).await;
    let pair = |user| json!({"user": user, "quantity": 2});
    assert_eq!(
        app.service().post("arena/claims", pair("ann")).await["claim"]["seats"],
        json!(["seat-49", "seat-50"])
    );

    let mut contradictory = seats(20);
    contradictory[199_999]["id"] = "seat-0".into();
    assert_eq!(
        app.admin().patch("arena", json!({"seats": contradictory})).await["field"],
        "seats[199999].id"
    );
    assert_eq!(app.service().post("arena/claims", pair("bob")).await["claim"]["total"], 20);
    app.change("arena", json!({"seats": seats(30)})).await;
    app.decider().restart().await;
    assert_eq!(app.service().post("arena/claims", pair("cy")).await["claim"]["total"], 60);
    assert_eq!(app.counts("arena").await, [199_994, 0, 6, 0]);
    assert_eq!(app.sql_number("SELECT COUNT(*) FROM chunks").await, 0);
    assert!(app.sql_number("SELECT MAX(LENGTH(entries)) FROM ledger").await <= 1 << 20);
    app.verify().await;
}

async fn settings_round_trip_under_if_match(app: App) {
    let settings = json!({"kind": "stock", "capacity": "unlimited", "opens_at": "2020-03-01T10:00:00+09:00", "waitlist": {"limit": 5}});
    let made = app.create("gig", settings.clone()).await;
    let (admin, read) = (app.admin(), app.admin().get("gig/settings").await);
    assert_eq!((&read.body, read.header("etag")), (&settings, made.header("etag")));
    app.service().claim("gig", "ann").await.is("accepted");

    let editor = admin.header("If-Match", read.header("etag"));
    let edits = join_all([1, 2].map(|price| editor.patch("gig", json!({"price": price})))).await;
    assert_eq!(tally(&edits), json!({"accepted": 1, "precondition_failed": 1}));
    assert_eq!(editor.put("gig", settings.clone()).await.status, 412);
    assert_eq!(admin.header("If-None-Match", "*").put("gig", settings).await.status, 412);

    let in_force = admin.get("gig/settings").await.body;
    assert_eq!(admin.patch("gig", json!({"closes_at": "2019-01-01T00:00:00Z"})).await["field"], "closes_at");
    assert_eq!(admin.put("gig", json!({"kind": "counter"})).await["field"], "kind");
    assert_eq!(admin.get("gig/settings").await.body, in_force);
}

async fn categories_prices_and_the_override(app: App) {
    let categories = json!([{"name": "early", "capacity": 1, "price": 3000}, {"name": "full"}]);
    app.create("gig", json!({"capacity": 3, "price": 4500, "categories": categories})).await;
    let (admin, service) = (app.admin(), app.service());
    assert_eq!(service.claim("gig", "ann").await["claim"]["total"], 3000);
    assert_eq!(service.claim("gig", "bob").await["claim"]["category"], "full");
    assert_eq!(
        column(service.get("gig").await["categories"].as_array().unwrap(), "/available"),
        json!([0, 1])
    );

    app.change("gig", json!({"paused": true})).await;
    let guest = json!({"user": "ann", "override": true, "total": 0});
    service.post("gig/claims", guest.clone()).await.is("forbidden");
    assert_eq!(admin.post("gig/claims", guest.clone()).await["claim"]["total"], 0);
    admin.post("gig/claims", guest).await.is("sold_out");
    assert_eq!(
        column(&admin.list("gig/ledger?user=ann").await, "/request/override"),
        json!([null, true, true])
    );
}
