//! The open relay's account of the input that it passes on unchanged.

use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_protocol::Moment;

use crate::input::delivery::{ENTER_RETRY, letters};
use crate::input::{Key, Token};
use crate::link::Typed;

/// How long the last input must lie before a check, so that the screen then showed it. It is longer
/// than the gap between a prompt and its Enter.
pub const INPUT_SETTLES: Duration = Duration::from_millis(500);
/// The same, if the agent has written nothing since.
const UNANSWERED_SETTLES: Duration = Duration::from_secs(2);
/// For how long after the gate opened an agent may still drop an Enter.
const UNSTEADY: Duration = Duration::from_secs(5);
const MOST_RETRIES: u32 = 4;

pub struct Passage {
    pub opened_at: Moment,
    pub typed: Typed,
    input_at: Option<Moment>,
    is_answered: bool,
    first_line: Option<FirstLine>,
}

/// The first line in a woken agent's composer, followed until its Enter has been taken.
struct FirstLine {
    text: String,
    /// When Enter was last pressed, and how often that was our doing.
    entered_at: Option<Moment>,
    retries: u32,
}

impl Passage {
    /// `draft` is in the composer. `has_submitted`: a prompt went in just now.
    pub fn new(draft: String, has_submitted: bool, now: Moment) -> Self {
        Self {
            opened_at: now,
            typed: Typed { keys: has_submitted.into(), unsent: !draft.is_empty() },
            input_at: (has_submitted || !draft.is_empty()).then_some(now),
            is_answered: true,
            first_line: Some(FirstLine { text: draft, entered_at: None, retries: 0 }),
        }
    }

    pub fn note_input(&mut self, token: &Token, now: Moment) {
        let text = match token {
            Token::Focus(_) | Token::Reply | Token::Gesture => return,
            Token::Key(Key::Char(letter)) => Some(letter.to_string()),
            Token::Paste(text) => Some(text.clone()),
            Token::Key(_) => None,
        };
        let is_enter = *token == Token::Key(Key::Enter);
        (self.input_at, self.is_answered) = (Some(now), false);
        self.typed.keys = self.typed.keys.wrapping_add(1);
        self.typed.unsent = text.is_some() || (self.typed.unsent && !is_enter);

        let is_early = now.since(self.opened_at) < UNSTEADY;
        self.first_line.take_if(|line| !is_early || line.entered_at.is_some());
        match (&mut self.first_line, text) {
            (Some(line), Some(text)) => line.text += &text,
            (Some(line), None) if is_enter => line.entered_at = Some(now),
            _ => self.first_line = None,
        }
    }

    pub fn note_output(&mut self) {
        self.is_answered = true;
    }

    /// Whether a check of the agent at `checked_at` saw the effect of all input.
    pub fn was_quiet_at(&self, checked_at: Moment) -> bool {
        let settles = if self.is_answered { INPUT_SETTLES } else { UNANSWERED_SETTLES };
        self.deadline().is_none() && self.input_at.is_none_or(|at| checked_at.since(at) >= settles)
    }

    /// When to see whether the first Enter was taken.
    pub fn deadline(&self) -> Option<Moment> {
        let line = self.first_line.as_ref()?;
        Some(line.entered_at? + ENTER_RETRY * (line.retries + 1))
    }

    /// Whether the first line is still in the composer, so that Enter must be pressed again.
    pub fn must_repeat_enter(&mut self, screen: &InputScreen, now: Moment) -> bool {
        // After `@`, `/` or `\`, an Enter may rightly have completed a word or broken the line.
        let is_dropped = |line: &FirstLine| {
            let is_there = matches!(&screen.composer, Composer::Draft(shown) if letters(shown) == letters(&line.text));
            is_there && !line.text.contains(['@', '/', '\\']) && line.retries < MOST_RETRIES
        };
        self.first_line.take_if(|line| !is_dropped(line));
        let Some(line) = &mut self.first_line else { return false };
        (line.entered_at, line.retries) = (Some(now), line.retries + 1);
        true
    }
}
