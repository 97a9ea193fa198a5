//! Observations of each pane that holds an agent or a record, and their freshness. It only reads.

mod agent;
mod tabs;
mod terminal;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

pub use agent::TrackedAgent;
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::{Moment, Refusal, TerminalId};
pub use tabs::Tabs;

use crate::NAME;
use crate::facts::Foreground;
use crate::herdr::Pane;
use crate::link::{SleeperStatus, StopError};
use crate::pass::Pass;
use crate::ports::{InputHolder, System, Untouched};
use crate::record::{Phase, Record};

/// How long a sleeper gets to connect and be given its row. It counts as ready after this anyway.
const READY_TIMEOUT: Duration = Duration::from_secs(5);

/// How much is observed anew.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refresh {
    /// herdr's snapshot, and the agents whose state it shows to have changed.
    Changed,
    /// Also every screen that was written to.
    Periodic,
    /// Also every agent's processes, for a person who is asking.
    Full,
}

/// The depth of observation that one agent needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Need {
    Routine(Refresh),
    /// The agent is starting, so its screen is watched closely.
    Composer,
    /// The agent may be stopped or typed at on the strength of this observation.
    Everything,
}

#[derive(Default)]
pub struct Panes {
    tracked: BTreeMap<TerminalId, TrackedPane>,
    pub tabs: Tabs,
}

pub struct TrackedPane {
    pub shell: ProcessId,
    /// The shell that ran the last job, which may be one that the person started in the first.
    inner_shell: Option<ProcessId>,
    /// The last job that was searched for a sleeper.
    searched: Option<ProcessId>,
    pub foreground: Foreground,
    /// The sleeper in front, which may be relaying the agent.
    pub sleeper: Option<TrackedSleeper>,
    pub agent: Option<TrackedAgent>,
}

pub struct TrackedSleeper {
    pub process: ProcessId,
    /// `None` while it is not connected.
    pub status: Option<SleeperStatus>,
    /// When it was first seen with no agent, or last seen with one.
    since: Moment,
    /// The sleeper has been connected and listed by herdr since then. That is remembered, because
    /// herdr can drop the row for a moment as it learns of the agent's exit.
    was_listed: bool,
}

impl Panes {
    /// Brings every pane with an agent or a record up to date.
    pub fn update(
        &mut self,
        pass: &Pass,
        records: &HashMap<&TerminalId, &Record>,
        refresh: Refresh,
    ) {
        self.tabs.update(pass.snapshot);
        self.tracked.retain(|terminal, tracked| {
            pass.snapshot.terminal(terminal).is_some() && pass.system.is_alive(tracked.shell)
        });
        for pane in pass.snapshot.panes() {
            let record = records.get(&pane.terminal_id).copied();
            if record.is_none() && pane.agent.is_none() && self.get(pane).is_none() {
                continue;
            }
            let Some(tracked) = self.read_foreground(pass, pane) else { continue };
            let need = match record.map(|record| &record.phase) {
                // The agent is inspected just before the signal, and after that only awaited.
                Some(Phase::Stopping { .. }) => continue,
                Some(Phase::Waking { .. }) => Need::Composer,
                Some(Phase::Restoring) => Need::Routine(Refresh::Periodic),
                _ => Need::Routine(refresh),
            };
            tracked.update_agent(pass, pane, record, need);
        }
    }

    /// Observes one agent again, with nothing taken from earlier passes.
    pub fn inspect_afresh(&mut self, pass: &Pass, pane: &Pane, record: Option<&Record>) {
        let fresh = pass
            .herdr
            .pane(&pane.pane_id)
            .ok()
            .filter(|fresh| fresh.terminal_id == pane.terminal_id);
        let is_in_view = pass.herdr.is_in_view(&pane.tab_id);
        let Some(tracked) = self.read_foreground(pass, pane) else { return };
        if let (Some(fresh), Ok(is_in_view)) = (fresh, is_in_view) {
            tracked.update_agent(pass, &fresh, record, Need::Everything);
            let is_in_view = is_in_view || pass.snapshot.other_views.contains(&pane.tab_id);
            if let Some(agent) = &mut tracked.agent {
                agent.is_in_view = is_in_view;
            }
        } else if let Some(agent) = &mut tracked.agent {
            agent.invalidate(Refusal::Unknown("herdr did not answer".into()), pass.system.now());
        }
    }

