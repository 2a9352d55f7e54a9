//! The designs that firstcome is measured against, each a process on firstcome's own HTTP stack.
//!
//! They do less than firstcome: a refusal is not recorded, and a key is kept only with a winner.

mod locks;
mod lua;
mod pool;

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    routing::{get, post},
};
use firstcome_producer::http;
use firstcome_testbed::SERVICE_KEY;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use locks::SCHEMA;
pub use lua::{SCRIPT, connect_redis, pipelined};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, strum::Display)]
pub enum Design {
    #[strum(to_string = "FOR UPDATE")]
    ForUpdate,
    #[strum(to_string = "conditional UPDATE")]
    Conditional,
    #[strum(to_string = "version column")]
    Version,
    #[strum(to_string = "GET_LOCK")]
    GetLock,
    #[strum(to_string = "mutex in the process")]
    Mutex,
    #[strum(to_string = "Redis lock, polled")]
    RedisLockPolled,
    #[strum(to_string = "Redis lock, pub/sub")]
    RedisLockWoken,
    #[strum(to_string = "Redis + Lua + MySQL")]
    LuaAndMysql,
    #[strum(to_string = "Redis + Lua")]
    Lua,
}

impl Design {
    pub const LOCKS: [Self; 7] = [
        Self::ForUpdate,
        Self::Conditional,
        Self::Version,
        Self::GetLock,
        Self::Mutex,
        Self::RedisLockPolled,
        Self::RedisLockWoken,
    ];

    pub fn counts_in_redis(self) -> bool {
        matches!(self, Self::Lua | Self::LuaAndMysql)
    }
}

#[derive(clap::Args)]
pub struct Args {
    design: Design,
    port: u16,
    /// Connections to MySQL, or for Redis + Lua to Redis.
    pool: usize,
    #[arg(env = "RIVAL_DATABASE")]
    database: String,
    #[arg(env = "RIVAL_REDIS")]
    redis: String,
}

struct Rival {
    design: Design,
    locks: locks::Locks,
    lua: lua::Lua,
}

#[derive(Deserialize)]
struct Body {
    user: String,
    flag: Option<String>,
}

struct Attempt<'a> {
    resource: &'a str,
    user: &'a str,
    key: &'a str,
}

enum Outcome {
    Won,
    SoldOut,
    /// An optimistic design ran out of tries.
    GaveUp,
}

#[derive(Serialize)]
struct Answer {
    status: &'static str,
}

pub async fn serve(args: Args) -> Result<()> {
    let redis = redis::Client::open(args.redis)?;
    let (mysql_pool, redis_pool) = if args.design == Design::Lua { (0, args.pool) } else { (args.pool, 1) };
    let locks = locks::Locks::connect(args.design, &args.database, mysql_pool, &redis).await?;
    let rival = Rival { design: args.design, locks, lua: lua::Lua::connect(&redis, redis_pool).await? };
    let router = Router::new()
        .route("/readyz", get(async || "ready"))
        .route("/v1/resources/{id}/claims", post(claim))
        .route("/v1/resources/{id}/flags", post(claim));
    let listener = http::listen(([127, 0, 0, 1], args.port).into())?;
    http::serve(listener, router.with_state(Arc::new(rival)), 16_000, CancellationToken::new()).await;
    Ok(())
}

async fn claim(
    State(rival): State<Arc<Rival>>,
    Path(resource): Path<String>,
    headers: HeaderMap,
    Json(body): Json<Body>,
) -> (StatusCode, Json<Answer>) {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if text(header::AUTHORIZATION.as_str()).strip_prefix("Bearer ") != Some(SERVICE_KEY) {
        return (StatusCode::UNAUTHORIZED, Json(Answer { status: "unauthorized" }));
    }
    let attempt = Attempt { resource: &resource, user: &body.user, key: text("idempotency-key") };
    // A flag locks its challenge's row to count the solve and rank it, as a claim does the stock's.
    let outcome = if body.flag.is_some_and(|flag| flag != crate::work::FLAG) {
        Ok(Outcome::SoldOut)
    } else {
        rival.decide(&attempt).await
    };
    let (code, status) = match outcome {
        Ok(Outcome::Won) => (StatusCode::OK, "accepted"),
        Ok(Outcome::SoldOut) => (StatusCode::CONFLICT, "rejected"),
        Ok(Outcome::GaveUp) => (StatusCode::SERVICE_UNAVAILABLE, "gave up"),
        Err(error) => {
            eprintln!("{error:#}");
            (StatusCode::INTERNAL_SERVER_ERROR, "failed")
        }
    };
    (code, Json(Answer { status }))
}

impl Rival {
    async fn decide(&self, attempt: &Attempt<'_>) -> Result<Outcome> {
        if !self.design.counts_in_redis() {
            return Box::pin(self.locks.decide(attempt)).await;
        }
        let outcome = self.lua.decide(attempt).await?;
        if matches!((self.design, &outcome), (Design::LuaAndMysql, Outcome::Won)) {
            Box::pin(self.locks.insert_winner(attempt)).await?;
        }
        Ok(outcome)
    }
}
