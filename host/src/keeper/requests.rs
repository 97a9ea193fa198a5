//! What people and guests ask for.

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::board::State;
use hibernate_protocol::control::{Reply, Request, Selection};
use hibernate_protocol::{Moment, RecordId, Refusal, TabId};
use hibernate_sandbox::Intent;
use tokio::sync::oneshot;

use super::errands::{Errand, Goal, answer};
use super::job::Job;
use super::targets::Subject;
use super::{Ask, Keeper, Look};
use crate::herdr::Pane;
use crate::journal::Kind;
use crate::lifecycle::Order;
use crate::link::ToSleeper;
use crate::record::Phase;
use crate::store;

/// What a guest asked for in one call.
pub struct Orders {
    pub intents: Vec<Intent>,
    pub notices: Vec<String>,
    /// For a menu choice, whose outcome is the answer.
    pub reply: Option<oneshot::Sender<Reply>>,
}

/// One request being served, at one look.
struct Service<'a> {
    keeper: &'a mut Keeper,
    look: &'a Look,
    errand: Errand,
}

impl Keeper {
    /// Serves a request, or hands it back if it needs the guests.
    pub(super) fn serve(&mut self, ask: Ask, look: &Look) -> Option<Ask> {
        use Request::{Board, Choose, Layout, Menu, Status};
        if matches!(ask.request, Status | Board | Layout | Menu { .. } | Choose { .. }) {
            return Some(ask);
        }
        if self.must_wait(&ask.request, look) {
            self.postponed.push(ask);
            return None;
        }
        let mut service = Service { keeper: self, look, errand: Errand::default() };
        match service.request(&ask.request).map(|()| service.errand) {
            Ok(errand) => self.begin(errand, ask.reply),
            Err(error) => answer(ask.reply, Err(error)),
        }
        None
    }

    pub(super) fn obey(&mut self, orders: Orders, look: &Look) {
        let mut service = Service { keeper: self, look, errand: Errand::default() };
        for intent in orders.intents {
            service.intent(intent);
        }
        let mut errand = service.errand;
        if let Some(reply) = orders.reply {
            errand.report.notices = orders.notices;
            return self.begin(errand, reply);
        }
        for notice in &orders.notices {
            // It is in the journal too.
            let _ = self.herdr.notify(notice);
        }
    }

    /// A stop that comes right after a wake waits a moment, and is not refused for that alone.
    fn must_wait(&self, request: &Request, look: &Look) -> bool {
        let subjects = match request {
            Request::Sleep { targets } => self.select(targets, look),
            Request::Park { tab } => self.find(tab, look),
            _ => return false,
        };
        subjects.iter().flatten().any(|subject| match subject {
            Subject::Pane(pane) => self.job(pane).is_some_and(Job::is_starting),
            Subject::Homeless(_) => false,
        })
    }
}

