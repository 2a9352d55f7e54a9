//! The command line: one file for each command.

mod export;
mod files;
mod healthcheck;
mod import;
mod links;
mod partitions;
mod rehearse;
mod remote;
mod resource;
mod serve;
mod token;
mod verify;

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{backend::EmbeddedArgs, telemetry::LogArgs};
use serve::{ConsumerArgs, ProducerArgs, ServerArgs};

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "To begin, run `firstcome serve`. Every flag is also FIRSTCOME_<FLAG>."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a producer and a consumer in one process: embedded, or on --kafka and --database
    Serve {
        #[command(flatten)]
        server: ServerArgs,
        #[command(flatten)]
        embedded: EmbeddedArgs,
        #[command(flatten)]
        producer: ProducerArgs,
        #[command(flatten)]
        consumer: ConsumerArgs,
    },
    /// Take requests over HTTP and append them to Kafka
    Producer {
        #[command(flatten)]
        server: ServerArgs,
        #[command(flatten)]
        producer: ProducerArgs,
    },
    /// Decide requests from Kafka and commit them to MySQL
    Consumer {
        #[command(flatten)]
        server: ServerArgs,
        #[command(flatten)]
        consumer: ConsumerArgs,
    },
    /// Replay ledgers against the stored state; exit 0 only if they agree
    Verify(verify::Args),
    /// List and add partitions, and move resources between them
    Partitions(partitions::Args),
    /// Create, list, show, change and delete resources
    Resource(resource::Args),
    /// Set a resource's seats or challenges from a file, creating it if needed
    Import(import::Args),
    /// Write out claims, the ledger or the scoreboard
    Export(export::Args),
    /// Turn a list of people into CSV with a personal link for each
    Links(links::Args),
    /// Make a user token
    Token(token::Args),
    /// Send a crowd at a throwaway resource, then check the ledger against the answers
    Rehearse(rehearse::Args),
    /// Exit 0 if the server at --listen is ready
    Healthcheck(healthcheck::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn run(self) -> Result<()> {
        if matches!(self.command, Command::Verify(_) | Command::Partitions(_)) {
            LogArgs::errors_only().start();
        }
        match self.command {
            Command::Serve { server, embedded, producer, consumer } => {
                serve::run(server, Some(embedded), Some(producer), Some(consumer)).await
            }
            Command::Producer { server, producer } => serve::run(server, None, Some(producer), None).await,
            Command::Consumer { server, consumer } => serve::run(server, None, None, Some(consumer)).await,
            Command::Verify(args) => verify::run(args).await,
            Command::Partitions(args) => partitions::run(args).await,
            Command::Resource(args) => resource::run(args).await,
            Command::Import(args) => import::run(args).await,
            Command::Export(args) => export::run(args).await,
            Command::Links(args) => links::run(args).await,
            Command::Token(args) => token::run(args).await,
            Command::Rehearse(args) => rehearse::run(args).await,
            Command::Healthcheck(args) => healthcheck::run(args).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "firstcome", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
        }
    }
}

#[derive(clap::Args)]
struct OutputArgs {
    /// Print JSON
    #[arg(long, env = "FIRSTCOME_JSON", global = true, value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,
}

/// Unlike `println!`, does not panic when the reader has gone.
fn print(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn print_table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> Result<()> {
    let mut table = comfy_table::Table::new();
    // Users' text must not be able to steer a terminal.
    let rows = rows.into_iter().map(|row| row.map(|cell| cell.replace(char::is_control, " ")));
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    print(table.trim_fmt())
}

/// Drawn on standard error, and only on a terminal.
fn progress_bar(length: u64, message: impl Into<String>) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} {eta}")
        .expect("a valid template");
    ProgressBar::new(length)
        .with_style(style)
        .with_message(message.into())
        .with_finish(indicatif::ProgressFinish::AndClear)
}

#[test]
fn every_flag_is_also_an_environment_variable() {
    fn check(command: &clap::Command) {
        for argument in command.get_arguments() {
            if let Some((long, variable)) = argument.get_long().zip(argument.get_env()) {
                assert_eq!(
                    variable.to_str().unwrap(),
                    format!("FIRSTCOME_{}", long.to_uppercase().replace('-', "_"))
                );
            } else {
                // These go past a safeguard, which a variable left in a shell must not do.
                assert!(
                    matches!(argument.get_long(), None | Some("force" | "accept-loss" | "apply")),
                    "{argument}"
                );
            }
        }
        command.get_subcommands().for_each(check);
    }
    check(&Cli::command());
}
