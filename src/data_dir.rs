//! Embedded mode's folder: the database, a lock, and the secrets made at first start.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use firstcome_log::Env;

pub const DEFAULT: &str = "firstcome-data";
pub const ADMIN_KEY: &str = "admin-key";
pub const JWT_SECRET: &str = "jwt-secret";

pub fn database_file(folder: &Path) -> PathBuf {
    folder.join("firstcome.db")
}

pub fn read_secret(folder: &Path, name: &str) -> Result<Option<String>> {
    let path = folder.join(name);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|secret| !secret.is_empty())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Held by the one server that may use the folder.
pub struct DataDir {
    pub path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub fn lock(path: &Path) -> Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            File::create(path.join("lock"))
        };
        let lock = open().with_context(|| format!("cannot use {} as the data folder", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another server is running on {}", path.display()),
            locked => locked?,
        }
        let data_dir = Self { path: path.into(), _lock: lock };
        // It holds flags and secrets, and SQLite's other files take their mode from it.
        if !database_file(path).exists() {
            data_dir.write_private(&database_file(path), "")?;
        }
        Ok(data_dir)
    }

    pub fn secret(&self, name: &str, env: &Env) -> Result<String> {
        if let Some(secret) = read_secret(&self.path, name)? {
            return Ok(secret);
        }
        // The prefix keeps a key from starting with a dash, which would read as a flag.
        let secret = format!("fc_{}", BASE64_URL_SAFE_NO_PAD.encode(env.random::<24>()));
        self.write_private(&self.path.join(name), &format!("{secret}\n"))?;
        Ok(secret)
    }

    /// Whole or not at all, with mode 0600.
    fn write_private(&self, path: &Path, text: &str) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(text.as_bytes())?;
            file.persist(path)?.sync_all()?;
            File::open(&self.path)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
