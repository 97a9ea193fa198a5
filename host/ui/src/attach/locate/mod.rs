//! Tells which tab, pane or workspace is at a place on the screen.
//!
//! herdr's socket says what exists, but not how a client has scrolled it or, from 0.9, which tab
//! or machine a client shows. So this lists all that agrees with both the socket and the screen.
//!
//! Several targets fit where the sidebar's rows hide the workspace's name, a worktree's group is
//! collapsed, a split was laid out for another window's size, herdr has yet to draw a script's
//! change, or herdr 0.9 has its sidebar hidden. The menu then asks.

mod sidebar;
mod tab_bar;

use std::collections::HashSet;

use hibernate_protocol::layout::{Layout, Tab, TabLayout, Workspace};
use hibernate_protocol::{PaneId, TabId, Target};
use ratatui::layout::{Position, Rect};
use sidebar::Sidebar;
use tab_bar::Reading;

use super::stock::{Kind, StockMenu};
use crate::screen::{Grid, Ink};

#[derive(Debug, PartialEq)]
pub enum Located {
    Certain(Target),
    /// The person must be asked.
    OneOf(Vec<Candidate>),
    /// Another machine, an unknown herdr, or no menu of herdr's at all.
    NotOurs,
}

#[derive(Debug, PartialEq)]
pub struct Candidate {
    pub target: Target,
    pub name: String,
}

/// The target that `menu` was opened on, by a click at `at` on the screen `grid`.
pub fn clicked(grid: &Grid, layout: &Layout, menu: &StockMenu, at: Position) -> Located {
    let Some(view) = View::read(grid, layout, Some(menu.theme.border.fg)) else {
        return Located::NotOurs;
    };
    // A program that is sent right clicks can draw a menu too, but herdr's has the theme's accent.
    if view.bars.iter().any(|bar| bar.disowns(grid, menu.theme.border.fg)) {
        return Located::NotOurs;
    }
    let (mut candidates, proven) = match (menu.kind, at.x < view.sidebar.width) {
        (Kind::Workspace, true) => (view.workspaces_at(at), true),
        (Kind::Tab, false) => view.tabs_at(at),
        (Kind::Pane, false) => view.panes_at(at),
        _ => return Located::NotOurs,
    };
    let mut seen = HashSet::new();
    candidates.retain(|it| seen.insert(it.target.clone()));
    match candidates.len() {
        0 => Located::NotOurs,
        1 if proven => Located::Certain(candidates.remove(0).target),
        _ => Located::OneOf(candidates),
    }
}

/// A quick test of whether `hovered` could find anything.
pub fn may_be_chrome(grid: &Grid, at: Position) -> bool {
    at.y == 0 || at.y.saturating_add(1) == grid.size().height || at.x < sidebar::width(grid)
}

/// The tab or workspace under the pointer, if that is certain. An agent's row stands for its tab.
pub fn hovered(grid: &Grid, layout: &Layout, at: Position) -> Option<Target> {
    let view = View::read(grid, layout, None)?;
    let candidates = if at.x < view.sidebar.width {
        let tabs = view.sidebar.agent_tabs_at(layout, at.y).into_iter().map(|tab| view.tab(tab));
        tabs.chain(view.workspaces_at(at)).collect()
    } else {
        Some(view.tabs_at(at)).filter(|&(_, proven)| proven)?.0
    };
    let first = &candidates.first()?.target;
    candidates.iter().all(|other| other.target == *first).then(|| first.clone())
}

/// The tab that the screen shows, or the two that it may. Empty if that cannot be told.
pub fn in_view(grid: &Grid, layout: &Layout) -> Vec<TabId> {
    let Some(view) = View::read(grid, layout, None).filter(|view| view.local) else {
        return Vec::new();
    };
    let tabs = if view.bars.is_empty() {
        view.tabs_in_view()
    } else {
        view.bars.iter().flat_map(|bar| bar.standing_out(grid)).collect()
    };
    if tabs.len() > 2 { Vec::new() } else { tabs.iter().map(|tab| tab.tab_id.clone()).collect() }
}

/// The screen of one client.
struct View<'a> {
    grid: &'a Grid,
    layout: &'a Layout,
    sidebar: Sidebar,
    /// The colour of the tab in view.
    accent: Option<Ink>,
    /// Before 0.9 every client shows what the socket calls focused.
    shared: bool,
    /// The local workspaces that can be the one in view.
    workspaces: Vec<&'a Workspace>,
    /// The machine in view is certainly this one.
    local: bool,
    bars: Vec<Reading<'a>>,
}

impl<'a> View<'a> {
    fn read(grid: &'a Grid, layout: &'a Layout, accent: Option<Ink>) -> Option<Self> {
        if !layout.is_at_least([0, 8, 2]) {
            return None;
        }
        let shared = !layout.has_separate_views();
        let sidebar = Sidebar::read(grid);
        let all = layout.workspaces.iter();
        let focused =
            |it: &&Workspace| layout.focused_workspace_id.as_ref() == Some(&it.workspace_id);
        let (workspaces, local) = match sidebar.in_view(layout) {
            _ if shared => (all.filter(focused).collect(), true),
            Some(marked) => (marked, true),
            None if sidebar.has_machines => (Vec::new(), false),
            None => (all.collect(), sidebar.width > 0),
        };
        let readings =
            workspaces.iter().flat_map(|it| Reading::all(grid, sidebar.width, layout, it));
        let agrees = |bar: &Reading| {
            let lit = accent.filter(|_| shared).and_then(|accent| bar.lit(grid, accent));
            lit.is_none_or(|tab| tab.tab_id == bar.workspace.active_tab_id)
        };
        let bars = readings.filter(agrees).collect();
        Some(Self { grid, layout, sidebar, accent, shared, workspaces, local, bars })
    }

