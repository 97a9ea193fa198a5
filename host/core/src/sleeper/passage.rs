//! The open relay's account of the input that it passes on unchanged.

use std::time::Duration;

use hibernate_protocol::Moment;
use hibernate_terminal::{Key, Token};

use super::gate::Gate;
use crate::input::Role;
use crate::link::Typed;
use crate::safety;

/// For how long after its composer appeared an agent may still drop an Enter, or open a dialog.
const UNSTEADY: Duration = Duration::from_secs(10);
/// Signs at which an agent may open a list or change its mode, so that no line can be followed.
const TRIGGERS: [char; 7] = ['@', '/', '\\', '$', '!', '#', '?'];

pub struct Passage {
    pub opened_at: Moment,
    /// The agent was started by a wake, so an early exit may be a failed resume.
    pub is_resumed: bool,
    pub typed: Typed,
    /// The agent showed a composer that its profile knows.
    pub is_recognised: bool,
    /// A key since the last Enter may have moved the cursor off the end of the text.
    pub has_moved_cursor: bool,
    /// The gate, for as long as it watches over the first line and may close again.
    pub guard: Option<Box<Gate>>,
    /// The text of that line.
    first_line: Option<String>,
    input_at: Option<Moment>,
    is_answered: bool,
}

impl Passage {
    /// `line` is the composer's text, if that is known. `has_submitted`: a prompt went in just now.
    pub fn new(
        line: Option<String>,
        has_submitted: bool,
        is_recognised: bool,
        now: Moment,
    ) -> Self {
        let has_text = line.as_ref().is_none_or(|line| !line.is_empty());
        // A line that was held reaches the agent late, so the next may come close behind its Enter.
        let is_unproven = !has_submitted || has_text;
        Self {
            opened_at: now,
            is_resumed: true,
            typed: Typed { keys: has_submitted.into(), unsent: has_text },
            is_recognised,
            has_moved_cursor: line.is_none(),
            guard: None,
            first_line: line.filter(|_| is_recognised && is_unproven),
            input_at: (has_submitted || has_text).then_some(now),
            is_answered: true,
        }
    }

    /// For an agent that `run` has just started.
    pub fn fresh(now: Moment) -> Self {
        Self { is_resumed: false, ..Self::new(Some(String::new()), false, false, now) }
    }

    /// For an agent of which nothing is known but that it has been in use.
    pub fn resumed(now: Moment) -> Self {
        Self::new(Some(String::new()), true, true, now)
    }

    pub fn guarded_by(self, gate: Box<Gate>) -> Self {
        Self { guard: self.first_line.is_some().then_some(gate), ..self }
    }

    /// Ends the guard once the agent has had time to settle.
    pub fn expire_guard(&mut self, now: Moment) {
        self.guard.take_if(|_| now.since(self.opened_at) >= UNSTEADY);
    }

    /// Returns the gate, closed, if `token` must not simply pass: it is the first Enter, which the
    /// agent may drop, or the composer has gone from under the person's typing.
    pub fn close_at(&mut self, token: &Token, now: Moment) -> Option<Box<Gate>> {
        let line = self.first_line.as_ref().filter(|_| token.is_input())?;
        let watch = &self.guard.as_ref()?.delivery.watch;
        let is_first_enter =
            *token == Token::Key(Key::ENTER) && !line.trim().is_empty() && !line.contains(TRIGGERS);
        let is_seen = line.is_empty() && watch.shows_dialog(now);
        if is_seen {
            self.guard = None;
        } else if !is_first_enter && !watch.has_obstacle() {
            return None;
        }
        let mut gate = self.guard.take()?;
        gate.close(line.clone(), self.input_at, now);
        Some(gate)
    }

    pub fn note_input(&mut self, token: &Token, now: Moment) {
        let text = match token {
            Token::Key(key) => key.text().map(String::from),
            Token::Paste(text) => Some(text.clone()),
            Token::Focus(_) | Token::Mouse(_) | Token::Reply | Token::Gesture => return,
        };
        let is_enter = *token == Token::Key(Key::ENTER);
        let is_move = matches!(token, Token::Key(key) if Role::of(*key).moves_back());
        self.input_at = Some(now);
        self.is_answered = false;
        self.typed.keys = self.typed.keys.wrapping_add(1);
        self.typed.unsent = text.is_some() || (self.typed.unsent && !is_enter);
        self.has_moved_cursor = is_move || (self.has_moved_cursor && !is_enter);

        let is_plain = |text: &String| matches!(token, Token::Paste(_)) || !text.contains(TRIGGERS);
        match (&mut self.first_line, text.filter(is_plain)) {
            (Some(line), Some(text)) => *line += &text,
            _ => self.guard = None,
        }
        self.first_line.take_if(|_| self.guard.is_none());
    }

    pub fn note_output(&mut self) {
        self.is_answered = true;
    }

    pub fn had_settled_at(&self, checked_at: Moment) -> bool {
        self.input_at.is_none_or(|at| safety::has_input_settled(at, self.is_answered, checked_at))
    }
}
