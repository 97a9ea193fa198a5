//! The sleeper's moves from one state to the next.

use std::mem;

use hibernate_protocol::Moment;
use hibernate_terminal::modes::{FOCUS_REPORTS, set_title};
use hibernate_terminal::{Event, Key, Pen, Token};

use super::asleep::{self, Asleep};
use super::entered::Account;
use super::gate::{Gate, Step};
use super::relayed_input::RelayedInput;
use super::state::State;
use super::{Ending, Notice, Sleeper, SleeperIo};
use crate::input::delivery::Undeliverable;
use crate::input::{Doubt, Queue};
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
        for event in events {
            self.route(event, now);
        }
        if events.iter().any(|event| event.token.is_input()) {
            // A daemon that crashed as it typed the sleeper's line may have typed it twice.
            let Some(record) = &self.record else { return };
            let own_line = format!("/{}", record.id);
            let is_own = |line: &str| line.ends_with(&own_line) && line.contains(" sleeper ");
            self.queue.input.waiting.drop_lines(is_own);
            self.draw();
        }
    }

    fn route(&mut self, event: &Event, now: Moment) {
        if let State::Relaying { leader, relayed } = &mut self.state
            && let Some(gate) = relayed.close_at(&event.token, now)
        {
            self.state = State::Starting { leader: *leader, gate };
            self.io.write_terminal(self.state.borrowed_modes(true).as_bytes());
        }
        let can_hold = self.options().relay;
        match (&mut self.state, &event.token) {
            (State::Ended(_), _) => self.queue.push(event, now),
            (State::Relaying { relayed, .. }, token) => {
                relayed.note_input(token, self.io.clock(), now);
                self.account.note(token, self.io.clock(), now);
                self.io.write_agent(&event.bytes);
            }
            (State::Starting { gate, .. }, token) => {
                match gate.route(event, &mut self.queue, now) {
                    Some(bytes) => self.io.write_agent(&bytes),
                    None => self.account.note(token, self.io.clock(), now),
                }
            }
            (State::Asleep(asleep), Token::Focus(true)) => {
                asleep.unread = None;
                self.io.send(ToDaemon::Focus { missed: false });
            }
            (_, Token::Focus(true)) => self.io.send(ToDaemon::Focus { missed: false }),
            (_, Token::Focus(false)) => self.io.send(ToDaemon::Blur),
            (State::Exiting { .. }, Token::Reply) => self.io.write_agent(&event.bytes),
            (_, Token::Reply | Token::Mouse(_) | Token::Gesture) => {}
            (State::Exiting { is_wanted, .. }, _) => {
                *is_wanted = true;
                self.queue.push(event, now);
            }
            (State::Asleep(_), Token::Key(Key::INTERRUPT)) if !self.queue.has_line() => {
                self.end(Ending::Left)
            }
            (State::Asleep(asleep), _) => asleep.push(event, &mut self.queue, can_hold, now),
        }
    }

    /// Shows the gate, closed or on guard, the agent's screen and terminal.
    pub(super) fn look(&mut self, now: Moment) {
        let (Some(gate), Some(record)) = (self.state.gate_mut(), &self.record) else { return };
        let sight = if gate.output.has_drawn() { self.io.look(record) } else { None };
        gate.observe(sight, now);
        gate.note_secret(self.io.reads_secret(), &mut self.queue);
        if self.io.has_unread_input() {
            gate.delivery.watch.disturb(now);
        }
    }

    /// Takes the banner away, once the person has gone on.
    pub(super) fn dismiss_banner(&mut self, events: &[Event]) {
        if events.iter().any(|event| event.token.is_input()) {
            self.dismiss_lost_turn();
        }
        if events.iter().any(|event| matches!(event.token, Token::Key(Key::ENTER | Key::INTERRUPT)))
        {
            self.set_banner(None, Pen::default());
        }
    }

    pub(super) fn wake(&mut self, now: Moment) {
        let State::Asleep(Asleep { has_consent, .. }) = self.state else { return };
        let _ = self.save();
        let Some(record) = &mut self.record else { return };
        if let Some(newer) = self.io.read_record(&record.id) {
            *record = newer;
        }
        self.marks.losses = match asleep::check(&mut self.io, record, has_consent) {
            Ok(losses) => losses,
            Err(notice) => return self.decline(notice),
        };
        self.io.crash_point("before-note");
        if !record.options.relay {
            return self.exec(has_consent);
        }
        self.io.crash_point("before-exec");
        match self.io.spawn(record) {
            Ok(leader) => {
                let mut gate = Gate::new(record, &self.queue, now);
                gate.has_work_title = self.io.work_sign(record).title.is_some();
                if mem::take(&mut self.is_cursor_lost) {
                    gate.delivery.doubt(Doubt::Editor);
                }
                self.state = State::Starting { leader, gate: Box::new(gate) };
                self.account = Account::of(&self.queue.input.waiting, self.io.clock());
                self.marks.has_notified = false;
                self.io.write_terminal(self.state.borrowed_modes(true).as_bytes());
                self.write_title();
                self.draw();
            }
            Err(why) => self.fail(why),
        }
    }

    /// Leaves the input to the daemon, which finds it in the report.
    fn exec(&mut self, has_consent: bool) {
        self.state = State::Ended(Ending::Exec);
        self.queue.drop_blanks();
        let had_entered = self.queue.input.waiting.has_entered();
        self.queue.input.waiting.flatten();
        if let Some(record) = &self.record
            && had_entered
            && !self.queue.input.waiting.has_entered()
        {
            self.io.notify(&format!("{record}: {}", Undeliverable::Unsure(Doubt::Key).notice()));
        }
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
        while let State::Starting { gate, .. } = &mut self.state {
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
                Step::Open(trouble) => return self.open(trouble, now),
            }
        }
    }

    fn open(&mut self, trouble: Option<Undeliverable>, now: Moment) {
        self.erase_overlay();
        let is_kept = trouble.is_some_and(|why| !matches!(why, Undeliverable::Unsure(_)));
        match self.state.output().filter(|_| is_kept && self.marks.shows_work) {
            Some(output) => {
                self.marks.lost_turn = Some(set_title(output.title().unwrap_or_default()));
                self.io.write_terminal(self.state.borrowed_modes(false).as_bytes());
            }
            None => self.return_modes(),
        }
        let state = mem::replace(&mut self.state, State::Asleep(Asleep::default()));
        let State::Starting { leader, mut gate } = state else { return self.state = state };
        // If the agent asks for no focus reports, none would take this back.
        self.has_focus &= gate.output.modes().is_on(FOCUS_REPORTS);
        let record = self.record.as_ref().filter(|_| self.marks.shows_work);
        let sign = record.and_then(|record| self.io.work_sign(record).line);
        let losses = mem::take(&mut self.marks.losses).join(", ");
        let losses = (!losses.is_empty()).then(|| format!("Did not come back: {losses}"));
        let parts = trouble.map(Undeliverable::notice).into_iter().chain(sign).chain(losses);
        self.set_banner(
            parts.reduce(|why, sign| format!("{why} · {sign}")),
            gate.output.background(),
        );
        let has_submitted = gate.delivery.has_submitted();
        let relayed = RelayedInput::after(&mut gate, now);
        let relayed = if is_kept { relayed } else { relayed.guarded_by(gate) };
        if relayed.guard.is_none() {
            self.io.write_agent(self.scanner.pending());
        }
        self.state = State::Relaying { leader, relayed };
        let _ = self.io.lock(None);
        if let Some(why) = trouble {
            // A prompt that the agent never had cannot be missing from its transcript.
            self.account.entered.prompted_at.take_if(|_| !has_submitted);
            self.io.send(ToDaemon::Kept { why: why.to_string() });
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
        self.marks.lost_turn = None;
        self.marks.banner = None;
        self.marks.redraw_at = None;
        self.write_title();
        self.draw();
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.state = State::Ended(ending);
        let _ = self.save();
    }

    pub(super) fn adopt(&mut self, record: Record) {
        self.queue = Queue::new(record.input.clone());
        self.record = Some(record);
        self.reporter.invalidate();
    }

    pub(super) fn save(&mut self) -> Result<(), String> {
        let input = self.input();
        let Some(record) = &self.record else { return Ok(()) };
        self.reporter.save(&mut self.io, &record.id, self.state.stage(), input)
    }
}
