//! One row of the table of routes.

use std::sync::Arc;

use axum::{
    extract::Request,
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};
use firstcome_api::answer::Answer;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::{
    Producer,
    call::{Access, Call},
    reply::{self, Reply},
};

type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// A body, as each of its media types.
#[derive(Clone, Copy)]
pub(crate) struct Content {
    pub media_types: &'static [&'static str],
    pub schema: SchemaOf,
}

impl Content {
    fn file(media_types: &'static [&'static str]) -> Option<Self> {
        Some(Self { media_types, schema: |_| schemars::json_schema!({"type": "string", "format": "binary"}) })
    }

    fn json<T: JsonSchema>() -> Option<Self> {
        Some(Self { media_types: &[reply::JSON], schema: SchemaGenerator::subschema_for::<T> })
    }
}

pub(crate) struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    pub handler: Box<dyn FnOnce(Arc<Producer>) -> MethodRouter>,
    pub name: &'static str,
    pub summary: &'static str,
    pub query: Option<SchemaOf>,
    pub headers: Vec<&'static str>,
    pub body: Option<Content>,
    pub needs_body: bool,
    pub reply: Option<Content>,
    /// Whether it goes through the log, and so may be waitlisted, queued or rejected.
    pub is_request: bool,
}

macro_rules! constructors {
    ($($name:ident $method:ident),*) => {$(
        pub fn $name<F: Future<Output = Reply> + Send + 'static>(
            path: &'static str,
            access: Access,
            handle: impl Fn(Call) -> F + Copy + Send + Sync + 'static,
        ) -> Self {
            Self::new(Method::$method, path, access, handle)
        }
    )*};
}

impl Route {
    constructors!(get GET, post POST, put PUT, patch PATCH, delete DELETE);

    fn new<F: Future<Output = Reply> + Send + 'static>(
        method: Method,
        path: &'static str,
        access: Access,
        handle: impl Fn(Call) -> F + Copy + Send + Sync + 'static,
    ) -> Self {
        let filter = MethodFilter::try_from(method.clone()).expect("a standard method");
        let handler = Box::new(move |producer| {
            on(filter, move |request: Request| async move {
                let reply = async { handle(Call::begin(producer, request, access).await?).await };
                reply.await.unwrap_or_else(|problem| reply::problem(&problem))
            })
        });
        let (query, body, reply) = (None, None, None);
        Self {
            method,
            path,
            access,
            handler,
            name: "",
            summary: "",
            query,
            headers: Vec::new(),
            body,
            needs_body: false,
            reply,
            is_request: false,
        }
    }

    pub fn named(self, name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, ..self }
    }

    pub fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    pub fn may_take<T: JsonSchema>(self) -> Self {
        Self { body: Content::json::<T>(), ..self }
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        Self { needs_body: true, ..self.may_take::<T>() }
    }

    pub fn returns<T: JsonSchema>(self) -> Self {
        Self { reply: Content::json::<T>(), ..self }
    }

    pub fn takes_file(self) -> Self {
        Self { body: Content::file(&["application/octet-stream"]), needs_body: true, ..self }
    }

    pub fn returns_file(self, media_types: &'static [&'static str]) -> Self {
        Self { reply: Content::file(media_types), ..self }
    }

    pub fn streams<T: JsonSchema>(self) -> Self {
        let reply = Some(Content {
            media_types: &["text/event-stream"],
            schema: SchemaGenerator::subschema_for::<T>,
        });
        Self { reply, ..self.with_header("Last-Event-ID") }
    }

    pub fn waits(self) -> Self {
        self.with_header("Prefer")
    }

    pub fn answers(self) -> Self {
        Self { is_request: true, ..self.waits().with_header("Idempotency-Key").returns::<Answer<()>>() }
    }

    pub fn edits(self) -> Self {
        self.answers().with_header("If-Match").with_header("If-None-Match")
    }

    fn with_header(mut self, name: &'static str) -> Self {
        self.headers.push(name);
        self
    }
}
