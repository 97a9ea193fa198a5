//! The connection that a sleeper keeps to the daemon.
//!
//! Sleepers outlive upgrades, so these messages only ever gain cases and optional fields.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hibernate_agents::Secrets;
use hibernate_process::ProcessId;
use hibernate_protocol::RecordId;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "sleeper", rename_all = "snake_case")]
pub enum ToDaemon {
    /// The first line. A daemon that has restarted gets the secrets back this way.
    Hello {
        record: RecordId,
        process: ProcessId,
        secrets: Option<Secrets>,
    },
    /// The pane got the focus. `missed` if no daemon was there to see the tab come into view.
    Focus {
        missed: bool,
    },
    Blur,
    /// It was told to wake, and will not.
    Declined {
        why: String,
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
    /// The daemon is leaving on purpose, so it is not to be restarted until it is needed.
    Goodbye,
    /// The record was forgotten or restored elsewhere, so the pane goes back to its shell.
    Dismiss,
    #[serde(other)]
    Unknown,
}

/// The connected sleepers, and the secrets that exist only in memory. Shared between threads, so
/// that a wake never queues behind a slow request to herdr.
#[derive(Clone, Default)]
pub struct Links(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    sleepers: HashMap<RecordId, (ProcessId, UnboundedSender<ToSleeper>)>,
    secrets: HashMap<RecordId, Secrets>,
}

impl Links {
    /// Returns the secrets that the sleeper is to hold.
    pub fn join(
        &self,
        record: RecordId,
        process: ProcessId,
        brought: Option<Secrets>,
        outbox: UnboundedSender<ToSleeper>,
    ) -> Option<Secrets> {
        let mut shared = self.lock();
        shared.secrets.extend(brought.map(|secrets| (record.clone(), secrets)));
        let secrets = shared.secrets.get(&record).cloned();
        shared.sleepers.insert(record, (process, outbox));
        secrets
    }

    pub fn part(&self, record: &RecordId, process: ProcessId) {
        if self.sleeper(record) == Some(process) {
            self.lock().sleepers.remove(record);
        }
    }

    pub fn sleeper(&self, record: &RecordId) -> Option<ProcessId> {
        self.lock().sleepers.get(record).map(|(process, _)| *process)
    }

    /// Does nothing if the sleeper is not connected.
    pub fn tell(&self, record: &RecordId, message: ToSleeper) {
        if let Some((_, outbox)) = self.lock().sleepers.get(record) {
            let _ = outbox.send(message);
        }
    }

    pub fn say_goodbye(&self) {
        for (_, outbox) in self.lock().sleepers.values() {
            // One that has gone needs no goodbye.
            let _ = outbox.send(ToSleeper::Goodbye);
        }
    }

    pub fn keep_secrets(&self, record: &RecordId, secrets: Secrets) {
        self.lock().secrets.insert(record.clone(), secrets);
    }

    pub fn drop_secrets(&self, record: &RecordId) {
        self.lock().secrets.remove(record);
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
