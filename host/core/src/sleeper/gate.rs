//! The gate between the keyboard and a starting agent: what passes, what is held, and when it opens.

use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_protocol::Moment;
use hibernate_terminal::{Code, Event, Key, Output, PASTE_END, PASTE_START, Token};

use crate::input::delivery::{Action, Delivery, Undeliverable};
use crate::input::{Doubt, Queue, Stroke};
use crate::record::Record;

/// How often the screen is read while the agent is drawing, and once it has been quiet for a while.
const BUSY_POLL: Duration = Duration::from_millis(30);
const QUIET_POLL: Duration = Duration::from_millis(250);
const QUIET_AFTER: Duration = Duration::from_secs(1);
/// The pause that ends a sentence. A key that comes sooner belongs to it, and not to a dialog.
const PAUSE: Duration = Duration::from_secs(1);
const SUSPEND: Key = Key::control('z');

/// One look at an agent.
#[derive(Default)]
pub struct Sight {
    pub screen: InputScreen,
    /// The pane has the focus, so a paste is probably the person's.
    pub is_in_view: bool,
}

pub enum Step {
    Wait,
    /// A piece of input is now in flight, and must be saved so.
    Save,
    Write(String),
    Enter,
    /// Input may pass from now on. With an error, what was held has been kept or left unsent.
    Open(Option<Undeliverable>),
}

pub struct Gate {
    pub output: Output,
    pub delivery: Delivery,
    /// Why delivery has been given up.
    pub trouble: Option<Undeliverable>,
    /// The editing mode that the agent showed before its sleep, until that has been compared.
    last_mode: Option<Option<String>>,
    /// The agent's composer was not recognised before its sleep either, and has not been since.
    is_unframed: bool,
    /// The agent has no conversation to load.
    is_fresh: bool,
    read_at: Moment,
    /// When the agent last wrote, or was written to.
    active_at: Moment,
    /// When input was last held.
    held_at: Option<Moment>,
    is_in_view: bool,
    /// The agent's terminal reads a line with echo off.
    reads_secret: bool,
    /// The person has the keyboard, at a screen that is neither a composer nor a question.
    is_passing: bool,
    /// The agent has shown the turn of the last Enter in its title.
    has_spun: bool,
    /// herdr reads the agent's state from that title.
    pub has_work_title: bool,
    has_delivered: bool,
    pub has_passed_input: bool,
}

impl Gate {
    pub fn new(record: &Record, queue: &Queue, now: Moment) -> Self {
        let timeout = record.options.start_timeout();
        let sleep = record.sleep.as_ref();
        Self {
            is_unframed: sleep.is_some_and(|sleep| sleep.is_unframed),
            is_fresh: record.is_fresh(),
            output: Output::default(),
            delivery: Delivery::new(true, timeout, now),
            trouble: None,
            last_mode: Some(sleep.and_then(|sleep| sleep.editing_mode.clone())),
            read_at: now,
            active_at: now,
            held_at: (!queue.snapshot().waiting.is_empty()).then_some(now),
            is_in_view: false,
            reads_secret: false,
            is_passing: false,
            has_spun: false,
            has_work_title: false,
            has_delivered: false,
            has_passed_input: false,
        }
    }

    /// Holds input again, behind the `line` that has passed since the gate opened.
    pub fn close(&mut self, line: String, passed_at: Option<Moment>, now: Moment) {
        self.delivery.continue_line(line, passed_at, now);
        self.held_at = passed_at;
    }

    /// Holds an event, or returns its bytes if it goes straight to the agent.
    pub fn route(&mut self, event: &Event, queue: &mut Queue, now: Moment) -> Option<Vec<u8>> {
        if self.passes(&event.token, queue, now) {
            self.has_passed_input |= self.is_passing && event.token.is_input();
            return self.encode_event(event);
        }
        let stroke = Stroke::of(event)?;
        self.held_at = Some(now);
        // The person cannot see a key act until the prompts ahead of it have gone.
        if stroke.key().is_some_and(|key| key != Key::ENTER) {
            self.delivery.hurry();
        }
        if self.delivery.has_open_line() && queue.input.waiting.is_empty() {
            self.delivery.extend(stroke, &mut queue.input, now);
        } else {
            queue.push(event, now);
        }
        None
    }

