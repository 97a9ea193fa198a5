//! The decisions of a handover: the first stop of an agent that has no relay to hold its input.
//!
//! ```text
//! Exiting -> Prompting -> Typing -> Saving -> Starting -> Done
//! ```
//!
//! The handover reads the pane's input from the signal until the sleeper's line is typed, and saves
//! it for the sleeper. Once the agent is signalled, no failure and no delay lets the shell read.
//! Only the person does that, with Ctrl-C or by waiting for a question of the shell's.

use std::time::Duration;

use hibernate_process::ProcessId;
use hibernate_protocol::Moment;
use hibernate_terminal::{Event, Key, Scanner, Token};

use crate::facts::ShellFacts;
use crate::input::Queue;
use crate::link::StopError;
use crate::record::{Record, SleeperReport, Stage};
use crate::safety::{self, ShellPrompt};

/// How long the agent or the shell runs at a time.
pub const TICK: Duration = Duration::from_millis(10);
/// The tick while the shell starts the sleeper.
const QUICK_TICK: Duration = Duration::from_millis(1);
/// The wait before a failed save, or a failed request to herdr, is tried again.
const RETRY: Duration = Duration::from_millis(250);
/// How long a question of the shell's must stand, with no input, before it gets the keyboard.
const QUESTION_SEEN: Duration = Duration::from_secs(2);
/// How long a delay lasts before the person is told of it.
const PATIENCE: Duration = Duration::from_secs(10);

/// The pane's terminal and processes, the disk and herdr. The host implements it, and so does the
/// simulation.
pub trait HandoverIo {
    /// Stops the shells and the agent, and fails unless both are still as they were checked.
    fn hold(&mut self) -> Result<(), StopError>;
    /// Takes over the input, has the shell drop the rest of its command line, and sends SIGTERM.
    fn signal(&mut self) -> Result<(), String>;
    /// Lets the agent run until input comes. Returns whether its job is still there.
    fn run_agent(&mut self) -> bool;
    /// Gives the terminal the settings that a shell expects.
    fn reset_terminal(&mut self);
    /// Lets the shell run for a moment. Returns its facts if it is in front and waits for something.
    fn run_shell(&mut self) -> Option<ShellFacts>;
    fn read_screen(&mut self) -> Option<String>;
    /// Has herdr type a mark, with the sleeper's line behind the last. The reading of input ends
    /// at the last mark. An error means that nothing was typed.
    fn type_mark(&mut self, is_last: bool) -> Result<(), String>;
    /// Lets the shell go on, for good.
    fn release(&mut self);
    /// Has the terminal put brackets around pastes, which a shell turns off for each command.
    fn ask_for_brackets(&mut self);
    fn read_report(&mut self) -> Option<SleeperReport>;
    fn save_report(&mut self, report: &SleeperReport, sync: bool) -> Result<(), String>;
    fn notify(&mut self, message: &str);
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    /// The agent has been signalled.
    Exiting,
    /// The shell is on its way to a prompt. A question has been on screen since `asked_at`.
    Prompting {
        asked_at: Option<Moment>,
    },
    /// The shell is held at its prompt, and a mark is to be typed or is on its way.
    Typing {
        is_last: bool,
        is_sent: bool,
    },
    /// The line waits in the terminal, until the last input is on disk.
    Saving,
    /// The shell runs the line. The daemon does not type it again while this process lives.
    Starting,
    Done(Result<(), GaveUp>),
}

/// Why a handover ended with no sleeper. The daemon starts one later, if the agent has exited.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum GaveUp {
    #[error("it did not exit")]
    StillRunning,
    #[error("the person pressed Ctrl-C")]
    Interrupted,
    #[error("its shell is asking something")]
    Question,
    #[error("herdr did not type its line")]
    NotTyped,
}

pub struct Handover<Io> {
    pub io: Io,
    record: Record,
    state: State,
    /// When the state began, and when the next step is due.
    since: Moment,
    step_at: Moment,
    scanner: Scanner,
    queue: Queue,
    report: SleeperReport,
    /// Why `report` is not on disk, and when that was last tried.
    save_error: Option<(String, Moment)>,
    has_notified: bool,
}

impl<Io: HandoverIo> Handover<Io> {
    /// Signals the agent, unless it has had input since it was checked.
    pub fn begin(
        mut io: Io,
        process: ProcessId,
        record: Record,
        now: Moment,
    ) -> Result<Self, StopError> {
        io.hold()?;
        let input = record.input_with(io.read_report().as_ref());
        let report = SleeperReport::whole(process, 1, Stage::HandingOver, input.clone());
        io.save_report(&report, !input.is_empty())
            .map_err(|error| StopError::Failed(format!("its report cannot be saved: {error}")))?;
        io.signal().map_err(StopError::Failed)?;
        Ok(Self {
            io,
            record,
            state: State::Exiting,
            since: now,
            step_at: now,
            scanner: Scanner::default(),
            queue: Queue::new(input),
            report,
            save_error: None,
            has_notified: false,
        })
    }

    pub fn deadline(&self) -> Moment {
        self.step_at
    }

    pub fn outcome(&self) -> Option<Result<(), GaveUp>> {
        if let State::Done(outcome) = self.state { Some(outcome) } else { None }
    }

