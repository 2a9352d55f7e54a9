use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use firstcome_client::{
    Client,
    history::{self, Observation, Recorder, Sending, Told, now_micros},
};
use futures_util::{StreamExt, stream};
use hdrhistogram::Histogram;
use reqwest::Method;
use serde_json::json;

use super::{print, print_table, progress_bar, remote::RemoteArgs};

#[derive(clap::Args)]
pub struct Args {
    /// How many people want a ticket
    #[arg(long, env = "FIRSTCOME_USERS", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    users: u64,
    /// How many of them are sending at one moment
    #[arg(long, env = "FIRSTCOME_CONNECTIONS", default_value_t = 500, value_parser = clap::value_parser!(u16).range(1..))]
    connections: u16,
    /// Tickets on sale [default: one for every ten users]
    #[arg(long, env = "FIRSTCOME_CAPACITY")]
    capacity: Option<u64>,
    /// Places on the waitlist
    #[arg(long, env = "FIRSTCOME_WAITLIST", default_value_t = 100)]
    waitlist: u64,
    #[command(flatten)]
    remote: RemoteArgs,
}

pub async fn run(args: Args) -> Result<()> {
    rlimit::increase_nofile_limit(u64::from(args.connections) + 1024)?;
    let (client, resource) = (args.remote.client()?, format!("rehearsal-{}", now_micros()));
    let path = format!("/v1/resources/{resource}");
    let capacity = args.capacity.unwrap_or(args.users.div_ceil(10));
    let settings = json!({"kind": "stock", "title": "Rehearsal", "capacity": capacity, "waitlist": {"limit": args.waitlist}});
    client.accepted(client.request(Method::PUT, &path).header("If-None-Match", "*").json(&settings)).await?;
    let rehearsed = tokio::select! {
        rehearsed = rehearse(&client, &resource, &args) => rehearsed,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
    };
    let deleted = client.accepted(client.request(Method::DELETE, &path).query(&[("force", true)])).await;
    deleted.with_context(|| {
        format!("{resource} is left behind; delete it with: firstcome resource delete {resource} --force")
    })?;
    rehearsed
}

async fn rehearse(client: &Client, resource: &str, args: &Args) -> Result<()> {
    let (recorder, progress, began) =
        (Recorder::default(), progress_bar(args.users, "claiming"), Instant::now());
    let claim = async |user| {
        let body = json!({"user": format!("user-{user}")});
        let sending = Sending {
            resource,
            route: "claims",
            body,
            prefer: "wait=30",
            attempts: 5,
            timeout: Duration::from_secs(45),
        };
        recorder.send(std::slice::from_ref(client), sending).await;
        progress.inc(1);
    };
    stream::iter(1..=args.users).for_each_concurrent(usize::from(args.connections), claim).await;
    let seconds = began.elapsed().as_secs_f64();
    progress.finish_and_clear();

    let history = recorder.with_histories(|histories| histories[resource].clone());
    print(format_args!(
        "{} requests in {seconds:.2} s: {:.0} a second, {} sent again\n",
        args.users,
        args.users as f64 / seconds,
        recorder.resends()
    ))?;
    print_outcomes(&history, seconds)?;
    print_latencies(&history)?;
    // Goes through the log, so that everything answered `queued` is decided before the check.
    client
        .accepted(client.request(Method::PATCH, &format!("/v1/resources/{resource}")).json(&json!({})))
        .await?;
    match history::check(client, resource, &history, false).await? {
        Ok(entries) => print(format_args!(
            "\nok: all {entries} ledger entries agree with the answers, in order, and nothing is oversold"
        ))?,
        Err(violation) => bail!(violation),
    }
    let unanswered = history
        .iter()
        .filter(|observation| matches!(observation.told, Told::NotAccepted | Told::Unknown))
        .count();
    ensure!(unanswered == 0, "{unanswered} requests got no answer");
    Ok(())
}

fn print_outcomes(history: &[Observation], seconds: f64) -> Result<()> {
    let mut counts = std::collections::BTreeMap::<&str, u64>::new();
    for observation in history {
        let outcome = match &observation.told {
            Told::Decided(line) => line.reason.map_or(line.status.into(), Into::into),
            Told::Queued => "queued",
            _ => "no answer",
        };
        *counts.entry(outcome).or_default() += 1;
    }
    let rows = counts.into_iter().map(|(outcome, count)| {
        [outcome.into(), count.to_string(), format!("{:.0}", count as f64 / seconds)]
    });
    print_table(["OUTCOME", "REQUESTS", "A SECOND"], rows)
}

fn print_latencies(history: &[Observation]) -> Result<()> {
    let mut micros = Histogram::<u64>::new(3)?;
    history.iter().try_for_each(|observation| micros.record(observation.answered - observation.sent))?;
    let [p50, p99, worst] =
        [0.5, 0.99, 1.0].map(|quantile| micros.value_at_quantile(quantile) as f64 / 1000.0);
    print(format_args!("\nLatency: p50 {p50:.1} ms, p99 {p99:.1} ms, worst {worst:.1} ms\n"))?;
    let buckets = micros
        .iter_log(1000, 2.0)
        .skip_while(|bucket| bucket.count_since_last_iteration() == 0)
        .map(|bucket| {
            let count = bucket.count_since_last_iteration();
            [
                format!("{} ms", (bucket.value_iterated_to() + 1) / 1000),
                count.to_string(),
                "█".repeat((count * 50).div_ceil(micros.len()) as usize),
            ]
        });
    print_table(["UP TO", "REQUESTS", ""], buckets)
}
