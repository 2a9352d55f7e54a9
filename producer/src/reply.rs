//! Responses.

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::Response,
};
use firstcome_api::{
    Role,
    answer::{Answer, BatchResult, Status},
    problem::{Code, ProblemDocument},
};
use firstcome_log::RequestId;
use firstcome_rules::{Problem, ResourceId, Seq, entry::Missing};
use serde::Serialize;

use crate::line::Fate;

pub(crate) type Reply = Result<Response, ProblemDocument>;

pub(crate) const JSON: &str = "application/json";
/// Most answers fit in this.
pub(crate) const USUAL_BYTES: usize = 320;

/// The cause goes to the log: it may name hosts and accounts.
pub(crate) fn unavailable(error: firstcome_store::Error) -> ProblemDocument {
    if matches!(error, firstcome_store::Error::Damaged(_)) {
        tracing::error!(%error, "a read failed");
    } else {
        tracing::debug!(%error, "a read failed");
    }
    Code::Unavailable.because("the database cannot be read just now")
}

pub(crate) fn with_type(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn to_json(value: &impl Serialize) -> Vec<u8> {
    to_json_in(USUAL_BYTES, value)
}

pub(crate) fn to_json_in(expected_bytes: usize, value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(expected_bytes);
    serde_json::to_writer(&mut bytes, value).expect("replies have text keys");
    bytes
}

pub(crate) fn json(value: &impl Serialize) -> Response {
    with_type(JSON, to_json(value))
}

pub(crate) fn set_header(response: &mut Response, name: HeaderName, value: String) {
    response.headers_mut().insert(name, value.try_into().expect("made of checked ASCII"));
}

pub(crate) fn set_etag(response: &mut Response, version: Seq) {
    set_header(response, header::ETAG, format!("\"{version}\""));
}

fn set_status(response: &mut Response, status: u16) {
    *response.status_mut() = StatusCode::from_u16(status).expect("a standard status");
}

pub(crate) fn problem(document: &ProblemDocument) -> Response {
    metrics::counter!("firstcome_problems_total", "code" => <&str>::from(document.code)).increment(1);
    let mut response = with_type("application/problem+json", to_json(document));
    set_status(&mut response, document.code.http_status());
    match document.code.http_status() {
        401 => set_header(&mut response, header::WWW_AUTHENTICATE, "Bearer".into()),
        429 | 503 => set_header(&mut response, header::RETRY_AFTER, "1".into()),
        _ => {}
    }
    response
}

/// `resource` is for `queued`, whose fate does not name it.
pub(crate) fn result_of<'a>(
    fate: &'a Fate,
    resource: Option<&'a ResourceId>,
    role: &Role,
) -> BatchResult<'a, RequestId> {
    match fate {
        Fate::Decided { id, resource, seq, entries } => match entries.get(resource, *seq) {
            Some(entry) => BatchResult::Answer(Answer::decided(Some(*id), resource, entry, role)),
            None => BatchResult::Problem(Problem::NotFound(Missing::Resource).into()),
        },
        Fate::Deleted { id, resource, seq, at } => {
            BatchResult::Answer(Answer::deleted(*id, resource, *seq, *at))
        }
        Fate::Queued { id, ahead } => BatchResult::Answer(Answer::queued(*id, resource, *ahead)),
        Fate::Problem(problem) => BatchResult::Problem(problem.clone().into()),
        Fate::Failed(problem) => BatchResult::Problem(problem.clone()),
    }
}

pub(crate) fn answer(fate: &Fate, resource: Option<&ResourceId>, role: &Role) -> Reply {
    let answer = match result_of(fate, resource, role) {
        BatchResult::Answer(answer) => answer,
        BatchResult::Problem(problem) => return Err(problem),
    };
    let mut response = json(&answer);
    set_status(&mut response, answer.status.http_status());
    if let (Status::Queued, Some(id)) = (answer.status, answer.request_id) {
        set_header(&mut response, header::LOCATION, format!("/v1/requests/{id}"));
    }
    Ok(response)
}
