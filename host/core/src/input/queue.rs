//! The input that is being held for an agent, and the line that the person is editing.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use hibernate_protocol::Moment;

use super::{Key, Token};
use crate::record::PendingInput;

/// How long after a paste its Enter may still come. `herdr agent prompt` leaves 300 ms.
const ENTER_FOLLOWS: Duration = Duration::from_millis(600);

#[derive(Debug, Clone, Default)]
pub struct Queue {
    /// All but the line.
    pub input: PendingInput,
    /// The line, on either side of the cursor.
    before: String,
    after: String,
    /// Whether the line continues the draft, as typed text does. A paste may be a prompt of its own.
    is_typed: bool,
    /// The length and time of each paste, while the line consists of nothing else.
    pastes: VecDeque<(usize, Moment)>,
}

impl Queue {
    /// `is_typed`: the unsent text is a line that the person is in the middle of.
    pub fn new(mut input: PendingInput, is_typed: bool) -> Self {
        input.keep_in_flight();
        let before = if is_typed { mem::take(&mut input.waiting.unsent) } else { String::new() };
        Self { input, before, is_typed, ..Self::default() }
    }

    pub fn push(&mut self, token: &Token, now: Moment) {
        match token {
            Token::Key(Key::Enter) => self.submit(now),
            Token::Key(key) => self.edit(*key),
            Token::Paste(text) => {
                if !self.is_typed && self.pastes.is_empty() {
                    self.clear_line();
                }
                self.pastes.push_back((text.len(), now));
                self.before += text;
            }
            Token::Focus(_) | Token::Gesture | Token::Reply => {}
        }
    }

    /// The line's text before and after the cursor.
    pub fn line(&self) -> (&str, &str) {
        (&self.before, &self.after)
    }

    /// Blanks alone do not count, since a space is how many people wake a sleeper.
    pub fn has_line(&self) -> bool {
        !(self.before.trim().is_empty() && self.after.trim().is_empty())
    }

    pub fn is_typed(&self) -> bool {
        self.is_typed && self.has_line()
    }

    /// Whether the line may be a prompt whose Enter is on its way.
    pub fn expects_enter(&self, now: Moment) -> bool {
        self.pastes.back().is_some_and(|&(_, at)| now.since(at) < ENTER_FOLLOWS)
    }

    /// Everything, with the line at the end of the unsent text.
    pub fn snapshot(&self) -> PendingInput {
        let mut input = self.input.clone();
        if self.has_line() {
            input.waiting.unsent.extend([self.before.as_str(), &self.after]);
        }
        input
    }

    /// Moves the line to the unsent text. Returns how many characters follow the cursor.
    pub fn release_line(&mut self) -> usize {
        let behind_cursor = self.after.chars().count();
        self.input = self.snapshot();
        self.clear_line();
        behind_cursor
    }

    /// Gives up on delivering anything.
    pub fn keep_all(&mut self) {
        self.release_line();
        self.input.keep_all();
    }

    fn clear_line(&mut self) {
        *self = Self { input: mem::take(&mut self.input), ..Self::default() };
    }

    fn submit(&mut self, now: Moment) {
        // Two prompts that are sent close together arrive as two pastes and then two Enters.
        if !self.is_typed
            && let Some((length, at)) = self.pastes.pop_front()
            && now.since(at) < ENTER_FOLLOWS
            && !self.pastes.is_empty()
            && let Some((first, others)) = self.before.split_at_checked(length)
        {
            self.input.waiting.prompts.push_back(first.to_owned());
            self.before = others.to_owned();
            return;
        }
        if self.has_line() {
            self.input.waiting.prompts.push_back([self.before.as_str(), &self.after].concat());
        }
        self.clear_line();
    }

