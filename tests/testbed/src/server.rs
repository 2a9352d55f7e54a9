use std::{
    ffi::OsString,
    fs::File,
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use firstcome_client::Client;
use reqwest::Method;

use crate::{eventually, until};

/// Below the ephemeral range, so that a server can come back at its address.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidates = std::iter::repeat_with(|| {
        10_000 + ((std::process::id() * 211 + NEXT.fetch_add(1, Relaxed)) % 10_000) as u16
    });
    candidates
        .take(10_000)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("a port is free")
}

pub fn signal(pid: u32, name: &str) {
    assert!(Command::new("kill").args([&format!("-{name}"), &pid.to_string()]).status().unwrap().success());
}

/// With `VmHWM` the most that a process has held, and with `VmRSS` what it holds now.
pub fn memory_mib(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    // A process that has ended has no such line.
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or("0");
    line.trim_matches(|char: char| !char.is_ascii_digit()).parse::<f64>().unwrap() / 1024.0
}

/// A process that listens on loopback. It is killed when dropped, and shows its log if a test failed.
pub struct Server {
    pub address: SocketAddr,
    pub client: Client,
    command: Command,
    log: PathBuf,
    child: Child,
}

impl Server {
    pub fn start(mut command: Command, port: u16, log: PathBuf) -> Self {
        let output = File::options().create(true).append(true).open(&log).unwrap();
        command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        let child =
            command.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let address = SocketAddr::from(([127, 0, 0, 1], port));
        Self { address, client: Client::new(&format!("http://{address}")), command, log, child }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub async fn text(&self, path: &str) -> Option<(u16, String)> {
        let response =
            self.client.request(Method::GET, path).timeout(Duration::from_secs(5)).send().await.ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    }

    pub async fn is_ready(&self) -> bool {
        self.text("/readyz").await.is_some_and(|(status, _)| status == 200)
    }

    pub async fn until_ready(&mut self) {
        until("a server is ready", async || {
            assert!(self.child.try_wait().unwrap().is_none(), "a server ended:\n{}", self.log());
            self.is_ready().await
        })
        .await;
    }

    pub async fn until_listening(&self) {
        until("a server listens", async || tokio::net::TcpStream::connect(self.address).await.is_ok()).await;
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub async fn stop(&mut self) -> ExitStatus {
        signal(self.pid(), "TERM");
        self.exit().await
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("a server ends", async || self.child.try_wait().unwrap()).await
    }

    /// Kills it first if it is running.
    pub fn respawn(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
    }

    pub async fn restart(&mut self) {
        self.respawn();
        self.until_ready().await;
    }

    /// For the next start.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.command.env(name, value.into());
    }

    pub fn memory_mib(&self, field: &str) -> f64 {
        memory_mib(self.pid(), field)
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap();
        let ticks = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- {} ---\n{}",
                self.log.display(),
                lines[lines.len().saturating_sub(12)..].join("\n")
            );
        }
    }
}
