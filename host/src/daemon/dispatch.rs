//! Tells the guests what happened, and passes on what they decide.

use std::mem;
use std::sync::Arc;

use hibernate_protocol::board::State;
use hibernate_protocol::control::{Reply, Status};
use hibernate_protocol::{Moment, RecordId, units};
use hibernate_sandbox::{Advice, Event, Intent, Outcome};
use tokio::sync::oneshot;

use super::{Daemon, SHORTEST_TIMER};
use crate::journal::Kind;
use crate::keeper::{Command, Depth, Orders};
use crate::link::ToSleeper;

impl Daemon {
    /// The path of a wake: from here to the sleeper's `exec` nothing waits for herdr or the disk.
    pub(super) async fn focus(&mut self, record: &RecordId, missed: bool) {
        self.focus_is_news |= missed;
        let pane = self.records.iter().find_map(|(pane, id)| (id == record).then_some(pane));
        if let (Some(board), Some(pane)) = (&mut self.board, pane)
            && let Some(tab) = board.pane(pane).map(|pane| pane.tab.clone())
        {
            self.focus_is_news |= Arc::make_mut(board).view.replace(tab.clone()) != Some(tab);
            self.focused_at = Some(Moment::now());
        }
        if self.loader.guests.is_none() && !self.loader.is_loading() {
            // Not even the bundled policy would load. Waking is always safe.
            self.links.tell(record, ToSleeper::Wake);
        }
        self.share_news().await;
        self.tell(Command::Look(Depth::Glance));
    }

    pub(super) async fn share_news(&mut self) {
        if self.board.is_none() || self.loader.guests.is_none() {
            return;
        }
        if !self.restored.is_empty() {
            let restored = mem::take(&mut self.restored);
            self.dispatch(Event::Restored(restored), None).await;
        }
        if mem::take(&mut self.focus_is_news) {
            self.dispatch(Event::Focused, None).await;
        }
    }

    pub(super) async fn dispatch(&mut self, event: Event, reply: Option<oneshot::Sender<Reply>>) {
        let (Some(guests), Some(board)) = (&mut self.loader.guests, &mut self.board) else {
            return;
        };
        let now = Moment::now();
        let outcome = guests.dispatch(board.clone(), now, event).await;
        for intent in &outcome.intents {
            let (id, state) = match intent {
                Intent::Stop { pane, .. } => (pane, State::Stopping),
                Intent::Start(pane) => (pane, State::Waking),
                _ => continue,
            };
            if let Some(record) = self.records.get(id).filter(|_| state == State::Waking) {
                self.links.tell(record, ToSleeper::Wake);
            }
            // Until the keeper's next view says so, lest the guest ask twice.
            let panes = Arc::make_mut(board).panes.iter_mut();
            panes.filter(|pane| pane.id == *id).for_each(|pane| pane.state = state);
        }
        // Lets the links send before anything below takes its time.
        tokio::task::yield_now().await;

        self.call_at = outcome.call_at.map(|at| at.max(now + SHORTEST_TIMER));
        for line in outcome.log.iter().chain(&outcome.notices) {
            self.paths.journal().write(Kind::Guest, None, line);
        }
        if reply.is_some() || !outcome.intents.is_empty() || !outcome.notices.is_empty() {
            let Outcome { intents, notices, .. } = outcome;
            self.tell(Command::Carry(Orders { intents, notices, reply }));
        }
        let badges =
            |advice: &Advice| (advice.pane_badges.clone(), advice.workspace_badges.clone());
        if self.advice.as_ref().map(badges) != Some(badges(&outcome.advice)) {
            self.tell(Command::Advise(outcome.advice.clone()));
        }
        self.advice = Some(outcome.advice);
    }

    /// Adds what the guests have to say.
    pub(super) fn with_advice(&self, mut status: Status) -> Status {
        status.problems.extend(self.loader.load_problems());
        status.problems.extend(self.loader.guests.iter().flat_map(|guests| guests.problems()));
        let Some(advice) = &self.advice else { return status };
        for pane in status.panes.iter_mut().filter(|pane| pane.state == State::Awake) {
            for refusal in advice.kept.get(&pane.pane_id).into_iter().flatten() {
                pane.reasons.push(refusal.to_string());
                pane.reason_codes.push(refusal.code().to_owned());
            }
            if let Some(plan) = advice.plans.get(&pane.pane_id) {
                pane.sleeps_in_ms = plan.sleeps_at.map(|at| units::millis(at.since(Moment::now())));
                let news = !plan.reason.is_empty() && !pane.reasons.contains(&plan.reason);
                pane.reasons.extend(news.then(|| plan.reason.clone()));
            }
        }
        status
    }
}
