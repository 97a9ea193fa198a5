//! The records and their lifecycles. This is the only part that signals, types or closes a tab.

mod adopt;
mod facts;
mod parking;
mod shell;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId, Refusal, SessionId, TerminalId, screen};

use crate::facts::StopCause;
use crate::herdr::Pane;
use crate::lifecycle::{Effect, Lifecycle};
use crate::link::{SleeperState, StopError, ToSleeper};
use crate::panes::Panes;
use crate::pass::Pass;
use crate::ports::{InputHolder, LogKind, StopOrder, System, Untouched};
use crate::record::{Phase, Record, SleepInfo, SleeperOptions};
use crate::safety;
use crate::snapshot::IndexedSnapshot;
use crate::store::Contents;

pub use adopt::adopt_all;
pub use parking::{begin_parking, close_tab, restore};

/// More steps than any record needs in one pass. The limit keeps a fault from becoming a hang.
const MAX_STEPS: usize = 16;

pub struct Records {
    lifecycles: BTreeMap<RecordId, Lifecycle>,
    /// The records that this version cannot use, and what is wrong with those on disk.
    pub left_alone: Vec<RecordId>,
    pub problems: Vec<String>,
    /// The sessions with more than one record, of which one may supersede another.
    doubled: HashSet<SessionId>,
}

impl Records {
    pub fn new(contents: Contents, now: Moment) -> Self {
        let lifecycles = contents
            .records
            .into_iter()
            .map(|record| (record.id.clone(), Lifecycle::new(record, now)));
        Self {
            lifecycles: lifecycles.collect(),
            left_alone: contents.left_alone,
            problems: contents.problems,
            doubled: HashSet::new(),
        }
    }

    pub fn get(&self, id: &RecordId) -> Option<&Lifecycle> {
        self.lifecycles.get(id)
    }

    pub fn get_mut(&mut self, id: &RecordId) -> Option<&mut Lifecycle> {
        self.lifecycles.get_mut(id)
    }

    pub fn lifecycles(&self) -> impl Iterator<Item = &Lifecycle> {
        self.lifecycles.values()
    }

    pub fn lifecycles_mut(&mut self) -> impl Iterator<Item = &mut Lifecycle> {
        self.lifecycles.values_mut()
    }

    /// Lets go of the records of awake agents, which stay on disk.
    pub fn release_awake(&mut self) {
        self.lifecycles
            .retain(|_, lifecycle| !matches!(lifecycle.record().phase, Phase::Awake { .. }));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.lifecycles().map(Lifecycle::record)
    }

    pub fn parked_tabs(&self) -> usize {
        let parked = self.iter().filter(|record| record.phase == Phase::Parked { expires: None });
        parked.map(|record| (record.place.server, &record.place.tab)).collect::<HashSet<_>>().len()
    }

