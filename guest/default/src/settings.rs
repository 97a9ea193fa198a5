//! `[policy.settings]`. docs/default-policy.md describes each key.

use std::collections::BTreeMap;
use std::time::Duration;

use hibernate_sdk::settings::Directory;
use hibernate_sdk::standard::Waking;
use hibernate_sdk::{SettingsError, Size, Span};
use serde::{Deserialize, Deserializer, de};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub idle: Idle,
    pub agents: BTreeMap<String, Idle>,
    pub directories: BTreeMap<Directory, Idle>,
    pub return_factor: f64,
    pub unread_factor: f64,
    pub max_awake: Option<usize>,
    pub memory_budget: Option<Size>,
    pub pressure: bool,
    pub min_available_percent: u64,
    pub grace: Span,
    pub settle: Span,
    pub pinned_at_once: usize,
    pub prewake: bool,
    pub prewake_for: Span,
    pub dry_run: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let waking = Waking::default();
        Self {
            idle: Idle::After(Span::minutes(30)),
            agents: BTreeMap::new(),
            directories: BTreeMap::new(),
            return_factor: 4.0,
            unread_factor: 2.0,
            max_awake: None,
            memory_budget: None,
            pressure: true,
            min_available_percent: 10,
            grace: Span::minutes(2),
            settle: Span(waking.settle),
            pinned_at_once: waking.pinned_at_once,
            prewake: false,
            prewake_for: Span(Duration::from_secs(20)),
            dry_run: false,
        }
    }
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
        Ok(())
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
