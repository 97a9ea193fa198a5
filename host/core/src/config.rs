//! The settings that the supervisor acts on.

use std::ops::RangeInclusive;
use std::time::Duration;

use hibernate_protocol::units;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub host: Host,
    pub save: Save,
    /// Why nothing may be stopped automatically, if that is so.
    pub off: Option<String>,
    pub guests_read_screens: bool,
}

/// `[save]`: what may be kept on disk while an agent sleeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Save {
    pub screens: bool,
    pub drafts: bool,
    pub transcripts: bool,
}

impl Default for Save {
    fn default() -> Self {
        Self { screens: true, drafts: true, transcripts: true }
    }
}

/// `[host]`. docs/configuration.md describes each key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    #[serde(with = "units::time")]
    pub survey: Duration,
    #[serde(with = "units::time")]
    pub exit_timeout: Duration,
    #[serde(with = "units::time")]
    pub start_timeout: Duration,
    #[serde(with = "units::time")]
    pub keep_closed_tabs: Duration,
    #[serde(with = "units::time")]
    pub in_use: Duration,
    #[serde(with = "units::time")]
    pub report_after: Duration,
    pub sleep_with_cron: bool,
    pub history: bool,
    pub relay: bool,
    pub wake_on_view: bool,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            survey: Duration::from_secs(30),
            exit_timeout: Duration::from_secs(45),
            start_timeout: Duration::from_secs(60),
            keep_closed_tabs: Duration::from_hours(30 * 24),
            in_use: Duration::from_mins(5),
            report_after: Duration::from_hours(24),
            sleep_with_cron: false,
            history: true,
            relay: true,
            wake_on_view: true,
        }
    }
}

impl Host {
    /// The range of `survey`.
    pub const SURVEYS: RangeInclusive<Duration> =
        Duration::from_millis(100)..=Duration::from_mins(10);

    /// The longest time between two periodic passes.
    pub fn period(&self) -> Duration {
        self.survey.clamp(*Self::SURVEYS.start(), *Self::SURVEYS.end())
    }
}
