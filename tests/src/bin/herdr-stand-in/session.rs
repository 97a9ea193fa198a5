//! The server's state, and the changes that requests and time make to it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::Row;
use crate::clients::Clients;
use crate::layout::{AREA, Tab, Workspace};
use crate::pane::{self, Detection, Pane, Saved};
use crate::plugins;
use crate::server::Fault;
use crate::setup::{Release, Setup};

/// How long after a change the session is saved. Really 5 s.
const SAVE_DELAY: Duration = Duration::from_secs(1);
/// How long after a restart agents are resumed. Until then their panes have a row, but no terminal.
const RESUME_DELAY: Duration = Duration::from_millis(750);
/// In 0.9 they take turns, this far apart.
const RESUME_GAP: Duration = Duration::from_millis(100);

pub struct Session {
    pub setup: Setup,
    pub workspaces: Vec<Workspace>,
    pub active_workspace: String,
    pub panes: BTreeMap<String, Pane>,
    /// The ids that moved panes had, which their shells still use.
    pub aliases: BTreeMap<String, String>,
    pub fault: Option<Fault>,
    pub clients: Clients,
    workspaces_made: usize,
    focus: Option<Place>,
    on_disk: String,
    changed_at: Option<Instant>,
}

/// The ids of a pane and of what holds it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Place {
    pub workspace_id: String,
    pub tab_id: String,
    pub pane_id: String,
}

/// session.json.
#[derive(Default, Serialize, Deserialize)]
pub struct Stored {
    workspaces: Vec<Workspace>,
    active_workspace: String,
    pub panes: BTreeMap<String, Saved>,
}

impl Session {
    /// The layout of `stored`, with no pane running yet.
    pub fn new(setup: Setup, stored: &Stored) -> Self {
        Self {
            setup,
            workspaces: stored.workspaces.clone(),
            active_workspace: stored.active_workspace.clone(),
            panes: BTreeMap::new(),
            aliases: BTreeMap::new(),
            fault: None,
            clients: Clients::default(),
            // So the id of a workspace that was closed is handed out again.
            workspaces_made: stored.workspaces.iter().map(|w| w.serial).max().unwrap_or(0),
            focus: None,
            on_disk: String::new(),
            changed_at: None,
        }
    }

    /// Starts a shell in every saved pane and, unless that is turned off, its agent.
    pub fn restore(setup: Setup) -> Result<Self> {
        let text = fs::read(setup.session_dir.join("session.json")).unwrap_or_default();
        let stored: Stored = serde_json::from_slice(&text).unwrap_or_default();
        let mut session = Self::new(setup, &stored);
        let resumes = session.setup.resumes_agents_on_restore();
        let is_0_9 = session.setup.release == Release::V0_9;
        let mut due = Instant::now() + RESUME_DELAY;
        for (id, saved) in stored.panes {
            let Some(place) = session.place(&id) else { continue };
            let reported = saved.resume_argv.as_ref().map(|argv| argv.join(" "));
            let resume = reported.or_else(|| saved.agent_session.as_ref()?.bare_resume());
            let missing = Some(saved.cwd.clone()).filter(|cwd| is_0_9 && !cwd.is_dir());
            session.spawn(&place, saved, None)?;
            let pane = session.pane_mut(&place);
            if let Some(cwd) = missing {
                pane.restore_error = Some(format!("{} is unavailable", cwd.display()));
                pane.saved.cwd = cwd;
            } else if let Some(line) = resume.filter(|_| resumes) {
                pane.row = pane.saved.agent_session.as_ref().map(|old| Row::new(&old.agent, None));
                pane.resume = Some((line, due));
                due += RESUME_GAP * u32::from(is_0_9);
                pane.starting = true;
            }
        }
        Ok(session)
    }

    pub fn stored(&self) -> Stored {
        let panes = self.places().into_iter().map(|place| place.pane_id);
        Stored {
            workspaces: self.workspaces.clone(),
            active_workspace: self.active_workspace.clone(),
            panes: panes.map(|id| (id.clone(), self.panes[&id].saved.clone())).collect(),
        }
    }

    pub fn save(&mut self) {
        self.on_disk = json!(self.stored()).to_string();
        self.changed_at = None;
        let draft = self.setup.session_dir.join("session.json.new");
        let _ = fs::write(&draft, &self.on_disk)
            .and_then(|()| fs::rename(&draft, draft.with_extension("")));
    }

