//! One step of a lifecycle: the moves that every phase shares, and then the phase's own.

use std::time::Duration;

use hibernate_protocol::{Moment, text};

use super::awake::BENEFIT_OF_DOUBT;
use super::entry::{DiskState, Next, Stopwatch};
use super::{Effect, Facts, HerdrResume, Holder, Lifecycle, LineCheck, PaneFacts, Progress};
use crate::facts::{Foreground, StopCause};
use crate::ports::LogKind;
use crate::record::{Phase, Stage};
use crate::snapshot::Missing;

impl Lifecycle {
    pub fn step(&mut self, facts: &Facts) -> Option<Effect> {
        if let Some(save) = self.entry.pending_save(facts.now) {
            return Some(save);
        }
        if self.until_cron(facts.clock) == Some(Duration::ZERO) {
            self.wake();
        }
        let next = self
            .take_report(facts)
            .or_else(|| self.retire(facts))
            .unwrap_or_else(|| self.advance(facts));
        if !self.record().phase.has_agent()
            || matches!(&next, Next::Enter(phase) if !phase.has_agent())
        {
            self.entry.begin_sleep(facts.clock);
        }
        self.apply(next, facts.now).or_else(|| self.entry.pending_save(facts.now))
    }

    fn advance(&mut self, facts: &Facts) -> Next {
        let pane = match &facts.pane {
            _ if !self.record().phase.has_pane() => return Next::Wait,
            Ok(pane) => pane,
            Err(missing) => return self.lose_pane(missing, facts),
        };
        self.missing.reset();
        if pane.place != self.record().place {
            return self.follow_pane(pane);
        }
        if let Some(next) = self.take_failure(pane, facts) {
            return next;
        }
        match &mut self.progress {
            Progress::Awake(awake) => awake.step(&mut self.entry, pane, facts, self.since),
            Progress::Stopping(stopping) => stopping.step(&mut self.entry, pane, facts, self.since),
            Progress::Asleep(asleep) => asleep.step(&mut self.entry, pane, facts),
            Progress::Waking(waking) => waking.step(&mut self.entry, pane, facts, self.since),
            Progress::Restoring(restoring) => restoring.step(&mut self.entry, pane, facts),
            Progress::Paneless => Next::Wait,
        }
    }

    pub(super) fn apply(&mut self, next: Next, now: Moment) -> Option<Effect> {
        match next {
            Next::Wait => {}
            Next::Do(effect) => return Some(effect),
            // The only stop that a phase begins by itself is a relaunch.
            Next::Enter(phase) => self.enter(phase, Some(StopCause::Relaunch), now),
        }
        None
    }

    pub(super) fn enter(&mut self, phase: Phase, cause: Option<StopCause>, now: Moment) {
        let saw_agent = matches!(&self.progress, Progress::Waking(waking) if waking.has_seen_agent);
        self.progress = Progress::begin(&phase);
        match &mut self.progress {
            Progress::Stopping(stopping) => {
                stopping.cause = cause;
                self.entry.last_failure = None;
                stopping.draft = Some(self.entry.record.input.waiting.unsent.clone());
            }
            Progress::Asleep(asleep) if saw_agent => asleep.check = LineCheck::None,
            Progress::Restoring(restoring) => {
                restoring.was_asleep = self.entry.record.phase == Phase::Asleep;
            }
            _ => {}
        }
        self.since = now;
        self.missing = Stopwatch::default();
        let entry = &mut self.entry;
        entry.is_wanted &=
            matches!(phase, Phase::Stopping { .. } | Phase::Asleep | Phase::Restoring);
        // A relay that is at work says again what is in flight.
        if !matches!(phase, Phase::Waking { .. }) {
            entry.record.input.keep_in_flight();
        }
        entry.record.phase = phase;
        entry.disk = DiskState::Behind;
    }

    /// Takes the sleeper's report into the record. `None` if there is no new one.
    fn take_report(&mut self, facts: &Facts) -> Option<Next> {
        let report = facts.report.as_ref().filter(|report| !self.record().has_taken(report))?;
        let is_still_asleep = |pane: &PaneFacts| matches!(pane.foreground, Foreground::Sleeper(_));
        let is_ripe = match report.stage {
            // A sleeper that cannot sync this report does not launch, but may leave it on the disk.
            Stage::Launched
                if facts.is_reporter_alive && facts.pane.as_ref().is_ok_and(is_still_asleep) =>
            {
                false
            }
            // The stop is finished first, so that the wake follows it.
            Stage::Launched => !matches!(self.progress, Progress::Stopping(_)),
            // A sleeper that is leaving would still be seen in front, and be taken for a new one.
            Stage::Left => !facts.is_reporter_alive,
            Stage::HandingOver | Stage::Holding | Stage::Relaying { .. } | Stage::Quit => true,
        };
        if !is_ripe {
            return None;
        }
        let record = &mut self.entry.record;
        record.input = record.input_with(Some(report));
        record.last_report_from = Some(report.sleeper);
        record.last_report_serial = report.serial;
        self.entry.disk = DiskState::Behind;
        Some(match &mut self.progress {
            Progress::Asleep(asleep) => asleep.take_report(&mut self.entry, report, facts),
            _ => Next::Wait,
        })
    }

