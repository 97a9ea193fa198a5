//! The life of one record, as a state machine with no I/O and no clock.
//!
//! The caller gathers `Facts`, calls `Life::step`, carries out the `Effect`, and repeats until
//! there is none. Each step starts from the record and the facts, never from the memory of an
//! earlier effect alone, so a daemon that crashed anywhere goes on from what is on disk.
//!
//! ```text
//! Awake -> Stopping -> Asleep -> Waking -> Awake
//!                      |  ^        |
//!                      Left        Failed -> Waking
//!
//! any -> Restoring (herdr restarted), Parked (tab closed), Detached (pane gone or doubtful)
//! ```

mod facts;
pub mod locate;
mod rest;
mod stop;
#[cfg(test)]
mod tests;
mod wake;

use std::time::Duration;

pub use facts::{
    Effect, Facts, Front, HerdrResume, Order, Seen, Sight, Timeouts, Typing, Whereabouts,
};
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal};

use crate::input::delivery::Delivery;
use crate::journal::Kind;
use crate::link::SleeperState;
use crate::record::{Context, Phase, Record, Rest, Stage};

/// A herdr that is stopping ends agents and drops panes, which looks like the person's doing. So
/// neither is believed until herdr has gone on answering for this long.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(2);
const SAVE_RETRY: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Life {
    record: Record,
    disk: Disk,
    progress: Progress,
    /// Someone asked for the agent back.
    wanted: bool,
    /// Why the last request came to nothing.
    setback: Option<Setback>,
    /// The last of the relay's failed attempts that was taken in.
    last_failure: Option<u32>,
    events: Vec<(Kind, String)>,
}

#[derive(Debug, PartialEq)]
enum Disk {
    Synced,
    Behind,
    Failing { error: String, at: Moment },
}