    /// Takes input. `is_cooked`: the terminal may have turned each Enter in it into a line feed.
    pub fn handle_input(&mut self, bytes: &[u8], is_cooked: bool, now: Moment) {
        let events = match is_cooked {
            true => self.scanner.feed_cooked(bytes, now),
            false => self.scanner.feed(bytes, now),
        };
        for event in &events {
            self.take(event, now);
        }
        if let State::Prompting { asked_at } = &mut self.state {
            *asked_at = None;
            self.step_at = now + TICK;
        }
    }

    /// Takes a mark that has come back among the input.
    pub fn handle_mark(&mut self, now: Moment) {
        match self.state {
            State::Typing { is_last: false, .. } => {
                self.enter(State::Typing { is_last: true, is_sent: false }, now)
            }
            State::Typing { is_last: true, .. } => self.enter(State::Saving, now),
            _ => {}
        }
    }

    /// Saves the input, and takes the next step if that is due. Call it after any `handle_`.
    pub fn tick(&mut self, now: Moment) {
        if let Some(cut_short) = self.scanner.expire(now) {
            self.take(&cut_short, now);
        }
        self.save(now);
        if now >= self.step_at {
            self.step_at = now + TICK;
            self.step(now);
        }
    }

    fn step(&mut self, now: Moment) {
        let waited = now.since(self.since);
        // A prompt must not be parted from its Enter.
        let is_mid_prompt = self.queue.expects_enter(now) || self.scanner.deadline().is_some();
        match self.state {
            State::Exiting => match self.io.run_agent() {
                _ if is_mid_prompt => {}
                false => {
                    self.io.reset_terminal();
                    self.enter(State::Prompting { asked_at: None }, now);
                }
                true if waited >= self.record.options.exit_hold() => {
                    self.queue.keep_all();
                    self.save(now);
                    self.enter(State::Done(Err(GaveUp::StillRunning)), now);
                }
                true => {}
            },
            State::Prompting { .. } if is_mid_prompt => {}
            State::Prompting { asked_at } => self.await_prompt(asked_at, now),
            State::Typing { is_last, is_sent: false } => match self.io.type_mark(is_last) {
                Ok(()) => self.enter(State::Typing { is_last, is_sent: true }, now),
                Err(_) => self.step_at = now + RETRY,
            },
            State::Typing { .. } if waited >= PATIENCE => {
                self.enter(State::Done(Err(GaveUp::NotTyped)), now)
            }
            State::Saving if self.save_error.is_none() || waited >= PATIENCE => {
                self.io.release();
                self.enter(State::Starting, now);
            }
            State::Starting => {
                let has_sleeper = self
                    .io
                    .read_report()
                    .is_none_or(|report| report.sleeper != self.report.sleeper);
                if has_sleeper || waited >= PATIENCE {
                    return self.enter(State::Done(Ok(())), now);
                }
                self.io.ask_for_brackets();
                self.step_at = now + if waited < RETRY { QUICK_TICK } else { TICK };
            }
            State::Typing { .. } | State::Saving | State::Done(_) => {}
        }
    }

    fn await_prompt(&mut self, asked_at: Option<Moment>, now: Moment) {
        // The sleeper has its input from the disk, so it cannot start before that is there.
        if let Some((error, _)) = &self.save_error {
            return self.report_delay(&format!("its input cannot be saved ({error})"), now);
        }
        let shell = self.io.run_shell();
        let screen = self.io.read_screen().unwrap_or_default();
        if shell.is_some_and(|shell| safety::may_type_at_shell(shell, &screen) == ShellPrompt::Line)
        {
            return self.enter(State::Typing { is_last: false, is_sent: false }, now);
        }
        let asked_at = safety::shows_question(&screen).then(|| asked_at.unwrap_or(now));
        self.state = match asked_at {
            Some(at) if now.since(at) >= QUESTION_SEEN => State::Done(Err(GaveUp::Question)),
            _ => State::Prompting { asked_at },
        };
        self.report_delay("its shell has shown no prompt yet", now);
    }

    fn report_delay(&mut self, why: &str, now: Moment) {
        if now.since(self.since) >= PATIENCE && !self.has_notified {
            self.has_notified = true;
            self.io.notify(&format!("{}: {why}. Ctrl-C there gives you the shell", self.record));
        }
    }

    fn take(&mut self, event: &Event, now: Moment) {
        let is_way_out = event.token == Token::Key(Key::INTERRUPT)
            && matches!(self.state, State::Prompting { .. })
            && now.since(self.since) >= QUESTION_SEEN;
        if is_way_out {
            self.enter(State::Done(Err(GaveUp::Interrupted)), now);
        } else {
            self.queue.push(event, now);
        }
    }

    fn enter(&mut self, state: State, now: Moment) {
        self.state = state;
        self.since = now;
        self.step_at = now;
    }

    fn save(&mut self, now: Moment) {
        let input = self.queue.snapshot();
        let is_retry_due = self.save_error.as_ref().is_some_and(|(_, at)| now.since(*at) >= RETRY);
        // From the release on, the report is the sleeper's to write.
        if (input == self.report.input() && !is_retry_due) || self.state == State::Starting {
            return;
        }
        let SleeperReport { sleeper, serial, .. } = self.report;
        self.report = SleeperReport::whole(sleeper, serial + 1, Stage::HandingOver, input);
        self.save_error = self.io.save_report(&self.report, true).err().map(|error| (error, now));
    }
}
