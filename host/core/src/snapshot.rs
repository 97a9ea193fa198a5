//! One snapshot of herdr, indexed so that a pass over every pane takes linear time.

use std::collections::HashMap;
use std::hash::Hash;

use hibernate_process::ProcessId;
use hibernate_protocol::layout::{Layout, TabLayout};
use hibernate_protocol::{AgentKind, Moment, PaneId, TabId, TerminalId, WorkspaceId, text};

use crate::herdr::{self, AgentRow, Pane, Snapshot};
use crate::labels::tag_of;
use crate::ports::Herdr;
use crate::record::{Place, Record};

/// The fate of a pane that is not in the snapshot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Missing {
    /// The pane was closed, and its tab is still there.
    PaneClosed,
    TabClosed,
    /// herdr restarted, and no pane is proven to be the record's.
    Unproven,
    /// herdr lists the pane, and could start nothing in it, for this reason.
    Unrestored(String),
}

pub struct IndexedSnapshot {
    snapshot: Snapshot,
    pub server: ProcessId,
    /// When herdr was asked.
    pub at: Moment,
    /// The tabs that clients are known to show, whichever has herdr's focus.
    pub other_views: Vec<TabId>,
    pub has_client: bool,
    panes: Index<PaneId>,
    terminals: Index<TerminalId>,
    tab_panes: Index<TabId>,
    rows: Index<PaneId>,
    tabs: Index<TabId>,
    layouts: Index<TabId>,
    workspaces: Index<WorkspaceId>,
}

/// The positions in a list at which each key stands.
struct Index<K>(HashMap<K, Vec<usize>>);

impl<K: Clone + Eq + Hash> Index<K> {
    fn of<T>(list: &[T], key: impl Fn(&T) -> &K) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (at, item) in list.iter().enumerate() {
            positions.entry(key(item).clone()).or_default().push(at);
        }
        Self(positions)
    }

    fn find<'a, T>(
        &'a self,
        list: &'a [T],
        key: &K,
    ) -> impl Iterator<Item = &'a T> + use<'a, K, T> {
        self.0.get(key).into_iter().flatten().map(|&at| &list[at])
    }
}

impl IndexedSnapshot {
    pub fn read(herdr: &dyn Herdr, at: Moment) -> herdr::Result<Self> {
        let (snapshot, server) = herdr.snapshot()?;
        let layout = &snapshot.layout;
        Ok(Self {
            panes: Index::of(&snapshot.panes, |pane| &pane.pane_id),
            terminals: Index::of(&snapshot.panes, |pane| &pane.terminal_id),
            tab_panes: Index::of(&snapshot.panes, |pane| &pane.tab_id),
            rows: Index::of(&snapshot.agents, |row| &row.pane_id),
            tabs: Index::of(&layout.tabs, |tab| &tab.tab_id),
            layouts: Index::of(&layout.layouts, |tab| &tab.tab_id),
            workspaces: Index::of(&layout.workspaces, |workspace| &workspace.workspace_id),
            snapshot,
            server,
            at,
            other_views: Vec::new(),
            has_client: herdr.has_client(),
        })
    }

    pub fn panes(&self) -> &[Pane] {
        &self.snapshot.panes
    }

    pub fn layout(&self) -> &Layout {
        &self.snapshot.layout
    }

    /// The record's pane, by one of the proofs that `labels` describes.
    pub fn locate(&self, record: &Record) -> Result<&Pane, Missing> {
        let place = &record.place;
        if self.server == place.server {
            let has_tab = self.panes_in(&place.tab).next().is_some();
            return self.terminal(&place.terminal).ok_or(if has_tab {
                Missing::PaneClosed
            } else {
                Missing::TabClosed
            });
        }
        let tagged = self.panes().iter().find(|pane| tag_of(pane) == Some(record.id.as_str()));
        let is_remembered =
            |pane: &&Pane| pane.session() == Some(&record.session) && tag_of(pane).is_none();
        let pane = tagged.or(self.pane(&place.pane).filter(is_remembered));
        let pane = pane.ok_or(Missing::Unproven)?;
        pane.restore_error.as_ref().map_or(Ok(pane), |why| Err(Missing::Unrestored(why.clone())))
    }

    pub fn pane_of(&self, record: &Record) -> Option<&Pane> {
        if record.phase.has_pane() { self.locate(record).ok() } else { None }
    }

    pub fn terminal(&self, id: &TerminalId) -> Option<&Pane> {
        self.terminals.find(&self.snapshot.panes, id).next()
    }

    pub fn pane(&self, id: &PaneId) -> Option<&Pane> {
        self.panes.find(&self.snapshot.panes, id).next()
    }

    pub fn panes_in<'a>(&'a self, tab: &TabId) -> impl Iterator<Item = &'a Pane> + use<'a> {
        self.tab_panes.find(&self.snapshot.panes, tab)
    }

    pub fn layout_of(&self, tab: &TabId) -> Option<&TabLayout> {
        self.layouts.find(&self.snapshot.layout.layouts, tab).next()
    }

    pub fn row(&self, pane: &Pane) -> Option<&AgentRow> {
        self.rows.find(&self.snapshot.agents, &pane.pane_id).next()
    }

    pub fn name_in(&self, pane: &Pane) -> Option<&String> {
        self.row(pane)?.name.as_ref()
    }

    /// The labels of the pane's tab and workspace.
    pub fn labels(&self, pane: &Pane) -> (&str, &str) {
        let layout = &self.snapshot.layout;
        let tab = self.tabs.find(&layout.tabs, &pane.tab_id).next();
        let workspace = self.workspaces.find(&layout.workspaces, &pane.workspace_id).next();
        (tab.map_or("", |tab| &tab.label), workspace.map_or("", |workspace| &workspace.label))
    }

    /// Such as `claude in "api" (w1:p2)`, for messages.
    pub fn describe_agent(&self, pane: &Pane, kind: &AgentKind) -> String {
        let agent = self.name_in(pane).map_or(kind.as_str(), String::as_str);
        let (tab, workspace) = self.labels(pane);
        text::agent_in(agent, &text::place(kind, workspace, tab, None), pane.pane_id.as_str())
    }

    /// Such as `Tab "api" (w1:t2)`, for messages.
    pub fn describe_tab(&self, tab: &TabId) -> String {
        let (label, workspace) =
            self.panes_in(tab).next().map_or(("", ""), |pane| self.labels(pane));
        let place = text::place(&AgentKind::default(), workspace, label, None);
        format!("Tab \"{}\" ({tab})", text::fit(&place, 30))
    }

    /// The tab with herdr's focus, if a client shows it.
    pub fn view(&self) -> Option<&TabId> {
        self.snapshot.layout.focused_tab_id.as_ref().filter(|_| self.has_client)
    }

    pub fn is_in_view(&self, tab: &TabId) -> bool {
        self.view() == Some(tab) || self.other_views.contains(tab)
    }

    pub fn place(&self, pane: &Pane, shell: ProcessId) -> Place {
        Place {
            pane: pane.pane_id.clone(),
            tab: pane.tab_id.clone(),
            workspace: pane.workspace_id.clone(),
            terminal: pane.terminal_id.clone(),
            server: self.server,
            shell,
        }
    }
}
