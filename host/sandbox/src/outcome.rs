//! The events that go to the guests, and the outcome that comes back.

pub use hibernate_protocol::advice::{Advice, Intent, Plan};
use hibernate_protocol::{Moment, PaneId, Target};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The panes view may have changed, or the timer is due.
    Changed,
    /// The panes that hold sleepers again after a restart of herdr.
    Restored(Vec<PaneId>),
    /// `PanesView::view` is new.
    Focused,
    Hovered(Option<Target>),
    Chosen {
        item: String,
        target: Target,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    pub intents: Vec<Intent>,
    /// When to dispatch `Changed` at the latest. It replaces any earlier answer.
    pub call_at: Option<Moment>,
    pub advice: Advice,
    pub log: Vec<String>,
    /// For the person to read.
    pub notices: Vec<String>,
}

impl Outcome {
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.intents.append(&mut other.intents);
        self.log.append(&mut other.log);
        self.notices.append(&mut other.notices);
        self.call_at = earliest(self.call_at, other.call_at);
        self.advice.pane_badges.append(&mut other.advice.pane_badges);
        self.advice.workspace_badges.append(&mut other.advice.workspace_badges);
        self.advice.plans.append(&mut other.advice.plans);
        self.advice.summary = other.advice.summary.or(self.advice.summary.take());
    }
}

/// The earlier of two timers.
pub(crate) fn earliest(a: Option<Moment>, b: Option<Moment>) -> Option<Moment> {
    a.into_iter().chain(b).min()
}

/// A rule's wish that a sleeper be woken.
pub struct WakeUp {
    pub pane: PaneId,
    pub rule: String,
    pub reason: String,
}
