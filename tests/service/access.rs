//! Who may do what.

use std::collections::BTreeSet;

use crate::support::*;

in_both_modes!(every_route_with_every_credential, nobody_reads_another_users_claims);

/// The least that gets in: the `admin` key, the `service` key, a `user` token where the resource is open
/// to users, or the `public` where it is public.
const ROUTES: &str = r#"
    service GET    /v1/resources
    admin   PUT    /v1/resources/{id}
    admin   PATCH  /v1/resources/{id}
    public  GET    /v1/resources/{id}
    admin   DELETE /v1/resources/{id}
    admin   GET    /v1/resources/{id}/settings
    user    POST   /v1/resources/{id}/claims                         {"user":"ann"}
    user    GET    /v1/resources/{id}/claims
    user    GET    /v1/resources/{id}/claims/{claim}
    user    POST   /v1/resources/{id}/claims/{claim}/confirm
    user    POST   /v1/resources/{id}/claims/{claim}/extend          {"seconds":1}
    user    POST   /v1/resources/{id}/claims/{claim}/change          {"quantity":1}
    user    POST   /v1/resources/{id}/claims/{claim}/cancel
    public  GET    /v1/resources/{id}/seats
    public  GET    /v1/resources/{id}/seat-map
    admin   PATCH  /v1/resources/{id}/seats/{seat}
    user    POST   /v1/resources/{id}/additions                      {"user":"ann"}
    user    POST   /v1/resources/{id}/flags                          {"user":"ann","challenge":"c","flag":"x"}
    public  GET    /v1/resources/{id}/challenges
    admin   PATCH  /v1/resources/{id}/challenges/{challenge}
    public  GET    /v1/resources/{id}/solves
    admin   POST   /v1/resources/{id}/solves/{solve}/revoke
    admin   POST   /v1/resources/{id}/awards
    public  GET    /v1/resources/{id}/scoreboard
    public  GET    /v1/resources/{id}/timeline
    service POST   /v1/resources/{id}/batch                          {"requests":[]}
    user    GET    /v1/requests/{request_id}
    admin   GET    /v1/resources/{id}/ledger
    admin   POST   /v1/resources/{id}/import
    admin   POST   /v1/resources/{id}/links
    admin   GET    /v1/resources/{id}/export/{what}
    public  GET    /v1/resources/{id}/stream
    public  POST   /v1/resources/{id}/stream/tickets
    admin   GET    /v1/resources/{id}/webhooks
    admin   POST   /v1/resources/{id}/webhooks/{webhook}/resend
    admin   POST   /v1/tokens
    admin   GET    /v1/partitions"#;

async fn every_route_with_every_credential(mode: Mode) {
    let app = App::start(mode, &[("user-rate", "10000")]).await;
    let routes: Vec<Vec<_>> = ROUTES.trim().lines().map(|line| line.split_whitespace().collect()).collect();
    let document = app.anonymous().get("/openapi.json").await;
    let served = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path.clone()))
    });
    assert_eq!(
        served.collect::<BTreeSet<_>>(),
        routes.iter().map(|route| (route[1].into(), route[2].into())).collect()
    );

    let elsewhere = app.with(&app.token(json!({"user": "ann", "resource": "elsewhere"})).await);
    let callers = [
        ("admin", app.admin()),
        ("service", app.service()),
        ("user", app.user("ann").await),
        ("confined", elsewhere),
        ("nobody", app.anonymous()),
        ("impostor", app.with("wrong")),
    ];
    for (id, is_open, is_public) in
        [("private", false, false), ("open", true, false), ("public", false, true)]
    {
        app.create(id, json!({"kind": "seats", "seats": [{"id": "A"}, {"id": "B"}], "open_to_users": is_open, "public": is_public})).await;
        let claim = app.service().claim(id, "ann").await;
        // It keeps the resource from being deleted.
        app.service().claim(id, "bob").await;
        for route in &routes {
            let path = route[2]
                .replace("{id}", id)
                .replace("{claim}", "2")
                .replace("{request_id}", claim["request_id"].as_str().unwrap());
            for (caller, api) in &callers {
                let reply =
                    api.send(route[1].parse().unwrap(), &path, route.get(3).unwrap_or(&"").to_string()).await;
                let is_allowed = match (*caller, route[0]) {
                    ("admin", _) | ("service", "service" | "user" | "public") => true,
                    ("user", "user") => is_open,
                    ("user", "public") => is_open || is_public,
                    ("nobody", "public") => is_public && route[1] == "GET",
                    _ => false,
                };
                let refusals: &[_] = match *caller {
                    "nobody" | "impostor" => &[401],
                    _ if path.starts_with("/v1/requests") => &[403, 404],
                    _ => &[403],
                };
                assert_eq!(
                    !refusals.contains(&reply.status),
                    is_allowed,
                    "{caller} {} {path}: {} {}",
                    route[1],
                    reply.status,
                    reply.body
                );
                assert!(reply.status < 500 && (reply.status != 401 || !is_allowed));
            }
        }
    }
    app.anonymous().get("missing").await.is("unauthorized");
}

