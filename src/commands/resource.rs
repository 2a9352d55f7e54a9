use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use firstcome_api::problem::Code;
use firstcome_client::Error;
use firstcome_rules::ResourceId;
use reqwest::Method;
use serde_json::{Value, json};

use super::{OutputArgs, print, print_table, remote::RemoteArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create a resource
    #[command(
        after_help = "Example: firstcome resource create gig capacity=100 waitlist.limit=5 title='Spring gig'"
    )]
    Create(Settings),
    /// List resources with their counts
    List,
    /// Show a resource's counts and settings
    Show { resource: ResourceId },
    /// Change some settings
    #[command(after_help = "Example: firstcome resource change gig capacity=120 closes_at=null")]
    Change {
        #[command(flatten)]
        settings: Settings,
        /// Remove challenges although they are solved
        #[arg(long)]
        force: bool,
    },
    /// Erase a resource and its ledger
    Delete {
        resource: ResourceId,
        /// Although it has live claims or solves
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
struct Settings {
    resource: ResourceId,
    /// A value is JSON, or else text; `kind` is stock by default
    #[arg(value_name = "FIELD=VALUE")]
    fields: Vec<String>,
    /// Settings as JSON, to which the fields are added
    #[arg(long, env = "FIRSTCOME_FILE")]
    file: Option<PathBuf>,
}

impl Settings {
    fn to_json(&self) -> Result<Value> {
        let mut settings = json!({});
        if let Some(path) = &self.file {
            let text =
                std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            let object = serde_json::from_str(text.trim_start_matches('\u{feff}'));
            settings =
                Value::Object(object.with_context(|| format!("{} is not a JSON object", path.display()))?);
        }
        for field in &self.fields {
            let (path, text) = field
                .split_once('=')
                .with_context(|| format!("{field:?} is not FIELD=VALUE, such as capacity=100"))?;
            let mut slot = &mut settings;
            for name in path.split('.') {
                anyhow::ensure!(
                    slot.is_object() || slot.is_null(),
                    "{path} is inside something that is not an object"
                );
                slot = &mut slot[name];
            }
            // A title such as 1984 is still text.
            *slot = serde_json::from_str(text)
                .ok()
                .filter(|value: &Value| path != "title" || value.is_null())
                .unwrap_or_else(|| text.into());
        }
        Ok(settings)
    }
}

fn path(resource: &ResourceId) -> String {
    format!("/v1/resources/{resource}")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.len() > 3 => format!("{} items", items.len()),
        other => other.to_string(),
    }
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let (request, done) = match &args.command {
        Command::List => {
            let resources: Vec<Value> = client.list("/v1/resources").await?;
            if args.output.json {
                return print(format_args!("{:#}", json!(resources)));
            }
            let header = ["ID", "KIND", "AVAILABLE", "HELD", "CONFIRMED", "WAITING", "VALUE", "TITLE"];
            return print_table(
                header,
                resources.iter().map(|resource| header.map(|column| cell(&resource[column.to_lowercase()]))),
            );
        }
        Command::Show { resource } => {
            let shown: serde_json::Map<_, _> = client.get(&path(resource)).await?;
            if args.output.json {
                return print(format_args!("{:#}", json!(shown)));
            }
            return print_table(
                ["FIELD", "VALUE"],
                shown.iter().map(|(field, value)| [field.clone(), cell(value)]),
            );
        }
        Command::Create(settings) => {
            let mut body = settings.to_json()?;
            if body["kind"].is_null() {
                body["kind"] = if body["seats"].is_null() { "stock" } else { "seats" }.into();
            }
            (
                client
                    .request(Method::PUT, &path(&settings.resource))
                    .header("If-None-Match", "*")
                    .json(&body),
                "created",
            )
        }
        Command::Change { settings, force } => (
            client
                .request(Method::PATCH, &path(&settings.resource))
                .query(&[("force", force)])
                .json(&settings.to_json()?),
            "changed",
        ),
        Command::Delete { resource, force } => {
            (client.request(Method::DELETE, &path(resource)).query(&[("force", force)]), "deleted")
        }
    };
    match client.accepted(request).await {
        Ok(answer) if args.output.json => print(format_args!("{answer:#}")),
        Ok(answer) => print(format_args!("{done} {}", cell(&answer["resource"]))),
        Err(Error::Problem(problem)) if problem.code == Code::PreconditionFailed => {
            bail!("it exists already; use `resource change`")
        }
        Err(Error::Rejected(answer)) if answer["reason"] == "not_empty" => {
            bail!("it has live claims or solves; --force deletes them too")
        }
        Err(error) => Err(error.into()),
    }
}
