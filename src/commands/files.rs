//! `import`, `export` and `links`. The service reads and writes the files, as it does for the console.

use std::{
    io::{self, IsTerminal, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use firstcome_api::views::ImportReport;
use firstcome_client::Client;
use firstcome_rules::{ResourceId, limits};
use reqwest::{Method, RequestBuilder};

use super::{print, remote::RemoteArgs};

#[derive(clap::Args)]
pub struct ImportArgs {
    resource: ResourceId,
    /// Seats as CSV, xlsx, ranges such as A1-A20 or a pretix plan; or CTFd's challenges as CSV. `-` is standard input
    file: PathBuf,
    /// Only show what would change
    #[arg(long, env = "FIRSTCOME_DRY_RUN", value_parser = clap::builder::BoolishValueParser::new())]
    dry_run: bool,
    /// Needed for prices: 2 if 45.00 means 4500 cents, or 0 if they are in the smallest unit already
    #[arg(long, env = "FIRSTCOME_PRICE_DECIMALS", value_name = "N")]
    price_decimals: Option<u8>,
    /// Remove challenges although they are solved
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    resource: ResourceId,
    #[arg(value_parser = ["claims", "ledger", "scoreboard"])]
    what: String,
    /// [default: by the output's extension, else csv]
    #[arg(long, env = "FIRSTCOME_FORMAT", value_parser = FORMATS)]
    format: Option<String>,
    /// [default: standard output]
    #[arg(long, short, env = "FIRSTCOME_OUTPUT", value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(clap::Args)]
pub struct LinksArgs {
    resource: ResourceId,
    /// CSV or xlsx with a column user, email or name, and for a contest team; or one person a line
    file: PathBuf,
    /// The address at which participants reach the service [default: --url]
    #[arg(long, env = "FIRSTCOME_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// How long the links work [default: 90]
    #[arg(long, env = "FIRSTCOME_DAYS")]
    days: Option<u32>,
    #[command(flatten)]
    remote: RemoteArgs,
}

const FORMATS: [&str; 3] = ["csv", "xlsx", "jsonl"];

fn read(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), limits::SETTINGS_BYTES);
    let mut read = |input: &mut dyn Read| input.take(most as u64 + 1).read_to_end(&mut bytes);
    let result = if path == "-" {
        read(&mut io::stdin())
    } else {
        std::fs::File::open(path).and_then(|mut file| read(&mut file))
    };
    result.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= most, "{} is over the limit of {} MiB", path.display(), most >> 20);
    Ok(bytes)
}

pub async fn import(args: ImportArgs) -> Result<()> {
    let client = args.remote.client()?;
    let request = client
        .request(Method::POST, &format!("/v1/resources/{}/import", args.resource))
        .header("Prefer", "wait=30");
    let request = request
        .query(&[("dry_run", args.dry_run), ("force", args.force)])
        .query(&[("price_decimals", args.price_decimals)]);
    let report: ImportReport =
        Client::json(request.body(read(&args.file)?)).await.context("nothing was imported")?;
    if let Some(answer) = report.answer {
        client.until_accepted(answer).await.context("nothing was imported")?;
    }
    let verb = match (args.dry_run, report.creates) {
        (true, true) => "would create",
        (true, false) => "would change",
        (false, true) => "created",
        (false, false) => "changed",
    };
    print(format_args!("{verb} {}", args.resource))?;
    for (what, tally) in
        [("added", &report.added), ("changed", &report.changed), ("removed", &report.removed)]
    {
        let more = if tally.count > tally.first.len() as u64 { ", …" } else { "" };
        if tally.count > 0 {
            print(format_args!(
                "  {} {what}: {} ({}{more})",
                report.list,
                tally.count,
                tally.first.join(", ").replace(char::is_control, " ")
            ))?;
        }
    }
    print(format_args!("  {} unchanged: {}", report.list, report.unchanged))?;
    report.notes.iter().for_each(|note| eprintln!("note: {note}"));
    Ok(())
}

async fn download(request: RequestBuilder, out: &mut impl Write) -> Result<()> {
    let mut response = Client::send(request).await?;
    while let Some(chunk) = response.chunk().await.context("the file was cut short")? {
        out.write_all(&chunk)?;
    }
    Ok(out.flush()?)
}

pub async fn export(args: ExportArgs) -> Result<()> {
    let by_extension = || {
        FORMATS.into_iter().find(|format| {
            args.output
                .as_ref()
                .and_then(|path| path.extension())
                .is_some_and(|end| end.eq_ignore_ascii_case(format))
        })
    };
    let format = args.format.as_deref().or_else(by_extension).unwrap_or("csv");
    let path = format!("/v1/resources/{}/export/{}?format={format}", args.resource, args.what);
    let request = args.remote.client()?.request(Method::GET, &path);
    let Some(output) = &args.output else {
        ensure!(format != "xlsx" || !io::stdout().is_terminal(), "xlsx is not text; give --output");
        return download(request, &mut io::stdout()).await;
    };
    // A failure must leave an earlier file of this name as it was.
    let cannot_write = || format!("cannot write {}", output.display());
    let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(output)?.with_file_name(""))
        .with_context(cannot_write)?;
    download(request, &mut file).await?;
    file.persist(output).map(drop).with_context(cannot_write)
}

pub async fn links(args: LinksArgs) -> Result<()> {
    let client = args.remote.client()?;
    let request = client.request(Method::POST, &format!("/v1/resources/{}/links", args.resource));
    let request = request
        .query(&[("base", args.public_url.as_deref().unwrap_or(client.url()))])
        .query(&[("days", args.days)]);
    download(request.body(read(&args.file)?), &mut io::stdout()).await
}
