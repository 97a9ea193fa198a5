//! Closes a tab whose agents are asleep, and builds it again.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hibernate_process::Table;
use hibernate_protocol::{Moment, RecordId, TabId};

use super::watch::Foreground;
use super::{Depth, Keeper, Look};
use crate::herdr::{self, Leaf, Node, Site};
use crate::lifecycle::{Life, Order};
use crate::record::{Phase, Record, SavedTab};

impl Keeper {
    /// Begins to stop the tab's agents, if all of them can be stopped and nothing else runs there.
    pub(super) fn begin_parking(&mut self, tab: &TabId, look: &Look) -> Result<Vec<RecordId>> {
        self.ensure_only_agents_run(tab, true, look)?;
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
            if let Some(error) = life.save_error() {
                bail!("it cannot be saved: {error}");
            }
        }
        self.ensure_only_agents_run(tab, false, look)?;
        let workspace =
            look.panes_in(tab).next().map(|pane| &pane.workspace_id).context("it is gone")?;
        let mut siblings =
            look.snapshot.layout.tabs.iter().filter(|t| t.workspace_id == *workspace);
        match self.herdr.close_tab(tab) {
            // Some herdrs will not close a workspace's last tab.
            Err(herdr::Error::Refused { .. }) if siblings.all(|t| t.tab_id == *tab) => {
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

    /// Fails if anything runs in the tab but shells, sleepers and, if `allows_awake`, agents.
    fn ensure_only_agents_run(
        &mut self,
        tab: &TabId,
        allows_awake: bool,
        look: &Look,
    ) -> Result<()> {
        let links = self.links.clone();
        for pane in look.panes_in(tab) {
            let watch =
                self.watch(pane).with_context(|| format!("{} cannot be seen", pane.pane_id))?;
            let (allowed, with_children) = match watch.foreground(&links) {
                Foreground::Shell(_) => (None, false),
                Foreground::Sleeper(sleeper) => (Some(sleeper), false),
                Foreground::Job(leader)
                    if allows_awake && watch.job.as_ref().is_some_and(|j| j.leader == leader) =>
                {
                    (Some(watch.relay().map_or(leader, |(relay, _)| relay)), true)
                }
                _ => bail!("a program is running in {}", pane.pane_id),
            };
            let table = Table::read()?;
            let own = allowed
                .filter(|_| with_children)
                .map(|leader| table.descendants(leader.pid))
                .unwrap_or_default();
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
            let pane = leaf.pane_id.as_ref().and_then(|id| look.pane(id));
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
                && other.place.shares_tab_with(&record.place)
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
