//! From awake to asleep: record first, check again, then signal.

use std::time::Duration;

use hibernate_agents::Composer;
use hibernate_protocol::{Moment, Refusal, units};

use super::{Disk, Effect, Facts, Front, Life, Order, Seen, Setback, Sight};
use crate::journal::Kind;
use crate::link::{SleeperState, StopError};
use crate::record::{Context, Phase, Rest, Stage};

/// How long what the agent left running gets between SIGTERM and SIGKILL.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);
/// A process that outlives SIGKILL by this long is stuck in the kernel, and is left there.
const LEFTOVER_LIMIT: Duration = Duration::from_secs(10);
/// How long a stop waits for input to cease, and how often it checks meanwhile.
const INTERRUPTION_LIMIT: Duration = Duration::from_secs(4);
const CHECK_GAP: Duration = Duration::from_millis(100);

impl Life {
    /// Begins a stop. Nothing is signalled until the record is synced and the agent seen again.
    pub fn stop(
        &mut self,
        order: Order,
        seen: &Seen,
        rest: Rest,
        now: Moment,
    ) -> Result<(), Refusal> {
        if self.record.phase != (Phase::Awake { leader: seen.leader }) {
            return Err(Refusal::Unknown("it has not finished starting".into()));
        }
        if let Some(refusal) = seen.refuses(order) {
            return Err(refusal.clone());
        }
        if seen.resumable().is_none() {
            return Err(Refusal::Unknown("how to resume it could not be told".into()));
        }
        self.learn(seen);
        self.record.rest = Some(rest);
        self.record.mail.waiting.unsent = seen.draft.clone().unwrap_or_default();
        self.begin_stopping(order, seen, now);
        Ok(())
    }

    pub(super) fn begin_stopping(&mut self, order: Order, seen: &Seen, now: Moment) {
        let Seen { leader, agent, .. } = *seen;
        self.enter(Phase::Stopping { leader, agent, tree: seen.tree.clone() }, now);
        self.progress.order = Some(order);
        self.setback = None;
    }

    pub(super) fn go_on_stopping(&mut self, sight: &Sight, facts: &Facts) -> Option<Effect> {
        let agent = self.record.phase.process();
        let seen = match &sight.front {
            Front::Agent(seen) if Some(seen.agent) == agent => Some(&**seen),
            _ => None,
        };
        // An earlier daemon's relay or handover has sent the signal.
        let is_handing_over = facts.note_is_open
            && facts.note.as_ref().is_some_and(|note| note.stage == Stage::HandingOver);
        if is_handing_over || matches!(sight.sleeper, Some(SleeperState::Exiting { .. })) {
            self.progress.acted.get_or_insert(facts.now);
        }
        match self.progress.acted {
            _ if !facts.alive => self.clear_up(facts),
            None if !self.may_check_again(facts.now) => None,
            None => self.check_again(seen, facts),
            Some(at) if facts.now.since(at) >= facts.timeouts.exit => self.insist(seen, facts),
            Some(_) => None,
        }
    }

    fn check_again(&mut self, seen: Option<&Seen>, facts: &Facts) -> Option<Effect> {
        let overdue = facts.now.since(self.progress.since) >= facts.timeouts.exit;
        let seen = match self.verdict(seen) {
            Ok(seen) if seen.settled => seen,
            Ok(_) if !overdue => return None,
            Ok(_) => {
                return self
                    .relent(Refusal::Unknown("its children never settled".into()), facts.now);
            }
            // An earlier daemon may have sent the signal. To give up on an agent that is still
            // exiting would drop its record, so it must first be seen alive and well.
            Err(refusal) => {
                let well =
                    overdue && seen.is_some_and(|seen| seen.screen.composer != Composer::Absent);
                match self.progress.order {
                    None if !well => return None,
                    None => self.keep_all_but(seen.and_then(|seen| seen.draft.as_ref())),
                    Some(_) => {}
                }
                return self.relent(refusal, facts.now);
            }
        };
        let Phase::Stopping { tree, .. } = &mut self.record.phase else { return None };
        if seen.tree.iter().any(|process| !tree.contains(process)) {
            tree.clone_from(&seen.tree);
            self.disk = Disk::Behind;
            return None;
        }
        Some(Effect::Stop { leader: seen.leader, agent: seen.agent })
    }

