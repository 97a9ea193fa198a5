//! Tells the guests what happened, and passes on what they decide.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hibernate_core::ports::LogKind;
use hibernate_core::{GuestActions, Message, Ticket, Update};
use hibernate_protocol::explanation::Explanation;
use hibernate_protocol::panes_view::{PanesView, State};
use hibernate_protocol::status::{Problem, Status, Subject};
use hibernate_protocol::{Moment, PaneId, RecordId, Refusal, TabId, units};
use hibernate_sandbox::{Advice, Event, Guests, Intent, Outcome};

use super::loader::Loader;
use super::neighbours::Neighbours;
use super::registry::SleeperRegistry;
use super::worker::ToWorker;
use crate::journal::Journal;

/// How long after a snapshot that shows a move of the focus the report of it may still come.
const REPORT_DELAY: Duration = Duration::from_secs(2);

/// The shortest timer of a guest, since each firing costs a pass over every pane.
const SHORTEST_TIMER: Duration = Duration::from_millis(100);

struct PendingDecision {
    /// The number of the `Message::Apply` that asked for it.
    apply: u64,
    pane: PaneId,
    state: State,
}

pub struct Dispatcher {
    sleepers: SleeperRegistry,
    worker: mpsc::Sender<ToWorker>,
    journal: Journal,
    neighbours: Neighbours,
    /// The supervisor's last view, with what has been heard since.
    view: Option<Arc<PanesView>>,
    first_view_at: Option<Moment>,
    records: HashMap<PaneId, RecordId>,
    /// How many `Message::Apply` were sent, and the states that those not yet served will bring.
    /// They are shown ahead of time, so that a guest neither asks twice nor miscounts.
    applies_sent: u64,
    pending_decision: Vec<PendingDecision>,
    advice: Option<Advice>,
    pub call_at: Option<Moment>,
    /// When a sleeper last said that it is in view. That outranks any older snapshot.
    focused_at: Option<Moment>,
    /// The tab that had herdr's focus in the last snapshot that counted.
    herdr_focus: Option<TabId>,
    /// The guests have yet to be told of a change of focus.
    is_focus_news: bool,
    restored: Vec<PaneId>,
}

impl Dispatcher {
    pub fn new(
        sleepers: SleeperRegistry,
        worker: mpsc::Sender<ToWorker>,
        journal: Journal,
        neighbours: Neighbours,
    ) -> Self {
        Self {
            sleepers,
            worker,
            journal,
            neighbours,
            view: None,
            first_view_at: None,
            records: HashMap::new(),
            applies_sent: 0,
            pending_decision: Vec::new(),
            advice: None,
            call_at: None,
            focused_at: None,
            herdr_focus: None,
            is_focus_news: false,
            restored: Vec::new(),
        }
    }

    pub fn view(&self) -> Arc<PanesView> {
        self.view.clone().unwrap_or_default()
    }

    /// Why the rules keep each pane awake.
    pub fn kept(&self) -> &BTreeMap<PaneId, Vec<Refusal>> {
        self.advice.as_ref().map_or(const { &BTreeMap::new() }, |advice| &advice.kept)
    }

    /// Takes a sleeper's focus report. From here to the agent's start nothing waits for herdr.
    pub async fn focus(&mut self, loader: &mut Loader, record: &RecordId, was_missed: bool) {
        // A daemon's first view is compared with none, so it would not show the change.
        let is_new = self.first_view_at.is_none_or(|at| Moment::now().since(at) < REPORT_DELAY);
        self.is_focus_news |= was_missed || is_new;
        let pane = self.records.iter().find_map(|(pane, id)| (id == record).then_some(pane));
        if let (Some(view), Some(pane)) = (&mut self.view, pane)
            && let Some(tab) = view.pane(pane).map(|pane| pane.tab.clone())
        {
            self.is_focus_news |= view.view.as_ref() != Some(&tab);
            Arc::make_mut(view).view = Some(tab);
            self.focused_at = Some(Moment::now());
        }
        if loader.guests.is_none() && loader.config.host.wake_on_view {
            // No policy has loaded. Waking is always safe.
            self.sleepers.wake(record);
        }
        self.share_news(loader).await;
    }

    pub async fn update(&mut self, loader: &mut Loader, update: Update) {
        let Some((mut view, at)) = update.view else { return };
        self.first_view_at.get_or_insert(at);
        view.other_sessions = self.neighbours.look();
        let last = self.view.as_ref().map(|last| &last.view);
        if let Some(last) = last.filter(|_| self.focused_at >= Some(at)) {
            view.view.clone_from(last);
        } else {
            // A sleeper may be in one client's view while herdr's focus stays with another.
            let has_moved = mem::replace(&mut self.herdr_focus, view.view.clone()) != view.view;
            self.is_focus_news |= has_moved && last.is_some_and(|last| *last != view.view);
        }
        self.view = Some(Arc::new(view));
        self.records = update.records;
        self.restored.extend(update.restored);
        self.pending_decision
            .retain(|pending_decision| pending_decision.apply > update.applies_served);
        self.show_pending_decision();
        self.share_news(loader).await;
        self.dispatch(loader, Event::Changed, None).await;
        self.neighbours.report(&self.view());
    }

