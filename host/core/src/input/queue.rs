//! The input that is being held for an agent.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use hibernate_protocol::Moment;
use hibernate_terminal::{Event, Key};

use super::preview::Preview;
use super::stroke::{Role, Stroke};
use super::{Input, PendingInput};

/// How long after a paste its Enter may still come. `herdr agent prompt` leaves 300 ms.
const ENTER_FOLLOWS: Duration = Duration::from_millis(600);

#[derive(Debug, Clone, Default)]
pub struct Queue {
    pub input: PendingInput,
    /// The time of each paste that has had no Enter.
    pastes: VecDeque<Moment>,
    pushed_at: Option<Moment>,
    /// The keys may be a password, and so are kept off the disk.
    is_private: bool,
}

impl Queue {
    pub fn new(mut input: PendingInput) -> Self {
        input.keep_in_flight();
        Self { input, ..Self::default() }
    }

    pub fn push(&mut self, event: &Event, now: Moment) {
        let Some(stroke) = Stroke::of(event) else { return };
        let is_same_read = self.pushed_at.replace(now) == Some(now);
        // A space is how many people wake a sleeper. It counts only between a draft and more typing.
        let continues_draft = matches!(stroke, Stroke::Text(_)) && self.has_draft_ahead();
        if !continues_draft && self.open_strokes().iter().all(Stroke::is_blank) {
            self.take_open_strokes();
        }
        match stroke {
            _ if stroke.is_enter() => self.enter(now),
            _ if stroke.key() == Some(Key::INTERRUPT) => self.clear_line(),
            Stroke::Text(text) => match self.input.waiting.keys.last_mut() {
                Some(Stroke::Text(last)) if is_same_read => *last += &text,
                _ => self.input.waiting.keys.push(Stroke::Text(text)),
            },
            Stroke::Paste(_) => {
                self.pastes.push_back(now);
                self.input.waiting.keys.push(stroke);
            }
            Stroke::Key(_) => self.input.waiting.keys.push(stroke),
        }
    }

    /// Takes back the last characters that were typed.
    pub fn retract(&mut self, letters: usize) {
        for _ in 0..letters {
            if let Some(Stroke::Text(text)) = self.input.waiting.keys.last_mut() {
                text.pop();
            }
            self.input.waiting.keys.pop_if(|last| *last == Stroke::Text(String::new()));
        }
    }

    pub fn preview(&self) -> Preview {
        self.input.waiting.preview()
    }

    /// Whether text has been typed or pasted since the last Enter.
    pub fn has_line(&self) -> bool {
        let is_typed = self.open_strokes().iter().any(|stroke| !stroke.is_blank());
        is_typed && !self.preview().line().trim().is_empty()
    }

    /// Whether the person is at the keyboard: a key has come since the last Enter.
    pub fn has_open_keys(&self) -> bool {
        let is_key = |stroke: &Stroke| !stroke.is_blank() && !matches!(stroke, Stroke::Paste(_));
        self.open_strokes().iter().any(is_key)
    }

    /// Whether the line may be a prompt whose Enter is on its way.
    pub fn expects_enter(&self, now: Moment) -> bool {
        self.pastes.back().is_some_and(|&at| now.since(at) < ENTER_FOLLOWS)
    }

    /// Whether a line has been entered, or is about to be.
    pub fn owes_turn(&self, now: Moment) -> bool {
        self.input.waiting.has_entered() || self.expects_enter(now)
    }

    /// Drops a space that only woke the sleeper.
    pub fn drop_blanks(&mut self) {
        if self.open_strokes().iter().all(Stroke::is_blank) {
            self.take_open_strokes();
        }
    }

    /// The input that may go to disk.
    pub fn snapshot(&self) -> PendingInput {
        let mut queue = self.clone();
        queue.drop_blanks();
        if self.is_private {
            queue.input.waiting.keys.clear();
            queue.input.in_flight = None;
        }
        queue.input
    }

    /// Keeps the keys off the disk from now on. With `with_prompts`, pasted lines count as keys.
    /// Returns whether there are any.
    pub fn conceal(&mut self, with_prompts: bool) -> bool {
        self.drop_blanks();
        let Input { prompts, keys, .. } = &mut self.input.waiting;
        if with_prompts {
            keys.splice(..0, prompts.drain(..).flat_map(|it| [Stroke::Paste(it), Stroke::enter()]));
        }
        self.is_private = !keys.is_empty();
        self.is_private
    }

    /// Gives up on delivering anything. Keys that may be a password are not kept.
    pub fn keep_all(&mut self) {
        let mut input = self.snapshot();
        input.keep_all();
        *self = Self::new(input);
    }

    /// The strokes since the last Enter.
    fn open_strokes(&self) -> &[Stroke] {
        self.input.waiting.keys.rsplit(Stroke::is_enter).next().unwrap_or_default()
    }

    fn take_open_strokes(&mut self) -> Vec<Stroke> {
        let start = self.input.waiting.keys.len() - self.open_strokes().len();
        self.input.waiting.keys.split_off(start)
    }

    fn has_draft_ahead(&self) -> bool {
        let Input { unsent, keys, .. } = &self.input.waiting;
        !unsent.is_empty() && !keys.iter().any(Stroke::is_enter)
    }

