//! Flag submission.

use crate::support::*;

in_both_modes!(
    fifty_teams_and_one_first_blood,
    attempts_teams_and_bans,
    no_flag_reaches_anyone_but_the_admin,
    a_freeze_leaks_by_no_route
);

async fn standings(api: &Api) -> Vec<Value> {
    api.get("ctf/scoreboard").await["standings"].as_array().unwrap().clone()
}

async fn fifty_teams_and_one_first_blood(app: App) {
    let web = json!({"id": "web", "flags": ["CTF{x}"], "points": 1000, "minimum": 100, "decay": 50, "curve": "parabolic", "free_solves": 0, "mileage": 101});
    let survey = json!({"id": "survey", "flags": ["thanks"], "points": 0, "mileage": 50, "announce": false});
    app.create(
        "ctf",
        json!({"kind": "contest", "blood_bonus": {"mileage_percent": [30]}, "challenges": [web, survey]}),
    )
    .await;
    let service = app.service();
    let mut answers = join_all((0..50).map(|team| service.flag(team, "web", " CTF{x}\n"))).await;
    answers.sort_by_key(Reply::seq);
    let solves: Vec<_> = answers.iter().map(|answer| answer["solve"].clone()).collect();
    assert_eq!(column(&solves, "/rank"), (1..=50).collect::<Value>());
    assert_eq!(column(&solves, "/first_blood"), (1..=50).map(|rank| rank == 1).collect::<Value>());
    assert_eq!([0, 24, 49].map(|place| &solves[place]["points"]), [1000, 775, 100]);
    let before = standings(&service).await;
    assert_eq!(column(&before, "/team"), column(&solves, "/team"));
    assert_eq!(
        before[0],
        json!({"pos": 1, "team": solves[0]["team"], "score": 100, "mileage": 132, "solves": 1})
    );

    for place in [30, 0] {
        service.flag(solves[place]["team"].as_str().unwrap(), "survey", "thanks").await.is("accepted");
    }
    let after = standings(&service).await;
    assert_eq!((column(&after, "/team"), &after[0]["mileage"]), (column(&before, "/team"), &json!(182)));
    let last = service.flag("late", "web", "CTF{x}").await;
    let events = Events::open(&service, "ctf/stream?after=0").await.take(52).await;
    assert_eq!(
        column(&events, "/type"),
        (0..52).map(|index| if index == 1 { "first_blood" } else { "solve" }).collect::<Value>()
    );
    assert_eq!(events[51]["seq"], last.seq());
    app.verify().await;
}

async fn attempts_teams_and_bans(mut app: App) {
    let web = json!({"id": "web", "flags": ["x"], "points": 100, "curve": "linear", "decay": 10, "max_attempts": 3});
    app.create(
        "ctf",
        json!({"kind": "contest", "blood_bonus": {"points_percent": [50]}, "challenges": [web]}),
    )
    .await;
    let (admin, service) = (app.admin(), app.service());
    assert_eq!(
        tally(&join_all((0..20).map(|_| service.flag("guessers", "web", "y"))).await),
        json!({"wrong_flag": 3, "attempts_used": 17})
    );
    let members = ["ann", "bob"].map(|user| {
        service.post("ctf/flags", json!({"user": user, "team": "a", "challenge": "web", "flag": "x"}))
    });
    assert_eq!(tally(&join_all(members).await), json!({"accepted": 1, "already_solved": 1}));
    let second = service.flag("b", "web", "x").await;
    service.flag("c", "web", "x").await;

    let before = standings(&service).await;
    assert_eq!(column(&before, "/score"), json!([120, 80, 80]));
    app.change("ctf", json!({"banned": ["a"]})).await;
    assert_eq!(column(&standings(&service).await, "/score"), json!([135, 90]));
    assert_eq!(service.list("ctf/challenges").await[0]["first_blood"], "b");
    app.decider().restart().await;
    app.change("ctf", json!({"banned": []})).await;
    assert_eq!(standings(&service).await, before);
    service.flag("guessers", "web", "x").await.is("attempts_used");

    app.change("ctf/challenges/web", json!({"flags": ["z"], "points": 200})).await;
    admin.post(&format!("ctf/solves/{}/revoke", second.seq()), json!({})).await.is("accepted");
    admin.post("ctf/awards", json!({"team": "c", "points": 100, "reason": "write-up"})).await.is("accepted");
    assert_eq!(column(&standings(&service).await, "/score"), json!([290, 285]));
    assert_eq!(column(&service.list("ctf/solves").await, "/team"), json!(["a", "c"]));
    assert_eq!(
        column(service.get("ctf/timeline").await["teams"][0]["steps"].as_array().unwrap(), "/score"),
        json!([190, 290])
    );
    assert_eq!(
        admin.patch("ctf", json!({"challenges": []})).await.is("challenge_solved")["challenges"],
        json!(["web"])
    );
    admin.patch("ctf?force=true", json!({"challenges": []})).await.is("accepted");
    app.verify().await;
}