    pub fn announce_start(&mut self) {
        for mut hook in plugins::commands(&self.setup, "startup", |_, _| true) {
            hook.env("HERDR_PLUGIN_EVENT", "startup");
            plugins::run(hook);
        }
    }

    /// Every pane, in the order of the sidebar.
    pub fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for workspace in &self.workspaces {
            for tab in &workspace.tabs {
                places.extend(tab.root.panes().into_iter().map(|pane| Place {
                    workspace_id: workspace.id.clone(),
                    tab_id: tab.id.clone(),
                    pane_id: pane.to_owned(),
                }));
            }
        }
        places
    }

    pub fn place(&self, pane: &str) -> Option<Place> {
        let pane = self.aliases.get(pane).map_or(pane, String::as_str);
        self.places().into_iter().find(|place| place.pane_id == pane)
    }

    /// The focused pane of a tab.
    pub fn place_in_tab(&self, tab: &str) -> Option<Place> {
        let mut tabs = self.workspaces.iter().flat_map(|workspace| &workspace.tabs);
        self.place(&tabs.find(|found| found.id == tab)?.focused_pane)
    }

    /// The focused pane of a workspace's active tab.
    pub fn place_in_workspace(&self, workspace: &str) -> Option<Place> {
        self.place_in_tab(&self.workspaces.iter().find(|found| found.id == workspace)?.active_tab)
    }

    pub fn focused(&self) -> Option<Place> {
        self.place_in_workspace(&self.active_workspace)
    }

    pub fn workspace(&self, place: &Place) -> &Workspace {
        self.workspaces.iter().find(|w| w.id == place.workspace_id).expect("a place is current")
    }

    pub fn workspace_mut(&mut self, id: &str) -> &mut Workspace {
        self.workspaces.iter_mut().find(|w| w.id == id).expect("a place is current")
    }

    pub fn tab(&self, place: &Place) -> &Tab {
        self.workspace(place)
            .tabs
            .iter()
            .find(|t| t.id == place.tab_id)
            .expect("a place is current")
    }

    pub fn tab_mut(&mut self, place: &Place) -> &mut Tab {
        let tabs = &mut self.workspace_mut(&place.workspace_id).tabs;
        tabs.iter_mut().find(|tab| tab.id == place.tab_id).expect("a place is current")
    }

    pub fn pane_mut(&mut self, place: &Place) -> &mut Pane {
        self.panes.get_mut(&place.pane_id).expect("a place is current")
    }

    /// A workspace with no tab yet. Returns its id.
    pub fn add_workspace(&mut self, label: String) -> String {
        self.workspaces_made += 1;
        let workspace = Workspace::new(self.workspaces_made, label);
        let id = workspace.id.clone();
        self.workspaces.push(workspace);
        id
    }

    /// Starts `argv`, or the shell, for the pane at `place`.
    pub fn spawn(
        &mut self,
        place: &Place,
        mut saved: Saved,
        argv: Option<Vec<String>>,
    ) -> Result<()> {
        let shell = || vec![env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into())];
        let mut command = self.setup.command(&argv.unwrap_or_else(shell))?;
        command.envs(place.variables());
        if !saved.cwd.is_dir() {
            saved.cwd = self.setup.home.clone();
        }
        self.panes.insert(place.pane_id.clone(), Pane::spawn(command, saved)?);
        Ok(())
    }

    /// Moves the server's focus, and every client with it.
    pub fn focus(&mut self, place: &Place) {
        self.move_own_focus(place);
        self.clients.show_in_all(&place.tab_id);
    }

    pub fn move_own_focus(&mut self, place: &Place) {
        self.active_workspace = place.workspace_id.clone();
        self.workspace_mut(&place.workspace_id).active_tab = place.tab_id.clone();
        self.tab_mut(place).focused_pane = place.pane_id.clone();
    }

    /// Takes a pane out of the layout, with the tab and workspace that it leaves empty.
    pub fn take(&mut self, place: &Place) -> Pane {
        self.workspace_mut(&place.workspace_id).remove_pane(&place.pane_id);
        self.workspaces.retain(|w| w.id != place.workspace_id || !w.tabs.is_empty());
        self.panes.remove(&place.pane_id).expect("a place is current")
    }

    /// Closes the panes that `chosen` picks, and says so with one event.
    pub fn close(&mut self, event: &str, at: &Place, chosen: impl Fn(&Place) -> bool) {
        let places = self.places();
        let panes = places.iter().filter(|place| chosen(place)).map(|p| self.take(p)).collect();
        thread::spawn(|| pane::end(panes));
        if event != "workspace.closed" {
            self.emit(event, at, json!({}));
        }
        if self.place_in_workspace(&at.workspace_id).is_none() {
            self.emit("workspace.closed", at, json!({}));
        }
    }

    /// Runs the hooks for an event about the pane, tab or workspace at `place`.
    pub fn emit(&self, name: &str, place: &Place, mut data: Value) {
        if self.fault == Some(Fault::NoEvents) {
            return;
        }
        data["workspace_id"] = json!(place.workspace_id);
        match name.split('.').next() {
            Some("pane") => data["pane_id"] = json!(place.pane_id),
            Some("tab") => data["tab_id"] = json!(place.tab_id),
            _ => {}
        }
        let kind = name.replace('.', "_");
        data["type"] = json!(kind);
        let event = json!({"event": kind, "data": data});
        for mut hook in plugins::commands(&self.setup, "events", |_, entry| entry["on"] == name) {
            hook.envs(place.variables()).env("HERDR_PLUGIN_EVENT", name);
            hook.env("HERDR_PLUGIN_EVENT_JSON", event.to_string());
            plugins::run(hook);
        }
    }

    pub fn announce(&mut self, place: &Place, detection: Detection) {
        let data = match detection {
            Detection::Found(kind) => json!({"agent": kind}),
            Detection::Released(kind) => json!({"agent": kind, "released": true}),
        };
        self.emit("pane.agent_detected", place, data);
    }

    /// Tells panes and hooks what a request did to the sizes and the focus.
    pub fn settle(&mut self) {
        if self.focused().is_none() {
            self.active_workspace =
                self.workspaces.last().map(|w| w.id.clone()).unwrap_or_default();
        }
        for tab in self.workspaces.iter().flat_map(|workspace| &workspace.tabs) {
            for (id, rect) in tab.root.places(AREA) {
                let rect = if tab.zoomed && id == tab.focused_pane { AREA } else { rect };
                self.panes[id].terminal.resize(rect.height, rect.width);
            }
        }
        self.report_focus();
        let focus = self.focused();
        if focus == self.focus {
            return;
        }
        self.focus.clone_from(&focus);
        let Some(place) = focus else { return };
        for seen in self.places().iter().filter(|other| other.tab_id == place.tab_id) {
            self.pane_mut(seen).row.iter_mut().for_each(|row| row.unseen = false);
        }
        for event in ["workspace.focused", "tab.focused", "pane.focused"] {
            self.emit(event, &place, json!({}));
        }
    }

    /// Looks at every pane.
    pub fn tick(&mut self) {
        let view = self.focused().map(|place| place.tab_id);
        let release = self.setup.release;
        let lossy = self.fault == Some(Fault::ExecLosesAgent);
        for place in self.places() {
            if !self.panes[&place.pane_id].shell.is_alive() {
                self.close("pane.exited", &place, |other| *other == place);
                continue;
            }
            if let Some(detection) = self.pane_mut(&place).detect(release, lossy) {
                self.announce(&place, detection);
            }
            let Pane { row: Some(row), terminal, .. } = self.pane_mut(&place) else { continue };
            let before = row.status();
            let title = terminal.emulator().callbacks().title.clone();
            row.classify(release, &terminal.text(), &title, view.as_ref() == Some(&place.tab_id));
            if row.status() != before {
                let data = json!({"agent": row.kind, "agent_status": row.status()});
                self.emit("pane.agent_status_changed", &place, data);
            }
        }
        self.panes.retain(|id, pane| id != crate::api::POPUP || pane.shell.is_alive());
        self.settle();
        let now = json!(self.stored()).to_string();
        if now != self.on_disk
            && self.changed_at.get_or_insert_with(Instant::now).elapsed() >= SAVE_DELAY
        {
            self.save();
        }
    }
}

impl Place {
    pub fn variables(&self) -> [(&str, &str); 3] {
        [
            ("HERDR_WORKSPACE_ID", &self.workspace_id),
            ("HERDR_TAB_ID", &self.tab_id),
            ("HERDR_PANE_ID", &self.pane_id),
        ]
    }
}
