//! Webhook bodies. In a chat, users' names are text: they cannot mention, link or format.

use firstcome_rules::settings::{EventType, Format};
use serde_json::json;

use crate::events::{Event, EventData};

pub fn webhook_body(event: &Event, format: Format) -> String {
    match format {
        Format::Json => serde_json::to_string(event).expect("an event is plain JSON"),
        Format::Discord => {
            json!({"content": sentence(event, discord_text), "allowed_mentions": {"parse": []}}).to_string()
        }
        Format::Slack => {
            json!({"text": sentence(event, slack_text), "mrkdwn": false, "unfurl_links": false}).to_string()
        }
    }
}

fn sentence(event: &Event, text: fn(&str) -> String) -> String {
    match &event.data {
        EventData::Solve(solve) if event.kind == EventType::FirstBlood => {
            format!("🩸 First blood on {} goes to {}!", text(solve.challenge), text(solve.team))
        }
        EventData::Solve(solve) => format!("{} solved {}.", text(solve.team), text(solve.challenge)),
        EventData::Claim(claim) => {
            let state = if event.kind == EventType::ClaimChanged { "changed" } else { claim.state.into() };
            format!(
                "{}: claim {} of {} for {} is {state}.",
                text(event.resource),
                claim.id,
                text(claim.user),
                claim.quantity
            )
        }
    }
}

/// A zero-width space ends a mention or an address, whatever the receiver makes of the rest.
fn defuse(name: &str) -> String {
    name.replace(char::is_control, " ").replace('@', "@\u{200b}").replace("://", ":\u{200b}//")
}

fn discord_text(name: &str) -> String {
    defuse(name)
        .chars()
        .flat_map(|char| r"\*_~`|<>[]()#-".contains(char).then_some('\\').into_iter().chain([char]))
        .collect()
}

fn slack_text(name: &str) -> String {
    defuse(name).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
