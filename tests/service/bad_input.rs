//! What a client, or a stranger on the topic, can get wrong.

use crate::support::*;

in_both_modes!(a_mistake_gets_a_problem_that_names_it);

async fn a_mistake_gets_a_problem_that_names_it(app: App) {
    app.create("gig", json!({"capacity": 1})).await;
    let long = |bytes| "x".repeat(bytes);
    let many = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let cases = [
        ("POST gig/claims", "{".into(), 400, "malformed JSON"),
        ("POST gig/claims", r#"{"user":"a"} x"#.into(), 400, "trailing characters"),
        ("POST gig/claims", r#"["a"]"#.into(), 400, "object"),
        ("POST gig/claims", "".into(), 400, "user: is needed"),
        ("POST gig/claims", r#"{"user":"a","quantty":1}"#.into(), 400, "unknown field `quantty`"),
        ("POST gig/claims", r#"{"user":"a","user":"b"}"#.into(), 400, "duplicate field `user`"),
        ("POST gig/claims", r#"{"user":true}"#.into(), 400, "user: invalid type"),
        ("POST gig/claims", r#"{"user":""}"#.into(), 400, "user: must be 1 to 256 bytes"),
        ("POST gig/claims", format!(r#"{{"user":"{}"}}"#, long(257)), 400, "user: must be 1 to 256 bytes"),
        ("POST gig/claims", r#"{"user":"a","quantity":"2"}"#.into(), 400, "quantity: invalid type"),
        (
            "POST gig/claims",
            r#"{"user":"a","quantity":0}"#.into(),
            400,
            "quantity: must be from 1 to 1000000",
        ),
        ("POST gig/claims", r#"{"user":"a","quantity":-1}"#.into(), 400, "quantity"),
        (
            "POST gig/claims",
            r#"{"user":"a","quantity":1000001}"#.into(),
            400,
            "quantity: must be from 1 to 1000000",
        ),
        ("POST gig/claims", r#"{"user":"a","quantity":1e30}"#.into(), 400, "quantity"),
        (
            "POST gig/claims",
            r#"{"user":"a","seats":["x"]}"#.into(),
            400,
            "seats: a resource of kind `stock` has none",
        ),
        ("POST gig/claims", format!(r#"{{"user":"a","seats":{}}}"#, many("1", 1001)), 400, "limit of 1000"),
        ("POST gig/claims", r#"{"user":"a","metadata":7}"#.into(), 400, "metadata: must be a JSON object"),
        ("POST gig/claims", r#"{"user":"a","metadata":{"a":"\ud800"}}"#.into(), 400, "metadata"),
        (
            "POST gig/claims",
            format!(r#"{{"user":"a","metadata":{{"a":"{}"}}}}"#, long(1024)),
            400,
            "limit of 1024",
        ),
        ("POST gig/claims", format!(r#"{{"user":"a","metadata":{}}}"#, nested(40)), 400, "nested at most"),
        ("POST gig/claims", format!(r#"{{"user":"a","metadata":{}}}"#, nested(10_000)), 400, "limit of 1024"),
        ("POST gig/claims", long(64 * 1024 + 1), 413, "64 KiB"),
        ("POST gig/claims/99/cancel", "".into(), 404, "no such claim"),
        ("POST gig/claims/x/cancel", "".into(), 404, "no such claim"),
        ("POST gig/additions", r#"{"user":"a"}"#.into(), 400, "kind `stock` takes no addition"),
        (
            "POST gig/flags",
            format!(r#"{{"user":"a","challenge":"c","flag":"{}"}}"#, long(1025)),
            400,
            "flag: is 1025 bytes",
        ),
        (
            "POST gig/batch",
            format!(r#"{{"requests":{}}}"#, many(r#"{"claim":{"user":1}}"#, 10_001)),
            400,
            "limit of 10000",
        ),
        ("POST gig/batch", r#"{"requests":[{}]}"#.into(), 400, "requests[0]: needs exactly one"),
        ("PUT new", r#"{"capacity":1}"#.into(), 400, "kind: is needed"),
        (
            "PUT new",
            format!(r#"{{"kind":"seats","seats":{}}}"#, many(r#"{"id":1}"#, 200_001)),
            400,
            "limit of 200000",
        ),
        (
            "PUT new",
            format!(
                r#"{{"kind":"contest","challenges":{}}}"#,
                many(r#"{"id":1,"flags":[],"points":1}"#, 2001)
            ),
            400,
            "limit of 2000",
        ),
        (
            "PUT new",
            format!(r#"{{"kind":"stock","capacity":1,"title":{}}}"#, "[".repeat(1_000_000)),
            400,
            "malformed JSON",
        ),
        ("PATCH gig", format!(r#"{{"waitlist":{}}}"#, nested(5_000)), 400, "recursion limit"),
        ("PATCH gig", "[]".into(), 400, "object"),
        ("PUT a%20b", "{}".into(), 400, "id: must be 1 to 128 characters"),
        (&format!("PUT {}", long(129)), "{}".into(), 400, "id: must be 1 to 128 characters"),
        ("GET gig/claims?limit=1001", "".into(), 400, "limit: must be from 1 to 1000"),
        ("GET gig/claims?state=sold", "".into(), 400, "state"),
        ("GET gig/claims?usr=a", "".into(), 400, "unknown field `usr`"),
        ("GET gig/ledger?after=x", "".into(), 400, "after"),
        ("GET gig/scoreboard", "".into(), 400, "kind `stock` has no"),
        ("GET /v2", "".into(), 404, "no such route"),
        ("DELETE gig/claims", "".into(), 405, "Allow"),
    ];
    for (call, body, status, cause) in cases {
        let (method, path) = call.split_once(' ').unwrap();
        let reply = app.admin().send(method.parse().unwrap(), path, body).await;
        assert_eq!(
            (reply.status, reply.header("content-type")),
            (status, "application/problem+json"),
            "{call}: {}",
            reply.body
        );
        assert_contains(reply["detail"].as_str().unwrap(), cause);
        assert!(reply["title"].is_string() && reply["code"].is_string() && reply.get("status").is_none());
    }
    app.admin().send(Method::POST, "gig/claims", &b"{\"user\":\"\xff\"}"[..]).await.is("invalid_request");
    app.admin().header("Idempotency-Key", &long(257)).claim("gig", "a").await.is("invalid_request");

    let at_the_limits = json!({"user": long(256), "metadata": {"a": long(1016)}});
    assert_eq!(
        app.admin()
            .header("Idempotency-Key", &long(256))
            .post("gig/claims", at_the_limits)
            .await
            .is("accepted")
            .seq(),
        2
    );
    app.create(&long(128), json!({"capacity": 1})).await;
    assert_eq!(app.sql_number("SELECT COUNT(*) FROM resources").await, 2);
}

#[tokio::test]
async fn foreign_bytes_are_set_aside_and_java_clients_hash_as_we_do() {
    let app = App::start(Mode::Cluster, &[("partitions", "7")]).await;
    let ids: Vec<_> =
        (0..24).map(|number| format!("{}{number}", &"event.2027-spring_gig:ab"[..number])).collect();
    let lines: String = ids.iter().map(|id| format!("{id} {id}\n")).collect();
    app.kafka_tool(
        "org.apache.kafka.tools.ConsoleProducer",
        &["--topic", &app.name, "--property", "parse.key=true", "--property", "key.separator= "],
        &lines,
    )
    .await;
    app.append(0, b"").await;
    app.append(0, b"fcom and then nonsense").await;

    for id in &ids {
        app.create(id, json!({"capacity": 1})).await;
    }
    app.until_caught_up().await;
    let agreeing = "SELECT COUNT(*) FROM resources r JOIN set_aside s ON s.bytes = BINARY r.resource AND s.partition_no = r.partition_no";
    assert_eq!(app.sql_number(agreeing).await, 24);
    assert_contains(app.consumers[0].text("/metrics").await.unwrap().1, "firstcome_set_aside_total 26");
}
