//! Starts the real binary and real servers, for the tests and the benchmark. What goes wrong here panics.

mod deployment;
mod infra;
mod server;

use std::time::{Duration, Instant};

pub use deployment::{ADMIN_KEY, Deployment, JWT_SECRET, SERVICE_KEY};
pub use infra::{Infra, OwnServers, checkout};
pub use server::{Server, free_port, memory_mib, signal};

/// Tries until `attempt` gives something, for up to a minute.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

fn wrapped(wrapper: &[String], program: &std::path::Path) -> std::process::Command {
    let mut words = wrapper.iter().map(std::path::Path::new).chain([program]);
    let mut command = std::process::Command::new(words.next().expect("there is the program"));
    command.args(words);
    command
}
