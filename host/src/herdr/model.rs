//! The parts of herdr's replies that we read. Unknown fields are ignored.

use hibernate_protocol::board::Activity;
use hibernate_protocol::layout::Layout;
use hibernate_protocol::{AgentKind, PaneId, SessionId, TabId, TerminalId, WorkspaceId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Snapshot {
    #[serde(flatten)]
    pub layout: Layout,
    // Not defaulted: a reply without them is nonsense, not a herdr with every pane closed.
    pub panes: Vec<Pane>,
    pub agents: Vec<AgentRow>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Pane {
    pub pane_id: PaneId,
    pub terminal_id: TerminalId,
    pub workspace_id: WorkspaceId,
    pub tab_id: TabId,
    pub cwd: Option<String>,
    pub label: Option<String>,
    pub agent: Option<AgentKind>,
    pub display_agent: Option<String>,
    #[serde(default)]
    pub agent_status: Activity,
    pub agent_session: Option<Session>,
}

impl Pane {
    pub fn session(&self) -> Option<&SessionId> {
        self.agent_session.as_ref().map(|session| &session.value)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Session {
    pub agent: AgentKind,
    pub value: SessionId,
}

/// An agent's row in the sidebar.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct AgentRow {
    pub pane_id: PaneId,
    pub name: Option<String>,
    /// Grows with each change of state, so it shows a turn that fell between two looks.
    #[serde(default)]
    pub state_change_seq: u64,
}

/// A tab's tree of panes. A pane's command and environment are left out, so never replayed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Node {
    Pane(Leaf),
    Split { direction: String, ratio: f64, first: Box<Node>, second: Box<Node> },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pane_id: Option<PaneId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

impl Node {
    /// Left to right and top to bottom.
    pub fn leaves(&mut self) -> Vec<&mut Leaf> {
        match self {
            Self::Pane(leaf) => vec![leaf],
            Self::Split { first, second, .. } => {
                first.leaves().into_iter().chain(second.leaves()).collect()
            }
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Plugin {
    pub plugin_id: String,
    pub enabled: bool,
    #[serde(default)]
    pub plugin_root: String,
}
