use anyhow::{Result, ensure};
use firstcome_rules::ResourceId;
use firstcome_store::{Error, verify::verify};

use super::{print, progress_bar};
use crate::{
    backend::{ClusterArgs, EmbeddedArgs, embedded_store},
    data_dir,
};

#[derive(clap::Args)]
pub struct Args {
    /// [default: all]
    resource: Option<ResourceId>,
    #[command(flatten)]
    embedded: EmbeddedArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let store = if args.cluster.is_given() {
        args.cluster.store()?
    } else {
        let file = data_dir::database_file(&args.embedded.data_dir);
        ensure!(file.exists(), "there is no {}; give --data-dir or --database", file.display());
        embedded_store(&args.embedded.data_dir, true)
    };
    store.expect_migrated().await?;
    let mut resources = store.reader().ledger_lengths().await?;
    if let Some(only) = &args.resource {
        resources.retain(|(id, _)| id == only);
        ensure!(!resources.is_empty(), "there is no resource {only}");
    }

    let progress = progress_bar(resources.iter().map(|(_, entries)| entries).sum(), "replaying");
    let (mut entries, mut differing) = (0, 0);
    for (id, _) in &resources {
        match verify(&store, id, |page| progress.inc(page.len() as u64)).await {
            Err(Error::Damaged(difference)) => {
                progress.suspend(|| print(format_args!("{id}: {difference}")))?;
                differing += 1;
            }
            replayed => entries += replayed?,
        }
    }
    drop(progress);
    ensure!(differing == 0, "{differing} of {} resources differ from their ledgers", resources.len());
    print(format_args!(
        "ok: the ledgers agree with the stored state (resources: {}, entries: {entries})",
        resources.len()
    ))
}