    /// Follows a relay whose agent exited before it was ready. `None` if that is no news.
    fn take_failure(&mut self, pane: &PaneFacts, facts: &Facts) -> Option<Next> {
        let Holder::Failed { error, attempt } = pane.holder else { return None };
        if matches!(self.progress, Progress::Stopping(_)) {
            return None;
        }
        let last = self.failed_attempt.replace(attempt);
        let is_known = matches!(self.record().phase, Phase::Failed { .. })
            && last.is_none_or(|last| last == attempt);
        (!is_known).then(|| self.entry.fail(facts.keepable(error)))
    }

    /// Ends a record that has expired, or that another has replaced. `None` if it lives on.
    fn retire(&mut self, facts: &Facts) -> Option<Next> {
        // A sleeper that still runs may hold input, or get some.
        let is_reporting = facts.is_reporter_alive && !facts.has_reporter_moved_on;
        let holds_nothing = self.record().input.is_empty() && !is_reporting;
        let expires = match self.record().phase {
            Phase::Detached { expires, .. } if holds_nothing => expires,
            Phase::Parked { expires } if !is_reporting => expires,
            _ => None,
        };
        let is_let_go =
            matches!(self.record().phase, Phase::Detached { .. }) || self.record().is_closed();
        if self.record().is_fresh() && is_let_go && holds_nothing {
            Some(self.entry.end(LogKind::Forgotten, "it had no conversation"))
        } else if expires.is_some_and(|expires| expires <= facts.clock) {
            Some(self.entry.end(LogKind::Forgotten, "it expired"))
        } else if facts.is_superseded && holds_nothing {
            Some(self.entry.end(LogKind::Forgotten, "its conversation is running again"))
        } else if facts.is_superseded && matches!(self.progress, Progress::Waking(_)) {
            Some(self.entry.detach("its conversation woke in another pane", None))
        } else {
            None
        }
    }

    /// Follows a pane that moved, was handed over to a new server, or was restored with a new shell.
    fn follow_pane(&mut self, pane: &PaneFacts) -> Next {
        let was = &self.record().place;
        let is = &pane.place;
        let has_restarted = was.server != is.server && was.shell != is.shell;
        let stays_left = self.record().phase == Phase::Left && pane.herdr_resume == HerdrResume::No;
        self.entry.set(|record| &mut record.place, is);
        if has_restarted && !stays_left { Next::Enter(Phase::Restoring) } else { Next::Wait }
    }

    fn lose_pane(&mut self, missing: &Missing, facts: &Facts) -> Next {
        let is_parking = self.record().sleep.as_ref().is_some_and(|sleep| sleep.parking);
        let missing_for = self.missing.run(facts.now);
        // A pane that herdr gave up on loses its tag in this pass, and with it the proof of why.
        let is_certain = is_parking || matches!(missing, Missing::Unrestored(_));
        if missing_for < BENEFIT_OF_DOUBT && !is_certain {
            return Next::Wait;
        }
        let expiry = facts.clock.checked_add(facts.host.keep_closed_tabs).ok();
        let was_never_stopped = self.record().sleep.is_none() && self.record().input.is_empty();
        let is_relay_its_shell = facts.report.as_ref().is_some_and(|report| {
            report.sleeper == self.record().place.shell && report.stage != Stage::Quit
        });
        match missing {
            Missing::TabClosed if is_parking => {
                self.entry.log(LogKind::Parked, "its tab was parked");
                Next::Enter(Phase::Parked { expires: None })
            }
            Missing::TabClosed => {
                self.entry.log(LogKind::Parked, "its tab was closed");
                Next::Enter(Phase::Parked { expires: expiry })
            }
            // After `exec`, a relay that is killed takes its pane with it.
            Missing::PaneClosed if was_never_stopped && is_relay_its_shell => {
                self.entry.detach("its pane was closed", expiry)
            }
            Missing::PaneClosed if was_never_stopped => {
                self.entry.end(LogKind::Quit, "its pane was closed")
            }
            Missing::PaneClosed => self.entry.detach("its pane was closed", None),
            Missing::Unrestored(why) => {
                let why = format!("herdr could not restore its pane: {}", text::fit(why, 300));
                self.entry.detach(&why, None)
            }
            Missing::Unproven => {
                let why = "herdr restarted, and no pane is known to be its own";
                self.entry.detach(why, expiry.filter(|_| was_never_stopped))
            }
        }
    }
}
