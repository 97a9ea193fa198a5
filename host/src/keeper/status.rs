//! What the keeper knows, in words for people.

use std::collections::HashSet;

use hibernate_protocol::board::{self, State};
use hibernate_protocol::control::{PaneStatus, Status};
use hibernate_protocol::{Moment, Refusal, units};

use super::Keeper;
use super::job::Job;
use crate::herdr::Pane;
use crate::lifecycle::{Life, Setback};
use crate::link::SleeperState;
use crate::record::{Context, Phase, Record};
use crate::{NAME, VERSION};

impl Keeper {
    /// Every agent pane, then every record that has none.
    pub(super) fn status(&self) -> Status {
        let mut panes = Vec::new();
        if let Some(look) = &self.last {
            for (pane, life, entry) in self.entries(look) {
                let mut row = row(&entry, self.job(pane), life, look.shows(pane));
                row.reasons.extend(life.and_then(|life| self.wait_reason(pane, life)));
                panes.push(row);
            }
        }
        let listed: HashSet<_> = panes.iter().filter_map(|pane| pane.record_id.clone()).collect();
        let records = self.lives.values().map(Life::record);
        panes.extend(records.filter(|record| !listed.contains(&record.id)).map(row_of));
        let mut problems = self.problems.clone();
        problems.extend(self.trouble.as_ref().map(ToString::to_string));
        Status {
            daemon_pid: std::process::id(),
            version: VERSION.to_owned(),
            paused: self.settings.paused,
            problems,
            panes,
        }
    }

    /// What a record that is between two states is waiting for.
    fn wait_reason(&self, pane: &Pane, life: &Life) -> Option<String> {
        let report = self.panes.get(&pane.terminal_id).and_then(|watch| watch.report());
        match report.map(|report| &report.state) {
            Some(SleeperState::Starting { reason, .. }) => Some(reason.clone()),
            _ if life.awaits_answer() => {
                Some("its shell is waiting for an answer in its pane".to_owned())
            }
            _ if self.state(life) == State::Waking => {
                Some(life.waking_reason().unwrap_or("it is starting").to_owned())
            }
            _ => None,
        }
        .filter(|_| life.record().phase != Phase::Restoring)
    }
}

fn row(entry: &board::Pane, job: Option<&Job>, life: Option<&Life>, shown: bool) -> PaneStatus {
    let mut row = life.map(|life| row_of(life.record())).unwrap_or_default();
    let on_screen = (shown && entry.state == State::Awake).then_some(&Refusal::OnScreen);
    for refusal in entry.refusals.iter().chain(on_screen) {
        row.reasons.push(refusal.to_string());
        row.reason_codes.push(refusal.code().to_owned());
    }
    if let Some(Setback::NotWoken(why)) = life.and_then(Life::setback) {
        row.reasons.push(why.clone());
    }
    let inspected = || job?.inspection.as_ref().ok()?.session.clone();
    PaneStatus {
        pane_id: entry.id.clone(),
        tab_id: entry.tab.clone(),
        workspace_id: entry.workspace.clone(),
        agent: entry.agent.clone(),
        name: entry.name.clone(),
        title: entry.tab_label.clone(),
        directory: entry.directory.clone(),
        session_id: row.session_id.take().or_else(inspected),
        state: entry.state,
        activity: entry.activity,
        pinned: entry.pinned,
        unread: entry.unread,
        memory_bytes: entry.memory,
        idle_ms: entry.idle_since.map(|since| units::millis(Moment::now().since(since))),
        ..row
    }
}

/// All that can be said from the record alone.
fn row_of(record: &Record) -> PaneStatus {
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
    let context = match &record.context {
        Context::Whole => None,
        Context::Unknown if record.rest.is_none() => None,
        Context::Unknown => {
            Some("how it was started is not known, so its sleeper asks first".into())
        }
        Context::Stripped { was } => Some(format!("herdr restarted it bare; it was: {was}")),
    };
    let stuck =
        matches!(record.phase, Phase::Failed { .. } | Phase::Left) || !record.phase.has_pane();
    let mail = &record.mail;
    let kept: Vec<_> = if stuck { mail.texts().cloned().collect() } else { mail.kept.clone() };
    let held: Vec<_> = mail.held().filter(|_| !stuck).cloned().collect();
    PaneStatus {
        pane_id: record.place.pane.clone(),
        tab_id: record.place.tab.clone(),
        workspace_id: record.place.workspace.clone(),
        record_id: Some(record.id.clone()),
        agent: record.agent.clone(),
        name: record.name.clone(),
        title: record.tab.as_ref().map(|tab| tab.label.clone()).unwrap_or_default(),
        directory: record.launch.directory().to_string_lossy().into_owned(),
        session_id: Some(record.session.clone()),
        state: record.phase.state(),
        pinned: record.pinned,
        memory_bytes: record.rest.as_ref().map_or(0, |rest| rest.freed),
        reasons: phase.into_iter().chain(context).collect(),
        kept_input: (!kept.is_empty()).then(|| kept.join("\n")),
        held_input: (!held.is_empty()).then(|| held.join("\n")),
        resume_command: Some(record.launch.manual_command()),
        ..PaneStatus::default()
    }
}
