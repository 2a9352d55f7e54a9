//! The benchmark. `scripts/bench` builds it and starts its servers; `docs/performance.md` has the method.

mod measure;
mod referee;
mod report;
mod rivals;
mod scenarios;
mod stage;
mod work;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use report::Report;
use scenarios::Scenario;
use stage::{Mode, Stage};

/// The rivals get firstcome's allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(about, args_conflicts_with_subcommands = true)]
struct Cli {
    /// [default: all]
    scenarios: Vec<Scenario>,
    /// One short round, the best-known rivals only, and a tenth of the data
    #[arg(long)]
    quick: bool,
    /// [default: all]
    #[arg(long)]
    mode: Option<Mode>,
    #[command(subcommand)]
    child: Option<Child>,
}

#[derive(clap::Subcommand)]
enum Child {
    #[command(hide = true)]
    Rival(rivals::Args),
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    rlimit::increase_nofile_limit(65_536)?;
    if let Some(Child::Rival(args)) = cli.child {
        return tokio::runtime::Runtime::new()?.block_on(rivals::serve(args));
    }
    // A panic aborts, which would leave the servers that were started here running.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        std::process::Command::new("pkill")
            .args(["-KILL", "-P", &std::process::id().to_string()])
            .status()
            .ok();
    }));
    // One thread, so that the driver takes as little as it can from what it measures.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let stage =
            Stage::new(cli.quick, cli.mode.map_or_else(|| Mode::value_variants().into(), |mode| vec![mode]))
                .await?;
        let mut report = Report::default();
        scenarios::warm_up(&stage).await?;
        for scenario in if cli.scenarios.is_empty() { Scenario::value_variants() } else { &cli.scenarios } {
            scenario.run(&stage, &mut report).await?;
        }
        report.print_targets();
        eprintln!("{} targets missed", report.missed);
        Ok(())
    })
}
