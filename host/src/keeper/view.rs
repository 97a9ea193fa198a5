//! What the keeper publishes after each look, above all the board that guests decide from.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use hibernate_protocol::board::{self, Activity, Board, State};
use hibernate_protocol::control::{Request, Status};
use hibernate_protocol::layout::Layout;
use hibernate_protocol::{Moment, PaneId, RecordId, Refusal};

use super::job::Job;
use super::{Ask, Keeper, Look};
use crate::crash;
use crate::herdr::Pane;
use crate::lifecycle::Life;
use crate::record::Phase;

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
    /// Requests that the other thread must finish. The next two are filled only if asked for.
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
        let mut view = View { restored: self.take_restored(), ..View::default() };
        let asked = |request| asks.iter().any(|ask| ask.request == request);
        if asked(Request::Status) {
            view.status = self.status();
        }
        if let Some(look) = &self.last {
            let mut panes = Vec::new();
            let shares_screens = self.guests_read_screens || asked(Request::Board);
            for (pane, life, mut entry) in self.entries(look) {
                let record = life.map(Life::record);
                view.records.extend(record.map(|record| (entry.id.clone(), record.id.clone())));
                if shares_screens && entry.state == State::Awake {
                    let screen = self.job(pane).map(|job| job.terminal.screen.clone());
                    entry.screen = screen.filter(|screen| !screen.is_empty());
                }
                // A pane that the person took back is none of the guests' business.
                if record.is_none_or(|record| record.phase != Phase::Left) {
                    panes.push(entry);
                }
            }
            let layout = &look.snapshot.layout;
            let memory = hibernate_process::system_memory();
            view.board = Some(Board { view: layout.focused_tab_id.clone(), panes, memory });
            view.at = look.at;
            if asked(Request::Layout) {
                view.layout = layout.clone();
            }
        }
        if self.panes.values().any(|watch| watch.seated) {
            crash::point(&self.paths, "after-sleeper");
        }
        View { asks, ..view }
    }

    /// Each pane that holds an agent or a record, and how guests see it.
    pub(super) fn entries<'a>(
        &'a self,
        look: &'a Look,
    ) -> impl Iterator<Item = (&'a Pane, Option<&'a Life>, board::Pane)> {
        let residents = self.residents(look);
        look.snapshot.panes.iter().filter_map(move |pane| {
            let life = residents.get(&pane.terminal_id).map(|id| &self.lives[id]);
            Some((pane, life, self.entry(pane, life, look)?))
        })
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
                entry.refusals = self.refusals(job, record);
                entry.refusals.extend(lingering_refusal(job, life, look.at));
            }
            (None, None) => entry.refusals.push(Refusal::Unknown("it seems to have exited".into())),
        }
        Some(entry)
    }
}

/// What stopped the last attempt, if no inspection would show it.
fn lingering_refusal(job: &Job, life: Option<&Life>, now: Moment) -> Option<Refusal> {
    if let Some(error) = life.and_then(Life::save_error) {
        return Some(Refusal::CannotSave(error.to_owned()));
    }
    let (why, at) = job.setback.as_ref()?;
    let unseen = matches!(why, Refusal::Unknown(_) | Refusal::CannotSave(_))
        && !job.refusals().contains(why);
    (unseen && now.since(*at) < SETBACK_LIFE).then(|| why.clone())
}

fn moment_of(time: SystemTime) -> Moment {
    Moment::now() + time.duration_since(SystemTime::now()).unwrap_or_default()
}
