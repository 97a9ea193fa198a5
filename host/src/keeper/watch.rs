//! Keeps track of who runs in each pane: its shell, its agent or its sleeper.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use hibernate_agents::is_shell;
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::{Moment, Refusal, TerminalId};

use super::job::{Job, Need, Probe};
use super::{Depth, Keeper, Look, shell};
use crate::NAME;
use crate::herdr::Pane;
use crate::lifecycle::Life;
use crate::link::{Links, Report};
use crate::record::{Phase, Record};

/// herdr gives a sleeper its row within a second. It counts as seated after this even with none.
const ROW_LIMIT: Duration = Duration::from_secs(5);

/// What is known about a pane that holds an agent or a record.
pub struct Watch {
    pub shell: ProcessId,
    /// The shell that ran the last job, which may be one that the person started in the first.
    inner_shell: Option<ProcessId>,
    pub job: Option<Job>,
    /// The sleeper in front, and when it was first seen.
    sleeper: Option<(ProcessId, Moment)>,
    /// The sleeper is connected and has its row, so it can be woken and prompted.
    pub seated: bool,
    /// The sleeper or relay in front, and what it last reported if it is connected.
    pub owner: Option<(ProcessId, Option<Report>)>,
    pub line: shell::Line,
}

/// The process group that gets what is typed.
pub enum Foreground {
    Shell(Process),
    Sleeper(ProcessId),
    Job(ProcessId),
    Unknown,
}

impl Watch {
    pub fn new(shell: ProcessId) -> Self {
        let line = shell::Line::default();
        Self {
            shell,
            inner_shell: None,
            job: None,
            owner: None,
            sleeper: None,
            seated: false,
            line,
        }
    }

    /// A relay's agent counts as the job in front.
    pub fn foreground(&mut self, links: &Links) -> Foreground {
        let known = self.owner.take().map(|(process, _)| process);
        let group = Process::read(self.shell.pid).and_then(|shell| shell.foreground_group);
        let Some(leader) = group.and_then(Process::read) else { return Foreground::Unknown };
        let ours = leader.id == self.shell || Some(leader.id) == self.inner_shell;
        if ours && is_shell(&leader) {
            return Foreground::Shell(leader);
        }
        self.inner_shell = ProcessId::of(leader.parent);
        if leader.name != NAME {
            return Foreground::Job(leader.id);
        }
        if known != Some(leader.id)
            && links.report(leader.id).is_none()
            && is_sleeper_command(leader.id)
        {
            // This signal makes a sleeper connect, and is harmless to an agent that it has become.
            let _ = leader.id.signal(rustix::process::Signal::WINCH);
            links.await_link(leader.id);
        }
        let report = links.report(leader.id);
        let job = report.as_ref().and_then(|report| report.state.leader());
        self.owner = Some((leader.id, report));
        job.map_or(Foreground::Sleeper(leader.id), Foreground::Job)
    }

    pub fn report(&self) -> Option<&Report> {
        self.owner.as_ref()?.1.as_ref()
    }

    /// The relay in front, if it has an agent.
    pub fn relay(&self) -> Option<(ProcessId, &Report)> {
        let (process, report) = self.owner.as_ref()?;
        Some((*process, report.as_ref().filter(|report| report.state.leader().is_some())?))
    }
}

fn is_sleeper_command(process: ProcessId) -> bool {
    process.argv().is_some_and(|argv| argv.get(1).is_some_and(|role| role == "sleeper"))
}

impl Keeper {
    /// Brings the watch of every pane with an agent or a record up to date.
    pub(super) fn watch_panes(&mut self, look: &Look, depth: Depth) {
        let present: HashSet<_> = look.snapshot.panes.iter().map(|p| &p.terminal_id).collect();
        self.panes.retain(|terminal, watch| present.contains(terminal) && watch.shell.is_alive());
        let lives = std::mem::take(&mut self.lives);
        let records: HashMap<&TerminalId, &Record> = (lives.values().map(Life::record))
            .filter_map(|record| Some((&look.pane_of(record)?.terminal_id, record)))
            .collect();
        for pane in &look.snapshot.panes {
            let record = records.get(&pane.terminal_id).copied();
            let need = match record.map(|record| &record.phase) {
                Some(Phase::Waking { .. }) => Need::Composer,
                // It is looked at just before the signal, and after that only awaited.
                Some(Phase::Stopping { .. }) => continue,
                Some(Phase::Restoring) => Need::Routine(Depth::Survey),
                _ => Need::Routine(depth),
            };
            if record.is_some()
                || pane.agent.is_some()
                || self.panes.contains_key(&pane.terminal_id)
            {
                self.watch_pane(pane, record, need, look);
            }
        }
        self.lives = lives;
    }

