//! Tabs: when each was seen, and saving, closing and rebuilding them.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hibernate_process::Table;
use hibernate_protocol::{Moment, RecordId, TabId};

use super::observe::Foreground;
use super::{Depth, Keeper, Look};
use crate::herdr::{Leaf, Node, Pane, Site};
use crate::lifecycle::locate::untag;
use crate::lifecycle::{Life, Order};
use crate::record::{Phase, Record, SavedTab};

const VISITS_KEPT: usize = 32;

pub struct Watch {
    pub last_seen: Moment,
    pub visits: VecDeque<Moment>,
    in_view: bool,
    /// The tab as last exported, and a hash of all that would make that out of date.
    saved: Option<(u64, SavedTab)>,
}

impl Look {
    pub fn panes_in(&self, tab: &TabId) -> impl Iterator<Item = &Pane> {
        self.snapshot.panes.iter().filter(move |pane| pane.tab_id == *tab)
    }

    /// The labels of the pane's tab and workspace.
    pub fn labels(&self, pane: &Pane) -> (&str, &str) {
        let layout = &self.snapshot.layout;
        let tab = layout.tabs.iter().find(|tab| tab.tab_id == pane.tab_id);
        let workspace = layout.workspaces.iter().find(|w| w.workspace_id == pane.workspace_id);
        (tab.map_or("", |tab| &tab.label), workspace.map_or("", |workspace| &workspace.label))
    }
}

impl Keeper {
    pub(super) fn watch_tabs(&mut self, look: &Look) {
        let layout = &look.snapshot.layout;
        let present: HashSet<_> = layout.tabs.iter().map(|tab| &tab.tab_id).collect();
        self.tabs.retain(|tab, _| present.contains(tab));
        for tab in present {
            let watch = self.tabs.entry(tab.clone()).or_insert_with(|| Watch {
                last_seen: look.at,
                visits: VecDeque::new(),
                in_view: false,
                saved: None,
            });
            let in_view = layout.focused_tab_id.as_ref() == Some(tab);
            if in_view && !watch.in_view {
                watch.visits.push_back(look.at);
                watch.visits.drain(..watch.visits.len().saturating_sub(VISITS_KEPT));
            }
            if in_view || watch.in_view {
                watch.last_seen = look.at;
            }
            watch.in_view = in_view;
        }
    }

    /// The pane's tab, ready for the day that it is closed.
    pub(super) fn saved_tab(&mut self, pane: &Pane, look: &Look) -> Option<SavedTab> {
        let (label, workspace_label) = look.labels(pane);
        let mut hasher = DefaultHasher::new();
        (label, workspace_label).hash(&mut hasher);
        for pane in look.panes_in(&pane.tab_id) {
            (&pane.pane_id, &pane.cwd, pane.label.as_deref().and_then(|l| untag(l).0))
                .hash(&mut hasher);
        }
        let layouts = &look.snapshot.layout.layouts;
        for placed in layouts.iter().filter(|l| l.tab_id == pane.tab_id).flat_map(|l| &l.panes) {
            (&placed.pane_id, placed.rect.width, placed.rect.height).hash(&mut hasher);
        }
        let watch = self.tabs.get_mut(&pane.tab_id)?;
        if watch.saved.as_ref().is_none_or(|(hash, _)| *hash != hasher.finish()) {
            let mut root = self.herdr.export(&pane.tab_id).ok()?;
            for leaf in root.leaves() {
                leaf.label = leaf.label.as_deref().and_then(|l| untag(l).0).map(str::to_owned);
            }
            let tab =
                SavedTab { label: label.into(), workspace_label: workspace_label.into(), root };
            watch.saved = Some((hasher.finish(), tab));
        }
        watch.saved.as_ref().map(|(_, tab)| tab.clone())
    }

    /// Begins to stop the tab's agents, if all of them can be stopped and nothing else runs there.
    pub(super) fn begin_parking(&mut self, tab: &TabId, look: &Look) -> Result<Vec<RecordId>> {
        self.ensure_only_agents_run(tab, look)?;
        let awake: Vec<_> = look.panes_in(tab).filter(|pane| self.job(pane).is_some()).collect();
        for pane in &awake {
            let record = self.resident(pane, look).cloned();
            self.look_closely(pane, record.as_ref(), look);
            let refusals = self.job(pane).map(|job| self.refusals(job, record.as_ref()));
            if let Some(why) = refusals.iter().flatten().find(|why| !why.yields_to_the_person()) {
                bail!("{} stays awake: {why}", pane.pane_id);
            }
        }
        for pane in awake {
            let stop = self.begin_stop(pane, Order::Manual, look);
            stop.map_err(|why| anyhow!("{} stays awake: {why}", pane.pane_id))?;
        }
        let residents = look.panes_in(tab).filter_map(|pane| self.resident(pane, look));
        let records: Vec<_> = residents.map(|record| record.id.clone()).collect();
        ensure!(!records.is_empty(), "it has no agent");
        Ok(records)
    }

    /// Closes a tab whose agents are all asleep. Their lifecycles then find them parked.
    pub(super) fn close_tab(
        &mut self,
        tab: &TabId,
        records: &[RecordId],
        look: &Look,
    ) -> Result<()> {
        self.mark_parking(records, true, look);
        let closed = self.close_if_still_safe(tab, records, look);
        if closed.is_err() {
            self.mark_parking(records, false, look);
        }
        closed
    }

