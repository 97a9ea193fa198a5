//! The life of one record, as a state machine.
//!
//! The caller gathers `Facts`, calls `Lifecycle::step`, carries out the `Effect`, and repeats until
//! there is none. Each step starts from the record and the facts. A phase's progress is only in
//! memory, and a daemon that lost it in a crash goes on safely from what is on disk.
//!
//! ```text
//! Awake -> Stopping -> Asleep -> Waking -> Awake
//!                      |  ^        |
//!                      Left        Failed -> Waking
//!
//! any -> Restoring (herdr restarted), Parked (tab closed), Detached (pane gone or doubtful)
//! ```

mod asleep;
mod awake;
mod entry;
mod restart;
mod step;
mod stop;
mod wake;

use std::mem;
use std::time::Duration;

use asleep::Asleep;
use awake::{Awake, BENEFIT_OF_DOUBT};
pub use entry::LastFailure;
use entry::{DiskState, Entry, Next, SAVE_RETRY, Stopwatch};
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal, text};
use jiff::Timestamp;
use restart::Restoring;
pub use step::{Effect, Facts, HerdrResume, Holder, LineCheck, PaneFacts, Typing};
use stop::Stopping;
use wake::Waking;

use crate::config::Host;
use crate::facts::{AgentFacts, Foreground, StopCause};
use crate::link::StopError;
use crate::ports::LogKind;
use crate::record::{Observed, Phase, Place, Record, SavedTab, SleepInfo, SleeperOptions, Stage};
use crate::safety::{self, CRON_LEAD};
use crate::snapshot::Missing;

pub struct Lifecycle {
    entry: Entry,
    /// When the phase began.
    since: Moment,
    progress: Progress,
    /// The time for which the pane has been missing.
    missing: Stopwatch,
    /// The last of its relay's failed resumes that was taken in.
    failed_attempt: Option<u32>,
}

/// How far the record's phase has come.
enum Progress {
    Awake(Awake),
    Stopping(Stopping),
    /// `Asleep`, `Left` and `Failed`.
    Asleep(Asleep),
    Waking(Box<Waking>),
    Restoring(Restoring),
    /// `Detached` and `Parked`.
    Paneless,
}

impl Progress {
    fn begin(phase: &Phase) -> Self {
        match *phase {
            Phase::Awake { leader } => Self::Awake(Awake::new(leader)),
            Phase::Stopping { leader, agent, .. } => Self::Stopping(Stopping::new(leader, agent)),
            Phase::Asleep | Phase::Left | Phase::Failed { .. } => Self::Asleep(Asleep::default()),
            Phase::Waking { leader } => Self::Waking(Box::new(Waking::new(leader))),
            Phase::Restoring => Self::Restoring(Restoring::default()),
            Phase::Detached { .. } | Phase::Parked { .. } => Self::Paneless,
        }
    }
}

/// What can be read.
impl Lifecycle {
    pub fn new(record: Record, now: Moment) -> Self {
        let progress = Progress::begin(&record.phase);
        Self {
            entry: Entry::new(record),
            since: now,
            progress,
            missing: Stopwatch::default(),
            failed_attempt: None,
        }
    }

    pub fn record(&self) -> &Record {
        &self.entry.record
    }

    pub fn since(&self) -> Moment {
        self.since
    }

    pub fn last_failure(&self) -> Option<&LastFailure> {
        self.entry.last_failure.as_ref()
    }

    pub fn is_wanted(&self) -> bool {
        self.entry.is_wanted
    }

    pub fn is_restored(&self) -> bool {
        self.entry.is_restored
    }

    /// Whether something was asked of it that a step has yet to take up.
    pub fn has_orders(&self) -> bool {
        self.entry.is_wanted || self.entry.disk == DiskState::Behind
    }

    pub fn is_saved(&self) -> bool {
        self.entry.disk == DiskState::Synced
    }

    /// Why the record on disk is out of date, if it is.
    pub fn save_error(&self) -> Option<&str> {
        self.entry.save_error()
    }

