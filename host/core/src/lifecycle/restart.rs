//! After a restart of herdr, which may start the agent by itself, with none of its flags.

use hibernate_protocol::Refusal;

use super::asleep::VACANCY_TIMEOUT;
use super::entry::{Entry, Next, Stopwatch};
use super::step::{Facts, HerdrResume, PaneFacts};
use super::stop;
use crate::facts::{AgentFacts, StopCause};
use crate::ports::LogKind;
use crate::record::{LaunchFidelity, Phase};
use crate::safety;

#[derive(Default)]
pub struct Restoring {
    /// The agent was asleep before the restart, and so is not woken after a relaunch's stop.
    pub was_asleep: bool,
    /// The time for which herdr's agent has been awaited, and for which it has been seen bare.
    awaited: Stopwatch,
    bare: Stopwatch,
}

impl Restoring {
    pub fn step(&mut self, entry: &mut Entry, pane: &PaneFacts, facts: &Facts) -> Next {
        let is_herdrs = match (&pane.agent, pane.herdr_resume) {
            (Some(agent), _) if agent.session() == Some(&entry.record.session) => {
                return self.relaunch_if_bare(entry, agent, facts);
            }
            (Some(agent), _) if agent.session().is_some() => return entry.adopt_running(agent),
            (_, HerdrResume::No) => false,
            // Typing now could land in the agent that herdr is starting.
            (Some(_), _) => true,
            (None, HerdrResume::Pending) if !entry.is_wanted => true,
            (None, _) => self.awaited.run(facts.now) < VACANCY_TIMEOUT,
        };
        if is_herdrs {
            return Next::Wait;
        }
        entry.is_restored = true;
        entry.log(LogKind::Restored, "after herdr restarted");
        Next::Enter(Phase::Asleep)
    }

    fn relaunch_if_bare(&mut self, entry: &mut Entry, agent: &AgentFacts, facts: &Facts) -> Next {
        if entry.record.fidelity == LaunchFidelity::Unknown {
            let was = "started in a way that cannot be repeated".to_owned();
            entry.record.fidelity = LaunchFidelity::Bare { was };
            return entry.adopt_running(agent);
        } else if agent.inspection.launch.as_ref() == Some(&entry.record.launch) {
            return entry.adopt_running(agent);
        }
        let is_used =
            agent.inspection.draft.is_some() || agent.refusals.contains(&Refusal::Working);
        let is_overdue = self.bare.run(facts.now) >= facts.host.start_timeout;
        let is_safe = safety::may_stop(agent, StopCause::Relaunch).is_ok();
        if !(is_used || is_overdue || is_safe) {
            return Next::Wait;
        }
        // Set first, so that it stands if the stop is called off or cut short.
        entry.record.fidelity = LaunchFidelity::Bare { was: entry.record.launch.manual_command() };
        if is_used || !is_safe {
            return entry.adopt_running(agent);
        }
        // The bare agent has the person's hooks too.
        entry.begin_sleep(facts.clock);
        if let Some(sleep) = &mut entry.record.sleep {
            sleep.is_killed = agent.inspection.must_be_killed;
        }
        if self.was_asleep {
            entry.is_restored = true;
        } else {
            entry.is_wanted = true;
        }
        Next::Enter(stop::phase(agent))
    }
}
