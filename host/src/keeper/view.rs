//! What the keeper knows, arranged for guests (the board) and for people (the status).

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use hibernate_protocol::board::{self, Activity, Board, State};
use hibernate_protocol::control::{PaneStatus, Request, Status};
use hibernate_protocol::layout::Layout;
use hibernate_protocol::{Moment, PaneId, RecordId, Refusal, units};

use super::job::Job;
use super::{Ask, Keeper, Look};
use crate::herdr::Pane;
use crate::lifecycle::{Life, Setback};
use crate::record::{Context, Phase, Record};
use crate::{NAME, VERSION, crash};

/// How long a stop that came to nothing counts against the next automatic one.
const SETBACK_LIFE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct View {
    /// `None` until herdr has answered once.
    pub board: Option<Board>,
    /// When herdr was asked.
    pub at: Moment,
    pub records: HashMap<PaneId, RecordId>,
    /// Sleepers that are back after a restart.
    pub restored: Vec<PaneId>,
    /// Requests that the other thread must finish. The next two are filled only if there are any.
    pub asks: Vec<Ask>,
    pub status: Status,
    pub layout: Layout,
}

impl Keeper {
    /// A record counts as asleep only once its sleeper is there to be woken.
    pub(super) fn state(&self, life: &Life) -> State {
        let record = life.record();
        let seated = self.panes.get(&record.place.terminal).is_some_and(|watch| watch.seated);
        match record.phase {
            Phase::Asleep | Phase::Left | Phase::Failed { .. } if life.is_wanted() => State::Waking,
            Phase::Asleep if !seated => State::Stopping,
            Phase::Failed { .. } if !seated => State::Waking,
            _ => record.phase.state(),
        }
    }

    pub(super) fn view(&mut self, asks: Vec<Ask>) -> View {
        let mut view = View::default();
        let mut rows = Vec::new();
        let wants_status = asks.iter().any(|ask| ask.request == Request::Status);
        let wants_screens = asks.iter().any(|ask| ask.request == Request::Board);
        if let Some(look) = &self.last {
            let residents = self.residents(look);
            let mut board = Board {
                view: look.snapshot.layout.focused_tab_id.clone(),
                memory: hibernate_process::system_memory(),
                panes: Vec::new(),
            };
            for pane in &look.snapshot.panes {
                let life = residents.get(&pane.terminal_id).map(|id| &self.lives[id]);
                let Some(mut entry) = self.entry(pane, life, look) else { continue };
                if wants_status {
                    rows.push(self.row(&entry, self.job(pane), life, look.shows(pane)));
                }
                if wants_screens && entry.state == State::Awake {
                    entry.screen = self.herdr.screen(&pane.pane_id).ok();
                }
                view.records.extend(life.map(|life| (entry.id.clone(), life.record().id.clone())));
                if life.is_none_or(|life| life.record().phase != Phase::Left) {
                    board.panes.push(entry);
                }
            }
            (view.board, view.at) = (Some(board), look.at);
            if !asks.is_empty() {
                view.layout = look.snapshot.layout.clone();
            }
        }
        view.restored = self.take_restored();
        if wants_status {
            let placed = |life: &&Life| view.records.values().any(|id| *id == life.record().id);
            rows.extend(
                self.lives.values().filter(|life| !placed(life)).map(|life| row_of(life.record())),
            );
            view.status = Status {
                daemon_pid: std::process::id(),
                version: VERSION.to_owned(),
                paused: self.settings.paused,
                problems: self
                    .problems
                    .iter()
                    .cloned()
                    .chain(self.trouble.iter().map(ToString::to_string))
                    .collect(),
                panes: rows,
            };
        }
        if self.panes.values().any(|watch| watch.seated) {
            crash::point(&self.paths, "after-sleeper");
        }
        View { asks, ..view }
    }

    fn take_restored(&mut self) -> Vec<PaneId> {
        let mut back = Vec::new();
        for id in std::mem::take(&mut self.restored) {
            match self.lives.get(&id).map(|life| (self.state(life), life.record())) {
                Some((State::Stopping, _)) => self.restored.push(id),
                Some((State::Asleep, record)) => back.push(record.place.pane.clone()),
                _ => {}
            }
        }
        back
    }

