//! The open relay's account of the input that it passes on unchanged.

use std::time::Duration;

use hibernate_protocol::Moment;

use crate::input::{Key, Token};
use crate::link::Typed;
use crate::safety;

/// For how long after its composer appeared an agent may still drop an Enter.
const UNSTEADY: Duration = Duration::from_secs(5);

pub struct Passage {
    pub opened_at: Moment,
    /// The agent was started by a wake, so an early exit may be a failed resume.
    pub is_resumed: bool,
    pub typed: Typed,
    /// The agent showed a composer that its profile knows.
    pub is_recognised: bool,
    input_at: Option<Moment>,
    is_answered: bool,
    /// The composer's text, for as long as it is known and its Enter is to be confirmed.
    first_line: Option<String>,
}

impl Passage {
    /// `draft` is in the composer. `has_submitted`: a prompt went in just now.
    pub fn new(draft: String, has_submitted: bool, is_recognised: bool, now: Moment) -> Self {
        // A line that was held reaches the agent late, so the next may come close behind its Enter.
        let is_unproven = !has_submitted || !draft.is_empty();
        Self {
            opened_at: now,
            is_resumed: true,
            typed: Typed { keys: has_submitted.into(), unsent: !draft.is_empty() },
            is_recognised,
            input_at: (has_submitted || !draft.is_empty()).then_some(now),
            is_answered: true,
            first_line: (is_recognised && is_unproven).then_some(draft),
        }
    }

    /// For an agent that `run` has just started.
    pub fn fresh(now: Moment) -> Self {
        Self { is_resumed: false, ..Self::new(String::new(), false, false, now) }
    }

    /// For an agent of which nothing is known but that it has been in use.
    pub fn resumed(now: Moment) -> Self {
        Self::new(String::new(), true, true, now)
    }

    /// Returns the first line, if this is its Enter and the agent may drop that.
    pub fn note_input(&mut self, token: &Token, now: Moment) -> Option<String> {
        let text = match token {
            Token::Focus(_) | Token::Reply | Token::Gesture => return None,
            Token::Key(Key::Char(letter)) => Some(letter.to_string()),
            Token::Paste(text) => Some(text.clone()),
            Token::Key(_) => None,
        };
        let is_enter = *token == Token::Key(Key::Enter);
        (self.input_at, self.is_answered) = (Some(now), false);
        self.typed.keys = self.typed.keys.wrapping_add(1);
        self.typed.unsent = text.is_some() || (self.typed.unsent && !is_enter);

        let line = self.first_line.take().filter(|_| now.since(self.opened_at) < UNSTEADY)?;
        self.first_line = text.map(|text| format!("{line}{text}"));
        // After `@`, `/` or `\`, an Enter may rightly complete a word or break the line.
        (is_enter && !line.trim().is_empty() && !line.contains(['@', '/', '\\'])).then_some(line)
    }

    pub fn note_output(&mut self) {
        self.is_answered = true;
    }

    pub fn had_settled_at(&self, checked_at: Moment) -> bool {
        self.input_at.is_none_or(|at| safety::has_input_settled(at, self.is_answered, checked_at))
    }
}