    /// The record of each pane that has one.
    pub fn by_pane<'a>(
        &'a self,
        snapshot: &'a IndexedSnapshot,
    ) -> HashMap<&'a TerminalId, &'a Record> {
        self.iter()
            .filter_map(|record| Some((&snapshot.pane_of(record)?.terminal_id, record)))
            .collect()
    }

    pub fn in_pane(&self, pane: &Pane, snapshot: &IndexedSnapshot) -> Option<&Record> {
        self.iter().find(|Record { phase, place, .. }| {
            phase.has_pane()
                && place.server == snapshot.server
                && place.terminal == pane.terminal_id
        })
    }

    /// Inspects the pane's agent afresh, and begins to stop it if that is safe.
    pub fn begin_stop(
        &mut self,
        pass: &Pass,
        panes: &mut Panes,
        pane: &Pane,
        cause: StopCause,
    ) -> Result<RecordId, Refusal> {
        let no_agent = || Refusal::Unknown("no agent runs in the pane".into());
        let record = self.in_pane(pane, pass.snapshot);
        let quiet_since = panes.agent(pane).map(|agent| agent.quiet_since);
        panes.inspect_afresh(pass, pane, record);
        let agent = panes.agent_mut(pane).ok_or_else(no_agent)?;
        agent.measure(pass.system);
        let facts = agent.facts(pass, record)?;
        if cause == StopCause::Automatic && quiet_since != Some(agent.quiet_since) {
            return Err(Refusal::Unknown("its screen has just changed".into()));
        }
        safety::may_stop(&facts, cause)?;
        pass.system.sleeper_line(&RecordId::default(), None)?;

        let id = record
            .map(|record| record.id.clone())
            .or_else(|| adopt::adopt_running(self, pass, panes, pane));
        let id = id.ok_or_else(|| Refusal::Unknown("how to resume it could not be told".into()))?;
        let (agent, lifecycle) =
            panes.agent(pane).zip(self.lifecycles.get_mut(&id)).ok_or_else(no_agent)?;
        let facts = agent.facts(pass, Some(lifecycle.record()))?;
        let sleep = SleepInfo {
            freed: agent.memory,
            unread: agent.has_unread_result(),
            cron: facts.inspection.next_cron,
            details: agent.details(pane),
            title: agent.title(pane),
            is_unframed: facts.inspection.is_unframed,
            editing_mode: facts.screen.editing_mode.clone(),
            is_killed: facts.inspection.must_be_killed,
            defaults: facts.inspection.defaults.clone(),
            losses: facts.inspection.losses.clone(),
            ..SleepInfo::since(pass.system.clock())
        };
        // A relay holds this text, and the draft would take its place in the record.
        let relay = panes.get(pane).and_then(|tracked| tracked.relay());
        let is_holding =
            relay.is_some_and(|(_, status)| matches!(status.state, SleeperState::Starting { .. }));
        if is_holding && !lifecycle.record().input.waiting.is_empty() {
            return Err(Refusal::Unknown("input is still on its way to it".into()));
        }
        lifecycle.stop(cause, &facts, sleep, pass.system.now())?;
        pass.system.keep_secrets(&id, &facts.inspection.secrets);
        if pass.config.save.screens
            && let Err(error) =
                pass.store.save_screen(&id, &screen::styles_only(&agent.terminal.screen))
        {
            // The sleeper is blank without it. A disk that is really full fails the record too.
            tracing::debug!(%id, %error, "the last screen was not saved");
        }
        Ok(id)
    }

    /// Steps each lifecycle that `is_due` picks.
    pub fn step_all(
        &mut self,
        pass: &Pass,
        panes: &mut Panes,
        is_due: impl Fn(&Lifecycle) -> bool,
    ) {
        let mut seen = HashSet::new();
        self.doubled = self
            .iter()
            .filter(|record| !record.is_fresh())
            .map(|record| &record.session)
            .filter(|&session| !seen.insert(session))
            .cloned()
            .collect();
        let due: Vec<_> = self
            .lifecycles()
            .filter(|lifecycle| is_due(lifecycle))
            .map(|due| due.record().id.clone())
            .collect();
        due.iter().for_each(|id| self.step(pass, panes, id));
    }

    fn step(&mut self, pass: &Pass, panes: &mut Panes, id: &RecordId) {
        let Some(lifecycle) = self.get(id) else { return };
        let superseding = self.superseding(lifecycle.record());
        let Some(lifecycle) = self.lifecycles.get_mut(id) else { return };
        describe(pass, panes, lifecycle);
        for number in 0..MAX_STEPS {
            let is_fresh = facts::refresh(pass, panes, lifecycle, number == 0);
            let is_superseded = superseding.iter().any(|&leader| pass.system.is_alive(leader));
            let Some(facts) = facts::gather(pass, panes, lifecycle, is_fresh, is_superseded) else {
                break;
            };
            let effect = lifecycle.step(&facts);
            let has_ended =
                effect.as_ref().is_some_and(|effect| perform(pass, panes, lifecycle, effect));
            for (kind, detail) in lifecycle.take_log() {
                pass.system.log(kind, Some(lifecycle.record()), &detail);
            }
            if has_ended {
                self.lifecycles.remove(id);
                return;
            } else if effect.is_none() {
                break;
            }
        }
        assign_relay(pass, panes, lifecycle.record());
    }

    /// The jobs in which the record's conversation runs under other records.
    fn superseding(&self, record: &Record) -> Vec<ProcessId> {
        if !self.doubled.contains(&record.session) {
            return Vec::new();
        }
        let others = self.lifecycles().filter(|other| other.record().id != record.id);
        others.filter_map(|other| other.supersedes(record)).collect()
    }

    /// Drops a record at the person's word, and gives its pane back to the shell.
    pub fn forget(&mut self, pass: &Pass, record: &Record) -> io::Result<()> {
        pass.system.put_back_transcript(record)?;
        remove(pass, &record.id)?;
        self.lifecycles.remove(&record.id);
        tell_sleepers(pass.system, &record.id, &ToSleeper::Dismiss);
        pass.system.log(LogKind::Forgotten, Some(record), "the person asked");
        Ok(())
    }
}

