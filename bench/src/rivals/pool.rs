//! A fair pool without the pings of sqlx's own, which would cost a rival a round trip a request.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use parking_lot::Mutex;
use sqlx::{Connection, MySqlConnection};
use tokio::sync::{Semaphore, SemaphorePermit};

pub struct Pool {
    idle: Mutex<Vec<MySqlConnection>>,
    permits: Semaphore,
}

pub struct Lease<'a> {
    pool: &'a Pool,
    connection: Option<MySqlConnection>,
    _permit: SemaphorePermit<'a>,
}

impl Pool {
    pub async fn connect(url: &str, size: usize) -> Result<Self> {
        let mut idle = Vec::new();
        for _ in 0..size {
            idle.push(MySqlConnection::connect(url).await?);
        }
        Ok(Self { idle: idle.into(), permits: Semaphore::new(size) })
    }

    pub async fn lease(&self) -> Result<Lease<'_>> {
        let _permit = self.permits.acquire().await?;
        Ok(Lease { pool: self, connection: self.idle.lock().pop(), _permit })
    }
}

impl Deref for Lease<'_> {
    type Target = MySqlConnection;

    fn deref(&self) -> &MySqlConnection {
        self.connection.as_ref().expect("a permit stands for a connection")
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut MySqlConnection {
        self.connection.as_mut().expect("a permit stands for a connection")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().extend(self.connection.take());
    }
}
