//! The guests' part of config.toml.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use hibernate_process::file;
use hibernate_protocol::units;
use serde::{Deserialize, Serialize};

use crate::bundled::DEFAULT;
use crate::role::Role;
use crate::source::{Hash, Source};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Setup {
    pub policy: GuestConfig,
    pub rules: BTreeMap<String, GuestConfig>,
    pub limits: Limits,
    /// A sleeper in view is left asleep until it gets a key.
    pub is_looking_quietly: bool,
    /// Every kind of agent that is known, so that a guest can check its settings.
    pub agent_kinds: Arc<[String]>,
}

impl Setup {
    /// The policy, and then each rule, with the name that its `use` key defaults to.
    pub fn guests(&self) -> impl Iterator<Item = (Role, &str, &GuestConfig)> {
        let rules = self.rules.iter().map(|(name, rule)| (Role::Rule, name.as_str(), rule));
        [(Role::Policy, DEFAULT, &self.policy)].into_iter().chain(rules)
    }

    /// The `.wasm` files that it names, whether or not they exist.
    pub fn files(&self, folders: &Folders) -> Vec<PathBuf> {
        let keys = self.guests().map(|(_, name, config)| config.key(name));
        keys.filter(|&key| key != DEFAULT).map(|key| Source::file(key, &folders.config)).collect()
    }

    /// One guest with no other beside it, so that one that is broken does not stand in its way.
    pub fn alone(&self, role: Role, name: &str, config: GuestConfig) -> Self {
        let (policy, rules) = match role {
            Role::Policy => (config, BTreeMap::new()),
            Role::Rule => (GuestConfig::default(), [(name.to_owned(), config)].into()),
        };
        Self { policy, rules, ..self.clone() }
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

/// A guest's storage. `name` holds outside text, so it is opened only within `folder`.
pub struct StorageFile {
    pub folder: PathBuf,
    pub name: PathBuf,
}

impl Folders {
    pub(crate) fn storage(&self, role: Role, name: &str) -> StorageFile {
        StorageFile {
            folder: self.session.join("storage"),
            name: format!("{role}-{name}.json").into(),
        }
    }

    /// A guest's storage in each herdr session that has it: the folder, and the file's name there.
    pub fn storage_everywhere(&self, role: Role, name: &str) -> Vec<(file::Dir, PathBuf)> {
        let sessions = self.session.parent().and_then(|all| all.read_dir().ok());
        let found = sessions.into_iter().flatten().flatten().filter_map(|session| {
            let stored = Self { session: session.path(), ..self.clone() }.storage(role, name);
            let folder = file::confine(&stored.folder).ok()?;
            folder.exists(&stored.name).then_some((folder, stored.name))
        });
        found.collect()
    }
}

/// `[policy]`, and each `[rules.NAME]`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuestConfig {
    /// A name or a path. Without it, the policy is the bundled one and a rule goes by its name.
    #[serde(rename = "use")]
    pub uses: Option<String>,
    /// Where the file was fetched from, and at which commit.
    pub source: Option<String>,
    pub commit: Option<String>,
    /// The hash that the file must have.
    pub sha256: Option<String>,
    /// The hash of the one file that may read screens.
    pub allow_screen: Option<String>,
    pub settings: toml::Table,
    /// The default policy's settings, while another policy is in use.
    pub default_settings: Option<toml::Table>,
}

impl GuestConfig {
    pub fn key<'a>(&'a self, name: &'a str) -> &'a str {
        self.uses.as_deref().unwrap_or(name)
    }

    pub fn find(&self, name: &str, folders: &Folders) -> Source {
        Source::find(self.key(name), &folders.config)
    }

    /// Where it is from, in any version. Only a guest from the same place gets its storage.
    pub(crate) fn origin(&self, source: &Source) -> String {
        let Some(address) = &self.source else { return source.to_string() };
        let versioned = address.rsplit_once('@').filter(|(start, _)| start.contains('/'));
        versioned.map_or(address.as_str(), |(start, _)| start).to_owned()
    }

    pub fn accepts(&self, hash: &Hash) -> bool {
        self.sha256.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(hash.hex()))
    }

    /// The hash of its file, which must be the one that `sha256` names.
    pub async fn verify(&self, source: &Source, role: Role, most: u64) -> anyhow::Result<Hash> {
        let sync =
            self.source.as_ref().map(|_| format!("; `herdr-hibernate {role} sync` fetches it"));
        let is_missing = matches!(source, Source::File(file) if !file.exists());
        ensure!(!is_missing || sync.is_none(), "there is no {source}{}", sync.unwrap_or_default());
        let hash = source.hash(most).await?;
        ensure!(
            self.accepts(&hash),
            "{source} does not match its `sha256` in config.toml{}",
            sync.unwrap_or_default()
        );
        Ok(hash)
    }
}

/// `[limits]`. Each holds for each guest.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Processor time for one call, or for one rule's round of all panes.
    #[serde(with = "units::time")]
    pub call_time: Duration,
    #[serde(with = "units::quantity")]
    pub memory: u64,
    #[serde(with = "units::quantity")]
    pub file_size: u64,
    #[serde(with = "units::time")]
    pub fetch_time: Duration,
    #[serde(with = "units::time")]
    pub compile_time: Duration,
    #[serde(with = "units::quantity")]
    pub compile_memory: u64,
    #[serde(with = "units::quantity")]
    pub storage: u64,
    pub log_lines_per_minute: usize,
    pub notices_per_minute: usize,
    pub stops_per_minute: usize,
    pub starts_per_minute: usize,
    pub menu_items: usize,
    /// Characters in a badge, title, reason, notice or line of the log.
    pub text_length: usize,
    /// The number of faults in ten minutes that turns a guest off.
    pub faults: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            call_time: Duration::from_millis(100),
            memory: 64 << 20,
            file_size: 64 << 20,
            fetch_time: Duration::from_secs(60),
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

/// A guest's name is typed in commands and shown in messages, so it must be a plain word.
pub fn check_name(name: &str) -> anyhow::Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    ensure!(
        (1..=64).contains(&name.len()) && name.chars().all(allowed),
        "{name:?} cannot name a rule or a policy; use up to 64 letters, digits, `-` and `_`"
    );
    Ok(())
}
