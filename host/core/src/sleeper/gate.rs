//! The gate between the keyboard and a starting agent: what passes, what is held, and when it opens.

use std::mem;
use std::time::Duration;

use hibernate_agents::InputScreen;
use hibernate_protocol::Moment;

use super::output::Output;
use super::passage::Passage;
use crate::input::delivery::{Action, Delivery, Undeliverable};
use crate::input::{Event, Key, Queue, Token};
use crate::record::PendingInput;

/// How often the screen is read while the agent is drawing, and once it has been quiet for a while.
const BUSY_POLL: Duration = Duration::from_millis(30);
const QUIET_POLL: Duration = Duration::from_millis(250);
const QUIET_AFTER: Duration = Duration::from_secs(1);
/// How long a question must have been on screen for the person to have seen it.
const QUESTION_SEEN: Duration = Duration::from_millis(400);
/// How long any other screen must stand still before it is taken for a dialog.
const STILL_DIALOG: Duration = Duration::from_secs(3);
/// The pause that ends a sentence. A key that comes sooner belongs to it, and not to a dialog.
const PAUSE: Duration = Duration::from_secs(1);
/// How long an agent gets to show what has just been typed.
const ECHO_TIME: Duration = Duration::from_millis(150);
const LEFT: &str = "\x1b[D";

pub enum Route {
    Agent,
    Queue,
    Nowhere,
}

pub enum Step {
    Wait,
    /// A piece of input is now in flight.
    Save,
    Write(String),
    Enter,
    /// Input may pass from now on. With an error, what was held has been kept.
    Open(Option<Undeliverable>),
}

pub struct Gate {
    pub output: Output,
    pub delivery: Delivery,
    read_at: Moment,
    /// When the agent last wrote, or was written to.
    active_at: Moment,
    question_since: Option<Moment>,
    held_at: Option<Moment>,
    /// The unsent text that went to the composer, and how many of its characters follow the cursor.
    draft: String,
    behind_cursor: usize,
    /// Input that came while that text was on its way. It continues the text, so it waits as it is.
    pub deferred: Vec<Event>,
    /// Why delivery has been given up.
    pub trouble: Option<Undeliverable>,
}

impl Gate {
    pub fn new(timeout: Duration, queue: &Queue, now: Moment) -> Self {
        Self {
            output: Output::default(),
            delivery: Delivery::new(true, timeout, now),
            read_at: now,
            active_at: now,
            question_since: None,
            held_at: (!queue.snapshot().waiting.is_empty()).then_some(now),
            draft: String::new(),
            behind_cursor: 0,
            deferred: Vec::new(),
            trouble: None,
        }
    }

    /// A gate that closes behind an Enter, until the agent is seen to have taken it.
    pub fn after_enter(timeout: Duration, now: Moment) -> Self {
        let (output, delivery) = (Output::running(), Delivery::after_enter(timeout, now));
        Self {
            output,
            delivery,
            read_at: now + ECHO_TIME,
            ..Self::new(timeout, &Queue::default(), now)
        }
    }

    /// What follows once this has opened.
    pub fn passage(&mut self, now: Moment) -> Passage {
        let has_submitted = self.delivery.has_submitted();
        Passage::new(mem::take(&mut self.draft), has_submitted, self.delivery.sees_composer(), now)
    }

    pub fn route(&mut self, event: &Event, queue: &Queue, now: Moment) -> Route {
        let is_answer =
            self.shows_dialog(now) && self.held_at.is_none_or(|at| now.since(at) >= PAUSE);
        let is_empty = queue.input.waiting.is_empty() && !queue.has_line();
        match event.token {
            Token::Reply | Token::Focus(_) => Route::Agent,
            Token::Key(_) | Token::Gesture if is_answer => Route::Agent,
            _ if self.delivery.is_restoring_draft() || !self.deferred.is_empty() => {
                self.held_at = Some(now);
                self.deferred.push(event.clone());
                Route::Nowhere
            }
            // Only an Enter is being confirmed, so Escape or Ctrl-Z has nothing to overtake.
            Token::Key(Key::Other | Key::Interrupt) | Token::Gesture
                if self.delivery.is_submitting() && is_empty =>
            {
                Route::Agent
            }
            Token::Gesture => Route::Nowhere,
            Token::Key(Key::Interrupt) if !queue.has_line() && self.delivery.is_idle() => {
                Route::Agent
            }
            Token::Key(_) | Token::Paste(_) => {
                // A key with no text, such as Escape, is meant for the turn that is running.
                if event.token == Token::Key(Key::Other) {
                    self.delivery.hurry();
                }
                self.held_at = Some(now);
                Route::Queue
            }
        }
    }

