//! Finds what the person means by a name.

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::control::Selection;
use hibernate_protocol::{RecordId, TabId};

use super::{Keeper, Look};
use crate::NAME;
use crate::herdr::Pane;
use crate::lifecycle::Life;
use crate::record::Record;

/// One agent that a target names.
#[derive(Clone)]
pub enum Subject<'a> {
    Pane(&'a Pane),
    /// Parked or detached.
    Homeless(RecordId),
}

impl Keeper {
    pub(super) fn select<'a>(
        &self,
        targets: &Selection,
        look: &'a Look,
    ) -> Result<Vec<Subject<'a>>> {
        match targets {
            Selection::All => Ok(self.agent_panes(look).map(Subject::Pane).collect()),
            Selection::Named(names) => {
                let found: Result<Vec<_>> =
                    names.iter().map(|name| self.find(name, look)).collect();
                Ok(found?.concat())
            }
        }
    }

    /// Ids and names outrank tab labels, which outrank records that have no pane.
    pub(super) fn find<'a>(&self, name: &str, look: &'a Look) -> Result<Vec<Subject<'a>>> {
        let named = |pane: &&Pane| {
            [pane.pane_id.as_str(), pane.tab_id.as_str(), pane.workspace_id.as_str()]
                .contains(&name)
                || look.name_in(pane).is_some_and(|own| own == name)
                || self.resident(pane, look).is_some_and(|record| record.answers_to(name))
        };
        let mut panes: Vec<_> = self.agent_panes(look).filter(named).collect();
        if panes.is_empty() {
            panes.extend(self.agent_panes(look).filter(|pane| look.labels(pane).0 == name));
            ensure!(
                panes.iter().all(|pane| pane.tab_id == panes[0].tab_id),
                "more than one tab is labelled {name:?}; give a pane's id from `{NAME} status`"
            );
        }
        if !panes.is_empty() {
            return Ok(panes.into_iter().map(Subject::Pane).collect());
        }
        let Some(record) = self.homeless(name)? else {
            bail!(
                "there is no agent at {name:?}. Give a pane, tab or workspace id such as w1:p2, a \
                 tab's label or an agent's name; `{NAME} status` lists them"
            );
        };
        Ok(vec![Subject::Homeless(record)])
    }

    pub(super) fn find_tab(&self, name: &str, look: &Look) -> Result<TabId> {
        let tab_of = |subject: &Subject| match subject {
            Subject::Pane(pane) => Some(pane.tab_id.clone()),
            Subject::Homeless(_) => None,
        };
        let mut tabs: Vec<_> = self.find(name, look)?.iter().filter_map(tab_of).collect();
        tabs.dedup();
        ensure!(tabs.len() == 1, "{name:?} is not exactly one open tab; give a tab's id or label");
        Ok(tabs.remove(0))
    }

    pub(super) fn find_homeless(&self, name: &str) -> Result<RecordId> {
        self.homeless(name)?.with_context(|| {
            format!("nothing parked or detached is called {name:?}; `{NAME} status` lists them")
        })
    }

    /// A parked or detached record, by its id, its agent's name, or its former pane or tab.
    fn homeless(&self, name: &str) -> Result<Option<RecordId>> {
        let named = |record: &&Record| {
            record.answers_to(name)
                || [record.place.tab.as_str(), record.place.pane.as_str()].contains(&name)
                || record.tab.as_ref().is_some_and(|tab| tab.label == name)
        };
        let homeless = self.lives.values().map(Life::record).filter(|r| !r.phase.has_pane());
        let found: Vec<_> = homeless.filter(named).collect();
        if !found.iter().all(|record| record.place.shares_tab_with(&found[0].place)) {
            let ids: Vec<_> = found.iter().map(|record| record.id.as_str()).collect();
            bail!("{name:?} could be any of {}; give one of these", ids.join(", "));
        }
        Ok(found.first().map(|record| record.id.clone()))
    }

    fn agent_panes<'a>(&self, look: &'a Look) -> impl Iterator<Item = &'a Pane> {
        let panes = look.snapshot.panes.iter();
        panes.filter(|pane| self.job(pane).is_some() || self.resident(pane, look).is_some())
    }

    /// Such as `w1:p2 (claude)`, for messages.
    pub(super) fn describe(&self, pane: &Pane, look: &Look) -> String {
        match (self.resident(pane, look), self.job(pane)) {
            (Some(record), _) => record.to_string(),
            (None, Some(job)) => format!("{} ({})", pane.pane_id, job.kind),
            (None, None) => pane.pane_id.to_string(),
        }
    }
}
