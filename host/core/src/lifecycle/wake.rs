//! From the agent's start to a running conversation.
//!
//! A relay delivers its own input, and is only awaited. For an agent that woke by `exec`, or that
//! someone else started, the delivery is driven from here.

use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal};

use super::entry::{Entry, Next, Stopwatch};
use super::step::{Effect, Facts, Holder, PaneFacts};
use crate::facts::AgentFacts;
use crate::input::delivery::{Action, Delivery};
use crate::ports::LogKind;
use crate::record::{Phase, SleepInfo};

/// How long past its own deadline a relay that is not connected is waited for.
const RELAY_GRACE: Duration = Duration::from_secs(5);

pub struct Waking {
    leader: ProcessId,
    /// The agent has been seen running with no relay, so this daemon will see it exit.
    pub has_seen_agent: bool,
    delivery: Option<Delivery>,
    /// The time for which its relay has not been connected.
    silent: Stopwatch,
}

impl Waking {
    pub fn new(leader: ProcessId) -> Self {
        Self { leader, has_seen_agent: false, delivery: None, silent: Stopwatch::default() }
    }

    pub fn is_delivering(&self) -> bool {
        self.delivery.as_ref().is_some_and(|delivery| !delivery.is_idle())
    }

    pub fn waiting_for(&self) -> &'static str {
        self.delivery.as_ref().map_or("it is starting", Delivery::reason)
    }

    pub fn step(
        &mut self,
        entry: &mut Entry,
        pane: &PaneFacts,
        facts: &Facts,
        since: Moment,
    ) -> Next {
        let agent = pane.agent_led_by(self.leader);
        // Where no composer can be recognised, a still screen may be that of a resume that is failing.
        let is_unproven = !pane.has_session
            && agent.is_some_and(|agent| {
                agent.screen.composer == Composer::Unknown
                    && !agent.refusals.contains(&Refusal::Working)
            });
        let is_in_time = facts.now.since(since) < facts.host.start_timeout;
        let awaits_proof = is_unproven && is_in_time;
        match pane.holder {
            // The relay has started the agent again since this was last stepped.
            Holder::Starting { leader }
            | Holder::Relaying { leader }
            | Holder::Exiting { leader }
                if leader != self.leader =>
            {
                Next::Enter(Phase::Asleep)
            }
            Holder::Starting { .. } => Next::Wait,
            // If the agent has exited, its relay has yet to say whether that was a failure.
            Holder::Relaying { .. } if awaits_proof || (!facts.is_alive && is_in_time) => {
                Next::Wait
            }
            Holder::Relaying { .. } | Holder::Exiting { .. } => {
                // If the relay could not save its report, the record still lists what it delivered.
                entry.record.input.keep_all();
                self.finish(entry, agent, true)
            }
            Holder::Silent { leader } if leader == self.leader => {
                let is_overdue =
                    self.silent.run(facts.now) >= facts.host.start_timeout + RELAY_GRACE;
                if is_overdue { self.finish(entry, agent, true) } else { Next::Wait }
            }
            Holder::Quit if !facts.is_alive => self.finish(entry, agent, true),
            // The agent is about to follow its relay.
            Holder::Killed { leader } if leader == self.leader && facts.is_alive => Next::Wait,
            Holder::None
            | Holder::Handover
            | Holder::Asleep
            | Holder::Failed { .. }
            | Holder::Silent { .. }
            | Holder::Killed { .. }
            | Holder::Quit => match facts.is_alive {
                true => self.deliver(entry, agent, facts, awaits_proof),
                false => entry.fail(facts.keepable(&pane.last_words)),
            },
        }
    }

    /// `is_confirmed`: an exit from now on is a quit, and not a resume that failed slowly.
    fn finish(&self, entry: &mut Entry, agent: Option<&AgentFacts>, is_confirmed: bool) -> Next {
        if is_astray(entry, agent) {
            return entry.detach("its agent came back in another conversation", None);
        }
        let SleepInfo { mut losses, defaults, .. } = entry.record.sleep.take().unwrap_or_default();
        losses.extend(agent.iter().flat_map(|agent| defaults.lost_in(&agent.inspection.defaults)));
        entry.record.losses = losses;
        entry.record.is_unconfirmed = !is_confirmed;
        entry.log(LogKind::Awake, "");
        Next::Enter(Phase::Awake { leader: self.leader })
    }

    fn deliver(
        &mut self,
        entry: &mut Entry,
        agent: Option<&AgentFacts>,
        facts: &Facts,
        awaits_proof: bool,
    ) -> Next {
        let now = facts.now;
        let mut input = entry.record.input.clone();
        let mut screen = match agent {
            Some(agent) if agent.refusals.contains(&Refusal::Blocked) => {
                InputScreen { composer: Composer::Absent, asks: true, ..agent.screen.clone() }
            }
            Some(agent) => agent.screen.clone(),
            None => InputScreen::default(),
        };
        screen.is_loading &= !entry.record.is_fresh();
        // An earlier daemon may have pasted it. Where that cannot be seen, more would be fused to it.
        if self.delivery.is_none() && input.in_flight.is_some() {
            match screen.composer {
                Composer::Absent | Composer::Unknown => input.keep_all(),
                Composer::Empty | Composer::Draft(_) | Composer::Unreadable => {
                    input.keep_in_flight()
                }
            }
        }
        self.has_seen_agent = true;
        let delivery = self
            .delivery
            .get_or_insert_with(|| Delivery::new(false, facts.host.start_timeout, now));
        delivery.observe(screen, now);
        let is_recognised = delivery.watch.knows_composer();
        let is_over = delivery.is_idle()
            && delivery.watch.is_ready(now)
            && (input.waiting.is_empty() || is_astray(entry, agent));
        let step = match entry.save_error() {
            _ if is_over => Ok(None),
            Some(_) if input.in_flight.is_some() => Err("its state could not be saved".to_owned()),
            _ => delivery.step(&mut input, now).map_err(|why| why.to_string()),
        };
        if let Err(why) = &step {
            if !input.held().is_empty() {
                entry.log(LogKind::Problem, format!("input was kept, as {why}; `status` shows it"));
            }
            input.keep_all();
        }
        entry.set(|record| &mut record.input, &input);
        match step {
            Ok(Some(Action::Write(text) | Action::Key(_, text))) => Next::Do(Effect::Write(text)),
            Ok(Some(Action::Enter)) => Next::Do(Effect::PressEnter),
            Ok(None) if !is_over || awaits_proof => Next::Wait,
            Ok(None) | Err(_) => self.finish(entry, agent, is_recognised),
        }
    }
}

