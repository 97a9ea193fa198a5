//! How the sleeper moves from one state to the next.

use std::mem;

use hibernate_protocol::Moment;

use super::asleep::{self, Asleep};
use super::gate::{Gate, Route, Step};
use super::state::State;
use super::{Ending, Notice, Page, Sleeper, SleeperIo};
use crate::input::delivery::Undeliverable;
use crate::input::{Event, Key, Queue, Token};
use crate::link::ToDaemon;
use crate::record::Record;

impl<Io: SleeperIo> Sleeper<Io> {
    pub(super) fn scan(&mut self, bytes: &[u8], now: Moment) -> Vec<Event> {
        let events = self.scanner.feed(bytes, now);
        for event in &events {
            if let Token::Focus(has_focus) = event.token {
                self.has_focus = has_focus;
            }
        }
        events
    }

    pub(super) fn hold(&mut self, events: &[Event], now: Moment) {
        events.iter().for_each(|event| self.route(event, now));
        if events.iter().any(|event| matches!(event.token, Token::Key(_) | Token::Paste(_))) {
            // A daemon that crashed as it typed the sleeper's line may have typed it twice.
            let Some(record) = &self.record else { return };
            let own_line = format!("/{}", record.id);
            let prompts = &mut self.queue.input.waiting.prompts;
            prompts.retain(|prompt| !(prompt.ends_with(&own_line) && prompt.contains(" sleeper ")));
            self.draw();
        }
    }

    fn route(&mut self, event: &Event, now: Moment) {
        let can_hold = self.options().relay;
        match (&mut self.state, &event.token) {
            (State::Ended(_), token) => self.queue.push(token, now),
            (State::Relaying { .. }, token) => {
                self.io.write_agent(&event.bytes);
                self.note_passed(token, true, now);
            }
            (State::Starting { gate, .. }, token) => match gate.route(event, &self.queue, now) {
                Route::Agent => self.io.write_agent(&event.bytes),
                Route::Queue => self.queue.push(token, now),
                Route::Nowhere => {}
            },
            (_, Token::Focus(true)) => self.io.send(ToDaemon::Focus { missed: false }),
            (_, Token::Focus(false)) => self.io.send(ToDaemon::Blur),
            (State::Exiting { .. }, Token::Reply) => self.io.write_agent(&event.bytes),
            (_, Token::Reply | Token::Gesture) => {}
            (State::Exiting { is_wanted, .. }, token) => {
                *is_wanted = true;
                self.queue.push(token, now);
            }
            (State::Asleep(_), Token::Key(Key::Interrupt)) if !self.queue.has_line() => {
                self.end(Ending::Left)
            }
            (State::Asleep(asleep), token) => asleep.push(token, &mut self.queue, can_hold, now),
        }
    }

    /// Accounts for input that has reached the agent. After a first Enter that it may have dropped,
    /// the gate closes again until that is confirmed, if nothing has passed behind it.
    pub(super) fn note_passed(&mut self, token: &Token, is_last: bool, now: Moment) {
        let timeout = self.options().start_timeout();
        let State::Relaying { leader, passage } = &mut self.state else { return };
        if let Some(line) = passage.note_input(token, now).filter(|_| is_last) {
            let gate = Gate::after_enter(timeout, now);
            self.state = State::Starting { leader: *leader, gate: Box::new(gate) };
            self.queue.input.in_flight = Some(line);
        }
    }

    pub(super) fn wake(&mut self, now: Moment) {
        let State::Asleep(Asleep { has_consent, .. }) = self.state else { return };
        let _ = self.save();
        let Some(record) = &mut self.record else { return };
        if let Some(newer) = self.io.read_record(&record.id) {
            *record = newer;
        }
        if let Err(notice) = asleep::check(&mut self.io, record, has_consent) {
            return self.decline(notice);
        }
        self.io.crash_point("before-note");
        if !record.options.relay {
            return self.exec(has_consent);
        }
        self.io.crash_point("before-exec");
        match self.io.spawn(record) {
            Ok(leader) => {
                let gate = Gate::new(record.options.start_timeout(), &self.queue, now);
                self.state = State::Starting { leader, gate: Box::new(gate) };
                self.draw();
            }
            Err(why) => self.fail(why),
        }
    }