    fn workspaces_at(&self, at: Position) -> Vec<Candidate> {
        let found = self.sidebar.workspaces_at(self.layout, at.y).unwrap_or_default();
        let candidate = |workspace: &Workspace| {
            let place = self.layout.workspaces.iter().take_while(|other| *other != workspace);
            let name = format!("{}. {}", place.count() + 1, workspace.label);
            Candidate { target: Target::Workspace(workspace.workspace_id.clone()), name }
        };
        found.into_iter().map(candidate).collect()
    }

    /// The candidates, and whether the one that was meant is surely among them.
    fn tabs_at(&self, at: Position) -> (Vec<Candidate>, bool) {
        let on_an_edge = at.y == 0 || at.y + 1 == self.grid.size().height;
        if self.bars.is_empty() && on_an_edge && self.local {
            let tabs = self.workspaces.iter().flat_map(|workspace| self.tabs_of(workspace));
            return (tabs.map(|tab| self.tab(tab)).collect(), false);
        }
        let bars = self.bars.iter().filter(|bar| bar.y == at.y);
        (bars.filter_map(|bar| bar.tab_at(at.x)).map(|tab| self.tab(tab)).collect(), self.local)
    }

    /// The candidates, and whether the one that was meant is surely among them.
    fn panes_at(&self, at: Position) -> (Vec<Candidate>, bool) {
        let mut candidates = Vec::new();
        for tab in self.tabs_in_view() {
            let Some(panes) = self.layout.layouts.iter().find(|it| it.tab_id == tab.tab_id) else {
                return (Vec::new(), false);
            };
            let candidate = |id: &PaneId| {
                let name = format!("{} ({id})", self.tab(tab).name);
                Candidate { target: Target::Pane(id.clone()), name }
            };
            match self.pane_at(panes, at) {
                Some(pane) => candidates.push(candidate(pane)),
                None => candidates.extend(panes.panes.iter().map(|pane| candidate(&pane.pane_id))),
            }
        }
        (candidates, self.local)
    }

    fn tabs_in_view(&self) -> Vec<&'a Tab> {
        if self.shared {
            let focused = self.layout.focused_tab_id.as_ref();
            self.layout.tabs.iter().filter(|tab| Some(&tab.tab_id) == focused).collect()
        } else if self.bars.is_empty() {
            self.workspaces.iter().flat_map(|workspace| self.tabs_of(workspace)).collect()
        } else {
            let shown = |bar: &Reading<'a>| match self.accent.and_then(|it| bar.lit(self.grid, it))
            {
                Some(tab) => vec![tab],
                None => self.tabs_of(bar.workspace).collect(),
            };
            self.bars.iter().flat_map(shown).collect()
        }
    }

    /// `None` if the socket's layout was made for a window of another size.
    fn pane_at<'t>(&self, tab: &'t TabLayout, at: Position) -> Option<&'t PaneId> {
        if tab.zoomed {
            return Some(&tab.focused_pane_id);
        }
        let size = self.grid.size();
        let bar = self.bars.first();
        // 0.8 says where the panes start, which also covers its header on a narrow screen.
        let top = if self.shared { tab.area.y } else { bar.is_some_and(|bar| bar.y == 0).into() };
        let left = self.sidebar.width;
        let below = u16::from(bar.is_some_and(|bar| bar.y > 0));
        let room = (size.width - left, size.height.checked_sub(top)?.checked_sub(below)?);
        if room != (tab.area.width, tab.area.height) {
            return None;
        }
        let x = at.x.checked_sub(left)?.checked_add(tab.area.x)?;
        let y = at.y.checked_sub(top)?.checked_add(tab.area.y)?;
        let pane = tab.panes.iter().find(|pane| {
            let rect = pane.rect;
            Rect::new(rect.x, rect.y, rect.width, rect.height).contains(Position::new(x, y))
        });
        pane.map(|pane| &pane.pane_id)
    }

    fn tabs_of(&self, workspace: &'a Workspace) -> impl Iterator<Item = &'a Tab> + use<'a> {
        self.layout.tabs.iter().filter(|tab| tab.workspace_id == workspace.workspace_id)
    }

    /// Named by its place in the bar, which tells equal labels apart.
    fn tab(&self, tab: &Tab) -> Candidate {
        let workspace =
            self.layout.workspaces.iter().find(|it| it.workspace_id == tab.workspace_id);
        let name = workspace.map_or_else(
            || tab.label.clone(),
            |workspace| {
                let place = self.tabs_of(workspace).take_while(|other| *other != tab).count() + 1;
                format!("{}, tab {place}: {}", workspace.label, tab.label)
            },
        );
        Candidate { target: Target::Tab(tab.tab_id.clone()), name }
    }
}
