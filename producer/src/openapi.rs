//! The OpenAPI 3.1 document, made from the table of routes and the types that they take and return.

use std::borrow::Cow;

use firstcome_api::problem::ProblemDocument;
use firstcome_rules::{
    Name, ResourceId,
    json::List,
    limits,
    settings::{Common, ContestSettings, CounterSettings, SaleSettings, Seat},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Map, Value, json};

use crate::{
    call::Access,
    routes::{Content, Route},
};

/// The settings of any kind. The rules read the shared fields and a kind's own apart, so they are joined here.
pub(crate) struct AnySettings;

impl JsonSchema for AnySettings {
    fn schema_name() -> Cow<'static, str> {
        "Settings".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let seats = json!({"seats": generator.subschema_for::<List<Seat, { limits::SEATS }>>()});
        let kinds = [
            ("stock", SaleSettings::json_schema(generator), json!({}), Some("capacity")),
            ("seats", SaleSettings::json_schema(generator), seats, Some("seats")),
            ("counter", CounterSettings::json_schema(generator), json!({}), None),
            ("contest", ContestSettings::json_schema(generator), json!({}), None),
        ];
        let common = Common::json_schema(generator).to_value();
        let kinds = kinds.map(|(kind, own, more, needed)| {
            let parts = [&json!({"kind": {"const": kind}}), &more, &own.as_value()["properties"], &common["properties"]];
            let properties: Map<_, _> = parts.into_iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
            let required: Vec<_> = ["kind"].into_iter().chain(needed).collect();
            json!({"title": kind, "type": "object", "properties": properties, "required": required, "additionalProperties": false})
        });
        json_schema!({"oneOf": kinds, "examples": [{"kind": "stock", "capacity": 100, "waitlist": {"limit": 5}}]})
    }
}

pub(crate) struct MergePatch;

impl JsonSchema for MergePatch {
    fn schema_name() -> Cow<'static, str> {
        "MergePatch".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "description": "RFC 7396: a field replaces the one in force, and null removes it. The result must be valid.",
            "examples": [{"paused": true}],
        })
    }
}

pub(crate) fn document(routes: &[Route]) -> Value {
    let mut generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let mut paths = json!({});
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(route, &mut generator);
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "firstcome",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Decides who came first. Only `accepted` grants anything. Tolerate new fields, reasons and events.",
        },
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": "The admin key, a service key or a user token."}},
        },
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let (who, security) = match route.access {
        Access::Admin => ("The admin key.", json!([{"bearer": []}])),
        Access::Service => ("The admin key or a service key.", json!([{"bearer": []}])),
        Access::User => {
            ("Either key, or a user token where the resource is `open_to_users`.", json!([{"bearer": []}]))
        }
        Access::Public => (
            "Either key, a user token where the resource is `open_to_users`, or anyone where it is `public`.",
            json!([{"bearer": []}, {}]),
        ),
    };
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "description": who,
        "security": security,
        "parameters": parameters(route, generator),
        "responses": responses(route, generator),
    });
    if let Some(body) = route.body {
        operation["requestBody"] = json!({"required": route.needs_body, "content": content(body, generator)});
    }
    operation
}

fn content(content: Content, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let schema = (content.schema)(generator);
    content.media_types.iter().map(|&media_type| (media_type.into(), json!({"schema": schema}))).collect()
}

fn parameters(route: &Route, generator: &mut SchemaGenerator) -> Vec<Value> {
    let mut parameters = Vec::new();
    for name in route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let (schema, example) = match name {
            "id" => (generator.subschema_for::<ResourceId>(), json!("gig")),
            "claim" | "solve" | "webhook" => (generator.subschema_for::<u64>(), json!(2)),
            "what" => (json_schema!({"enum": ["claims", "ledger", "scoreboard"]}), json!("claims")),
            _ => (generator.subschema_for::<Name>(), json!("A-1")),
        };
        parameters.push(
            json!({"name": name, "in": "path", "required": true, "schema": schema, "example": example}),
        );
    }
    let query = route.query.map(|schema| schema(generator).to_value()).unwrap_or_default();
    for (name, schema) in query["properties"].as_object().into_iter().flatten() {
        let required = query["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        let description = schema["description"].as_str().unwrap_or_default();
        parameters.push(json!({"name": name, "in": "query", "required": required, "description": description, "schema": never_null(schema)}));
    }
    for &name in &route.headers {
        let description = match name {
            "Prefer" => {
                "`wait=N` waits up to N seconds, 30 at most, for the decision; `respond-async` does not wait."
            }
            "Idempotency-Key" => {
                "A resend with the same key gets the first decision again. Up to 256 bytes; lasts 24 hours."
            }
            "If-Match" => "The settings' ETag: fails with 412 if they have changed since.",
            "If-None-Match" => "`*`: fails with 412 if the resource exists.",
            _ => "The id of the last event that was received.",
        };
        parameters.push(
            json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}}),
        );
    }
    parameters
}

/// An optional parameter is left out; a query has no null.
fn never_null(schema: &Value) -> Value {
    let mut schema = schema.get("anyOf").map_or(schema, |choices| &choices[0]).clone();
    if schema["type"].is_array() {
        schema["type"] = schema["type"][0].take();
    }
    schema
}

fn responses(route: &Route, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let replies: &[_] = if route.is_request {
        &[
            ("200", "`accepted`"),
            ("202", "`waitlisted`, or `queued` with its address in `Location`"),
            ("409", "`rejected`, with a `reason`"),
        ]
    } else {
        &[("200", "Done")]
    };
    let reply = route.reply.map(|reply| content(reply, generator)).unwrap_or_default();
    let mut responses: Map<_, _> = replies
        .iter()
        .map(|&(status, meaning)| (status.into(), json!({"description": meaning, "content": reply})))
        .collect();
    let problem =
        json!({"application/problem+json": {"schema": generator.subschema_for::<ProblemDocument>()}});
    for (status, meaning) in [
        ("4XX", "The `code` says what is wrong"),
        ("503", "Try again after `Retry-After`; the `code` says whether the request may be in line"),
    ] {
        responses.insert(status.into(), json!({"description": meaning, "content": problem}));
    }
    responses
}