    /// Takes in what came of `Effect::Stop`.
    pub fn signalled(&mut self, result: Result<(), StopError>, now: Moment) {
        let first = self.progress.interrupted.map_or(now, |(first, _)| first);
        let why = match result {
            Ok(()) => {
                self.progress.acted = Some(now);
                return self.log(Kind::Stopping, "");
            }
            Err(StopError::Interrupted) if now.since(first) < INTERRUPTION_LIMIT => {
                self.progress.interrupted = Some((first, now));
                return;
            }
            Err(StopError::Interrupted) => Refusal::Unknown("someone is typing in it".into()),
            Err(StopError::Failed(why)) => Refusal::Unknown(why),
        };
        self.relent(why, now);
    }

    pub(super) fn may_check_again(&self, now: Moment) -> bool {
        self.progress.interrupted.is_none_or(|(_, last)| now.since(last) >= CHECK_GAP)
    }

    /// Whether the agent is still safe to stop, and still the one that the record describes.
    fn verdict<'a>(&self, seen: Option<&'a Seen>) -> Result<&'a Seen, Refusal> {
        if let Some(error) = self.save_error() {
            return Err(Refusal::CannotSave(error.to_owned()));
        }
        let seen = seen.ok_or(Refusal::Unknown("it could not be seen a second time".into()))?;
        let order = self.progress.order.unwrap_or(Order::Automatic);
        if let Some(refusal) = seen.refuses(order) {
            return Err(refusal.clone());
        }
        let record = &self.record;
        let same = seen.session.as_ref() == Some(&record.session)
            && match order {
                Order::Relaunch => seen.draft.is_none(),
                _ => {
                    seen.launch.as_ref() == Some(&record.launch)
                        && seen.draft.as_deref().unwrap_or_default() == record.mail.waiting.unsent
                }
            };
        same.then_some(seen).ok_or(Refusal::Unknown("it changed just as it was to stop".into()))
    }

    /// The agent has outlasted its time to exit.
    fn insist(&mut self, seen: Option<&Seen>, facts: &Facts) -> Option<Effect> {
        match seen.and_then(|seen| seen.refuses(Order::Manual)) {
            Some(Refusal::Working) => self.relent(Refusal::Working, facts.now),
            Some(Refusal::Blocked | Refusal::BackgroundWork(_) | Refusal::Draft(_)) => None,
            _ if seen.is_some_and(|seen| self.has_new_draft(seen)) => None,
            _ => {
                self.progress.acted = Some(facts.now);
                Some(Effect::Kill(self.record.phase.process().into_iter().collect()))
            }
        }
    }

    fn has_new_draft(&self, seen: &Seen) -> bool {
        seen.draft.as_ref().is_some_and(|draft| *draft != self.record.mail.waiting.unsent)
    }

    /// The stop may have been a relaunch, with input from before that the agent never had.
    fn keep_all_but(&mut self, draft: Option<&String>) {
        let mail = &mut self.record.mail;
        let waiting = std::mem::take(&mut mail.waiting);
        mail.kept.extend(waiting.texts().filter(|&text| Some(text) != draft).cloned());
    }

    /// Calls the stop off.
    fn relent(&mut self, refusal: Refusal, now: Moment) -> Option<Effect> {
        let Phase::Stopping { leader, .. } = self.record.phase else { return None };
        if self.progress.order == Some(Order::Relaunch) {
            // The record's own input has yet to be delivered.
            self.begin_waking(leader, now);
        } else {
            self.enter(Phase::Awake { leader }, now);
            self.record.rest = None;
            self.record.mail.waiting.unsent.clear();
        }
        self.log(Kind::Refused, &refusal);
        self.setback = Some(Setback::NotStopped(refusal));
        None
    }

    /// The agent is gone. Ends what it left running.
    fn clear_up(&mut self, facts: &Facts) -> Option<Effect> {
        let first = self.progress.waiting.is_none();
        if !facts.survivors.is_empty() && !self.has_waited(LEFTOVER_LIMIT, facts.now) {
            if first {
                return Some(Effect::Terminate(facts.survivors.clone()));
            }
            let overdue = self.has_waited(LEFTOVER_GRACE, facts.now);
            return overdue.then(|| Effect::Kill(facts.survivors.clone()));
        }
        if self.progress.order == Some(Order::Relaunch) {
            self.record.context = Context::Whole;
        }
        self.enter(Phase::Asleep, facts.now);
        let freed = self.record.rest.as_ref().map_or(0, |rest| rest.freed);
        self.log(Kind::Asleep, format!("{} freed", units::size(freed)));
        None
    }
}
