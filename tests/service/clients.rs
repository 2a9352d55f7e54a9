//! The example clients, and the OpenAPI document.

use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use axum::{body::Body, extract::Request, response::Response};
use firstcome_testbed::ADMIN_KEY;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

in_both_modes!(
    the_examples_claim_once_and_follow_the_stream,
    k6_fills_a_waitlist_of_five,
    schemathesis_finds_nothing
);

/// Passes everything on, but answers the first claim `outcome_unknown` although it arrived.
async fn doubting_gateway(to: String) -> String {
    let has_doubted = Arc::new(AtomicBool::new(false));
    serve(axum::Router::new().fallback(async move |request: Request| {
        let (parts, body) = request.into_parts();
        let passed = reqwest::Client::new()
            .request(parts.method.clone(), format!("{to}{}", parts.uri))
            .headers(parts.headers);
        let reply = passed.body(axum::body::to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
        if parts.method == Method::POST && !has_doubted.swap(true, Relaxed) {
            return Response::builder()
                .status(503)
                .body(json!({"code": "outcome_unknown"}).to_string().into())
                .unwrap();
        }
        let response = Response::builder().status(reply.status());
        let chunks = futures_util::stream::try_unfold(reply, async |mut reply| {
            reply.chunk().await.map(|chunk| chunk.zip(Some(reply)))
        });
        response.body(Body::from_stream(chunks)).unwrap()
    }))
    .await
}

async fn the_examples_claim_once_and_follow_the_stream(mut app: App) {
    let flags = [
        "--target",
        "es2023",
        "--module",
        "es2022",
        "--skipLibCheck",
        "--moduleResolution",
        "bundler",
        "--types",
        "node",
        "--outDir",
        ".",
    ];
    let (source, types) = (in_checkout("examples/claim.ts"), in_checkout("node_modules/@types"));
    app.run_program(
        &in_checkout("node_modules/.bin/tsc"),
        &[&flags[..], &["--typeRoots", &types, &source]].concat(),
    )
    .await;
    std::fs::rename(app.path("claim.js"), app.path("claim.mjs")).unwrap();

    for (program, script) in
        [("python3", in_checkout("examples/claim.py").into()), ("node", app.path("claim.mjs"))]
    {
        app.create(program, json!({"capacity": 0, "waitlist": {}, "open_to_users": true})).await;
        let mut expected = vec!["trying again", "waitlisted", "position 1", "confirmed"];
        if let Some(consumer) = app.consumers.first_mut() {
            consumer.stop().await;
            expected.insert(1, "queued");
        }
        let mut client = tokio::process::Command::new(program);
        client.arg(script).arg(program).env("FIRSTCOME_TOKEN", app.token(json!({"user": "ann"})).await);
        client.env("FIRSTCOME_URL", doubting_gateway(app.producers[0].client.url().into()).await);
        let mut client = client.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(client.stdout.take().unwrap()).lines();
        for step in expected {
            assert_contains(lines.next_line().await.unwrap().unwrap(), step);
            match step {
                "queued" => app.decider().restart().await,
                "position 1" => drop(app.change(program, json!({"capacity": 1})).await),
                _ => {}
            }
        }
        assert!(client.wait().await.unwrap().success());
        assert_eq!(
            column(&app.admin().list(&format!("{program}/ledger?user=ann")).await, "/request/type"),
            json!(["claim", "promote"])
        );
    }
}

async fn k6_fills_a_waitlist_of_five(app: App) {
    app.run_program(
        "k6",
        &["run", "--quiet", "--no-usage-report", "--address=", &in_checkout("examples/waitlist.k6.js")],
    )
    .await;
}

async fn schemathesis_finds_nothing(app: App) {
    let challenges = json!([{"id": "web1", "flags": ["CTF{x}"], "points": 5}]);
    app.create("gig", json!({"kind": "seats", "seats": [{"id": "A-1"}, {"id": "A-2"}], "hold_seconds": 60, "waitlist": {}, "open_to_users": true})).await;
    app.create("ctf", json!({"kind": "contest", "challenges": challenges})).await;
    app.create("likes", json!({"kind": "counter"})).await;
    app.service().claim("gig", "ann").await;
    app.service().flag("ann", "web1", "CTF{x}").await;
    let (config, document) =
        (in_checkout("tests/schemathesis.toml"), format!("{}/openapi.json", app.producers[0].client.url()));
    let credential = format!("Authorization: Bearer {ADMIN_KEY}");
    app.run_program("schemathesis", &["--config-file", &config, "run", &document, "--header", &credential])
        .await;
    app.verify().await;
}

#[tokio::test]
async fn the_document_names_every_reason_and_code_that_the_manual_does() {
    let app = App::start(Mode::Embedded, &[]).await;
    let document = app.anonymous().get("/openapi.json").await;
    let manual = ["docs/api.md", "docs/rules.md"]
        .map(|path| std::fs::read_to_string(in_checkout(path)).unwrap())
        .concat();
    for (schema, count) in [("Reason", 22), ("Code", 13), ("Status", 4)] {
        let values = document["components"]["schemas"][schema]["oneOf"].as_array().unwrap();
        assert_eq!(values.len(), count);
        values
            .iter()
            .for_each(|value| assert_contains(&manual, &format!("`{}`", value["const"].as_str().unwrap())));
    }
}
