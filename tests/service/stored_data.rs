//! What earlier releases stored still opens, whole.
//!
//! Each folder in `tests/stored` has one release's embedded database, MySQL dump and log records, all of
//! the same script. They are never changed; when a format changes, `NEW_STORED_DATA=NAME` records another.

use std::path::PathBuf;

use base64::{Engine, prelude::BASE64_STANDARD};
use firstcome_log::{Channel, Log};
use futures_util::StreamExt;

use crate::support::*;

in_both_modes!(a_store_of_a_newer_format_is_refused_untouched, todays_script_gives_the_recorded_state);

const KINDS: [&str; 4] = ["stock", "seats", "counter", "contest"];
const TOPIC: &str = "stored";

fn releases() -> Vec<PathBuf> {
    let folders: Vec<_> =
        std::fs::read_dir(in_checkout("tests/stored")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

/// Every kind of request, record and row. Holds last ten years, so that reading them is all that changes.
async fn play(app: &App) {
    const YEARS: u32 = 300_000_000;
    let admin = app.admin();
    let categories = json!([{"name": "early", "capacity": 1, "price": 30}, {"name": "full"}]);
    app.create("stock", json!({"capacity": 3, "max_per_user": 2, "price": 45, "hold_seconds": YEARS, "waitlist": {}, "categories": categories})).await;
    let mut claims = Vec::new();
    for user in ["ann", "bob", "안나", "dee"] {
        claims.push(
            admin
                .header("Idempotency-Key", "k")
                .post("stock/claims", json!({"user": user, "metadata": {"note": "🎫"}}))
                .await,
        );
    }
    admin.step(&claims[0], "confirm", json!({})).await;
    admin.step(&claims[1], "extend", json!({"seconds": YEARS + 1})).await;
    admin.step(&claims[1], "change", json!({"quantity": 2})).await;
    admin.post("stock/claims", json!({"user": "ann", "quantity": 2})).await;
    admin.step(&claims[2], "cancel", json!({})).await;
    until("the offer has started", async || admin.get("stock").await["seq"] == 12).await;

    // The padding makes these settings travel in chunks.
    let seats = json!({"kind": "seats", "seats": [{"id": "01", "row": "A", "price": 5}, {"id": "02", "row": "A"}, {"id": "03", "section": "Box"}]});
    admin.send(Method::PUT, "seats", format!("{seats}{}", " ".repeat(900_000))).await.is("accepted");
    admin.patch("seats/seats/03", json!({"blocked": true})).await;
    admin.post("seats/claims", json!({"user": "ann", "seats": ["03"], "override": true, "total": 0})).await;
    admin.post("seats/claims", json!({"user": "bob", "seats": ["03"]})).await;
    if app.infra.is_some() {
        app.run(&["partitions", "move", "seats", &(1 - app.partition_of("seats").await).to_string()]).await;
    }
    admin.claim("seats", "bob").await;

    app.create("counter", json!({"capacity": 1})).await;
    admin.delete("counter").await;
    app.create("counter", json!({"kind": "counter", "initial": 10})).await;
    admin.post("counter/batch", json!({"requests": [{"addition": {"user": "ann", "amount": -7}}, {"addition": {"user": "ann", "amount": -7}}]})).await;

    let challenges = json!([{"id": "web", "flags": ["x", {"regex": "y+"}], "points": 100, "curve": "linear", "decay": 10}]);
    app.create(
        "contest",
        json!({"kind": "contest", "challenges": challenges, "freeze_at": "2020-01-01T00:00:00Z"}),
    )
    .await;
    for (team, flag) in [("red", "no"), ("red", "x"), ("blue", "yy"), ("green", "x")] {
        admin.post("contest/flags", json!({"user": team, "challenge": "web", "flag": flag})).await;
    }
    admin.post("contest/solves/4/revoke", json!({})).await;
    admin.post("contest/awards", json!({"team": "blue", "points": 5, "reason": "write-up"})).await;
    admin.patch("contest/challenges/web", json!({"points": 200})).await;
    admin.patch("contest", json!({"freeze_at": null})).await;
}

/// All that the API shows, without the times.
async fn state(app: &App) -> Value {
    fn timeless(value: Value) -> Value {
        match value {
            Value::Object(fields) => fields
                .into_iter()
                .filter(|(name, _)| name != "at" && !name.ends_with("_at"))
                .map(|(name, value)| (name, timeless(value)))
                .collect(),
            Value::Array(items) => items.into_iter().map(timeless).collect(),
            other => other,
        }
    }
    let paths =
        KINDS.iter().flat_map(|kind| ["", "/settings", "/ledger"].map(|route| format!("{kind}{route}")));
    let mut state = json!({});
    for path in paths.chain(
        ["stock/claims", "seats/claims", "seats/seats", "contest/solves", "contest/scoreboard"]
            .map(String::from),
    ) {
        state[&path] = timeless(app.admin().get(&path).await.body);
    }
    state
}

/// Later releases may show more fields, but no fewer and no others.
fn assert_includes(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (_, Value::Object(fields)) => fields
            .iter()
            .for_each(|(name, then)| assert_includes(&now[name], then, &format!("{path}/{name}"))),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_includes(now, then, path))
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

async fn assert_whole(app: &App, release: &std::path::Path) {
    assert_includes(&state(app).await, &read_json(release.join("state.json")), "");
    app.verify().await;
}

async fn todays_script_gives_the_recorded_state(mut app: App) {
    play(&app).await;
    let Ok(name) = std::env::var("NEW_STORED_DATA") else {
        return assert_whole(&app, releases().iter().max().unwrap()).await;
    };
    let folder = PathBuf::from(in_checkout("tests/stored")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("state.json"), format!("{:#}\n", state(&app).await)).unwrap();
    app.decider().stop().await;
    app.sql("UPDATE partitions SET owner = NULL").await;
    let Some(infra) = &app.infra else {
        return app.sql(&format!("VACUUM INTO '{}'", folder.join("firstcome.db").display())).await;
    };

    let (log, mut records) = (app.kafka_log(), Vec::new());
    for (name, channel) in
        [("placements", Channel::Placements), ("0", Channel::Requests(0)), ("1", Channel::Requests(1))]
    {
        let messages = log.read(channel, 0).unwrap().take(log.extent(channel).await.unwrap().end as usize);
        let packed = |bytes: &[u8]| BASE64_STANDARD.encode(lz4_flex::block::compress_prepend_size(bytes));
        records.extend(
            messages.map(|message| json!([name, packed(&message.unwrap().bytes)])).collect::<Vec<_>>().await,
        );
    }
    std::fs::write(folder.join("log.json"), format!("{:#}\n", json!(records))).unwrap();
    app.sql(&format!("UPDATE meta SET value = '{TOPIC}' WHERE name <> 'schema'")).await;
    let port = infra.database.port().unwrap().to_string();
    let dump = [
        "mysql",
        "mysqldump",
        "--port",
        &port,
        "--compact",
        "--hex-blob",
        "--skip-extended-insert",
        &app.name,
    ];
    std::fs::write(folder.join("mysql.sql"), app.run_program(&in_checkout("scripts/services"), &dump).await)
        .unwrap();
}

#[tokio::test]
async fn a_data_folder_opens_and_goes_on() {
    for release in releases() {
        let mut app = App::new(Mode::Embedded);
        std::fs::create_dir(app.path("firstcome-data")).unwrap();
        std::fs::copy(release.join("firstcome.db"), app.path("firstcome-data/firstcome.db")).unwrap();
        app.start_usual_roles().await;
        assert_whole(&app, &release).await;
        app.service().claim("seats", "cy").await.is("accepted");
    }
}

#[tokio::test]
async fn a_mysql_dump_opens() {
    for release in releases() {
        let mut app = App::new(Mode::Cluster);
        let dump = std::fs::read_to_string(release.join("mysql.sql")).unwrap();
        // Without the tie to its topic, which is long gone.
        let sql = format!(
            "CREATE DATABASE {0}; USE {0}; {dump} DELETE FROM meta WHERE value = '{TOPIC}'",
            app.name
        );
        Infra::shared().execute("information_schema", &sql).await.unwrap();
        app.start_roles(&["producer"]).await;
        assert_whole(&app, &release).await;
    }
}

#[tokio::test]
async fn log_records_are_decided_as_they_were() {
    for release in releases() {
        let mut app = App::new(Mode::Cluster);
        app.start_roles(&["producer"]).await;
        let log = app.kafka_log();
        for (number, record) in read_json(release.join("log.json")).as_array().unwrap().iter().enumerate() {
            let channel = record[0].as_str().unwrap().parse().map_or(Channel::Placements, Channel::Requests);
            let bytes = lz4_flex::block::decompress_size_prepended(
                &BASE64_STANDARD.decode(record[1].as_str().unwrap()).unwrap(),
            )
            .unwrap();
            log.append(channel, Some(&number.to_be_bytes()), bytes.into()).await.unwrap();
        }
        app.start_roles(&["consumer"]).await;
        app.until_caught_up().await;
        assert_whole(&app, &release).await;
        let resend = json!({"user": "ann", "metadata": {"note": "🎫"}});
        assert_eq!(app.service().header("Idempotency-Key", "k").post("stock/claims", resend).await.seq(), 2);
        app.service().claim("seats", "cy").await.is("accepted");
    }
}

async fn a_store_of_a_newer_format_is_refused_untouched(mut app: App) {
    app.create("gig", json!({"capacity": 1})).await;
    app.decider().stop().await;
    app.sql("UPDATE meta SET value = '9999' WHERE name = 'schema'").await;
    let fences = "SELECT CAST(SUM(token % 1000 + seen_at) AS SIGNED) FROM partitions";
    let look =
        async || (app.sql_number(fences).await, std::fs::read(app.path("firstcome-data/firstcome.db")).ok());
    let before = look().await;
    for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["verify"]] {
        assert_contains(app.try_run(command).await.unwrap_err(), "upgrade firstcome");
    }
    assert!(look().await == before);
}
