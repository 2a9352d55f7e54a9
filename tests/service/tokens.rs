//! User tokens, from a shared secret and from an identity provider.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use firstcome_testbed::JWT_SECRET;
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use parking_lot::Mutex;

use crate::support::*;

in_both_modes!(only_a_rightly_signed_live_token_gets_in, a_user_is_held_to_a_rate);

fn claims(changes: Value) -> Value {
    let mut claims = json!({"sub": "ann", "exp": in_millis(600_000).0 / 1000, "iss": "https://id.example", "aud": "tickets"});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

fn signed(secret: &str, changes: Value) -> String {
    jsonwebtoken::encode(
        &Header::default(),
        &claims(changes),
        &EncodingKey::from_secret(secret.as_bytes()).unwrap(),
    )
    .unwrap()
}

const AUDIENCE: [(&str, &str); 2] = [("jwt-issuer", "https://id.example"), ("jwt-audience", "tickets")];

async fn only_a_rightly_signed_live_token_gets_in(mode: Mode) {
    let (newer, admin_keys) =
        ("a-newer-secret-of-at-least-32-bytes", format!("{},next-key", firstcome_testbed::ADMIN_KEY));
    let app = App::start(
        mode,
        &[
            AUDIENCE[0],
            AUDIENCE[1],
            ("jwt-secret", &format!("{newer},{JWT_SECRET}")),
            ("admin-key", &admin_keys),
        ],
    )
    .await;
    app.with("next-key")
        .put("gig", json!({"kind": "stock", "capacity": 9, "open_to_users": true}))
        .await
        .is("accepted");
    let made = app.run(&["token", "made", "--resource", "gig"]).await;
    for (token, user) in [
        (&*signed(JWT_SECRET, json!({})), "ann"),
        (&signed(newer, json!({"sub": "bob"})), "bob"),
        (made.trim(), "made"),
    ] {
        assert_eq!(app.with(token).post("gig/claims", json!({})).await.is("accepted")["claim"]["user"], user);
    }

    let unsigned = [json!({"alg": "none"}), claims(json!({}))]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".")
        + ".";
    let flawed = [
        json!({"exp": in_millis(-2_000).0 / 1000}),
        json!({"exp": null}),
        json!({"nbf": u32::MAX}),
        json!({"sub": null}),
        json!({"sub": ""}),
    ];
    let misaddressed = [json!({"aud": "other"}), json!({"aud": null}), json!({"iss": "other"})];
    let refused = flawed.into_iter().chain(misaddressed).map(|changes| signed(JWT_SECRET, changes));
    let ticket = app.service().post("gig/stream/tickets", json!({})).await["ticket"].as_str().unwrap().into();
    for token in refused.chain([unsigned, signed("another-secret-of-at-least-32-bytes", json!({})), ticket]) {
        assert_eq!(app.with(&token).get("gig").await.is("unauthorized").header("www-authenticate"), "Bearer");
    }
}

async fn a_user_is_held_to_a_rate(app: App) {
    app.create("likes", json!({"kind": "counter", "open_to_users": true})).await;
    let (ann, bob) = (app.user("ann").await, app.user("bob").await);
    let replies = join_all((0..200).map(|_| ann.post("likes/additions", json!({})))).await;
    let accepted = tally(&replies)["accepted"].as_u64().unwrap();
    assert!((20..150).contains(&accepted), "{accepted}");
    assert!(
        replies
            .iter()
            .all(|reply| reply.status == 200 || (reply.status, reply.header("retry-after")) == (429, "1"))
    );
    assert_eq!(bob.post("likes/additions", json!({})).await["value"], accepted + 1);
}

fn new_key(id: &str, algorithm: Algorithm) -> (Header, EncodingKey, Jwk) {
    let script = match algorithm {
        Algorithm::RS256 => "openssl genrsa 2048 | openssl rsa -traditional -outform DER",
        _ => "openssl ecparam -name prime256v1 -genkey -noout | openssl pkcs8 -topk8 -nocrypt -outform DER",
    };
    let der = std::process::Command::new("sh").args(["-c", script]).output().unwrap().stdout;
    let key = if algorithm == Algorithm::RS256 {
        EncodingKey::from_rsa_der(&der)
    } else {
        EncodingKey::from_ec_der(&der)
    };
    let (mut jwk, mut header) = (Jwk::from_encoding_key(&key, algorithm).unwrap(), Header::new(algorithm));
    (jwk.common.key_id, header.kid) = (Some(id.into()), Some(id.into()));
    (header, key, jwk)
}

#[tokio::test]
async fn an_identity_providers_keys_can_rotate() {
    let (old, new, forged) = (
        new_key("old", Algorithm::RS256),
        new_key("new", Algorithm::ES256),
        new_key("old", Algorithm::RS256),
    );
    let published = Arc::new(Mutex::new(json!({"keys": [{"kty": "unheard of"}, old.2]})));
    let shown = published.clone();
    let url = serve(axum::Router::new().fallback(async move || axum::Json(shown.lock().clone()))).await;
    let app =
        App::start(Mode::Embedded, &[AUDIENCE[0], AUDIENCE[1], ("jwks-url", &url), ("user-rate", "1000")])
            .await;
    app.create("gig", json!({"capacity": 1, "open_to_users": true})).await;
    let status = async |key: &(Header, EncodingKey, Jwk), changes| {
        app.with(&jsonwebtoken::encode(&key.0, &claims(changes), &key.1).unwrap()).get("gig").await.status
    };
    assert_eq!(status(&old, json!({})).await, 200);
    assert_eq!(
        [
            status(&old, json!({"aud": "other"})).await,
            status(&forged, json!({})).await,
            status(&new, json!({})).await
        ],
        [401; 3]
    );

    *published.lock() = json!({"keys": [new.2]});
    until("the new key is known", async || status(&new, json!({})).await == 200).await;
    assert_eq!(status(&old, json!({})).await, 401);
}
