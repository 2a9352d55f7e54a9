//! Growing, moving and watching partitions, with two producers and two consumers under load.

use firstcome_log::{Channel, Env, Log, Placements, mover::Move};

use crate::support::*;

async fn busy_cluster() -> (App, Crowd) {
    let mut app = App::new(Mode::Cluster);
    app.start_roles(&["producer", "producer", "consumer", "consumer"]).await;
    let crowd = Crowd::start(&app).await;
    (app, crowd)
}

async fn move_to(app: &App, resource: &str, partition: u16) {
    app.run(&["partitions", "move", resource, &partition.to_string()]).await;
    assert_eq!(app.partition_of(resource).await, partition);
}

#[tokio::test]
async fn growing_and_moving_there_and_back_disturbs_nothing() {
    let (app, crowd) = busy_cluster().await;
    let home = app.partition_of("gig").await;
    app.run(&["partitions", "scale", "8"]).await;
    assert_eq!(app.partition_of("gig").await, home);
    for partition in [7, home, 7] {
        move_to(&app, "gig", partition).await;
        crowd.until_more_are_decided().await;
    }
    let applied: Value =
        serde_json::from_str(&app.run(&["partitions", "rebalance", "--apply", "--json"]).await).unwrap();
    assert_ne!(applied["moves"], json!([]));
    for step in applied["moves"].as_array().unwrap() {
        assert_eq!(app.partition_of(step["resource"].as_str().unwrap()).await, step["to"]);
    }
    crowd.until_more_are_decided().await;
    assert_contains(app.run(&["partitions", "list"]).await, "gig (");
    let (requests, resends) = crowd.check(&app).await;
    assert!(resends * 100 < requests as u64, "{resends} resends for {requests} requests");
}

#[tokio::test]
async fn a_mover_that_died_after_any_step_is_run_again() {
    let (app, crowd) = busy_cluster().await;
    let (placements, gig) = (Placements::follow(app.kafka_log(), Env::system(), []), "gig".parse().unwrap());
    for steps in 1..=3 {
        let (from, to) = (app.partition_of("gig").await, 1 - app.partition_of("gig").await);
        let closed = Move::close(&placements, &gig, to).await.unwrap().unwrap();
        if steps >= 2 {
            closed.seal().await.unwrap();
        }
        if steps == 3 {
            closed.open().await.unwrap();
        } else {
            assert_contains(
                app.try_run(&["partitions", "move", "gig", &from.to_string()]).await.unwrap_err(),
                "already being moved",
            );
        }
        pause(1_200).await;
        move_to(&app, "gig", to).await;
        crowd.until_more_are_decided().await;
    }
    crowd.check(&app).await;
}

#[tokio::test]
async fn a_producer_that_was_frozen_across_a_move_loses_nothing() {
    let (app, crowd) = busy_cluster().await;
    for _ in 0..2 {
        signal(app.producers[1].pid(), "STOP");
        for resource in ["gig", "purse"] {
            move_to(&app, resource, 1 - app.partition_of(resource).await).await;
        }
        signal(app.producers[1].pid(), "CONT");
        crowd.until_more_are_decided().await;
    }
    crowd.check(&app).await;
}

#[tokio::test]
async fn consumers_join_and_leave_under_load() {
    let (mut app, crowd) = busy_cluster().await;
    app.kafka_tool(
        "org.apache.kafka.tools.TopicCommand",
        &["--alter", "--topic", &app.name, "--partitions", "3"],
        "",
    )
    .await;
    app.start_roles(&["consumer"]).await;
    move_to(&app, "hall", 2).await;
    for left in [2, 1] {
        assert!(app.consumers.remove(0).stop().await.success());
        app.until_owned_by(left).await;
        crowd.until_more_are_decided().await;
    }
    crowd.check(&app).await;
}