/// Carries out an effect. Returns whether that ended the record.
fn perform(pass: &Pass, panes: &mut Panes, lifecycle: &mut Lifecycle, effect: &Effect) -> bool {
    let system = pass.system;
    let record = lifecycle.record();
    let pane = pass.snapshot.pane_of(record);
    tracing::debug!(record = %record.id, effect = effect.name());
    // The lifecycle sees for itself, at the next step, that an effect did not happen.
    let report =
        |error: &dyn ToString| system.log(LogKind::Problem, Some(record), &error.to_string());
    match (effect, pane) {
        (Effect::Save, _) => {
            let result = pass.store.save(record);
            system.crash_point(crash_point_after_save(record));
            lifecycle.saved(result.map_err(|error| error.to_string()), system.now());
        }
        (Effect::Remove, _) => match remove(pass, &record.id) {
            Ok(()) => return true,
            Err(error) => lifecycle.saved(Err(error.to_string()), system.now()),
        },
        (&Effect::Stop { leader, agent, ref scripts }, Some(pane)) => {
            let Some(tracked) = panes.get(pane) else { return false };
            let record = record.id.clone();
            let scripts = scripts.clone();
            let order = |holder| StopOrder { record, leader, agent, scripts, holder };
            let result = tracked.input_holder(system).and_then(|holder| system.stop(order(holder)));
            if result.is_ok() {
                system.crash_point("after-signal");
            }
            lifecycle.signalled(result, system.now());
        }
        (&Effect::ReplaceSleeper(sleeper), Some(pane)) => {
            let Some(tracked) = panes.get(pane) else { return false };
            let order = |shells| StopOrder {
                record: record.id.clone(),
                leader: sleeper,
                agent: sleeper,
                scripts: Vec::new(),
                holder: InputHolder::Handover { shells, proof: Untouched::Childless },
            };
            let shells = tracked.ancestors(system, sleeper);
            if let Err(StopError::Failed(why)) = shells.and_then(|it| system.stop(order(it))) {
                report(&format!("its outdated sleeper stays, as {why}"));
            }
        }
        (Effect::Terminate(processes), _) => {
            processes
                .iter()
                .filter_map(|&process| system.terminate(process).err())
                .for_each(|error| report(&error));
        }
        (Effect::Kill(processes), _) => {
            processes
                .iter()
                .filter_map(|&process| system.kill(process).err())
                .for_each(|error| report(&error));
        }
        // One that is not connected yet is told at a later step.
        (Effect::SendWake, _) => tell_sleepers(system, &record.id, &ToSleeper::Wake),
        (Effect::StartSleeper(check), Some(pane)) => {
            let typing = shell::start_sleeper(pass, panes, pane, &record.id, check);
            lifecycle.typed(typing, system.now());
        }
        (Effect::Write(text), Some(pane)) => {
            pass.herdr.send(&pane.pane_id, text).unwrap_or_else(|error| report(&error))
        }
        (Effect::PressEnter, Some(pane)) => {
            pass.herdr.press_enter(&pane.pane_id).unwrap_or_else(|error| report(&error));
            system.crash_point("after-deliver");
        }
        (
            Effect::Stop { .. }
            | Effect::ReplaceSleeper(_)
            | Effect::StartSleeper(_)
            | Effect::Write(_)
            | Effect::PressEnter,
            None,
        ) => {}
    }
    false
}

