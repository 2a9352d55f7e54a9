//! Routes that put requests in line, and that read their answers.

use axum::http::StatusCode;
use firstcome_api::{
    Role,
    answer::BatchResult,
    bodies::{ActionBody, BatchBody},
    problem::Code,
};
use firstcome_log::RequestId;
use firstcome_rules::{Caller, Problem, entry::Missing, limits};
use schemars::JsonSchema;
use serde::{Serialize, Serializer, de::DeserializeOwned};

use crate::{
    call::Call,
    line::{Fate, no_such_request},
    reply::{self, Reply},
};

pub(super) async fn send<B: ActionBody + DeserializeOwned>(mut call: Call) -> Reply {
    // No claim, solve or webhook has the last number.
    let item = call.item().parse().unwrap_or(u64::MAX);
    let action = call.json::<B>(limits::REQUEST_BYTES).await?.into_action(&call.role, item)?;
    let fate = call.submit(action).await?;
    reply::answer(&fate, Some(call.resource()), &call.role)
}

#[derive(Serialize, JsonSchema)]
pub(super) struct BatchResults<'a> {
    /// In the order of the requests.
    #[schemars(with = "Vec<BatchResult<()>>")]
    results: Results<'a>,
}

struct Results<'a>(&'a [Fate], &'a Call);

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.0.iter().map(|fate| reply::result_of(fate, Some(self.1.resource()), &self.1.role)),
        )
    }
}

pub(super) async fn send_batch(mut call: Call) -> Reply {
    let requests = call.json::<BatchBody>(limits::SETTINGS_BYTES).await?.into_requests(&call.role)?;
    let (line, resource) = (&call.producer.line, call.resource());
    let fates = line.submit(resource, &requests, call.wait()).await;
    let is_missing = |fate: &Fate| match fate {
        Fate::Problem(problem) => *problem == Problem::NotFound(Missing::Resource),
        Fate::Failed(problem) => problem.code == Code::NotFound,
        _ => false,
    };
    if !fates.is_empty() && fates.iter().all(is_missing) {
        return Err(Problem::NotFound(Missing::Resource).into());
    }
    let results = BatchResults { results: Results(&fates, &call) };
    Ok(reply::with_type(reply::JSON, reply::to_json_in(fates.len() * reply::USUAL_BYTES, &results)))
}

pub(super) async fn get_request(call: Call) -> Reply {
    let id: RequestId = call.item().parse().map_err(|()| no_such_request())?;
    let (producer, role) = (&call.producer, &call.role);
    let fate = producer
        .line
        .look_up(id, call.preferred_wait().unwrap_or_default(), producer.shutdown.cancelled())
        .await;
    let may_read = match &fate {
        _ if role.is_admin() => true,
        Fate::Deleted { .. } | Fate::Problem(Problem::InvalidSettings(_)) => false,
        Fate::Decided { resource, seq, entries, .. } => match (entries.get(resource, *seq), role.token()) {
            (Some(entry), None) => role.may_read_answer(entry),
            (Some(entry), Some(token)) if role.may_read_answer(entry) && token.reaches(resource) => {
                matches!(entry.caller, Caller::User(_))
                    || producer.mirrors.read(resource, role, Role::may_read_claims, |_| Ok(true)).await?
            }
            _ => false,
        },
        _ => true,
    };
    if !may_read {
        return Err(no_such_request());
    }
    let mut response = reply::answer(&fate, None, role)?;
    *response.status_mut() = StatusCode::OK;
    Ok(response)
}