async fn nobody_reads_another_users_claims(app: App) {
    app.create(
        "hall",
        json!({"kind": "seats", "seats": [{"id": "A"}, {"id": "B"}], "open_to_users": true, "public": true}),
    )
    .await;
    let (ann, bob) = (app.user("ann").await, app.user("bob").await);
    let mut live = Events::open(&bob, "hall/stream").await;
    let keyed = |api: &Api| api.header("Idempotency-Key", "same");
    let hers = keyed(&ann).post("hall/claims", json!({})).await.is("accepted");
    bob.claim("hall", "ann").await.is("forbidden");
    bob.post("hall/flags", json!({"team": "ann", "challenge": "c", "flag": "x"})).await.is("forbidden");
    bob.get("hall/claims?user=ann").await.is("forbidden");
    for hidden in [
        bob.get(&hers.claim_path()).await,
        bob.follow(&hers).await,
        bob.step(&hers, "cancel", json!({})).await,
    ] {
        hidden.is("not_found");
    }
    let his = keyed(&bob).post("hall/claims", json!({})).await.is("accepted");
    assert_eq!(bob.list("hall/claims").await, [his["claim"].clone()]);
    assert_eq!(column(&bob.list("hall/seats").await, "/claim"), json!([null, his.seq()]));
    assert_eq!(live.take(1).await[0]["data"], his["claim"]);
    assert_eq!(Events::open(&bob, "hall/stream?after=0").await.take(1).await[0]["data"], his["claim"]);
    assert_eq!(
        Events::open(&app.anonymous(), "hall/stream?after=0").await.next().await.unwrap()["type"],
        "counts"
    );
    assert_eq!(ann.follow(&hers).await.body, hers.body);
}

#[tokio::test]
async fn browsers_are_let_in_from_listed_origins_only() {
    for (flags, allowed) in
        [(&[("allow-origin", "https://Shop.example/")][..], "https://shop.example"), (&[], "")]
    {
        let app = App::start(Mode::Embedded, flags).await;
        for (origin, expected) in [("https://shop.example", allowed), ("https://other.example", "")] {
            let preflight =
                app.anonymous().header("Origin", origin).header("Access-Control-Request-Method", "POST");
            let response = preflight.request(Method::OPTIONS, "gig/claims").send().await.unwrap();
            let header = |name| response.headers().get(name).map_or("", |value| value.to_str().unwrap());
            assert_eq!(header("access-control-allow-origin"), expected);
            assert!(
                expected.is_empty() || header("access-control-allow-headers").contains("idempotency-key")
            );
            assert_eq!(
                app.admin().header("Origin", origin).get("gig").await.header("access-control-allow-origin"),
                expected
            );
        }
    }
}
