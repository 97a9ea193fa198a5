//! While the agent runs: keep its record current, and tell a quit from a loss.

use std::time::Duration;

use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal};

use super::entry::{Entry, Next, Stopwatch};
use super::step::{Facts, Holder, PaneFacts};
use crate::facts::AgentFacts;
use crate::ports::LogKind;
use crate::record::{LaunchFidelity, Phase};

/// How long herdr must go on answering before an exit or a closed pane is taken for the person's
/// doing. A herdr that is stopping ends agents and drops panes too.
pub const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(2);

pub struct Awake {
    leader: ProcessId,
    /// The time for which the agent has been gone.
    pub exited: Stopwatch,
}

impl Awake {
    pub fn new(leader: ProcessId) -> Self {
        Self { leader, exited: Stopwatch::default() }
    }

    pub fn step(
        &mut self,
        entry: &mut Entry,
        pane: &PaneFacts,
        facts: &Facts,
        since: Moment,
    ) -> Next {
        if facts.is_alive {
            let agent = pane.agent_led_by(self.leader);
            let has_worked = agent.is_some_and(|agent| agent.refusals.contains(&Refusal::Working));
            if has_worked || pane.has_session || facts.now.since(since) >= facts.host.start_timeout
            {
                entry.set(|record| &mut record.is_unconfirmed, &false);
            }
            return match (agent, &pane.agent) {
                (Some(agent), _) => follow_agent(entry, agent),
                (None, Some(_)) => retire(entry, "another agent took its pane"),
                (None, None) => Next::Wait,
            };
        }

        let gone_for = self.exited.run(facts.now);
        let is_asleep = match pane.holder {
            // A herdr that is stopping kills relays too, and that is no sleep.
            Holder::Killed { leader } if leader == self.leader && gone_for < BENEFIT_OF_DOUBT => {
                return Next::Wait;
            }
            // Nobody meant to end the conversation.
            Holder::Killed { leader } if leader == self.leader => {
                entry.log(LogKind::Asleep, "its relay was killed");
                true
            }
            // The agent was signalled after the stop had been given up on, or lost its terminal.
            Holder::Asleep => true,
            Holder::Starting { leader } | Holder::Relaying { leader } => leader != self.leader,
            Holder::None
            | Holder::Handover
            | Holder::Failed { .. }
            | Holder::Exiting { .. }
            | Holder::Silent { .. }
            | Holder::Killed { .. }
            | Holder::Quit => false,
        };
        if is_asleep {
            Next::Enter(Phase::Asleep)
        } else if entry.record.is_unconfirmed {
            entry.fail(facts.keepable(&pane.last_words))
        } else if pane.agent.is_some() && pane.agent_led_by(self.leader).is_none() {
            retire(entry, "another agent took its pane")
        } else if gone_for >= BENEFIT_OF_DOUBT && !facts.is_reporter_alive {
            retire(entry, "it exited")
        } else {
            Next::Wait
        }
    }
}

fn follow_agent(entry: &mut Entry, agent: &AgentFacts) -> Next {
    if agent.resumable().is_some() || (entry.record.is_fresh() && agent.restartable().is_some()) {
        entry.learn(agent);
    } else if entry.record.is_fresh() {
        return retire(entry, "it has begun a conversation");
    } else if !agent.knows_record {
        // An agent that was resumed may look unprompted to an inspection that did not know so.
    } else if agent.is_unprompted()
        || agent.session().is_some_and(|now| *now != entry.record.session)
    {
        return retire(entry, "it moved on to a new conversation");
    } else if agent.is_unrepeatable() && entry.record.fidelity == LaunchFidelity::Exact {
        entry.set(|record| &mut record.fidelity, &LaunchFidelity::Unknown);
    }
    Next::Wait
}

/// Ends the record of an agent that we did not stop, unless it holds input to be shown.
fn retire(entry: &mut Entry, why: &str) -> Next {
    if entry.record.input.is_empty() {
        entry.end(LogKind::Quit, why)
    } else {
        entry.detach(why, None)
    }
}