    /// Leaves the input to the daemon, which finds it in the report.
    fn exec(&mut self, has_consent: bool) {
        self.state = State::Ended(Ending::Exec);
        let is_saved = self.record.as_ref().is_some_and(|it| it.input == self.queue.snapshot());
        let would_lose_input = !is_saved && !has_consent;
        if let Err(error) = self.save()
            && would_lose_input
        {
            self.decline(Notice::Asking(format!(
                "Your input cannot be saved ({error}), so copy it first."
            )));
        }
    }

    fn decline(&mut self, notice: Notice) {
        self.io.send(ToDaemon::Declined { why: notice.to_string() });
        self.state = State::Asleep(Asleep::new(notice, false));
        self.draw();
    }

    pub(super) fn deliver(&mut self, now: Moment) {
        while let State::Starting { leader, gate } = &mut self.state {
            match gate.step(&mut self.queue, now) {
                Step::Wait => return,
                // Saved as in flight first, so that a crash cannot make it go twice.
                Step::Save => self.save_in_flight(),
                Step::Write(text) => return self.io.write_agent(text.as_bytes()),
                // Behind unread input it could land anywhere. It is pressed again later.
                Step::Enter if self.io.has_unread_input() => return,
                Step::Enter => {
                    self.io.write_agent(b"\r");
                    return self.io.crash_point("after-deliver");
                }
                Step::Open(trouble) => {
                    if gate.output.takes_overlay() {
                        self.io.draw(Page::NoOverlay { background: gate.output.background() });
                    }
                    // If the agent asks for no focus reports, none would take this back.
                    self.has_focus &= gate.output.takes_focus_reports();
                    let deferred = mem::take(&mut gate.deferred);
                    let open = State::Relaying { leader: *leader, passage: gate.passage(now) };
                    self.drop_brackets();
                    self.state = open;
                    deferred.iter().for_each(|event| self.route(event, now));
                    if matches!(self.state, State::Relaying { .. }) {
                        self.io.write_agent(self.scanner.pending());
                    }
                    let _ = self.io.lock(None);
                    trouble
                        .into_iter()
                        .for_each(|why| self.io.send(ToDaemon::Kept { why: why.to_string() }));
                    return;
                }
            }
        }
    }

    /// With a full disk, input still goes to the agent, unless the disk lists it as yet to be sent.
    fn save_in_flight(&mut self) {
        let would_repeat = self.save().is_err() && self.reporter.lists_prompts;
        if let (State::Starting { gate, .. }, true) = (&mut self.state, would_repeat) {
            gate.trouble = Some(Undeliverable::NotSaved);
        }
        self.io.crash_point("before-deliver");
    }

    pub(super) fn fail(&mut self, last_words: String) {
        self.failures += 1;
        self.queue.input.keep_in_flight();
        self.fall_asleep(Asleep::new(Notice::Failed(last_words), false));
    }

    pub(super) fn fall_asleep(&mut self, asleep: Asleep) {
        let stays_asleep = !asleep.is_wanted;
        self.state = State::Asleep(asleep);
        let _ = self.save();
        if let Some(record) = &self.record {
            self.io.take_terminal(record, stays_asleep);
        }
        self.draw();
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.state = State::Ended(ending);
        let _ = self.save();
    }

    pub(super) fn adopt(&mut self, record: Record) {
        self.queue = Queue::new(record.input.clone(), false);
        self.record = Some(record);
        self.reporter.invalidate();
    }

    pub(super) fn save(&mut self) -> Result<(), String> {
        let input = self.input();
        let Some(record) = &self.record else { return Ok(()) };
        self.reporter.save(&mut self.io, &record.id, self.state.stage(), input)
    }
}
