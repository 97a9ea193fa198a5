//! Closes a tab whose agents are asleep, and builds it again.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use hibernate_protocol::{RecordId, Refusal, TabId};

use super::Records;
use crate::facts::StopCause;
use crate::herdr::{self, Leaf, Node, Pane, Site};
use crate::panes::Panes;
use crate::pass::Pass;
use crate::record::{Phase, Record, SavedTab};
use crate::safety::{self, Occupants};
use crate::snapshot::IndexedSnapshot;

/// Begins to stop the tab's agents, if all of them can be stopped and nothing else runs there.
pub fn begin_parking(
    records: &mut Records,
    pass: &Pass,
    panes: &mut Panes,
    tab: &TabId,
) -> Result<Vec<RecordId>> {
    ensure_vacant(pass, panes, tab, Agents::AboutToStop)?;
    let awake: Vec<_> =
        pass.snapshot.panes_in(tab).filter(|pane| panes.agent(pane).is_some()).collect();
    for pane in &awake {
        let record = records.in_pane(pane, pass.snapshot);
        panes.inspect_afresh(pass, pane, record);
        if let Some(agent) = panes.agent(pane) {
            let verdict = agent
                .facts(pass, record)
                .and_then(|facts| safety::may_stop(&facts, StopCause::Manual));
            verdict.map_err(|why| stays_awake(pass, panes, pane, &why))?;
        }
    }
    for pane in awake {
        let stop = records.begin_stop(pass, panes, pane, StopCause::Manual);
        stop.map_err(|why| stays_awake(pass, panes, pane, &why))?;
    }
    let in_tab =
        pass.snapshot.panes_in(tab).filter_map(|pane| records.in_pane(pane, pass.snapshot));
    let ids: Vec<_> = in_tab.map(|record| record.id.clone()).collect();
    ensure!(!ids.is_empty(), "it has no agent");
    Ok(ids)
}

fn stays_awake(pass: &Pass, panes: &Panes, pane: &Pane, why: &Refusal) -> anyhow::Error {
    let kind = panes.agent(pane).map_or("its agent", |agent| agent.kind.as_str());
    let agent = pass.snapshot.name_in(pane).map_or(kind, String::as_str);
    anyhow!("{agent} ({}) stays awake: {why}", pane.pane_id)
}

/// Closes a tab whose agents are all asleep. Their lifecycles then find them parked.
pub fn close_tab(
    records: &mut Records,
    pass: &Pass,
    panes: &mut Panes,
    tab: &TabId,
    ids: &[RecordId],
) -> Result<()> {
    set_parking(records, pass, panes, ids, true);
    let closed = close_if_safe(records, pass, panes, tab, ids);
    if closed.is_err() {
        set_parking(records, pass, panes, ids, false);
    }
    closed
}

fn set_parking(
    records: &mut Records,
    pass: &Pass,
    panes: &mut Panes,
    ids: &[RecordId],
    is_parking: bool,
) {
    for id in ids {
        if let Some(lifecycle) = records.get_mut(id) {
            lifecycle.set_parking(is_parking);
        }
        records.step(pass, panes, id);
    }
}

fn close_if_safe(
    records: &Records,
    pass: &Pass,
    panes: &mut Panes,
    tab: &TabId,
    ids: &[RecordId],
) -> Result<()> {
    for lifecycle in ids.iter().filter_map(|id| records.get(id)) {
        safety::may_close_over(lifecycle.record(), lifecycle.save_error())
            .map_err(anyhow::Error::msg)?;
    }
    // A pane may have been added since the pass began.
    let snapshot = &IndexedSnapshot::read(pass.herdr, pass.system.now())?;
    ensure!(snapshot.server == pass.snapshot.server, "herdr restarted");
    ensure_vacant(&Pass { snapshot, ..*pass }, panes, tab, Agents::Stopped)?;
    let workspace = &snapshot.panes_in(tab).next().context("it is gone")?.workspace_id;
    let is_last = snapshot
        .layout()
        .tabs
        .iter()
        .all(|other| other.workspace_id != *workspace || other.tab_id == *tab);
    match pass.herdr.close_tab(tab) {
        // Some herdrs will not close a workspace's last tab.
        Err(herdr::Error::Refused { .. }) if is_last => {
            Ok(pass.herdr.close_workspace(workspace)?)
        }
        closed => Ok(closed?),
    }
}

#[derive(PartialEq)]
enum Agents {
    AboutToStop,
    Stopped,
}

