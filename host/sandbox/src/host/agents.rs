//! `agents`: decides which of a policy's requests become intents.

use hibernate_protocol::panes_view::State;
use hibernate_protocol::{Moment, Refusal, Target};
use wasmtime::Result;

use super::panes::Handle;
use super::{Cause, Host};
use crate::bindings::agents;
use crate::bindings::types::Error;
use crate::outcome::{Intent, Plan, earliest};
use crate::rate::MINUTE;

type Answer = Result<(), Error>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Stop,
    StopWhenDone,
    CancelStopWhenDone,
    Start,
    Pin(bool),
}

impl Host {
    fn ask(&mut self, ask: Action, handle: &Handle, reason: &str) -> Result<Answer> {
        let index = self.index(handle)?;
        if self.effects.asked.contains(&(ask, index)) {
            return Ok(Ok(()));
        }
        let checked = self.check(ask, index, reason);
        let pane = &self.scene.panes_view.panes[index];
        let intents = &mut self.effects.outcome.intents;
        let refused = Intent::Refused(pane.id.clone());
        let is_refused = ask == Action::Stop && matches!(checked, Err(Error::Refused(_)));
        if is_refused && self.scene.is_chosen(pane) && !intents.contains(&refused) {
            intents.push(refused);
        }
        Ok(checked.map(|intent| {
            self.effects.asked.insert((ask, index));
            self.effects.outcome.intents.push(intent);
        }))
    }

    fn check(&mut self, ask: Action, index: usize, reason: &str) -> Result<Intent, Error> {
        let scene = self.scene.clone();
        let pane = &scene.panes_view.panes[index];
        let id = pane.id.clone();
        let chosen = scene.is_chosen(pane);
        let unless = |blocks: &dyn Fn(&Refusal) -> bool| {
            let refusal = scene.refusals(pane).find(|refusal| blocks(refusal));
            refusal.map_or(Ok(()), |refusal| Err(Error::Refused(refusal.into())))
        };
        match (ask, pane.state) {
            _ if matches!(scene.cause, Cause::Asked | Cause::Menu) => Err(Error::Denied),
            (Action::StopWhenDone | Action::CancelStopWhenDone | Action::Pin(_), _) if !chosen => {
                Err(Error::Denied)
            }
            (Action::CancelStopWhenDone, _) => Ok(Intent::CancelStopWhenDone(id)),
            (Action::Pin(pinned), _) => Ok(Intent::Pin { pane: id, pinned }),
            (Action::Stop, State::Awake) => {
                unless(&|refusal| !(chosen && refusal.yields_to_the_person()))?;
                if !chosen {
                    let most = self.ledger.limits.stops_per_minute;
                    let room = self.ledger.stops.admit(scene.now, most, MINUTE);
                    self.retry_when_full(room)?;
                }
                Ok(Intent::Stop { pane: id, manual: chosen, reason: self.clean(reason) })
            }
            (Action::StopWhenDone, State::Awake) => {
                unless(&outlasts_the_turn)?;
                Ok(Intent::StopWhenDone(id))
            }
            (Action::Start, State::Failed) if chosen => Ok(Intent::Start(id)),
            (Action::Start, State::Asleep) => {
                if !chosen && !scene.panes_view.on_screen(pane) {
                    let most = self.ledger.limits.starts_per_minute;
                    let room = self.ledger.starts.admit(scene.now, most, MINUTE);
                    self.retry_when_full(room)?;
                }
                Ok(Intent::Start(id))
            }
            _ => Err(Error::WrongState),
        }
    }

    fn retry_when_full(&mut self, room: Result<(), Moment>) -> Answer {
        room.map_err(|when| {
            self.effects.outcome.call_at = earliest(self.effects.outcome.call_at, Some(when));
            Error::OverLimit
        })
    }
}

fn outlasts_the_turn(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::NoProfile(_) | Refusal::NoIntegration(_) | Refusal::NotResumable(_))
}

impl agents::Host for Host {
    fn stop(&mut self, pane: Handle, reason: String) -> Result<Answer> {
        self.ask(Action::Stop, &pane, &reason)
    }

    fn stop_when_done(&mut self, pane: Handle) -> Result<Answer> {
        self.ask(Action::StopWhenDone, &pane, "")
    }

    fn cancel_stop_when_done(&mut self, pane: Handle) -> Result<Answer> {
        self.ask(Action::CancelStopWhenDone, &pane, "")
    }

    fn start(&mut self, pane: Handle) -> Result<Answer> {
        self.ask(Action::Start, &pane, "")
    }

    fn set_pinned(&mut self, pane: Handle, pinned: bool) -> Result<Answer> {
        self.ask(Action::Pin(pinned), &pane, "")
    }

    fn park(&mut self, tab: String) -> Result<Answer> {
        let Cause::Choice(Target::Tab(chosen)) = &self.scene.cause else {
            return Ok(Err(Error::Denied));
        };
        if chosen.as_str() != tab {
            return Ok(Err(Error::Denied));
        }
        let intent = Intent::Park(chosen.clone());
        if !self.effects.outcome.intents.contains(&intent) {
            self.effects.outcome.intents.push(intent);
        }
        Ok(Ok(()))
    }

    fn set_plan(&mut self, pane: Handle, stop_at: Option<u64>, reason: String) -> Result<()> {
        let plan = Plan { sleeps_at: stop_at.map(Moment), reason: self.clean(&reason) };
        self.effects.outcome.advice.plans.insert(self.pane(&pane)?.id.clone(), plan);
        Ok(())
    }
}
