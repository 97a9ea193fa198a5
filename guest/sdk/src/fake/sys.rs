//! The WIT's imports, with the signatures that wit-bindgen gives them, over the fake [`World`].

use super::{Agent, World, world};
use crate::{Activity, Error, Instant, Refusal, State, Target};

/// The refusals that the person's own choice outranks.
const YIELDING: [&str; 5] = ["on-screen", "pinned", "paused", "kept-by-rule", "broken-guest"];

impl World {
    fn id(&self, index: usize) -> String {
        format!("{}:p{}", self.agents[index].workspace, index + 1)
    }

    fn is_in(&self, index: usize, target: &Target) -> bool {
        match target {
            Target::Pane(id) => self.id(index) == *id,
            Target::Tab(id) => self.agents[index].tab == *id,
            Target::Workspace(id) => self.agents[index].workspace == *id,
        }
    }

    fn is_chosen(&self, index: usize) -> bool {
        self.chosen.as_ref().is_some_and(|target| self.is_in(index, target))
    }

    fn shows(&self, agent: &Agent) -> bool {
        self.view.as_ref() == Some(&agent.tab)
    }

    fn refusals(&self, agent: &Agent) -> Vec<Refusal> {
        let implied = [
            (agent.activity == Activity::Working, "working"),
            (agent.activity == Activity::Blocked, "blocked"),
            (agent.activity == Activity::Unknown, "unknown"),
            (agent.pinned, "pinned"),
            (self.shows(agent), "on-screen"),
        ];
        let implied = implied.into_iter().filter(|(holds, _)| *holds).map(|(_, code)| Refusal {
            code: code.to_owned(),
            message: format!("it is {}", code.replace('-', " ")),
        });
        implied.chain(agent.refusals.clone()).collect()
    }
}

pub mod panes {
    use super::*;

    pub struct Pane(pub(in crate::fake) usize);

    macro_rules! getters {
        ($($name:ident($agent:ident $(, $world:ident)?) -> $type:ty = $value:expr;)*) => {$(
            pub fn $name(&self) -> $type {
                world(|world| {
                    let $agent = &world.agents[self.0];
                    $(let $world = &*world;)?
                    $value
                })
            }
        )*};
    }

    impl Pane {
        pub fn id(&self) -> String {
            world(|world| world.id(self.0))
        }

        pub fn key(&self) -> String {
            format!("agent-{}", self.0 + 1)
        }

        getters! {
            advised_by(a) -> Option<String> = a.advised_by.clone();
            tab(a) -> String = a.tab.clone();
            tab_label(a) -> String = a.tab_label.clone();
            workspace(a) -> String = a.workspace.clone();
            workspace_label(a) -> String = a.workspace_label.clone();
            directory(a) -> String = a.directory.clone();
            agent(a) -> String = a.agent.clone();
            name(a) -> Option<String> = a.name.clone();
            state(a) -> State = a.state;
            state_since(a) -> u64 = a.state_since.0;
            activity(a) -> Activity = a.activity;
            on_screen(a, w) -> bool = w.shows(a);
            pinned(a) -> bool = a.pinned;
            unread(a) -> bool = a.unread;
            stops_when_done(a) -> bool = a.stops_when_done;
            idle_since(a) -> Option<u64> =
                matches!(a.activity, Activity::Idle | Activity::Done).then_some(a.idle_since.0);
            quiet_since(a) -> u64 = a.quiet_since.0;
            last_seen(a, w) -> u64 = if w.shows(a) { w.now.0 } else { a.last_seen.0 };
            visits(a) -> Vec<u64> = a.visits.iter().map(|visit| visit.0).collect();
            memory(a) -> u64 = a.memory.0;
            next_timer(a) -> Option<u64> = a.next_timer.map(|due| due.0);
            advised_window(a) -> Option<u64> = a.advised_window.map(|w| crate::Span(w).millis());
            title(a) -> Option<String> = a.title.clone();
            branch(a) -> Option<String> = a.branch.clone();
            permission_mode(a) -> Option<String> = a.permission_mode.clone();
            model(a) -> Option<String> = a.model.clone();
            last_turn(a) -> Option<u64> = a.last_turn;
            marks(a) -> Vec<String> = a.marks.clone();
            refusals(a, w) -> Vec<Refusal> = w.refusals(a);
            may_stop(a, w) -> bool = a.state == State::Awake && w.refusals(a).is_empty();
        }
    }

