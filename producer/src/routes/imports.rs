//! The route that sets seats or challenges from a file.

use firstcome_api::{Role, answer::BatchResult, problem::Code};
use firstcome_rules::{Action, Problem, json::ensure_within, limits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    call::Call,
    files::{self, plan},
    line::Fate,
    reply::{self, Reply},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ImportQuery {
    /// Only says what would change.
    #[serde(default)]
    dry_run: bool,
    /// Removes challenges although they are solved.
    #[serde(default)]
    force: bool,
    /// Needed for prices: 2 if `45.00` means 4500, or 0 if they are in minor units already.
    #[schemars(range(max = 4))]
    price_decimals: Option<u8>,
}

pub(super) async fn import(mut call: Call) -> Reply {
    let query: ImportQuery = call.query()?;
    ensure_within("price_decimals", query.price_decimals, 0..=4)?;
    let bytes = call.bytes(limits::SETTINGS_BYTES).await?;
    let mut import = crate::off_the_runtime(move || files::read_import(&bytes, query.price_decimals)).await?;

    let planned = call
        .read(Role::may_read_claims, |view| {
            Ok(plan(&mut import, Some((view.settings, view.book)), query.force))
        })
        .await;
    let (edit, mut report) = match planned {
        Err(missing) if missing.code == Code::NotFound => plan(&mut import, None, query.force),
        planned => planned?,
    }?;
    report.notes = std::mem::take(&mut import.notes);
    if query.dry_run {
        return Ok(reply::json(&report));
    }
    let fate = call.submit(Action::Settings(edit.into())).await?;
    if let Fate::Problem(Problem::InvalidSettings(invalid)) = fate {
        return Err(import.locate(invalid).into());
    }
    match reply::result_of(&fate, Some(call.resource()), &call.role) {
        BatchResult::Answer(answer) => report.answer = Some(json!(answer)),
        BatchResult::Problem(problem) => return Err(problem),
    }
    Ok(reply::json(&report))
}
