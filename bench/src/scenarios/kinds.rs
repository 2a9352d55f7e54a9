//! Everything else that clients call, against our own stock claims.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use firstcome_client::{Client, load::Pace};
use firstcome_testbed::{Deployment, JWT_SECRET, SERVICE_KEY};
use jsonwebtoken::{EncodingKey, Header};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use super::{CONNECTIONS, PLENTY};
use crate::{
    measure::{Figures, Shape, alternate},
    report::{Report, Target::AtLeast},
    stage::{Mode, Stage, send},
    work::{self, BATCH_REQUESTS, FLAG, RESOURCE, TEAMS, Work},
};

const SEATS: u64 = 200_000;
const CALLS: u64 = 100_000;

#[derive(Clone, Copy, strum::Display)]
enum Kind {
    #[strum(to_string = "Stock claims")]
    Claims,
    #[strum(to_string = "Best-available, 200,000 seats from empty to full")]
    Seats,
    #[strum(to_string = "Flags, 2,000 teams on 100 challenges, 200 polling the scoreboard")]
    Flags,
    Additions,
    Confirms,
    #[strum(to_string = "Polls of a request")]
    RequestPolls,
    #[strum(to_string = "Polls of a claim")]
    ClaimPolls,
    #[strum(to_string = "Claims with user tokens")]
    Tokens,
    #[strum(to_string = "Claims beside 10,000 open streams")]
    Streams,
    #[strum(to_string = "Claims beside 10,000 long polls")]
    LongPolls,
}

pub fn hall(seats: u64) -> Value {
    let seat =
        |index| json!({"id": format!("{}-{}", index / 50, index % 50), "row": index / 50, "price": 4500});
    json!({"kind": "seats", "max_per_user": 4, "seats": (0..seats).map(seat).collect::<Vec<_>>()})
}

pub fn contest(challenges: u64) -> Value {
    let challenge = |index| json!({"id": format!("c{index}"), "flags": [FLAG], "points": 500, "minimum": 50, "decay": 1000, "curve": "parabolic"});
    json!({"kind": "contest", "blood_bonus": {"points_percent": [5, 3, 1]}, "challenges": (0..challenges).map(challenge).collect::<Vec<_>>()})
}

fn tokens(count: u64) -> Result<Vec<String>> {
    let key = EncodingKey::from_secret(JWT_SECRET.as_bytes())?;
    let claims = |number| json!({"sub": format!("u{}", work::user(number)), "exp": u32::MAX});
    (0..count).map(|number| Ok(jsonwebtoken::encode(&Header::default(), &claims(number), &key)?)).collect()
}

/// Makes this many claims quickly, and returns their ids.
pub async fn fill(deployment: &Deployment, claims: u64) -> Result<Vec<u64>> {
    send(deployment, Shape::count(4, claims / BATCH_REQUESTS), Work::Batches, 0).await?;
    Ok((2..claims + 2).collect())
}

