//! Servers and settings that are refused, logs that are damaged, and TLS.

use rdkafka::{
    Offset, TopicPartitionList,
    admin::{NewTopic, TopicReplication},
};

use crate::support::*;

async fn refusal(app: &App, role: &str) -> String {
    app.try_run(&[role, "--listen", "127.0.0.1:0"]).await.unwrap_err()
}

async fn until_stopped(app: &App, partition: u16) -> String {
    eventually("the partition stops", async || {
        Some(app.partitions().await.get(usize::from(partition))?["stopped"].as_str()?.to_owned())
    })
    .await
}

#[tokio::test]
async fn a_topic_or_database_that_would_break_a_promise_is_refused() {
    let (mut app, infra) = (App::new(Mode::Cluster), Infra::shared());
    let (admin, options) = infra.kafka_admin();
    admin
        .create_topics(
            [&NewTopic::new(&app.name, 2, TopicReplication::Fixed(1)).set("cleanup.policy", "compact")],
            &options,
        )
        .await
        .unwrap();
    let advice = refusal(&app, "producer").await;
    let settings = advice.split("--add-config ").nth(1).unwrap().trim();
    assert_eq!(settings, "cleanup.policy=delete,message.timestamp.type=LogAppendTime,flush.messages=1");
    app.kafka_tool(
        "kafka.admin.ConfigCommand",
        &["--alter", "--topic", &app.name, "--add-config", settings],
        "",
    )
    .await;
    app.start_roles(&["serve"]).await;
    app.create("gig", json!({"capacity": 1})).await;

    let mut other = App::new(Mode::Cluster);
    other.set("database", &infra.database_url(&app.name));
    assert_contains(
        refusal(&other, "consumer").await,
        &format!("the database belongs to topic {}", app.name),
    );
    std::fs::write(other.path("kafka.properties"), "acks=1\n").unwrap();
    assert_contains(
        refusal(other.set_flag("kafka-config", "kafka.properties"), "consumer").await,
        "line 1 of the Kafka properties sets acks",
    );
}

#[tokio::test]
async fn tls_and_scram_work_and_no_secret_is_shown() {
    let servers = OwnServers::start(&[("SERVICES_TLS", "1")]).await;
    let read = |name| std::fs::read_to_string(servers.path(name)).unwrap().trim().to_owned();
    let (password, authority) = (read("password"), servers.path("ca.pem").display().to_string());
    servers
        .infra
        .execute("information_schema", "SET GLOBAL innodb_flush_log_at_trx_commit = 2")
        .await
        .unwrap();
    let mut app = App::on(Some(servers.infra.clone()));
    assert_contains(refusal(&app, "serve").await, "SET PERSIST innodb_flush_log_at_trx_commit = 1");
    servers
        .infra
        .execute(
            "information_schema",
            "SET GLOBAL innodb_flush_log_at_trx_commit = 1, require_secure_transport = ON",
        )
        .await
        .unwrap();

    let properties = format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\nsasl.username=firstcome\nsasl.password={password}\nssl.ca.location={authority}\n"
    );
    std::fs::write(app.path("kafka.properties"), &properties).unwrap();
    let verified = format!("{}?ssl-mode=verify_identity", servers.infra.database_url(&app.name));
    app.set("kafka", &format!("127.0.0.1:{}", read("kafka1-tls.port")))
        .set("kafka-config", "kafka.properties")
        .set("log", "trace");
    let untrusted = refusal(app.set_flag("database", &verified), "serve").await;
    assert_contains(&untrusted, "certificate verify failed");
    app.set("database", &format!("{verified}&ssl-ca={authority}"));
    app.start_roles(&["producer", "consumer"]).await;
    app.create("gig", json!({"capacity": 1})).await;
    app.service().claim("gig", "ann").await.is("accepted");

    std::fs::write(app.path("kafka.properties"), properties.replace(&password, "wrong")).unwrap();
    let intruder = app.spawn("producer");
    until("the log says why", async || intruder.log().contains("SASL authentication error")).await;
    assert!(!intruder.is_ready().await);
    let mut shown = vec![untrusted];
    for command in ["serve", "producer", "consumer", "verify", "partitions", "token"] {
        shown.push(app.run(&[command, "--help"]).await);
    }
    for text in shown.into_iter().chain(app.servers().map(|server| server.log())) {
        for secret in [
            &password,
            firstcome_testbed::ADMIN_KEY,
            firstcome_testbed::SERVICE_KEY,
            firstcome_testbed::JWT_SECRET,
        ] {
            assert_eq!(text.lines().find(|line| line.contains(secret)), None);
        }
    }
}

