//! The sleeper's decisions, with no I/O and no clock.
//!
//! ```text
//! Asleep -> Starting -> Relaying -> Exiting -> Asleep
//!              |
//!              Asleep, if the resume fails
//! ```
//!
//! Input is held in every state but `Relaying`, and saved in the note as it arrives.

mod asleep;
mod gate;
mod output;
mod passage;
#[cfg(test)]
mod tests;

use std::mem;
use std::time::Duration;

use asleep::Asleep;
pub use asleep::Notice;
use gate::{Gate, Route, Step};
use hibernate_agents::InputScreen;
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId};
use output::Output;
pub use passage::INPUT_SETTLES;
use passage::Passage;

use super::draw::{self, Page};
use crate::input::{Event, Key, Queue, Scanner, Token};
use crate::link::{Report, SleeperState, StopError, ToDaemon, Typed};
use crate::record::{Mail, Note, Phase, Record, Stage};
use crate::tty::{PASTE_OFF, PASTE_ON};

/// How long a wake waits for the daemon to hand over the secrets.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(1);
/// How old a check may be for a stop to rest on it.
const CHECK_LIFE: Duration = Duration::from_secs(2);

/// All that the sleeper does to the outside world.
pub trait System {
    fn write_agent(&mut self, bytes: &[u8]);
    fn write_terminal(&mut self, bytes: &[u8]);
    fn send(&mut self, message: ToDaemon);
    fn draw(&mut self, page: &Page, record: &RecordId);
    /// Resets the terminal's modes for a sleeper, and makes herdr forget the session if it must.
    fn take_terminal(&mut self, record: &Record, stays_asleep: bool);
    fn read_record(&mut self, id: &RecordId) -> Option<Record>;
    fn save_note(&mut self, id: &RecordId, note: &Note, sync: bool) -> Result<(), String>;
    /// Takes or gives up the right to be a record's only sleeper.
    fn lock(&mut self, id: Option<&RecordId>) -> Result<(), String>;
    /// Why the person must agree to a wake, if they must.
    fn doubt(&mut self, record: &Record) -> Option<String>;
    /// Makes sure that the agent may start, and that its conversation is there.
    fn prepare(&mut self, record: &Record) -> Result<(), String>;
    /// Starts the agent on a terminal of its own, and returns the leader of its job.
    fn spawn(&mut self, record: &Record) -> Result<ProcessId, String>;
    fn read_screen(&mut self, record: &Record) -> Option<InputScreen>;
    /// Whether the agent has yet to read some of what was written to it.
    fn has_unread_input(&mut self) -> bool;
    fn terminate(&mut self, agent: ProcessId) -> Result<(), String>;
    fn crash_point(&mut self, _name: &str) {}
}

/// Why the sleeper's process ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// It is to become the agent.
    Exec,
    /// The person pressed Ctrl-C.
    Left,
    Dismissed,
    /// The agent exited by itself, with this status.
    Quit(u8),
}

enum State {
    Asleep(Asleep),
    Starting {
        leader: ProcessId,
        gate: Box<Gate>,
    },
    Relaying {
        leader: ProcessId,
        passage: Passage,
    },
    /// The agent has been signalled. `is_wanted`: it is to be started again at once.
    Exiting {
        leader: ProcessId,
        output: Box<Output>,
        give_up_at: Moment,
        is_wanted: bool,
    },
    Ended(Ending),
}

pub struct Sleeper<S> {
    pub system: S,
    process: ProcessId,
    record: Record,
    state: State,
    scanner: Scanner,
    queue: Queue,
    /// Until when a wake waits for the daemon's welcome.
    welcome_by: Option<Moment>,
    failures: u32,
    /// The last note that was saved, and the last report that was sent.
    note: Option<Note>,
    report: Option<Report>,
}

