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
    Vacated(TabId, Vec<RecordId>),
    Parked(TabId, RecordId),
}

enum Outcome {
    Waiting,
    Met(String),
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
                Outcome::Missed(sentence) => self.report.refused.push(sentence),
            }
        }
    }

    /// The report, with a sentence for each condition that is late.
    pub fn finish(mut self, records: &Records) -> Report {
        for condition in &self.conditions {
            let late = match condition {
                Condition::Vacated(tab, _) | Condition::Parked(tab, _) => {
                    format!("Tab {tab} was not parked in time")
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
            Self::Vacated(tab, ids) => {
                let not_parked = |why: &dyn ToString| {
                    Outcome::Missed(format!("Tab {tab} was not parked: {}", why.to_string()))
                };
                for id in ids.iter() {
                    match check_asleep(pass, panes, records, id) {
                        Outcome::Met(_) => {}
                        Outcome::Waiting => return Outcome::Waiting,
                        Outcome::Missed(why) => return not_parked(&why),
                    }
                }
                if let Err(why) = records::close_tab(records, pass, panes, tab, ids) {
                    return not_parked(&format!("{why:#}"));
                }
                *self = Self::Parked(tab.clone(), ids.first().cloned().unwrap_or_default());
                Outcome::Waiting
            }
            Self::Parked(_, id)
                if records.get(id).is_some_and(|found| found.record().phase.has_pane()) =>
            {
                Outcome::Waiting
            }
            Self::Parked(tab, id) => {
                Outcome::Met(format!("Tab {tab} is parked; `{NAME} restore {id}` brings it back"))
            }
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
