//! Finds what the person means by a name.

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::control::Selection;
use hibernate_protocol::{RecordId, TabId};

use crate::NAME;
use crate::herdr::Pane;
use crate::panes::Panes;
use crate::record::Record;
use crate::records::Records;
use crate::snapshot::IndexedSnapshot;

/// One agent that a target names.
#[derive(Clone)]
pub enum Found<'a> {
    Pane(&'a Pane),
    /// Parked or detached.
    Paneless(RecordId),
}

pub struct Targets<'a, 'b> {
    pub snapshot: &'a IndexedSnapshot,
    pub panes: &'b Panes,
    pub records: &'b Records,
}

impl<'a, 'b> Targets<'a, 'b> {
    pub fn select(&self, selection: &Selection) -> Result<Vec<Found<'a>>> {
        match selection {
            Selection::All => Ok(self.agent_panes().map(Found::Pane).collect()),
            Selection::Named(names) => {
                Ok(names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>()?.concat())
            }
        }
    }

    /// Ids and names outrank tab labels, which outrank records that have no pane.
    pub fn find(&self, name: &str) -> Result<Vec<Found<'a>>> {
        let is_named = |pane: &&Pane| {
            [pane.pane_id.as_str(), pane.tab_id.as_str(), pane.workspace_id.as_str()]
                .contains(&name)
                || self.snapshot.name_in(pane).is_some_and(|own| own == name)
                || self
                    .records
                    .in_pane(pane, self.snapshot)
                    .is_some_and(|record| record.answers_to(name))
        };
        let mut panes: Vec<_> = self.agent_panes().filter(is_named).collect();
        if panes.is_empty() {
            panes.extend(self.agent_panes().filter(|pane| self.snapshot.labels(pane).0 == name));
            ensure!(
                panes.iter().all(|pane| pane.tab_id == panes[0].tab_id),
                "more than one tab is labelled {name:?}; give a pane's id from `{NAME} status`"
            );
        }
        if !panes.is_empty() {
            return Ok(panes.into_iter().map(Found::Pane).collect());
        }
        let Some(record) = self.paneless(name)? else {
            bail!(
                "there is no agent at {name:?}. Give a pane, tab or workspace id such as w1:p2, a \
                 tab's label or an agent's name; `{NAME} status` lists them"
            );
        };
        Ok(vec![Found::Paneless(record)])
    }

    pub fn find_tab(&self, name: &str) -> Result<TabId> {
        let tab_of =
            |found| if let Found::Pane(pane) = found { Some(pane.tab_id.clone()) } else { None };
        let mut tabs: Vec<_> = self.find(name)?.into_iter().filter_map(tab_of).collect();
        tabs.dedup();
        ensure!(tabs.len() == 1, "{name:?} is not exactly one open tab; give a tab's id or label");
        Ok(tabs.remove(0))
    }

    pub fn find_paneless(&self, name: &str) -> Result<RecordId> {
        self.paneless(name)?.with_context(|| {
            format!("nothing parked or detached is called {name:?}; `{NAME} status` lists them")
        })
    }

    pub fn record(&self, found: &Found) -> Option<&'b Record> {
        match found {
            Found::Pane(pane) => self.records.in_pane(pane, self.snapshot),
            Found::Paneless(id) => self.records.get(id).map(|lifecycle| lifecycle.record()),
        }
    }

    /// Such as `claude in "api" (w1:p2)`, for messages.
    pub fn describe(&self, found: &Found) -> String {
        match (found, self.record(found)) {
            (Found::Pane(pane), _) if let Some(agent) = self.panes.agent(pane) => {
                self.snapshot.describe_agent(pane, &agent.kind)
            }
            (_, Some(record)) => record.to_string(),
            (Found::Pane(pane), None) => pane.pane_id.to_string(),
            (Found::Paneless(id), None) => id.to_string(),
        }
    }

    /// A parked or detached record, by its id, its agent's name, or its former pane or tab.
    fn paneless(&self, name: &str) -> Result<Option<RecordId>> {
        let is_named = |record: &&Record| {
            record.answers_to(name)
                || [record.place.tab.as_str(), record.place.pane.as_str()].contains(&name)
                || record.tab.as_ref().is_some_and(|tab| tab.label == name)
        };
        let found: Vec<_> = self
            .records
            .iter()
            .filter(|record| !record.phase.has_pane())
            .filter(is_named)
            .collect();
        if !found.iter().all(|record| record.place.shares_tab_with(&found[0].place)) {
            let ids: Vec<_> = found.iter().map(|record| record.id.as_str()).collect();
            bail!("{name:?} could be any of {}; give one of these", ids.join(", "));
        }
        Ok(found.first().map(|record| record.id.clone()))
    }

    fn agent_panes(&self) -> impl Iterator<Item = &'a Pane> {
        let has_agent = |pane: &&Pane| {
            self.panes.agent(pane).is_some() || self.records.in_pane(pane, self.snapshot).is_some()
        };
        self.snapshot.panes().iter().filter(has_agent)
    }
}
