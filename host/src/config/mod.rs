//! `config.toml`: optional, and read again whenever it changes.

mod mistake;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use hibernate_agents::{AgentConfig, Agents, ResumeConfig};
use hibernate_sandbox::{GuestConfig, Limits, Setup};
use hibernate_tools::commands::migration;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::paths::Paths;
use hibernate_core::config::{Host, Save};
use hibernate_process::file::read_toml;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    policy: GuestConfig,
    rules: BTreeMap<String, GuestConfig>,
    limits: Limits,
    agents: BTreeMap<String, AgentConfig>,
    resume: ResumeConfig,
    pub save: Save,
    pub host: Host,
}

impl Config {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || Self::parse(&migration::apply(read_toml(file)?.unwrap_or_default(), file));
        read().with_context(|| file.display().to_string())
    }

    /// `[save]` alone, so that a mistake in another table does not hide every conversation.
    pub fn read_save(file: &Path) -> Result<Save> {
        #[derive(Deserialize)]
        struct Part {
            #[serde(default)]
            save: Save,
        }
        let read = || parse::<Part>(&read_toml(file)?.unwrap_or_default());
        Ok(read().with_context(|| file.display().to_string())?.save)
    }

    pub fn parse(source: &str) -> Result<Self> {
        parse(source)
    }

    pub fn guests(&self, paths: &Paths) -> Setup {
        let policy = self.policy.clone();
        let rules = self.rules.clone();
        let agent_kinds = Agents::kinds(&paths.profiles()).into();
        let is_looking_quietly = !self.host.wake_on_view;
        Setup { policy, rules, limits: self.limits, is_looking_quietly, agent_kinds }
    }

    pub fn agents(&self, paths: &Paths) -> Result<Agents> {
        Agents::load(&paths.profiles(), &self.agents, &self.resume)
    }

    /// The tables whose every key has a default.
    pub fn default_tables() -> Result<toml::Table> {
        let Self { save, host, limits, .. } = Self::default();
        let tables = [
            ("save", toml::Value::try_from(save)?),
            ("host", toml::Value::try_from(host)?),
            ("limits", toml::Value::try_from(limits)?),
        ];
        Ok(tables.into_iter().map(|(name, table)| (name.to_owned(), table)).collect())
    }

    /// The person's profiles, or the bundled ones if their config is broken.
    pub fn agents_in_force(paths: &Paths) -> Result<Agents> {
        let own = Self::read(&paths.config_file()).and_then(|config| config.agents(paths));
        own.or_else(|_| Self::bundled_agents())
    }

    /// The profiles that ship in the program, with none of the person's.
    pub fn bundled_agents() -> Result<Agents> {
        Agents::load(Path::new(""), &BTreeMap::new(), &ResumeConfig::default())
    }
}

fn parse<T: DeserializeOwned>(source: &str) -> Result<T> {
    let source = source.trim_start_matches('\u{feff}');
    toml::from_str(source).map_err(|error| mistake::explain(&error, source))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::Duration;

    use super::*;

    #[test]
    fn line_endings_and_a_byte_order_mark_change_nothing() {
        let plain = "[host]\nexit_timeout = \"1h30m\"\n\n[save]\nscreens = false\n";
        let config = Config::parse(plain).unwrap();
        assert_eq!(config.host.exit_timeout, Duration::from_secs(5400));
        assert!(!config.save.screens);
        for variant in
            [plain.replace('\n', "\r\n"), format!("\u{feff}{plain}"), plain.trim().into()]
        {
            assert_eq!(Config::parse(&variant).unwrap(), config, "{variant:?}");
        }
    }

    #[test]
    fn no_file_means_the_defaults_and_a_huge_one_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config.toml");
        assert_eq!(Config::read(&file).unwrap(), Config::default());
        File::create(&file).unwrap().set_len(1 << 32).unwrap();
        assert!(format!("{:#}", Config::read(&file).unwrap_err()).contains("over the limit"));
    }
}