    /// What the phase is waiting for, where the person may want to know.
    pub fn waiting_for(&self) -> Option<&'static str> {
        match &self.progress {
            Progress::Asleep(asleep) => asleep.waiting_for(),
            Progress::Waking(waking) => Some(waking.waiting_for()),
            _ => None,
        }
    }

    /// The job in which this record's conversation runs, if `other`, a leftover or a double, can go
    /// for as long as that job is alive.
    pub fn supersedes(&self, other: &Record) -> Option<ProcessId> {
        let Phase::Awake { leader } = self.record().phase else { return None };
        let is_same_job =
            [Phase::Awake { leader }, Phase::Waking { leader }].contains(&other.phase);
        let is_leftover = is_same_job || !other.phase.has_pane();
        (is_leftover && other.session == self.record().session && self.is_saved()).then_some(leader)
    }

    /// Whether the next step may signal the agent or type at it, and so needs facts of this instant.
    pub fn needs_fresh_facts(&self, now: Moment, host: &Host) -> bool {
        let may_act = match &self.progress {
            Progress::Stopping(stopping) => stopping.may_signal(now, host),
            Progress::Waking(waking) => waking.is_delivering(),
            _ => false,
        };
        may_act && self.entry.disk != DiskState::Behind
    }

    /// How soon to step again if nothing else gives a reason: often at first, then ever less.
    pub fn next_step(&self, now: Moment, clock: Timestamp) -> Option<Duration> {
        let waiting_since = match &self.progress {
            Progress::Awake(awake) => awake.exited.started_at(),
            Progress::Asleep(asleep) => {
                asleep.vacant.started_at().or(self.is_wanted().then_some(self.since))
            }
            Progress::Stopping(_) | Progress::Waking(_) | Progress::Restoring(_) => {
                Some(self.since)
            }
            Progress::Paneless => None,
        };
        // An agent that is starting needs the processor more than we do.
        let is_starting =
            matches!(&self.progress, Progress::Waking(waking) if !waking.is_delivering());
        let quickest = Duration::from_millis(if is_starting { 100 } else { 30 });
        let pace = |since| (now.since(since) / 50).clamp(quickest, Duration::from_secs(2));
        let poll = self.missing.started_at().or(waiting_since).map(pace);
        [poll, self.save_error().map(|_| SAVE_RETRY), self.until_cron(clock)]
            .into_iter()
            .flatten()
            .min()
    }

    /// How long until a sleeping agent must be started, as its own cron fires only while it runs.
    fn until_cron(&self, clock: Timestamp) -> Option<Duration> {
        let due = self.record().sleep.as_ref()?.cron?;
        let is_untried = self.record().phase == Phase::Asleep
            && !self.is_wanted()
            && self.last_failure().is_none();
        is_untried.then(|| {
            Duration::try_from(clock.duration_until(due))
                .unwrap_or_default()
                .saturating_sub(CRON_LEAD)
        })
    }
}

/// What can be asked of it, and told to it.
impl Lifecycle {
    /// Begins a stop. Nothing is signalled until the record is synced and the agent inspected again.
    pub fn stop(
        &mut self,
        cause: StopCause,
        agent: &AgentFacts,
        sleep: SleepInfo,
        now: Moment,
    ) -> Result<(), Refusal> {
        if self.record().phase != (Phase::Awake { leader: agent.inspection.leader }) {
            return Err(Refusal::Unknown("it has not finished starting".into()));
        }
        safety::may_stop(agent, cause)?;
        agent
            .restartable()
            .ok_or_else(|| Refusal::Unknown("how to resume it could not be told".into()))?;
        self.entry.learn(agent);
        self.entry.record.sleep = Some(sleep);
        self.entry.record.input.waiting.unsent = agent.inspection.draft.clone().unwrap_or_default();
        self.enter(stop::phase(agent), Some(cause), now);
        Ok(())
    }

    /// Asks for the agent back, as soon as that can be.
    pub fn wake(&mut self) {
        if let (Progress::Asleep(asleep), false) = (&mut self.progress, self.entry.is_wanted) {
            asleep.vacant.reset();
        }
        self.entry.is_wanted = matches!(
            self.progress,
            Progress::Asleep(_) | Progress::Stopping(_) | Progress::Restoring(_)
        );
        self.entry.last_failure = None;
    }

