//! The route that streams claims, the ledger or the scoreboard as a file.

use std::io::{self, BufWriter};

use axum::{body::Body, http::header};
use bytes::Bytes;
use firstcome_api::{
    Role,
    answer::ClaimView,
    problem::Code,
    views::{LedgerItem, Scoreboard},
};
use futures_util::stream;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::{runtime::Handle, sync::mpsc};

use super::reads::open_ledger;
use crate::{
    call::Call,
    files::export::{Column, Exporter, Failure, Format},
    reply::{self, Reply},
};

/// Claims are copied out this many at a time, so that other readers get their turns.
const CLAIMS_PER_READ: usize = 5_000;

#[rustfmt::skip]
const CLAIMS: &[Column] = &[
    ("id", &["id"]), ("user", &["user"]), ("state", &["state"]), ("quantity", &["quantity"]), ("position", &["position"]),
    ("category", &["category"]), ("seats", &["seats"]), ("total", &["total"]), ("created_at", &["created_at"]),
    ("expires_at", &["expires_at"]), ("metadata", &["metadata"]),
];

#[rustfmt::skip]
const LEDGER: &[Column] = &[
    ("seq", &["seq"]), ("at", &["at"]), ("request", &["request/type"]), ("by", &["request/by"]), ("user", &["user"]),
    ("status", &["status"]), ("reason", &["reason"]), ("claim", &["claim/id"]), ("state", &["claim/state"]),
    ("quantity", &["request/quantity", "claim/quantity"]), ("category", &["claim/category", "request/category"]),
    ("seats", &["request/seats", "claim/seats"]), ("total", &["claim/total"]), ("override", &["request/override"]),
    ("amount", &["request/amount"]), ("value", &["value"]), ("team", &["request/team"]), ("challenge", &["request/challenge"]),
    ("flag", &["request/flag"]), ("rank", &["solve/rank"]), ("note", &["request/note"]), ("metadata", &["request/metadata"]),
];

const SCOREBOARD: &[Column] = &[
    ("pos", &["pos"]),
    ("team", &["team"]),
    ("score", &["score"]),
    ("mileage", &["mileage"]),
    ("solves", &["solves"]),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExportQuery {
    #[serde(default)]
    format: Format,
}

/// Hands bytes to the response's body, and waits while the client is behind.
struct Pipe(mpsc::Sender<Result<Bytes, Failure>>);

impl io::Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Ok(Bytes::copy_from_slice(bytes)))
            .map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Out = Exporter<BufWriter<Pipe>>;
type WriteRows = fn(&Call, &mut Out) -> Result<(), Failure>;

pub(super) async fn export(call: Call) -> Reply {
    let format = call.query::<ExportQuery>()?.format;
    // What can be refused is refused before the status is sent.
    let (columns, write): (_, WriteRows) = match call.item() {
        "claims" => {
            (call.read(Role::may_read_claims, |view| Ok(view.sale().map(|_| CLAIMS)?)).await?, write_claims)
        }
        "scoreboard" => (
            call.read(Role::may_read_claims, |view| Ok(view.contest().map(|_| SCOREBOARD)?)).await?,
            write_scoreboard,
        ),
        "ledger" => (open_ledger(&call, 0).await.map(|_| LEDGER)?, write_ledger),
        _ => return Err(Code::NotFound.because("what can be exported is claims, ledger or scoreboard")),
    };
    let place = call
        .producer
        .exports
        .clone()
        .try_acquire_owned()
        .map_err(|_| Code::Unavailable.because("too many exports are under way"))?;
    let name = format!("attachment; filename=\"{}-{}.{}\"", call.resource(), call.item(), format.extension());
    let (sender, mut chunks) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let written =
            Exporter::new(format, columns, BufWriter::with_capacity(64 * 1024, Pipe(sender.clone())))
                .and_then(|mut out| {
                    write(&call, &mut out)?;
                    out.finish()
                });
        // An error breaks the connection, so that a short file cannot pass for a whole one.
        written.or_else(|failure| sender.blocking_send(Err(failure))).ok();
        drop(place);
    });
    let mut response = reply::with_type(
        format.media_type(),
        Body::from_stream(stream::poll_fn(move |context| chunks.poll_recv(context))),
    );
    reply::set_header(&mut response, header::CONTENT_DISPOSITION, name);
    Ok(response)
}

fn write_claims(call: &Call, out: &mut Out) -> Result<(), Failure> {
    let mut after = 0;
    loop {
        let claims: Vec<_> = Handle::current().block_on(call.read(Role::may_read_claims, |view| {
            let sale = view.sale()?;
            Ok(sale
                .claims_after(after)
                .iter()
                .take(CLAIMS_PER_READ)
                .map(|claim| (claim.clone(), sale.position(claim)))
                .collect())
        }))?;
        claims.iter().try_for_each(|(claim, position)| out.write(&ClaimView::new(claim, *position)))?;
        match claims.get(CLAIMS_PER_READ - 1) {
            Some((last, _)) => after = last.id,
            None => return Ok(()),
        }
    }
}

fn write_ledger(call: &Call, out: &mut Out) -> Result<(), Failure> {
    let (runtime, mut reader) = (Handle::current(), call.producer.line.store.reader());
    let (mut ledger, last) = runtime.block_on(open_ledger(call, 0))?;
    while let Some(entries) = runtime.block_on(ledger.next_up_to(&mut reader, last))? {
        entries
            .into_iter()
            .try_for_each(|entry| out.write(&LedgerItem::new(call.resource(), &entry.without_bulk())))?;
    }
    if ledger.position() < last { Err("the resource was deleted meanwhile".into()) } else { Ok(()) }
}

fn write_scoreboard(call: &Call, out: &mut Out) -> Result<(), Failure> {
    let standings: Vec<_> = Handle::current().block_on(call.read(Role::may_read_claims, |view| {
        Ok(Scoreboard::new(view.contest()?.whole_board(), usize::MAX)
            .standings
            .iter()
            .map(|standing| serde_json::json!(standing))
            .collect())
    }))?;
    standings.iter().try_for_each(|standing| out.write(standing))
}
