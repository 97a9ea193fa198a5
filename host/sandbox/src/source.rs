//! Where a guest's bytes come from, and what they hash to.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};

/// The name of the bundled policy.
pub const DEFAULT: &str = "default";

/// Built by `scripts/guests bundle`.
pub const BUNDLED: &[u8] = include_bytes!("../../../guest/default/default.wasm");

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Bundled,
    File(PathBuf),
}

/// Differs after a file is written, replaced or removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

impl Source {
    /// Reads a `use` key. A name is looked up in `guests/`, and a path starts at the config folder.
    pub fn find(text: &str, config: &Path) -> Self {
        if text == DEFAULT {
            Self::Bundled
        } else if let (Some(rest), Some(home)) = (text.strip_prefix("~/"), std::env::home_dir()) {
            Self::File(home.join(rest))
        } else if Self::is_path(text) {
            Self::File(config.join(text))
        } else {
            Self::File(config.join("guests").join(format!("{text}.wasm")))
        }
    }

    pub fn is_path(text: &str) -> bool {
        text.contains('/') || text.ends_with(".wasm")
    }

    /// The file's name, made fit to name a guest.
    pub fn name(&self) -> String {
        let Self::File(path) = self else { return DEFAULT.to_owned() };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        stem.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
    }

    pub fn stamp(&self) -> Stamp {
        let Self::File(path) = self else { return Stamp(None) };
        Stamp(fs::metadata(path).ok().map(|m| (m.ino(), m.len(), m.ctime(), m.ctime_nsec())))
    }

    /// The bytes, as a stream that ends at `most`.
    pub fn open(&self, most: u64) -> anyhow::Result<Box<dyn Read + Send>> {
        let Self::File(path) = self else { return Ok(Box::new(BUNDLED)) };
        ensure!(
            !matches!(path.try_exists(), Ok(false)),
            "there is no {}; give the path of a .wasm, or a name from `herdr-hibernate policy list`",
            path.display()
        );
        let unreadable = || format!("cannot read {}", path.display());
        let metadata = fs::metadata(path).with_context(unreadable)?;
        ensure!(metadata.is_file(), "{} is not a file; name a .wasm file", path.display());
        ensure!(
            metadata.len() <= most,
            "{} is over the limit of {} KiB (`file_size` under [limits])",
            path.display(),
            most >> 10
        );
        Ok(Box::new(File::open(path).with_context(unreadable)?.take(most)))
    }

    /// Hashes in pieces, so that a large guest neither swells nor stalls the daemon.
    pub async fn hash(&self, most: u64) -> anyhow::Result<Hash> {
        let mut bytes = self.open(most)?;
        let (mut hasher, mut piece) = (Sha256::new(), vec![0; 32 << 10]);
        while let read @ 1.. = bytes.read(&mut piece)? {
            hasher.update(&piece[..read]);
            tokio::task::yield_now().await;
        }
        Ok(Hash::from_digest(&hasher.finalize()))
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bundled => f.write_str("bundled"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// A guest file's SHA-256, which names its compiled form and its grant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hash(String);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self::from_digest(&Sha256::digest(bytes))
    }

    fn from_digest(digest: &[u8]) -> Self {
        Self(digest.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    pub fn hex(&self) -> &str {
        &self.0
    }

    /// The value of `allow_screen` that grants this file.
    pub fn grant(&self) -> String {
        format!("sha256:{}", self.0)
    }
}