    /// Takes in that the sleeper was told to wake, and has a reason not to.
    pub fn declined(&mut self, why: String) {
        self.entry.decline(why);
    }

    /// Gives a parked or detached record a new pane.
    pub fn rehome(&mut self, place: Place, now: Moment) {
        self.entry.record.place = place;
        self.set_parking(false);
        self.entry.is_restored = true;
        self.entry.log(LogKind::Restored, "in a new tab");
        self.enter(Phase::Asleep, None, now);
    }

    pub fn set_tags(&mut self, tags: &crate::tags::Tags) {
        self.entry.set(|record| &mut record.tags, tags);
    }

    pub fn set_parking(&mut self, parking: bool) {
        let sleep = self.record().sleep.clone().map(|sleep| SleepInfo { parking, ..sleep });
        self.entry.set(|record| &mut record.sleep, &sleep);
    }

    pub fn mark_read(&mut self) {
        let sleep = self.record().sleep.clone().map(|sleep| SleepInfo { unread: false, ..sleep });
        self.entry.set(|record| &mut record.sleep, &sleep);
    }

    /// Keeps up the parts of the record that no phase decides.
    pub fn describe(
        &mut self,
        name: Option<String>,
        tab: Option<&SavedTab>,
        options: SleeperOptions,
    ) {
        self.entry.set(|record| &mut record.name, &name);
        self.entry.set(|record| &mut record.options, &options);
        if tab.is_some() && tab != self.record().tab.as_ref() {
            self.entry.set(|record| &mut record.tab, &tab.cloned());
        }
    }

    /// Keeps what is seen of the running agent. Its memory alone is no reason for a write.
    pub fn observe(&mut self, mut observed: Observed) {
        let known = self.record().observed.memory;
        if observed.memory.abs_diff(known) <= known / 4 {
            observed.memory = known;
        }
        self.entry.set(|record| &mut record.observed, &observed);
    }

    pub fn mark_unsaved(&mut self) {
        self.entry.disk = DiskState::Behind;
    }

    pub fn announced(&mut self) {
        self.entry.is_restored = false;
    }

    /// What happened since the last call, for the log.
    pub fn take_log(&mut self) -> Vec<(LogKind, String)> {
        mem::take(&mut self.entry.log)
    }

    pub fn saved(&mut self, result: Result<(), String>, now: Moment) {
        self.entry.is_sleep_unsaved &= result.is_err();
        self.entry.disk = match result {
            Ok(()) => DiskState::Synced,
            Err(error) => DiskState::Failing { error, at: now },
        };
    }

    pub fn signalled(&mut self, result: Result<(), StopError>, now: Moment) {
        if let Progress::Stopping(stopping) = &mut self.progress {
            let next = stopping.signalled(&mut self.entry, result, now);
            self.apply(next, now);
        }
    }

    pub fn typed(&mut self, typing: Typing, now: Moment) {
        if let Progress::Asleep(asleep) = &mut self.progress {
            let next = asleep.typed(&mut self.entry, typing);
            self.apply(next, now);
        }
    }
}

/// How it moves.
impl Lifecycle {
    pub fn step(&mut self, facts: &Facts) -> Option<Effect> {
        if let Some(save) = self.entry.pending_save(facts.now) {
            return Some(save);
        }
        if self.until_cron(facts.clock) == Some(Duration::ZERO) {
            self.wake();
        }
        let next = self
            .take_report(facts)
            .or_else(|| self.retire(facts))
            .unwrap_or_else(|| self.advance(facts));
        if !self.record().phase.has_agent()
            || matches!(&next, Next::Enter(phase) if !phase.has_agent())
        {
            self.entry.begin_sleep(facts.clock);
        }
        self.apply(next, facts.now).or_else(|| self.entry.pending_save(facts.now))
    }

