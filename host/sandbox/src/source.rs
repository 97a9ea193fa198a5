//! Where a guest's bytes come from, and what they hash to.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};

use crate::bundled::{Bundled, DEFAULT};
use crate::rule_list;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Bundled(&'static Bundled),
    File(PathBuf),
}

/// Differs after a file is written, replaced or removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

impl Source {
    /// Reads a `use` key. A file in `guests/` outranks a bundled guest of the same name.
    pub fn find(text: &str, config: &Path) -> Self {
        let file = Self::file(text, config);
        match Bundled::named(text) {
            Some(bundled) if text == DEFAULT || file.symlink_metadata().is_err() => {
                Self::Bundled(bundled)
            }
            _ => Self::File(file),
        }
    }

    /// Where a `use` key's file would be. A path starts at the config folder.
    pub fn file(text: &str, config: &Path) -> PathBuf {
        match (text.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ if Self::is_path(text) => config.join(text),
            _ => config.join("guests").join(format!("{text}.wasm")),
        }
    }

    pub fn default_policy() -> Self {
        Self::Bundled(Bundled::default_policy())
    }

    pub fn is_path(text: &str) -> bool {
        text.contains('/') || Self::is_file_name(text)
    }

    /// Whether it ends as the name of a guest's file does.
    pub fn is_file_name(text: &str) -> bool {
        text.ends_with(".wasm") || text.ends_with(rule_list::SUFFIX)
    }

    /// Whether it is a list of one-line rules, and no WebAssembly.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::File(path) if path.to_string_lossy().ends_with(rule_list::SUFFIX))
    }

    /// The WebAssembly that runs it.
    pub fn program(&self) -> Self {
        if self.is_list() { Self::Bundled(Bundled::when()) } else { self.clone() }
    }

    /// The file's name, made fit to name a guest.
    pub fn name(&self) -> String {
        let stem = match self {
            Self::Bundled(bundled) => bundled.name.into(),
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy(),
        };
        let stem = stem.strip_suffix(".rules").filter(|_| self.is_list()).unwrap_or(&stem);
        stem.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
    }

    pub fn stamp(&self) -> Stamp {
        let Self::File(path) = self else { return Stamp(None) };
        Stamp(fs::metadata(path).ok().map(|m| (m.ino(), m.len(), m.ctime(), m.ctime_nsec())))
    }

    /// The bytes, as a stream that ends at `most`.
    fn open(&self, most: u64) -> anyhow::Result<Box<dyn Read + Send>> {
        let path = match self {
            Self::Bundled(bundled) => return Ok(Box::new(bundled.bytes)),
            Self::File(path) => path,
        };
        ensure!(
            !matches!(path.try_exists(), Ok(false)),
            "there is no {}; give the path of a .wasm, or a name that `herdr-hibernate rule list \
             --available` or `policy list --available` shows",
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

    pub fn read(&self, most: u64) -> anyhow::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(most)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Hashes in pieces, so that a large guest neither swells nor stalls the daemon.
    pub async fn hash(&self, most: u64) -> anyhow::Result<Hash> {
        let mut bytes = self.open(most)?;
        let mut hasher = Sha256::new();
        let mut piece = vec![0; 32 << 10];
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
            Self::Bundled(_) => f.write_str("bundled"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// A guest file's SHA-256, which names its compiled form and its grant.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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
