//! The decisions of the sleeper, which relays an agent and holds its pane while it is stopped.
//!
//! ```text
//!                         run
//!                          v
//! Asleep <-> Starting <-> Relaying <-> Exiting -> Asleep
//! ```
//!
//! A failed resume goes back to `Asleep`, and an agent that will not exit to `Relaying`. The first line
//! after a wake goes back to `Starting` at its Enter, or if a dialog opens over it. Input is held in every
//! state but `Relaying`, and saved in the report as it arrives.
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::string_slice,
        clippy::unwrap_used
    )
)]

mod asleep;
mod display;
mod entered;
mod gate;
mod io;
mod relayed_input;
mod reporter;
mod state;
#[cfg(test)]
mod tests;
mod transitions;

use std::time::Duration;

use asleep::{Asleep, Unread};
use display::Marks;
use entered::Account;
pub use gate::Sight;
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId};
use hibernate_terminal::Scanner;
use hibernate_terminal::modes::set_title;
pub use io::{Notice, Page, SleeperIo};
use relayed_input::RelayedInput;
use reporter::Reporter;
use state::State;
pub use state::{Ending, Exit};

use crate::input::{PendingInput, Queue};
use crate::link::{self, CHECK_LIFE, SleeperStatus, StopError, Typed};
use crate::record::{Phase, Record, SleeperOptions, SleeperReport};

/// How long a wake waits for the daemon to hand over the secrets.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(1);
const SAVE_RETRY: Duration = Duration::from_secs(5);
/// How long a hold goes on past its time, so that a prompt is not parted from its Enter.
const ENTER_WAIT: Duration = Duration::from_millis(100);

pub struct Sleeper<Io> {
    pub io: Io,
    /// `None` until the agent that `run` started has a conversation. It then only relays.
    record: Option<Record>,
    state: State,
    scanner: Scanner,
    queue: Queue,
    account: Account,
    reporter: Reporter,
    /// Until when a wake waits for the daemon's welcome.
    welcome_by: Option<Moment>,
    failures: u32,
    has_focus: bool,
    marks: Marks,
    /// The draft's cursor may not have been at its end, which is where a wake puts it.
    is_cursor_lost: bool,
    /// When a report that could not be saved is tried again.
    save_at: Option<Moment>,
}

/// The driver's interface. Call `tick` after any `handle_`, and again at the `deadline`.
impl<Io: SleeperIo> Sleeper<Io> {
    /// `last` is the report of whoever held the pane before, read before `record` was.
    pub fn new(
        io: Io,
        process: ProcessId,
        record: Record,
        last: Option<&SleeperReport>,
        now: Moment,
    ) -> Self {
        let queue = Queue::new(record.input_with(last));
        let waiting = &queue.input.waiting;
        let asleep = match &record.phase {
            Phase::Failed { error } => Asleep::new(Notice::Failed(error.clone()), false),
            _ => Asleep::new(Notice::None, !waiting.keys.is_empty() || waiting.has_entered()),
        };
        let mut sleeper = Self {
            record: Some(record),
            reporter: Reporter::new(process, &queue.input),
            queue,
            welcome_by: Some(now + WELCOME_TIMEOUT),
            ..Self::in_state(io, process, State::Asleep(Asleep::default()))
        };
        sleeper.fall_asleep(asleep);
        sleeper.guard_done(now);
        sleeper
    }

    fn guard_done(&mut self, now: Moment) {
        let sleep = self.record.as_ref().and_then(|record| record.sleep.as_ref());
        if let State::Asleep(asleep) = &mut self.state {
            asleep.unread = sleep.is_some_and(|sleep| sleep.unread).then(|| Unread::new(now));
        }
    }

    /// A relay for the fresh agent whose job `leader` heads.
    pub fn relaying(io: Io, process: ProcessId, leader: ProcessId, now: Moment) -> Self {
        Self::in_state(io, process, State::Relaying { leader, relayed: RelayedInput::fresh(now) })
    }

