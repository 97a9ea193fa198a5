//! Puts held input into a starting agent's composer, one piece at a time, and sees that it arrives.
//!
//! The relay drives this for its own child. The daemon drives it for an agent that woke by `exec`.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_protocol::Moment;
use hibernate_protocol::text::{self, letters};

use crate::record::PendingInput;
use crate::safety;

/// How long a composer must stay to count. An agent can draw one and then fail, or cover it.
const STEADY: Duration = Duration::from_millis(150);
/// For an agent whose composer cannot be recognised: how long its screen must stand still, and how
/// long it is given if that never happens.
const STILL_UNRECOGNISED: Duration = Duration::from_millis(1500);
const LONGEST_UNRECOGNISED: Duration = Duration::from_secs(8);
/// How long the screen must stand still before a turn counts as over.
const TURN_OVER: Duration = Duration::from_millis(400);
/// The same, if no turn was seen to begin. OpenCode can take seconds to show one, and makes a single
/// turn of all the prompts that come meanwhile.
const UNSEEN_TURN_OVER: Duration = Duration::from_secs(4);
/// Agents merge pastes that come closer together than this.
const PASTE_GAP: Duration = Duration::from_millis(60);
/// Some agents take an Enter that comes right after a paste as part of it.
const ENTER_DELAY: Duration = Duration::from_millis(300);
/// The wait before Enter is pressed again. It doubles each time.
const ENTER_RETRY: Duration = Duration::from_millis(700);
/// How long text gets to show up in the composer, or to leave it after Enter.
const ECHO_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Write(String),
    Enter,
}

/// Why input could not be delivered. The caller keeps all that is left.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Undeliverable {
    #[error("no free composer could be seen")]
    NoComposer,
    #[error("the agent did not take it")]
    NotTaken,
    #[error("the disk would not take the note that it was sent")]
    NotSaved,
}

#[derive(Debug)]
pub struct Delivery {
    /// Whether nobody else can type at the agent, so that all in its composer is ours.
    is_exclusive: bool,
    timeout: Duration,
    step: Step,
    screen: InputScreen,
    /// When the screen last changed, and since when it has had a composer.
    changed_at: Moment,
    composer_since: Option<Moment>,
    /// When the last piece was delivered, or this began.
    progressed_at: Moment,
    has_submitted: bool,
    /// The screen has shown a turn since the last prompt was submitted.
    has_shown_turn: bool,
    /// Whether a prompt may go to an agent that is still in a turn, which then queues it itself.
    is_hurried: bool,
}

#[derive(Debug)]
enum Step {
    Idle,
    /// `PendingInput::in_flight` is being written. `before` is the screen's text before the first write.
    Pasting {
        writes: VecDeque<String>,
        submit: bool,
        written_at: Option<Moment>,
        before: String,
    },
    /// Enter was pressed, `retries` times more than once. `before` is the screen's text until then.
    Submitting {
        first_at: Moment,
        retries: u32,
        before: String,
    },
}

impl Delivery {
    pub fn new(is_exclusive: bool, timeout: Duration, now: Moment) -> Self {
        Self {
            is_exclusive,
            timeout,
            step: Step::Idle,
            screen: InputScreen::default(),
            changed_at: now,
            composer_since: None,
            progressed_at: now,
            has_submitted: false,
            has_shown_turn: false,
            is_hurried: false,
        }
    }

    /// For a line that someone else has typed and entered, which is `PendingInput::in_flight`.
    pub fn after_enter(timeout: Duration, now: Moment) -> Self {
        let step = Step::Submitting { first_at: now, retries: 0, before: String::new() };
        Self { step, has_submitted: true, ..Self::new(true, timeout, now) }
    }

    pub fn observe(&mut self, screen: InputScreen, now: Moment) {
        if screen.text != self.screen.text {
            self.changed_at = now;
        }
        let has_composer = safety::may_type_at_agent(&screen);
        self.composer_since = has_composer.then(|| self.composer_since.unwrap_or(now));
        self.has_shown_turn |= screen.working;
        self.screen = screen;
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

    /// The screen, if it shows something other than a composer.
    pub fn obstacle(&self) -> Option<&InputScreen> {
        Some(&self.screen).filter(|screen| self.composer_since.is_none() && !screen.text.is_empty())
    }

    pub fn still_for(&self, now: Moment) -> Duration {
        now.since(self.changed_at)
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.step, Step::Idle)
    }

