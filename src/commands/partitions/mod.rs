//! The operator's commands. They talk to Kafka and MySQL, so they work while no server runs.

mod moves;
mod plan;
mod resume;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use firstcome_api::views::PartitionView;
use firstcome_log::{
    Env, Log, Partition, Placements,
    kafka::{KafkaLog, MOST_PARTITIONS},
};
use firstcome_producer::list_partitions;
use firstcome_rules::ResourceId;
use firstcome_store::Store;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{OutputArgs, print, print_table};
use crate::backend::ClusterArgs;

const LOOK_EVERY: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each partition's owner, lag, rate and busiest resources
    List,
    /// Grow the topic to N partitions; no resource moves
    Scale {
        #[arg(value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_PARTITIONS)))]
        partitions: Partition,
    },
    /// Move a resource to another partition; if it is interrupted, run it again
    Move { resource: ResourceId, partition: Partition },
    /// Plan moves that even out recent load
    Rebalance {
        /// Make the moves
        #[arg(long)]
        apply: bool,
    },
    /// Restart a partition that stopped on a damaged log
    Resume {
        partition: Partition,
        /// Agree that requests which the log lost stay lost, although they were answered `queued`
        #[arg(long, required = true)]
        accept_loss: bool,
    },
}

struct Operator {
    log: Arc<KafkaLog>,
    store: Store,
    env: Env,
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let (log, store) = args.cluster.open()?;
    let cluster_id = log.prepare(None).await?;
    store.expect_migrated().await?;
    match args.command {
        Command::Resume { .. } => store.rebind(log.topic(), &cluster_id).await?,
        _ => store.bind(log.topic(), &cluster_id).await?,
    }
    let operator = Operator { log, store, env: Env::system(), json: args.output.json };
    match args.command {
        Command::List => operator.list().await,
        Command::Scale { partitions } => operator.scale(partitions).await,
        Command::Move { resource, partition } => {
            let from = operator.move_resource(&operator.placements(), &resource, partition).await?;
            let said = if from == partition { "is already on" } else { "is now on" };
            operator.report(
                json!({"resource": resource, "from": from, "to": partition}),
                format!("{resource} {said} partition {partition}"),
            )
        }
        Command::Rebalance { apply } => operator.rebalance(apply).await,
        Command::Resume { partition, .. } => operator.resume(partition).await,
    }
}

impl Operator {
    fn placements(&self) -> Placements {
        Placements::follow(self.log.clone(), self.env.clone(), [])
    }

    fn report(&self, json: Value, text: String) -> Result<()> {
        print(if self.json { format!("{json:#}") } else { text })
    }

    async fn views(&self) -> Result<Vec<PartitionView>> {
        Ok(list_partitions(&*self.log, &self.store, self.env.now()).await?)
    }

    async fn list(&self) -> Result<()> {
        let views = self.views().await?;
        if self.json {
            return print(format_args!("{:#}", json!({"items": views})));
        }
        let rows = views.iter().map(|view| {
            let busiest: Vec<_> = view
                .busiest
                .iter()
                .take(3)
                .map(|busy| format!("{} ({:.0}/s)", busy.resource, busy.rate))
                .collect();
            [
                view.partition.to_string(),
                if view.stopped.is_some() {
                    "STOPPED".into()
                } else {
                    view.owner.clone().unwrap_or_else(|| "none".into())
                },
                view.lag.map_or_else(|| "?".into(), |lag| lag.to_string()),
                format!("{:.1}", view.lag_seconds),
                format!("{:.0}", view.rate),
                busiest.join(", "),
            ]
        });
        print_table(["PARTITION", "OWNER", "LAG", "LAG (S)", "REQUESTS/S", "BUSIEST"], rows)?;
        let mut stopped = views.iter().filter_map(|view| Some((view.partition, view.stopped.as_ref()?)));
        stopped.try_for_each(|(partition, reason)| {
            print(format_args!("\nPartition {partition} is stopped: {reason}"))
        })
    }

    async fn scale(&self, partitions: Partition) -> Result<()> {
        self.log.grow(partitions).await?;
        let deadline = Instant::now() + PATIENCE;
        while self.log.partition_count().await? < partitions {
            ensure!(Instant::now() < deadline, "Kafka does not show the new partitions yet");
            sleep(LOOK_EVERY).await;
        }
        let text = format!(
            "the topic has {partitions} partitions; new resources spread over them, and `partitions rebalance` moves busy ones"
        );
        self.report(json!({"partitions": partitions}), text)
    }
}
