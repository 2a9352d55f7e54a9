//! A load driver that speaks just enough HTTP/1.1.
//!
//! It shares its cores with what it measures, so it writes bytes straight to sockets; a full client
//! would cost as much as the server does.

use std::{
    io::{self, Write},
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::SetOnce,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::history::now_micros;

#[derive(Clone, Copy)]
pub struct Load {
    pub address: SocketAddr,
    pub connections: usize,
    /// It ends at whichever of these comes first.
    pub duration: Duration,
    pub calls: u64,
    pub pace: Pace,
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// Each connection sends as soon as it has its last answer.
    Flat,
    /// Calls are due at this many a second, and latency counts from when each was due. With an
    /// infinite rate, all are due at one instant.
    PerSecond(f64),
}

pub trait Script: Send + Sync + 'static {
    type Reading: Send + 'static;

    fn write(&self, number: u64, call: &mut Call);

    fn read(&self, status: u16, body: &[u8]) -> Self::Reading;
}

/// A request being written.
#[derive(Default)]
pub struct Call {
    head: Vec<u8>,
    pub body: Vec<u8>,
}

impl Call {
    pub fn start(&mut self, method: &str, path: impl std::fmt::Display) {
        write!(self.head, "{method} {path} HTTP/1.1\r\nhost: localhost\r\n")
            .expect("a vector takes any bytes");
    }

    pub fn header(&mut self, name: &str, value: impl std::fmt::Display) {
        write!(self.head, "{name}: {value}\r\n").expect("a vector takes any bytes");
    }

    pub fn json(&mut self, text: std::fmt::Arguments) {
        self.body.write_fmt(text).expect("a vector takes any bytes");
    }

    fn finish(&mut self) -> &[u8] {
        self.header("content-type", "application/json");
        self.header("content-length", self.body.len());
        self.head.extend(b"\r\n");
        self.head.append(&mut self.body);
        &self.head
    }
}

/// Times are from [`now_micros`].
pub struct Sample<R> {
    pub number: u64,
    pub due: u64,
    pub sent: u64,
    pub answered: u64,
    pub reading: R,
}

/// Connects first, and then starts the clock.
pub async fn run<S: Script>(load: Load, script: Arc<S>) -> io::Result<Vec<Sample<S::Reading>>> {
    let mut streams = Vec::new();
    for _ in 0..load.connections {
        let stream = TcpStream::connect(load.address).await?;
        stream.set_nodelay(true)?;
        streams.push(stream);
    }
    let (start, next) = (Arc::new(SetOnce::new()), Arc::new(AtomicU64::new(0)));
    let connections: JoinSet<_> = streams
        .into_iter()
        .map(|stream| drive(stream, load, script.clone(), next.clone(), start.clone()))
        .collect();
    tokio::time::sleep(Duration::from_millis(100)).await;
    start.set((Instant::now(), now_micros())).ok();
    // No connection closes before all have ended: a close costs both sides as much as a request does.
    let ended: Vec<_> = connections.join_all().await.into_iter().collect::<io::Result<_>>()?;
    Ok(ended.into_iter().flat_map(|(samples, _)| samples).collect())
}

async fn drive<S: Script>(
    mut stream: TcpStream,
    load: Load,
    script: Arc<S>,
    next: Arc<AtomicU64>,
    start: Arc<SetOnce<(Instant, u64)>>,
) -> io::Result<(Vec<Sample<S::Reading>>, TcpStream)> {
    let (mut call, mut input, mut samples) = (Call::default(), Vec::with_capacity(1024), Vec::new());
    let start = *start.wait().await;
    let (end, mut now) = (start.1 + load.duration.as_micros() as u64, start.1);
    while now < end {
        let number = next.fetch_add(1, Relaxed);
        let due = match load.pace {
            Pace::Flat => None,
            Pace::PerSecond(rate) => Some(start.1 + (number as f64 * 1e6 / rate) as u64),
        };
        if number >= load.calls || due >= Some(end) {
            break;
        }
        if let Some(due) = due.filter(|&due| due > now) {
            sleep_until(start.0 + Duration::from_micros(due - start.1)).await;
        }
        call.head.clear();
        script.write(number, &mut call);
        let sent = now_micros();
        stream.write_all(call.finish()).await?;
        let (status, body) = read_response(&mut stream, &mut input).await?;
        now = now_micros();
        samples.push(Sample {
            number,
            due: due.unwrap_or(sent),
            sent,
            answered: now,
            reading: script.read(status, body),
        });
    }
    Ok((samples, stream))
}

async fn read_response<'a>(stream: &mut TcpStream, input: &'a mut Vec<u8>) -> io::Result<(u16, &'a [u8])> {
    input.clear();
    let mut framing = None;
    loop {
        if stream.read_buf(input).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if framing.is_none() {
            framing = parse_head(input)?;
        }
        match framing {
            Some((status, head, length)) if input.len() >= head + length => {
                return Ok((status, &input[head..]));
            }
            Some((_, head, length)) => input.reserve(head + length - input.len()),
            None => {}
        }
    }
}

/// The status, and the lengths of the head and the body.
fn parse_head(input: &[u8]) -> io::Result<Option<(u16, usize, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 12];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head) = response.parse(input).map_err(io::Error::other)? else {
        return Ok(None);
    };
    let length = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    Ok(Some((
        response.code.unwrap_or(0),
        head,
        length.ok_or_else(|| io::Error::other("a reply has no Content-Length"))?,
    )))
}
