//! What people and guests ask for.

mod pending;
mod targets;

use std::mem;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hibernate_protocol::advice::Intent;
use hibernate_protocol::control::{Offer, Reply, Selection};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::{Moment, PaneId, RecordId, Refusal, TabId};
use pending::{Condition, PendingRequest};
pub use targets::{Found, Targets};

use crate::NAME;
use crate::facts::StopCause;
use crate::herdr::Pane;
use crate::panes::Panes;
use crate::pass::Pass;
use crate::ports::LogKind;
use crate::record::{Phase, Record};
use crate::records::{self, Records};
use crate::refused;

use crate::tags::{self, Tags};

/// The most characters in a mark, and the most marks on an agent.
const LONGEST_MARK: usize = 64;
const MOST_MARKS: usize = 32;

/// Names a client's request, so that its answer finds the way back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// A request that acts on agents.
#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Sleep(Selection),
    /// A sleep that ends work, timers and drafts.
    Force(Selection),
    Wake(Selection),
    /// Here and below, with a span it is taken back after that long.
    Pin(Selection, bool, Option<Duration>),
    Mark {
        target: String,
        name: String,
        is_set: bool,
        span: Option<Duration>,
    },
    Cancel(Selection),
    Park(String),
    Restore(String),
    Forget(String),
    ForgetClosed,
    Jump(PaneId),
}

/// What a guest asked for in one call.
#[derive(Debug, Default)]
pub struct GuestActions {
    pub intents: Vec<Intent>,
    pub notices: Vec<String>,
    /// For a menu choice, whose outcome is the answer.
    pub ticket: Option<Ticket>,
}

/// The requests that have not been answered.
#[derive(Default)]
pub struct Requests {
    pub commands: Vec<(Ticket, Command)>,
    pub actions: Vec<GuestActions>,
    pending: Vec<(Ticket, PendingRequest)>,
    pub answers: Vec<(Ticket, Reply)>,
}

impl Requests {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.pending.is_empty()
    }

    /// Begins on every new request. Those that take time become pending.
    pub fn serve(&mut self, pass: &Pass, panes: &mut Panes, records: &mut Records) {
        for GuestActions { intents, notices, ticket } in mem::take(&mut self.actions) {
            let mut handler = Handler::new(pass, panes, records);
            intents.into_iter().for_each(|intent| handler.apply(intent));
            handler.request.report.notices.splice(..0, notices);
            match ticket {
                Some(ticket) => self.pending.push((ticket, handler.request)),
                None => handler.notify(),
            }
        }
        for (ticket, command) in mem::take(&mut self.commands) {
            let mut handler = Handler::new(pass, panes, records);
            if handler.must_wait(&command) {
                self.commands.push((ticket, command));
                continue;
            }
            match handler.run(&command) {
                Ok(()) => self.pending.push((ticket, handler.request)),
                Err(error) => self.answers.push((ticket, Reply::Error(format!("{error:#}")))),
            }
        }
    }

    /// Answers every pending request that has come to an end.
    pub fn settle(&mut self, pass: &Pass, panes: &mut Panes, records: &mut Records) {
        self.pending.iter_mut().for_each(|(_, request)| request.check(pass, panes, records));
        let is_over = |(_, request): &mut (_, PendingRequest)| request.is_over(pass.system.now());
        let ended = self.pending.extract_if(.., is_over);
        self.answers
            .extend(ended.map(|(ticket, request)| (ticket, Reply::Done(request.finish(records)))));
    }

    /// Refuses the new requests, and gives up on the overdue ones, while herdr does not answer.
    pub fn fail(&mut self, error: &str, records: &Records, now: Moment) {
        let choices = self.actions.drain(..).filter_map(|actions| actions.ticket);
        let new = self.commands.drain(..).map(|(ticket, _)| ticket).chain(choices);
        self.answers.extend(new.map(|ticket| (ticket, Reply::Error(error.to_owned()))));
        let overdue = self.pending.extract_if(.., |(_, request)| request.is_over(now));
        self.answers.extend(
            overdue.map(|(ticket, request)| (ticket, Reply::Done(request.finish(records)))),
        );
    }
}

