//! The supervisor's knowledge, in words for people.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use hibernate_protocol::panes_view::{self, State};
use hibernate_protocol::status::PaneStatus;
use hibernate_protocol::{Refusal, text, units};

use crate::NAME;
use crate::herdr::Pane;
use crate::lifecycle::{LastFailure, Lifecycle};
use crate::link::SleeperState;
use crate::panes::Panes;
use crate::pass::Pass;
use crate::record::{LaunchFidelity, Phase, Record};
use crate::records::Records;

/// How long after a turn or a visit a change on the screen is taken for a part of that.
const AFTERMATH: Duration = Duration::from_secs(5);

/// Every agent pane, then every record that has none.
pub fn status_rows(pass: &Pass, panes: &Panes, records: &Records) -> Vec<PaneStatus> {
    let entries = super::entries(pass, panes, records);
    let mut rows: Vec<_> =
        entries.map(|(pane, lifecycle, entry)| row(pass, panes, pane, lifecycle, entry)).collect();
    let listed: HashSet<_> = rows.iter().filter_map(|row| row.record_id.clone()).collect();
    let mut paneless: Vec<_> =
        records.iter().filter(|record| !listed.contains(&record.id)).collect();
    // The tabs that were closed by hand come last, the newest first.
    paneless.sort_by_key(|record| match record.phase {
        Phase::Parked { expires } => expires.map(Reverse),
        _ => None,
    });
    rows.extend(paneless.into_iter().map(row_of));
    rows
}

fn row(
    pass: &Pass,
    panes: &Panes,
    pane: &Pane,
    lifecycle: Option<&Lifecycle>,
    entry: panes_view::Pane,
) -> PaneStatus {
    let mut row = lifecycle.map(|lifecycle| row_of(lifecycle.record())).unwrap_or_default();
    let is_on_screen = pass.snapshot.is_in_view(&pane.tab_id) && entry.state == State::Awake;
    for refusal in entry.refusals.iter().chain(is_on_screen.then_some(&Refusal::OnScreen)) {
        row.reasons.push(refusal.to_string());
        row.reason_codes.push(refusal.code().to_owned());
    }
    row.drift = panes.agent(pane).and_then(|agent| agent.inspection.as_ref().ok()?.drift.clone());
    row.reasons.extend(row.drift.iter().map(|drift| format!("{}; {}", drift.cause, drift.remedy)));
    if entry.sleeps_when_done {
        row.reasons.push(format!("it hibernates when done, unless you `cancel {}`", entry.id));
    }
    let other_activity = entry.idle_since.map(|idle_since| idle_since.max(entry.last_seen));
    if row.reasons.is_empty() && other_activity.is_some_and(|at| entry.quiet_since > at + AFTERMATH)
    {
        let ago = units::span(pass.system.now().since(entry.quiet_since));
        row.reasons.push(format!("its screen changed {ago} ago, which counts as activity"));
    }
    row.reasons.extend(panes.agent(pane).and_then(|agent| agent.notice()).map(str::to_owned));
    let is_unknown = entry.refusals.iter().any(|why| matches!(why, Refusal::NoProfile(_)));
    if is_unknown && !pass.switches.herdr_resumes && pass.snapshot.layout().lets_agents_restore() {
        row.reasons.push(
            "nothing restores it after a restart, as `resume_agents_on_restore` is off".into(),
        );
    }
    if let Some(LastFailure::NotWoken(why)) = lifecycle.and_then(Lifecycle::last_failure) {
        row.reasons.push(why.clone());
    }
    let sleeper = panes.get(pane).and_then(|tracked| tracked.sleeper_status());
    match (sleeper.map(|status| &status.state), lifecycle.and_then(Lifecycle::waiting_for)) {
        (Some(SleeperState::Starting { reason, .. }), _) => row.reasons.push(reason.clone()),
        (_, Some(reason)) => row.reasons.push(reason.to_owned()),
        _ if entry.state == State::Waking && row.reasons.is_empty() => {
            row.reasons.push("its sleeper is starting".to_owned())
        }
        _ => {}
    }
    let inspected = || panes.agent(pane)?.inspection.as_ref().ok()?.session.clone();
    let workspace = &entry.workspace_label;
    let tab = &entry.tab_label;
    let mut label = text::place(&entry.agent, workspace, tab, entry.details.title.as_deref());
    if label == *tab && label != *workspace && pass.snapshot.layout().workspaces.len() > 1 {
        label = format!("{workspace}/{tab}");
    }
    PaneStatus {
        label,
        pane_id: entry.id,
        tab_id: entry.tab,
        workspace_id: entry.workspace,
        agent: entry.agent,
        name: entry.name,
        title: entry.tab_label,
        directory: entry.directory,
        session_id: row.session_id.take().or_else(inspected),
        state: entry.state,
        activity: entry.activity,
        pinned: entry.pinned,
        unread: entry.unread,
        sleeps_when_done: entry.sleeps_when_done,
        marks: entry.marks,
        memory_bytes: entry.memory,
        idle_ms: entry.idle_since.map(|since| units::millis(pass.system.now().since(since))),
        ..row
    }
}