    fn passes(&mut self, token: &Token, queue: &mut Queue, now: Moment) -> bool {
        let watch = &self.delivery.watch;
        // Behind a finished line, Escape belongs to no sentence, however soon it comes.
        let is_escape = *token == Token::Key(Key::plain(Code::Escape))
            && !queue.has_line()
            && !self.delivery.has_open_line();
        let has_paused = is_escape || self.held_at.is_none_or(|at| now.since(at) >= PAUSE);
        let is_answer = has_paused && (self.is_passing || watch.shows_dialog(now));
        let overtakes_nothing = queue.snapshot().waiting.is_empty();
        match token {
            Token::Reply | Token::Focus(_) => true,
            Token::Mouse(_) | Token::Gesture => is_answer,
            _ if self.reads_secret && has_paused => true,
            Token::Paste(_) if !self.is_in_view => false,
            _ if is_answer => {
                self.is_passing = !watch.asks();
                if self.is_passing && !queue.input.waiting.keys.is_empty() {
                    self.delivery.doubt(Doubt::Dialog);
                }
                true
            }
            Token::Key(Key::INTERRUPT | SUSPEND) if self.delivery.is_idle() => !queue.has_line(),
            // Only an Enter is being confirmed, so Escape can still stop its turn.
            Token::Key(key) if key.text().is_none() && *key != Key::ENTER => {
                self.delivery.is_entering() && overtakes_nothing
            }
            Token::Key(_) | Token::Paste(_) => false,
        }
    }

    /// The event in a form that the agent reads. The sleeper may have asked the terminal for another.
    pub fn encode_event(&self, event: &Event) -> Option<Vec<u8>> {
        match &event.token {
            Token::Key(key) => {
                self.output.encode(*key, str::from_utf8(&event.bytes).ok()?).map(Vec::from)
            }
            Token::Paste(text) if !self.output.takes_pastes() => Some(text.clone().into()),
            _ => Some(event.bytes.clone()),
        }
    }

    /// Notes whether the agent reads a password. What was typed ahead of it may be that password.
    pub fn note_secret(&mut self, reads_secret: bool, queue: &mut Queue) {
        self.reads_secret = reads_secret;
        if reads_secret && queue.conceal(self.is_in_view) {
            self.delivery.doubt(Doubt::Secret);
        }
    }

    /// Whether the screen may have changed since it was read.
    pub fn is_stale(&self) -> bool {
        self.active_at >= self.read_at
    }

    /// Whether the person is being asked something, or is at a screen that is not recognised.
    pub fn is_obstructed(&self, now: Moment) -> bool {
        self.is_passing || self.reads_secret || self.delivery.watch.shows_dialog(now)
    }

    /// Whether a line has been entered whose turn the agent does not show yet.
    pub fn owes_turn(&self, queue: &Queue, now: Moment) -> bool {
        queue.owes_turn(now) || self.awaits_turn(now)
    }

    fn awaits_turn(&self, now: Moment) -> bool {
        !self.has_spun
            && self.delivery.awaits_turn(self.has_work_title && self.output.title().is_some(), now)
    }

    pub fn note_output(&mut self, bytes: &[u8], now: Moment) {
        self.output.feed(bytes);
        self.active_at = now;
        if self.output.take_spinner() && self.delivery.is_turn_due() {
            self.has_spun = true;
        }
    }

    pub fn next_read(&self) -> Moment {
        let is_busy = !self.delivery.is_idle() && !self.delivery.watch.asks();
        let is_quiet = self.read_at.since(self.active_at) >= QUIET_AFTER && !is_busy;
        self.read_at + if is_quiet { QUIET_POLL } else { BUSY_POLL }
    }