/// One request being begun.
struct Handler<'a> {
    pass: &'a Pass<'a>,
    panes: &'a mut Panes,
    records: &'a mut Records,
    request: PendingRequest,
}

impl<'a> Handler<'a> {
    fn new(pass: &'a Pass, panes: &'a mut Panes, records: &'a mut Records) -> Self {
        let host = &pass.config.host;
        let request =
            PendingRequest::until(pass.system.now() + host.exit_timeout + host.start_timeout);
        Self { pass, panes, records, request }
    }

    fn targets(&self) -> Targets<'a, '_> {
        Targets { snapshot: self.pass.snapshot, panes: self.panes, records: self.records }
    }

    /// Whether a stop comes right after a wake. It waits a moment, and is not refused for that alone.
    fn must_wait(&self, command: &Command) -> bool {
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

    fn run(&mut self, command: &Command) -> Result<()> {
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
    fn apply(&mut self, intent: Intent) {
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
            Intent::Stop { manual: false, reason, .. } => {
                self.stop(pane, StopCause::Automatic, &reason)
            }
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
    fn notify(&self) {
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
        self.records.get_mut(&id).into_iter().for_each(|lifecycle| lifecycle.wake());
        self.request.wait_for(Condition::Awake(id));
    }

    fn tags(&self, found: &Found) -> Tags {
        let noted = || Some(&self.panes.agent(found.pane()?)?.notes.tags);
        self.targets().record(found).map(|it| &it.tags).or_else(noted).cloned().unwrap_or_default()
    }

    fn set_tags(&mut self, found: &Found, tags: Tags) {
        let id = self.targets().record(found).map(|record| record.id.clone());
        if let Some(lifecycle) = id.and_then(|id| self.records.get_mut(&id)) {
            lifecycle.set_tags(&tags);
        }
        if let Some(agent) = found.pane().and_then(|pane| self.panes.agent_mut(pane)) {
            agent.notes.sleeps_when_done &= !tags.pinned || agent.notes.tags.pinned;
            agent.notes.tags = tags;
        }
    }

    fn pin(&mut self, found: &Found, is_pinned: bool, span: Option<Duration>) {
        let (who, mut tags) = (self.targets().describe(found), self.tags(found));
        tags.pin(is_pinned, tags::expiry(self.pass.system.clock(), span));
        self.set_tags(found, tags);
        self.say(format!(
            "{who} is {}pinned{}",
            if is_pinned { "" } else { "not " },
            tags::term(span)
        ));
    }

    fn cancel(&mut self, pane: &Pane) {
        let agent = self.panes.agent_mut(pane);
        if agent.is_some_and(|agent| mem::take(&mut agent.notes.sleeps_when_done)) {
            let who = self.targets().describe(&Found::Pane(pane));
            self.say(format!("{who} will not hibernate when it is done"));
        }
    }

    fn mark(
        &mut self,
        found: &Found,
        name: &str,
        is_set: bool,
        span: Option<Duration>,
    ) -> Result<()> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.:".contains(c);
        ensure!(
            (1..=LONGEST_MARK).contains(&name.chars().count()) && name.chars().all(is_plain),
            "a mark is 1 to {LONGEST_MARK} letters, digits, `-`, `_`, `.` or `:`"
        );
        let (who, mut tags) = (self.targets().describe(found), self.tags(found));
        tags.mark(name, is_set, tags::expiry(self.pass.system.clock(), span));
        ensure!(tags.marks.len() <= MOST_MARKS, "{who} has {MOST_MARKS} marks, which is the limit");
        self.set_tags(found, tags);
        self.say(format!(
            "{who} is {}marked {name}{}",
            if is_set { "" } else { "not " },
            tags::term(span)
        ));
        Ok(())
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

    fn say(&mut self, sentence: String) {
        self.request.report.done.push(sentence);
    }
}