    /// Takes back the open line, with the draft that it continues. A change of mode stays.
    fn clear_line(&mut self) {
        if self.has_line() && self.has_draft_ahead() {
            self.input.waiting.unsent.clear();
        }
        let switches =
            self.take_open_strokes().into_iter().filter(|it| it.role() == Some(Role::Switch));
        self.input.waiting.keys.extend(switches);
        self.pastes.clear();
    }

    /// Ends the open line. An Enter with none only wakes the sleeper.
    fn enter(&mut self, now: Moment) {
        let mut line = self.take_open_strokes();
        let text = |stroke: &Stroke| match stroke {
            Stroke::Paste(text) => Some(text.clone()),
            Stroke::Text(_) | Stroke::Key(_) => None,
        };
        // Two prompts that are sent close together arrive as two pastes and then two Enters.
        let overlaps = line.len() > 1
            && line.len() == self.pastes.len()
            && self.pastes.pop_front().is_some_and(|at| now.since(at) < ENTER_FOLLOWS);
        let later = if overlaps { line.split_off(1) } else { Vec::new() };
        if !overlaps {
            self.pastes.clear();
        }
        let Input { prompts, keys, .. } = &mut self.input.waiting;
        match line.iter().map(text).collect::<Option<String>>() {
            Some(pasted) if pasted.trim().is_empty() => {}
            // A prompt stays apart from the draft, unless it must stay behind keys.
            Some(pasted) if keys.is_empty() && !self.is_private => prompts.push_back(pasted),
            _ => keys.extend(mem::take(&mut line).into_iter().chain([Stroke::enter()])),
        }
        keys.extend(later);
    }
}

#[cfg(test)]
mod tests {
    use hibernate_terminal::Scanner;

    use super::*;

    /// The waiting input, after each piece has arrived at its time in milliseconds.
    fn waiting(draft: &str, arrivals: &[(u64, &str)]) -> Input {
        let waiting = Input { unsent: draft.into(), ..Input::default() };
        let mut queue = Queue::new(PendingInput { waiting, ..PendingInput::default() });
        for &(at, bytes) in arrivals {
            for event in Scanner::default().feed(bytes.as_bytes(), Moment(at)) {
                queue.push(&event, Moment(at));
            }
        }
        queue.snapshot().waiting
    }

    fn pasted(text: &str) -> String {
        format!("\x1b[200~{text}\x1b[201~")
    }

    #[test]
    fn the_preview_follows_the_editing_keys() {
        for (typed, line) in [
            ("helo\x7flo", "hello"),
            ("delete old files \x17logs", "delete old logs"),
            ("bc\x1b[Ha\x1b[Fd", "abcd"),
            ("a日c\x1b[D\x1b[Db\x1b[C\x1b[3~d", "ab日d"),
            ("wrong right\x1bb\x15", "right"),
            ("keep DROP\x1bb\x02\x0b", "keep"),
            ("one\x1b[13;2utwo", "one\ntwo"),
            ("never mind\x03again", "again"),
        ] {
            assert_eq!(waiting("", &[(0, typed)]).texts(), [line], "{typed:?}");
        }
    }

    #[test]
    fn every_key_is_held_as_it_came() {
        let [shift_tab, cut] = ["\x1b[Z", "\x0b"].map(|key| Stroke::Key(key.into()));
        let held = waiting("", &[(0, "\x1b[Zgo\x0b"), (9, &pasted("on")), (20, "\r")]).keys;
        let [go, on] = [Stroke::Text("go".into()), Stroke::Paste("on".into())];
        assert_eq!(held, [shift_tab.clone(), go, cut, on, Stroke::enter()]);
        assert_eq!(waiting("", &[(0, "\x1b[Zgo\x03")]).keys, [shift_tab]);
    }

    #[test]
    fn space_and_enter_only_wake() {
        for key in [" ", "\r", " \r", "  "] {
            let only_draft = Input { unsent: "draft".into(), ..Input::default() };
            assert_eq!(waiting("draft", &[(0, key)]), only_draft, "{key:?}");
        }
        assert_eq!(waiting("", &[(0, " "), (9, "go")]).texts(), ["go"]);
    }

    #[test]
    fn typing_continues_the_draft_and_a_prompt_stays_apart_from_it() {
        assert_eq!(waiting("fix the", &[(0, " bug\rso")]).texts(), ["fix the bug", "so"]);
        let prompted = waiting("draft", &[(0, " "), (0, &pasted("go")), (300, "\r")]);
        assert_eq!(prompted.texts(), ["go", "draft"]);
    }

    #[test]
    fn prompts_that_overlap_stay_apart() {
        let [a, b, c] = ["a", "b", "c"].map(pasted);
        let arrivals = [(0, &*a), (100, &b), (300, "\r"), (350, &c), (400, "\r"), (650, "\r")];
        assert_eq!(waiting("", &arrivals).prompts, ["a", "b", "c"]);
        let by_a_person = waiting("", &[(0, &a), (2000, &b), (2300, "\r")]);
        assert_eq!(by_a_person.prompts, ["ab"]);
    }
}
