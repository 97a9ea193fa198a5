//! Keeps herdr's badges, agent names and pane labels in step with the records.

use std::collections::{BTreeMap, HashMap};

use hibernate_protocol::{TerminalId, WorkspaceId};
use hibernate_sandbox::Advice;

use super::{Keeper, Look};
use crate::herdr::Pane;
use crate::lifecycle::locate;
use crate::record::{Context, Phase, Record};

/// Each request here that fails is simply made again at the next look.
#[derive(Default)]
pub struct Sidebar {
    pub advice: Option<Advice>,
    badges: HashMap<TerminalId, Option<String>>,
    tokens: BTreeMap<WorkspaceId, String>,
}

impl Sidebar {
    /// A new run of herdr has none of what was sent to the last.
    pub fn forget(&mut self) {
        self.badges.clear();
        self.tokens.clear();
    }
}

/// What the person must know, whatever the guest's badge says.
fn warning(record: &Record) -> Option<String> {
    match (&record.phase, &record.context) {
        (Phase::Awake { .. }, Context::Stripped { .. }) => Some("restarted bare"),
        (Phase::Awake { .. }, _) if !record.mail.kept.is_empty() => Some("input kept"),
        _ => None,
    }
    .map(|what| format!("⚠ {} {what}", record.agent))
}

impl Keeper {
    /// The agent's name. herdr drops it with the row, which is not the person taking it away.
    pub(super) fn name(&self, pane: &Pane, record: &Record, look: &Look) -> Option<String> {
        let cleared = matches!(record.phase, Phase::Awake { .. })
            && pane.agent.is_some()
            && pane.session() == Some(&record.session)
            && self.job(pane).is_some_and(|job| job.inspection.is_ok())
            && self
                .last
                .as_ref()
                .is_some_and(|last| last.server == look.server && last.name_in(pane).is_some());
        look.name_in(pane).or(record.name.as_ref().filter(|_| !cleared)).cloned()
    }

    pub(super) fn tend_labels_and_names(&self, look: &Look) {
        let residents = self.residents(look);
        for pane in &look.snapshot.panes {
            let record = residents.get(&pane.terminal_id).map(|id| self.lives[id].record());
            let unusable =
                locate::tag_of(pane).is_some_and(|tag| self.left_alone.contains(&tag.into()));
            let label = locate::label(pane, record);
            if label != pane.label && !unusable {
                let _ = self.herdr.label(&pane.pane_id, label.as_deref());
            }
            let Some(record) = record.filter(|_| pane.agent.is_some()) else { continue };
            let lasting_row = match record.phase {
                Phase::Awake { leader } | Phase::Waking { leader } => leader.is_alive(),
                _ => self.panes.get(&pane.terminal_id).is_some_and(|watch| watch.seated),
            };
            if let (Some(name), None, true) = (&record.name, look.name_in(pane), lasting_row) {
                let _ = self.herdr.name_agent(&pane.pane_id, name);
            }
        }
    }

    pub(super) fn tend_badges(&mut self) {
        let (Some(look), Some(advice)) = (&self.last, &self.sidebar.advice) else { return };
        let residents = self.residents(look);
        let mut shown = std::mem::take(&mut self.sidebar.badges);
        for pane in &look.snapshot.panes {
            let record = residents.get(&pane.terminal_id).map(|id| self.lives[id].record());
            let advised = advice.pane_badges.get(&pane.pane_id).cloned();
            let badge = record.and_then(warning).or(advised);
            // A badge that we did not set may be an earlier daemon's.
            let before =
                shown.remove(&pane.terminal_id).unwrap_or_else(|| pane.display_agent.clone());
            let done = badge == before || self.herdr.badge(&pane.pane_id, badge.as_deref()).is_ok();
            self.sidebar.badges.insert(pane.terminal_id.clone(), if done { badge } else { before });
        }
        let mut shown = std::mem::take(&mut self.sidebar.tokens);
        for workspace in look.snapshot.layout.workspaces.iter().map(|w| &w.workspace_id) {
            let (token, before) = (advice.workspace_badges.get(workspace), shown.remove(workspace));
            let done = token == before.as_ref()
                || self.herdr.token(workspace, token.map(String::as_str)).is_ok();
            let now = if done { token.cloned() } else { before };
            self.sidebar.tokens.extend(now.map(|token| (workspace.clone(), token)));
        }
    }

    /// Takes away every badge, and the tags of panes whose agents are awake.
    pub(super) fn clear_sidebar(&mut self) {
        self.lives.retain(|_, life| !matches!(life.record().phase, Phase::Awake { .. }));
        self.sidebar.advice = Some(Advice::default());
        self.tend_badges();
        if let Ok(look) = self.look(super::Depth::Glance) {
            self.tend_labels_and_names(&look);
        }
    }
}