    pub(super) fn watch(&mut self, pane: &Pane) -> Option<&mut Watch> {
        if !self.panes.contains_key(&pane.terminal_id) {
            let shell = self.herdr.shell(&pane.pane_id).ok()??;
            self.panes.insert(pane.terminal_id.clone(), Watch::new(shell));
        }
        self.panes.get_mut(&pane.terminal_id)
    }

    pub(super) fn watch_pane(
        &mut self,
        pane: &Pane,
        record: Option<&Record>,
        need: Need,
        look: &Look,
    ) {
        self.watch(pane);
        let Some(watch) = self.panes.get_mut(&pane.terminal_id) else { return };
        let now = Moment::now();
        let recorded = record.and_then(|record| match record.phase {
            Phase::Awake { leader } | Phase::Waking { leader } | Phase::Stopping { leader, .. } => {
                Some((leader, record))
            }
            _ => None,
        });
        let front = match watch.foreground(&self.links) {
            Foreground::Job(leader) => Some(leader),
            _ => None,
        };
        let listed = front.zip(pane.agent.as_ref());
        let newest = listed.or(recorded.map(|(leader, record)| (leader, &record.agent)));
        // herdr's row outlives an agent by a moment, so the next job may be no agent at all.
        let current = |job: &Job| listed.is_none_or(|(leader, _)| leader == job.leader);
        watch.job.take_if(|job| !job.leader.is_alive() || !current(job));
        if let Some((leader, kind)) = newest.filter(|(leader, _)| leader.is_alive()) {
            watch.job.get_or_insert_with(|| Job::new(leader, kind.clone(), now));
        }
        let typed = watch.relay().map(|(_, report)| report.typed);
        let Some(job) = &mut watch.job else { return };
        let known = recorded.filter(|(leader, _)| *leader == job.leader).map(|(_, record)| record);
        if front != Some(job.leader) {
            return job.note_absence(now);
        }
        if known.is_none() && pane.agent.as_ref() != Some(&job.kind) {
            return watch.job = None;
        }

        job.refresh(Probe {
            herdr: &self.herdr,
            inspector: &mut self.inspector,
            pane,
            changes: look.row(pane).map_or(0, |row| row.state_change_seq),
            shell: watch.shell,
            known_session: known.map(|record| &record.session),
            typed,
            need,
        });
    }

    /// Looks at one agent again, with nothing taken from earlier looks.
    pub(super) fn look_closely(&mut self, pane: &Pane, record: Option<&Record>, look: &Look) {
        match self.herdr.pane(&pane.pane_id) {
            Ok(fresh) if fresh.terminal_id == pane.terminal_id => {
                self.watch_pane(&fresh, record, Need::Everything, look);
            }
            _ => {
                if let Some(job) = self.job_mut(pane) {
                    job.doubt(Refusal::Unknown("herdr did not answer".into()), Moment::now());
                }
            }
        }
    }

    pub(super) fn job(&self, pane: &Pane) -> Option<&Job> {
        self.panes.get(&pane.terminal_id)?.job.as_ref()
    }

    pub(super) fn job_mut(&mut self, pane: &Pane) -> Option<&mut Job> {
        self.panes.get_mut(&pane.terminal_id)?.job.as_mut()
    }

    /// Notes the sleeper in front, and whether it is ready for a wake and a prompt.
    pub(super) fn seat(&mut self, pane: &Pane, sleeper: Option<ProcessId>) {
        let Some(watch) = self.panes.get_mut(&pane.terminal_id) else { return };
        let now = Moment::now();
        let known = watch.sleeper.filter(|(process, _)| Some(*process) == sleeper);
        watch.sleeper = known.or(sleeper.map(|process| (process, now)));
        let is_linked = watch.report().is_some();
        watch.seated = watch.sleeper.is_some_and(|(_, since)| {
            (is_linked && pane.agent.is_some()) || now.since(since) >= ROW_LIMIT
        });
    }

    pub(super) fn is_seating_sleepers(&self) -> bool {
        let recent = |(_, since): (_, Moment)| Moment::now().since(since) < 2 * ROW_LIMIT;
        self.panes.values().any(|watch| !watch.seated && watch.sleeper.is_some_and(recent))
    }

    pub(super) fn restart_clocks(&mut self) {
        for job in self.panes.values_mut().filter_map(|watch| watch.job.as_mut()) {
            job.doubt(Refusal::Unknown("herdr does not answer".into()), Moment::now());
        }
    }

    pub(super) fn doubt_inspections(&mut self) {
        for job in self.panes.values_mut().filter_map(|watch| watch.job.as_mut()) {
            job.inspected = None;
        }
    }
}
