//! Keeps herdr's badges, agent names and pane labels in step with the records.
//!
//! A request here that fails is made again in the next pass.

use std::collections::HashMap;

use hibernate_protocol::advice::Advice;
use hibernate_protocol::{TerminalId, WorkspaceId};

use crate::herdr;
use crate::labels;
use crate::panes::Panes;
use crate::pass::Pass;
use crate::record::{LaunchFidelity, Phase, Record};
use crate::records::Records;

/// The badges that the guests want shown, and those that herdr was last given.
#[derive(Default)]
pub struct Sidebar {
    pub advice: Option<Advice>,
    badges: HashMap<TerminalId, Option<String>>,
    tokens: HashMap<WorkspaceId, Option<String>>,
}

impl Sidebar {
    /// Forgets what was sent, as a new run of herdr has none of it.
    pub fn reset(&mut self) {
        *self = Self { advice: self.advice.take(), ..Self::default() };
    }

    pub fn sync_labels_and_names(pass: &Pass, panes: &Panes, records: &Records) {
        let by_pane = records.by_pane(pass.snapshot);
        for pane in pass.snapshot.panes() {
            let record = by_pane.get(&pane.terminal_id).copied();
            let is_left_alone =
                labels::tag_of(pane).is_some_and(|tag| records.left_alone.contains(&tag.into()));
            let label = labels::label(pane, record);
            let is_outdated = label != pane.label && !is_left_alone;
            let border = label.as_deref().and_then(labels::border);
            // A title that is there already is ours, or hides the tag just as well.
            if is_outdated || (border.is_some() && pane.title.is_none()) {
                succeeds(pass.herdr.title(&pane.pane_id, border));
            }
            if is_outdated {
                succeeds(pass.herdr.label(&pane.pane_id, label.as_deref()));
            }
            let Some(record) = record.filter(|_| pane.agent.is_some()) else { continue };
            let Some(name) = record.name.as_ref().filter(|_| pass.snapshot.name_in(pane).is_none())
            else {
                continue;
            };
            let has_lasting_row = match record.phase {
                Phase::Awake { leader } | Phase::Waking { leader } => pass.system.is_alive(leader),
                _ => panes.has_ready_sleeper(pane, pass.system.now()),
            };
            if has_lasting_row {
                succeeds(pass.herdr.name_agent(&pane.pane_id, name));
            }
        }
    }

    pub fn sync_badges(&mut self, pass: &Pass, records: &Records) {
        let Some(advice) = &self.advice else { return };
        let snapshot = pass.snapshot;
        let by_pane = records.by_pane(pass.snapshot);
        self.badges.retain(|terminal, _| snapshot.terminal(terminal).is_some());
        for pane in snapshot.panes() {
            let advised = advice.pane_badges.get(&pane.pane_id).cloned();
            let badge =
                by_pane.get(&pane.terminal_id).and_then(|record| warning(record)).or(advised);
            // A badge that we did not set may be an earlier daemon's.
            let shown = self
                .badges
                .entry(pane.terminal_id.clone())
                .or_insert_with(|| pane.display_agent.clone());
            if badge != *shown && succeeds(pass.herdr.badge(&pane.pane_id, badge.as_deref())) {
                *shown = badge;
            }
        }
        let mut before = std::mem::take(&mut self.tokens);
        for workspace in
            snapshot.layout().workspaces.iter().map(|workspace| &workspace.workspace_id)
        {
            let token = advice.workspace_badges.get(workspace).cloned();
            let mut shown = before.remove(workspace).flatten();
            if token != shown && succeeds(pass.herdr.token(workspace, token.as_deref())) {
                shown = token;
            }
            self.tokens.insert(workspace.clone(), shown);
        }
    }
}

/// A warning that the person must see, whatever the guest's badge says.
fn warning(record: &Record) -> Option<String> {
    let what = match (&record.phase, &record.fidelity) {
        (Phase::Awake { .. }, LaunchFidelity::Bare { .. }) => "restarted bare",
        (Phase::Awake { .. }, _) if !record.input.kept.is_empty() => "input kept",
        _ => return None,
    };
    Some(format!("⚠ {} {what}", record.agent))
}

fn succeeds(result: herdr::Result<()>) -> bool {
    result.inspect_err(|error| tracing::debug!(%error, "the sidebar was not updated")).is_ok()
}