impl Service<'_> {
    fn request(&mut self, request: &Request) -> Result<()> {
        let look = self.look;
        match request {
            Request::Sleep { targets } => {
                for subject in self.keeper.select(targets, look)? {
                    self.sleep(subject, *targets == Selection::All);
                }
            }
            Request::Wake { targets } => {
                for subject in self.keeper.select(targets, look)? {
                    match subject {
                        Subject::Pane(pane) => self.wake(pane),
                        Subject::Homeless(id) => self.restore(&id)?,
                    }
                }
            }
            Request::Pin { targets, pinned } => {
                for subject in self.keeper.select(targets, look)? {
                    self.pin(subject, *pinned);
                }
            }
            Request::Pause { paused } => self.pause(*paused)?,
            Request::Park { tab } => self.park(self.keeper.find_tab(tab, look)?),
            Request::Restore { id } => self.restore(&self.keeper.find_homeless(id)?)?,
            Request::Forget { id } => self.forget(id)?,
            Request::Jump { pane } => self.keeper.herdr.focus(pane)?,
            // The look was all that it asked for.
            _ => {}
        }
        Ok(())
    }

    /// `None` if its pane or its agent has gone since the guest was asked.
    fn intent(&mut self, intent: Intent) -> Option<()> {
        let look = self.look;
        match intent {
            Intent::Stop { pane, manual, reason } => {
                let order = if manual { Order::Manual } else { Order::Automatic };
                self.stop(look.pane(&pane)?, order, &reason);
            }
            Intent::StopWhenDone(pane) => {
                self.keeper.job_mut(look.pane(&pane)?)?.sleeps_when_done = true
            }
            Intent::Start(pane) => {
                let pane = look.pane(&pane)?;
                // A guest never has a pane typed into that the person took back.
                if self.keeper.resident(pane, look)?.phase != Phase::Left {
                    self.wake(pane);
                }
            }
            Intent::Pin { pane, pinned } => self.pin(Subject::Pane(look.pane(&pane)?), pinned),
            Intent::Park(tab) => self.park(tab),
        }
        Some(())
    }

    fn sleep(&mut self, subject: Subject, spare_pinned: bool) {
        match subject {
            Subject::Homeless(id) => self.errand.goals.push(Goal::Asleep(id)),
            Subject::Pane(pane) => match self.keeper.resident(pane, self.look) {
                Some(record) if spare_pinned && record.pinned && record.rest.is_none() => {
                    self.refuse(pane, &Refusal::Pinned);
                }
                _ => self.stop(pane, Order::Manual, ""),
            },
        }
    }

    fn stop(&mut self, pane: &Pane, order: Order, reason: &str) {
        let keeper = &mut *self.keeper;
        if let Some(record) = keeper.resident(pane, self.look)
            && (record.phase.is_resting() || record.phase.state() == State::Stopping)
        {
            return self.errand.goals.push(Goal::Asleep(record.id.clone()));
        }
        match keeper.begin_stop(pane, order, self.look) {
            Ok(id) => {
                if !reason.is_empty() {
                    keeper.journal.write(Kind::Guest, Some(keeper.lives[&id].record()), reason);
                }
                self.errand.goals.push(Goal::Asleep(id));
            }
            Err(why) => {
                self.refuse(pane, &why);
                if let Some(job) = self.keeper.job_mut(pane) {
                    job.setback = Some((why, Moment::now()));
                }
            }
        }
    }

    fn refuse(&mut self, pane: &Pane, why: &Refusal) {
        let sentence = format!("{} stays awake: {why}", self.keeper.describe(pane, self.look));
        let record = self.keeper.resident(pane, self.look);
        let detail = if record.is_some() { why.to_string() } else { sentence.clone() };
        self.keeper.journal.write(Kind::Refused, record, &detail);
        self.errand.report.refused.push(sentence);
    }

    fn wake(&mut self, pane: &Pane) {
        if let Some(job) = self.keeper.job_mut(pane) {
            job.sleeps_when_done = false;
        }
        match self.keeper.resident(pane, self.look) {
            Some(record) => self.want(record.id.clone()),
            None => self.tell(format!("{} is awake", self.keeper.describe(pane, self.look))),
        }
    }

    fn restore(&mut self, id: &RecordId) -> Result<()> {
        // Another of its tab's records may just have brought it back.
        if !self.keeper.lives[id].record().phase.has_pane() {
            for id in self.keeper.restore(id, self.look)? {
                self.want(id);
            }
        }
        Ok(())
    }

    fn want(&mut self, id: RecordId) {
        if let Some(life) = self.keeper.lives.get_mut(&id) {
            life.wake(Moment::now());
        }
        self.errand.goals.push(Goal::Awake(id));
    }

    fn pin(&mut self, subject: Subject, pinned: bool) {
        let keeper = &mut *self.keeper;
        let (who, id) = match subject {
            Subject::Homeless(id) => (keeper.lives[&id].record().to_string(), Some(id)),
            Subject::Pane(pane) => {
                if let Some(job) = keeper.job_mut(pane) {
                    job.pinned = pinned;
                    job.sleeps_when_done &= !pinned;
                }
                let id = keeper.resident(pane, self.look).map(|record| record.id.clone());
                (keeper.describe(pane, self.look), id)
            }
        };
        if let Some(life) = id.and_then(|id| keeper.lives.get_mut(&id)) {
            life.amend(|record| record.pinned = pinned);
        }
        self.tell(format!("{who} is {}", if pinned { "pinned" } else { "not pinned" }));
    }

    fn pause(&mut self, paused: bool) -> Result<()> {
        self.keeper.settings.paused = paused;
        let saved = self.keeper.store.save_settings(&self.keeper.settings);
        saved.context("that holds only until the daemon restarts")?;
        self.tell(format!("Automatic hibernation is {}", if paused { "paused" } else { "on" }));
        Ok(())
    }

    fn park(&mut self, tab: TabId) {
        match self.keeper.begin_parking(&tab, self.look) {
            Ok(records) => self.errand.goals.push(Goal::Vacated(tab, records)),
            Err(why) => {
                self.errand.report.refused.push(format!("Tab {tab} was not parked: {why:#}"))
            }
        }
    }

    fn forget(&mut self, name: &str) -> Result<()> {
        let keeper = &mut *self.keeper;
        let record = match &keeper.find(name, self.look)?[..] {
            [Subject::Homeless(id)] => keeper.lives[id].record(),
            [Subject::Pane(pane)] => {
                keeper.resident(pane, self.look).context("it has no record")?
            }
            _ => bail!("{name:?} holds more than one agent; give a pane's or a record's id"),
        }
        .clone();
        ensure!(record.phase.state() != State::Stopping, "{record} is being stopped; try again");
        store::put_back_transcript(&keeper.paths.session(), &record)
            .and_then(|()| keeper.remove(&record.id))
            .with_context(|| format!("{record} was not forgotten"))?;
        keeper.lives.remove(&record.id);
        keeper.links.tell(&record.id, ToSleeper::Dismiss);
        keeper.journal.write(Kind::Forgotten, Some(&record), "the person asked");
        self.tell(match record.phase {
            Phase::Awake { .. } => format!("Forgot what was kept for {record}, which stays awake"),
            _ => format!("Forgot {record}. {}", record.by_hand()),
        });
        Ok(())
    }

    fn tell(&mut self, sentence: String) {
        self.errand.report.done.push(sentence);
    }
}