    fn close_if_still_safe(
        &mut self,
        tab: &TabId,
        records: &[RecordId],
        look: &Look,
    ) -> Result<()> {
        for life in records.iter().filter_map(|id| self.lives.get(id)) {
            ensure!(life.record().tab.is_some(), "herdr did not give its layout");
            ensure!(life.record().phase.is_resting(), "{} woke up", life.record());
            life.save_error()
                .map_or(Ok(()), |error| Err(anyhow!("it cannot be saved: {error}")))?;
        }
        self.ensure_only_agents_run(tab, look)?;
        let workspace =
            look.panes_in(tab).next().map(|pane| &pane.workspace_id).context("it is gone")?;
        let mut siblings =
            look.snapshot.layout.tabs.iter().filter(|t| t.workspace_id == *workspace);
        match self.herdr.close_tab(tab) {
            // Some herdrs will not close a workspace's last tab.
            Err(crate::herdr::Error::Refused { .. }) if siblings.all(|t| t.tab_id == *tab) => {
                Ok(self.herdr.close_workspace(workspace)?)
            }
            closed => Ok(closed?),
        }
    }

    fn mark_parking(&mut self, records: &[RecordId], parking: bool, look: &Look) {
        for id in records {
            if let Some(life) = self.lives.get_mut(id) {
                life.amend(|record| record.rest.iter_mut().for_each(|rest| rest.parking = parking));
            }
            self.step(id, look);
        }
    }

    fn ensure_only_agents_run(&mut self, tab: &TabId, look: &Look) -> Result<()> {
        for pane in look.panes_in(tab) {
            let watch =
                self.watch(pane).with_context(|| format!("{} cannot be seen", pane.pane_id))?;
            let allowed = match watch.foreground() {
                Foreground::Shell(_) => None,
                Foreground::Sleeper(leader) => Some(leader),
                Foreground::Job(leader)
                    if watch.job.as_ref().is_some_and(|j| j.leader == leader) =>
                {
                    Some(leader)
                }
                _ => bail!("a program is running in {}", pane.pane_id),
            };
            let table = Table::read()?;
            let own = allowed.map(|leader| table.descendants(leader.pid)).unwrap_or_default();
            let mut others = table.descendants(watch.shell.pid);
            others
                .retain(|other| Some(other.id) != allowed && own.iter().all(|p| p.id != other.id));
            if let Some(other) = others.first() {
                bail!("{} is running in {}", other.name, pane.pane_id);
            }
        }
        Ok(())
    }

    /// Builds a tab for a parked or detached record, and returns the records that moved in.
    pub(super) fn restore(&mut self, id: &RecordId, look: &Look) -> Result<Vec<RecordId>> {
        let record = self.lives.get(id).context("there is no such record")?.record().clone();
        let (household, mut tab) = self.household(&record);
        let former: Vec<_> =
            tab.root.leaves().into_iter().map(|leaf| leaf.pane_id.take()).collect();
        for leaf in tab.root.leaves() {
            // The sleeper says that an agent's directory is gone. herdr would refuse the whole tab.
            leaf.cwd.take_if(|directory| !Path::new(directory).is_dir());
        }

        let workspaces = &look.snapshot.layout.workspaces;
        let mut namesakes = workspaces.iter().filter(|w| w.label == tab.workspace_label);
        let same_id = workspaces.iter().find(|w| {
            w.workspace_id == record.place.workspace
                && (look.server == record.place.server || w.label == tab.workspace_label)
        });
        let directory = tab.root.leaves().first().and_then(|leaf| leaf.cwd.clone());
        let site = match same_id.or_else(|| namesakes.next()) {
            Some(workspace) => Site::In(&workspace.workspace_id),
            None => {
                Site::NewWorkspace { label: &tab.workspace_label, directory: directory.as_deref() }
            }
        };
        // A number is herdr's own label, and would become a fixed one.
        let label = Some(tab.label.as_str()).filter(|label| label.parse::<u32>().is_err());
        let mut built = self.herdr.build_tab(site, label, &tab.root)?;

        let look = self.look(Depth::Glance)?;
        for (former, leaf) in former.into_iter().zip(built.leaves()) {
            let lived_here =
                |id: &&RecordId| Some(&self.lives[id].record().place.pane) == former.as_ref();
            let Some(id) = household.iter().find(lived_here).cloned() else { continue };
            let pane =
                look.snapshot.panes.iter().find(|p| Some(&p.pane_id) == leaf.pane_id.as_ref());
            let pane = pane.context("herdr did not make its pane")?;
            let shell = self.watch(pane).context("its new pane has no shell")?.shell;
            if let Some(life) = self.lives.get_mut(&id) {
                life.rehome(look.place(pane, shell), Moment::now());
            }
        }
        Ok(household)
    }

    /// The records that come back together, and their tab. A detached one gets a tab to itself.
    fn household(&self, record: &Record) -> (Vec<RecordId>, SavedTab) {
        let parked_with = |other: &&Record| {
            matches!(other.phase, Phase::Parked { .. })
                && (other.place.server, &other.place.tab)
                    == (record.place.server, &record.place.tab)
        };
        if let Some(mut tab) = record.tab.clone().filter(|_| parked_with(&record)) {
            let panes: Vec<_> =
                tab.root.leaves().iter().filter_map(|l| l.pane_id.clone()).collect();
            let fits = |other: &&Record| panes.contains(&other.place.pane);
            if fits(&record) {
                let others = self.lives.values().map(Life::record).filter(parked_with).filter(fits);
                let others =
                    others.filter(|o| o.id == record.id || o.place.pane != record.place.pane);
                return (others.map(|other| other.id.clone()).collect(), tab);
            }
        }
        let root = Node::Pane(Leaf {
            pane_id: Some(record.place.pane.clone()),
            cwd: record.launch.directory().to_str().map(str::to_owned),
            label: None,
        });
        let (label, workspace_label) = match record.tab.clone() {
            Some(tab) => (tab.label, tab.workspace_label),
            None => (record.agent.to_string(), record.agent.to_string()),
        };
        (vec![record.id.clone()], SavedTab { label, workspace_label, root })
    }
}
