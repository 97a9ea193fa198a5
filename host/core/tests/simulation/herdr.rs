//! The world as the real supervisor sees it through herdr.

use std::cell::RefMut;
use std::collections::BTreeSet;
use std::io;

use hibernate_core::herdr::{
    self, AgentRow, AgentSession, Error, Leaf, Node, Result, Site, Snapshot,
};
use hibernate_core::ports::Herdr;
use hibernate_process::ProcessId;
use hibernate_protocol::layout::{Layout, Tab, Workspace};
use hibernate_protocol::panes_view::Activity;
use hibernate_protocol::{PaneId, TabId, WorkspaceId};

use crate::agent::Stage;
use crate::machine::Machine;
use crate::pane::{Pane, process_id, tab_id};
use crate::world::World;

const WORKSPACE: &str = "w1";

impl Machine {
    /// The world at a request, which may fail before it has any effect.
    fn request(&self) -> Result<RefMut<'_, World>> {
        let mut world = self.world_later();
        if world.fault(300) { Err(refusal("it is busy")) } else { Ok(world) }
    }

    fn request_about(&self, id: &PaneId) -> Result<(RefMut<'_, World>, usize)> {
        let world = self.request()?;
        let at = world.panes.iter().position(|pane| pane.id() == *id);
        Ok((world, at.ok_or_else(|| refusal("no such pane"))?))
    }
}

fn refusal(message: &str) -> Error {
    Error::Refused { method: "a request", message: message.into() }
}

fn describe(pane: &Pane) -> herdr::Pane {
    let sleeper = pane.sleeper.as_ref().and_then(|sleeper| sleeper.kind.clone());
    herdr::Pane {
        pane_id: pane.id(),
        terminal_id: pane.terminal.to_string().into(),
        workspace_id: WORKSPACE.into(),
        tab_id: tab_id(pane.tab),
        cwd: Some("/".into()),
        label: pane.label.clone(),
        agent: pane.agent.as_ref().map(|agent| agent.kind.clone()).or(sleeper),
        agent_status: pane.agent.as_ref().map_or(Activity::Idle, |agent| agent.activity()),
        agent_session: pane.remembered.clone().map(|(agent, value)| AgentSession { agent, value }),
        ..herdr::Pane::default()
    }
}

impl Herdr for Machine {
    fn snapshot(&self) -> Result<(Snapshot, ProcessId)> {
        let mut world = self.request()?;
        world
            .panes
            .iter_mut()
            .flat_map(|pane| &mut pane.agent)
            .for_each(|agent| agent.listed_changes = agent.changes);
        let tabs: BTreeSet<_> = world.panes.iter().map(|pane| pane.tab).collect();
        let tab =
            |tab| Tab { tab_id: tab_id(tab), workspace_id: WORKSPACE.into(), label: String::new() };
        let layout = Layout {
            focused_tab_id: Some(tab_id(world.focused_tab)),
            workspaces: vec![Workspace { workspace_id: WORKSPACE.into(), ..Workspace::default() }],
            tabs: tabs.into_iter().map(tab).collect(),
            ..Layout::default()
        };
        let row = |pane: &Pane| {
            Some(AgentRow {
                pane_id: pane.id(),
                name: None,
                state_change_seq: pane.agent.as_ref()?.changes,
            })
        };
        let panes = world.panes.iter().map(describe).collect();
        let agents = world.panes.iter().filter_map(row).collect();
        world.focused_tab = world.focus_after_snapshot.take().unwrap_or(world.focused_tab);
        Ok((Snapshot { layout, panes, agents }, world.server))
    }

    fn pane(&self, pane: &PaneId) -> Result<herdr::Pane> {
        self.request_about(pane).map(|(world, at)| describe(&world.panes[at]))
    }

    fn is_in_view(&self, tab: &TabId) -> Result<bool> {
        Ok(tab_id(self.request()?.focused_tab) == *tab)
    }

    fn shell(&self, pane: &PaneId) -> Result<Option<ProcessId>> {
        self.request_about(pane).map(|(world, at)| Some(process_id(world.panes[at].shell.pid)))
    }

    fn screen(&self, pane: &hibernate_core::herdr::Pane) -> Result<String> {
        self.request_about(&pane.pane_id).map(|(world, at)| world.panes[at].screen())
    }

