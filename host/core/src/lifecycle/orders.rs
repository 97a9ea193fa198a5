//! The requests that a lifecycle takes, and the results of its effects.

use std::mem;

use hibernate_protocol::{Moment, Refusal};

use super::entry::DiskState;
use super::{Lifecycle, Progress, Typing, stop};
use crate::facts::{AgentFacts, StopCause};
use crate::link::StopError;
use crate::ports::LogKind;
use crate::record::{Observed, Phase, Place, SavedTab, SleepInfo, SleeperOptions};
use crate::safety;
use crate::tags::Tags;

impl Lifecycle {
    /// Begins a stop. Nothing is signalled until the record is synced and the agent inspected again.
    pub fn stop(
        &mut self,
        cause: StopCause,
        agent: &AgentFacts,
        sleep: SleepInfo,
        now: Moment,
    ) -> Result<(), Refusal> {
        if self.record().phase != (Phase::Awake { leader: agent.inspection.leader }) {
            return Err(Refusal::Unknown("it has not finished starting".into()));
        }
        safety::may_stop(agent, cause)?;
        agent
            .restartable()
            .ok_or_else(|| Refusal::Unknown("how to resume it could not be told".into()))?;
        self.entry.learn(agent);
        self.entry.record.sleep = Some(sleep);
        self.entry.record.input.waiting.unsent = agent.inspection.draft.clone().unwrap_or_default();
        self.enter(stop::phase(agent), Some(cause), now);
        Ok(())
    }

    /// Asks for the agent back, as soon as that can be.
    pub fn wake(&mut self) {
        if let (Progress::Asleep(asleep), false) = (&mut self.progress, self.entry.is_wanted) {
            asleep.vacant.reset();
        }
        self.entry.is_wanted = matches!(
            self.progress,
            Progress::Asleep(_) | Progress::Stopping(_) | Progress::Restoring(_)
        );
        self.entry.last_failure = None;
    }

    /// Takes in that the sleeper was told to wake, and has a reason not to.
    pub fn declined(&mut self, why: String) {
        self.entry.decline(why);
    }

    /// Gives a parked or detached record a new pane.
    pub fn rehome(&mut self, place: Place, now: Moment) {
        self.entry.record.place = place;
        self.set_parking(false);
        self.entry.is_restored = true;
        self.entry.log(LogKind::Restored, "in a new tab");
        self.enter(Phase::Asleep, None, now);
    }

    pub fn set_tags(&mut self, tags: &Tags) {
        self.entry.set(|record| &mut record.tags, tags);
    }

    pub fn set_parking(&mut self, parking: bool) {
        let sleep = self.record().sleep.clone().map(|sleep| SleepInfo { parking, ..sleep });
        self.entry.set(|record| &mut record.sleep, &sleep);
    }

    pub fn mark_read(&mut self) {
        let sleep = self.record().sleep.clone().map(|sleep| SleepInfo { unread: false, ..sleep });
        self.entry.set(|record| &mut record.sleep, &sleep);
    }

    /// Keeps up the parts of the record that no phase decides.
    pub fn describe(
        &mut self,
        name: Option<String>,
        tab: Option<&SavedTab>,
        options: SleeperOptions,
    ) {
        self.entry.set(|record| &mut record.name, &name);
        self.entry.set(|record| &mut record.options, &options);
        if tab.is_some() && tab != self.record().tab.as_ref() {
            self.entry.set(|record| &mut record.tab, &tab.cloned());
        }
    }

    /// Keeps what is seen of the running agent. Its memory alone is no reason for a write.
    pub fn observe(&mut self, mut observed: Observed) {
        let known = self.record().observed.memory;
        if observed.memory.abs_diff(known) <= known / 4 {
            observed.memory = known;
        }
        self.entry.set(|record| &mut record.observed, &observed);
    }

    pub fn mark_unsaved(&mut self) {
        self.entry.disk = DiskState::Behind;
    }

    pub fn announced(&mut self) {
        self.entry.is_restored = false;
    }

    /// The events since the last call, for the log.
    pub fn take_log(&mut self) -> Vec<(LogKind, String)> {
        mem::take(&mut self.entry.log)
    }

    pub fn saved(&mut self, result: Result<(), String>, now: Moment) {
        self.entry.is_sleep_unsaved &= result.is_err();
        self.entry.disk = match result {
            Ok(()) => DiskState::Synced,
            Err(error) => DiskState::Failing { error, at: now },
        };
    }

    pub fn signalled(&mut self, result: Result<(), StopError>, now: Moment) {
        if let Progress::Stopping(stopping) = &mut self.progress {
            let next = stopping.signalled(&mut self.entry, result, now);
            self.apply(next, now);
        }
    }

    pub fn typed(&mut self, typing: Typing, now: Moment) {
        if let Progress::Asleep(asleep) = &mut self.progress {
            let next = asleep.typed(&mut self.entry, typing);
            self.apply(next, now);
        }
    }
}
