//! The lock designs: one MySQL transaction for each request.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use futures_util::StreamExt;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use sqlx::{MySqlConnection, query, query_as, raw_sql};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{Attempt, Design, Outcome, pool::Pool};

pub const SCHEMA: &str = "
    CREATE TABLE stock (resource VARBINARY(128) PRIMARY KEY, available BIGINT NOT NULL, version BIGINT NOT NULL DEFAULT 0);
    CREATE TABLE winners (resource VARBINARY(128), user VARBINARY(256), idempotency_key VARBINARY(256), PRIMARY KEY (resource, user))";

const TRIES: usize = 5;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);
const POLL_LOCK_EVERY: Duration = Duration::from_millis(1);
const UNLOCK: &str = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]); redis.call('PUBLISH', 'unlocked', KEYS[1]) end";

/// What one resource's requests share in this process.
#[derive(Default)]
struct Local {
    mutex: tokio::sync::Mutex<()>,
    unlocked: Notify,
    is_sold_out: AtomicBool,
}

type Locals = Mutex<HashMap<String, Arc<Local>>>;

pub struct Locks {
    design: Design,
    pool: Pool,
    redis: MultiplexedConnection,
    locals: Arc<Locals>,
}

fn local(locals: &Locals, resource: &str) -> Arc<Local> {
    locals.lock().entry(resource.into()).or_default().clone()
}

impl Locks {
    pub async fn connect(design: Design, database: &str, pool: usize, redis: &redis::Client) -> Result<Self> {
        let locals = Arc::<Locals>::default();
        if design == Design::RedisLockWoken {
            let (mut subscription, locals) = (redis.get_async_pubsub().await?, locals.clone());
            subscription.subscribe("unlocked").await?;
            tokio::spawn(subscription.into_on_message().for_each(move |message| {
                local(&locals, &String::from_utf8_lossy(message.get_payload_bytes())).unlocked.notify_one();
                std::future::ready(())
            }));
        }
        Ok(Self {
            design,
            pool: Pool::connect(database, pool).await?,
            redis: super::connect_redis(redis).await?,
            locals,
        })
    }

    pub async fn insert_winner(&self, attempt: &Attempt<'_>) -> Result<()> {
        insert(&mut *self.pool.lease().await?, attempt).await
    }

    pub async fn decide(&self, attempt: &Attempt<'_>) -> Result<Outcome> {
        match self.design {
            Design::ForUpdate => for_update(&mut *self.pool.lease().await?, attempt).await,
            Design::Conditional => {
                conditional(&mut *self.pool.lease().await?, attempt, &local(&self.locals, attempt.resource))
                    .await
            }
            Design::Version => self.optimistic(attempt).await,
            Design::GetLock => {
                let mut connection = self.pool.lease().await?;
                query("DO GET_LOCK(?, -1)").bind(attempt.resource).execute(&mut *connection).await?;
                let outcome = read_then_write(&mut connection, attempt).await;
                query("DO RELEASE_LOCK(?)").bind(attempt.resource).execute(&mut *connection).await?;
                outcome
            }
            Design::Mutex => {
                let local = local(&self.locals, attempt.resource);
                let _held = local.mutex.lock().await;
                read_then_write(&mut *self.pool.lease().await?, attempt).await
            }
            _ => self.under_redis_lock(attempt).await,
        }
    }

    async fn optimistic(&self, attempt: &Attempt<'_>) -> Result<Outcome> {
        for tried in 0..TRIES {
            if tried > 0 {
                sleep(BETWEEN_TRIES).await;
            }
            match read_then_write(&mut *self.pool.lease().await?, attempt).await? {
                Outcome::GaveUp => {}
                outcome => return Ok(outcome),
            }
        }
        Ok(Outcome::GaveUp)
    }