    pub fn all() -> Vec<Pane> {
        world(|w| (0..w.agents.len()).map(Pane).collect())
    }

    pub fn within(target: &Target) -> Vec<Pane> {
        world(|w| (0..w.agents.len()).filter(|&i| w.is_in(i, target)).map(Pane).collect())
    }

    /// The tab in view.
    pub fn view() -> Option<String> {
        world(|w| w.view.clone())
    }

    /// The workspace that a tab is in.
    pub fn workspace_of(tab: &str) -> Option<String> {
        let known = world(|w| w.agents.iter().find(|a| a.tab == tab).map(|a| a.workspace.clone()));
        known.or_else(|| Some(tab.rsplit_once(':')?.0.to_owned()))
    }
}

pub mod screen {
    use super::*;

    pub fn read(pane: &panes::Pane) -> Result<String, Error> {
        world(|w| w.agents[pane.0].screen.clone()).ok_or(Error::Denied)
    }
}

pub mod agents {
    use super::panes::Pane;
    use super::*;

    pub fn stop(pane: &Pane, _reason: &str) -> Result<(), Error> {
        world(|w| {
            let agent = &w.agents[pane.0];
            let chosen = w.is_chosen(pane.0);
            let blocks = |refusal: &Refusal| !(chosen && YIELDING.contains(&&*refusal.code));
            if agent.state != State::Awake {
                return Err(Error::WrongState);
            }
            if let Some(refusal) = w.refusals(agent).into_iter().find(blocks) {
                return Err(Error::Refused(refusal));
            }
            w.moves.push((pane.0, State::Asleep));
            Ok(())
        })
    }

    pub fn start(pane: &Pane) -> Result<(), Error> {
        world(|w| {
            match w.agents[pane.0].state {
                State::Asleep => {}
                State::Failed if w.is_chosen(pane.0) => {}
                _ => return Err(Error::WrongState),
            }
            w.moves.push((pane.0, if w.slow_starts { State::Waking } else { State::Awake }));
            Ok(())
        })
    }

    pub fn stop_when_done(pane: &Pane) -> Result<(), Error> {
        if_chosen(pane, |agent| agent.stops_when_done = true)
    }

    pub fn cancel_stop_when_done(pane: &Pane) -> Result<(), Error> {
        if_chosen(pane, |agent| agent.stops_when_done = false)
    }

    pub fn set_pinned(pane: &Pane, pinned: bool) -> Result<(), Error> {
        if_chosen(pane, |agent| agent.pinned = pinned)
    }

    fn if_chosen(pane: &Pane, change: impl FnOnce(&mut Agent)) -> Result<(), Error> {
        world(|w| w.is_chosen(pane.0).then(|| change(&mut w.agents[pane.0]))).ok_or(Error::Denied)
    }

    pub fn park(tab: &str) -> Result<(), Error> {
        let chosen = Some(Target::Tab(tab.to_owned()));
        world(|w| (w.chosen == chosen).then(|| w.parked.push(tab.to_owned()))).ok_or(Error::Denied)
    }

    pub fn set_plan(pane: &Pane, stop_at: Option<u64>, reason: &str) {
        world(|w| w.agents[pane.0].plan = Some((stop_at.map(Instant), reason.to_owned())));
    }
}

pub mod menu {
    use super::*;

    pub fn add(id: &str, title: &str, enabled: bool) -> Result<(), Error> {
        world(|w| w.menu.push(crate::Item::new(id, title).enabled(enabled)));
        Ok(())
    }
}

pub mod badges {
    use super::*;

    pub fn set_pane(pane: &panes::Pane, text: &str) {
        world(|w| w.agents[pane.0].badge = Some(text.to_owned()));
    }

