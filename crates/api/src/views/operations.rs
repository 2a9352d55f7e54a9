use firstcome_rules::{ResourceId, Seq, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Partition")]
pub struct PartitionView {
    pub partition: u16,
    /// The consumer; null if none has reported for 10 s.
    pub owner: Option<String>,
    /// Records appended and not yet applied; null if Kafka does not say.
    pub lag: Option<u64>,
    /// How long the oldest of them has waited.
    pub lag_seconds: f64,
    /// Recent requests a second.
    pub rate: f64,
    pub busiest: Vec<BusyResource>,
    /// Why it waits for an operator, if it does.
    pub stopped: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BusyResource {
    pub resource: ResourceId,
    /// Recent requests a second.
    pub rate: f64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "WebhookStatus")]
pub struct WebhookView<'a> {
    /// Its place in the settings' `webhooks`, from 0.
    pub index: usize,
    pub url: &'a str,
    /// All events up to this entry were delivered.
    pub delivered_seq: Seq,
    /// Ledger entries after that one.
    pub behind: u64,
    /// Failed attempts since the last success.
    pub failures: u32,
    pub failed_at: Option<Time>,
    pub failure: Option<&'a str>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub token: String,
    pub expires_at: Time,
}

/// Opens one resource's stream, as `?ticket=`, with the rights of whoever asked for it.
#[derive(Serialize, JsonSchema)]
pub struct Ticket {
    pub ticket: String,
    pub expires_at: Time,
}

/// What a file changes. The file's list replaces the resource's.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportReport {
    /// `seats` or `challenges`.
    pub list: String,
    /// Whether the resource is new.
    pub creates: bool,
    pub added: Tally,
    pub changed: Tally,
    pub removed: Tally,
    pub unchanged: u64,
    /// How the file was read, such as columns that are not used.
    pub notes: Vec<String>,
    /// The answer to the request that changes the settings; null in a dry run.
    pub answer: Option<serde_json::Value>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub count: u64,
    /// The first few ids.
    pub first: Vec<String>,
}

impl Tally {
    pub fn note(&mut self, id: &str, most_listed: usize) {
        self.count += 1;
        if self.first.len() < most_listed {
            self.first.push(id.into());
        }
    }
}