impl<S: System> Sleeper<S> {
    /// `last` is the note of whoever held the pane before, read before `record` was.
    pub fn new(
        system: S,
        process: ProcessId,
        record: Record,
        last: Option<&Note>,
        now: Moment,
    ) -> Self {
        let handed_over = last.filter(|note| note.stage == Stage::HandingOver);
        let queue =
            Queue::new(record.mail_with(last), handed_over.is_some_and(|note| note.is_typed));
        let asleep = match &record.phase {
            Phase::Failed { error } => Asleep::new(Notice::Failed(error.clone()), false),
            _ => Asleep::new(
                Notice::None,
                queue.has_line() || !queue.mail.waiting.prompts.is_empty(),
            ),
        };
        let mut sleeper = Self {
            system,
            process,
            record,
            state: State::Ended(Ending::Dismissed),
            scanner: Scanner::default(),
            queue,
            welcome_by: Some(now + WELCOME_TIMEOUT),
            failures: 0,
            note: None,
            report: None,
        };
        sleeper.fall_asleep(asleep);
        sleeper
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn mail(&self) -> Mail {
        self.queue.snapshot()
    }

    pub fn ending(&self) -> Option<Ending> {
        if let State::Ended(ending) = self.state { Some(ending) } else { None }
    }

    pub fn leader(&self) -> Option<ProcessId> {
        match self.state {
            State::Starting { leader, .. }
            | State::Relaying { leader, .. }
            | State::Exiting { leader, .. } => Some(leader),
            State::Asleep(_) | State::Ended(_) => None,
        }
    }

    /// When `tick` must next be called, if nothing happens before.
    pub fn deadline(&self) -> Option<Moment> {
        let own = match &self.state {
            State::Asleep(asleep) => {
                asleep.deadline().or(self.welcome_by.filter(|_| asleep.is_wanted))
            }
            State::Starting { gate, .. } => Some(gate.next_read()),
            State::Relaying { passage, .. } => return passage.deadline(),
            State::Exiting { give_up_at, .. } => Some(*give_up_at),
            State::Ended(_) => None,
        };
        own.into_iter().chain(self.scanner.deadline()).min()
    }

    /// Input from the pane's terminal.
    pub fn handle_input(&mut self, bytes: &[u8], now: Moment) {
        if let State::Relaying { passage, .. } = &mut self.state {
            self.system.write_agent(bytes);
            let events = self.scanner.feed(bytes, now);
            events.iter().for_each(|event| passage.note_input(&event.token, now));
            return;
        }
        let events = self.scanner.feed(bytes, now);
        self.hold(events, now);
    }

    /// Output from the agent.
    pub fn handle_output(&mut self, bytes: &[u8], now: Moment) {
        let output = match &mut self.state {
            State::Starting { gate, .. } => {
                if !gate.output.has_drawn() && gate.output.can_interject() {
                    self.system
                        .write_terminal(draw::erase_overlay(gate.output.background()).as_bytes());
                }
                gate.note_output(bytes, now);
                &gate.output
            }
            State::Exiting { output, .. } => {
                output.feed(bytes);
                &**output
            }
            State::Relaying { passage, .. } => {
                passage.note_output();
                return self.system.write_terminal(bytes);
            }
            State::Asleep(_) | State::Ended(_) => return,
        };
        // herdr puts brackets around a prompt only while they are asked for.
        let brackets = if output.can_interject() && !output.takes_pastes() { PASTE_ON } else { "" };
        self.system.write_terminal(&[bytes, brackets.as_bytes()].concat());
        self.draw();
    }

    /// The agent's job has ended, and all its output has been handled.
    pub fn handle_exit(&mut self, status: u8, now: Moment) {
        let last_words = match &mut self.state {
            State::Exiting { is_wanted, .. } => {
                let asleep = Asleep::new(Notice::None, *is_wanted);
                return self.fall_asleep(asleep);
            }
            State::Starting { gate, .. } => {
                gate.deferred.drain(..).for_each(|event| self.queue.push(&event.token, now));
                let was_told_to = gate.delivery.has_submitted() && status == 0;
                (!was_told_to).then(|| gate.output.last_words())
            }
            State::Relaying { passage, .. } => {
                let is_early = now.since(passage.opened_at) < self.record.options.start_timeout();
                let has_failed = status != 0 && is_early && passage.typed.keys == 0;
                has_failed.then(|| format!("It exited with status {status}."))
            }
            State::Asleep(_) | State::Ended(_) => return,
        };
        match last_words.filter(|_| self.system.lock(Some(&self.record.id)).is_ok()) {
            Some(words) => self.fail(words),
            None => self.end(Ending::Quit(status)),
        }
    }

    pub fn handle_welcome(&mut self) {
        self.welcome_by = None;
    }

    pub fn handle_wake(&mut self) {
        match &mut self.state {
            State::Asleep(Asleep { is_wanted, .. }) | State::Exiting { is_wanted, .. } => {
                *is_wanted = true
            }
            State::Starting { .. } | State::Relaying { .. } | State::Ended(_) => {}
        }
    }

    pub fn handle_dismiss(&mut self) {
        if matches!(self.state, State::Asleep(_)) {
            self.state = State::Ended(Ending::Dismissed);
        }
    }

    /// The running agent has a new record, as after `/clear`.
    pub fn handle_assign(&mut self, id: &RecordId) {
        if matches!(self.state, State::Relaying { .. })
            && let Some(record) = self.system.read_record(id)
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
        check_age: Duration,
        now: Moment,
    ) -> Result<(), StopError> {
        let State::Relaying { leader, passage } = &self.state else {
            return Err(StopError::Interrupted);
        };
        let leader = *leader;
        if check_age > CHECK_LIFE
            || !passage.was_quiet_at(now - check_age)
            || self.scanner.deadline().is_some_and(|deadline| deadline > now)
            || self.system.has_unread_input()
        {
            return Err(StopError::Interrupted);
        }
        let record = self.system.read_record(id).filter(|record| record.rest.is_some());
        let record = record.ok_or_else(|| StopError::Failed("its record cannot be read".into()))?;
        self.system.lock(Some(id)).map_err(StopError::Failed)?;
        self.system.terminate(agent).map_err(StopError::Failed)?;
        let give_up_at = now + record.options.exit_hold();
        self.state =
            State::Exiting { leader, output: Box::default(), give_up_at, is_wanted: false };
        self.scanner = Scanner::default();
        self.adopt(record);
        Ok(())
    }

    /// Does what is due, saves the held input, and tells the daemon. Call it after any `handle_`.
    pub fn tick(&mut self, now: Moment) {
        if !matches!(self.state, State::Relaying { .. }) {
            let cut_short = self.scanner.expire(now);
            self.hold(Vec::from_iter(cut_short), now);
        }
        self.welcome_by.take_if(|by| *by <= now);
        match &mut self.state {
            State::Asleep(asleep) => {
                let notice = asleep.notice.clone();
                let is_due = asleep.is_due(&mut self.queue, now);
                let is_answered = asleep.notice != notice;
                if is_due && self.welcome_by.is_none() && self.scanner.deadline().is_none() {
                    self.wake(now);
                } else if is_answered {
                    self.draw();
                }
            }
            State::Starting { gate, .. } if gate.next_read() <= now => {
                let screen = gate.output.has_drawn().then(|| self.system.read_screen(&self.record));
                gate.observe(screen.flatten(), now);
                self.deliver(now);
            }
            State::Relaying { passage, .. } if passage.deadline().is_some_and(|at| at <= now) => {
                let screen = self.system.read_screen(&self.record).unwrap_or_default();
                if passage.must_repeat_enter(&screen, now) && !self.system.has_unread_input() {
                    self.system.write_agent(b"\r");
                }
            }
            State::Exiting { leader, give_up_at, .. } if *give_up_at <= now => {
                self.state = State::Relaying {
                    leader: *leader,
                    passage: Passage::new(String::new(), true, now),
                };
                self.queue.keep_all();
            }
            _ => {}
        }
        // Input that cannot be saved is still delivered, and the next tick tries again.
        let _ = self.save();
        self.send_report();
    }

    /// Lets all input pass from now on, whatever state a fault has left the rest in.
    pub fn recover(&mut self, leader: ProcessId, now: Moment) {
        self.scanner = Scanner::default();
        self.state = State::Relaying { leader, passage: Passage::new(String::new(), true, now) };
        self.queue.keep_all();
    }

    /// Draws the sleeper, or the held input over an agent that has drawn nothing yet.
    pub fn draw(&mut self) {
        let page = match &self.state {
            State::Asleep(asleep) => Page::asleep(&self.record, &asleep.notice, &self.queue),
            State::Starting { gate, .. }
                if !gate.output.has_drawn() && gate.output.can_interject() =>
            {
                self.system
                    .write_terminal(draw::erase_overlay(gate.output.background()).as_bytes());
                Page::starting(&self.record, &self.queue)
            }
            _ => return,
        };
        self.system.draw(&page, &self.record.id);
    }

    fn hold(&mut self, events: Vec<Event>, now: Moment) {
        let is_news =
            events.iter().any(|event| matches!(event.token, Token::Key(_) | Token::Paste(_)));
        events.into_iter().for_each(|event| self.route(&event, now));
        if is_news {
            // A daemon that crashed as it typed the sleeper's line may have typed it twice.
            let own_line = format!("/{}", self.record.id);
            let prompts = &mut self.queue.mail.waiting.prompts;
            prompts.retain(|prompt| !(prompt.ends_with(&own_line) && prompt.contains(" sleeper ")));
            self.draw();
        }
    }

    fn route(&mut self, event: &Event, now: Moment) {
        match (&mut self.state, &event.token) {
            (State::Ended(_), token) => self.queue.push(token, now),
            (State::Relaying { passage, .. }, token) => {
                passage.note_input(token, now);
                self.system.write_agent(&event.bytes);
            }
            (State::Starting { gate, .. }, token) => match gate.route(event, &self.queue, now) {
                Route::Agent => self.system.write_agent(&event.bytes),
                Route::Queue => self.queue.push(token, now),
                Route::Nowhere => {}
            },
            (_, Token::Focus(true)) => self.system.send(ToDaemon::Focus { missed: false }),
            (_, Token::Focus(false)) => self.system.send(ToDaemon::Blur),
            (State::Exiting { .. }, Token::Reply) => self.system.write_agent(&event.bytes),
            (_, Token::Reply | Token::Gesture) => {}
            (State::Exiting { is_wanted, .. }, token) => {
                *is_wanted = true;
                self.queue.push(token, now);
            }
            (State::Asleep(_), Token::Key(Key::Interrupt)) if !self.queue.has_line() => {
                self.end(Ending::Left);
            }
            (State::Asleep(asleep), token) => {
                asleep.hear(token, &mut self.queue, self.record.options.relay, now);
            }
        }
    }

    fn wake(&mut self, now: Moment) {
        let State::Asleep(asleep) = &self.state else { return };
        let has_consent = asleep.has_consent;
        let _ = self.save();
        if let Some(record) = self.system.read_record(&self.record.id) {
            self.record = record;
        }
        let doubt = self.system.doubt(&self.record).filter(|_| !has_consent);
        if let Some(doubt) = doubt {
            return self.decline(Notice::Asking(doubt));
        }
        if let Err(why) = self.system.prepare(&self.record) {
            return self.decline(Notice::Declined(why));
        }
        self.system.crash_point("before-note");
        if !self.record.options.relay {
            return self.exec(has_consent);
        }
        self.system.crash_point("before-exec");
        match self.system.spawn(&self.record) {
            Ok(leader) => {
                let gate = Gate::new(self.record.options.start_timeout(), &self.queue, now);
                self.state = State::Starting { leader, gate: Box::new(gate) };
                self.draw();
            }
            Err(why) => self.fail(why),
        }
    }

    /// Leaves the input to the daemon, which finds it in the note.
    fn exec(&mut self, has_consent: bool) {
        self.state = State::Ended(Ending::Exec);
        let is_new = self.queue.snapshot() != self.record.mail;
        if let Err(error) = self.save()
            && is_new
            && !has_consent
        {
            self.decline(Notice::Asking(format!(
                "Your input cannot be saved ({error}), so copy it first."
            )));
        }
    }

    fn decline(&mut self, notice: Notice) {
        let why = match &notice {
            Notice::Asking(doubt) => format!("it is asking in its pane. {doubt}"),
            Notice::Declined(why) | Notice::Failed(why) => why.clone(),
            Notice::None => String::new(),
        };
        self.system.send(ToDaemon::Declined { why });
        self.state = State::Asleep(Asleep::new(notice, false));
        self.draw();
    }

    fn deliver(&mut self, now: Moment) {
        while let State::Starting { leader, gate } = &mut self.state {
            let was_idle = gate.delivery.is_idle();
            match gate.step(&mut self.queue, now) {
                Step::Wait if was_idle && !gate.delivery.is_idle() => {
                    // Saved as in flight first, so that a crash cannot make it go twice.
                    let _ = self.save();
                    self.system.crash_point("before-deliver");
                }
                Step::Wait => return,
                Step::Write(enter) if enter == "\r" => {
                    if !self.system.has_unread_input() {
                        self.system.write_agent(enter.as_bytes());
                    }
                    return self.system.crash_point("after-deliver");
                }
                Step::Write(text) => return self.system.write_agent(text.as_bytes()),
                Step::Open(trouble) => {
                    if !gate.output.has_drawn() {
                        self.system.write_terminal(
                            draw::erase_overlay(gate.output.background()).as_bytes(),
                        );
                    }
                    if !gate.output.takes_pastes() {
                        self.system.write_terminal(PASTE_OFF.as_bytes());
                    }
                    let deferred = mem::take(&mut gate.deferred);
                    let passage = Passage::new(
                        mem::take(&mut gate.draft),
                        gate.delivery.has_submitted(),
                        now,
                    );
                    self.state = State::Relaying { leader: *leader, passage };
                    deferred.iter().for_each(|event| self.route(event, now));
                    self.system.write_agent(self.scanner.pending());
                    let _ = self.system.lock(None);
                    if let Some(why) = trouble {
                        self.system.send(ToDaemon::Kept { why: why.to_string() });
                    }
                }
            }
        }
    }

    fn fail(&mut self, last_words: String) {
        self.failures += 1;
        self.queue.mail.keep_in_flight();
        self.fall_asleep(Asleep::new(Notice::Failed(last_words), false));
    }

    fn fall_asleep(&mut self, asleep: Asleep) {
        let stays_asleep = !asleep.is_wanted;
        self.state = State::Asleep(asleep);
        let _ = self.save();
        self.system.take_terminal(&self.record, stays_asleep);
        self.draw();
    }

    fn end(&mut self, ending: Ending) {
        self.state = State::Ended(ending);
        let _ = self.save();
    }

    fn adopt(&mut self, record: Record) {
        self.queue = Queue::new(record.mail.clone(), false);
        self.record = record;
        if let Some(note) = &mut self.note {
            // No note that is written has this stage, so the next save goes ahead.
            note.stage = Stage::HandingOver;
        }
    }

    /// Writes the note, if it is out of date.
    fn save(&mut self) -> Result<(), String> {
        let stage = match (self.ending(), self.leader()) {
            (Some(Ending::Exec), _) => Stage::Launched,
            (Some(Ending::Left), _) => Stage::Left,
            (Some(Ending::Quit(_)), _) => Stage::Quit,
            (_, Some(leader)) => Stage::Relaying { leader },
            _ => Stage::Holding,
        };
        let (mail, last) = (self.queue.snapshot(), self.note.as_ref());
        if last.is_some_and(|last| last.stage == stage && last.mail() == mail) {
            return Ok(());
        }
        // With no input in this note or the last, the disk stays off the path of a wake.
        let sync = !mail.is_empty() || last.is_none_or(|last| !last.mail().is_empty());
        let note = Note::whole(self.process, last.map_or(1, |last| last.serial + 1), stage, mail);
        self.system.save_note(&self.record.id, &note, sync)?;
        self.note = Some(note);
        Ok(())
    }

    fn send_report(&mut self) {
        let state = match &self.state {
            State::Asleep(Asleep { notice: Notice::Failed(error), .. }) if self.failures > 0 => {
                SleeperState::Failed { error: error.clone(), attempt: self.failures }
            }
            State::Asleep(_) => SleeperState::Asleep,
            State::Starting { leader, gate } => SleeperState::Starting {
                leader: *leader,
                reason: gate.delivery.reason().to_owned(),
            },
            State::Relaying { leader, .. } => SleeperState::Relaying { leader: *leader },
            State::Exiting { leader, .. } => SleeperState::Exiting { leader: *leader },
            State::Ended(_) => return,
        };
        let typed = match &self.state {
            State::Relaying { passage, .. } => passage.typed,
            _ => Typed::default(),
        };
        let report = Report { record: self.record.id.clone(), state, typed };
        if self.report.as_ref() != Some(&report) {
            self.report = Some(report.clone());
            self.system.send(ToDaemon::Report(report));
        }
    }
}