    fn show_pending_decision(&mut self) {
        let Some(view) = &mut self.view else { return };
        for pending_decision in &self.pending_decision {
            let mut panes = Arc::make_mut(view).panes.iter_mut();
            if let Some(pane) = panes.find(|pane| pane.id == pending_decision.pane) {
                pane.state = pending_decision.state;
            }
        }
    }

    async fn share_news(&mut self, loader: &mut Loader) {
        if self.view.is_none() || loader.guests.is_none() {
            return;
        }
        let restored = mem::take(&mut self.restored);
        if !restored.is_empty() {
            self.dispatch(loader, Event::Restored(restored), None).await;
        }
        if mem::take(&mut self.is_focus_news) {
            self.dispatch(loader, Event::Focused, None).await;
        }
    }

    pub async fn dispatch(&mut self, loader: &mut Loader, event: Event, ticket: Option<Ticket>) {
        let (Some(guests), Some(view)) = (&mut loader.guests, &self.view) else { return };
        let now = Moment::now();
        let Outcome { mut intents, mut call_at, advice, log, notices } =
            guests.dispatch(view.clone(), now, event).await;
        if intents.iter().any(Intent::is_automatic_stop)
            && !self.neighbours.claim(&after_stops(view, &intents))
        {
            // Another session has just made room, so the guests must look again.
            intents.retain(|intent| !intent.is_automatic_stop());
            call_at = Some(now);
        }
        for intent in &intents {
            let (id, state) = match intent {
                Intent::Stop { pane, .. } => (pane, State::Stopping),
                Intent::Start(pane) => (pane, State::Waking),
                _ => continue,
            };
            if let Some(record) = self.records.get(id).filter(|_| state == State::Waking) {
                self.sleepers.wake(record);
            }
            self.pending_decision.push(PendingDecision {
                apply: self.applies_sent + 1,
                pane: id.clone(),
                state,
            });
        }
        self.show_pending_decision();
        // The wakes are sent before anything below takes its time.
        tokio::task::yield_now().await;

        self.call_at = call_at.map(|at| at.max(now + SHORTEST_TIMER));
        log.iter().chain(&notices).for_each(|line| self.journal.write(LogKind::Guest, None, line));
        if ticket.is_some() || !intents.is_empty() || !notices.is_empty() {
            self.applies_sent += 1;
            self.tell(Message::Apply(GuestActions { intents, notices, ticket }));
        }
        let has_same_badges = |last: &Advice| {
            last.pane_badges == advice.pane_badges
                && last.workspace_badges == advice.workspace_badges
        };
        if !self.advice.as_ref().is_some_and(has_same_badges) {
            self.tell(Message::Advise(advice.clone()));
        }
        self.advice = Some(advice);
    }

    /// Adds what the guests have to say.
    pub fn with_advice(&self, loader: &Loader, mut status: Status) -> Status {
        status.add_problems(loader.load_problems().map(|it| Problem::new(Subject::Loading, it)));
        status.add_problems(loader.guests.iter().flat_map(|guests| guests.problems()));
        let Some(advice) = &self.advice else { return status };
        status.summary.clone_from(&advice.summary);
        for pane in status.panes.iter_mut().filter(|pane| pane.state == State::Awake) {
            for refusal in advice.kept.get(&pane.pane_id).into_iter().flatten() {
                pane.reasons.push(refusal.to_string());
                pane.reason_codes.push(refusal.code().to_owned());
            }
            if let Some(plan) = advice.plans.get(&pane.pane_id) {
                pane.sleeps_in_ms = plan.sleeps_at.map(|at| units::millis(at.since(Moment::now())));
                let is_news = !plan.reason.is_empty() && !pane.reasons.contains(&plan.reason);
                pane.reasons.extend(is_news.then(|| plan.reason.clone()));
            }
        }
        status
    }

    pub async fn add_rules(&self, guests: &mut Guests, agent: &mut Explanation) {
        agent.rules = guests.explain(self.view(), Moment::now(), &agent.pane_id).await;
        for refusal in self.kept().get(&agent.pane_id).into_iter().flatten() {
            for check in agent.checks.iter_mut().filter(|check| check.name == refusal.check()) {
                check.passed = Some(false);
                check.reasons.push(refusal.to_string());
            }
        }
    }

    fn tell(&self, message: Message) {
        // If the worker has gone, so has the daemon in a moment.
        let _ = self.worker.send(ToWorker::Supervisor(message));
    }
}

fn after_stops(view: &PanesView, intents: &[Intent]) -> PanesView {
    let mut view = view.clone();
    for pane in &mut view.panes {
        if intents.iter().any(|it| matches!(it, Intent::Stop { pane: id, .. } if *id == pane.id)) {
            pane.state = State::Stopping;
        }
    }
    view
}