fn ensure_vacant(pass: &Pass, panes: &mut Panes, tab: &TabId, agents: Agents) -> Result<()> {
    for pane in pass.snapshot.panes_in(tab) {
        let tracked = panes
            .read_foreground(pass, pane)
            .with_context(|| format!("{} cannot be seen", pane.pane_id))?;
        let mut processes = pass.system.descendants(tracked.shell)?;
        if let Some(sleeper) = &tracked.sleeper {
            // A launcher script only waits for the sleeper.
            let launchers = tracked.ancestors(pass.system, sleeper.process).unwrap_or_default();
            let group = pass.system.process(sleeper.process.pid).map(|sleeper| sleeper.group);
            processes.retain(|it| !(launchers.contains(&it.id) && Some(it.group) == group));
        }
        let mut stopping = Vec::new();
        if let Some(agent) = tracked.agent.as_ref().filter(|_| agents == Agents::AboutToStop) {
            let top = tracked.relay().map_or(agent.leader, |(relay, _)| relay);
            stopping.extend(
                pass.system.process(top.pid).into_iter().chain(pass.system.descendants(top)?),
            );
        }
        let occupants = Occupants {
            foreground: &tracked.foreground,
            processes: &processes,
            stopping: &stopping,
        };
        safety::may_close_pane(&occupants)
            .map_err(|what| anyhow!("{what} is running in {}", pane.pane_id))?;
    }
    Ok(())
}

/// Builds a tab for a parked or detached record, and returns the records that moved in.
pub fn restore(records: &mut Records, pass: &Pass, id: &RecordId) -> Result<Vec<RecordId>> {
    let record = records.get(id).context("it was forgotten")?.record();
    let (group, mut tab) = tab_group(records, record);
    // Paired before any record moves, since the new panes may have the ids of the former ones.
    let mut moving_in = Vec::new();
    for leaf in tab.root.leaves() {
        let former = leaf.pane_id.take();
        moving_in.push(
            group
                .iter()
                .find(|member| Some(&member.place.pane) == former.as_ref())
                .map(|member| member.id.clone()),
        );
        // The sleeper says that an agent's directory is gone. herdr would refuse the whole tab.
        leaf.cwd.take_if(|directory| !pass.system.is_directory(Path::new(directory)));
    }

    let workspaces = &pass.snapshot.layout().workspaces;
    let is_same_run = pass.snapshot.server == record.place.server;
    let same = workspaces.iter().find(|workspace| {
        workspace.workspace_id == record.place.workspace
            && (is_same_run || workspace.label == tab.workspace_label)
    });
    let directory = tab.root.leaves().first().and_then(|leaf| leaf.cwd.clone());
    let site = match same
        .or_else(|| workspaces.iter().find(|workspace| workspace.label == tab.workspace_label))
    {
        Some(workspace) => Site::In(&workspace.workspace_id),
        None => Site::NewWorkspace { label: &tab.workspace_label, directory: directory.as_deref() },
    };
    // A number is herdr's own label, and would become a fixed one.
    let label = Some(tab.label.as_str()).filter(|label| label.parse::<u32>().is_err());
    let mut built = pass.herdr.build_tab(site, label, &tab.root)?;

    let snapshot = IndexedSnapshot::read(pass.herdr, pass.system.now())?;
    for (id, leaf) in moving_in.iter().zip(built.leaves()) {
        let Some(lifecycle) = id.as_ref().and_then(|id| records.get_mut(id)) else { continue };
        let pane = leaf
            .pane_id
            .as_ref()
            .and_then(|id| snapshot.pane(id))
            .context("herdr did not make its pane")?;
        let shell = pass.herdr.shell(&pane.pane_id)?.context("its new pane has no shell")?;
        lifecycle.rehome(snapshot.place(pane, shell), pass.system.now());
    }
    // From 0.9, a new tab moves herdr's own focus, and no client.
    if let Some(first) = built.leaves().first().and_then(|leaf| leaf.pane_id.as_ref())
        && let Err(error) = pass.herdr.focus(first)
    {
        tracing::debug!(%error, "the restored tab was not brought into view");
    }
    Ok(moving_in.into_iter().flatten().collect())
}

/// The records that come back together, `record` first, and their tab. A detached record gets a tab
/// to itself.
fn tab_group<'a>(records: &'a Records, record: &'a Record) -> (Vec<&'a Record>, SavedTab) {
    let is_parked_with = |other: &&Record| {
        matches!(other.phase, Phase::Parked { .. }) && other.place.shares_tab_with(&record.place)
    };
    if let Some(mut tab) = record.tab.clone().filter(|_| is_parked_with(&record))
        && tab.root.leaves().iter().any(|leaf| leaf.pane_id.as_ref() == Some(&record.place.pane))
    {
        return ([record].into_iter().chain(records.iter().filter(is_parked_with)).collect(), tab);
    }
    let cwd = record.launch.directory().to_str().map(str::to_owned);
    let root = Node::Pane(Leaf { pane_id: Some(record.place.pane.clone()), cwd, label: None });
    let (label, workspace_label) = match record.tab.clone() {
        Some(tab) => (tab.label, tab.workspace_label),
        None => (record.agent.to_string(), record.agent.to_string()),
    };
    (vec![record], SavedTab { label, workspace_label, root })
}