    pub fn set_workspace(workspace: &str, text: &str) {
        world(|w| w.workspace_badges.insert(workspace.to_owned(), text.to_owned()));
    }

    pub fn set_summary(text: &str) {
        world(|w| w.summary = Some(text.to_owned()));
    }

    pub fn notify(text: &str) {
        world(|w| w.notices.push(text.to_owned()));
    }
}

pub mod system {
    use super::*;
    use crate::bindings::hibernate::policy::system::Usage;
    use crate::{DateTime, Pressure, Span};

    const MONDAY_NOON: DateTime =
        DateTime { year: 2024, month: 1, day: 1, weekday: 1, hour: 12, minute: 0, second: 0 };

    pub fn now() -> u64 {
        world(|w| w.now.0)
    }

    /// Milliseconds since 1970 in UTC. It can jump, but keeps its meaning in storage.
    pub fn unix_time() -> u64 {
        1_704_110_400_000 + now()
    }

    /// The time on the person's clock.
    pub fn local_time() -> DateTime {
        let set = world(|w| w.local_time).unwrap_or(MONDAY_NOON);
        let [month, day, hour, minute, second] =
            [set.month, set.day, set.hour, set.minute, set.second].map(u8::cast_signed);
        let start =
            jiff::civil::DateTime::new(set.year as i16, month, day, hour, minute, second, 0);
        let Ok(start) = start else { return set };
        let time = start + world(|w| w.now.since(w.clock_set_at));
        let days = (time.date() - start.date()).get_days();
        DateTime {
            year: time.year().into(),
            month: time.month().cast_unsigned(),
            day: time.day().cast_unsigned(),
            weekday: (i32::from(set.weekday) - 1 + days).rem_euclid(7) as u8 + 1,
            hour: time.hour().cast_unsigned(),
            minute: time.minute().cast_unsigned(),
            second: time.second().cast_unsigned(),
        }
    }

    pub fn total_memory() -> Option<u64> {
        world(|w| w.total_memory).map(|size| size.0)
    }

    pub fn available_memory() -> Option<u64> {
        world(|w| w.available_memory).map(|size| size.0)
    }

    /// How hard the system is pressed for memory.
    pub fn memory_pressure() -> Pressure {
        world(|w| w.pressure).unwrap_or(Pressure::Normal)
    }

    /// Whether the machine runs on its battery. None if the system does not say.
    pub fn on_battery() -> Option<bool> {
        world(|w| w.on_battery)
    }

    pub fn other_sessions() -> Usage {
        let usage = world(|w| w.other_sessions);
        Usage {
            awake: usage.awake as u32,
            memory: usage.memory.0,
            stopping: usage.stopping.0,
            since_last_stop: usage.since_last_stop.map(|since| Span(since).millis()),
        }
    }

    /// Every value that `Pane::agent` is known to take. Empty if unknown.
    pub fn agent_kinds() -> Vec<String> {
        world(|w| w.agent_kinds.clone())
    }

    /// The person's home directory.
    pub fn home_directory() -> Option<String> {
        Some("/home/me".to_owned())
    }

    pub fn call_at(when: u64) {
        world(|w| w.timer = w.timer.into_iter().chain([Instant(when)]).min());
    }

    pub fn log(message: &str) {
        world(|w| w.log.push(message.to_owned()));
    }
}

pub mod storage {
    use super::*;

    /// The value under `key`.
    pub fn get(key: &str) -> Option<Vec<u8>> {
        world(|w| w.storage.get(key).cloned())
    }

    /// On the real host, this fails with `OverLimit` if the store would grow past its size.
    pub fn set(key: &str, value: &[u8]) -> Result<(), Error> {
        world(|w| w.storage.insert(key.to_owned(), value.to_vec()));
        Ok(())
    }

    /// Does nothing if there is no such key.
    pub fn delete(key: &str) {
        world(|w| w.storage.remove(key));
    }

    /// Every key, in order.
    pub fn keys() -> Vec<String> {
        world(|w| w.storage.keys().cloned().collect())
    }
}
