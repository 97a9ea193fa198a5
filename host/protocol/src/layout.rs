//! Where things are in herdr's window, as its `session.snapshot` reports them.

use serde::{Deserialize, Serialize};

use crate::{PaneId, TabId, WorkspaceId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    /// herdr's version.
    pub version: String,
    pub focused_workspace_id: Option<WorkspaceId>,
    pub focused_tab_id: Option<TabId>,
    pub focused_pane_id: Option<PaneId>,
    pub workspaces: Vec<Workspace>,
    /// In the order of the tab bars.
    pub tabs: Vec<Tab>,
    pub layouts: Vec<TabLayout>,
}

impl Layout {
    pub fn is_at_least(&self, release: [u32; 3]) -> bool {
        version_numbers(&self.version)[..] >= release[..]
    }

    /// From 0.9 each client shows a tab of its own, and the focus is that of the last to move.
    pub fn has_separate_views(&self) -> bool {
        self.is_at_least([0, 9, 0])
    }

    /// From 0.9.2 any agent can tell herdr how to resume it after a restart.
    pub fn lets_agents_restore(&self) -> bool {
        self.is_at_least([0, 9, 2])
    }
}

/// The numbers at the start of a version, such as `0.10.0-preview`.
pub fn version_numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace {
    pub workspace_id: WorkspaceId,
    pub label: String,
    pub active_tab_id: TabId,
    pub worktree: Option<Worktree>,
}

/// The sidebar lists a repository's linked worktrees under its main checkout.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    pub repo_key: String,
    pub is_linked_worktree: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tab {
    pub tab_id: TabId,
    pub workspace_id: WorkspaceId,
    pub label: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TabLayout {
    pub tab_id: TabId,
    pub zoomed: bool,
    pub area: Rect,
    pub focused_pane_id: PaneId,
    pub panes: Vec<PaneLayout>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PaneLayout {
    pub pane_id: PaneId,
    pub rect: Rect,
}

/// In cells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rect {
    pub x: u16,
    pub y: u16,
    pub width: u16,
    pub height: u16,
}