/// All that this caller can read of the contest.
async fn everything(api: &Api) -> Vec<Value> {
    let paths = [
        "/v1/resources",
        "ctf",
        "ctf/challenges",
        "ctf/solves",
        "ctf/scoreboard",
        "ctf/scoreboard?limit=1",
        "ctf/timeline",
        "ctf/ledger",
        "ctf/settings",
    ];
    join_all(paths.map(|path| api.get(path))).await.into_iter().map(|reply| reply.body).collect()
}

async fn no_flag_reaches_anyone_but_the_admin(mode: Mode) {
    let app = App::start(mode, &[("log", "debug")]).await;
    let open = json!({"id": "web", "flags": ["SECRET-right", {"regex": "SECRET-\\d"}], "points": 1});
    let unopened = json!({"id": "SECRET-later", "flags": ["x"], "points": 1, "opens_at": in_millis(600_000)});
    app.create(
        "ctf",
        json!({"kind": "contest", "public": true, "open_to_users": true, "challenges": [open, unopened]}),
    )
    .await;
    let (admin, service, ann) = (app.admin(), app.service(), app.user("ann").await);
    let mut seen = Vec::new();
    for (flag, outcome) in [
        ("SECRET-wrong", "wrong_flag"),
        (&"SECRET".repeat(200), "invalid_request"),
        ("SECRET-right", "accepted"),
    ] {
        let answer = ann.flag("ann", "web", flag).await.is(outcome);
        if answer.status != 400 {
            seen.push(service.follow(&answer).await.body);
        }
        seen.push(answer.body);
    }
    let refusal = admin
        .patch("ctf/challenges/web", json!({"flags": [{"regex": "SECRET-("}]}))
        .await
        .is("invalid_request");
    assert_contains(refusal["detail"].as_str().unwrap(), r#"(challenge "web")"#);
    for api in [&service, &ann, &app.anonymous()] {
        seen.extend(everything(api).await);
        seen.extend(Events::open(api, "ctf/stream?after=0").await.take(2).await);
    }
    for server in app.servers() {
        seen.extend([server.log(), server.text("/metrics").await.unwrap().1].map(Value::from));
    }
    assert_eq!(seen.iter().find(|text| text.to_string().contains("SECRET")), None);

    for filter in ["user=ann", "team=ann", "challenge=web"] {
        assert_eq!(
            column(&admin.list(&format!("ctf/ledger?{filter}&reason=wrong_flag")).await, "/request/flag"),
            json!(["SECRET-wrong"])
        );
    }
    assert!(admin.list("ctf/ledger?team=other").await.is_empty());
    assert_eq!(admin.list("ctf/challenges").await.len(), 2);
}

async fn a_freeze_leaks_by_no_route(app: App) {
    let challenge =
        |id| json!({"id": id, "flags": ["x"], "points": 100, "curve": "linear", "decay": 10, "mileage": 10});
    let bonus = json!({"mileage_percent": [50]});
    app.create("ctf", json!({"kind": "contest", "public": true, "open_to_users": true, "blood_bonus": bonus, "challenges": [challenge("old"), challenge("new")]})).await;
    let (admin, service) = (app.admin(), app.service());
    let first = service.flag("a", "old", "x").await;
    app.change("ctf", json!({"freeze_at": firstcome_rules::Time(time(&first["at"]).0 + 1)})).await;
    let outsiders = [service.clone(), app.user("ann").await, app.anonymous()];
    let before = join_all(outsiders.iter().map(everything)).await;
    let mut streams = join_all(outsiders.iter().map(|api| Events::open(api, "ctf/stream"))).await;

    for challenge in ["old", "new"] {
        let answer = service.flag("b", challenge, "x").await.is("accepted");
        for solve in [&answer["solve"], &service.follow(&answer).await["solve"]] {
            assert!(
                ["rank", "points", "first_blood", "mileage"].iter().all(|field| solve.get(field).is_none()),
                "{solve}"
            );
        }
    }
    admin.post("ctf/awards", json!({"team": "b", "points": 5})).await.is("accepted");
    assert_eq!(join_all(outsiders.iter().map(everything)).await, before);
    assert_eq!(column(&standings(&admin).await, "/score"), json!([195, 90]));
    assert_eq!(Events::open(&admin, "ctf/stream?after=0").await.take(5).await[4]["data"]["challenge"], "new");

    pause(600).await;
    let lifted = app.change("ctf", json!({"freeze_at": null})).await;
    for stream in &mut streams {
        let (told, earlier): (Vec<_>, Vec<_>) = stream
            .until(|message| message["type"] == "first_blood")
            .await
            .into_iter()
            .partition(|message| message["id"].is_string());
        assert_eq!(column(&earlier, "/data"), json!([{"solves": 1}]));
        assert_eq!(column(&told, "/data/rank"), json!([2, 1, 1]));
        assert!(told[0]["seq"].as_u64() > Some(lifted.seq()));
    }
    assert_eq!(standings(&service).await, standings(&admin).await);
    app.verify().await;
}
