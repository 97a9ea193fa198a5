//! What people and guests ask for.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hibernate_protocol::board::State;
use hibernate_protocol::control::{Reply, Request, Selection};
use hibernate_protocol::{Moment, PaneId, RecordId, Refusal, TabId};
use hibernate_sandbox::Intent;
use tokio::sync::oneshot;

use super::errands::{Errand, Goal, answer};
use super::job::Job;
use super::{Ask, Keeper, Look};
use crate::NAME;
use crate::herdr::Pane;
use crate::journal::Kind;
use crate::lifecycle::{Life, Order};
use crate::link::ToSleeper;
use crate::record::{Phase, Record};
use crate::store::Settings;

/// What a guest asked for in one call.
pub struct Orders {
    pub intents: Vec<Intent>,
    pub notices: Vec<String>,
    pub reply: Option<oneshot::Sender<Reply>>,
}

/// What a target names.
#[derive(Clone)]
enum Subject<'a> {
    Pane(&'a Pane),
    /// Parked or detached.
    Homeless(RecordId),
}

fn unknown(name: &str) -> anyhow::Error {
    anyhow!(
        "there is no agent at {name:?}. Give a pane, tab or workspace id such as w1:p2, a tab's \
         label or an agent's name; `{NAME} status` lists them"
    )
}

impl Keeper {
    /// Serves a request, or hands it back if it needs the guests.
    pub(super) fn serve(&mut self, ask: Ask, look: &Look) -> Option<Ask> {
        if self.must_wait(&ask.request, look) {
            self.postponed.push(ask);
            return None;
        }
        let mut errand = Errand::default();
        let result = match &ask.request {
            Request::Sleep { targets } => self.select(targets, look).map(|subjects| {
                for subject in subjects {
                    self.ask_to_sleep(subject, *targets == Selection::All, &mut errand, look);
                }
            }),
            Request::Wake { targets } => self.select(targets, look).and_then(|subjects| {
                subjects.into_iter().try_for_each(|subject| self.wake(subject, &mut errand, look))
            }),
            Request::Pin { targets, pinned } => self.select(targets, look).map(|subjects| {
                subjects.into_iter().for_each(|s| self.pin(s, *pinned, &mut errand, look));
            }),
            Request::Pause { paused } => self.pause(*paused, &mut errand),
            Request::Park { tab } => {
                self.find_tab(tab, look).map(|t| self.park(&t, &mut errand, look))
            }
            Request::Restore { id } => self.find_homeless(id).and_then(|found| {
                let found = found.with_context(|| format!("nothing parked or detached is called {id:?}; `{NAME} status` lists the records"))?;
                self.wake(Subject::Homeless(found), &mut errand, look)
            }),
            Request::Forget { id } => self.forget(id, &mut errand, look),
            Request::Jump { pane } => self.herdr.focus(pane).map_err(Into::into),
            _ => return Some(ask),
        };
        match result {
            Ok(()) => self.begin(errand, Some(ask.reply)),
            Err(error) => answer(ask.reply, Err(error)),
        }
        None
    }

    /// A stop that comes right after a wake waits a moment, and is not refused for that alone.
    fn must_wait(&self, request: &Request, look: &Look) -> bool {
        let subjects = match request {
            Request::Sleep { targets } => self.select(targets, look),
            Request::Park { tab } => self.select(&Selection::Named(vec![tab.clone()]), look),
            _ => return false,
        };
        let starting = |pane| self.job(pane).is_some_and(Job::is_starting);
        subjects
            .iter()
            .flatten()
            .any(|subject| matches!(subject, Subject::Pane(pane) if starting(pane)))
    }

    pub(super) fn obey(&mut self, orders: Orders, look: &Look) {
        let mut errand = Errand::default();
        let find = |id: &PaneId| look.snapshot.panes.iter().find(|pane| pane.pane_id == *id);
        for intent in orders.intents {
            match intent {
                Intent::Stop { pane, manual, reason } => {
                    let order = if manual { Order::Manual } else { Order::Automatic };
                    find(&pane)
                        .into_iter()
                        .for_each(|p| self.stop(p, order, &reason, &mut errand, look));
                }
                Intent::StopWhenDone(pane) => {
                    let job = find(&pane).and_then(|pane| self.job_mut(pane));
                    job.into_iter().for_each(|job| job.sleeps_when_done = true);
                }
                // A guest never has a pane typed into that the person took back.
                Intent::Start(pane) => {
                    let asleep = |pane: &&Pane| {
                        self.resident(pane, look).is_some_and(|r| r.phase != Phase::Left)
                    };
                    if let Some(pane) = find(&pane).filter(asleep) {
                        self.wake_pane(pane, &mut errand, look);
                    }
                }
                Intent::Pin { pane, pinned } => {
                    let subject = find(&pane).map(Subject::Pane);
                    subject.into_iter().for_each(|s| self.pin(s, pinned, &mut errand, look));
                }
                Intent::Park(tab) => self.park(&tab, &mut errand, look),
            }
        }
        if orders.reply.is_some() {
            errand.report.notices = orders.notices;
            return self.begin(errand, orders.reply);
        }
        for notice in &orders.notices {
            // It is in the journal too.
            let _ = self.herdr.notify(notice);
        }
    }

