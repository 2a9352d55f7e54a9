use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use firstcome_rules::ResourceId;
use reqwest::Method;

use super::{files::download, remote::RemoteArgs};

const FORMATS: [&str; 3] = ["csv", "xlsx", "jsonl"];

#[derive(clap::Args)]
pub struct Args {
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

pub async fn run(args: Args) -> Result<()> {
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
