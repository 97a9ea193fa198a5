//! Carries out one command, or one call's intents.

use std::mem;

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::advice::Intent;
use hibernate_protocol::control::{Offer, Selection};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::{RecordId, Refusal, TabId};

use super::pending::{Condition, PendingRequest};
use super::{Command, Found, Targets};
use crate::facts::StopCause;
use crate::herdr::Pane;
use crate::panes::Panes;
use crate::pass::Pass;
use crate::ports::LogKind;
use crate::record::{Phase, Record};
use crate::records::{self, Records};
use crate::{NAME, refused};

/// One request being begun.
pub struct Handler<'a> {
    pub pass: &'a Pass<'a>,
    pub panes: &'a mut Panes,
    pub records: &'a mut Records,
    pub request: PendingRequest,
    /// The request is a guest's answer to a choice in a menu.
    pub is_chosen: bool,
}

impl<'a> Handler<'a> {
    pub fn new(pass: &'a Pass, panes: &'a mut Panes, records: &'a mut Records) -> Self {
        let host = &pass.config.host;
        let request =
            PendingRequest::until(pass.system.now() + host.exit_timeout + host.start_timeout);
        Self { pass, panes, records, request, is_chosen: false }
    }

    pub fn targets(&self) -> Targets<'a, '_> {
        Targets { snapshot: self.pass.snapshot, panes: self.panes, records: self.records }
    }

    /// Whether a stop comes right after a wake. It waits a moment, and is not refused for that alone.
    pub fn must_wait(&self, command: &Command) -> bool {
        let found = match command {
            Command::Sleep(selection) | Command::Force(selection) => {
                self.targets().select(selection)
            }
            Command::Park(tab) => self.targets().find(tab),
            _ => return false,
        };
        found.iter().flatten().any(|found| match found {
            Found::Pane(pane) => self
                .panes
                .agent(pane)
                .is_some_and(|agent| agent.is_starting(self.pass.system.now())),
            Found::Paneless(_) => false,
        })
    }

    pub fn run(&mut self, command: &Command) -> Result<()> {
        match command {
            Command::Sleep(selection) => self.sleep(selection, StopCause::Manual)?,
            Command::Force(selection) => self.sleep(selection, StopCause::Forced)?,
            Command::Wake(selection) => {
                for found in self.targets().select(selection)? {
                    match found {
                        Found::Pane(pane) => self.wake(pane),
                        Found::Paneless(id) => self.restore(&id)?,
                    }
                }
            }
            Command::Pin(selection, is_pinned, span) => {
                for found in self.targets().select(selection)? {
                    self.pin(&found, *is_pinned, *span);
                }
            }
            Command::Mark { target, name, is_set, span } => {
                for found in self.targets().find(target)? {
                    self.mark(&found, name, *is_set, *span)?;
                }
            }
            Command::Cancel(selection) => {
                for found in self.targets().select(selection)? {
                    if let Found::Pane(pane) = found {
                        self.cancel(pane);
                    }
                }
                if self.request.report.done.is_empty() {
                    self.say("Nothing there was to hibernate when done".into());
                }
            }
            Command::Park(name) => self.park(self.targets().find_tab(name)?),
            Command::Restore(name) => self.restore(&self.targets().find_paneless(name)?)?,
            Command::Forget(name) => self.forget(name)?,
            Command::ForgetClosed => self.forget_closed()?,
            Command::Jump(pane) => self.pass.herdr.focus(pane)?,
        }
        Ok(())
    }

    /// Does nothing if the intent's pane or agent has gone since the guest was asked.
    pub fn apply(&mut self, intent: Intent) {
        let snapshot = self.pass.snapshot;
        let pane = match &intent {
            Intent::Park(tab) => return self.park(tab.clone()),
            Intent::OfferPark(tab) => {
                let report = &mut self.request.report;
                report
                    .notices
                    .push(format!("The policy asks to park {}.", snapshot.describe_tab(tab)));
                return report.park = Some(tab.clone());
            }
            Intent::Stop { pane, .. }
            | Intent::Pin { pane, .. }
            | Intent::StopWhenDone(pane)
            | Intent::CancelStopWhenDone(pane)
            | Intent::Refused(pane)
            | Intent::Start(pane) => pane,
        };
        let Some(pane) = snapshot.pane(pane) else { return };
        match intent {
            Intent::Stop { manual: true, reason, .. } => {
                self.stop(pane, StopCause::Manual, &reason)
            }
            Intent::Stop { reason, .. } if self.is_chosen => {
                self.stop(pane, StopCause::Chosen, &reason)
            }
            Intent::Stop { reason, .. } => self.stop(pane, StopCause::Automatic, &reason),
            Intent::StopWhenDone(_) => self
                .panes
                .agent_mut(pane)
                .into_iter()
                .for_each(|agent| agent.notes.sleeps_when_done = true),
            Intent::CancelStopWhenDone(_) => self.cancel(pane),
            // A guest never has a pane typed into that the person took back.
            Intent::Start(_)
                if self
                    .records
                    .in_pane(pane, snapshot)
                    .is_some_and(|record| record.phase != Phase::Left) =>
            {
                self.wake(pane)
            }
            Intent::Pin { pinned, .. } => self.pin(&Found::Pane(pane), pinned, None),
            Intent::Refused(_) => self.offer_force(pane),
            Intent::Start(_) | Intent::Park(_) | Intent::OfferPark(_) => {}
        }
    }

    /// Shows a guest's notices in herdr. They are in the log too.
    pub fn notify(&self) {
        for notice in &self.request.report.notices {
            if let Err(error) = self.pass.herdr.notify(notice) {
                tracing::debug!(%error, "a notice was not shown");
            }
        }
    }

