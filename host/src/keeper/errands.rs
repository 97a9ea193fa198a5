//! Requests that take time: each waits here for the sentence that answers it.

use anyhow::{Result, anyhow};
use hibernate_protocol::board::State;
use hibernate_protocol::control::{Reply, Report};
use hibernate_protocol::{Moment, RecordId, TabId, units};
use tokio::sync::oneshot;

use super::{Keeper, Look};
use crate::NAME;
use crate::record::Phase;

/// A request that is answered when all its goals are reached or missed.
#[derive(Default)]
pub struct Errand {
    pub goals: Vec<Goal>,
    pub report: Report,
}

/// An errand that a client is waiting for.
pub struct Awaited {
    errand: Errand,
    reply: oneshot::Sender<Reply>,
    deadline: Moment,
}

pub enum Goal {
    Asleep(RecordId),
    Awake(RecordId),
    /// All asleep, so that the tab can be closed.
    Vacated(TabId, Vec<RecordId>),
    Parked(TabId, RecordId),
}

pub fn answer(reply: oneshot::Sender<Reply>, result: Result<Report>) {
    // The client may have stopped waiting.
    let _ = reply.send(result.map_or_else(|error| Reply::Error(format!("{error:#}")), Reply::Done));
}

impl Keeper {
    pub(super) fn begin(&mut self, errand: Errand, reply: oneshot::Sender<Reply>) {
        let timeouts = self.config.host.timeouts();
        let deadline = Moment::now() + timeouts.exit + timeouts.start;
        self.errands.push(Awaited { errand, reply, deadline });
    }

    /// Answers every errand that has come to an end. `look` is `None` while herdr is silent.
    pub(super) fn settle_errands(&mut self, look: Option<&Look>) {
        for mut awaited in std::mem::take(&mut self.errands) {
            let errand = &mut awaited.errand;
            if let Some(look) = look {
                for mut goal in std::mem::take(&mut errand.goals) {
                    match self.pursue(&mut goal, look) {
                        Some(Ok(done)) => errand.report.done.push(done),
                        Some(Err(why)) => errand.report.refused.push(why),
                        None => errand.goals.push(goal),
                    }
                }
            }
            if errand.goals.is_empty() || Moment::now() >= awaited.deadline {
                let late = errand.goals.iter().map(|goal| match goal {
                    Goal::Asleep(id) | Goal::Awake(id) | Goal::Parked(_, id) => {
                        match self.lives.get(id) {
                            Some(life) => {
                                format!("{} is still {}", life.record(), self.state(life).as_str())
                            }
                            None => format!("{id} is gone"),
                        }
                    }
                    Goal::Vacated(tab, _) => format!("Tab {tab} was not parked in time"),
                });
                errand.report.refused.extend(late.map(|late| format!("{late}; look at the pane")));
                answer(awaited.reply, Ok(awaited.errand.report));
            } else {
                self.errands.push(awaited);
            }
        }
    }

    /// The sentence that ends a goal, once there is one.
    fn pursue(&mut self, goal: &mut Goal, look: &Look) -> Option<Result<String, String>> {
        match goal {
            Goal::Asleep(id) => self.fell_asleep(id),
            Goal::Awake(id) => self.woke(id),
            Goal::Vacated(tab, records) => {
                let outcomes: Vec<_> =
                    records.iter().map(|id| self.fell_asleep(id)).collect::<Option<_>>()?;
                let closed = match outcomes.into_iter().find_map(Result::err) {
                    Some(why) => Err(anyhow!(why)),
                    None => self.close_tab(tab, records, look),
                };
                if let Err(why) = closed {
                    return Some(Err(format!("Tab {tab} was not parked: {why:#}")));
                }
                *goal = Goal::Parked(tab.clone(), records.first()?.clone());
                None
            }
            Goal::Parked(tab, id) => {
                let parked = self.lives.get(id).is_none_or(|life| !life.record().phase.has_pane());
                parked.then(|| {
                    Ok(format!("Tab {tab} is parked; `{NAME} restore {id}` brings it back"))
                })
            }
        }
    }

    fn fell_asleep(&self, id: &RecordId) -> Option<Result<String, String>> {
        let Some(life) = self.lives.get(id) else {
            return Some(Err(format!("{id} was forgotten")));
        };
        let record = life.record();
        let freed = units::size(record.rest.as_ref().map_or(0, |rest| rest.freed));
        Some(match (self.state(life), &record.phase, life.setback()) {
            (State::Stopping, ..) => return None,
            (State::Awake, _, Some(why)) => Err(format!("{record} stays awake: {why}")),
            (State::Awake | State::Waking, ..) => Err(format!("{record} was woken again")),
            (_, Phase::Detached { why, .. }, _) => Err(format!(
                "{record} is stopped but detached, as {why}; `{NAME} restore {id}` brings it back"
            )),
            _ => Ok(format!("{record} is asleep, {freed} freed")),
        })
    }

    fn woke(&self, id: &RecordId) -> Option<Result<String, String>> {
        let Some(life) = self.lives.get(id) else { return Some(Err(format!("{id} is gone"))) };
        let record = life.record();

        Some(match (&record.phase, life.setback()) {
            (Phase::Awake { .. }, _) => Ok(format!("{record} is awake")),
            (Phase::Detached { why, .. }, _) => {
                Err(format!("{record} is detached, as {why}. {}", record.by_hand()))
            }
            (Phase::Parked { .. }, _) => Err(format!("{record} did not wake: its tab was closed")),
            _ if life.is_wanted() => return None,
            (phase, Some(why)) if phase.is_resting() => {
                Err(format!("{record} did not wake: {why}"))
            }
            (Phase::Failed { error }, _) if self.state(life) == State::Failed => {
                Err(format!("{record} failed to resume:\n{error}\n{}", record.by_hand()))
            }
            (Phase::Left, _) => Err(format!("{record} did not wake: its sleeper was left")),
            _ => return None,
        })
    }
}
