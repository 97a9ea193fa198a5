//! A request that takes time, and the sentences that will answer it.

use std::mem;

use hibernate_protocol::control::Report;
use hibernate_protocol::panes_view::State;
use hibernate_protocol::{Moment, RecordId, TabId, units};

use crate::NAME;
use crate::overview::state_of;
use crate::panes::Panes;
use crate::pass::Pass;
use crate::record::Phase;
use crate::records::{self, Records};

pub struct PendingRequest {
    conditions: Vec<Condition>,
    pub report: Report,
    deadline: Moment,
}

pub enum Condition {
    Asleep(RecordId),
    Awake(RecordId),
    /// All asleep, so that the tab can be closed.
    Vacated {
        tab: TabId,
        name: String,
        ids: Vec<RecordId>,
    },
    /// `name` is the tab's, for messages.
    Parked {
        name: String,
        id: RecordId,
    },
}

enum Outcome {
    Waiting,
    Met(String),
    /// Met, and to be said even in a menu, since nothing is left on screen to show it.
    Noteworthy(String),
    Missed(String),
}

impl PendingRequest {
    pub fn until(deadline: Moment) -> Self {
        Self { conditions: Vec::new(), report: Report::default(), deadline }
    }

    pub fn wait_for(&mut self, condition: Condition) {
        self.conditions.push(condition);
    }

    pub fn is_over(&self, now: Moment) -> bool {
        self.conditions.is_empty() || now >= self.deadline
    }

    /// Puts each condition that has been met or missed into the report.
    pub fn check(&mut self, pass: &Pass, panes: &mut Panes, records: &mut Records) {
        for mut condition in mem::take(&mut self.conditions) {
            match condition.check(pass, panes, records) {
                Outcome::Waiting => self.conditions.push(condition),
                Outcome::Met(sentence) => self.report.done.push(sentence),
                Outcome::Noteworthy(sentence) => self.report.notices.push(sentence),
                Outcome::Missed(sentence) => self.report.refused.push(sentence),
            }
        }
    }

    /// The report, with a sentence for each condition that is late.
    pub fn finish(mut self, records: &Records) -> Report {
        for condition in &self.conditions {
            let late = match condition {
                Condition::Vacated { name, .. } | Condition::Parked { name, .. } => {
                    format!("{name} was not parked in time")
                }
                Condition::Asleep(id) | Condition::Awake(id) => {
                    let who = records
                        .get(id)
                        .map_or_else(|| id.to_string(), |found| found.record().to_string());
                    let state = if let Condition::Awake(_) = condition {
                        State::Waking
                    } else {
                        State::Stopping
                    };
                    format!("{who} is still {}", state.as_str())
                }
            };
            self.report.refused.push(format!("{late}; look at the pane"));
        }
        self.report
    }
}

impl Condition {
    fn check(&mut self, pass: &Pass, panes: &mut Panes, records: &mut Records) -> Outcome {
        match self {
            Self::Asleep(id) => check_asleep(pass, panes, records, id),
            Self::Awake(id) => check_awake(pass, panes, records, id),
            Self::Vacated { tab, name, ids } => {
                let not_parked = |why: &dyn ToString| {
                    Outcome::Missed(format!("{name} was not parked: {}", why.to_string()))
                };
                for id in ids.iter() {
                    match check_asleep(pass, panes, records, id) {
                        Outcome::Met(_) | Outcome::Noteworthy(_) => {}
                        Outcome::Waiting => return Outcome::Waiting,
                        Outcome::Missed(why) => return not_parked(&why),
                    }
                }
                if let Err(why) = records::close_tab(records, pass, panes, tab, ids) {
                    return not_parked(&format!("{why:#}"));
                }
                let id = ids.first().cloned().unwrap_or_default();
                *self = Self::Parked { name: mem::take(name), id };
                Outcome::Waiting
            }
            Self::Parked { id, .. }
                if records.get(id).is_some_and(|found| found.record().phase.has_pane()) =>
            {
                Outcome::Waiting
            }
            Self::Parked { name, id } => Outcome::Noteworthy(format!(
                "{name} is parked. \"Parked tabs\" in the menu brings it back, or `{NAME} restore {id}`"
            )),
        }
    }
}

fn check_asleep(pass: &Pass, panes: &Panes, records: &Records, id: &RecordId) -> Outcome {
    let Some(lifecycle) = records.get(id) else {
        return Outcome::Missed(format!("{id} was forgotten"));
    };
    let record = lifecycle.record();
    match (state_of(pass, panes, lifecycle), &record.phase, lifecycle.last_failure()) {
        (State::Stopping, ..) => Outcome::Waiting,
        (State::Awake, _, Some(why)) => Outcome::Missed(format!("{record} stays awake: {why}")),
        (State::Awake | State::Waking, ..) => Outcome::Missed(format!("{record} was woken again")),
        (_, Phase::Detached { why, .. }, _) => Outcome::Missed(format!(
            "{record} is stopped but detached, as {why}; `{NAME} restore {id}` brings it back"
        )),
        _ => {
            let freed = units::size(record.sleep.as_ref().map_or(0, |sleep| sleep.freed));
            Outcome::Met(format!("{record} is asleep, {freed} freed"))
        }
    }
}

fn check_awake(pass: &Pass, panes: &Panes, records: &Records, id: &RecordId) -> Outcome {
    let Some(lifecycle) = records.get(id) else { return Outcome::Missed(format!("{id} is gone")) };
    let record = lifecycle.record();
    Outcome::Missed(match (&record.phase, lifecycle.last_failure()) {
        (Phase::Awake { .. }, _) => return Outcome::Met(format!("{record} is awake")),
        (Phase::Detached { why, .. }, _) => {
            format!("{record} is detached, as {why}. {}", record.by_hand())
        }
        (Phase::Parked { .. }, _) => format!("{record} did not wake: its tab was closed"),
        _ if lifecycle.is_wanted() => return Outcome::Waiting,
        (phase, Some(why)) if phase.is_asleep() => format!("{record} did not wake: {why}"),
        (Phase::Failed { error }, _) if state_of(pass, panes, lifecycle) == State::Failed => {
            format!("{record} failed to resume:\n{error}\n{}", record.by_hand())
        }
        (Phase::Left, _) => format!("{record} did not wake: its sleeper was left"),
        _ => return Outcome::Waiting,
    })
}
