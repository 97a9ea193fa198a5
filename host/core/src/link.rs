//! The messages between a sleeper and the daemon.
//!
//! A relay outlives an upgrade, so these messages only ever gain cases and optional fields.

use std::time::Duration;

use hibernate_agents::{Entered, Fingerprint, Secrets};
use hibernate_process::ProcessId;
use hibernate_protocol::RecordId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The version of the sleeper. The daemon replaces an idle one with a lower version.
pub const VERSION: u32 = 2;
/// How old a check may be for a relay to obey a `Stop` that rests on it.
pub const CHECK_LIFE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "sleeper", rename_all = "snake_case")]
pub enum ToDaemon {
    /// The first line. A daemon that has restarted gets the secrets back this way.
    Hello {
        record: Option<RecordId>,
        process: ProcessId,
        secrets: Option<Secrets>,
        #[serde(default)]
        status: SleeperStatus,
    },
    Status(SleeperStatus),
    /// The pane got the focus. `missed` if no daemon was there to see the tab come into view.
    Focus {
        missed: bool,
    },
    Blur,
    /// The sleeper was told to wake, and will not.
    Declined {
        why: String,
    },
    /// The sleeper gave up on delivering its input.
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
        #[serde(default)]
        scripts: Vec<ProcessId>,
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
pub struct SleeperStatus {
    #[serde(default)]
    pub version: u32,
    /// `None` until the agent that `run` started has a conversation.
    pub record: Option<RecordId>,
    pub state: SleeperState,
    pub typed: Typed,
    /// The last focus report said that the pane has it.
    #[serde(default)]
    pub has_focus: bool,
    /// `None` from a relay of an earlier release.
    #[serde(default)]
    pub entered: Option<Entered>,
}

impl SleeperStatus {
    pub fn serves(&self, record: &RecordId) -> bool {
        self.record.as_ref() == Some(record)
    }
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
    /// The relay holds the input until the agent is ready, and says what it is waiting for.
    Starting {
        leader: ProcessId,
        reason: String,
    },
    Relaying {
        leader: ProcessId,
    },
    /// The relay has signalled the agent, and holds the input.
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

/// The input that a relay has passed on since the wake. Focus and mouse reports do not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Typed {
    /// Grows with each key and paste.
    pub keys: u64,
    /// Some text came after the last Enter.
    pub unsent: bool,
    /// The relay fills in the fields below. One of an earlier release does not.
    pub is_detailed: bool,
    /// `keys` as of the last Enter on a line that may have been a command, or 0.
    pub last_command: u64,
    /// Text has been put aside by a key, and the agent may bring it back by itself.
    pub has_stash: bool,
    /// The longest paste since the last Enter.
    pub paste: Option<Fingerprint>,
    /// The time of the last key.
    pub last_at: Option<Timestamp>,
    /// Grows soon after each key that may have opened a dialog.
    pub glances: u64,
}

/// Why an agent that was found safe to stop was not signalled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopError {
    /// The agent has had input that the check may not have seen, so it must be checked again.
    Interrupted,
    /// The agent's shell would run the rest of its command line, for as long as this agent runs.
    ShellGoesOn(String),
    Failed(String),
}
