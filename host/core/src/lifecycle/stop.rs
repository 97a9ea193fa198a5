//! From awake to asleep: record first, check again, then signal.

use std::task::Poll;
use std::time::Duration;

use hibernate_agents::Composer;
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal, units};

use super::entry::{DiskState, Entry, LastFailure, Next};
use super::step::{Effect, Facts, Holder, PaneFacts};
use crate::config::Host;
use crate::facts::{AgentFacts, StopCause};
use crate::link::{CHECK_LIFE, StopError};
use crate::ports::LogKind;
use crate::record::{LaunchFidelity, Phase};
use crate::safety::{self, Escalation};

/// How long a stop waits for input to cease, and how often it checks meanwhile.
const INTERRUPTION_TIMEOUT: Duration = Duration::from_secs(6);
const CHECK_GAP: Duration = Duration::from_millis(100);
/// How long what the agent left running gets between SIGTERM and SIGKILL.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);
/// A process that outlives SIGKILL by this long is stuck in the kernel, and is left there.
const LEFTOVER_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Stopping {
    leader: ProcessId,
    agent: ProcessId,
    /// `None` if an earlier daemon began the stop, and so may have sent the signal.
    pub cause: Option<StopCause>,
    /// The draft that this stop put into the record. Other unsent text there is a relay's.
    pub draft: Option<String>,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Checking,
    /// Input came between a check and the signal, first and last at these times.
    Interrupted {
        first: Moment,
        last: Moment,
    },
    Signalled {
        at: Moment,
    },
    /// The agent is gone, and what it left running was told to end.
    Clearing {
        since: Moment,
    },
}

pub fn phase(agent: &AgentFacts) -> Phase {
    let inspection = agent.inspection;
    Phase::Stopping {
        leader: inspection.leader,
        agent: inspection.agent,
        tree: inspection.tree.clone(),
    }
}

impl Stopping {
    pub fn new(leader: ProcessId, agent: ProcessId) -> Self {
        Self { leader, agent, cause: None, draft: None, stage: Stage::Checking }
    }

    pub fn may_signal(&self, now: Moment, host: &Host) -> bool {
        match self.stage {
            Stage::Checking => true,
            Stage::Interrupted { last, .. } => now.since(last) >= CHECK_GAP,
            Stage::Signalled { at } => now.since(at) >= host.exit_timeout,
            Stage::Clearing { .. } => false,
        }
    }

    pub fn step(
        &mut self,
        entry: &mut Entry,
        pane: &PaneFacts,
        facts: &Facts,
        since: Moment,
    ) -> Next {
        if !facts.is_alive {
            return self.clear_up(entry, facts);
        }
        let exit_hold = entry.record.options.exit_hold();
        let (is_held, hold_time) = match pane.holder {
            Holder::Handover | Holder::Exiting { .. } => (true, exit_hold),
            // A relay obeys an order only while its check is fresh.
            Holder::Relaying { .. } => (false, CHECK_LIFE),
            Holder::None
            | Holder::Asleep
            | Holder::Failed { .. }
            | Holder::Starting { .. }
            | Holder::Silent { .. }
            | Holder::Killed { .. }
            | Holder::Quit => (false, exit_hold),
        };
        match self.stage {
            Stage::Checking | Stage::Interrupted { .. } if is_held => {
                self.stage = Stage::Signalled { at: facts.now }
            }
            // The relay never answered and can no longer obey, or the exit has been given up on.
            Stage::Signalled { at } if !is_held && facts.now.since(at) > hold_time => {
                self.stage = Stage::Checking;
                self.cause = None;
                return Next::Wait;
            }
            _ => {}
        }
        if !self.may_signal(facts.now, facts.host) || !facts.is_fresh {
            return Next::Wait;
        }
        let agent = pane.agent.as_ref().filter(|agent| agent.inspection.agent == self.agent);
        match self.stage {
            Stage::Signalled { .. } => self.escalate(entry, agent, facts.now),
            _ => self.check_again(
                entry,
                agent,
                facts,
                facts.now.since(since) >= facts.host.exit_timeout,
            ),
        }
    }

    /// Takes in what came of `Effect::Stop`.
    pub fn signalled(
        &mut self,
        entry: &mut Entry,
        result: Result<(), StopError>,
        now: Moment,
    ) -> Next {
        let first = if let Stage::Interrupted { first, .. } = self.stage { first } else { now };
        match result {
            Ok(()) => {
                self.stage = Stage::Signalled { at: now };
                entry.log(LogKind::Stopping, "");
            }
            Err(StopError::Interrupted)
                if now.since(first) < INTERRUPTION_TIMEOUT || self.cause.is_none() =>
            {
                self.stage = Stage::Interrupted { first, last: now };
            }
            Err(StopError::Interrupted) => {
                return self.abort(entry, Refusal::Unknown("someone is typing in it".into()));
            }
            Err(StopError::ShellGoesOn(why)) => {
                return self.abort(entry, Refusal::NotResumable(why));
            }
            Err(StopError::Failed(why)) => return self.abort(entry, Refusal::Unknown(why)),
        }
        Next::Wait
    }