    fn advance(&mut self, facts: &Facts) -> Next {
        let pane = match &facts.pane {
            _ if !self.record().phase.has_pane() => return Next::Wait,
            Ok(pane) => pane,
            Err(missing) => return self.lose_pane(missing, facts),
        };
        self.missing.reset();
        if pane.place != self.record().place {
            return self.follow_pane(pane);
        }
        if let Some(next) = self.take_failure(pane, facts) {
            return next;
        }
        match &mut self.progress {
            Progress::Awake(awake) => awake.step(&mut self.entry, pane, facts, self.since),
            Progress::Stopping(stopping) => stopping.step(&mut self.entry, pane, facts, self.since),
            Progress::Asleep(asleep) => asleep.step(&mut self.entry, pane, facts),
            Progress::Waking(waking) => waking.step(&mut self.entry, pane, facts, self.since),
            Progress::Restoring(restoring) => restoring.step(&mut self.entry, pane, facts),
            Progress::Paneless => Next::Wait,
        }
    }

    fn apply(&mut self, next: Next, now: Moment) -> Option<Effect> {
        match next {
            Next::Wait => {}
            Next::Do(effect) => return Some(effect),
            // The only stop that a phase begins by itself is a relaunch.
            Next::Enter(phase) => self.enter(phase, Some(StopCause::Relaunch), now),
        }
        None
    }

    fn enter(&mut self, phase: Phase, cause: Option<StopCause>, now: Moment) {
        let saw_agent = matches!(&self.progress, Progress::Waking(waking) if waking.has_seen_agent);
        self.progress = Progress::begin(&phase);
        match &mut self.progress {
            Progress::Stopping(stopping) => {
                stopping.cause = cause;
                self.entry.last_failure = None;
                stopping.draft = Some(self.entry.record.input.waiting.unsent.clone());
            }
            Progress::Asleep(asleep) if saw_agent => asleep.check = LineCheck::None,
            Progress::Restoring(restoring) => {
                restoring.was_asleep = self.entry.record.phase == Phase::Asleep;
            }
            _ => {}
        }
        self.since = now;
        self.missing = Stopwatch::default();
        let entry = &mut self.entry;
        entry.is_wanted &=
            matches!(phase, Phase::Stopping { .. } | Phase::Asleep | Phase::Restoring);
        // A relay that is at work says again what is in flight.
        if !matches!(phase, Phase::Waking { .. }) {
            entry.record.input.keep_in_flight();
        }
        entry.record.phase = phase;
        entry.disk = DiskState::Behind;
    }

    /// Takes the sleeper's report into the record. `None` if there is no new one.
    fn take_report(&mut self, facts: &Facts) -> Option<Next> {
        let report = facts.report.as_ref().filter(|report| !self.record().has_taken(report))?;
        let is_still_asleep = |pane: &PaneFacts| matches!(pane.foreground, Foreground::Sleeper(_));
        let is_ripe = match report.stage {
            // A sleeper that cannot sync this report does not launch, but may leave it on the disk.
            Stage::Launched
                if facts.is_reporter_alive && facts.pane.as_ref().is_ok_and(is_still_asleep) =>
            {
                false
            }
            // The stop is finished first, so that the wake follows it.
            Stage::Launched => !matches!(self.progress, Progress::Stopping(_)),
            // A sleeper that is leaving would still be seen in front, and be taken for a new one.
            Stage::Left => !facts.is_reporter_alive,
            Stage::HandingOver | Stage::Holding | Stage::Relaying { .. } | Stage::Quit => true,
        };
        if !is_ripe {
            return None;
        }
        let record = &mut self.entry.record;
        record.input = record.input_with(Some(report));
        record.last_report_from = Some(report.sleeper);
        record.last_report_serial = report.serial;
        self.entry.disk = DiskState::Behind;
        Some(match &mut self.progress {
            Progress::Asleep(asleep) => asleep.take_report(&mut self.entry, report, facts),
            _ => Next::Wait,
        })
    }

    /// Follows a relay whose agent exited before it was ready. `None` if that is no news.
    fn take_failure(&mut self, pane: &PaneFacts, facts: &Facts) -> Option<Next> {
        let Holder::Failed { error, attempt } = pane.holder else { return None };
        if matches!(self.progress, Progress::Stopping(_)) {
            return None;
        }
        let last = self.failed_attempt.replace(attempt);
        let is_known = matches!(self.record().phase, Phase::Failed { .. })
            && last.is_none_or(|last| last == attempt);
        (!is_known).then(|| self.entry.fail(facts.keepable(error)))
    }