    pub fn is_submitting(&self) -> bool {
        matches!(self.step, Step::Submitting { .. })
    }

    /// Whether unsent text is on its way into the composer.
    pub fn is_restoring_draft(&self) -> bool {
        matches!(self.step, Step::Pasting { submit: false, .. })
    }

    /// Whether the screen has a composer that the agent's profile knows.
    pub fn sees_composer(&self) -> bool {
        !matches!(self.screen.composer, Composer::Absent | Composer::Unknown)
    }

    pub fn has_submitted(&self) -> bool {
        self.has_submitted
    }

    /// Stops waiting for turns to end, as someone wants the agent's keyboard.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// What the wake is waiting for, in words for `status`.
    pub fn reason(&self) -> &'static str {
        match (&self.step, self.obstacle()) {
            (_, Some(screen)) if screen.asks => "it is asking something in its pane",
            (_, Some(_)) => "its composer is not on screen yet",
            (Step::Idle, None) if self.has_submitted => "its next prompt waits for the turn to end",
            (Step::Idle, None) => "it is starting",
            _ => "its input is being delivered",
        }
    }

    /// Moves on by one step. If that changed `input`, the caller saves it before the next one.
    pub fn step(
        &mut self,
        input: &mut PendingInput,
        now: Moment,
    ) -> Result<Option<Action>, Undeliverable> {
        let is_overdue = now.since(self.progressed_at) >= self.timeout;
        match self.step {
            Step::Submitting { .. } => self.confirm_enter(input, now),
            _ if self.composer_since.is_none() && is_overdue => Err(Undeliverable::NoComposer),
            _ if self.composer_since.is_none() => Ok(None),
            Step::Idle => self.pick(input, is_overdue, now).map(|()| None),
            Step::Pasting { .. } => self.paste(input, now),
        }
    }

    /// Prompts go first, each into an empty composer, so that none is mixed with a draft.
    fn pick(
        &mut self,
        input: &mut PendingInput,
        is_overdue: bool,
        now: Moment,
    ) -> Result<(), Undeliverable> {
        let submit = !input.waiting.prompts.is_empty();
        if input.waiting.is_empty() || !self.is_ready(now) {
            return Ok(());
        } else if submit && self.is_filled() {
            let is_stuck = is_overdue || (self.is_exclusive && self.still_for(now) >= ECHO_TIMEOUT);
            return if is_stuck { Err(Undeliverable::NoComposer) } else { Ok(()) };
        }
        let turn_over = if self.has_shown_turn { TURN_OVER } else { UNSEEN_TURN_OVER };
        let is_in_turn =
            self.has_submitted && (self.screen.working || self.still_for(now) < turn_over);
        if submit && is_in_turn && !self.is_hurried && !is_overdue {
            return Ok(());
        }

        let prompt = input.waiting.prompts.pop_front();
        let text = prompt.unwrap_or_else(|| mem::take(&mut input.waiting.unsent));
        let writes = match &self.screen.composer {
            _ if submit => vec![format!("\x1b[200~{}\x1b[201~", text::plain_lines(&text))],
            // Ctrl-A and Ctrl-E put it ahead of what was typed since the start. They go in one
            // write, so that no key of the person's falls between.
            Composer::Draft(typed) if !self.is_exclusive && !typed.contains('\n') => {
                vec![format!("\x01{}\x05", self.screen.insertion(&text).concat())]
            }
            _ => self.screen.insertion(&text),
        };
        let before = self.screen.text.clone();
        self.step = Step::Pasting { writes: writes.into(), submit, written_at: None, before };
        self.progressed_at = now;
        input.in_flight = Some(text);
        Ok(())
    }

    fn paste(
        &mut self,
        input: &mut PendingInput,
        now: Moment,
    ) -> Result<Option<Action>, Undeliverable> {
        let has_arrived = self.shows(input.in_flight.as_deref().unwrap_or_default());
        let Step::Pasting { writes, submit, written_at, .. } = &mut self.step else {
            return Ok(None);
        };
        let waited = written_at.map_or(Duration::MAX, |at| now.since(at));
        if !writes.is_empty() {
            if waited < PASTE_GAP {
                return Ok(None);
            }
            *written_at = Some(now);
            return Ok(writes.pop_front().map(Action::Write));
        }
        match (has_arrived, *submit) {
            (true, false) => self.finish(input, now),
            (true, true) if waited >= ENTER_DELAY => {
                let before = self.screen.text.clone();
                self.step = Step::Submitting { first_at: now, retries: 0, before };
                (self.has_submitted, self.has_shown_turn) = (true, false);
                return Ok(Some(Action::Enter));
            }
            (false, _) if waited >= ECHO_TIMEOUT => return Err(Undeliverable::NotTaken),
            _ => {}
        }
        Ok(None)
    }

    fn confirm_enter(
        &mut self,
        input: &mut PendingInput,
        now: Moment,
    ) -> Result<Option<Action>, Undeliverable> {
        let (is_filled, is_ours) =
            (self.is_filled(), self.shows(input.in_flight.as_deref().unwrap_or_default()));
        let Step::Submitting { first_at, retries, before } = &mut self.step else {
            return Ok(None);
        };
        let waited = now.since(*first_at);
        let is_taken = match self.screen.composer {
            Composer::Unknown => self.screen.text != *before,
            // An empty screen is one that could not be read.
            _ => !is_filled && !self.screen.text.is_empty(),
        };
        if is_taken {
            self.finish(input, now);
        } else if waited >= ECHO_TIMEOUT {
            return Err(Undeliverable::NotTaken);
        } else if is_ours && waited >= ENTER_RETRY * ((2 << *retries) - 1) {
            *retries += 1;
            return Ok(Some(Action::Enter));
        }
        Ok(None)
    }

    fn finish(&mut self, input: &mut PendingInput, now: Moment) {
        input.in_flight = None;
        (self.step, self.progressed_at, self.changed_at) = (Step::Idle, now, now);
    }

    fn is_filled(&self) -> bool {
        matches!(self.screen.composer, Composer::Draft(_) | Composer::Unreadable)
    }

    /// Whether the composer holds `text`: all of a draft, or a prompt and nobody else's words.
    fn shows(&self, text: &str) -> bool {
        match (&self.screen.composer, &self.step) {
            (Composer::Absent | Composer::Empty, _) => false,
            (Composer::Unreadable, _) => true,
            (Composer::Draft(shown), Step::Pasting { submit: false, .. }) => {
                letters(shown).contains(&letters(text))
            }
            (Composer::Draft(shown), _) => self.is_exclusive || letters(shown) == letters(text),
            (Composer::Unknown, Step::Pasting { before, .. }) => {
                let end: Vec<_> =
                    text.chars().filter(|c| c.is_alphanumeric()).rev().take(16).collect();
                let end: String = end.into_iter().rev().collect();
                letters(&self.screen.text).matches(&end).count()
                    > letters(before).matches(&end).count()
                    || (end.is_empty() && self.screen.text != *before)
            }
            (Composer::Unknown, _) => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When the second of two prompts is pasted, for an agent that shows its turn during `turn`.
    fn second_prompt_at(turn: std::ops::Range<u64>) -> u64 {
        let mut delivery = Delivery::new(true, Duration::from_secs(60), Moment(0));
        let mut input = PendingInput::default();
        input.waiting.prompts.extend(["one".into(), "two".into()]);
        let mut composer = Composer::Empty;
        for at in (0..10_000).step_by(50) {
            let (text, working) = (format!("{composer:?}"), turn.contains(&at));
            let screen =
                InputScreen { composer: composer.clone(), text, working, ..<_>::default() };
            delivery.observe(screen, Moment(at));
            match delivery.step(&mut input, Moment(at)).unwrap() {
                Some(Action::Write(text)) if text.contains("two") => return at,
                Some(Action::Write(_)) => composer = Composer::Draft("one".into()),
                Some(Action::Enter) => composer = Composer::Empty,
                None => {}
            }
        }
        panic!("the second prompt was never pasted");
    }

    #[test]
    fn the_next_prompt_waits_for_a_turn_that_is_slow_to_show() {
        assert!((1000..1500).contains(&second_prompt_at(600..1000)));
        assert!((3500..4000).contains(&second_prompt_at(3000..3500)));
        assert!((4000..5000).contains(&second_prompt_at(0..0)));
    }
}