    /// The queue's input, with the deferred input behind it.
    pub fn with_deferred(&self, queue: &Queue) -> PendingInput {
        let mut queue = queue.clone();
        self.deferred.iter().for_each(|event| queue.push(&event.token, self.read_at));
        queue.snapshot()
    }

    /// Whether a dialog may have closed since the screen was read, so that a key is no answer.
    pub fn may_have_left_dialog(&self, now: Moment) -> bool {
        self.shows_dialog(now) && self.active_at >= self.read_at
    }

    fn shows_dialog(&self, now: Moment) -> bool {
        let is_seen = self.question_since.is_some_and(|since| now.since(since) >= QUESTION_SEEN);
        is_seen
            || (self.delivery.obstacle().is_some() && self.delivery.still_for(now) >= STILL_DIALOG)
    }

    pub fn note_output(&mut self, bytes: &[u8], now: Moment) {
        self.output.feed(bytes);
        self.active_at = now;
    }

    pub fn next_read(&self) -> Moment {
        let is_quiet = self.read_at.since(self.active_at) >= QUIET_AFTER && self.delivery.is_idle();
        self.read_at + if is_quiet { QUIET_POLL } else { BUSY_POLL }
    }

    /// Takes in the screen, or the lack of one: herdr may not answer, or the agent has not drawn.
    pub fn observe(&mut self, screen: Option<InputScreen>, now: Moment) {
        self.read_at = now;
        self.delivery.observe(screen.unwrap_or_default(), now);
        let asks = self.delivery.obstacle().is_some_and(|screen| screen.asks);
        self.question_since = asks.then(|| self.question_since.unwrap_or(now));
    }

    pub fn step(&mut self, queue: &mut Queue, now: Moment) -> Step {
        if let Some(why) = self.trouble {
            return self.give_up(why, queue, now);
        }
        let was_idle = self.delivery.is_idle();
        if was_idle && self.delivery.is_ready(now) {
            if !queue.input.waiting.prompts.is_empty() {
                // Someone is typing, and cannot see it until the prompts ahead have gone.
                if queue.is_typed() {
                    self.delivery.hurry();
                }
            } else if queue.expects_enter(now) {
                return Step::Wait;
            } else if let Some(step) = self.release(queue) {
                return step;
            }
        }
        let step = self.delivery.step(&mut queue.input, now);
        match step.and_then(|action| action.map(|action| self.encode(action)).transpose()) {
            Ok(None) if was_idle && !self.delivery.is_idle() => Step::Save,
            Ok(None) if !was_idle && self.is_done(queue) => {
                self.release(queue).unwrap_or(Step::Wait)
            }
            Ok(None) => Step::Wait,
            Ok(Some(step)) => {
                self.active_at = now;
                step
            }
            Err(why) => self.give_up(why, queue, now),
        }
    }

    /// Keeps all input, and opens. A prompt's Enter is waited for, as it would submit something else.
    fn give_up(&mut self, why: Undeliverable, queue: &mut Queue, now: Moment) -> Step {
        self.trouble = Some(why);
        self.deferred.drain(..).for_each(|event| queue.push(&event.token, now));
        if queue.expects_enter(now) {
            return Step::Wait;
        }
        let had_input = queue.snapshot().held().next().is_some();
        queue.keep_all();
        self.draft.clear();
        Step::Open(had_input.then_some(why))
    }

    /// Whether the last piece has been delivered, and nothing has come behind it.
    fn is_done(&self, queue: &Queue) -> bool {
        self.delivery.is_idle() && queue.input.waiting.is_empty() && !queue.has_line()
    }

    /// Hands the line over for delivery, and opens if nothing is left.
    fn release(&mut self, queue: &mut Queue) -> Option<Step> {
        self.behind_cursor += queue.release_line();
        if !queue.input.waiting.unsent.is_empty() {
            self.draft += &queue.input.waiting.unsent;
            None
        } else if self.behind_cursor > 0 {
            Some(Step::Write(LEFT.repeat(mem::take(&mut self.behind_cursor))))
        } else {
            Some(Step::Open(None))
        }
    }

    fn encode(&self, action: Action) -> Result<Step, Undeliverable> {
        match action {
            Action::Enter => Ok(Step::Enter),
            Action::Write(paste) if self.output.takes_pastes() => Ok(Step::Write(paste)),
            // With no brackets, a line break would submit.
            Action::Write(paste) if paste.contains('\n') => Err(Undeliverable::NotTaken),
            Action::Write(paste) => {
                Ok(Step::Write(paste.replace("\x1b[200~", "").replace("\x1b[201~", "")))
            }
        }
    }
}
