//! The answer to `status`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::panes_view::{Activity, State};
use crate::{AgentKind, PaneId, RecordId, SessionId, TabId, WorkspaceId};

/// The output of `status --json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// The herdr session's name.
    pub session: String,
    /// 0 if herdr is not running there.
    pub daemon_pid: u32,
    pub version: String,
    pub paused: bool,
    /// Trouble that concerns no single pane, such as a broken config or guest.
    pub problems: Vec<String>,
    /// The problems again, each with its subject and its remedy.
    pub problem_details: Vec<Problem>,
    pub panes: Vec<PaneStatus>,
    /// The policy's line about its limits.
    pub summary: Option<String>,
}

impl Status {
    pub fn add_problems(&mut self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            self.problems.push(problem.message.clone());
            self.problem_details.push(problem);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub subject: Subject,
    pub message: String,
    /// A command that mends it, if there is one.
    pub command: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    /// The config, a profile or a guest does not load.
    Loading,
    Policy,
    Rule,
    DamagedRecord,
    #[serde(other)]
    Other,
}

impl Problem {
    pub fn new(subject: Subject, message: impl ToString) -> Self {
        Self { subject, message: message.to_string(), command: None }
    }

    pub fn mended_by(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PaneStatus {
    /// For a detached or parked record, where it last was.
    pub pane_id: PaneId,
    pub tab_id: TabId,
    pub workspace_id: WorkspaceId,
    pub record_id: Option<RecordId>,
    pub agent: AgentKind,
    pub name: Option<String>,
    /// The tab's label.
    pub title: String,
    /// The agent's place, as the person would say: by workspace, tab or the agent's own title.
    pub label: String,
    pub directory: String,
    pub session_id: Option<SessionId>,
    pub state: State,
    /// The record is parked only as its tab was closed by hand.
    pub closed: bool,
    pub activity: Activity,
    pub pinned: bool,
    pub unread: bool,
    /// The person asked for it to hibernate as soon as it is done.
    pub sleeps_when_done: bool,
    pub marks: BTreeSet<String>,
    /// In use while it is awake; otherwise, freed.
    pub memory_bytes: u64,
    pub idle_ms: Option<u64>,
    /// The policy's countdown.
    pub sleeps_in_ms: Option<u64>,
    /// Why it is in this state, in plain words.
    pub reasons: Vec<String>,
    /// The `Refusal::code` of each of the host's reasons.
    pub reason_codes: Vec<String>,
    /// Input that a sleeper received and that could not be delivered.
    pub kept_input: Option<String>,
    /// Input that is waiting for the agent, and will be delivered.
    pub held_input: Option<String>,
    /// A shell line that resumes it by hand.
    pub resume_command: Option<String>,
    pub drift: Option<Drift>,
}

/// An agent's release is not one that was tested, and that may be why it stays awake.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub cause: String,
    pub remedy: String,
}
