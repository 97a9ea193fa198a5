//! The sleepers that are connected to the daemon.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hibernate_agents::Secrets;
use hibernate_core::link::{SleeperStatus, StopError, ToSleeper, Typed};
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::RecordId;
use tokio::sync::mpsc::UnboundedSender;

/// How long a sleeper gets to connect when it is called, or to answer `Stop`. Other panes wait too.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(250);

/// The connected sleepers, and the secrets that exist only in memory. Shared between threads, so
/// that a wake never queues behind a slow request to herdr.
#[derive(Clone, Default)]
pub struct SleeperRegistry(Arc<(Mutex<Shared>, Condvar)>);

#[derive(Default)]
struct Shared {
    sleepers: HashMap<ProcessId, Link>,
    secrets: HashMap<RecordId, Secrets>,
}

struct Link {
    group: Option<u32>,
    status: SleeperStatus,
    outbox: UnboundedSender<ToSleeper>,
    stopped: Option<Result<(), StopError>>,
}

impl SleeperRegistry {
    /// Returns the secrets that the sleeper is to hold.
    pub fn join(
        &self,
        process: ProcessId,
        status: SleeperStatus,
        brought: Option<Secrets>,
        outbox: UnboundedSender<ToSleeper>,
    ) -> Option<Secrets> {
        let group = Process::read(process.pid).map(|process| process.group);
        self.change(|shared| {
            let record = status.record.clone();
            shared.sleepers.insert(process, Link { group, status, outbox, stopped: None });
            let record = record?;
            if let Some(brought) = brought {
                shared.secrets.entry(record.clone()).or_default().merge(brought);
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
    pub fn update(&self, process: ProcessId, status: SleeperStatus) -> bool {
        let mut shared = self.lock();
        let Some(link) = shared.sleepers.get_mut(&process) else { return false };
        let before = std::mem::replace(&mut link.status, status);
        let typed = Typed { glances: before.typed.glances, ..link.status.typed };
        SleeperStatus { typed, ..before } != link.status
    }

    pub fn note_stopped(&self, process: ProcessId, error: Option<StopError>) {
        self.change(|shared| {
            if let Some(link) = shared.sleepers.get_mut(&process) {
                link.stopped = Some(error.map_or(Ok(()), Err));
            }
        });
    }

    pub fn status(&self, process: ProcessId) -> Option<SleeperStatus> {
        self.lock().sleepers.get(&process).map(|link| link.status.clone())
    }

    pub fn in_group(&self, group: u32) -> Option<ProcessId> {
        self.lock().sleepers.iter().find(|(_, link)| link.group == Some(group)).map(|(id, _)| *id)
    }

    /// Waits a moment for a sleeper that has just been called.
    pub fn await_link(&self, process: ProcessId) {
        drop(self.wait_while(ANSWER_TIMEOUT, |shared| !shared.sleepers.contains_key(&process)));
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
        let mut shared = self.wait_while(ANSWER_TIMEOUT, is_silent);
        let answer = shared.sleepers.get_mut(&relay).and_then(|link| link.stopped.take());
        // With no answer it may have sent the signal, so the stop cannot be called off.
        answer.unwrap_or(Ok(()))
    }

    /// The record's sleepers that have no agent.
    pub fn of_record(&self, record: &RecordId) -> Vec<ProcessId> {
        let holds =
            |status: &SleeperStatus| status.serves(record) && status.state.leader().is_none();
        self.lock()
            .sleepers
            .iter()
            .filter(|(_, link)| holds(&link.status))
            .map(|(process, _)| *process)
            .collect()
    }

    /// Does nothing if the sleeper is not connected.
    pub fn tell(&self, sleeper: ProcessId, message: ToSleeper) {
        if let Some(link) = self.lock().sleepers.get(&sleeper) {
            let _ = link.outbox.send(message);
        }
    }

    pub fn wake(&self, record: &RecordId) {
        for sleeper in self.of_record(record) {
            self.tell(sleeper, ToSleeper::Wake);
        }
    }

    pub fn say_goodbye(&self) {
        for link in self.lock().sleepers.values() {
            // One that has gone needs no goodbye.
            let _ = link.outbox.send(ToSleeper::Goodbye);
        }
    }

    pub fn secrets(&self, record: &RecordId) -> Option<Secrets> {
        self.lock().secrets.get(record).cloned()
    }

    pub fn keep_secrets(&self, record: &RecordId, secrets: Secrets) {
        self.lock().secrets.insert(record.clone(), secrets);
    }

    /// Adds to a record's secrets, and to those of its sleepers.
    pub fn add_secrets(&self, record: &RecordId, secrets: Secrets) {
        self.lock().secrets.entry(record.clone()).or_default().merge(secrets);
        for sleeper in self.of_record(record) {
            self.tell(sleeper, ToSleeper::Welcome { secrets: self.secrets(record) });
        }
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
