//! Starting, stopping and verifying.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

in_both_modes!(stopping_answers_what_is_under_way, verify_names_what_was_altered);

#[tokio::test]
async fn serve_needs_no_set_up_and_keeps_its_key() {
    let mut app = App::new(Mode::Embedded);
    app.set("admin-key", "").set("jwt-secret", "").spawn("serve").until_ready().await;
    let greeting = app.producers[0].log();
    let key = greeting.lines().find_map(|line| line.strip_prefix("Admin key: ")).unwrap();
    let suggestion = greeting.lines().find(|line| line.contains("curl")).unwrap();
    let output = tokio::process::Command::new("sh").args(["-c", suggestion]).output().await.unwrap();
    assert_contains(String::from_utf8_lossy(&output.stdout), r#""status":"accepted""#);
    for file in ["admin-key", "jwt-secret", "firstcome.db", "firstcome.db-wal"] {
        assert_eq!(
            app.path("firstcome-data").join(file).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{file}"
        );
    }
    let logged = greeting.lines().find(|line| line.starts_with('{')).unwrap();
    assert_eq!(serde_json::from_str::<Value>(logged).unwrap()["level"], "INFO");

    assert_contains(
        app.try_run(&["serve", "--listen", "127.0.0.1:0"]).await.unwrap_err(),
        "another server is running",
    );
    app.producers[0].restart().await;
    app.with(key).claim("gig", "ann").await.is("accepted");
    app.with("").claim("gig", "bob").await.is("unauthorized");
}

#[tokio::test]
async fn flags_that_do_not_go_together_are_refused() {
    let mut app = App::new(Mode::Embedded);
    app.set("admin-key", "");
    let database = "mysql://user:hunter2@127.0.0.1:1/db";
    for (arguments, cause) in [
        (&["serve", "--kafka", "127.0.0.1:1"][..], "--database is needed"),
        (&["serve", "--database", database], "--kafka is needed"),
        (&["consumer"], "needs --kafka and --database"),
        (&["producer", "--kafka", "127.0.0.1:1", "--database", database], "needs --admin-key"),
        (
            &["consumer", "--kafka", "127.0.0.1:1", "--database", "postgres://user:hunter2@x/db"],
            "must look like mysql://",
        ),
        (&["serve", "--jwks-url", "http://127.0.0.1:1"], "--jwt-issuer"),
        (&["serve", "--allow-origin", "*"], "a scheme and a host"),
        (&["verify"], "give --data-dir or --database"),
    ] {
        let output = app.try_run(arguments).await.unwrap_err();
        assert_contains(&output, cause);
        assert!(!output.contains("hunter2"));
    }
}

async fn stopping_answers_what_is_under_way(mut app: App) {
    let crowd = Crowd::start(&app).await;
    let mut stream = Events::open(
        &Api::new(vec![app.producers[0].client.with(firstcome_testbed::ADMIN_KEY)]),
        "gig/stream",
    )
    .await;
    app.verify().await;
    assert!(app.producers[0].stop().await.success());
    while stream.next().await.is_some() {}
    app.producers[0].restart().await;
    assert!(app.decider().stop().await.success());
    app.decider().restart().await;
    crowd.until_more_are_decided().await;
    crowd.check(&app).await;
}

async fn verify_names_what_was_altered(app: App) {
    let alterations = [
        (
            "UPDATE claims SET user = 'eve' WHERE id = 3 AND",
            r#"claims id 3: user is "eve", but the ledger gives "bob""#,
        ),
        ("DELETE FROM claims WHERE id = 2 AND", "claims id 2: this row is missing"),
        ("UPDATE claims SET id = 9 WHERE id = 3 AND", "claims id 9: no entry made this row"),
        ("UPDATE resources SET confirmed = 1 WHERE", "resources: confirmed is 1, but the ledger gives 2"),
        ("UPDATE settings SET json = '{}' WHERE", "settings: json is a text of 2 bytes"),
        (
            "UPDATE ledger SET entries = SUBSTR(entries, 1, 30) WHERE first_seq = 3 AND",
            "the ledger page that starts at entry 3 fails its checksum",
        ),
        ("DELETE FROM ledger WHERE first_seq = 2 AND", "entry 2: the ledger has entry 3 in its place"),
        ("DELETE FROM ledger WHERE first_seq = 4 AND", "resources: last_seq is 4, but the ledger gives 3"),
    ];
    for number in 0..=alterations.len() {
        app.create(&format!("r{number}"), json!({"capacity": 2})).await;
        for user in ["ann", "bob", "cy"] {
            app.service().claim(&format!("r{number}"), user).await;
        }
    }
    app.verify().await;
    for (number, (sql, difference)) in alterations.iter().enumerate() {
        app.sql(&format!("{sql} resource = 'r{number}'")).await;
        assert_contains(
            app.try_run(&["verify", &format!("r{number}")]).await.unwrap_err(),
            &format!("r{number}: {difference}"),
        );
    }
    assert_contains(app.try_run(&["verify"]).await.unwrap_err(), "8 of 9 resources differ");
    assert_contains(app.run(&["verify", "r8"]).await, "entries: 4");
    assert_contains(app.try_run(&["verify", "r9"]).await.unwrap_err(), "there is no resource r9");
}