    /// Ends a record that has expired, or that another has replaced. `None` if it lives on.
    fn retire(&mut self, facts: &Facts) -> Option<Next> {
        // A sleeper that still runs may hold input, or get some.
        let is_reporting = facts.is_reporter_alive && !facts.has_reporter_moved_on;
        let holds_nothing = self.record().input.is_empty() && !is_reporting;
        let expires = match self.record().phase {
            Phase::Detached { expires, .. } if holds_nothing => expires,
            Phase::Parked { expires } if !is_reporting => expires,
            _ => None,
        };
        let is_let_go =
            matches!(self.record().phase, Phase::Detached { .. }) || self.record().is_closed();
        if self.record().is_fresh() && is_let_go && holds_nothing {
            Some(self.entry.end(LogKind::Forgotten, "it had no conversation"))
        } else if expires.is_some_and(|expires| expires <= facts.clock) {
            Some(self.entry.end(LogKind::Forgotten, "it expired"))
        } else if facts.is_superseded && holds_nothing {
            Some(self.entry.end(LogKind::Forgotten, "its conversation is running again"))
        } else if facts.is_superseded && matches!(self.progress, Progress::Waking(_)) {
            Some(self.entry.detach("its conversation woke in another pane", None))
        } else {
            None
        }
    }

    /// Follows a pane that moved, was handed over to a new server, or was restored with a new shell.
    fn follow_pane(&mut self, pane: &PaneFacts) -> Next {
        let (was, is) = (&self.record().place, &pane.place);
        let has_restarted = was.server != is.server && was.shell != is.shell;
        let stays_left = self.record().phase == Phase::Left && pane.herdr_resume == HerdrResume::No;
        self.entry.set(|record| &mut record.place, is);
        if has_restarted && !stays_left { Next::Enter(Phase::Restoring) } else { Next::Wait }
    }

    fn lose_pane(&mut self, missing: &Missing, facts: &Facts) -> Next {
        let is_parking = self.record().sleep.as_ref().is_some_and(|sleep| sleep.parking);
        let missing_for = self.missing.run(facts.now);
        // A pane that herdr gave up on loses its tag in this pass, and with it the proof of why.
        let is_certain = is_parking || matches!(missing, Missing::Unrestored(_));
        if missing_for < BENEFIT_OF_DOUBT && !is_certain {
            return Next::Wait;
        }
        let expiry = facts.clock.checked_add(facts.host.keep_closed_tabs).ok();
        let was_never_stopped = self.record().sleep.is_none() && self.record().input.is_empty();
        let is_relay_its_shell = facts.report.as_ref().is_some_and(|report| {
            report.sleeper == self.record().place.shell && report.stage != Stage::Quit
        });
        match missing {
            Missing::TabClosed if is_parking => {
                self.entry.log(LogKind::Parked, "its tab was parked");
                Next::Enter(Phase::Parked { expires: None })
            }
            Missing::TabClosed => {
                self.entry.log(LogKind::Parked, "its tab was closed");
                Next::Enter(Phase::Parked { expires: expiry })
            }
            // After `exec`, a relay that is killed takes its pane with it.
            Missing::PaneClosed if was_never_stopped && is_relay_its_shell => {
                self.entry.detach("its pane was closed", expiry)
            }
            Missing::PaneClosed if was_never_stopped => {
                self.entry.end(LogKind::Quit, "its pane was closed")
            }
            Missing::PaneClosed => self.entry.detach("its pane was closed", None),
            Missing::Unrestored(why) => {
                let why = format!("herdr could not restore its pane: {}", text::fit(why, 300));
                self.entry.detach(&why, None)
            }
            Missing::Unproven => {
                let why = "herdr restarted, and no pane is known to be its own";
                self.entry.detach(why, expiry.filter(|_| was_never_stopped))
            }
        }
    }
}
