//! Input that has not reached the agent, in the form in which it is stored.

use std::collections::VecDeque;
use std::mem;

use serde::{Deserialize, Serialize};

use super::{Preview, Stroke};

/// Input on its way to the agent's composer, in the order of its delivery.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// Pastes that each ended with Enter.
    pub prompts: VecDeque<String>,
    /// The saved draft.
    pub unsent: String,
    /// The keys that were typed behind the draft.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<Stroke>,
}

impl Input {
    pub fn is_empty(&self) -> bool {
        self.prompts.is_empty() && self.unsent.is_empty() && self.keys.is_empty()
    }

    /// Whether any of it is to be submitted.
    pub fn has_entered(&self) -> bool {
        !self.prompts.is_empty() || self.keys.iter().any(Stroke::is_enter)
    }

    pub fn append(&mut self, later: Self) {
        self.prompts.extend(later.prompts);
        self.unsent += &later.unsent;
        self.keys.extend(later.keys);
    }

    pub fn preview(&self) -> Preview {
        Preview::of(&self.unsent, &self.keys)
    }

    pub fn texts(&self) -> Vec<String> {
        self.prompts.iter().cloned().chain(self.preview().texts()).collect()
    }

    /// Turns the keys into text, for an agent at which others may type too. Lines count as entered
    /// only if the effect of every key is known.
    pub fn flatten(&mut self) {
        let preview = self.preview();
        if mem::take(&mut self.keys).iter().all(Stroke::is_plain) {
            self.unsent = preview.line();
            self.prompts.extend(preview.entered.into_iter().filter(|line| !line.trim().is_empty()));
        } else {
            self.unsent = preview.texts().collect::<Vec<_>>().join("\n");
        }
    }

    /// Drops the typed lines that `is_unwanted` picks.
    pub fn drop_lines(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        let is_wanted =
            |line: &&[Stroke]| !Preview::of("", *line).entered.iter().any(|it| is_unwanted(it));
        let lines = self.keys.split_inclusive(Stroke::is_enter).filter(is_wanted);
        self.keys = lines.flatten().cloned().collect();
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PendingInput {
    pub waiting: Input,
    /// The piece that is being delivered. After a crash nobody knows if it arrived, so it is kept.
    pub in_flight: Option<String>,
    /// Text that is never to be sent, only shown.
    pub kept: Vec<String>,
}

impl PendingInput {
    pub fn texts(&self) -> Vec<String> {
        [self.kept.clone(), self.held()].concat()
    }

    /// The text that is still to be delivered, in order.
    pub fn held(&self) -> Vec<String> {
        self.in_flight.iter().cloned().chain(self.waiting.texts()).collect()
    }

    pub fn keep_in_flight(&mut self) {
        self.kept.extend(self.in_flight.take());
    }

    /// Gives up on delivering anything.
    pub fn keep_all(&mut self) {
        *self = Self { kept: self.texts(), ..Self::default() };
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.is_none() && self.kept.is_empty()
    }
}