/// Sends each of these paths with its credential, and goes on reading whatever comes.
async fn hold_open(
    deployment: &Deployment,
    calls: impl Iterator<Item = (String, String)>,
    is_stream: bool,
) -> Result<JoinSet<()>> {
    let mut readers = JoinSet::new();
    for (path, credential) in calls {
        let (mut stream, mut input) = (TcpStream::connect(deployment.producers[0].address).await?, [0; 1024]);
        let request = format!(
            "GET {path} HTTP/1.1\r\nhost: localhost\r\nprefer: wait=30\r\nauthorization: Bearer {credential}\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).await?;
        ensure!(
            !is_stream || stream.read(&mut input).await? > 0 && input.starts_with(b"HTTP/1.1 200"),
            "a stream was refused"
        );
        readers.spawn(async move {
            while stream.read(&mut input).await.is_ok_and(|read| read > 0) && is_stream {}
        });
    }
    Ok(readers)
}

/// A long poll needs a request that stays undecided: one on another partition, which is stopped here.
async fn undecided_addresses(deployment: &Deployment, count: u64) -> Result<Vec<String>> {
    let (admin, stopped) = (deployment.admin(), (firstcome_log::propose_partition(RESOURCE, 4) + 1) % 4);
    admin
        .accepted(
            admin.request(Method::PUT, "/v1/resources/stuck").json(&json!({"kind": "stock", "capacity": 1})),
        )
        .await?;
    deployment.run(&["partitions", "move", "stuck", &stopped.to_string()]).await;
    deployment.append_newer_record(stopped).await;
    request_addresses(&admin, "stuck", "respond-async", count).await
}

async fn request_addresses(admin: &Client, resource: &str, prefer: &str, count: u64) -> Result<Vec<String>> {
    let mut addresses = Vec::new();
    for call in 0..count / 500 {
        let requests: Vec<_> = (0..500).map(|index| json!({"claim": {"user": call * 500 + index}})).collect();
        let batch = admin
            .request(Method::POST, &format!("/v1/resources/{resource}/batch"))
            .header("Prefer", prefer)
            .json(&json!({"requests": requests}));
        for result in Client::json::<Value>(batch).await?["results"].as_array().context("no results")? {
            addresses
                .push(format!("/v1/requests/{}", result["request_id"].as_str().context("no request id")?));
        }
    }
    Ok(addresses)
}

pub fn claim_reads(claims: &[u64]) -> Work {
    Work::Reads(Arc::new(claims.iter().map(|id| format!("/v1/resources/{RESOURCE}/claims/{id}")).collect()))
}

async fn run(stage: &Stage, mode: Mode, kind: Kind) -> Result<Figures> {
    let settings = match kind {
        Kind::Seats => hall(SEATS),
        Kind::Flags => contest(100),
        Kind::Additions => json!({"kind": "counter"}),
        Kind::Confirms => json!({"kind": "stock", "capacity": PLENTY, "hold_seconds": 900}),
        _ => json!({"kind": "stock", "capacity": PLENTY, "open_to_users": true}),
    };
    let deployment = stage.deploy_with(mode, 1, &settings).await?;
    let (mut calls, mut streams) = (CALLS, JoinSet::new());
    let work = match kind {
        Kind::Claims => Work::Claims { resources: 1 },
        Kind::Seats => {
            // Parties average two and a half, and the last of them find the hall full.
            calls = SEATS * 41 / 100;
            Work::Parties
        }
        Kind::Flags => {
            calls = TEAMS * 100;
            Work::Flags
        }
        Kind::Additions => Work::Additions,
        Kind::Confirms => Work::Step("confirm", fill(&deployment, CALLS).await?.into()),
        Kind::RequestPolls => {
            Work::Reads(request_addresses(&deployment.admin(), RESOURCE, "wait=30", CALLS / 2).await?.into())
        }
        Kind::ClaimPolls => claim_reads(&fill(&deployment, CALLS / 2).await?),
        Kind::Tokens => Work::ClaimsAs(tokens(CALLS)?.into()),
        Kind::Streams => {
            let listeners =
                tokens(10_000)?.into_iter().map(|token| (format!("/v1/resources/{RESOURCE}/stream"), token));
            (calls, streams) = (2 * CALLS, hold_open(&deployment, listeners, true).await?);
            Work::Claims { resources: 1 }
        }
        Kind::LongPolls => {
            let pollers = undecided_addresses(&deployment, 10_000)
                .await?
                .into_iter()
                .map(|path| (path, SERVICE_KEY.into()));
            streams = hold_open(&deployment, pollers, false).await?;
            Work::Claims { resources: 1 }
        }
    };
    let polling = async {
        let each_second = Shape { pace: Pace::PerSecond(200.0), ..Shape::count(200, u64::MAX) };
        let scoreboard = Work::Reads(vec![format!("/v1/resources/{RESOURCE}/scoreboard")].into());
        if matches!(kind, Kind::Flags) {
            each_second.send(&deployment.producers[0], scoreboard, 0).await
        } else {
            std::future::pending().await
        }
    };
    // Confirms need keys that the claims before them did not use.
    let first_number = if matches!(kind, Kind::Confirms) { PLENTY } else { 0 };
    let (figures, _) = tokio::select! {
        sent = send(&deployment, Shape::count(CONNECTIONS, calls), work, first_number) => sent?,
        ended = polling => anyhow::bail!("polling ended: {:?}", ended.err()),
    };
    ensure!(streams.try_join_next().is_none(), "a stream or a long poll ended");
    let stored: Value = deployment.admin().get(&format!("/v1/resources/{RESOURCE}")).await?;
    let is_right = match kind {
        Kind::Seats => stored["available"].as_u64() < Some(SEATS / 1000),
        Kind::Flags => stored["solves"] == calls,
        Kind::Additions => stored["value"] == calls,
        Kind::RequestPolls | Kind::ClaimPolls => figures.grants == calls,
        _ => stored["confirmed"] == calls,
    };
    ensure!(is_right, "{kind} stored {stored}");
    deployment.run(&["verify"]).await;
    Ok(figures)
}

pub async fn against_claims(stage: &Stage, report: &mut Report) -> Result<()> {
    use Kind::*;
    let kinds =
        [Claims, Seats, Flags, Additions, Confirms, RequestPolls, ClaimPolls, Tokens, Streams, LongPolls];
    for &mode in &stage.modes {
        // Embedded mode never answers `queued`, so nobody polls it for long.
        let kinds = &kinds[..kinds.len() - usize::from(mode == Mode::Embedded)];
        let all = alternate(
            stage.rounds,
            kinds,
            |figures: &Figures| figures.rate,
            async |&kind| run(stage, mode, kind).await,
        )
        .await?;
        report.table(&format!("Other work, {mode}, 1,000 connections"), kinds.iter().zip(&all));
        for (kind, figures) in kinds.iter().zip(&all).skip(1) {
            let least = if matches!(kind, Tokens | Streams | LongPolls) { 0.8 } else { 0.7 };
            report.judge(
                format_args!("{kind}, against stock claims"),
                mode,
                figures.rate / all[0].rate,
                "x",
                AtLeast(least),
            );
        }
    }
    Ok(())
}
