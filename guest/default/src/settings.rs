//! `[policy.settings]`. docs/default-policy.md describes each key.

use std::collections::BTreeMap;

use hibernate_sdk::settings::{Directory, check_agent};
use hibernate_sdk::{SettingsError, Size, Span, settings};
use serde::{Deserialize, Deserializer, de};

#[settings]
pub struct Settings {
    /// How long an agent may sit unused.
    #[setting(default = "30m", kind = "time or \"off\"")]
    pub idle: Idle,
    /// The same for each kind of agent.
    #[setting(default = {}, kind = "table of time or \"off\"")]
    pub agents: BTreeMap<String, Idle>,
    /// The same for a directory or a pattern, and all below it.
    #[setting(default = {}, kind = "table of time or \"off\"")]
    pub directories: BTreeMap<Directory, Idle>,
    /// The most that returns to a tab may multiply its time by.
    #[setting(default = 4)]
    pub return_factor: f64,
    /// What an unread result multiplies the time by.
    #[setting(default = 2)]
    pub unread_factor: f64,
    /// Agents are stopped while more than this many are awake.
    pub max_awake: Option<usize>,
    /// Agents are stopped while together they use more than this.
    pub memory_budget: Option<Size>,
    /// Whether those two count this herdr session, or all of yours.
    #[setting(default = "session", kind = "\"session\" or \"machine\"")]
    pub scope: Scope,
    /// Whether agents are stopped when the machine is short of memory.
    #[setting(default = true)]
    pub pressure: bool,
    /// Short means that less than this share is available.
    #[setting(default = 10)]
    pub min_available_percent: u64,
    /// No agent is stopped to make room this soon after it was used.
    #[setting(default = "2m")]
    pub grace: Span,
    /// A tab that you flick past in this time does not wake.
    #[setting(default = "500ms")]
    pub settle: Span,
    /// How many pinned agents start at a time after a restart of herdr.
    #[setting(default = 2)]
    pub pinned_at_once: usize,
    /// Whether an agent starts when the pointer rests on its tab.
    #[setting(default = false)]
    pub prewake: bool,
    /// It sleeps again if you have not come by then.
    #[setting(default = "20s")]
    pub prewake_for: Span,
    /// Whether to only say what would be stopped.
    #[setting(default = false)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Session,
    Machine,
}

impl Settings {
    pub fn validate(&self) -> Result<(), SettingsError> {
        let factors =
            [("return_factor", self.return_factor), ("unread_factor", self.unread_factor)];
        if let Some((key, _)) = factors.iter().find(|(_, value)| !(1.0..=100.0).contains(value)) {
            return Err(SettingsError::new(key, "write a number from 1, which is off, to 100"));
        }
        if self.min_available_percent > 100 {
            return Err(SettingsError::new("min_available_percent", "write a number up to 100"));
        }
        self.agents.keys().try_for_each(|agent| {
            let key = vec!["agents".to_owned(), agent.clone()];
            check_agent(agent).map_err(|message| SettingsError { key, message })
        })
    }
}

/// A time, or `"off"`.
#[derive(Clone, Copy, PartialEq)]
pub enum Idle {
    After(Span),
    Off,
}

impl<'de> Deserialize<'de> for Idle {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(from)?;
        if value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("off")) {
            return Ok(Self::Off);
        }
        let span = Span::deserialize(value).map(Self::After);
        span.map_err(|error| de::Error::custom(format_args!("{error}, or \"off\"")))
    }
}
