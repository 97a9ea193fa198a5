//! From the agent's start to a running conversation.
//!
//! A relay delivers its own input, and is only awaited. For an agent that woke by `exec`, the
//! delivery is driven from here.

use std::time::Duration;

use hibernate_agents::{Composer, InputScreen};
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal};

use super::{Disk, Effect, Facts, Front, Life, Seen, Sight};
use crate::input::delivery::{Action, Delivery};
use crate::journal::Kind;
use crate::link::SleeperState;
use crate::record::{Phase, Stage};

/// How long past its own deadline a relay that says nothing new is waited for.
const RELAY_GRACE: Duration = Duration::from_secs(5);

impl Life {
    /// Adds what the agent printed before it exited. The lifecycle does not read screens.
    pub fn explain_failure(&mut self, last_words: String) {
        self.amend(|record| {
            if let Phase::Failed { error } = &mut record.phase {
                *error = last_words;
            }
        });
    }

    /// What a wake by `exec` is waiting for.
    pub fn waking_reason(&self) -> Option<&'static str> {
        self.progress.delivery.as_ref().map(Delivery::reason)
    }

    pub(super) fn begin_waking(&mut self, leader: ProcessId, now: Moment) {
        self.enter(Phase::Waking { leader }, now);
        self.setback = None;
        self.log(Kind::Waking, "");
    }

    /// Follows a relay whose agent exited before it was ready. Returns whether that is news.
    pub(super) fn note_failure(&mut self, sight: &Sight, facts: &Facts) -> bool {
        let Some(SleeperState::Failed { error, attempt }) = &sight.sleeper else { return false };
        let last = self.last_failure.replace(*attempt);
        let is_failed = matches!(self.record.phase, Phase::Failed { .. });
        if is_failed && last.is_none_or(|last| last == *attempt) {
            return false;
        }
        self.fail(error.clone(), facts.now);
        self.begin_rest(facts);
        true
    }

    fn fail(&mut self, error: String, now: Moment) {
        self.enter(Phase::Failed { error }, now);
        self.log(Kind::Failed, "it exited before it was ready");
    }

    pub(super) fn go_on_waking(&mut self, sight: &Sight, facts: &Facts) -> Option<Effect> {
        let (now, leader) = (facts.now, self.record.phase.process()?);
        let seen = match &sight.front {
            Front::Agent(seen) if seen.leader == leader => Some(&**seen),
            _ => None,
        };
        let is_relayed = self.is_relayed(facts);
        if facts.note.as_ref().is_some_and(|note| note.stage == Stage::Quit) {
            self.finish_waking(leader, seen, now);
        } else if !facts.alive && is_relayed && facts.note_is_open {
            // The relay is about to say how it ended.
        } else if !facts.alive {
            let seen_exiting = self.progress.acted.is_some();
            self.fail(String::new(), now);
            self.progress.just_vacated = seen_exiting;
        } else if let Some(SleeperState::Starting { .. }) = sight.sleeper {
            self.progress.waiting = None;
        } else if sight.sleeper.is_some() {
            // If the relay could not save its note, the record still lists what it delivered.
            self.amend(|record| record.mail.keep_all());
            self.finish_waking(leader, seen, now);
        } else if !is_relayed {
            self.progress.acted = Some(now);
            return self.deliver(leader, seen, facts);
        } else if self.has_waited(facts.timeouts.start + RELAY_GRACE, now) {
            self.finish_waking(leader, seen, now);
        }
        None
    }

    fn finish_waking(&mut self, leader: ProcessId, seen: Option<&Seen>, now: Moment) {
        if seen.is_some_and(|seen| self.is_other_conversation(seen)) {
            return self.detach("its agent came back in another conversation", None, now);
        }
        self.enter(Phase::Awake { leader }, now);
        self.record.rest = None;
        self.log(Kind::Awake, "");
    }

    fn is_other_conversation(&self, seen: &Seen) -> bool {
        seen.session.as_ref().is_some_and(|session| *session != self.record.session)
    }

    fn deliver(&mut self, leader: ProcessId, seen: Option<&Seen>, facts: &Facts) -> Option<Effect> {
        let now = facts.now;
        let screen = match seen {
            Some(seen) if seen.refusals.contains(&Refusal::Blocked) => {
                InputScreen { composer: Composer::Absent, asks: true, ..seen.screen.clone() }
            }
            Some(seen) => seen.screen.clone(),
            None => InputScreen::default(),
        };
        let is_astray = seen.is_some_and(|seen| self.is_other_conversation(seen));
        if self.progress.delivery.is_none() {
            // An earlier daemon may have pasted it.
            self.amend(|record| record.mail.keep_in_flight());
        }
        let new = || Delivery::new(false, facts.timeouts.start, now);
        let delivery = self.progress.delivery.get_or_insert_with(new);
        delivery.observe(screen, now);
        let mut mail = self.record.mail.clone();
        if delivery.is_idle() && delivery.is_ready(now) && (mail.waiting.is_empty() || is_astray) {
            self.finish_waking(leader, seen, now);
            return None;
        }
        let step = match self.disk {
            Disk::Failing { .. } if mail.in_flight.is_some() => {
                Err("its record could not be saved".to_owned())
            }
            _ => delivery.step(&mut mail, now).map_err(|why| why.to_string()),
        };
        if let Err(why) = &step {
            if mail.held().next().is_some() {
                self.log(Kind::Problem, format!("input was kept, as {why}; `status` shows it"));
            }
            mail.keep_all();
        }
        self.amend(|record| record.mail = mail);
        match step {
            Ok(Some(Action::Write(text))) => Some(Effect::Write(text)),
            Ok(Some(Action::Enter)) => Some(Effect::Submit),
            Ok(None) => None,
            Err(_) => {
                self.finish_waking(leader, seen, now);
                None
            }
        }
    }
}
