//! Parts fail under load, and the history checker holds what clients were told against what is stored.
//!
//! `FAULT_ROUNDS` repeats the faults of each test; `scripts/test --long` sets it.

use std::process::{Command, Stdio};

use firstcome_testbed::{Server, free_port};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::*;

const CLUSTER: [&str; 4] = ["producer", "producer", "consumer", "consumer"];

fn rounds() -> std::ops::Range<u64> {
    0..std::env::var("FAULT_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

async fn busy_cluster(infra: Infra) -> (App, Crowd) {
    let mut app = App::on(Some(infra));
    app.start_roles(&CLUSTER).await;
    let crowd = Crowd::start(&app).await;
    (app, crowd)
}

async fn own_mysql() -> OwnServers {
    OwnServers::start(&[("FIRSTCOME_KAFKA", &Infra::shared().kafka)]).await
}

async fn own_kafka(variable: (&str, &str)) -> OwnServers {
    OwnServers::start(&[("FIRSTCOME_DATABASE", Infra::shared().database.as_str()), variable]).await
}

#[tokio::test]
async fn embedded_mode_is_killed_at_random_moments() {
    let mut app = App::start(Mode::Embedded, &[]).await;
    let (crowd, mut random) = (Crowd::start(&app).await, StdRng::seed_from_u64(1));
    for _ in 0..8 * rounds().end {
        pause(random.random_range(0..700)).await;
        app.decider().respawn();
    }
    crowd.until_more_are_decided().await;
    crowd.check(&app).await;
}

#[tokio::test]
async fn producers_and_consumers_are_killed_and_frozen() {
    let (mut app, crowd) = busy_cluster(Infra::shared()).await;
    for round in rounds() {
        let victim = round as usize % 2;
        app.producers[victim].restart().await;
        app.consumers[victim].kill();
        crowd.until_more_are_decided().await;
        app.consumers[victim].restart().await;
        app.until_owned_by(2).await;

        let frozen = [app.consumers[1 - victim].pid(), app.producers[1].pid()];
        frozen.iter().for_each(|&pid| signal(pid, "STOP"));
        app.until_owned_by(1).await;
        frozen.iter().for_each(|&pid| signal(pid, "CONT"));
        app.until_owned_by(2).await;
        crowd.until_more_are_decided().await;
    }
    crowd.check(&app).await;
}

#[tokio::test]
async fn a_consumers_link_to_mysql_fails_in_every_way() {
    let mut app = App::new(Mode::Cluster);
    app.start_roles(&CLUSTER[..3]).await;
    let (proxy, url) = Proxy::to_database(&Infra::shared().database_url(&app.name)).await;
    app.spawn("consumer").set_env("FIRSTCOME_DATABASE", url);
    app.consumers[1].restart().await;
    app.until_owned_by(2).await;
    let crowd = Crowd::start(&app).await;
    for (resource, partition) in [("gig", "0"), ("hall", "1")] {
        app.run(&["partitions", "move", resource, partition]).await;
    }
    for _ in rounds() {
        let caught = proxy.commits_caught();
        proxy.set(Link::LosingCommitReplies);
        until("replies to COMMIT are lost", async || proxy.commits_caught() >= caught + 4).await;
        for link in [Link::HoldingCommits, Link::Cut, Link::Stalled] {
            let caught = proxy.commits_caught();
            proxy.set(link);
            if link == Link::HoldingCommits {
                // Frozen in the middle of a transaction, with the fence's row locked.
                until("a COMMIT is held", async || proxy.commits_caught() > caught).await;
                signal(app.consumers[1].pid(), "STOP");
            }
            app.until_owned_by(1).await;
            crowd.until_more_are_decided().await;
            proxy.set(Link::Open);
            signal(app.consumers[1].pid(), "CONT");
            app.until_owned_by(2).await;
        }
    }
    crowd.until_more_are_decided().await;
    crowd.check(&app).await;
}

#[tokio::test]
async fn mysql_is_killed_frozen_and_restored_from_before_a_move() {
    let servers = own_mysql().await;
    let (mut app, crowd) = busy_cluster(servers.infra.clone()).await;
    for _ in rounds() {
        servers.kill("mysql");
        app.producers[0].restart().await;
        crowd.until_more_are_queued().await;
        until("consumers say so", async || !app.consumers[0].is_ready().await).await;
        servers.restart("mysql").await;
        crowd.until_more_are_decided().await;
        servers.signal("mysql", "STOP");
        crowd.until_more_are_queued().await;
        assert!(app.producers[0].is_ready().await);
        servers.signal("mysql", "CONT");
        crowd.until_more_are_decided().await;

        let dump =
            servers.run(&["mysql", "mysqldump", "--single-transaction", "--hex-blob", &app.name]).await;
        app.run(&["partitions", "move", "gig", &(1 - app.partition_of("gig").await).to_string()]).await;
        crowd.until_more_are_decided().await;
        for consumer in &mut app.consumers {
            consumer.stop().await;
        }
        app.sql(&dump).await;
        app.consumers.iter_mut().for_each(Server::respawn);
        crowd.until_more_are_decided().await;
    }
    crowd.check(&app).await;
}

#[tokio::test]
async fn kafka_is_killed_frozen_and_cut_off() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    std::fs::write(folder.path().join("kafka1.port"), port.to_string()).unwrap();
    let (proxy, database) = (Proxy::to(port).await, Infra::shared().database);
    let via = format!("127.0.0.1:{}", proxy.port);
    let servers = OwnServers::start_in(
        folder,
        &[("FIRSTCOME_DATABASE", database.as_str()), ("SERVICES_KAFKA_VIA", &via)],
    )
    .await;
    let (app, crowd) = busy_cluster(Infra { kafka: via, database }).await;
    app.create("probe", json!({"capacity": 1})).await;
    for _ in rounds() {
        servers.kill("kafka1");
        until("a producer is sure that a request is not in line", async || {
            let reply = app.service().claim("probe", "ann").await;
            assert_eq!((reply.status, reply.header("retry-after")), (503, "1"));
            reply.outcome() == "not_accepted"
        })
        .await;
        assert!(!app.producers[0].is_ready().await);
        assert_eq!(app.counts("probe").await, [1, 0, 0, 0]);
        servers.restart("kafka1").await;
        crowd.until_more_are_decided().await;

        servers.signal("kafka1", "STOP");
        pause(6_000).await;
        servers.signal("kafka1", "CONT");
        crowd.until_more_are_decided().await;
        for link in [Link::Stalled, Link::Cut] {
            proxy.set(link);
            pause(2_000).await;
        }
        proxy.set(Link::Open);
        crowd.until_more_are_decided().await;
    }
    crowd.check(&app).await;
}

#[tokio::test]
async fn kafka_loses_its_tail_under_a_running_consumer() {
    let servers = own_kafka(("SERVICES_BROKERS", "1")).await;
    let mut app = App::on(Some(servers.infra.clone()));
    app.set("partitions", "1");
    app.start_roles(&["producer", "consumer"]).await;
    app.create("gig", json!({"capacity": 9})).await;
    let segment = servers.path(&format!("kafka1/{}-0/00000000000000000000.log", app.name));
    let length = segment.metadata().unwrap().len();
    app.service().claim("gig", "ann").await.is("accepted");
    servers.kill("kafka1");
    std::fs::File::options().write(true).open(&segment).unwrap().set_len(length).unwrap();
    servers.restart("kafka1").await;

    // It takes the offset of the record that was lost.
    let hasty = app.service().header("Prefer", "respond-async").header("Idempotency-Key", "k");
    let bob = eventually("Kafka is back", async || {
        Some(hasty.claim("gig", "bob").await).filter(|reply| reply.status == 202)
    })
    .await;
    until("the partition stops", async || app.partitions().await[0]["stopped"].is_string()).await;
    app.run(&["partitions", "resume", "0", "--accept-loss"]).await;
    assert_eq!(app.service().follow(&bob).await.is("accepted").seq(), 3);
    app.verify().await;
}

#[tokio::test]
async fn the_leader_of_three_brokers_is_killed() {
    use rdkafka::consumer::{BaseConsumer, Consumer};
    let servers = own_kafka(("SERVICES_BROKERS", "3")).await;
    let observer: BaseConsumer = servers.infra.kafka_client().create().unwrap();
    let metadata = |topic| observer.fetch_metadata(topic, std::time::Duration::from_secs(5)).ok();
    until("all brokers have joined", async || {
        metadata(None).is_some_and(|cluster| cluster.brokers().len() == 3)
    })
    .await;
    let (app, crowd) = busy_cluster(servers.infra.clone()).await;
    let partition = usize::from(app.partition_of("gig").await);
    for _ in rounds() {
        let in_sync = async || {
            let metadata = metadata(Some(&app.name))?;
            let partitions = metadata.topics()[0].partitions();
            partitions
                .iter()
                .all(|partition| partition.isr().len() == 3)
                .then(|| partitions[partition].leader())
        };
        let leader = format!("kafka{}", eventually("three copies are in sync", in_sync).await);
        servers.kill(&leader);
        crowd.until_more_are_decided().await;
        servers.restart(&leader).await;
    }
    crowd.until_more_are_decided().await;
    crowd.check(&app).await;
}

/// A small file system over a folder, seen by the processes that are started with `enter`.
struct SmallDisk {
    holder: std::process::Child,
    filler: std::path::PathBuf,
}

impl SmallDisk {
    async fn over(folder: &std::path::Path, size: &str) -> Self {
        let script = format!("mount -t tmpfs -o size={size} tmpfs \"$0\" && touch \"$0/filler\" && exec cat");
        let holder = Command::new("unshare")
            .args(["-rm", "sh", "-c", &script])
            .arg(folder)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let filler =
            std::path::PathBuf::from(format!("/proc/{}/root{}/filler", holder.id(), folder.display()));
        until("the disk is mounted", async || filler.exists()).await;
        Self { holder, filler }
    }

    fn enter(&self) -> Vec<String> {
        format!("nsenter -t {} -U -m --preserve-credentials --wd=.", self.holder.id())
            .split(' ')
            .map(Into::into)
            .collect()
    }

    fn fill(&self) {
        let error = std::io::copy(&mut std::io::repeat(0), &mut std::fs::File::create(&self.filler).unwrap())
            .unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        std::fs::remove_file(&self.filler).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.holder.kill().unwrap();
        self.holder.wait().unwrap();
    }
}

#[tokio::test]
async fn embedded_modes_disk_fills_up() {
    let mut app = App::new(Mode::Embedded);
    let folder = app.path("disk");
    std::fs::create_dir(&folder).unwrap();
    let disk = SmallDisk::over(&folder, "64m").await;
    app.wrapper = disk.enter();
    app.set("data-dir", folder.to_str().unwrap());
    app.start_usual_roles().await;
    let crowd = Crowd::start(&app).await;
    for _ in rounds() {
        disk.fill();
        until("it says so", async || {
            app.producers[0].text("/readyz").await.is_some_and(|(_, why)| why.contains("disk is full"))
        })
        .await;
        pause(1_000).await;
        disk.make_room();
        crowd.until_more_are_decided().await;
        app.decider().until_ready().await;
    }
    crowd.check(&app).await;
}

#[tokio::test]
async fn the_servers_disks_fill_up() {
    let folder = tempfile::tempdir().unwrap();
    let mut disks = Vec::new();
    let mut servers = OwnServers::start_in(folder, &[]).await;
    for (name, size) in [("kafka1", "200m"), ("mysql", "400m")] {
        // Each server goes on with its data on a small disk of its own.
        let (data, saved) = (servers.path(name), servers.path("saved"));
        servers.kill(name);
        std::fs::rename(&data, &saved).unwrap();
        std::fs::create_dir(&data).unwrap();
        let disk = SmallDisk::over(&data, size).await;
        assert!(
            Command::new("cp")
                .arg("-aT")
                .arg(&saved)
                .arg(disk.filler.parent().unwrap())
                .status()
                .unwrap()
                .success()
        );
        std::fs::remove_dir_all(saved).unwrap();
        servers.wrapper = disk.enter();
        servers.restart(name).await;
        disks.push((name, disk));
    }
    let (app, crowd) = busy_cluster(servers.infra.clone()).await;
    for (name, disk) in &disks {
        disk.fill();
        crowd.until_none_are_decided().await;
        disk.make_room();
        // Kafka exits on a full disk, and MySQL retries only once a minute.
        servers.wrapper = disk.enter();
        servers.restart(name).await;
        crowd.until_more_are_decided().await;
    }
    crowd.check(&app).await;
}
