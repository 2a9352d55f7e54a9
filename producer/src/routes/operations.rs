//! Routes for streams, tokens, webhooks and partitions.

use axum::{
    body::Body,
    http::{HeaderName, header},
};
use firstcome_api::{
    Role, UserToken,
    bodies::TokenBody,
    views::{Page, Ticket, Token, WebhookView},
};
use firstcome_rules::{Invalid, Time, json::ensure_within, limits};
use firstcome_store::webhook_id;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    call::Call,
    reply::{self, Reply, unavailable},
    streams,
};

/// It travels in a URL, and so into logs.
const TICKET_SECONDS: u32 = 60;
const DEFAULT_TOKEN_SECONDS: u32 = 24 * 3600;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamQuery {
    /// In place of the Authorization header, which an `EventSource` cannot send.
    ticket: Option<String>,
    /// An event's id or a `seq`, for a first connection. `Last-Event-ID` comes before it.
    after: Option<String>,
}

pub(super) async fn get_stream(call: Call) -> Reply {
    let query: StreamQuery = call.query()?;
    let role = match &query.ticket {
        Some(ticket) => call.producer.credentials.role_of_ticket(ticket, call.resource())?,
        None => call.role.clone(),
    };
    let after = call
        .header("last-event-id")?
        .filter(|id| !id.is_empty())
        .or(query.after.as_deref())
        .map(str::parse)
        .transpose();
    let after = after.map_err(|_| Invalid::new("Last-Event-ID", "is neither an event's id nor a seq"))?;
    let events = streams::open(call.producer.clone(), call.resource().clone(), role, after).await?;
    let mut response = reply::with_type("text/event-stream", Body::from_stream(events));
    reply::set_header(&mut response, header::CACHE_CONTROL, "no-store".into());
    reply::set_header(&mut response, HeaderName::from_static("x-accel-buffering"), "no".into());
    Ok(response)
}

pub(super) async fn create_ticket(call: Call) -> Reply {
    call.read(Role::may_read_overview, |_| Ok(())).await?;
    let token_end = call
        .role
        .token()
        .map_or(Time::MAX, |token| Time(token.exp.saturating_mul(1000).try_into().unwrap_or(i64::MAX)));
    let expires_at = call.producer.line.env.now().plus_seconds(TICKET_SECONDS).min(token_end);
    Ok(reply::json(&Ticket {
        ticket: call.producer.credentials.sign_ticket(&call.role, call.resource(), expires_at),
        expires_at,
    }))
}

pub(super) async fn create_token(mut call: Call) -> Reply {
    let TokenBody { user, team, resource, seconds } = call.json(limits::REQUEST_BYTES).await?;
    ensure_within("seconds", seconds, 1..=limits::SECONDS)?;
    let exp = call.producer.line.env.now().plus_seconds(seconds.unwrap_or(DEFAULT_TOKEN_SECONDS)).0 / 1000;
    let token = call.producer.credentials.sign_token(&UserToken {
        sub: user,
        exp: exp.unsigned_abs(),
        team,
        resource,
    })?;
    Ok(reply::json(&Token { token, expires_at: Time(exp * 1000) }))
}

pub(super) async fn list_webhooks(call: Call) -> Reply {
    let cursors =
        call.producer.line.store.reader().webhook_cursors(call.resource()).await.map_err(unavailable)?;
    call.read(Role::may_read_claims, |view| {
        let items = view.settings.common.webhooks.iter().enumerate().filter_map(|(index, webhook)| {
            let cursor = cursors.iter().find(|cursor| cursor.webhook == webhook_id(&webhook.url))?;
            Some(WebhookView {
                index,
                url: &webhook.url,
                delivered_seq: cursor.delivered_seq,
                behind: view.seq.saturating_sub(cursor.delivered_seq),
                failures: cursor.failures,
                failed_at: cursor.failed_at,
                failure: cursor.failure.as_deref(),
            })
        });
        Ok(reply::json(&Page { items: items.collect(), next: None }))
    })
    .await
}

pub(super) async fn list_partitions(call: Call) -> Reply {
    let line = &call.producer.line;
    let items = crate::list_partitions(&*line.log, &line.store, line.env.now()).await.map_err(unavailable)?;
    Ok(reply::json(&Page { items, next: None }))
}
