//! While no agent runs: keep a sleeper in the pane, and never type over anyone.

use std::time::Duration;

use hibernate_protocol::{Moment, Refusal};

use super::{Effect, Facts, Front, HerdrResume, Life, Order, Seen, Setback, Sight, Typing};
use crate::journal::Kind;
use crate::link::SleeperState;
use crate::record::{Context, Phase, Place, Stage};

/// How long the pane may go without a sleeper before it no longer counts as ours.
const VACANCY_LIMIT: Duration = Duration::from_secs(30);
/// The same, when someone is waiting for an answer and the person has the shell.
const BUSY_LIMIT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(250);

impl Life {
    /// Asks for the agent back, as soon as that can be.
    pub fn wake(&mut self, now: Moment) {
        let phase = &self.record.phase;
        if phase.is_resting() && !self.wanted && self.progress.waiting.is_some() {
            self.progress.waiting = Some(now);
        }
        self.wanted =
            phase.is_resting() || matches!(phase, Phase::Stopping { .. } | Phase::Restoring);
        self.setback = None;
    }

    /// The sleeper was told to wake, and has a reason not to.
    pub fn declined(&mut self, why: String) {
        self.wanted = false;
        self.log(Kind::Refused, &why);
        self.setback = Some(Setback::NotWoken(why));
    }

    /// Gives a parked or detached record a new pane.
    pub fn rehome(&mut self, place: Place, now: Moment) {
        self.record.place = place;
        if let Some(rest) = &mut self.record.rest {
            rest.parking = false;
        }
        self.enter(Phase::Asleep, now);
        self.log(Kind::Restored, "in a new tab");
    }

    pub fn typed(&mut self, typing: Typing, now: Moment) {
        let was_asking = std::mem::replace(&mut self.progress.shell_asks, typing == Typing::Asking);
        if was_asking && typing != Typing::Asking {
            self.progress.waiting = Some(now);
        }
        match typing {
            // The line is never typed twice, as the second would land in whatever the first started.
            Typing::Done => self.progress.acted = Some(now + VACANCY_LIMIT),
            Typing::NotYet => {}
            // The person may take as long as they like.
            Typing::Asking if self.record.phase != Phase::Left => {}
            Typing::Asking => self.give_up_pane("its shell is waiting for an answer", now),
            Typing::InUse => self.give_up_pane("someone is typing in its pane", now),
        }
    }

    /// Whether the sleeper waits for the person to answer a question of the shell's.
    pub fn awaits_answer(&self) -> bool {
        self.progress.shell_asks
    }

    pub(super) fn leave(&mut self, now: Moment) {
        self.enter(Phase::Left, now);
        self.log(Kind::Asleep, "its sleeper was left for the shell");
    }

    pub(super) fn rest(&mut self, sight: &Sight, facts: &Facts) -> Option<Effect> {
        let now = facts.now;
        let left = self.record.phase == Phase::Left;
        if let Some(leader) = sight.sleeper.as_ref().and_then(SleeperState::leader) {
            if !matches!(sight.sleeper, Some(SleeperState::Exiting { .. })) {
                self.begin_waking(leader, now);
            }
            return None;
        }
        let is_handing_over = facts.note_is_open
            && facts.note.as_ref().is_some_and(|note| note.stage == Stage::HandingOver);
        match &sight.front {
            Front::Sleeper if left => self.enter(Phase::Asleep, now),
            Front::Sleeper => {
                if self.progress.waiting.take().is_some() {
                    self.progress.acted = None;
                    self.progress.just_vacated = false;
                }
                return (self.wanted && self.may_act(now)).then_some(Effect::Rouse);
            }
            _ if is_handing_over => self.progress.waiting = Some(now),
            Front::Agent(seen) if seen.session.is_some() => self.meet(seen, facts),
            _ if left && !self.wanted => self.progress.waiting = None,
            Front::Agent(_) | Front::Other => {
                let starting = self.progress.acted.is_some();
                let limit = if left && !starting { BUSY_LIMIT } else { VACANCY_LIMIT };
                if self.has_waited(limit, now) {
                    self.give_up_pane("another program runs in its pane", now);
                }
            }
            Front::Shell if self.has_waited(VACANCY_LIMIT, now) && !self.progress.shell_asks => {
                self.give_up_pane("no sleeper would start in its pane", now);
            }
            Front::Shell => {
                let wary = !self.progress.just_vacated;
                return self.may_act(now).then_some(Effect::StartSleeper { wary });
            }
        }
        None
    }

    pub(super) fn go_on_restoring(&mut self, sight: &Sight, facts: &Facts) -> Option<Effect> {
        match &sight.front {
            Front::Agent(seen) if seen.session.as_ref() == Some(&self.record.session) => {
                self.relaunch_if_stripped(seen, facts);
            }
            Front::Agent(seen) if seen.session.is_some() => self.meet(seen, facts),
            // Typing now could land in the agent that herdr is starting.
            Front::Agent(_) if sight.herdr_resume != HerdrResume::No => {}
            _ if self.awaits_herdr(sight.herdr_resume, facts.now) => {}
            _ => {
                self.enter(Phase::Asleep, facts.now);
                self.log(Kind::Restored, "after herdr restarted");
            }
        }
        None
    }

    fn awaits_herdr(&mut self, resume: HerdrResume, now: Moment) -> bool {
        match resume {
            HerdrResume::No => false,
            HerdrResume::Pending if !self.wanted => true,
            _ => !self.has_waited(VACANCY_LIMIT, now),
        }
    }

    /// herdr resumed the agent with its bare command.
    fn relaunch_if_stripped(&mut self, seen: &Seen, facts: &Facts) {
        if self.record.context == Context::Unknown {
            let was = "started in a way that cannot be repeated".to_owned();
            self.record.context = Context::Stripped { was };
            return self.meet(seen, facts);
        } else if seen.launch.as_ref() == Some(&self.record.launch) {
            return self.meet(seen, facts);
        }
        let used = seen.draft.is_some() || seen.refusals.contains(&Refusal::Working);
        let overdue = self.has_waited(facts.timeouts.start, facts.now);
        let safe = seen.refuses(Order::Relaunch).is_none();
        if !(used || overdue || safe) {
            return;
        }
        // Set first, so that it stands if the stop is called off or cut short.
        self.record.context = Context::Stripped { was: self.record.launch.manual_command() };
        if safe && !used {
            self.begin_stopping(Order::Relaunch, seen, facts.now);
            self.wanted = true;
        } else {
            self.meet(seen, facts);
        }
    }

    /// Someone else started an agent in the pane.
    fn meet(&mut self, seen: &Seen, facts: &Facts) {
        if seen.session.as_ref() != Some(&self.record.session) {
            return self.detach("another conversation runs in its pane", None, facts.now);
        }
        // They were shown these prompts, and may have sent them by hand.
        let mail = &mut self.record.mail;
        mail.kept.extend(mail.waiting.prompts.drain(..));
        self.begin_waking(seen.leader, facts.now);
    }

    fn give_up_pane(&mut self, why: &str, now: Moment) {
        if self.record.phase == Phase::Left {
            self.progress.waiting = None;
            self.progress.acted = None;
            self.declined(why.to_owned());
        } else {
            self.detach(why, None, now);
        }
    }

    fn may_act(&mut self, now: Moment) -> bool {
        let due = self.progress.acted.is_none_or(|at| now.since(at) >= RETRY);
        if due {
            self.progress.acted = Some(now);
        }
        due
    }
}