    /// Finds out who is in front of a pane. `None` if herdr cannot say which shell it has.
    pub fn read_foreground(&mut self, pass: &Pass, pane: &Pane) -> Option<&mut TrackedPane> {
        if self.get(pane).is_none() {
            let shell = pass.herdr.shell(&pane.pane_id).ok()??;
            let tracked = TrackedPane {
                shell,
                inner_shell: None,
                searched: None,
                foreground: Foreground::Unknown,
                sleeper: None,
                agent: None,
            };
            self.tracked.insert(pane.terminal_id.clone(), tracked);
        }
        let tracked = self.tracked.get_mut(&pane.terminal_id)?;
        tracked.foreground = tracked.find_foreground(pass.system);
        if let (Some(sleeper), Foreground::Sleeper(_)) = (&mut tracked.sleeper, &tracked.foreground)
        {
            sleeper.was_listed |= sleeper.status.is_some() && pane.agent.is_some();
        }
        Some(tracked)
    }

    pub fn get(&self, pane: &Pane) -> Option<&TrackedPane> {
        self.tracked.get(&pane.terminal_id)
    }

    pub fn agent(&self, pane: &Pane) -> Option<&TrackedAgent> {
        self.get(pane)?.agent.as_ref()
    }

    pub fn agent_mut(&mut self, pane: &Pane) -> Option<&mut TrackedAgent> {
        self.tracked.get_mut(&pane.terminal_id)?.agent.as_mut()
    }

    pub fn agents(&self) -> impl Iterator<Item = &TrackedAgent> {
        self.tracked.values().filter_map(|tracked| tracked.agent.as_ref())
    }

    pub fn agents_mut(&mut self) -> impl Iterator<Item = &mut TrackedAgent> {
        self.tracked.values_mut().filter_map(|tracked| tracked.agent.as_mut())
    }

    /// Whether the pane has a sleeper that can be woken and prompted.
    pub fn has_ready_sleeper(&self, pane: &Pane, now: Moment) -> bool {
        self.get(pane)
            .and_then(TrackedPane::idle_sleeper)
            .is_some_and(|sleeper| sleeper.was_listed || now.since(sleeper.since) >= READY_TIMEOUT)
    }

    /// Whether something is under way in the pane of which no event will tell.
    pub fn needs_polling(&self, pane: &Pane, now: Moment) -> bool {
        let Some(tracked) = self.get(pane) else { return false };
        let awaits_sleeper = tracked.idle_sleeper().is_some() && !self.has_ready_sleeper(pane, now);
        awaits_sleeper || tracked.agent.as_ref().is_some_and(|agent| agent.is_reading_transcript)
    }
}

impl TrackedPane {
    pub fn sleeper_status(&self) -> Option<&SleeperStatus> {
        self.sleeper.as_ref()?.status.as_ref()
    }

    /// The sleeper in front, if it is relaying an agent.
    pub fn relay(&self) -> Option<(ProcessId, &SleeperStatus)> {
        let status = self.sleeper_status().filter(|status| status.state.leader().is_some())?;
        Some((self.sleeper.as_ref()?.process, status))
    }

    /// The process that would hold the agent's input in a stop that rests on its last inspection.
    pub fn input_holder(&self, system: &dyn System) -> Result<InputHolder, StopError> {
        let agent = self.agent.as_ref().ok_or(StopError::Interrupted)?;
        let checked_at = agent.inspected_at.ok_or(StopError::Interrupted)?;
        if let Some((relay, _)) = self.relay() {
            return Ok(InputHolder::Relay { relay, checked_at });
        }
        let accessed =
            agent.terminal.settled_access_time(checked_at).ok_or(StopError::Interrupted)?;
        let shells = self.ancestors(system, agent.leader)?;
        Ok(InputHolder::Handover { shells, proof: Untouched::AccessedAt(accessed) })
    }

    /// The processes from the pane's first one down to the parent of `below`.
    pub fn ancestors(
        &self,
        system: &dyn System,
        mut below: ProcessId,
    ) -> Result<Vec<ProcessId>, StopError> {
        let mut shells = Vec::new();
        while below != self.shell {
            let parent =
                system.process(below.pid).and_then(|process| system.process(process.parent));
            below = parent.ok_or_else(|| StopError::Failed("its shell cannot be found".into()))?.id;
            shells.insert(0, below);
        }
        Ok(shells)
    }

    fn idle_sleeper(&self) -> Option<&TrackedSleeper> {
        self.sleeper.as_ref().filter(|_| matches!(self.foreground, Foreground::Sleeper(_)))
    }

