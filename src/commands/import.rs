use std::path::PathBuf;

use anyhow::{Context, Result};
use firstcome_api::views::ImportReport;
use firstcome_client::Client;
use firstcome_rules::ResourceId;
use reqwest::Method;

use super::{files::read, print, remote::RemoteArgs};

#[derive(clap::Args)]
pub struct Args {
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

pub async fn run(args: Args) -> Result<()> {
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
