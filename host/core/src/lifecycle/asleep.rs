//! While no agent runs: keep a sleeper in the pane, and never type over anyone.

use std::time::Duration;

use hibernate_protocol::Moment;

use super::entry::{Entry, Next, Stopwatch};
use super::step::{Effect, Facts, Holder, LineCheck, PaneFacts, Typing};
use crate::facts::Foreground;
use crate::ports::LogKind;
use crate::record::{Phase, SleeperReport, Stage};

/// How long the pane may go without a sleeper before it no longer counts as ours.
pub const VACANCY_TIMEOUT: Duration = Duration::from_secs(30);
/// The timeout when someone is waiting for an answer and the person has the shell.
const IN_USE_TIMEOUT: Duration = Duration::from_secs(2);
/// The least time between two tries at typing the line, or at sending a wake.
const TRY_GAP: Duration = Duration::from_millis(250);
/// The gap between looks while a probe of the shell's line is awaited.
const PROBE_GAP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Asleep {
    /// The time for which the pane has had no sleeper.
    pub vacant: Stopwatch,
    pub check: LineCheck,
    line: Line,
    tried_at: Option<Moment>,
    has_tried_replacing: bool,
}

/// How far the sleeper's line has come.
#[derive(Default, PartialEq)]
enum Line {
    #[default]
    Untyped,
    /// The shell is asking something, and the person may take as long as they like.
    Waiting,
    /// The line is never typed twice, as the second would land in whatever the first started.
    Typed,
}

impl Asleep {
    pub fn waiting_for(&self) -> Option<&'static str> {
        (self.line == Line::Waiting).then_some("its shell is waiting for an answer in its pane")
    }

    pub fn step(&mut self, entry: &mut Entry, pane: &PaneFacts, facts: &Facts) -> Next {
        match pane.holder {
            Holder::Starting { leader } | Holder::Relaying { leader } => entry.begin_wake(leader),
            Holder::Exiting { .. } => Next::Wait,
            Holder::Handover => {
                self.vacant.reset();
                self.vacant.run(facts.now);
                Next::Wait
            }
            Holder::None
            | Holder::Asleep
            | Holder::Failed { .. }
            | Holder::Silent { .. }
            | Holder::Killed { .. }
            | Holder::Quit => self.follow_foreground(entry, pane, facts),
        }
    }

    fn follow_foreground(&mut self, entry: &mut Entry, pane: &PaneFacts, facts: &Facts) -> Next {
        let is_left = entry.record.phase == Phase::Left;
        match (pane.foreground, &pane.agent) {
            (Foreground::Sleeper(_), _) if is_left => Next::Enter(Phase::Asleep),
            (&Foreground::Sleeper(sleeper), _) => {
                if self.vacant.started_at().is_some() {
                    *self = Self::default();
                }
                if entry.is_wanted {
                    self.attempt(Effect::SendWake, facts.now)
                } else if pane.is_sleeper_outdated && !self.has_tried_replacing {
                    self.has_tried_replacing = true;
                    Next::Do(Effect::ReplaceSleeper(sleeper))
                } else {
                    Next::Wait
                }
            }
            (_, Some(agent)) if agent.session().is_some() => entry.adopt_running(agent),
            _ if is_left && !entry.is_wanted => {
                self.vacant.reset();
                Next::Wait
            }
            _ => self.fill_vacancy(entry, pane, facts.now),
        }
    }

    fn fill_vacancy(&mut self, entry: &mut Entry, pane: &PaneFacts, now: Moment) -> Next {
        let vacant_for = self.vacant.run(now);
        if !matches!(pane.foreground, Foreground::Shell(_)) {
            let is_the_persons = entry.record.phase == Phase::Left && self.line != Line::Typed;
            let timeout = if is_the_persons { IN_USE_TIMEOUT } else { VACANCY_TIMEOUT };
            if vacant_for >= timeout {
                self.give_up(entry, "another program runs in its pane")
            } else {
                Next::Wait
            }
        } else if vacant_for >= VACANCY_TIMEOUT && self.line != Line::Waiting {
            self.give_up(entry, "no sleeper would start in its pane")
        } else if self.line == Line::Typed || entry.is_sleep_unsaved {
            Next::Wait
        } else {
            self.attempt(Effect::StartSleeper(self.check.clone()), now)
        }
    }

    /// Takes in what came of `Effect::StartSleeper`.
    pub fn typed(&mut self, entry: &mut Entry, typing: Typing) -> Next {
        if self.line == Line::Waiting && typing != Typing::Question {
            self.line = Line::Untyped;
            self.vacant.reset();
        }
        // A probe that is on the line is no text of the person's, so it is not probed again.
        if self.check != LineCheck::None && typing != Typing::NotYet {
            self.check = LineCheck::Verify;
        }
        match typing {
            Typing::Done => self.line = Line::Typed,
            Typing::NotYet => {}
            Typing::Erased(screen) => self.check = LineCheck::Erased(screen),
            Typing::Question if entry.record.phase != Phase::Left => self.line = Line::Waiting,
            Typing::Question => return self.give_up(entry, "its shell is waiting for an answer"),
            Typing::InUse => return self.give_up(entry, "someone is typing in its pane"),
        }
        Next::Wait
    }

    pub fn take_report(
        &mut self,
        entry: &mut Entry,
        report: &SleeperReport,
        facts: &Facts,
    ) -> Next {
        match report.stage {
            Stage::Launched => return entry.begin_wake(report.sleeper),
            Stage::Left => {
                entry.log(LogKind::Asleep, "its sleeper was left for the shell");
                return Next::Enter(Phase::Left);
            }
            // The sleeper was killed, and another takes its place.
            Stage::Holding | Stage::Relaying { .. } if !facts.is_reporter_alive => {
                *self = Self::default()
            }
            _ => {}
        }
        Next::Wait
    }

    fn give_up(&mut self, entry: &mut Entry, why: &str) -> Next {
        if entry.record.phase != Phase::Left {
            return entry.detach(why, None);
        }
        *self = Self::default();
        entry.decline(why.to_owned());
        Next::Wait
    }

    fn attempt(&mut self, effect: Effect, now: Moment) -> Next {
        let gap = if matches!(self.check, LineCheck::Erased(_)) { PROBE_GAP } else { TRY_GAP };
        if self.tried_at.is_some_and(|at| now.since(at) < gap) {
            return Next::Wait;
        }
        self.tried_at = Some(now);
        Next::Do(effect)
    }
}
