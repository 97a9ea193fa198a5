//! The state, in the shapes that herdr's API has.

use std::time::Instant;

use hibernate_tests::process::Process;
use serde_json::{Value, json};

use crate::agent::{Row, Status};
use crate::layout::{AREA, Node};
use crate::session::{Place, Session};

/// herdr leaves out a field that has no value.
fn compact(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!({}));
    }
    object
}

impl Session {
    pub fn snapshot(&self) -> Value {
        let focus = json!(self.focused());
        compact(json!({
            "version": self.setup.release.version(),
            "protocol": self.setup.release.protocol(),
            "focused_workspace_id": focus["workspace_id"],
            "focused_tab_id": focus["tab_id"],
            "focused_pane_id": focus["pane_id"],
            "workspaces": self.workspace_list(),
            "tabs": self.tab_list(),
            "panes": self.pane_list(),
            "layouts": self.each_tab().map(|place| self.geometry(&place)).collect::<Value>(),
            "agents": self.agent_list(),
        }))
    }

    fn each_tab(&self) -> impl Iterator<Item = Place> {
        self.places().into_iter().filter(|place| self.tab(place).focused_pane == place.pane_id)
    }

    pub fn workspace_list(&self) -> Value {
        let places = self.workspaces.iter().filter_map(|w| self.place_in_workspace(&w.id));
        places.map(|place| self.workspace_info(&place)).collect()
    }

    pub fn tab_list(&self) -> Value {
        self.each_tab().map(|place| self.tab_info(&place)).collect()
    }

    pub fn pane_list(&self) -> Value {
        self.places().iter().map(|place| self.pane_info(place)).collect()
    }

    pub fn agent_list(&self) -> Value {
        self.places().iter().filter_map(|place| self.agent_info(place)).collect()
    }

    fn most_urgent(&self, panes: &[&str]) -> Status {
        let rows = panes.iter().filter_map(|id| self.panes[*id].row.as_ref());
        rows.map(Row::status).max().unwrap_or_default()
    }

    pub fn workspace_info(&self, place: &Place) -> Value {
        let workspace = self.workspace(place);
        let panes: Vec<&str> = workspace.tabs.iter().flat_map(|tab| tab.root.panes()).collect();
        compact(json!({
            "workspace_id": workspace.id,
            "number": self.workspaces.iter().take_while(|w| w.id != workspace.id).count() + 1,
            "label": workspace.label,
            "focused": workspace.id == self.active_workspace,
            "pane_count": panes.len(),
            "tab_count": workspace.tabs.len(),
            "active_tab_id": workspace.active_tab,
            "agent_status": self.most_urgent(&panes),
            "tokens": workspace.tokens,
        }))
    }

    pub fn tab_info(&self, place: &Place) -> Value {
        let workspace = self.workspace(place);
        let tab = self.tab(place);
        let position = workspace.tabs.iter().take_while(|other| other.id != tab.id).count() + 1;
        json!({
            "tab_id": tab.id,
            "workspace_id": workspace.id,
            "number": tab.number,
            "label": tab.label.clone().unwrap_or_else(|| position.to_string()),
            "focused": self.is_in_view(place),
            "pane_count": tab.root.panes().len(),
            "agent_status": self.most_urgent(&tab.root.panes()),
        })
    }

    fn is_in_view(&self, place: &Place) -> bool {
        place.workspace_id == self.active_workspace
            && self.workspace(place).active_tab == place.tab_id
    }

    pub fn pane_info(&self, place: &Place) -> Value {
        let pane = &self.panes[&place.pane_id];
        let kind = pane.row.as_ref().map(|row| &row.kind);
        let display = pane.display_agent.as_ref().filter(|display| {
            display.only_for.as_ref().is_none_or(|only| Some(only) == kind)
                && display.until.is_none_or(|until| Instant::now() < until)
        });
        let title = pane.terminal.emulator().callbacks().title.clone();
        let is_spinner = |c: char| !c.is_alphanumeric();
        let in_front = pane.foreground_group().and_then(Process::of).and_then(Process::directory);
        compact(json!({
            "pane_id": place.pane_id,
            "terminal_id": pane.terminal_id,
            "workspace_id": place.workspace_id,
            "tab_id": place.tab_id,
            "focused": self.is_in_view(place) && self.tab(place).focused_pane == place.pane_id,
            "cwd": pane.saved.cwd.to_string_lossy(),
            "foreground_cwd": in_front.as_ref().map(|cwd| cwd.to_string_lossy()),
            "label": pane.saved.label,
            "title": pane.title,
            "terminal_title": (!title.is_empty()).then_some(&title),
            "terminal_title_stripped": (!title.is_empty()).then_some(title.trim_start_matches(is_spinner)),
            "agent": kind,
            "display_agent": display.map(|display| &display.text),
            "agent_status": self.most_urgent(&[&place.pane_id]),
            "tokens": pane.tokens,
            "agent_session": pane.saved.agent_session,
            "restore_error": pane.restore_error,
            "revision": 0,
        }))
    }

    pub fn agent_info(&self, place: &Place) -> Option<Value> {
        let row = self.panes[&place.pane_id].row.as_ref()?;
        let mut info = self.pane_info(place);
        info["label"] = Value::Null;
        info["name"] = json!(row.name);
        info["state_change_seq"] = json!(row.changes);
        Some(compact(info))
    }

    pub fn process_info(&self, place: &Place) -> Value {
        let pane = &self.panes[&place.pane_id];
        let describe = |process: Process| {
            let argv = process.argv();
            Some(compact(json!({
                "pid": process.pid,
                "name": process.stat()?.name,
                "cmdline": argv.join(" "),
                "argv": argv,
                "cwd": process.directory().as_ref().map(|cwd| cwd.to_string_lossy()),
            })))
        };
        compact(json!({
            "pane_id": place.pane_id,
            "shell_pid": pane.shell.pid,
            "foreground_process_group_id": pane.foreground_group(),
            "foreground_processes": pane.foreground().into_iter().filter_map(describe).collect::<Value>(),
        }))
    }

    /// Where a tab's panes are on the screen.
    pub fn geometry(&self, place: &Place) -> Value {
        let tab = self.tab(place);
        let pane =
            |(id, rect)| json!({"pane_id": id, "focused": id == tab.focused_pane, "rect": rect});
        json!({
            "workspace_id": place.workspace_id,
            "tab_id": tab.id,
            "zoomed": tab.zoomed,
            "area": AREA,
            "focused_pane_id": tab.focused_pane,
            "panes": tab.root.places(AREA).into_iter().map(pane).collect::<Value>(),
            "splits": [],
        })
    }

    /// A tab, in the form that `layout.apply` takes.
    pub fn export(&self, place: &Place) -> Value {
        let tab = self.tab(place);
        json!({
            "workspace_id": place.workspace_id,
            "tab_id": tab.id,
            "zoomed": tab.zoomed,
            "focused_pane_id": tab.focused_pane,
            "root": self.export_node(&tab.root),
        })
    }

    fn export_node(&self, node: &Node) -> Value {
        match node {
            Node::Pane(id) => {
                let saved = &self.panes[id].saved;
                let cwd = saved.cwd.to_string_lossy();
                compact(json!({"type": "pane", "pane_id": id, "label": saved.label, "cwd": cwd}))
            }
            Node::Split { direction, ratio, first, second } => json!({
                "type": "split", "direction": direction, "ratio": ratio,
                "first": self.export_node(first), "second": self.export_node(second),
            }),
        }
    }
}
