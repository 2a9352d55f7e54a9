//! `serve`, `producer` and `consumer`: the same wiring, with one role or both.

mod args;
mod startup;

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::Router;
use firstcome_consumer::{Consumer, Troubles, webhooks::Sender};
use firstcome_log::{Env, Log, Placements};
use firstcome_producer::{Producer, http, line::Line};
use metrics::gauge;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

pub use args::{ConsumerArgs, ListenArgs, ProducerArgs, ServerArgs};

use super::print;
use crate::{
    backend::EmbeddedArgs,
    data_dir::{self, DataDir},
    health::{self, Readiness},
    telemetry,
};
use startup::Backend;

const MOST_OPEN_FILES: u64 = 66_000;
/// A start that takes longer answers health checks meanwhile.
const QUICK_START: Duration = Duration::from_secs(5);
const TIDY_EVERY: Duration = Duration::from_secs(5);
/// Where other consumers can take over, this one waits no longer for its own producer's requests.
const HAND_OVER_AFTER: Duration = Duration::from_millis(300);

pub async fn run(
    server: ServerArgs,
    embedded: Option<EmbeddedArgs>,
    mut producer: Option<ProducerArgs>,
    consumer: Option<ConsumerArgs>,
) -> Result<()> {
    server.logging.start();
    let (env, metrics, shutdown) = (Env::system(), telemetry::start_metrics()?, on_signal()?);
    let data_dir = embedded
        .filter(|_| !server.cluster.is_given())
        .map(|args| DataDir::lock(&args.data_dir))
        .transpose()?;
    let cluster = data_dir.is_none().then(|| server.cluster.open()).transpose()?;
    let made_key =
        producer.as_mut().map(|args| complete_keys(args, data_dir.as_ref(), &env)).transpose()?.flatten();
    let producer = producer.map(|args| anyhow::Ok((args.credentials()?, args.allow_origin))).transpose()?;

    let wanted = server.address.listen;
    let listener = http::listen(wanted)
        .with_context(|| format!("cannot listen on {wanted}; choose another address with --listen"))?;
    let address = listener.local_addr()?;
    // A quarter is kept for the database, Kafka and webhooks.
    let most_connections =
        (rlimit::increase_nofile_limit(MOST_OPEN_FILES)?.min(MOST_OPEN_FILES) * 3 / 4) as u32;
    let (listener, backend) = match (cluster, &data_dir) {
        (Some((log, store)), _) => {
            let starting =
                while_starting(listener, &metrics, startup::cluster(log, store, server.partitions));
            let Some(started) = shutdown.run_until_cancelled(starting).await else { return Ok(()) };
            started?
        }
        (None, data_dir) => {
            (listener, startup::embedded(data_dir.as_ref().context("there is no data folder")?, &env).await?)
        }
    };
    let Backend { log, store, placements, store_ready } = backend;

    let (troubles, mut router) = (Troubles::default(), Router::new());
    let mut readiness = Readiness::Consumer(log.clone(), troubles.clone());
    let (line, producer) = producer
        .map(|(credentials, origins)| {
            let line = Line::new(
                log.clone(),
                store.separate(),
                env.clone(),
                Placements::follow(log.clone(), env.clone(), placements),
            );
            let producer = Producer::new(line.clone(), credentials, shutdown.clone());
            router = producer.router(origins);
            if log.is_durable() {
                readiness = Readiness::Producer(line.clone());
            }
            (line, producer)
        })
        .unzip();
    let consumer = consumer.map(|args| {
        anyhow::Ok(Consumer {
            webhooks: Some(Sender::new(&store, env.clone(), args.allow_private_webhooks)?),
            on_commit: Box::new(move |committed| line.as_ref().map_or((), |line| line.hand_over(committed))),
            name: format!("{}/{}", gethostname::gethostname().display(), std::process::id()),
            log: log.clone(),
            store,
            env,
            troubles,
        })
    });
    let consumer = consumer.transpose()?;

    greet(address, producer.is_some(), made_key.as_deref())?;
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), embedded = data_dir.is_some(), "listening");
    tokio::spawn(tidy(log.clone(), producer, metrics.clone()));
    let router = router.merge(health::routes(readiness, metrics));
    let stop_deciding = CancellationToken::new();
    let serving = async {
        let mut served = tokio::spawn(http::serve(listener, router, most_connections, shutdown.clone()));
        shutdown.cancelled().await;
        tracing::info!("shutting down");
        if log.is_durable() {
            sleep(HAND_OVER_AFTER).await;
            stop_deciding.cancel();
        }
        (&mut served).await?;
        stop_deciding.cancel();
        anyhow::Ok(())
    };
    let deciding = async {
        if let (Some(()), Some(consumer)) =
            (shutdown.run_until_cancelled(store_ready).await.transpose()?, consumer)
        {
            tokio::spawn(consumer.run(stop_deciding.clone())).await?;
        }
        Ok(())
    };
    tokio::try_join!(serving, deciding).map(drop)
}