    /// Only holders of a connection contend, so the pool's size bounds the polling.
    async fn under_redis_lock(&self, attempt: &Attempt<'_>) -> Result<Outcome> {
        let (mut connection, mut redis) = (self.pool.lease().await?, self.redis.clone());
        let mut lock = redis::cmd("SET");
        lock.arg(attempt.resource).arg(attempt.key).arg("NX").arg("PX").arg(10_000);
        while !lock.query_async::<bool>(&mut redis).await? {
            if self.design == Design::RedisLockPolled {
                sleep(POLL_LOCK_EVERY).await;
            } else {
                timeout(BETWEEN_TRIES, local(&self.locals, attempt.resource).unlocked.notified()).await.ok();
            }
        }
        let outcome = read_then_write(&mut connection, attempt).await;
        redis::cmd("EVAL")
            .arg(UNLOCK)
            .arg(1)
            .arg(attempt.resource)
            .arg(attempt.key)
            .exec_async(&mut redis)
            .await?;
        outcome
    }
}

async fn insert(connection: &mut MySqlConnection, attempt: &Attempt<'_>) -> Result<()> {
    query("INSERT INTO winners VALUES (?, ?, ?)")
        .bind(attempt.resource)
        .bind(attempt.user)
        .bind(attempt.key)
        .execute(connection)
        .await?;
    Ok(())
}

async fn take_one(connection: &mut MySqlConnection, attempt: &Attempt<'_>) -> Result<bool> {
    let update = query("UPDATE stock SET available = available - 1 WHERE resource = ? AND available > 0");
    Ok(update.bind(attempt.resource).execute(connection).await?.rows_affected() == 1)
}

async fn finish(connection: &mut MySqlConnection, won: bool, otherwise: Outcome) -> Result<Outcome> {
    raw_sql(if won { "COMMIT" } else { "ROLLBACK" }).execute(connection).await?;
    Ok(if won { Outcome::Won } else { otherwise })
}

async fn for_update(connection: &mut MySqlConnection, attempt: &Attempt<'_>) -> Result<Outcome> {
    raw_sql("BEGIN").execute(&mut *connection).await?;
    let select = query_as("SELECT available FROM stock WHERE resource = ? FOR UPDATE").bind(attempt.resource);
    let (available,): (i64,) = select.fetch_one(&mut *connection).await?;
    if available > 0 {
        take_one(connection, attempt).await?;
        insert(connection, attempt).await?;
    }
    finish(connection, available > 0, Outcome::SoldOut).await
}

/// While units are left it inserts first, so that the row is locked for the commit alone.
async fn conditional(
    connection: &mut MySqlConnection,
    attempt: &Attempt<'_>,
    local: &Local,
) -> Result<Outcome> {
    let inserts_first = !local.is_sold_out.load(Relaxed);
    raw_sql("BEGIN").execute(&mut *connection).await?;
    if inserts_first {
        insert(connection, attempt).await?;
    }
    let won = take_one(connection, attempt).await?;
    if won && !inserts_first {
        insert(connection, attempt).await?;
    }
    local.is_sold_out.store(!won, Relaxed);
    finish(connection, won, Outcome::SoldOut).await
}

/// Gives up if the version has moved, which under a lock it never has.
async fn read_then_write(connection: &mut MySqlConnection, attempt: &Attempt<'_>) -> Result<Outcome> {
    let select = query_as("SELECT available, version FROM stock WHERE resource = ?").bind(attempt.resource);
    let (available, version): (i64, i64) = select.fetch_one(&mut *connection).await?;
    if available == 0 {
        return Ok(Outcome::SoldOut);
    }
    raw_sql("BEGIN").execute(&mut *connection).await?;
    let update =
        query("UPDATE stock SET available = ?, version = version + 1 WHERE resource = ? AND version = ?");
    let won = update
        .bind(available - 1)
        .bind(attempt.resource)
        .bind(version)
        .execute(&mut *connection)
        .await?
        .rows_affected()
        == 1;
    if won {
        insert(connection, attempt).await?;
    }
    finish(connection, won, Outcome::GaveUp).await
}