    fn check_again(
        &self,
        entry: &mut Entry,
        agent: Option<&AgentFacts>,
        facts: &Facts,
        is_overdue: bool,
    ) -> Next {
        let verdict = match (entry.save_error(), &facts.transcript_copy, agent) {
            (Some(error), ..) => Err(Refusal::CannotSave(error.to_owned())),
            (_, Poll::Ready(Err(error)), _) => Err(Refusal::CannotSave(error.clone())),
            (_, Poll::Pending, _) => return Next::Wait,
            (.., None) => Err(Refusal::Unknown("it could not be seen a second time".into())),
            (.., Some(agent)) => {
                safety::may_signal(&entry.record, agent, self.cause.unwrap_or(StopCause::Automatic))
                    .map(|()| agent.inspection)
            }
        };
        let inspection = match verdict {
            Ok(inspection) if inspection.settled || self.cause == Some(StopCause::Forced) => {
                inspection
            }
            Ok(_) if is_overdue => {
                return self.abort(entry, Refusal::Unknown("its children never settled".into()));
            }
            Ok(_) => return Next::Wait,
            // herdr's opinion of an agent that it has just restored comes and goes.
            Err(Refusal::Unknown(_))
                if self.cause == Some(StopCause::Relaunch)
                    && !is_overdue
                    && agent.is_some_and(|agent| agent.inspection.draft.is_none()) =>
            {
                return Next::Wait;
            }
            Err(refusal) if self.cause.is_some() => return self.abort(entry, refusal),
            Err(refusal) => {
                return self.abort_inherited(entry, agent.filter(|_| is_overdue), refusal);
            }
        };
        if let Phase::Stopping { tree, .. } = &mut entry.record.phase
            && inspection.tree.iter().any(|process| !tree.contains(process))
        {
            tree.clone_from(&inspection.tree);
            entry.disk = DiskState::Behind;
            return Next::Wait;
        }
        let scripts = inspection.scripts.clone();
        Next::Do(Effect::Stop { leader: self.leader, agent: self.agent, scripts })
    }

    fn escalate(&mut self, entry: &mut Entry, agent: Option<&AgentFacts>, now: Moment) -> Next {
        let is_forced = self.cause == Some(StopCause::Forced);
        match if is_forced { Escalation::Kill } else { safety::may_kill(&entry.record, agent) } {
            Escalation::Wait => Next::Wait,
            Escalation::Abort => self.abort(entry, Refusal::Working),
            Escalation::Kill => {
                self.stage = Stage::Signalled { at: now };
                Next::Do(Effect::Kill(vec![self.agent]))
            }
        }
    }

    /// Calls off a stop whose signal may have been sent. To give up on an agent that is still exiting
    /// would drop its record, so the agent must first be seen alive and well.
    fn abort_inherited(
        &self,
        entry: &mut Entry,
        agent: Option<&AgentFacts>,
        refusal: Refusal,
    ) -> Next {
        let Some(agent) = agent.filter(|agent| agent.screen.composer != Composer::Absent) else {
            return Next::Wait;
        };
        // The stop may have been a relaunch, with input from before that the agent never had.
        let input = &mut entry.record.input;
        if agent.inspection.draft.as_ref() == Some(&input.waiting.unsent) {
            input.waiting.unsent.clear();
        }
        input.keep_all();
        self.abort(entry, refusal)
    }

    fn abort(&self, entry: &mut Entry, refusal: Refusal) -> Next {
        let next = if self.cause == Some(StopCause::Relaunch) {
            // The record's own input has yet to be delivered.
            entry.begin_wake(self.leader)
        } else {
            entry.record.sleep = None;
            let unsent = &mut entry.record.input.waiting.unsent;
            if self.draft.as_ref().is_none_or(|draft| draft == unsent) {
                unsent.clear();
            }
            Next::Enter(Phase::Awake { leader: self.leader })
        };
        entry.log(LogKind::Refused, &refusal);
        entry.last_failure = Some(LastFailure::NotStopped(refusal));
        next
    }

    /// Ends what the agent left running.
    fn clear_up(&mut self, entry: &mut Entry, facts: &Facts) -> Next {
        let survivors = facts.survivors.clone();
        match self.stage {
            _ if survivors.is_empty() => {}
            Stage::Clearing { since } if facts.now.since(since) >= LEFTOVER_TIMEOUT => {}
            Stage::Clearing { since } if facts.now.since(since) >= LEFTOVER_GRACE => {
                return Next::Do(Effect::Kill(survivors));
            }
            Stage::Clearing { .. } => return Next::Wait,
            _ => {
                self.stage = Stage::Clearing { since: facts.now };
                return Next::Do(Effect::Terminate(survivors));
            }
        }
        if self.cause == Some(StopCause::Relaunch) {
            entry.record.fidelity = LaunchFidelity::Exact;
        }
        let freed = entry.record.sleep.as_ref().map_or(0, |sleep| sleep.freed);
        entry.log(LogKind::Asleep, format!("{} freed", units::size(freed)));
        Next::Enter(Phase::Asleep)
    }
}