fn on_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let on_drop = shutdown.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => drop(on_drop),
            _ = interrupt.recv() => drop(on_drop),
        }
    });
    Ok(shutdown)
}

/// Takes from the data folder what the flags do not give. Returns the admin key if it came from there.
fn complete_keys(args: &mut ProducerArgs, data_dir: Option<&DataDir>, env: &Env) -> Result<Option<String>> {
    args.drop_blank_keys();
    let Some(data_dir) = data_dir else { return Ok(None) };
    if args.jwt_secret.is_empty() {
        args.jwt_secret.push(data_dir.secret(data_dir::JWT_SECRET, env)?);
    }
    let made = args.admin_key.is_empty().then(|| data_dir.secret(data_dir::ADMIN_KEY, env)).transpose()?;
    args.admin_key.extend(made.clone());
    Ok(made)
}

async fn while_starting(
    listener: TcpListener,
    metrics: &PrometheusHandle,
    start: impl Future<Output = Result<Backend>>,
) -> Result<(TcpListener, Backend)> {
    let mut start = pin!(start);
    if let Ok(backend) = timeout(QUICK_START, &mut start).await {
        return Ok((listener, backend?));
    }
    let (listener, started) = (listener.into_std()?, CancellationToken::new());
    let router = health::routes(Readiness::Starting, metrics.clone())
        .fallback(async || firstcome_producer::still_starting());
    tokio::spawn(http::serve(TcpListener::from_std(listener.try_clone()?)?, router, 256, started.clone()));
    let _on_return = started.drop_guard();
    let backend = start.await?;
    Ok((TcpListener::from_std(listener)?, backend))
}

/// The key is printed only if it was made here; one from a flag is the operator's to keep.
fn greet(address: SocketAddr, is_producer: bool, made_key: Option<&str>) -> Result<()> {
    let url = format!("http://{}", super::healthcheck::reachable(address));
    print(format_args!("firstcome is listening on {url}"))?;
    if let Some(key) = made_key {
        print(format_args!("Admin key: {key}"))?;
    }
    if is_producer {
        let key = made_key.unwrap_or("$FIRSTCOME_ADMIN_KEY");
        print(format_args!(
            "\nOpen that address for the console, or put 100 tickets on sale:\n\n  \
             curl -X PUT {url}/v1/resources/gig -H \"Authorization: Bearer {key}\" -d '{{\"kind\": \"stock\", \"capacity\": 100}}'\n"
        ))?;
    }
    Ok(())
}

async fn tidy(log: Arc<dyn Log>, producer: Option<Arc<Producer>>, metrics: PrometheusHandle) {
    loop {
        let partitions = log.partition_count().await;
        gauge!("firstcome_log_up").set(u8::from(partitions.is_ok()));
        partitions.into_iter().for_each(|count| gauge!("firstcome_partitions").set(count));
        producer.iter().for_each(|producer| producer.tidy());
        metrics.run_upkeep();
        sleep(TIDY_EVERY).await;
    }
}
