//! A panes view that follows a timeline, in which agents stop and start in no time.

use std::collections::BTreeSet;

use hibernate_protocol::panes_view::{Activity, Pane, PanesView, State};
use hibernate_protocol::{Moment, PaneId, Refusal, TabId};
use jiff::Timestamp;

use crate::timeline::{Bytes, Patch, Step};

const VISITS: usize = 32;

#[derive(Default)]
pub struct World {
    panes_view: PanesView,
    busy: BTreeSet<PaneId>,
    /// The panes that slept in the timeline itself.
    really_asleep: BTreeSet<PaneId>,
    /// The sleepers that the person has not come back to yet.
    unvisited: BTreeSet<PaneId>,
}

impl World {
    /// The panes view, with the free memory that this replay's sleepers would leave.
    pub fn panes_view(&self) -> PanesView {
        let mut panes_view = self.panes_view.clone();
        let really_freed = self.memory(|pane| self.really_asleep.contains(&pane.id));
        let shift = |free: u64| free.saturating_add(self.freed()).saturating_sub(really_freed);
        panes_view.memory.available = panes_view.memory.available.map(shift);
        panes_view
    }

    pub fn memory(&self, counts: impl Fn(&Pane) -> bool) -> u64 {
        let panes = self.panes_view.panes.iter().filter(|pane| counts(pane));
        panes.fold(0, |sum, pane| sum.saturating_add(pane.memory))
    }

    pub fn freed(&self) -> u64 {
        self.memory(|pane| pane.state == State::Asleep)
    }

    pub fn set_state(&mut self, id: &PaneId, state: State, now: Moment) {
        if let Some(pane) = self.panes_view.panes.iter_mut().find(|pane| pane.id == *id) {
            pane.state = state;
            pane.state_since = now;
            mark(&mut self.unvisited, id, Some(state == State::Asleep));
        }
    }

    /// Returns the sleepers that the person came back to, or gave work to. Each counts once a sleep.
    pub fn apply(&mut self, step: &Step, now: Moment, clock: Timestamp) -> Vec<PaneId> {
        if step.format.is_some() {
            self.panes_view.panes.retain(|pane| step.panes.iter().any(|patch| patch.id == pane.id));
        }
        let memory = &mut self.panes_view.memory;
        memory.total = step.total_memory.map(|bytes| bytes.0).or(memory.total);
        memory.available = step.available_memory.map(|bytes| bytes.0).or(memory.available);
        memory.pressure = step.pressure.unwrap_or(memory.pressure);
        self.panes_view.on_battery = step.on_battery.or(self.panes_view.on_battery);
        for patch in &step.panes {
            self.patch(patch, now, clock);
        }

        let mut wanted = step.view.as_ref().map_or_else(Vec::new, |tab| self.look_at(tab, now));
        for pane in &mut self.panes_view.panes {
            if pane.state == State::Asleep && pane.activity == Activity::Working {
                pane.state = State::Awake;
                pane.state_since = now;
                wanted.push(pane.id.clone());
            }
        }
        wanted.retain(|id| self.unvisited.remove(id));
        wanted
    }

    fn look_at(&mut self, tab: &TabId, now: Moment) -> Vec<PaneId> {
        let left = self.panes_view.view.replace(tab.clone());
        let mut seen = Vec::new();
        for pane in self.panes_view.panes.iter_mut().filter(|_| left.as_ref() != Some(tab)) {
            if pane.tab == *tab {
                pane.visits.drain(..pane.visits.len().saturating_sub(VISITS - 1));
                pane.visits.push(now);
                pane.unread = false;
                seen.push(pane.id.clone());
            } else if left.as_ref() == Some(&pane.tab) {
                pane.last_seen = now;
            }
        }
        seen
    }

    fn patch(&mut self, patch: &Patch, now: Moment, clock: Timestamp) {
        let id = &patch.id;
        let panes = &mut self.panes_view.panes;
        if patch.closed == Some(true) {
            return panes.retain(|pane| pane.id != *id);
        }
        let index = panes.iter().position(|pane| pane.id == *id).unwrap_or_else(|| {
            let asleep = patch.asleep == Some(true);
            mark(&mut self.unvisited, id, Some(asleep));
            mark(&mut self.really_asleep, id, Some(asleep));
            mark(&mut self.busy, id, Some(false));
            panes.push(opened(id, if asleep { State::Asleep } else { State::Awake }, now));
            panes.len() - 1
        });
        let pane = &mut panes[index];
        patch_details(pane, patch, clock);
        macro_rules! copy {
            ($($field:ident)*) => {$(
                if let Some(value) = &patch.$field {
                    pane.$field = value.clone().into();
                }
            )*};
        }
        copy!(tab tab_label workspace workspace_label directory agent name activity unread pinned screen marks);
        pane.memory = patch.memory.map_or(pane.memory, |Bytes(bytes)| bytes);
        mark(&mut self.busy, id, patch.busy);
        mark(&mut self.really_asleep, id, patch.asleep);

        let refusal = match pane.activity {
            Activity::Idle | Activity::Done => None,
            Activity::Working => Some(Refusal::Working),
            Activity::Blocked => Some(Refusal::Blocked),
            Activity::Unknown => Some(Refusal::Unknown("herdr could not tell".into())),
        };
        pane.idle_since = refusal.is_none().then(|| pane.idle_since.unwrap_or(now));
        if patch.output == Some(true) || patch.screen.is_some() {
            pane.quiet_since = now;
        }
        let busy = self.busy.contains(id).then(|| Refusal::BackgroundWork("it is busy".into()));
        pane.refusals = refusal.into_iter().chain(busy).collect();
    }
}

fn patch_details(pane: &mut Pane, patch: &Patch, clock: Timestamp) {
    let details = &mut pane.details;
    for (field, news) in [
        (&mut details.title, &patch.title),
        (&mut details.branch, &patch.branch),
        (&mut details.permission_mode, &patch.permission_mode),
        (&mut details.model, &patch.model),
    ] {
        *field = news.clone().or(field.take()).filter(|text| !text.is_empty());
    }
    let ends_turn = pane.activity == Activity::Working
        && matches!(patch.activity, Some(Activity::Idle | Activity::Done));
    let ended = ends_turn.then(|| clock.as_millisecond().unsigned_abs());
    details.last_turn = patch.last_turn.or(ended).or(details.last_turn);
}

fn opened(id: &PaneId, state: State, now: Moment) -> Pane {
    Pane {
        id: id.clone(),
        key: format!("key of {id}"),
        tab: id.as_str().into(),
        workspace: "w1".into(),
        directory: "/".into(),
        agent: "claude".into(),
        state,
        state_since: now,
        activity: Activity::Idle,
        quiet_since: now,
        last_seen: now,
        memory: 500_000_000,
        ..Pane::default()
    }
}

fn mark(set: &mut BTreeSet<PaneId>, id: &PaneId, member: Option<bool>) {
    match member {
        Some(true) => set.insert(id.clone()),
        Some(false) => set.remove(id),
        None => false,
    };
}
