use std::cmp::Reverse;
use std::time::Duration;

use crate::{Error, Instant, Pane, State, Target, host};

/// How long an agent that is starting holds back the next of its kind. Agents that start together
/// can race to renew one login, and the loser ends it for all.
const HEAD_START: Duration = Duration::from_secs(10);

/// How sleepers wake without a key being pressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Waking {
    /// Whether the sleepers of a tab wake when it comes into view.
    pub on_view: bool,
    /// A tab that comes into view sooner than this after the last is being flicked past. It wakes
    /// only if it stays in view this long.
    pub settle: Duration,
    /// How many pinned agents start at a time after a restart. With 0, none do.
    pub pinned_at_once: usize,
}

impl Default for Waking {
    fn default() -> Self {
        Self { on_view: true, settle: Duration::from_millis(500), pinned_at_once: 2 }
    }
}

#[derive(Default)]
pub(crate) struct Waker {
    last_focus: Option<Instant>,
    /// The panes that were asleep, or falling asleep, when the tab in view was entered. An agent
    /// that the person hibernates after that is not among them, and so stays asleep.
    arrivals: Vec<String>,
    /// When the arrivals may wake.
    settled: Instant,
    /// Restored pinned panes that wait their turn.
    pinned: Vec<String>,
}

impl Waker {
    pub fn focused(&mut self, waking: Waking) {
        let now = Instant::now();
        let previous = self.last_focus.replace(now);
        let flicking = previous.is_some_and(|previous| now.since(previous) < waking.settle);
        self.settled = if flicking { now + waking.settle } else { now };
        self.arrivals.clear();
        if let (true, Some(tab)) = (waking.on_view, host::view()) {
            let panes = Pane::within(&Target::Tab(tab));
            self.arrivals.extend(panes.iter().filter(|pane| is_dormant(pane)).map(Pane::id));
            self.wake_arrivals(&panes);
        }
    }

    pub fn restored(&mut self, panes: &[Pane], waking: Waking) {
        for pane in panes {
            if pane.on_screen() && waking.on_view {
                self.arrivals.push(pane.id());
            } else if pane.pinned() && waking.pinned_at_once > 0 {
                self.pinned.push(pane.id());
            }
        }
        self.changed(&Pane::all(), waking);
    }

    pub fn changed(&mut self, panes: &[Pane], waking: Waking) {
        let started = self.wake_arrivals(panes);
        if !self.pinned.is_empty() {
            let starting = started + panes.iter().filter(|p| p.state() == State::Waking).count();
            let turns = waking.pinned_at_once.saturating_sub(starting);
            let counted =
                panes.iter().filter(|pane| pane.pinned() || pane.state() == State::Waking);
            start(&mut self.pinned, counted, turns);
        }
    }

    fn wake_arrivals(&mut self, panes: &[Pane]) -> usize {
        if self.arrivals.is_empty() {
            0
        } else if Instant::now() < self.settled {
            host::call_at(self.settled);
            0
        } else {
            start(&mut self.arrivals, panes.iter().filter(|pane| pane.on_screen()), usize::MAX)
        }
    }
}

fn is_dormant(pane: &Pane) -> bool {
    matches!(pane.state(), State::Asleep | State::Stopping)
}

/// Starts up to `most` of the `panes` that are `wanted`, one of each kind at a time, and returns how
/// many. Only those that could start later are still wanted afterwards.
fn start<'a>(
    wanted: &mut Vec<String>,
    panes: impl Iterator<Item = &'a Pane>,
    most: usize,
) -> usize {
    let ids = std::mem::take(wanted);
    let mut started = 0;
    let mut panes: Vec<_> = panes.collect();
    // The one that fell asleep last was used last.
    panes.sort_by_key(|pane| Reverse(pane.state_since()));
    let mut starting = Vec::new();
    for pane in panes.iter().filter(|pane| pane.state() == State::Waking) {
        let until = pane.state_since() + HEAD_START;
        starting.extend((Instant::now() < until).then(|| (pane.agent(), until)));
    }
    for pane in panes.iter().filter(|pane| is_dormant(pane) && ids.contains(&pane.id())) {
        let ahead = starting.iter().find(|(agent, _)| *agent == pane.agent());
        if let Some(&(_, until)) = ahead {
            host::call_at(until);
        }
        let now = ahead.is_none() && pane.state() == State::Asleep && started < most;
        if now && pane.start() != Err(Error::OverLimit) {
            started += 1;
            starting.push((pane.agent(), Instant::now() + HEAD_START));
        } else {
            wanted.push(pane.id());
        }
    }
    started
}
