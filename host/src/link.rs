//! The connection that a sleeper keeps to the daemon.
//!
//! Sleepers outlive upgrades, so these messages only ever gain cases and optional fields.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hibernate_agents::Secrets;
use hibernate_process::ProcessId;
use hibernate_protocol::RecordId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

/// How long a sleeper gets to connect when it is called.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(200);
/// How long a relay gets to answer `Stop`. It refuses one that it reads later than this.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "sleeper", rename_all = "snake_case")]
pub enum ToDaemon {
    /// The first line. A daemon that has restarted gets the secrets back this way.
    Hello {
        record: RecordId,
        process: ProcessId,
        secrets: Option<Secrets>,
        /// A sleeper of release 0.1.0 sends none, and is asleep for as long as it is connected.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        report: Option<Report>,
    },
    Report(Report),
    /// The pane got the focus. `missed` if no daemon was there to see the tab come into view.
    Focus {
        missed: bool,
    },
    Blur,
    /// It was told to wake, and will not.
    Declined {
        why: String,
    },
    /// It gave up on delivering its input.
    Kept {
        why: String,
    },
    /// The answer to `Stop`.
    Stopped {
        error: Option<StopError>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "daemon", rename_all = "snake_case")]
pub enum ToSleeper {
    Welcome {
        secrets: Option<Secrets>,
    },
    Wake,
    /// Signal `agent`, unless it has had input that the check at `checked_at` may not have seen.
    Stop {
        record: RecordId,
        agent: ProcessId,
        checked_at: Timestamp,
        secrets: Option<Secrets>,
    },
    /// The relay's agent has a new record.
    Assign {
        record: RecordId,
    },
    /// The daemon is leaving on purpose, so it is not to be restarted until it is needed.
    Goodbye,
    /// The record was forgotten or restored elsewhere, so the pane goes back to its shell.
    Dismiss,
    #[serde(other)]
    Unknown,
}

/// A sleeper's state, sent whenever it changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub record: RecordId,
    pub state: SleeperState,
    pub typed: Typed,
}

/// `leader` heads the job of the relay's agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum SleeperState {
    #[default]
    Asleep,
    /// Asleep after a failed resume. `attempt` tells one failure from the next.
    Failed {
        error: String,
        attempt: u32,
    },
    /// It holds the input until the agent is ready, and says what it is waiting for.
    Starting {
        leader: ProcessId,
        reason: String,
    },
    Relaying {
        leader: ProcessId,
    },
    /// It has signalled the agent, and holds the input.
    Exiting {
        leader: ProcessId,
    },
}

impl SleeperState {
    pub fn leader(&self) -> Option<ProcessId> {
        match *self {
            Self::Starting { leader, .. }
            | Self::Relaying { leader }
            | Self::Exiting { leader } => Some(leader),
            Self::Asleep | Self::Failed { .. } => None,
        }
    }
}

/// What a relay has passed to its agent since the wake. Focus and mouse reports do not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    /// Grows with each key and paste.
    pub keys: u64,
    /// Some text came after the last Enter.
    pub unsent: bool,
}

/// Why an agent that was found safe to stop was not signalled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopError {
    /// It has had input that the check may not have seen, so it must be checked again.
    Interrupted,
    Failed(String),
}

/// The connected sleepers, and the secrets that exist only in memory. Shared between threads, so
/// that a wake never queues behind a slow request to herdr.
#[derive(Clone, Default)]
pub struct Links(Arc<(Mutex<Shared>, Condvar)>);

#[derive(Default)]
struct Shared {
    sleepers: HashMap<ProcessId, Link>,
    secrets: HashMap<RecordId, Secrets>,
}

struct Link {
    report: Report,
    outbox: UnboundedSender<ToSleeper>,
    stopped: Option<Result<(), StopError>>,
}

impl Links {
    /// Returns the secrets that the sleeper is to hold.
    pub fn join(
        &self,
        process: ProcessId,
        report: Report,
        brought: Option<Secrets>,
        outbox: UnboundedSender<ToSleeper>,
    ) -> Option<Secrets> {
        self.change(|shared| {
            let record = report.record.clone();
            shared.sleepers.insert(process, Link { report, outbox, stopped: None });
            if let Some(brought) = brought {
                shared.secrets.entry(record.clone()).or_insert(brought);
            }
            shared.secrets.get(&record).cloned()
        })
    }

