//! Projections of the panes and the records: the view that guests decide from, and `status`.

mod status;

use std::time::Duration;

use jiff::Timestamp;

use hibernate_protocol::Refusal;
use hibernate_protocol::panes_view::{self, Activity, PanesView, State};
pub use status::{row_of, status_rows};

use crate::herdr::Pane;
use crate::lifecycle::{LastFailure, Lifecycle};
use crate::panes::{Panes, TrackedAgent};
use crate::pass::Pass;
use crate::record::Phase;
use crate::records::Records;

/// How long a stop that came to nothing counts against the next automatic one, so that a guest does
/// not spin.
const REFUSAL_LIFE: Duration = Duration::from_secs(5);

/// A record's state as people see it. It counts as asleep only once its sleeper can be woken.
pub fn state_of(pass: &Pass, panes: &Panes, lifecycle: &Lifecycle) -> State {
    let record = lifecycle.record();
    let pane = pass.snapshot.pane_of(record);
    let is_ready = pane.is_some_and(|pane| panes.has_ready_sleeper(pane, pass.system.now()));
    match record.phase {
        Phase::Asleep | Phase::Left | Phase::Failed { .. } if lifecycle.is_wanted() => {
            State::Waking
        }
        Phase::Asleep if !is_ready => State::Stopping,
        Phase::Failed { .. } if !is_ready => State::Waking,
        _ => record.phase.state(),
    }
}

pub fn panes_view(pass: &Pass, panes: &Panes, records: &Records, with_screens: bool) -> PanesView {
    // A pane that the person took back is none of the guests' business.
    let is_left = |lifecycle: &Lifecycle| lifecycle.record().phase == Phase::Left;
    let shared =
        entries(pass, panes, records).filter(|(_, lifecycle, _)| !lifecycle.is_some_and(is_left));
    let with_screen = |(pane, _, entry): (_, _, panes_view::Pane)| {
        let agent = panes.agent(pane).filter(|_| with_screens && entry.state == State::Awake);
        panes_view::Pane {
            screen: agent
                .map(|agent| agent.terminal.screen.clone())
                .filter(|screen| !screen.is_empty()),
            ..entry
        }
    };
    PanesView {
        view: pass.snapshot.view().cloned(),
        other_views: pass.snapshot.other_views.clone(),
        panes: shared.map(with_screen).collect(),
        memory: pass.system.memory(),
        is_paused: pass.switches.is_paused,
        on_battery: pass.system.on_battery(),
        ..PanesView::default()
    }
}

/// Each pane that holds an agent or a record, and how guests see it.
fn entries<'a>(
    pass: &'a Pass,
    panes: &'a Panes,
    records: &'a Records,
) -> impl Iterator<Item = (&'a Pane, Option<&'a Lifecycle>, panes_view::Pane)> {
    let by_pane = records.by_pane(pass.snapshot);
    pass.snapshot.panes().iter().filter_map(move |pane| {
        let lifecycle = by_pane.get(&pane.terminal_id).and_then(|record| records.get(&record.id));
        Some((pane, lifecycle, entry(pass, panes, pane, lifecycle)?))
    })
}

fn entry(
    pass: &Pass,
    panes: &Panes,
    pane: &Pane,
    lifecycle: Option<&Lifecycle>,
) -> Option<panes_view::Pane> {
    let snapshot = pass.snapshot;
    let agent = panes.agent(pane);
    let record = lifecycle.map(Lifecycle::record);
    let (tab_label, workspace_label) = snapshot.labels(pane);
    let tab = panes.tabs.get(&pane.tab_id);
    let mut entry = panes_view::Pane {
        id: pane.pane_id.clone(),
        tab: pane.tab_id.clone(),
        tab_label: tab_label.to_owned(),
        workspace: pane.workspace_id.clone(),
        workspace_label: workspace_label.to_owned(),
        last_seen: tab.map_or(snapshot.at, |tab| tab.last_seen),
        visits: tab.map(|tab| tab.visits.iter().copied().collect()).unwrap_or_default(),
        ..panes_view::Pane::default()
    };
    let tags = if let Some(lifecycle) = lifecycle {
        let record = lifecycle.record();
        entry.agent = record.agent.clone();
        entry.name = record.name.clone();
        entry.state = state_of(pass, panes, lifecycle);
        entry.state_since = lifecycle.since();
        entry.directory = record.launch.directory().to_string_lossy().into_owned();
        &record.tags
    } else {
        let agent = agent?;
        entry.agent = agent.kind.clone();
        entry.name = snapshot.name_in(pane).cloned();
        entry.state_since = agent.since;
        entry.directory = pane.cwd.clone().unwrap_or_default();
        &agent.notes.tags
    };
    entry.key = tags.key.clone();
    entry.pinned = tags.pinned;
    entry.marks = tags.marks.clone();
    entry.quiet_since = entry.state_since;

    let moment_of = |time: Timestamp| {
        pass.system.now()
            + Duration::try_from(time.duration_since(pass.system.clock())).unwrap_or_default()
    };
    match (agent, record.and_then(|record| record.sleep.as_ref())) {
        (_, Some(sleep)) => {
            entry.activity = if sleep.unread { Activity::Done } else { Activity::Idle };
            entry.unread = sleep.unread;
            entry.memory = sleep.freed;
            entry.next_timer = sleep.cron.map(moment_of);
            entry.details = sleep.details.clone();
        }
        (Some(agent), None) => {
            entry.activity = agent.activity;
            entry.unread = agent.has_unread_result();
            entry.idle_since = agent.idle_since;
            entry.quiet_since = agent.quiet_since;
            entry.memory = agent.memory;
            entry.sleeps_when_done = agent.notes.sleeps_when_done;
            entry.next_timer =
                agent.inspection.as_ref().ok().and_then(|found| found.next_cron).map(moment_of);
            entry.details = agent.details(pane);
            entry.refusals = agent.refusals(pass, record);
            let lingering = lingering_refusal(pass, agent, lifecycle)
                .filter(|why| !entry.refusals.contains(why));
            entry.refusals.extend(lingering);
        }
        (None, None) => entry.refusals.push(Refusal::Unknown("it seems to have exited".into())),
    }
    Some(entry)
}

/// The refusal that stopped the last attempt, if no inspection would show it.
fn lingering_refusal(
    pass: &Pass,
    agent: &TrackedAgent,
    lifecycle: Option<&Lifecycle>,
) -> Option<Refusal> {
    if let Some(error) = lifecycle.and_then(Lifecycle::save_error) {
        return Some(Refusal::CannotSave(error.to_owned()));
    }
    // Only a handover can see a trap that was typed at the shell.
    if let Some(LastFailure::NotStopped(why @ Refusal::NotResumable(_))) =
        lifecycle.and_then(Lifecycle::last_failure).filter(|_| !agent.has_relay)
    {
        return Some(why.clone());
    }
    let refused = agent.notes.refused.as_ref().map(|(why, at)| (why, *at));
    let aborted = lifecycle.and_then(|lifecycle| match lifecycle.last_failure()? {
        LastFailure::NotStopped(why) => Some((why, lifecycle.since())),
        LastFailure::NotWoken(_) => None,
    });
    let (why, at) = refused.into_iter().chain(aborted).max_by_key(|&(_, at)| at)?;
    let is_unseen = matches!(why, Refusal::Unknown(_) | Refusal::CannotSave(_));
    (is_unseen && pass.snapshot.at.since(at) < REFUSAL_LIFE).then(|| why.clone())
}
