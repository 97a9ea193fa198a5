//! The output of `explain --json`. It holds no secret, no argument of a child and no typed text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::panes_view::State;
use crate::status::PaneStatus;
use crate::{AgentKind, PaneId, Refusal, SessionId};

/// The plugin's view of one agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub pane_id: PaneId,
    pub agent: AgentKind,
    /// The tab's label.
    pub title: String,
    /// The agent's place, as the person would say.
    pub label: String,
    pub state: State,
    /// The agent's release.
    pub version: Option<String>,
    pub processes: Vec<ProcessRow>,
    pub session_id: Option<SessionId>,
    /// The session by herdr's word, which may be stale.
    pub herdr_session_id: Option<SessionId>,
    /// Where the session was looked for.
    pub session_evidence: Option<String>,
    pub transcript: Option<String>,
    pub composer: Option<String>,
    pub resume_command: Option<String>,
    /// Empty unless the agent is running.
    pub checks: Vec<Check>,
    pub rules: Vec<RuleVerdict>,
    /// All else that `status` says of it.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProcessRow {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    /// The one that would be asked to exit.
    pub is_agent: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    /// `None` if it could not be made.
    pub passed: Option<bool>,
    pub reasons: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleVerdict {
    pub rule: String,
    /// Completes a sentence that begins with the rule's name.
    pub verdict: String,
    /// No other rule's verdict outranks it.
    pub wins: bool,
    /// The facts behind the verdict, such as the variables of a condition.
    pub facts: BTreeMap<String, String>,
}

/// The name of each check, in order. All but the first two need an inspection.
pub const CHECKS: [&str; 6] = ["allowed", "idle", "session", "resume", "no hidden work", "draft"];

impl Refusal {
    /// The check that gives this reason.
    pub fn check(&self) -> &'static str {
        use Refusal::*;
        let [allowed, idle, session, resume, work, draft] = CHECKS;
        match self {
            OnScreen
            | InUse
            | Pinned
            | Paused
            | Off(_)
            | KeptByRule { .. }
            | BrokenGuest(_)
            | Compacting => allowed,
            Working | Blocked | Unknown(_) | Suspended => idle,
            NeverPrompted | NoIntegration(_) | UncertainSession(_) => session,
            NoProfile(_) | NotResumable(_) | CannotSave(_) => resume,
            BackgroundWork(_) | Timer(_) => work,
            Draft(_) => draft,
        }
    }
}

/// The explanation of an agent that is not running.
impl From<PaneStatus> for Explanation {
    fn from(status: PaneStatus) -> Self {
        Self {
            pane_id: status.pane_id,
            agent: status.agent,
            title: status.title,
            label: status.label,
            state: status.state,
            session_id: status.session_id,
            resume_command: status.resume_command,
            notes: status.reasons,
            ..Self::default()
        }
    }
}
