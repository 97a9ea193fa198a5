//! A record in memory, with all that outlasts its phases, and the changes that they share.

use std::time::Duration;

use hibernate_agents::{Defaults, Raw};
use hibernate_process::ProcessId;
use hibernate_protocol::panes_view::Details;
use hibernate_protocol::{Moment, Refusal};
use jiff::Timestamp;

use super::step::Effect;
use crate::facts::AgentFacts;
use crate::ports::LogKind;
use crate::record::{LaunchFidelity, Observed, Phase, Record, SleepInfo};

pub const SAVE_RETRY: Duration = Duration::from_secs(5);

pub struct Entry {
    pub record: Record,
    pub disk: DiskState,
    /// The record on disk has no `sleep` yet, and a sleeper would refuse it.
    pub is_sleep_unsaved: bool,
    /// Someone asked for the agent back.
    pub is_wanted: bool,
    pub last_failure: Option<LastFailure>,
    /// The record's pane is new, and the guests have yet to be told.
    pub is_restored: bool,
    pub log: Vec<(LogKind, String)>,
}

#[derive(Debug, PartialEq)]
pub enum DiskState {
    Synced,
    Behind,
    Failing { error: String, at: Moment },
}

/// Why the last request came to nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum LastFailure {
    #[error(transparent)]
    NotStopped(Refusal),
    #[error("{0}")]
    NotWoken(String),
}

/// A phase's decision in one step.
pub enum Next {
    Wait,
    Do(Effect),
    Enter(Phase),
}

/// The time for which something has been so.
#[derive(Debug, Default, Clone, Copy)]
pub struct Stopwatch(Option<Moment>);

impl Stopwatch {
    /// Starts it if it is not running, and reads it.
    pub fn run(&mut self, now: Moment) -> Duration {
        now.since(*self.0.get_or_insert(now))
    }

    pub fn reset(&mut self) {
        self.0 = None;
    }

    pub fn started_at(self) -> Option<Moment> {
        self.0
    }
}

impl Entry {
    /// Even a record that was read from disk is saved again: the daemon that wrote it may have died
    /// before it synced.
    pub fn new(record: Record) -> Self {
        Self {
            record,
            disk: DiskState::Behind,
            is_sleep_unsaved: false,
            is_wanted: false,
            last_failure: None,
            is_restored: false,
            log: Vec::new(),
        }
    }

    /// Sets one field of the record, which is saved at the next step if that made a difference.
    pub fn set<T: PartialEq + Clone>(
        &mut self,
        field: impl FnOnce(&mut Record) -> &mut T,
        value: &T,
    ) {
        let field = field(&mut self.record);
        if field != value {
            field.clone_from(value);
            self.disk = DiskState::Behind;
        }
    }

    pub fn save_error(&self) -> Option<&str> {
        match &self.disk {
            DiskState::Failing { error, .. } => Some(error),
            DiskState::Synced | DiskState::Behind => None,
        }
    }

    pub fn pending_save(&self, now: Moment) -> Option<Effect> {
        match self.disk {
            DiskState::Synced => None,
            DiskState::Behind => Some(Effect::Save),
            DiskState::Failing { at, .. } => (now.since(at) >= SAVE_RETRY).then_some(Effect::Save),
        }
    }

    pub fn log(&mut self, kind: LogKind, detail: impl ToString) {
        self.log.push((kind, detail.to_string()));
    }

    /// Keeps the launch current: the session, mode and model change as the agent is used.
    pub fn learn(&mut self, agent: &AgentFacts) {
        let Some((session, launch)) = agent.restartable() else { return };
        self.set(|record| &mut record.session, &session);
        self.set(|record| &mut record.launch, launch);
        self.set(
            |record| &mut record.transcript,
            &agent.inspection.transcript.as_ref().map(Raw::new),
        );
        if self.record.fidelity == LaunchFidelity::Unknown {
            self.set(|record| &mut record.fidelity, &LaunchFidelity::Exact);
        }
    }

    /// Notes that no agent runs from now on, unless that is noted already.
    pub fn begin_sleep(&mut self, clock: Timestamp) {
        if self.record.sleep.is_none() {
            let Observed { timer, memory, model, last_turn, defaults, .. } =
                self.record.observed.clone();
            let details = Details { model, last_turn, ..Details::default() };
            let sleep = SleepInfo {
                cron: timer,
                freed: memory,
                details,
                defaults,
                ..SleepInfo::since(clock)
            };
            self.set(|record| &mut record.sleep, &Some(sleep));
            self.is_sleep_unsaved = true;
        }
    }

    pub fn decline(&mut self, why: String) {
        self.is_wanted = false;
        self.log(LogKind::Refused, &why);
        self.last_failure = Some(LastFailure::NotWoken(why));
    }

    pub fn begin_wake(&mut self, leader: ProcessId) -> Next {
        self.last_failure = None;
        self.record.observed.traces.clear();
        self.record.observed.defaults = Defaults::default();
        self.log(LogKind::Waking, "");
        Next::Enter(Phase::Waking { leader })
    }

    /// Follows an agent that someone else started in the pane.
    pub fn adopt_running(&mut self, agent: &AgentFacts) -> Next {
        if agent.session() != Some(&self.record.session) {
            return self.detach("another conversation runs in its pane", None);
        }
        // The person was shown these prompts, and may have sent them by hand.
        let input = &mut self.record.input;
        input.waiting.flatten();
        input.kept.extend(input.waiting.prompts.drain(..));
        self.begin_wake(agent.inspection.leader)
    }

    /// `error` is the end of the agent's output.
    pub fn fail(&mut self, error: String) -> Next {
        self.log(LogKind::Failed, "it exited before it was ready");
        Next::Enter(Phase::Failed { error })
    }

    pub fn detach(&mut self, why: &str, expires: Option<Timestamp>) -> Next {
        self.log(LogKind::Detached, why);
        Next::Enter(Phase::Detached { why: why.to_owned(), expires })
    }

    /// Removes the record. That waits for a disk that takes changes, lest the next daemon find it.
    pub fn end(&mut self, kind: LogKind, why: &str) -> Next {
        if self.disk != DiskState::Synced {
            return Next::Wait;
        }
        self.log(kind, why);
        Next::Do(Effect::Remove)
    }
}