/// Keeps up the parts of a record that its lifecycle does not decide.
fn describe(pass: &Pass, panes: &mut Panes, lifecycle: &mut Lifecycle) {
    let Some(pane) = pass.snapshot.pane_of(lifecycle.record()) else { return };
    let record = lifecycle.record();
    let listed_name = pass.snapshot.name_in(pane);
    let agent =
        panes.agent(pane).filter(|agent| record.phase == Phase::Awake { leader: agent.leader });
    let inspection = agent.and_then(|agent| agent.inspection.as_ref().ok());
    if let Some(inspection) = inspection.filter(|inspection| inspection.launch.is_some()) {
        pass.system.keep_secrets(&record.id, &inspection.secrets);
    }
    // herdr drops a name with its row, which is not the person taking it away.
    let has_lasting_row =
        inspection.is_some() && pane.agent.is_some() && pane.session() == Some(&record.session);
    let is_unnamed = has_lasting_row && agent.is_some_and(|agent| agent.was_named);
    let name = listed_name.or(record.name.as_ref().filter(|_| !is_unnamed)).cloned();
    if let Some(observed) = agent.and_then(|agent| agent.observed(pane)) {
        lifecycle.observe(observed);
    }
    lifecycle.describe(name, panes.tabs.saved(pass, pane), SleeperOptions::new(&pass.config.host));

    let is_in_view = pass.snapshot.is_in_view(&pane.tab_id);
    if is_in_view {
        lifecycle.mark_read();
    }
    if let Some(agent) = panes.agent_mut(pane) {
        let record = lifecycle.record();
        let slept_unread = record.sleep.as_ref().is_some_and(|sleep| sleep.unread);
        agent.notes.is_unread = (agent.notes.is_unread || slept_unread) && !is_in_view;
        if record.phase.leader() == Some(agent.leader) {
            agent.notes.tags.clone_from(&record.tags);
            let last_turn = record.sleep.as_ref().and_then(|sleep| sleep.details.last_turn);
            agent.last_turn = last_turn.or(agent.last_turn);
        }
        agent.was_named = listed_name.is_some();
    }
}

/// Tells a relay the record of its agent, which is a new one after `/clear` or `forget`.
fn assign_relay(pass: &Pass, panes: &Panes, record: &Record) {
    let tracked = pass.snapshot.pane_of(record).and_then(|pane| panes.get(pane));
    if let Some((relay, status)) = tracked.and_then(|tracked| tracked.relay())
        && !status.serves(&record.id)
        && status.state.leader().is_some_and(|leader| record.phase == Phase::Awake { leader })
    {
        pass.system.tell(relay, ToSleeper::Assign { record: record.id.clone() });
    }
}

fn tell_sleepers(system: &dyn System, record: &RecordId, message: &ToSleeper) {
    system
        .sleepers_of(record)
        .into_iter()
        .for_each(|sleeper| system.tell(sleeper, message.clone()));
}

fn remove(pass: &Pass, record: &RecordId) -> io::Result<()> {
    pass.store.remove(record).inspect(|()| pass.system.forget(record))
}

fn crash_point_after_save(record: &Record) -> &'static str {
    match record.phase {
        Phase::Stopping { .. } => "after-record",
        Phase::Asleep => "after-exit",
        Phase::Waking { .. } if record.input.in_flight.is_some() => "before-deliver",
        Phase::Waking { .. } => "after-wake",
        _ => "after-save",
    }
}
