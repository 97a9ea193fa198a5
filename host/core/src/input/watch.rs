//! An agent's screen over time: since when it has had a composer or a dialog, and stood still.

use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_protocol::Moment;

/// How long a composer must stay to count. An agent can draw one and then fail, or cover it.
const STEADY: Duration = Duration::from_millis(150);
/// For an agent whose composer cannot be recognised: how long its screen must stand still, and how
/// long it is given if that never happens.
const STILL_UNRECOGNISED: Duration = Duration::from_millis(1500);
const LONGEST_UNRECOGNISED: Duration = Duration::from_secs(8);
/// The wait for a still screen that seems to be loading, in case that is a new look.
const STILL_LOADING: Duration = Duration::from_secs(15);
/// How long a question must have been on screen for the person to have seen it.
const QUESTION_SEEN: Duration = Duration::from_millis(400);

#[derive(Debug)]
pub struct Watch {
    pub screen: InputScreen,
    changed_at: Moment,
    composer_since: Option<Moment>,
    question_since: Option<Moment>,
    /// A screen with no composer and no question has stood still. A later change to it is a notice.
    has_rested: bool,
}

impl Watch {
    pub fn new(now: Moment) -> Self {
        let screen = InputScreen::default();
        Self {
            screen,
            changed_at: now,
            composer_since: None,
            question_since: None,
            has_rested: false,
        }
    }

    pub fn observe(&mut self, screen: InputScreen, now: Moment) {
        // A clock or a counter may tick on a screen that is otherwise at rest.
        let without_digits = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        if without_digits(&screen.text) != without_digits(&self.screen.text) {
            self.changed_at = now;
        }
        let has_composer = screen.takes_text();
        self.composer_since = has_composer.then(|| self.composer_since.unwrap_or(now));
        let asks = !has_composer && screen.asks;
        self.question_since = asks.then(|| self.question_since.unwrap_or(now));
        self.screen = screen;
        let rest = if self.screen.is_loading { STILL_LOADING } else { STILL_UNRECOGNISED };
        let is_at_rest = self.still_for(now) >= rest;
        self.has_rested = self.has_obstacle() && !asks && (self.has_rested || is_at_rest);
    }

    /// Notes that the screen is about to change.
    pub fn disturb(&mut self, now: Moment) {
        self.changed_at = now;
    }

    pub fn still_for(&self, now: Moment) -> Duration {
        now.since(self.changed_at)
    }

    pub fn has_composer(&self) -> bool {
        self.composer_since.is_some()
    }

    /// Whether the screen has a composer that the agent's profile knows.
    pub fn knows_composer(&self) -> bool {
        !matches!(self.screen.composer, Composer::Absent | Composer::Unknown)
    }

    pub fn is_filled(&self) -> bool {
        matches!(self.screen.composer, Composer::Draft(_) | Composer::Unreadable)
    }

    /// Whether the agent would take input now.
    pub fn is_ready(&self, now: Moment) -> bool {
        let Some(shown_for) = self.composer_since.map(|since| now.since(since)) else {
            return false;
        };
        match self.screen.composer {
            Composer::Unknown => {
                self.still_for(now) >= STILL_UNRECOGNISED || shown_for >= LONGEST_UNRECOGNISED
            }
            _ => shown_for >= STEADY,
        }
    }

    /// Whether the screen shows something other than a composer. An empty one could not be read.
    pub fn has_obstacle(&self) -> bool {
        !self.has_composer() && !self.screen.text.is_empty()
    }

    pub fn asks(&self) -> bool {
        self.question_since.is_some()
    }

    /// Whether the person has had time to see a question, or any other screen that is at rest.
    pub fn shows_dialog(&self, now: Moment) -> bool {
        self.has_rested
            || self.question_since.is_some_and(|since| now.since(since) >= QUESTION_SEEN)
    }
}