    fn select<'a>(&self, targets: &Selection, look: &'a Look) -> Result<Vec<Subject<'a>>> {
        let agents = look.snapshot.panes.iter();
        let agents = agents.filter(|p| self.job(p).is_some() || self.resident(p, look).is_some());
        let Selection::Named(names) = targets else {
            return Ok(agents.map(Subject::Pane).collect());
        };
        let mut subjects = Vec::new();
        for name in names {
            let named = |pane: &&Pane| {
                let record = self.resident(pane, look);
                let row = look.snapshot.agents.iter().find(|row| row.pane_id == pane.pane_id);
                [pane.pane_id.as_str(), pane.tab_id.as_str(), pane.workspace_id.as_str()]
                    .contains(&&**name)
                    || row.is_some_and(|row| row.name.as_ref() == Some(name))
                    || record.is_some_and(|record| record.answers_to(name))
            };
            let mut found: Vec<_> = agents.clone().filter(named).collect();
            if found.is_empty() {
                found.extend(agents.clone().filter(|pane| look.labels(pane).0 == name));
                ensure!(
                    found.iter().all(|pane| pane.tab_id == found[0].tab_id),
                    "more than one tab is labelled {name:?}; give a pane's id, as `{NAME} status` lists it"
                );
            }
            if found.is_empty() {
                subjects.push(Subject::Homeless(
                    self.find_homeless(name)?.ok_or_else(|| unknown(name))?,
                ));
            }
            subjects.extend(found.into_iter().map(Subject::Pane));
        }
        Ok(subjects)
    }

    fn find_tab(&self, name: &str, look: &Look) -> Result<TabId> {
        let subjects = self.select(&Selection::Named(vec![name.to_owned()]), look)?;
        let tabs = subjects.iter().filter_map(|subject| match subject {
            Subject::Pane(pane) => Some(&pane.tab_id),
            Subject::Homeless(_) => None,
        });
        match BTreeSet::from_iter(tabs).into_iter().collect::<Vec<_>>()[..] {
            [tab] => Ok(tab.clone()),
            _ => bail!("{name:?} is not exactly one open tab; give a tab's id or label"),
        }
    }

    /// A parked or detached record, by its id, its agent's name, or its former tab.
    fn find_homeless(&self, name: &str) -> Result<Option<RecordId>> {
        let named = |record: &&Record| {
            record.answers_to(name)
                || [record.place.tab.as_str(), record.place.pane.as_str()].contains(&name)
                || record.tab.as_ref().is_some_and(|tab| tab.label == name)
        };
        let homeless = self.lives.values().map(Life::record).filter(|r| !r.phase.has_pane());
        let found: Vec<_> = homeless.filter(named).collect();
        let Some(first) = found.first() else { return Ok(None) };
        let together =
            |r: &&Record| (r.place.server, &r.place.tab) == (first.place.server, &first.place.tab);
        if !found.iter().all(together) {
            let ids: Vec<_> = found.iter().map(|record| record.id.as_str()).collect();
            bail!("{name:?} could be any of {}; give one of these", ids.join(", "));
        }
        Ok(Some(first.id.clone()))
    }

    fn ask_to_sleep(&mut self, subject: Subject, all: bool, errand: &mut Errand, look: &Look) {
        match subject {
            Subject::Homeless(id) => errand.goals.push(Goal::Asleep(id)),
            Subject::Pane(pane) => match self.resident(pane, look) {
                Some(record) if all && record.pinned && record.rest.is_none() => {
                    errand
                        .report
                        .refused
                        .push(format!("{record} stays awake: {}", Refusal::Pinned));
                }
                _ => self.stop(pane, Order::Manual, "", errand, look),
            },
        }
    }

    fn stop(&mut self, pane: &Pane, order: Order, reason: &str, errand: &mut Errand, look: &Look) {
        let resident = self.resident(pane, look);
        if let Some(record) = resident
            && (record.phase.is_resting() || record.phase.state() == State::Stopping)
        {
            return errand.goals.push(Goal::Asleep(record.id.clone()));
        }
        let who = self.describe(pane, look);
        match self.begin_stop(pane, order, look) {
            Ok(id) => {
                if !reason.is_empty() {
                    self.journal.write(Kind::Guest, Some(self.lives[&id].record()), reason);
                }
                errand.goals.push(Goal::Asleep(id));
            }
            Err(why) => {
                let (sentence, record) =
                    (format!("{who} stays awake: {why}"), self.resident(pane, look));
                self.journal.write(
                    Kind::Refused,
                    record,
                    &record.map_or(sentence.clone(), |_| why.to_string()),
                );
                errand.report.refused.push(sentence);
                if let Some(job) = self.job_mut(pane) {
                    job.setback = Some((why, Moment::now()));
                }
            }
        }
    }

    fn wake(&mut self, subject: Subject, errand: &mut Errand, look: &Look) -> Result<()> {
        match subject {
            Subject::Pane(pane) => self.wake_pane(pane, errand, look),
            // Another of its tab's records has just brought it back.
            Subject::Homeless(id) if self.lives[&id].record().phase.has_pane() => {}
            Subject::Homeless(id) => {
                for id in self.restore(&id, look)? {
                    self.lives.get_mut(&id).into_iter().for_each(|life| life.wake(Moment::now()));
                    errand.goals.push(Goal::Awake(id));
                }
            }
        }
        Ok(())
    }

    fn wake_pane(&mut self, pane: &Pane, errand: &mut Errand, look: &Look) {
        self.job_mut(pane).into_iter().for_each(|job| job.sleeps_when_done = false);
        match self.resident(pane, look).map(|record| record.id.clone()) {
            Some(id) => {
                self.lives.get_mut(&id).into_iter().for_each(|life| life.wake(Moment::now()));
                errand.goals.push(Goal::Awake(id));
            }
            None => errand.report.done.push(format!("{} is awake", self.describe(pane, look))),
        }
    }

    fn pin(&mut self, subject: Subject, pinned: bool, errand: &mut Errand, look: &Look) {
        let (who, id) = match subject {
            Subject::Homeless(id) => (self.lives[&id].record().to_string(), Some(id)),
            Subject::Pane(pane) => {
                if let Some(job) = self.job_mut(pane) {
                    job.pinned = pinned;
                    job.sleeps_when_done &= !pinned;
                }
                (self.describe(pane, look), self.resident(pane, look).map(|r| r.id.clone()))
            }
        };
        if let Some(life) = id.and_then(|id| self.lives.get_mut(&id)) {
            life.amend(|record| record.pinned = pinned);
        }
        errand
            .report
            .done
            .push(format!("{who} is {}", if pinned { "pinned" } else { "not pinned" }));
    }

    fn pause(&mut self, paused: bool, errand: &mut Errand) -> Result<()> {
        self.settings = Settings { paused, ..self.settings.clone() };
        let saved = self.store.save_settings(&self.settings);
        saved.map_err(|error| anyhow!("that holds only until the daemon restarts: {error}"))?;
        let state = if paused { "paused" } else { "on" };
        errand.report.done.push(format!("Automatic hibernation is {state}"));
        Ok(())
    }

    fn park(&mut self, tab: &TabId, errand: &mut Errand, look: &Look) {
        match self.begin_parking(tab, look) {
            Ok(records) => errand.goals.push(Goal::Vacated(tab.clone(), records)),
            Err(why) => errand.report.refused.push(format!("Tab {tab} was not parked: {why:#}")),
        }
    }

    fn forget(&mut self, name: &str, errand: &mut Errand, look: &Look) -> Result<()> {
        let id = match &self.select(&Selection::Named(vec![name.to_owned()]), look)?[..] {
            [Subject::Homeless(id)] => Some(id.clone()),
            [Subject::Pane(pane)] => self.resident(pane, look).map(|record| record.id.clone()),
            _ => bail!("{name:?} holds more than one agent; give a pane's or a record's id"),
        };
        let record = id.map(|id| self.lives[&id].record().clone());
        let record = record.ok_or_else(|| anyhow!("{name:?} has no record"))?;
        if record.phase.state() == State::Stopping {
            bail!("{record} is being stopped; try again when it is asleep");
        }
        self.remove(&record.id)
            .map_err(|error| anyhow!("cannot delete the record of {record}: {error}"))?;
        self.lives.remove(&record.id);
        self.links.tell(&record.id, ToSleeper::Dismiss);
        self.journal.write(Kind::Forgotten, Some(&record), "the person asked");
        errand.report.done.push(match record.phase {
            Phase::Awake { .. } => format!("Forgot what was kept for {record}, which stays awake"),
            _ => {
                format!("Forgot {record}. To resume it by hand: {}", record.launch.manual_command())
            }
        });
        Ok(())
    }

    fn describe(&self, pane: &Pane, look: &Look) -> String {
        match (self.resident(pane, look), self.job(pane)) {
            (Some(record), _) => record.to_string(),
            (None, Some(job)) => format!("{} ({})", pane.pane_id, job.kind),
            (None, None) => pane.pane_id.to_string(),
        }
    }
}
