//! The savings and costs of hibernation in one session: a tally for each day, and a day of samples.

mod recorder;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use hibernate_core::store::FORMAT;
use jiff::Span;
use jiff::civil::Date;
pub use recorder::Recorder;
use serde::{Deserialize, Serialize};

use crate::paths::Paths;

/// The file's content. It holds numbers only.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    format: u32,
    days: BTreeMap<Date, Tally>,
    /// Seconds since 1970, the bytes in use, and the bytes freed. Oldest first.
    samples: VecDeque<(i64, u64, u64)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub gigabyte_hours_saved: f64,
    pub peak_freed_bytes: u64,
    pub peak_in_use_bytes: u64,
    pub sleeps: u64,
    /// Wakes of an agent whose tab was in view, and how long they took.
    pub waits: u64,
    pub wait_total_ms: u64,
    pub wait_longest_ms: u64,
    /// For each `Refusal::code`, and for `not-due`, the time that agents spent awake for that reason.
    pub awake_ms: BTreeMap<String, u64>,
}

fn file(paths: &Paths) -> PathBuf {
    paths.session().join("stats.json")
}

impl Stats {
    pub fn read(paths: &Paths) -> Result<Self> {
        let file = file(paths);
        Self::parse(&file).with_context(|| format!("cannot read {}", file.display()))
    }

    fn parse(file: &Path) -> Result<Self> {
        let bytes = match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            bytes => bytes?,
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes)?;
        let is_known = json["format"].as_u64().is_some_and(|format| format <= FORMAT.into());
        ensure!(is_known, "it is from a newer herdr-hibernate; upgrade to use it");
        Ok(serde_json::from_value(json)?)
    }

    /// The sum of `today` and the days before it, `count` in all.
    pub fn over(&self, count: u8, today: Date) -> Tally {
        let mut sum = Tally::default();
        for (_, day) in self.days.range(first_of(count, today)..=today) {
            sum.gigabyte_hours_saved += day.gigabyte_hours_saved;
            sum.peak_freed_bytes = sum.peak_freed_bytes.max(day.peak_freed_bytes);
            sum.peak_in_use_bytes = sum.peak_in_use_bytes.max(day.peak_in_use_bytes);
            sum.sleeps += day.sleeps;
            sum.waits += day.waits;
            sum.wait_total_ms += day.wait_total_ms;
            sum.wait_longest_ms = sum.wait_longest_ms.max(day.wait_longest_ms);
            for (reason, time) in &day.awake_ms {
                *sum.awake_ms.entry(reason.clone()).or_default() += time;
            }
        }
        sum
    }
}

fn first_of(count: u8, today: Date) -> Date {
    today.checked_sub(Span::new().days(count - 1)).unwrap_or(Date::MIN)
}