    fn find_foreground(&mut self, system: &dyn System) -> Foreground {
        let known = self.sleeper.take();
        let group = system.process(self.shell.pid).and_then(|shell| shell.foreground_group);
        let Some(front) = group.and_then(|group| system.process(group)) else {
            return Foreground::Unknown;
        };
        let is_ours = front.id == self.shell || Some(front.id) == self.inner_shell;
        if is_ours && system.is_shell(&front) {
            return Foreground::Shell(front);
        }
        self.inner_shell = system.process(front.parent).map(|parent| parent.id);
        let Some(process) = self.find_sleeper(system, &front, known.as_ref()) else {
            return Foreground::Job(front.id);
        };
        let known = known.filter(|known| known.process == process);
        if known.is_none() && system.sleeper_status(process).is_none() {
            system.call_sleeper(process);
        }
        let status = system.sleeper_status(process);
        let leader = status.as_ref().and_then(|status| status.state.leader());
        let (since, was_listed) = match known {
            Some(known) if leader.is_none() => (known.since, known.was_listed),
            _ => (system.now(), false),
        };
        self.sleeper = Some(TrackedSleeper { process, status, since, was_listed });
        leader.map_or(Foreground::Sleeper(process), Foreground::Job)
    }

    /// The sleeper in the job that `front` leads. A launcher script has it as a child.
    fn find_sleeper(
        &mut self,
        system: &dyn System,
        front: &Process,
        known: Option<&TrackedSleeper>,
    ) -> Option<ProcessId> {
        let is_sleeper = |process: &Process| process.name == NAME && process.group == front.group;
        if is_sleeper(front) {
            return Some(front.id);
        }
        let known = known.and_then(|known| system.process(known.process.pid)).filter(is_sleeper);
        let found = known.map(|known| known.id).or_else(|| system.sleeper_in(front.group));
        // A sleeper that starts later connects by itself, so one search of each job is enough.
        if found.is_some() || self.searched.replace(front.id) == Some(front.id) {
            return found;
        }
        let members = system.descendants(front.id).ok()?;
        members.into_iter().filter(is_sleeper).map(|member| member.id).find(|&member| {
            system.call_sleeper(member);
            system.sleeper_status(member).is_some()
        })
    }

    fn update_agent(&mut self, pass: &Pass, pane: &Pane, record: Option<&Record>, need: Need) {
        let system = pass.system;
        let now = pass.system.now();
        let front = if let Foreground::Job(leader) = self.foreground { Some(leader) } else { None };
        let listed = front.zip(pane.agent.as_ref());
        let recorded = record.and_then(|record| Some((record.phase.leader()?, record)));
        // herdr's row outlives an agent by a moment, so the next job may be no agent at all.
        let is_replaced =
            |agent: &TrackedAgent| listed.is_some_and(|(leader, _)| leader != agent.leader);
        // From 0.9.4 the row also outlasts Ctrl-Z, whatever program comes next.
        let is_set_aside = |agent: &TrackedAgent| {
            let [own, next] = [Some(agent.leader), front].map(|id| system.process(id?.pid));
            pass.snapshot.layout().is_at_least([0, 9, 4])
                && pane.agent.as_ref() == Some(&agent.kind)
                && own.zip(next).is_some_and(|(own, next)| own.stopped && own.name != next.name)
        };
        self.agent.take_if(|agent| {
            is_replaced(agent) && !is_set_aside(agent) || !system.is_alive(agent.leader)
        });
        if self.agent.is_none() {
            let newest = listed.or(recorded.map(|(leader, record)| (leader, &record.agent)));
            let newest = newest.filter(|&(leader, _)| system.is_alive(leader));
            self.agent = newest.map(|(leader, kind)| TrackedAgent::new(leader, kind.clone(), now));
        }
        let typed = self.relay().map(|(_, status)| status.typed);
        let entered = self.relay().and_then(|(_, status)| status.entered.clone());
        let Some(agent) = &mut self.agent else { return };
        let record = recorded.filter(|&(leader, _)| leader == agent.leader).map(|(_, it)| it);
        if front != Some(agent.leader) {
            agent.note_absence(system);
        } else if record.is_none() && pane.agent.as_ref() != Some(&agent.kind) {
            self.agent = None;
        } else {
            let shell = self.shell;
            let entered = entered.as_ref();
            agent.refresh(pass, &agent::Sighting { pane, shell, record, typed, entered }, need);
        }
    }
}
