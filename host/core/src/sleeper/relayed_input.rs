//! The open relay's account of the input that it passes on unchanged.

use std::mem;
use std::time::Duration;

use hibernate_agents::Fingerprint;

use hibernate_protocol::Moment;
use hibernate_terminal::{Key, Token};
use jiff::Timestamp;

use super::gate::Gate;
use crate::input::Role;
use crate::link::Typed;
use crate::safety;

/// For how long after its composer appeared an agent may still drop an Enter, or open a dialog.
const UNSTEADY: Duration = Duration::from_secs(10);
/// Signs at which an agent may open a list or change its mode, so that no line can be followed.
const TRIGGERS: [char; 7] = ['@', '/', '\\', '$', '!', '#', '?'];

/// The key at which Claude Code and Copilot put a draft aside.
const STASH: Key = Key::control('s');
const COMMANDS: [char; 2] = ['/', '!'];

pub struct RelayedInput {
    pub opened_at: Moment,
    /// The agent was started by a wake, so an early exit may be a failed resume.
    pub is_resumed: bool,
    pub typed: Typed,
    pub has_had_input: bool,
    /// The line may be a command, by its first sign or since its start was edited.
    is_command: bool,
    /// An Enter after that breaks the line, and submits nothing.
    ends_in_backslash: bool,
    has_erased: bool,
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

impl RelayedInput {
    /// `line` is the composer's text, if that is known. `has_submitted`: a prompt went in just now.
    fn new(line: Option<String>, has_submitted: bool, is_recognised: bool, now: Moment) -> Self {
        let has_text = line.as_ref().is_none_or(|line| !line.is_empty());
        // A line that was held reaches the agent late, so the next may come close behind its Enter.
        let is_unproven = !has_submitted || has_text;
        Self {
            opened_at: now,
            is_resumed: true,
            typed: Typed { unsent: has_text, is_detailed: true, ..Typed::default() },
            has_had_input: has_submitted,
            is_command: line.as_ref().is_none_or(|line| line.starts_with(COMMANDS)),
            ends_in_backslash: false,
            has_erased: false,
            is_recognised,
            has_moved_cursor: line.is_none(),
            guard: None,
            first_line: line.filter(|_| is_recognised && is_unproven),
            input_at: (has_submitted || has_text).then_some(now),
            is_answered: true,
        }
    }

    /// For an agent whose gate has just opened.
    pub fn after(gate: &mut Gate, now: Moment) -> Self {
        let delivery = &mut gate.delivery;
        let line = delivery.take_line();
        let mut relayed =
            Self::new(line, delivery.has_submitted(), delivery.watch.knows_composer(), now);
        // A turn leaves nothing behind. Anything else that has reached the agent counts as input.
        if delivery.has_changed_more_than_a_turn() || gate.has_passed_input {
            relayed.count_command();
        }
        relayed
    }

    /// For an agent that `run` has just started.
    pub fn fresh(now: Moment) -> Self {
        Self { is_resumed: false, ..Self::new(Some(String::new()), false, false, now) }
    }

    /// For an agent of which nothing is known but that it has been in use.
    pub fn resumed(now: Moment) -> Self {
        let mut relayed = Self::new(None, true, true, now);
        relayed.count_command();
        relayed
    }

    /// Counts input of which nothing is known, and which may have changed anything.
    fn count_command(&mut self) {
        self.typed.keys += 1;
        self.typed.last_command = self.typed.keys;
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

    pub fn note_input(&mut self, token: &Token, clock: Timestamp, now: Moment) {
        let text = match token {
            Token::Key(key) => key.text().map(String::from),
            Token::Paste(text) => Some(text.clone()),
            Token::Focus(_) | Token::Mouse(_) | Token::Reply | Token::Gesture => return,
        };
        let role =
            if let (Token::Key(key), None) = (token, &text) { Some(Role::of(*key)) } else { None };
        let is_enter = role == Some(Role::Enter) && !self.ends_in_backslash;
        let is_move = role.is_some_and(Role::moves_back);
        self.note_line(token, text.as_deref(), role, is_enter);
        self.has_had_input = true;
        self.typed.last_at = Some(clock);
        self.input_at = Some(now);
        self.is_answered = false;
        self.typed.unsent = text.is_some() || (self.typed.unsent && !is_enter);
        self.has_moved_cursor = is_move || (self.has_moved_cursor && !is_enter);

        let is_plain = |text: &String| !text.contains(TRIGGERS);
        match (&mut self.first_line, text.filter(is_plain)) {
            (Some(line), Some(text)) => *line += &text,
            _ => self.guard = None,
        }
        self.first_line.take_if(|_| self.guard.is_none());
    }

    fn note_line(&mut self, token: &Token, text: Option<&str>, role: Option<Role>, is_enter: bool) {
        let typed = &mut self.typed;
        typed.keys += 1;
        typed.has_stash |= typed.unsent && *token == Token::Key(STASH);
        self.ends_in_backslash = text.is_some_and(|text| text.ends_with('\\'));
        if let Token::Paste(text) = token {
            let pastes = typed.paste.into_iter().chain([Fingerprint::of(text)]);
            typed.paste = pastes.max_by_key(|paste| paste.length);
        }
        // A key with no text on the line, such as Up or a shortcut, may stand for a command too.
        let may_begin = !typed.unsent || self.has_moved_cursor || self.has_erased;
        self.has_erased = matches!(role, Some(Role::Edit(_)));
        self.is_command |= may_begin && text.is_some_and(|text| text.starts_with(COMMANDS));
        self.is_command |= matches!(role, Some(Role::History | Role::Unknown));
        if is_enter && mem::take(&mut self.is_command) {
            typed.last_command = typed.keys;
        }
        typed.paste.take_if(|_| is_enter || *token == Token::Key(Key::INTERRUPT));
    }

    pub fn note_output(&mut self) {
        self.is_answered = true;
    }

    pub fn had_settled_at(&self, checked_at: Moment) -> bool {
        self.input_at.is_none_or(|at| safety::has_input_settled(at, self.is_answered, checked_at))
    }
}