#[tokio::test]
async fn records_dropped_unread_stop_only_their_partition() {
    let mut app = App::start(Mode::Cluster, &[]).await;
    for id in ["gig", "talk"] {
        app.create(id, json!({"capacity": 9})).await;
    }
    let damaged = app.partition_of("gig").await;
    app.run(&["partitions", "move", "talk", &(1 - damaged).to_string()]).await;
    app.decider().stop().await;
    let hasty = app.service().header("Prefer", "respond-async");
    let lost = hasty.claim("gig", "lost").await.is("queued");
    let ((admin, options), mut all) = (Infra::shared().kafka_admin(), TopicPartitionList::new());
    all.add_partition_offset(&app.name, damaged.into(), Offset::End).unwrap();
    admin.delete_records(&all, &options).await.unwrap();
    let kept = hasty.claim("gig", "kept").await.is("queued");

    app.decider().respawn();
    assert_contains(until_stopped(&app, damaged).await, "dropped unread");
    app.service().claim("talk", "ann").await.is("accepted");
    assert_contains(
        app.consumers[0].text("/readyz").await.unwrap().1,
        &format!("partitions resume {damaged} --accept-loss"),
    );
    assert_contains(
        app.consumers[0].text("/metrics").await.unwrap().1,
        &format!("firstcome_partition_stopped{{partition=\"{damaged}\"}} 1"),
    );
    assert_contains(
        app.try_run(&["partitions", "move", "talk", &damaged.to_string()]).await.unwrap_err(),
        "is stopped",
    );

    app.run(&["partitions", "resume", &damaged.to_string(), "--accept-loss"]).await;
    assert_eq!(app.service().follow(&kept).await.is("accepted").seq(), 2);
    app.service().follow(&lost).await.is("not_found");
    app.decider().until_ready().await;
}

#[tokio::test]
async fn topics_made_anew_stop_the_partition_until_it_is_resumed() {
    let mut app = App::start(Mode::Cluster, &[]).await;
    app.create("gig", json!({"capacity": 9})).await;
    let moved = 1 - app.partition_of("gig").await;
    app.run(&["partitions", "move", "gig", &moved.to_string()]).await;
    app.service().claim("gig", "ann").await.is("accepted");
    app.producers.clear();
    app.decider().stop().await;
    let (admin, options) = Infra::shared().kafka_admin();
    admin.delete_topics(&[&app.name, &format!("{}.placements", app.name)], &options).await.unwrap();
    app.spawn("producer").until_ready().await;
    // The new topic grows past the stored offset, so only the last record's identity tells them apart.
    for _ in 0..5 {
        app.append(moved, b"filler").await;
    }

    app.decider().respawn();
    assert_contains(until_stopped(&app, moved).await, "is not the record that was applied");
    assert_contains(until_stopped(&app, 1 - moved).await, "lost its tail or was made anew");
    for partition in ["0", "1"] {
        app.run(&["partitions", "resume", partition, "--accept-loss"]).await;
    }
    app.service().claim("gig", "ann").await.is("user_limit");
    assert_eq!(app.service().claim("gig", "bob").await.is("accepted").seq(), 4);
    app.verify().await;
}

#[tokio::test]
async fn a_record_of_a_newer_format_stops_its_partition() {
    let app = App::start(Mode::Cluster, &[]).await;
    app.append_newer_record(1).await;
    assert_contains(until_stopped(&app, 1).await, "upgrade this consumer");
    assert_eq!(app.partitions().await[1]["lag"], 1);
}
