//! The guests' part of config.toml.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hibernate_protocol::units;
use serde::Deserialize;

use crate::source::{DEFAULT, Source};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Setup {
    pub policy: GuestConfig,
    pub rules: BTreeMap<String, GuestConfig>,
    pub limits: Limits,
}

impl Setup {
    /// The `.wasm` files that it names, whether or not they exist.
    pub fn files(&self, folders: &Folders) -> Vec<PathBuf> {
        let rules = self.rules.iter().map(|(name, rule)| (name.as_str(), rule));
        let file = |(name, config): (&str, &GuestConfig)| match config.find(name, folders) {
            Source::File(path) => Some(path),
            Source::Bundled => None,
        };
        rules.chain([(DEFAULT, &self.policy)]).filter_map(file).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Folders {
    /// Holds config.toml, and `guests/NAME.wasm`.
    pub config: PathBuf,
    /// Holds compiled guests. Whoever can write here can run code in the daemon.
    pub cache: PathBuf,
    /// Holds the guests' storage and the history.
    pub session: PathBuf,
    /// A program whose `compile` subcommand calls [`compile_main`](crate::compile_main).
    pub compiler: PathBuf,
}

/// `[policy]`, and each `[rules.NAME]`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuestConfig {
    /// A name or a path. Without it, the policy is the bundled one and a rule goes by its name.
    #[serde(rename = "use")]
    pub source: Option<String>,
    /// The hash of the one file that may read screens.
    pub allow_screen: Option<String>,
    pub settings: toml::Table,
}

impl GuestConfig {
    pub fn find(&self, name: &str, folders: &Folders) -> Source {
        Source::find(self.source.as_deref().unwrap_or(name), &folders.config)
    }
}

/// `[limits]`. Each holds for each guest.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Processor time for one call, or for one rule's round of all panes.
    #[serde(deserialize_with = "units::duration")]
    pub call_time: Duration,
    #[serde(deserialize_with = "units::bytes")]
    pub memory: u64,
    #[serde(deserialize_with = "units::bytes")]
    pub file_size: u64,
    #[serde(deserialize_with = "units::duration")]
    pub compile_time: Duration,
    #[serde(deserialize_with = "units::bytes")]
    pub compile_memory: u64,
    #[serde(deserialize_with = "units::bytes")]
    pub storage: u64,
    pub log_lines_per_minute: usize,
    pub notices_per_minute: usize,
    pub stops_per_minute: usize,
    pub starts_per_minute: usize,
    pub menu_items: usize,
    /// Characters in a badge, title, reason, notice or line of the log.
    pub text_length: usize,
    /// This many faults in ten minutes turn a guest off.
    pub faults: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            call_time: Duration::from_millis(100),
            memory: 64 << 20,
            file_size: 64 << 20,
            compile_time: Duration::from_secs(120),
            compile_memory: 2 << 30,
            storage: 64 << 10,
            log_lines_per_minute: 60,
            notices_per_minute: 6,
            stops_per_minute: 60,
            starts_per_minute: 60,
            menu_items: 8,
            text_length: 240,
            faults: 3,
        }
    }
}

/// Which world a guest is written for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Policy,
    Rule,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Policy => "policy",
            Self::Rule => "rule",
        })
    }
}

/// A guest's name also names its storage file.
pub fn check_name(name: &str) -> anyhow::Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    anyhow::ensure!(
        (1..=64).contains(&name.len()) && name.chars().all(allowed),
        "{name:?} cannot name a guest; use up to 64 letters, digits, `-` and `_`"
    );
    Ok(())
}