    fn in_state(io: Io, process: ProcessId, state: State) -> Self {
        Self {
            io,
            record: None,
            state,
            scanner: Scanner::default(),
            queue: Queue::default(),
            account: Account::default(),
            reporter: Reporter::new(process, &PendingInput::default()),
            welcome_by: None,
            failures: 0,
            has_focus: false,
            marks: Marks::default(),
            is_cursor_lost: false,
            save_at: None,
        }
    }

    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    fn options(&self) -> SleeperOptions {
        self.record.as_ref().map(|record| record.options).unwrap_or_default()
    }

    /// Whether the agent has been signalled, so that a stop in its job is our own doing.
    pub fn is_exiting(&self) -> bool {
        matches!(self.state, State::Exiting { .. })
    }

    /// The input that the agent has yet to get.
    pub fn input(&self) -> PendingInput {
        self.queue.snapshot()
    }

    pub fn ending(&self) -> Option<Ending> {
        if let State::Ended(ending) = self.state { Some(ending) } else { None }
    }

    pub fn leader(&self) -> Option<ProcessId> {
        self.state.leader()
    }

    pub fn deadline(&self) -> Option<Moment> {
        let own = match &self.state {
            State::Asleep(asleep) => {
                let welcome_by = self.welcome_by.filter(|_| asleep.is_wanted);
                asleep.deadline().into_iter().chain(welcome_by).min()
            }
            State::Starting { gate, .. } => Some(gate.next_read()),
            State::Exiting { give_up_at, .. } => Some(*give_up_at),
            State::Relaying { relayed: RelayedInput { guard: Some(gate), .. }, .. } => {
                Some(gate.next_read())
            }
            State::Relaying { .. } => {
                let deadlines = [self.save_at, self.marks.redraw_at, self.account.deadline()];
                return deadlines.into_iter().flatten().min();
            }
            State::Ended(_) => return self.save_at,
        };
        [own, self.scanner.deadline(), self.save_at, self.marks.redraw_at, self.account.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Takes what was typed before the sleeper had the terminal.
    pub fn handle_typed_ahead(&mut self, bytes: &[u8], now: Moment) {
        let events = self.scanner.feed_cooked(bytes, now);
        self.hold(&events, now);
    }

    /// Takes input from the pane's terminal.
    pub fn handle_input(&mut self, bytes: &[u8], now: Moment) {
        let is_open = matches!(self.state, State::Relaying { .. });
        let Some(gate) = self.state.gate_mut() else {
            return if is_open { self.pass(bytes, now) } else { self.scan_and_hold(bytes, now) };
        };
        // A key that may reach the agent must not go by an old screen.
        if gate.is_stale() && (is_open || gate.is_obstructed(now)) {
            self.look(now);
        } else {
            gate.note_secret(self.io.reads_secret(), &mut self.queue);
        }
        self.scan_and_hold(bytes, now);
        if matches!(&self.state, State::Relaying { relayed, .. } if relayed.guard.is_none()) {
            self.io.write_agent(self.scanner.pending());
        }
    }

    fn scan_and_hold(&mut self, bytes: &[u8], now: Moment) {
        let events = self.scan(bytes, now);
        self.hold(&events, now);
    }

    fn pass(&mut self, bytes: &[u8], now: Moment) {
        // The time is taken first, so that it is before that of any turn which these bytes begin.
        let clock = self.io.clock();
        self.io.write_agent(bytes);
        let events = self.scan(bytes, now);
        if let State::Relaying { relayed, .. } = &mut self.state {
            for event in &events {
                relayed.note_input(&event.token, clock, now);
                self.account.note(&event.token, clock, now);
            }
        }
        self.dismiss_banner(&events);
    }

    /// Takes output from the agent.
    pub fn handle_output(&mut self, bytes: &[u8], now: Moment) {
        self.erase_overlay();
        // The agent must find the terminal as it left it, and not take our modes for the shell's.
        let before = self.state.borrowed_modes(false);
        if let Some(gate) = self.state.gate_mut() {
            gate.note_output(bytes, now);
        }
        match &mut self.state {
            State::Starting { .. } => {}
            State::Exiting { output, .. } => output.feed(bytes),
            State::Relaying { relayed, .. } => {
                relayed.note_output();
                self.keep_banner(true, now);
                return self.io.write_terminal(bytes);
            }
            State::Asleep(_) | State::Ended(_) => return,
        }
        let mut after = self.state.borrowed_modes(true);
        if self.marks.shows_work && self.state.output().is_some_and(|it| it.can_interject()) {
            after += &self.title();
        }
        self.io.write_terminal(&[before.as_bytes(), bytes, after.as_bytes()].concat());
        self.draw();
    }

    /// Takes the end of the agent's job, once all its output has been handled.
    pub fn handle_exit(&mut self, exit: Exit, now: Moment) {
        let status = exit.status();
        let start_timeout = self.options().start_timeout();
        let id = self.record.as_ref().map(|record| record.id.clone());
        let failure = match &mut self.state {
            State::Exiting { is_wanted, .. } => {
                let asleep = Asleep::new(Notice::None, *is_wanted);
                self.fall_asleep(asleep);
                return self.guard_done(now);
            }
            State::Starting { gate, .. } => {
                let was_told_to = gate.delivery.has_submitted() && status == 0;
                (!was_told_to).then(|| gate.output.last_words())
            }
            State::Relaying { relayed, .. } => {
                let is_early = relayed.is_resumed && now.since(relayed.opened_at) < start_timeout;
                let is_unasked = !relayed.has_had_input || (status != 0 && !relayed.is_recognised);
                self.scanner = Scanner::default();
                (is_early && is_unasked)
                    .then(|| format!("It exited by itself, with status {status}."))
            }
            State::Asleep(_) | State::Ended(_) => return,
        };
        let must_sleep = failure.is_some() || exit == Exit::Lost;
        if !must_sleep || id.is_none_or(|id| self.io.lock(Some(&id)).is_err()) {
            self.return_modes();
            self.end(Ending::Quit(exit));
        } else if let Some(last_words) = failure.filter(|_| exit != Exit::Lost) {
            self.fail(last_words);
        } else {
            self.queue.input.keep_in_flight();
            self.fall_asleep(Asleep::default());
        }
    }

    /// Leaves the terminal's modes and title as the agent set them. Call it before the shell has the
    /// terminal back, since one such as dash would take brackets for a part of the command.
    pub fn return_modes(&mut self) {
        if let Some(output) = self.state.output() {
            self.marks.shows_work = false;
            let title = set_title(output.title().unwrap_or_default());
            let title = if output.can_interject() { title } else { String::new() };
            self.io.write_terminal((title + &self.state.borrowed_modes(false)).as_bytes());
            self.update_report();
        }
    }

    pub fn handle_welcome(&mut self) {
        self.welcome_by = None;
    }

    pub fn handle_wake(&mut self) {
        if let State::Asleep(Asleep { is_wanted, .. }) | State::Exiting { is_wanted, .. } =
            &mut self.state
        {
            *is_wanted = true;
        }
    }

    pub fn handle_dismiss(&mut self) {
        if matches!(self.state, State::Asleep(_)) {
            self.state = State::Ended(Ending::Dismissed);
        }
    }

    /// Takes the running agent's new record, as after `/clear`.
    pub fn handle_assign(&mut self, id: &RecordId) {
        if matches!(self.state, State::Relaying { .. })
            && let Some(record) = self.io.read_record(id)
        {
            self.adopt(record);
        }
    }

    /// Signals the agent, unless input has reached it that the daemon's check did not see. The
    /// signal and the start of the hold are one step, so no input falls between them.
    pub fn handle_stop(
        &mut self,
        id: &RecordId,
        agent: ProcessId,
        scripts: &[ProcessId],
        check_age: Duration,
        now: Moment,
    ) -> Result<(), StopError> {
        let State::Relaying { leader, relayed } = &self.state else {
            return Err(StopError::Interrupted);
        };
        let leader = *leader;
        let typed = relayed.typed;
        let has_moved_cursor = relayed.has_moved_cursor;
        let is_mid_sequence = self.scanner.deadline().is_some_and(|deadline| deadline > now);
        if check_age > CHECK_LIFE
            || !relayed.had_settled_at(now - check_age)
            || is_mid_sequence
            || self.io.has_unread_input()
        {
            return Err(StopError::Interrupted);
        }
        let record = self.io.read_record(id).filter(|record| record.sleep.is_some());
        let record =
            record.ok_or_else(|| StopError::Failed("its saved state cannot be read".into()))?;
        self.io.lock(Some(id)).map_err(StopError::Failed)?;
        self.io.terminate(agent, scripts, record.stop_signal()).map_err(StopError::Failed)?;
        let give_up_at = now + record.options.exit_hold();
        self.state =
            State::Exiting { leader, typed, output: Box::default(), give_up_at, is_wanted: false };
        self.scanner = Scanner::default();
        self.is_cursor_lost = has_moved_cursor && !record.input.waiting.unsent.is_empty();
        self.adopt(record);
        Ok(())
    }

    /// Does what is due, saves the held input, and tells the daemon.
    pub fn tick(&mut self, now: Moment) {
        if !matches!(&self.state, State::Relaying { relayed, .. } if relayed.guard.is_none()) {
            let cut_short = self.scanner.expire(now);
            self.hold(cut_short.as_slice(), now);
        }
        self.welcome_by.take_if(|by| *by <= now);
        match &mut self.state {
            State::Asleep(asleep) => {
                let is_answered = asleep.tick(&mut self.queue, now);
                asleep.keep_done(|| self.io.read_activity(self.record.as_ref()?), now);
                if asleep.is_due() && self.welcome_by.is_none() && self.scanner.deadline().is_none()
                {
                    self.wake(now);
                } else if is_answered {
                    self.draw();
                }
            }
            State::Starting { gate, .. } if gate.next_read() <= now => {
                self.look(now);
                self.deliver(now);
                self.update_banner(now);
            }
            State::Relaying { relayed, .. } => {
                // A guard holds back the start of a sequence, so it outlasts one.
                if self.scanner.pending().is_empty() {
                    relayed.expire_guard(now);
                }
                if relayed.guard.as_ref().is_some_and(|gate| gate.next_read() <= now) {
                    self.look(now);
                }
            }
            State::Exiting { give_up_at, .. } if self.queue.expects_enter(now) => {
                *give_up_at = (now + ENTER_WAIT).max(*give_up_at);
            }
            &mut State::Exiting { leader, give_up_at, .. } if give_up_at <= now => {
                self.let_all_pass(leader, now)
            }
            _ => {}
        }
        self.account.tick(now);
        self.update_work_sign(now);
        self.keep_banner(false, now);
        // Input that cannot be saved is still delivered.
        self.save_at = self.save().is_err().then(|| now + SAVE_RETRY);
        if let Some(state) = self.state.summary(self.failures) {
            let status = SleeperStatus {
                version: link::VERSION,
                record: self.record.as_ref().map(|record| record.id.clone()),
                state,
                typed: Typed { glances: self.account.glances, ..self.state.typed() },
                entered: Some(self.account.entered.clone()),
                has_focus: self.has_focus,
            };
            self.reporter.send(&mut self.io, status);
        }
    }

    /// Keeps what is held, and relays from now on, whatever state the rest is in.
    pub fn let_all_pass(&mut self, leader: ProcessId, now: Moment) {
        self.return_modes();
        self.scanner = Scanner::default();
        self.state = State::Relaying { leader, relayed: RelayedInput::resumed(now) };
        self.queue.keep_all();
    }
}