#[tokio::test]
async fn creating_at_once_during_a_scale_gives_one_placement_that_outlives_compaction() {
    let mut app = App::start(Mode::Cluster, &[]).await;
    let (log, placements_topic) = (app.kafka_log(), format!("{}.placements", app.name));
    let eager = "segment.ms=100,min.cleanable.dirty.ratio=0.001";
    app.kafka_tool(
        "kafka.admin.ConfigCommand",
        &["--alter", "--topic", &placements_topic, "--add-config", eager],
        "",
    )
    .await;
    let (is_scaling, mut ids) = (std::cell::Cell::new(true), Vec::new());
    let scaling = async {
        for partitions in ["3", "5", "8"] {
            app.run(&["partitions", "scale", partitions]).await;
        }
        is_scaling.set(false);
    };
    let creating = async {
        let producers =
            app.admin().clients.into_iter().map(|client| Api::new(vec![client])).collect::<Vec<_>>();
        while is_scaling.get() {
            let id = format!("r{}", ids.len());
            let mut made =
                join_all(producers.iter().map(|api| api.put(&id, json!({"kind": "stock", "capacity": 1}))))
                    .await;
            made.sort_by_key(Reply::seq);
            assert_eq!([made[0].seq(), made[1].seq()], [1, 2]);
            ids.push(id);
        }
    };
    tokio::join!(scaling, creating);
    // Two that propose different partitions for certain, as two with different counts would.
    let producer: rdkafka::producer::FutureProducer =
        app.infra.as_ref().unwrap().kafka_client().create().unwrap();
    let loser = json!({"step": "open", "resource": "r0", "generation": 1, "partition": app.partition_of("r0").await ^ 1}).to_string();
    producer
        .send(rdkafka::producer::FutureRecord::to(&placements_topic).key("loser").payload(&loser), None)
        .await
        .unwrap();

    until("the topic is compacted", async || {
        use futures_util::StreamExt;
        assert!(app.producers[0].is_ready().await);
        let mut first = log.read(Channel::Placements, 0).unwrap();
        first.next().await.unwrap().is_ok_and(|message| message.offset > 0)
    })
    .await;
    for server in app.producers.iter_mut() {
        server.restart().await;
    }
    app.decider().stop().await;
    app.decider().restart().await;
    let placements = Placements::follow(log, Env::system(), []);
    for id in &ids {
        assert_eq!(
            placements.find(&id.parse().unwrap()).await.unwrap().unwrap().partition,
            app.partition_of(id).await
        );
        assert_eq!(app.service().claim(id, "ann").await.is("accepted").seq(), 3);
    }
}

#[tokio::test]
async fn an_impossible_order_is_refused_and_changes_nothing() {
    let app = App::start(Mode::Cluster, &[]).await;
    app.create("gig", json!({"capacity": 1})).await;
    for (order, reason) in [
        ("scale 1", "cannot shrink"),
        ("move nothing 1", "there is no resource nothing"),
        ("move gig 2", "there is no partition 2"),
        ("resume 0", "--accept-loss"),
        ("resume 0 --accept-loss", "has not stopped"),
        ("list --topic absent", "Kafka has no topic absent"),
    ] {
        let arguments: Vec<_> = ["partitions"].into_iter().chain(order.split(' ')).collect();
        assert_contains(app.try_run(&arguments).await.unwrap_err(), reason);
    }
    let listed: Value = serde_json::from_str(&app.run(&["partitions", "list", "--json"]).await).unwrap();
    assert_eq!(column(listed["items"].as_array().unwrap(), "/lag"), json!([0, 0]));
    assert_eq!(app.sql_number("SELECT generation FROM resources").await, 1);
}

#[tokio::test]
async fn lag_shows_in_our_tools_and_in_kafkas() {
    let mut app = App::start(Mode::Cluster, &[]).await;
    app.create("gig", json!({"capacity": 1})).await;
    let partition = usize::from(app.partition_of("gig").await);
    for user in ["ann", "bob"] {
        app.service().claim("gig", user).await;
    }
    // The producer may see a commit before its consumer has counted it.
    let metrics = eventually("the refusal is counted", async || {
        let counted = r#"firstcome_decisions_total{status="rejected",reason="sold_out"} 1"#;
        Some(app.consumers[0].text("/metrics").await?.1).filter(|metrics| metrics.contains(counted))
    })
    .await;
    let shipped = ["deploy/alerts.yml", "deploy/dashboard.json"]
        .map(|path| std::fs::read_to_string(in_checkout(path)).unwrap())
        .concat();
    for name in shipped
        .split(|char: char| !char.is_ascii_lowercase() && char != '_')
        .filter(|word| word.starts_with("firstcome_"))
    {
        until(&format!("{name} is exported"), async || {
            app.service().claim("gig", "cy").await;
            app.consumers[0].text("/metrics").await.unwrap().1.lines().any(|line| line.starts_with(name))
        })
        .await;
    }
    assert!(!metrics.contains("gig") && !metrics.contains("ann"));

    app.decider().stop().await;
    for user in 0..3 {
        app.service().header("Prefer", "respond-async").claim("gig", user).await.is("queued");
    }
    let ours = &app.partitions().await[partition];
    assert_eq!((&ours["lag"], &ours["owner"]), (&json!(3), &Value::Null));
    let described = app
        .kafka_tool(
            "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
            &["--describe", "--group", &app.name],
            "",
        )
        .await;
    let mut rows = described.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    assert_eq!(rows.find(|row| row.get(2) == Some(&&*partition.to_string())).unwrap()[5], "3", "{described}");
}
