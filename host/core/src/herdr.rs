//! The parts of herdr's replies that we read, and its errors. Unknown fields are ignored.

use std::io;

use hibernate_protocol::layout::Layout;
use hibernate_protocol::panes_view::Activity;
use hibernate_protocol::{AgentKind, PaneId, SessionId, TabId, TerminalId, WorkspaceId};
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("herdr is not running ({0})")]
    Gone(io::Error),
    #[error("herdr gave no usable answer to {method}: {cause}")]
    Garbled { method: &'static str, cause: io::Error },
    #[error("herdr refused {method}: {message}")]
    Refused { method: &'static str, message: String },
}

pub type Result<T> = std::result::Result<T, Error>;

/// Where to build a tab.
pub enum Site<'a> {
    In(&'a WorkspaceId),
    NewWorkspace { label: &'a str, directory: Option<&'a str> },
}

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
    /// The text that the border shows in place of the label.
    pub title: Option<String>,
    /// The title that its program set, with no spinner in front.
    #[serde(rename = "terminal_title_stripped")]
    pub terminal_title: Option<String>,
    #[serde(rename = "terminal_title")]
    pub whole_title: Option<String>,
    #[serde(default)]
    pub focused: bool,
    #[serde(default)]
    pub agent_status: Activity,
    pub agent_session: Option<AgentSession>,
    /// Why it has no process after a restart, as when its directory is gone. From 0.9.
    pub restore_error: Option<String>,
    #[serde(default)]
    pub scroll: Scroll,
}

/// How far the person has scrolled a pane back.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Scroll {
    pub offset_from_bottom: u64,
    pub viewport_rows: u64,
}

impl Pane {
    pub fn session(&self) -> Option<&SessionId> {
        self.agent_session.as_ref().map(|session| &session.value)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct AgentSession {
    pub agent: AgentKind,
    pub value: SessionId,
}

/// An agent's row in the sidebar.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct AgentRow {
    pub pane_id: PaneId,
    pub name: Option<String>,
    /// Grows with each change of state, so it shows a turn that fell between two passes.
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