    fn edit(&mut self, key: Key) {
        let begins_text = matches!(key, Key::Char(letter) if !letter.is_whitespace());
        if key != Key::Other && !self.is_typed && (begins_text || self.has_line()) {
            self.continue_draft();
        }
        match key {
            Key::Char(letter) => self.before.push(letter),
            Key::Backspace => _ = self.before.pop(),
            Key::Delete => _ = self.take_next(),
            Key::Left => {
                self.after = self.before.pop().into_iter().chain(self.after.chars()).collect()
            }
            Key::Right => {
                let next = self.take_next();
                self.before.extend(next);
            }
            Key::Home => self.after = mem::take(&mut self.before) + &self.after,
            Key::End => self.before += &mem::take(&mut self.after),
            Key::EraseWord => {
                let kept = self.before.trim_end().trim_end_matches(|c: char| !c.is_whitespace());
                self.before = kept.to_owned();
            }
            Key::EraseToStart => self.before.clear(),
            Key::Interrupt => self.clear_line(),
            Key::Enter | Key::Other => {}
        }
    }

    /// Puts the draft at the start of the line, where it stands in an awake agent's composer.
    fn continue_draft(&mut self) {
        let draft = mem::take(&mut self.input.waiting.unsent);
        if draft.is_empty() && !self.has_line() {
            self.before.clear();
        }
        self.before = draft + &self.before;
        self.is_typed = true;
    }

    fn take_next(&mut self) -> Option<char> {
        let mut letters = self.after.chars();
        let next = letters.next();
        self.after = letters.collect();
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Scanner;
    use crate::record::Input;

    /// What is waiting after each piece of input has arrived at its time, in milliseconds.
    fn waiting(draft: &str, arrivals: &[(u64, &str)]) -> (Vec<String>, String) {
        let waiting = Input { unsent: draft.into(), ..Input::default() };
        let mut queue = Queue::new(PendingInput { waiting, ..PendingInput::default() }, false);
        for &(at, bytes) in arrivals {
            for event in Scanner::default().feed(bytes.as_bytes(), Moment(at)) {
                queue.push(&event.token, Moment(at));
            }
        }
        let Input { prompts, unsent } = queue.snapshot().waiting;
        (prompts.into(), unsent)
    }

    fn pasted(text: &str) -> String {
        format!("\x1b[200~{text}\x1b[201~")
    }

    #[test]
    fn the_line_can_be_edited() {
        for (typed, line) in [
            ("helo\x7flo", "hello"),
            ("delete old files \x17logs", "delete old logs"),
            ("bc\x1b[Ha\x1b[Fd", "abcd"),
            ("a日c\x1b[D\x1b[Db\x1b[C\x1b[3~d", "ab日d"),
            ("wrong right\x1b[D\x1b[D\x1b[D\x1b[D\x1b[D\x15", "right"),
            ("never mind\x03again", "again"),
            ("x", "x"),
        ] {
            assert_eq!(waiting("", &[(0, typed)]), (vec![], line.into()), "{typed:?}");
        }
    }

    #[test]
    fn a_key_that_only_wakes_leaves_the_draft_as_it_is() {
        for key in [" ", "\r", " \r", "\t", "\x1b", "\x1b[A", "\x7f", "\x15"] {
            assert_eq!(waiting("draft", &[(0, key)]), (vec![], "draft".into()), "{key:?}");
        }
    }

    #[test]
    fn typing_continues_the_draft_and_a_prompt_stays_apart_from_it() {
        assert_eq!(
            waiting("fix the", &[(0, " bug\rso")]),
            (vec!["fix the bug".into()], "so".into())
        );
        let prompted = waiting("draft", &[(0, " "), (0, &pasted("go")), (300, "\r")]);
        assert_eq!(prompted, (vec!["go".into()], "draft".into()));
    }

    #[test]
    fn prompts_that_overlap_stay_apart() {
        let [a, b, c] = ["a", "b", "c"].map(pasted);
        let arrivals = [(0, &*a), (100, &b), (300, "\r"), (350, &c), (400, "\r"), (650, "\r")];
        assert_eq!(waiting("", &arrivals).0, ["a", "b", "c"]);
        assert_eq!(
            waiting("", &[(0, &a), (2000, &b), (2300, "\r")]).0,
            ["ab"],
            "a person's pastes"
        );
    }
}