    fn sleep(&mut self, selection: &Selection, cause: StopCause) -> Result<()> {
        let is_spared = |record: &Record| {
            *selection == Selection::All && record.tags.pinned && record.sleep.is_none()
        };
        for found in self.targets().select(selection)? {
            match found {
                Found::Paneless(id) => self.request.wait_for(Condition::Asleep(id)),
                Found::Pane(pane) if self.targets().record(&found).is_some_and(is_spared) => {
                    self.refuse(pane, &Refusal::Pinned)
                }
                Found::Pane(pane) => self.stop(pane, cause, ""),
            }
        }
        Ok(())
    }

    fn cost_of_force(&self, pane: &Pane) -> Option<String> {
        let record = self.records.in_pane(pane, self.pass.snapshot);
        refused::cost_of_force(&self.panes.agent(pane)?.facts(self.pass, record).ok()?)
    }

    fn offer_force(&mut self, pane: &Pane) {
        let offer = self.cost_of_force(pane).map(|cost| Offer { pane: pane.pane_id.clone(), cost });
        self.request.report.offers.extend(offer);
    }

    fn stop(&mut self, pane: &Pane, cause: StopCause, reason: &str) {
        if let Some(record) = self.records.in_pane(pane, self.pass.snapshot)
            && (record.phase.is_asleep() || record.phase.state() == State::Stopping)
        {
            return self.request.wait_for(Condition::Asleep(record.id.clone()));
        }
        match self.records.begin_stop(self.pass, self.panes, pane, cause) {
            Ok(id) => {
                if !reason.is_empty() {
                    self.pass.system.log(
                        LogKind::Guest,
                        self.records.get(&id).map(|found| found.record()),
                        reason,
                    );
                }
                if let Some(cost) = self.cost_of_force(pane).filter(|_| cause == StopCause::Forced)
                {
                    let who = self.targets().describe(&Found::Pane(pane));
                    self.say(format!("Hibernating {who} anyway {cost}"));
                }
                self.request.wait_for(Condition::Asleep(id));
            }
            Err(why) => {
                self.refuse(pane, &why);
                self.offer_force(pane);
                if let Some(agent) = self.panes.agent_mut(pane) {
                    agent.notes.refused = Some((why, self.pass.system.now()));
                }
            }
        }
    }

    fn refuse(&mut self, pane: &Pane, why: &Refusal) {
        let sentence =
            format!("{} stays awake: {why}", self.targets().describe(&Found::Pane(pane)));
        let record = self.records.in_pane(pane, self.pass.snapshot);
        let detail = if record.is_some() { why.to_string() } else { sentence.clone() };
        self.pass.system.log(LogKind::Refused, record, &detail);
        self.request.report.refused.push(sentence);
    }

    fn wake(&mut self, pane: &Pane) {
        if let Some(agent) = self.panes.agent_mut(pane) {
            agent.notes.sleeps_when_done = false;
        }
        match self.records.in_pane(pane, self.pass.snapshot) {
            Some(record) => self.wake_record(record.id.clone()),
            None => self.say(format!("{} is awake", self.targets().describe(&Found::Pane(pane)))),
        }
    }

    fn restore(&mut self, id: &RecordId) -> Result<()> {
        // Another of its tab's records may just have brought it back.
        if self.records.get(id).is_some_and(|found| !found.record().phase.has_pane()) {
            records::restore(self.records, self.pass, id)?
                .into_iter()
                .for_each(|id| self.wake_record(id));
        }
        Ok(())
    }

    fn wake_record(&mut self, id: RecordId) {
        if let Some(lifecycle) = self.records.get_mut(&id) {
            lifecycle.wake();
        }
        self.request.wait_for(Condition::Awake(id));
    }

    fn cancel(&mut self, pane: &Pane) {
        let agent = self.panes.agent_mut(pane);
        if agent.is_some_and(|agent| mem::take(&mut agent.notes.sleeps_when_done)) {
            let who = self.targets().describe(&Found::Pane(pane));
            self.say(format!("{who} will not hibernate when it is done"));
        }
    }

    fn park(&mut self, tab: TabId) {
        let name = self.pass.snapshot.describe_tab(&tab);
        match records::begin_parking(self.records, self.pass, self.panes, &tab) {
            Ok(ids) => self.request.wait_for(Condition::Vacated { tab, name, ids }),
            Err(why) => self.request.report.refused.push(format!("{name} was not parked: {why:#}")),
        }
    }

    fn forget(&mut self, name: &str) -> Result<()> {
        let [found] = &self.targets().find(name)?[..] else {
            bail!("{name:?} holds more than one agent; give an id from `{NAME} status`");
        };
        let record = self.targets().record(found).context("nothing is saved for it")?.clone();
        ensure!(record.phase.state() != State::Stopping, "{record} is being stopped; try again");
        self.records
            .forget(self.pass, &record)
            .with_context(|| format!("{record} was not forgotten"))?;
        self.say(match record.phase {
            Phase::Awake { .. } => format!("Forgot what was kept for {record}, which stays awake"),
            _ => format!("Forgot {record}. {}", record.by_hand()),
        });
        Ok(())
    }

    fn forget_closed(&mut self) -> Result<()> {
        let closed: Vec<_> =
            self.records.iter().filter(|record| record.is_closed()).cloned().collect();
        for record in &closed {
            self.records
                .forget(self.pass, record)
                .with_context(|| format!("{record} was not forgotten"))?;
            self.say(format!("Forgot {record}. {}", record.by_hand()));
        }
        if closed.is_empty() {
            self.say("No closed tab is kept".into());
        }
        Ok(())
    }

    pub fn say(&mut self, sentence: String) {
        self.request.report.done.push(sentence);
    }
}