/// How far the current phase has come. A crash loses it, and that must be safe.
#[derive(Debug, Default)]
struct Progress {
    since: Moment,
    /// When this phase's effect was last given.
    acted: Option<Moment>,
    /// Since when the thing that this phase waits out has been so.
    waiting: Option<Moment>,
    /// Since when the pane has been missing.
    missing: Option<Moment>,
    /// `None` in `Stopping` means that an earlier daemon began the stop.
    order: Option<Order>,
    /// The agent exited just now, so whatever is on the shell's line is its leavings.
    just_vacated: bool,
    /// When input first and last came between a check and the signal.
    interrupted: Option<(Moment, Moment)>,
    /// The shell is waiting for the person's answer.
    shell_asks: bool,
    delivery: Option<Delivery>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Setback {
    #[error(transparent)]
    NotStopped(Refusal),
    #[error("{0}")]
    NotWoken(String),
}

impl Life {
    /// Even a record that was read from disk is saved again: the daemon that wrote it may have
    /// died before it synced.
    pub fn new(record: Record, now: Moment) -> Self {
        Self {
            record,
            disk: Disk::Behind,
            progress: Progress { since: now, ..Progress::default() },
            wanted: false,
            setback: None,
            last_failure: None,
            events: Vec::new(),
        }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn since(&self) -> Moment {
        self.progress.since
    }

    pub fn setback(&self) -> Option<&Setback> {
        self.setback.as_ref()
    }

    pub fn is_wanted(&self) -> bool {
        self.wanted
    }

    /// Whether something was asked of it that a step has yet to take up.
    pub fn has_orders(&self) -> bool {
        self.wanted || self.disk == Disk::Behind
    }

    /// Why the record on disk is out of date, if it is.
    pub fn save_error(&self) -> Option<&str> {
        match &self.disk {
            Disk::Failing { error, .. } => Some(error),
            Disk::Synced | Disk::Behind => None,
        }
    }

    /// Whether `other`'s conversation is running and safely recorded here, so that `other`, a
    /// leftover or a double, can go.
    pub fn supersedes(&self, other: &Record, is_alive: impl Fn(ProcessId) -> bool) -> bool {
        let Phase::Awake { leader } = self.record.phase else { return false };
        let same_job = [Phase::Awake { leader }, Phase::Waking { leader }].contains(&other.phase);
        (same_job || !other.phase.has_pane())
            && other.session == self.record.session
            && self.disk == Disk::Synced
            && is_alive(leader)
    }

    /// What happened since the last call, for the journal.
    pub fn take_events(&mut self) -> Vec<(Kind, String)> {
        std::mem::take(&mut self.events)
    }

    /// Changes the record. It is saved at the next step if that made a difference.
    pub fn amend(&mut self, change: impl FnOnce(&mut Record)) {
        let before = self.record.clone();
        change(&mut self.record);
        if self.record != before {
            self.disk = Disk::Behind;
        }
    }

    pub fn saved(&mut self, result: Result<(), String>, now: Moment) {
        self.disk = match result {
            Ok(()) => Disk::Synced,
            Err(error) => Disk::Failing { error, at: now },
        };
    }

    pub fn step(&mut self, facts: &Facts) -> Option<Effect> {
        self.pending_save(facts.now)
            .or_else(|| self.advance(facts))
            .or_else(|| self.pending_save(facts.now))
    }

    /// The next step may signal the agent or type at it, so its facts must be from this instant.
    pub fn needs_fresh_facts(&self, now: Moment, timeouts: Timeouts) -> bool {
        let Progress { acted, delivery, .. } = &self.progress;
        let may_signal = matches!(self.record.phase, Phase::Stopping { .. })
            && acted.map_or(self.may_check_again(now), |at| now.since(at) >= timeouts.exit);
        let may_type = delivery.as_ref().is_some_and(|delivery| !delivery.is_idle());
        self.disk != Disk::Behind && (may_signal || may_type)
    }

    /// How soon to step again if nothing else gives a reason: often at first, then ever less.
    pub fn next_step(&self, now: Moment) -> Option<Duration> {
        let Progress { since, waiting, missing, .. } = self.progress;
        let under_way = match self.record.phase {
            Phase::Stopping { .. } | Phase::Waking { .. } | Phase::Restoring => true,
            _ => self.wanted || waiting.or(missing).is_some(),
        };
        let age = now.since(since.max(waiting.or(missing).unwrap_or_default()));
        // An agent that is starting needs the processor more than we do.
        let starting = matches!(self.record.phase, Phase::Waking { .. })
            && self.record.mail.in_flight.is_none();
        let quickest = Duration::from_millis(if starting { 100 } else { 30 });
        let pace = (age / 50).clamp(quickest, Duration::from_secs(2));
        under_way.then_some(pace).or(self.save_error().map(|_| SAVE_RETRY))
    }

    fn pending_save(&self, now: Moment) -> Option<Effect> {
        match self.disk {
            Disk::Synced => None,
            Disk::Behind => Some(Effect::Save),
            Disk::Failing { at, .. } => (now.since(at) >= SAVE_RETRY).then_some(Effect::Save),
        }
    }

    fn advance(&mut self, facts: &Facts) -> Option<Effect> {
        if self.take_note(facts) {
            return None;
        }
        // A sleeper that still runs may hold input.
        let no_mail = self.record.mail.is_empty() && !facts.note_is_open;
        let expires = match self.record.phase {
            Phase::Detached { expires, .. } => expires.filter(|_| no_mail),
            Phase::Parked { expires } => expires.filter(|_| !facts.note_is_open),
            _ => None,
        };
        if expires.is_some_and(|expires| expires <= facts.clock) {
            return self.end(Kind::Forgotten, "it expired");
        } else if facts.superseded && no_mail {
            return self.end(Kind::Forgotten, "its conversation runs under another record");
        } else if facts.superseded && matches!(self.record.phase, Phase::Waking { .. }) {
            self.detach("its conversation woke in another pane", None, facts.now);
            return None;
        } else if !self.record.phase.has_pane() {
            return None;
        }
        let Whereabouts::Here(sight) = &facts.pane else { return self.lose_pane(facts) };
        self.progress.missing = None;
        if sight.place != self.record.place {
            self.follow(sight, facts);
            return None;
        }
        if !matches!(self.record.phase, Phase::Stopping { .. }) && self.note_failure(sight, facts) {
            return None;
        }
        match self.record.phase {
            Phase::Awake { .. } => self.stay_awake(sight, facts),
            Phase::Stopping { .. } => self.go_on_stopping(sight, facts),
            Phase::Waking { .. } => self.go_on_waking(sight, facts),
            Phase::Restoring => self.go_on_restoring(sight, facts),
            _ => self.rest(sight, facts),
        }
    }

    /// Takes the sleeper's note into the record. Returns whether it was news.
    fn take_note(&mut self, facts: &Facts) -> bool {
        let Some(note) = facts.note.as_ref().filter(|note| !self.record.has_heard(note)) else {
            return false;
        };
        let is_final = match note.stage {
            // The stop is finished first, so that the wake follows it.
            Stage::Launched => !matches!(self.record.phase, Phase::Stopping { .. }),
            // A sleeper that is leaving would still be seen in front, and be taken for a new one.
            Stage::Left => !facts.note_is_open,
            // A note with no serial can be taken only once, so its writer must be done with it.
            _ => note.serial > 0 || !facts.note_is_open,
        };
        if !is_final {
            return false;
        }
        self.amend(|record| {
            record.mail = record.mail_with(Some(note));
            (record.heard, record.heard_serial) = (Some(note.sleeper), note.serial);
        });
        match note.stage {
            _ if !self.record.phase.is_resting() => {}
            Stage::Launched => self.begin_waking(note.sleeper, facts.now),
            Stage::Left => self.leave(facts.now),
            // It was killed, and another takes its place.
            Stage::Holding | Stage::Relaying { .. } if !facts.note_is_open => {
                self.progress = Progress { since: facts.now, ..Progress::default() };
            }
            _ => {}
        }
        true
    }

    /// Whether the note says that the record's agent was started as a relay's child.
    fn is_relayed(&self, facts: &Facts) -> bool {
        let relayed = self.record.phase.process().map(|leader| Stage::Relaying { leader });
        facts.note.as_ref().is_some_and(|note| Some(note.stage) == relayed)
    }

    /// The pane moved, or was handed over to a new server, or was restored with a new shell.
    fn follow(&mut self, sight: &Sight, facts: &Facts) {
        let (was, is) = (&self.record.place, &sight.place);
        let stays_left = self.record.phase == Phase::Left && sight.herdr_resume == HerdrResume::No;
        if was.server != is.server && was.shell != is.shell && !stays_left {
            self.enter(Phase::Restoring, facts.now);
            self.begin_rest(facts);
        }
        self.amend(|record| record.place = sight.place.clone());
    }

    fn lose_pane(&mut self, facts: &Facts) -> Option<Effect> {
        let since = *self.progress.missing.get_or_insert(facts.now);
        if facts.now.since(since) < BENEFIT_OF_DOUBT && !self.is_parking() {
            return None;
        }
        let expiry = facts.clock.checked_add(facts.timeouts.keep_closed_tabs).ok();
        let never_stopped = self.record.rest.is_none() && self.record.mail.is_empty();
        match facts.pane {
            Whereabouts::TabClosed => {
                let (expires, how) = match self.is_parking() {
                    true => (None, "its tab was parked"),
                    false => (expiry, "its tab was closed"),
                };
                self.enter(Phase::Parked { expires }, facts.now);
                self.log(Kind::Parked, how);
            }
            Whereabouts::PaneClosed if never_stopped => {
                return self.end(Kind::Quit, "its pane was closed");
            }
            Whereabouts::PaneClosed => self.detach("its pane was closed", None, facts.now),
            _ => {
                let why = "herdr restarted, and no pane is known to be its own";
                self.detach(why, expiry.filter(|_| never_stopped), facts.now);
            }
        }
        self.begin_rest(facts);
        None
    }

    fn stay_awake(&mut self, sight: &Sight, facts: &Facts) -> Option<Effect> {
        let leader = self.record.phase.process();
        match &sight.front {
            Front::Agent(seen) if Some(seen.leader) == leader => {
                if seen.resumable().is_some() {
                    self.learn(seen);
                } else if seen.refusals.contains(&Refusal::NeverPrompted)
                    || seen.session.as_ref().is_some_and(|now| *now != self.record.session)
                {
                    return self.retire("it moved on to a new conversation", facts);
                } else if seen.is_unrepeatable() && self.record.context == Context::Whole {
                    self.amend(|record| record.context = Context::Unknown);
                }
                None
            }
            Front::Agent(_) => self.retire("another agent took its pane", facts),
            _ if facts.alive => None,
            // A relay that is killed takes its agent with it. Nobody meant to end the conversation.
            _ if self.is_relayed(facts) && !facts.note_is_open => {
                self.enter(Phase::Asleep, facts.now);
                self.begin_rest(facts);
                self.log(Kind::Asleep, "its relay was killed");
                None
            }
            // The relay sent the signal after the stop had been given up on.
            Front::Sleeper if sight.sleeper == Some(SleeperState::Asleep) => {
                self.enter(Phase::Asleep, facts.now);
                self.begin_rest(facts);
                None
            }
            _ if self.has_waited(BENEFIT_OF_DOUBT, facts.now) => self.retire("it exited", facts),
            _ => None,
        }
    }

    /// Ends the record of an agent that we did not stop, unless it holds input to be shown.
    fn retire(&mut self, why: &str, facts: &Facts) -> Option<Effect> {
        if self.record.mail.is_empty() {
            return self.end(Kind::Quit, why);
        }
        self.detach(why, None, facts.now);
        self.begin_rest(facts);
        None
    }

    /// Keeps the launch context current: the session, mode and model change as it is used.
    fn learn(&mut self, seen: &Seen) {
        let Some((session, launch)) = seen.resumable() else { return };
        self.amend(|record| {
            record.session.clone_from(session);
            record.launch.clone_from(launch);
            record.transcript.clone_from(&seen.transcript);
            if record.context == Context::Unknown {
                record.context = Context::Whole;
            }
        });
    }

    fn begin_rest(&mut self, facts: &Facts) {
        self.amend(|record| _ = record.rest.get_or_insert(Rest::since(facts.clock)));
    }

    fn is_parking(&self) -> bool {
        self.record.rest.as_ref().is_some_and(|rest| rest.parking)
    }

    fn has_waited(&mut self, span: Duration, now: Moment) -> bool {
        now.since(*self.progress.waiting.get_or_insert(now)) >= span
    }

    fn enter(&mut self, phase: Phase, now: Moment) {
        self.record.mail.keep_in_flight();
        self.wanted &= matches!(phase, Phase::Stopping { .. } | Phase::Asleep | Phase::Restoring);
        self.progress = Progress { since: now, ..Progress::default() };
        self.record.phase = phase;
        self.disk = Disk::Behind;
    }

    fn detach(&mut self, why: &str, expires: Option<jiff::Timestamp>, now: Moment) {
        self.enter(Phase::Detached { why: why.to_owned(), expires }, now);
        self.log(Kind::Detached, why);
    }

    /// Waits for a disk that takes changes, lest the record come back with the next daemon.
    fn end(&mut self, kind: Kind, why: &str) -> Option<Effect> {
        (self.disk == Disk::Synced).then(|| {
            self.log(kind, why);
            Effect::Remove
        })
    }

    fn log(&mut self, kind: Kind, detail: impl ToString) {
        self.events.push((kind, detail.to_string()));
    }
}