    fn export(&self, tab: &TabId) -> Result<Node> {
        let world = self.request()?;
        let leaf = |pane: &Pane| {
            Node::Pane(Leaf { pane_id: Some(pane.id()), label: pane.label.clone(), cwd: None })
        };
        let split = |first, second| Node::Split {
            direction: "right".into(),
            ratio: 0.5,
            first: Box::new(first),
            second: Box::new(second),
        };
        let leaves = world.panes.iter().filter(|pane| tab_id(pane.tab) == *tab).map(leaf);
        leaves.reduce(split).ok_or_else(|| refusal("no such tab"))
    }

    fn is_plugin_enabled(&self) -> Result<bool> {
        self.request().map(|_| true)
    }

    fn resumes_agents(&self) -> bool {
        self.world().herdr_resumes
    }

    fn send(&self, pane: &PaneId, text: &str) -> Result<()> {
        let (mut world, at) = self.request_about(pane)?;
        let pane = &world.panes[at];
        // All that is typed for a shell has a key that erases.
        let is_for_agent = text.contains("\x1b[200~") || !text.contains(['\x15', '\x7f', '\n']);
        if !is_for_agent
            && (!pane.is_at_shell() || pane.shell.is_asking || pane.resume_at.is_some())
        {
            world.promises.fail(format!("{text:?} was typed where no shell read a command"));
        }
        world.promises.lines_typed += u64::from(text.ends_with('\n'));
        world.write(at, text);
        if world.fault(50) {
            return Err(Error::Garbled {
                method: "a request",
                cause: io::ErrorKind::TimedOut.into(),
            });
        }
        Ok(())
    }

    fn press_enter(&self, pane: &PaneId) -> Result<()> {
        self.send(pane, "\r")
    }

    fn focus(&self, pane: &PaneId) -> Result<()> {
        self.request_about(pane).map(|(mut world, at)| world.focus(at))
    }

    fn label(&self, pane: &PaneId, label: Option<&str>) -> Result<()> {
        self.request_about(pane)
            .map(|(mut world, at)| world.panes[at].label = label.map(Into::into))
    }

    fn name_agent(&self, pane: &PaneId, _: &str) -> Result<()> {
        self.request_about(pane).map(drop)
    }

    fn title(&self, pane: &PaneId, _: Option<&str>) -> Result<()> {
        self.request_about(pane).map(drop)
    }

    fn badge(&self, pane: &PaneId, _: Option<&str>) -> Result<()> {
        self.request_about(pane).map(drop)
    }

    fn token(&self, _: &WorkspaceId, _: Option<&str>) -> Result<()> {
        self.request().map(drop)
    }

    fn notify(&self, _: &str) -> Result<()> {
        self.request().map(drop)
    }

    fn build_tab(&self, _: Site, _: Option<&str>, root: &Node) -> Result<Node> {
        let mut world = self.request()?;
        let mut built = root.clone();
        world.focused_tab = world.serial();
        let tab = world.focused_tab;
        for leaf in built.leaves() {
            let at = world.open_pane(tab);
            let pane = &mut world.panes[at];
            pane.housed = None;
            pane.label = leaf.label.clone();
            leaf.pane_id = Some(pane.id());
        }
        Ok(built)
    }

    fn close_tab(&self, tab: &TabId) -> Result<()> {
        let had_agent =
            self.world().panes.iter().any(|pane| tab_id(pane.tab) == *tab && pane.agent.is_some());
        let mut world = self.request()?;
        while let Some(at) = world.panes.iter().position(|pane| tab_id(pane.tab) == *tab) {
            let pane = &world.panes[at];
            // A prompt can wake a sleeper in the very instant of the close. It is kept on disk.
            let is_just_woken =
                |stage| !had_agent || pane.holds_input() || matches!(stage, Stage::Starting { .. });
            if pane.editor.is_some()
                || pane.agent.as_ref().is_some_and(|agent| !is_just_woken(agent.stage))
            {
                world.promises.fail(format!("{tab} was closed on a live program"));
            }
            world.close_pane(at);
        }
        world.promises.parks += 1;
        Ok(())
    }

    fn close_workspace(&self, _: &WorkspaceId) -> Result<()> {
        Err(refusal("it is the last workspace"))
    }
}