/// A row of `status` from the record alone.
pub fn row_of(record: &Record) -> PaneStatus {
    let restore = format!("`{NAME} restore {}` brings it back", record.id);
    let until = |expires: Option<jiff::Timestamp>| {
        expires.map(|time| time.strftime(" until %F").to_string()).unwrap_or_default()
    };
    let phase = match &record.phase {
        Phase::Left => Some(format!("its sleeper was left; `{NAME} wake` brings it back")),
        Phase::Failed { error } => Some(format!("the resume failed: {error}")),
        Phase::Restoring => Some("herdr is restoring its pane".to_owned()),
        Phase::Detached { why, expires } => Some(format!("{why}; {restore}{}", until(*expires))),
        Phase::Parked { expires } => {
            Some(format!("its tab is closed; {restore}{}", until(*expires)))
        }
        _ => None,
    };
    let fidelity = match &record.fidelity {
        LaunchFidelity::Exact => None,
        LaunchFidelity::Unknown if record.sleep.is_none() => None,
        LaunchFidelity::Unknown => {
            Some("how it was started is not known, so its sleeper asks first".into())
        }
        LaunchFidelity::Bare { was } => Some(format!("herdr restarted it bare; it was: {was}")),
    };
    let losses = match &record.sleep {
        Some(sleep) => {
            sleep.losses.iter().map(|what| format!("{what} will not come back")).collect()
        }
        None => {
            Vec::from_iter(record.losses.iter().map(|what| format!("{what} did not come back")))
        }
    };
    let is_stuck =
        matches!(record.phase, Phase::Failed { .. } | Phase::Left) || !record.phase.has_pane();
    let input = &record.input;
    let kept: Vec<_> = if is_stuck { input.texts() } else { input.kept.clone() };
    let held: Vec<_> = if is_stuck { Vec::new() } else { input.held() };
    PaneStatus {
        pane_id: record.place.pane.clone(),
        tab_id: record.place.tab.clone(),
        workspace_id: record.place.workspace.clone(),
        record_id: Some(record.id.clone()),
        agent: record.agent.clone(),
        name: record.name.clone(),
        title: record.tab.as_ref().map(|tab| tab.label.clone()).unwrap_or_default(),
        directory: record.launch.directory().to_string_lossy().into_owned(),
        label: record.place_name(),
        session_id: (!record.is_fresh()).then(|| record.session.clone()),
        state: record.phase.state(),
        closed: record.is_closed(),
        pinned: record.tags.pinned,
        marks: record.tags.marks.clone(),
        memory_bytes: record.sleep.as_ref().map_or(0, |sleep| sleep.freed),
        reasons: phase.into_iter().chain(fidelity).chain(losses).collect(),
        kept_input: (!kept.is_empty()).then(|| kept.join("\n")),
        held_input: (!held.is_empty()).then(|| held.join("\n")),
        resume_command: Some(record.launch.manual_command()),
        ..PaneStatus::default()
    }
}