    /// Takes in the screen, or the lack of one: herdr may not answer, or the agent has not drawn.
    pub fn observe(&mut self, sight: Option<Sight>, now: Moment) {
        let Sight { mut screen, is_in_view } = sight.unwrap_or_default();
        screen.is_loading &= !self.is_fresh;
        self.is_unframed &= screen.composer == Composer::Absent;
        if self.is_unframed {
            screen.composer = Composer::Unknown;
        }
        self.read_at = now;
        self.is_in_view = is_in_view;
        self.delivery.observe(screen, now);
        let watch = &self.delivery.watch;
        self.is_passing &= !watch.has_composer();
        let last_mode = self.last_mode.take_if(|_| watch.is_ready(now));
        if last_mode.is_some_and(|mode| mode != watch.screen.editing_mode) {
            self.delivery.doubt(Doubt::Editor);
        }
    }

    pub fn step(&mut self, queue: &mut Queue, now: Moment) -> Step {
        if let Some(why) = self.trouble {
            return self.give_up(why, queue, now);
        }
        // Nothing of ours can be written in the middle of one of the agent's sequences.
        if !self.output.can_interject() && now.since(self.active_at) < QUIET_POLL {
            return Step::Wait;
        }
        let was_idle = self.delivery.is_idle();
        if was_idle && (self.has_delivered || self.delivery.watch.is_ready(now)) {
            if queue.has_open_keys() {
                self.delivery.hurry();
            }
            if queue.input.waiting.prompts.is_empty() {
                // An open gate would leave a script that waits for the turn with no sign of it.
                if queue.expects_enter(now) || self.awaits_turn(now) {
                    return Step::Wait;
                }
                queue.drop_blanks();
                if queue.input.waiting.is_empty() {
                    return Step::Open(None);
                }
            }
        }
        let step = self.delivery.step(&mut queue.input, now);
        match step.and_then(|action| action.map(|action| self.encode(action)).transpose()) {
            Ok(None) if was_idle && !self.delivery.is_idle() => Step::Save,
            // The next key continues this line, so it must not find the gate closed.
            Ok(None) if !was_idle && self.delivery.has_left_line() => Step::Open(None),
            Ok(None) if !was_idle && self.delivery.is_idle() => {
                self.has_delivered = true;
                self.step(queue, now)
            }
            Ok(None) => Step::Wait,
            Ok(Some(step)) => {
                self.active_at = now;
                self.has_spun = false;
                step
            }
            Err(why) => self.give_up(why, queue, now),
        }
    }

    /// Keeps all input, and opens. A prompt's Enter is waited for, as it would submit something else.
    fn give_up(&mut self, why: Undeliverable, queue: &mut Queue, now: Moment) -> Step {
        self.trouble = Some(why);
        if queue.expects_enter(now) {
            return Step::Wait;
        }
        let had_input = !queue.snapshot().held().is_empty();
        queue.keep_all();
        self.delivery.take_line();
        Step::Open((had_input || matches!(why, Undeliverable::Unsure(_))).then_some(why))
    }

    fn encode(&mut self, action: Action) -> Result<Step, Undeliverable> {
        match action {
            Action::Enter => Ok(Step::Enter),
            Action::Key(key, bytes) => {
                let encoded = self.output.encode(key, &bytes);
                if encoded.is_none() {
                    self.delivery.doubt(Doubt::Key);
                }
                Ok(encoded.map_or(Step::Wait, Step::Write))
            }
            Action::Write(text) if self.output.takes_pastes() => Ok(Step::Write(text)),
            // With no brackets, a line break would submit.
            Action::Write(text) if text.contains('\n') => Err(Undeliverable::NotTaken),
            Action::Write(text) => {
                Ok(Step::Write(text.replace(PASTE_START, "").replace(PASTE_END, "")))
            }
        }
    }
}
