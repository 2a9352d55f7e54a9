//! Routes that read, change and delete settings.

use firstcome_api::{Role, problem::ProblemDocument};
use firstcome_rules::{
    Action, Decision, Invalid,
    entry::Missing,
    limits,
    request::{Edit, Precondition, Target},
    settings,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    call::Call,
    line::Fate,
    reply::{self, Reply},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ForceQuery {
    /// Goes ahead although live claims or solves are lost.
    #[serde(default)]
    force: bool,
}

pub(super) async fn get_settings(call: Call) -> Reply {
    call.read(Role::may_read_claims, |view| {
        let mut response = reply::with_type(reply::JSON, view.settings.to_json(view.book.seats()));
        reply::set_etag(&mut response, view.settings.version);
        Ok(response)
    })
    .await
}

pub(super) async fn put_resource(mut call: Call) -> Reply {
    let json = call.text(limits::SETTINGS_BYTES).await?;
    // Checked here too, so that a mistake gives no placement, and is refused while no consumer runs.
    let json = crate::off_the_runtime(|| settings::check_new(&json).map(|()| json)).await?;
    edit(call, Target::Replace, json).await
}

pub(super) async fn patch_resource(call: Call) -> Reply {
    patch(call, Target::Patch, limits::SETTINGS_BYTES).await
}

pub(super) async fn patch_seat(call: Call) -> Reply {
    let seat = call.item_as(Missing::Seat)?;
    patch(call, Target::Seat(seat), limits::REQUEST_BYTES).await
}

pub(super) async fn patch_challenge(call: Call) -> Reply {
    let challenge = call.item_as(Missing::Challenge)?;
    patch(call, Target::Challenge(challenge), limits::REQUEST_BYTES).await
}

pub(super) async fn delete_resource(mut call: Call) -> Reply {
    let fate = call.submit(Action::Delete { force: call.query::<ForceQuery>()?.force }).await?;
    reply::answer(&fate, Some(call.resource()), &call.role)
}

async fn patch(mut call: Call, target: Target, most_bytes: usize) -> Reply {
    let json = call.text(most_bytes).await?;
    settings::check_patch(&json)?;
    edit(call, target, json).await
}

async fn edit(mut call: Call, target: Target, json: String) -> Reply {
    let edit =
        Edit { target, json, force: call.query::<ForceQuery>()?.force, precondition: precondition(&call)? };
    let fate = call.submit(Action::Settings(edit.into())).await?;
    let mut response = reply::answer(&fate, Some(call.resource()), &call.role)?;
    if let Fate::Decided { resource, seq, entries, .. } = &fate
        && entries.get(resource, *seq).is_some_and(|entry| entry.decision == Decision::Accepted)
    {
        reply::set_etag(&mut response, *seq);
    }
    Ok(response)
}

fn precondition(call: &Call) -> Result<Option<Precondition>, ProblemDocument> {
    Ok(match (call.header("if-match")?, call.header("if-none-match")?) {
        (None, None) => None,
        (Some("*"), None) => Some(Precondition::Exists),
        (Some(tags), None) => {
            // Proxies that compress make an ETag weak, but it still names one version.
            let versions = tags
                .split(',')
                .filter_map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"').parse().ok());
            Some(Precondition::VersionIn(versions.collect()))
        }
        (None, Some("*")) => Some(Precondition::Absent),
        (_, Some(_)) => return Err(Invalid::new("If-None-Match", "must be *, and without If-Match").into()),
    })
}
