//! The person's pin and marks on an agent. They outlast its record, which ends at `/clear`.

use std::collections::{BTreeMap, BTreeSet};

use std::time::Duration;

use hibernate_protocol::units;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tags {
    /// The name by which rules remember the agent. It is empty until the agent's first pass.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    pub pinned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub marks: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    marked_until: BTreeMap<String, Timestamp>,
}

/// When something that lasts for `span` is over.
pub fn expiry(now: Timestamp, span: Option<Duration>) -> Option<Timestamp> {
    now.checked_add(span?).ok()
}

/// Such as " for 2h", to end a sentence.
pub fn term(span: Option<Duration>) -> String {
    span.map(|span| format!(" for {}", units::span(span))).unwrap_or_default()
}

impl Tags {
    pub fn pin(&mut self, is_pinned: bool, until: Option<Timestamp>) {
        self.pinned = is_pinned;
        self.pinned_until = until;
    }

    pub fn mark(&mut self, name: &str, is_set: bool, until: Option<Timestamp>) {
        self.marks.remove(name);
        self.marks.extend(is_set.then(|| name.to_owned()));
        self.marked_until.remove(name);
        self.marked_until.extend(until.map(|until| (name.to_owned(), until)));
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.marked_until.values().copied().chain(self.pinned_until).min()
    }

    /// These tags with a key, and without those that have expired.
    pub fn current(&self, now: Timestamp, random: impl Fn() -> u32) -> Self {
        let mut tags = self.clone();
        if tags.key.is_empty() {
            tags.key = format!("{:08x}{:08x}", random(), random());
        }
        if self.pinned_until.is_some_and(|until| until <= now) {
            tags.pin(false, None);
        }
        for (name, _) in self.marked_until.iter().filter(|(_, until)| **until <= now) {
            tags.mark(name, false, None);
        }
        tags
    }
}
