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

mod advance;
mod asleep;
mod awake;
mod entry;
mod orders;
mod restart;
mod step;
mod stop;
mod wake;

use std::time::Duration;

use asleep::Asleep;
use awake::Awake;
pub use entry::LastFailure;
use entry::{DiskState, Entry, SAVE_RETRY, Stopwatch};
use hibernate_process::ProcessId;
use hibernate_protocol::Moment;
use jiff::Timestamp;
use restart::Restoring;
pub use step::{Effect, Facts, HerdrResume, Holder, LineCheck, PaneFacts, Typing};
use stop::Stopping;
use wake::Waking;

use crate::config::Host;
use crate::record::{Phase, Record};
use crate::safety::CRON_LEAD;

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

    /// The thing that the phase is waiting for, where the person may want to know.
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
