//! Finds what the person means by a name.

use std::path::Path;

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

impl<'a> Found<'a> {
    pub fn pane(&self) -> Option<&'a Pane> {
        if let Self::Pane(pane) = self { Some(pane) } else { None }
    }
}

/// The names of where an agent is.
struct Place<'a> {
    tab: &'a str,
    workspace: &'a str,
    title: Option<String>,
    directory: String,
}

impl Place<'_> {
    /// Whether `name` is `WORKSPACE/last`.
    fn is_below(&self, name: &str, last: &str) -> bool {
        name.strip_prefix(self.workspace).and_then(|rest| rest.strip_prefix('/')) == Some(last)
    }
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

    /// Ids and names come first, then tabs, workspaces, titles and directories, then records that
    /// have no pane.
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
            panes = self.by_place(name)?;
        }
        if !panes.is_empty() {
            return Ok(panes.into_iter().map(Found::Pane).collect());
        }
        let Some(record) = self.paneless(name)? else {
            bail!(
                "there is no agent at {name:?}. Give an id such as w1:p2, or the name of an agent, \
tab, workspace or directory; `{NAME} status` lists them"
            );
        };
        Ok(vec![Found::Paneless(record)])
    }

    /// The agents at the first kind of place that has this name. That must be one tab or workspace.
    fn by_place(&self, name: &str) -> Result<Vec<&'a Pane>> {
        type Test<'t> = &'t dyn Fn(&Place) -> bool;
        let places: Vec<_> = self.agent_panes().map(|pane| (pane, self.place_of(pane))).collect();
        let is_in_directory =
            |place: &Place| !name.is_empty() && Path::new(&place.directory).ends_with(name);
        let kinds: [(&str, Test); 4] = [
            ("tab", &|it| it.tab == name || it.is_below(name, it.tab)),
            ("workspace", &|it| it.workspace == name),
            ("tab", &|it| it.title.iter().any(|title| title == name || it.is_below(name, title))),
            ("tab", &is_in_directory),
        ];
        for (kind, is_named) in kinds {
            let panes: Vec<_> =
                places.iter().filter(|(_, it)| is_named(it)).map(|(pane, _)| *pane).collect();
            let Some(first) = panes.first() else { continue };
            let is_with_first = |pane: &&Pane| {
                pane.tab_id == first.tab_id
                    || (kind == "workspace" && pane.workspace_id == first.workspace_id)
            };
            ensure!(
                panes.iter().all(is_with_first),
                "more than one {kind} goes by {name:?}; give a pane's id from `{NAME} status`"
            );
            return Ok(panes);
        }
        Ok(Vec::new())
    }

    fn place_of(&self, pane: &Pane) -> Place<'a> {
        let (tab, workspace) = self.snapshot.labels(pane);
        let record = self.records.in_pane(pane, self.snapshot);
        let saved_title = || record?.sleep.as_ref()?.details.title.clone();
        let directory = record.map(|it| it.launch.directory().to_string_lossy().into_owned());
        Place {
            tab,
            workspace,
            title: self
                .panes
                .agent(pane)
                .and_then(|it| it.details(pane).title)
                .or_else(saved_title),
            directory: directory.or_else(|| pane.cwd.clone()).unwrap_or_default(),
        }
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
                || record.tab.as_ref().is_some_and(|tab| {
                    [&tab.label, &tab.workspace_label].contains(&&name.to_owned())
                })
                || record.place_name() == name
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