    /// The pane as guests see it, if it holds an agent or a record.
    fn entry(&self, pane: &Pane, life: Option<&Life>, look: &Look) -> Option<board::Pane> {
        let (job, record) = (self.job(pane), life.map(Life::record));
        let agent = record.map(|record| &record.agent).or(job.map(|job| &job.kind))?;
        let state = life.map_or(State::Awake, |life| self.state(life));
        let (tab_label, workspace_label) = look.labels(pane);
        let tab = self.tabs.get(&pane.tab_id);
        let directory =
            record.map(|record| record.launch.directory().to_string_lossy().into_owned());
        let since = life.map(Life::since).or(job.map(|job| job.since))?;
        let mut entry = board::Pane {
            id: pane.pane_id.clone(),
            tab: pane.tab_id.clone(),
            tab_label: tab_label.to_owned(),
            workspace: pane.workspace_id.clone(),
            workspace_label: workspace_label.to_owned(),
            directory: directory.or_else(|| pane.cwd.clone()).unwrap_or_default(),
            agent: agent.clone(),
            name: record.map_or_else(|| look.name_in(pane).cloned(), |record| record.name.clone()),
            state,
            state_since: since,
            pinned: record.map_or(job.is_some_and(|job| job.pinned), |record| record.pinned),
            quiet_since: since,
            last_seen: tab.map_or(look.at, |tab| tab.last_seen),
            visits: tab.map(|tab| tab.visits.iter().copied().collect()).unwrap_or_default(),
            ..board::Pane::default()
        };
        match (job, record.and_then(|record| record.rest.as_ref())) {
            (_, Some(rest)) => {
                entry.activity = if rest.unread { Activity::Done } else { Activity::Idle };
                entry.unread = rest.unread;
                entry.memory = rest.freed;
                entry.next_timer = rest.cron.and_then(|due| due.try_into().ok()).map(moment_of);
            }
            (Some(job), None) => {
                entry.activity = job.activity;
                entry.unread = job.has_unread_result();
                entry.sleeps_when_done = job.sleeps_when_done;
                entry.idle_since = job.idle_since;
                entry.quiet_since = job.quiet_since;
                entry.memory = job.memory;
                entry.next_timer =
                    job.inspection.as_ref().ok().and_then(|i| i.next_cron).map(moment_of);
                entry.screen = job.screen.clone().filter(|_| self.inspector.keeps_screens);
                entry.refusals = self.refusals(job, record);
                let recent =
                    job.setback.as_ref().filter(|(_, at)| look.at.since(*at) < SETBACK_LIFE);
                let unexplained = recent
                    .filter(|(why, _)| matches!(why, Refusal::Unknown(_) | Refusal::CannotSave(_)));
                let unsaved =
                    life.and_then(Life::save_error).map(|error| Refusal::CannotSave(error.into()));
                let extra = unsaved.or(unexplained.map(|(why, _)| why.clone()));
                let extra = extra.filter(|why| !entry.refusals.contains(why));
                entry.refusals.extend(extra);
            }
            (None, None) => entry.refusals.push(Refusal::Unknown("it seems to have exited".into())),
        }
        Some(entry)
    }

    fn row(
        &self,
        entry: &board::Pane,
        job: Option<&Job>,
        life: Option<&Life>,
        shown: bool,
    ) -> PaneStatus {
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
}

fn moment_of(time: SystemTime) -> Moment {
    Moment::now() + time.duration_since(SystemTime::now()).unwrap_or_default()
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
        Context::Unknown => {
            Some("how it was started is not known, so its sleeper asks first".into())
        }
        Context::Stripped { was } => Some(format!("herdr restarted it bare; it was: {was}")),
    };
    let stuck =
        matches!(record.phase, Phase::Failed { .. } | Phase::Left) || !record.phase.has_pane();
    let mail = &record.mail;
    let kept: Vec<_> = if stuck { mail.texts().cloned().collect() } else { mail.kept.clone() };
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
        resume_command: Some(record.launch.manual_command()),
        ..PaneStatus::default()
    }
}
