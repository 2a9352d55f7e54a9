//! Carries files to and from the service, which reads and writes them as it does for the console.

use std::{
    io::{self, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use firstcome_client::Client;
use firstcome_rules::limits;
use reqwest::RequestBuilder;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), limits::SETTINGS_BYTES);
    let mut read = |input: &mut dyn Read| input.take(most as u64 + 1).read_to_end(&mut bytes);
    let result = if path == "-" {
        read(&mut io::stdin())
    } else {
        std::fs::File::open(path).and_then(|mut file| read(&mut file))
    };
    result.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() <= most, "{} is over the limit of {} MiB", path.display(), most >> 20);
    Ok(bytes)
}

pub async fn download(request: RequestBuilder, out: &mut impl Write) -> Result<()> {
    let mut response = Client::send(request).await?;
    while let Some(chunk) = response.chunk().await.context("the file was cut short")? {
        out.write_all(&chunk)?;
    }
    Ok(out.flush()?)
}
