//! The log of what happened to each agent. It never holds screen text, input or secrets.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use hibernate_protocol::client::write_line;
use hibernate_protocol::{AgentKind, PaneId, SessionId, text};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use hibernate_core::ports::LogKind;
use hibernate_core::record::Record;
use hibernate_core::store::FORMAT;

/// At this size the file becomes the older of the two that are kept.
const ROTATE_AT: u64 = 1 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    pub time: Timestamp,
    pub event: LogKind,
    pub pane_id: Option<PaneId>,
    pub agent: Option<AgentKind>,
    pub session_id: Option<SessionId>,
    pub detail: String,
}

#[derive(Debug, Clone)]
pub struct Journal {
    pub current: PathBuf,
    pub older: PathBuf,
}

impl Journal {
    pub fn new(current: PathBuf) -> Self {
        Self { older: current.with_extension("1.jsonl"), current }
    }

    /// The files of what guests say, which must not push out the rest.
    pub fn of_guests(&self) -> Self {
        Self::new(self.current.with_file_name("guests.jsonl"))
    }

    pub fn write(&self, event: LogKind, about: Option<&Record>, detail: &str) {
        let entry = Entry {
            format: FORMAT,
            time: Timestamp::now(),
            event,
            pane_id: about.map(|record| record.place.pane.clone()),
            agent: about.map(|record| record.agent.clone()),
            session_id: about.map(|record| record.session.clone()),
            detail: text::fit(detail, 2000),
        };
        // A full disk must not stop a wake.
        let appended = if event == LogKind::Guest {
            self.of_guests().append(&entry)
        } else {
            self.append(&entry)
        };
        if let Err(error) = appended {
            tracing::warn!(%error, ?entry, "the log was not written");
        }
    }

    fn append(&self, entry: &Entry) -> io::Result<()> {
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&self.current)?;
        write_line(&file, entry)?;
        if file.metadata()?.len() >= ROTATE_AT {
            fs::rename(&self.current, &self.older)?;
        }
        Ok(())
    }
}