    /// Forgets the connection that `outbox` feeds, unless a newer one has taken its place.
    pub fn part(&self, process: ProcessId, outbox: &UnboundedSender<ToSleeper>) {
        self.change(|shared| {
            shared.sleepers.retain(|id, link| *id != process || !link.outbox.same_channel(outbox));
        });
    }

    /// Returns whether more has changed than what was typed.
    pub fn update(&self, process: ProcessId, report: Report) -> bool {
        let mut shared = self.lock();
        let Some(link) = shared.sleepers.get_mut(&process) else { return false };
        let before = std::mem::replace(&mut link.report, report);
        before.record != link.report.record || before.state != link.report.state
    }

    pub fn note_stopped(&self, process: ProcessId, error: Option<StopError>) {
        self.change(|shared| {
            if let Some(link) = shared.sleepers.get_mut(&process) {
                link.stopped = Some(error.map_or(Ok(()), Err));
            }
        });
    }

    pub fn report(&self, process: ProcessId) -> Option<Report> {
        self.lock().sleepers.get(&process).map(|link| link.report.clone())
    }

    /// Waits a moment for a sleeper that has just been called.
    pub fn await_link(&self, process: ProcessId) {
        drop(self.wait_while(CONNECT_TIMEOUT, |shared| !shared.sleepers.contains_key(&process)));
    }

    /// Sends `Stop` to a relay, and waits for its answer.
    pub fn stop(&self, relay: ProcessId, stop: ToSleeper) -> Result<(), StopError> {
        if let Some(link) = self.lock().sleepers.get_mut(&relay) {
            link.stopped = None;
            let _ = link.outbox.send(stop);
        }
        let is_silent = |shared: &mut Shared| {
            shared.sleepers.get(&relay).is_some_and(|link| link.stopped.is_none())
        };
        let mut shared = self.wait_while(STOP_TIMEOUT, is_silent);
        let answer = shared.sleepers.get_mut(&relay).and_then(|link| link.stopped.take());
        // With no answer it may have sent the signal, so the stop cannot be called off.
        answer.unwrap_or(Ok(()))
    }

    /// Whether the record has a connected sleeper with no agent.
    pub fn has_sleeper(&self, record: &RecordId) -> bool {
        let holds = |report: &Report| report.record == *record && report.state.leader().is_none();
        self.lock().sleepers.values().any(|link| holds(&link.report))
    }

    /// Does nothing if the record's sleeper is not connected.
    pub fn tell(&self, record: &RecordId, message: ToSleeper) {
        for link in self.lock().sleepers.values().filter(|link| link.report.record == *record) {
            let _ = link.outbox.send(message.clone());
        }
    }

    pub fn say_goodbye(&self) {
        for link in self.lock().sleepers.values() {
            // One that has gone needs no goodbye.
            let _ = link.outbox.send(ToSleeper::Goodbye);
        }
    }

    pub fn assign(&self, relay: ProcessId, record: RecordId) {
        if let Some(link) = self.lock().sleepers.get(&relay) {
            let _ = link.outbox.send(ToSleeper::Assign { record });
        }
    }

    pub fn secrets(&self, record: &RecordId) -> Option<Secrets> {
        self.lock().secrets.get(record).cloned()
    }

    pub fn keep_secrets(&self, record: &RecordId, secrets: Secrets) {
        self.lock().secrets.insert(record.clone(), secrets);
    }

    pub fn drop_secrets(&self, record: &RecordId) {
        self.lock().secrets.remove(record);
    }

    fn change<T>(&self, change: impl FnOnce(&mut Shared) -> T) -> T {
        let result = change(&mut self.lock());
        self.0.1.notify_all();
        result
    }

    fn wait_while(
        &self,
        timeout: Duration,
        holds: impl FnMut(&mut Shared) -> bool,
    ) -> MutexGuard<'_, Shared> {
        self.0
            .1
            .wait_timeout_while(self.lock(), timeout, holds)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
