//! Redis + Lua: one script decides, and Redis syncs its log before it replies.

use std::{
    io::Write,
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Result, ensure};
use firstcome_client::{history::now_micros, load::Sample};
use futures_util::future::try_join_all;
use redis::{AsyncConnectionConfig, aio::MultiplexedConnection};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Attempt, Outcome};
use crate::work::Reading;

/// `KEYS[1]` is a hash of the units left and of each winner's key.
pub const SCRIPT: &str = "
    local held = redis.call('HMGET', KEYS[1], 'available', ARGV[1])
    if held[2] then return held[2] == ARGV[2] and 1 or 0 end
    local available = tonumber(held[1])
    if available < 1 then return 0 end
    redis.call('HSET', KEYS[1], 'available', available - 1, ARGV[1], ARGV[2])
    return 1";

pub async fn connect_redis(redis: &redis::Client) -> Result<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_response_timeout(None).set_pipeline_buffer_size(2048);
    Ok(redis.get_multiplexed_async_connection_with_config(&config).await?)
}

pub(super) struct Lua {
    /// Each pipelines whatever is waiting.
    connections: Vec<MultiplexedConnection>,
    turn: AtomicUsize,
    hash: String,
}

impl Lua {
    pub async fn connect(redis: &redis::Client, connections: usize) -> Result<Self> {
        let mut connections = try_join_all((0..connections).map(|_| connect_redis(redis))).await?;
        let hash = redis::cmd("SCRIPT").arg("LOAD").arg(SCRIPT).query_async(&mut connections[0]).await?;
        Ok(Self { connections, turn: 0.into(), hash })
    }

    pub async fn decide(&self, attempt: &Attempt<'_>) -> Result<Outcome> {
        let mut connection =
            self.connections[self.turn.fetch_add(1, Relaxed) % self.connections.len()].clone();
        let mut call = redis::cmd("EVALSHA");
        call.arg(&self.hash).arg(1).arg(attempt.resource).arg(attempt.user).arg(attempt.key);
        Ok(if call.query_async(&mut connection).await? { Outcome::Won } else { Outcome::SoldOut })
    }
}

/// One connection's calls of `depth` requests each, straight to Redis with no HTTP in between.
pub async fn pipelined(
    address: SocketAddr,
    hash: &str,
    resource: &str,
    connection: u64,
    depth: u64,
    duration: Duration,
) -> Result<Vec<Sample<Reading>>> {
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let start =
        format!("*6\r\n$7\r\nEVALSHA\r\n$40\r\n{hash}\r\n$1\r\n1\r\n${}\r\n{resource}\r\n", resource.len());
    let (mut output, mut input, mut samples) = (Vec::new(), vec![0; 4 * depth as usize], Vec::new());
    let end = now_micros() + duration.as_micros() as u64;
    while now_micros() < end {
        let number = samples.len() as u64;
        output.clear();
        for user in (0..depth).map(|index| (connection + 100) * 10_u64.pow(10) + number * depth + index) {
            write!(output, "{start}$14\r\nu{user}\r\n$14\r\nk{user}\r\n")?;
        }
        let sent = now_micros();
        stream.write_all(&output).await?;
        stream.read_exact(&mut input).await?;
        let [refusals, grants] =
            [b":0\r\n", b":1\r\n"].map(|reply| input.chunks(4).filter(|chunk| chunk == reply).count() as u64);
        ensure!(refusals + grants == depth, "Redis replied {:.80}", String::from_utf8_lossy(&input));
        samples.push(Sample {
            number,
            due: sent,
            sent,
            answered: now_micros(),
            reading: Reading { grants, refusals, ..Reading::default() },
        });
    }
    Ok(samples)
}