fn is_astray(entry: &Entry, agent: Option<&AgentFacts>) -> bool {
    let session = agent.and_then(AgentFacts::session).filter(|_| !entry.record.is_fresh());
    session.is_some_and(|session| *session != entry.record.session)
}

#[cfg(test)]
mod tests {
    use std::task::Poll;

    use jiff::Timestamp;

    use super::*;
    use crate::config::Host;
    use crate::facts::Foreground;
    use crate::lifecycle::HerdrResume;
    use crate::record::Record;

    #[test]
    fn a_wake_whose_agent_has_exited_waits_for_its_relay_to_say_why() {
        let leader = ProcessId { pid: 8, started: 1 };
        let mut entry = Entry::new(Record::example(Phase::Waking { leader }));
        let host = Host::default();
        let now = Moment::default();
        let pane = PaneFacts {
            place: entry.record.place.clone(),
            foreground: &Foreground::Job(leader),
            agent: None,
            holder: Holder::Relaying { leader },
            is_sleeper_outdated: false,
            has_session: false,
            herdr_resume: HerdrResume::No,
            last_words: String::new(),
        };
        let facts = Facts {
            now,
            clock: Timestamp::UNIX_EPOCH,
            host: &host,
            saves_screens: true,
            is_fresh: true,
            pane: Ok(pane),
            is_alive: false,
            survivors: Vec::new(),
            report: None,
            is_reporter_alive: true,
            has_reporter_moved_on: false,
            transcript_copy: Poll::Ready(Ok(())),
            is_superseded: false,
        };
        let pane = facts.pane.as_ref().unwrap();
        let next = Waking::new(leader).step(&mut entry, pane, &facts, now);
        assert!(matches!(next, Next::Wait));
        assert!(entry.record.sleep.is_some());
    }
}
