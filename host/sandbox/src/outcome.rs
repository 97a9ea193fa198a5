//! What goes into the guests, and what comes out.

use std::collections::BTreeMap;

use hibernate_protocol::{Moment, PaneId, Refusal, TabId, Target, WorkspaceId};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The board may have changed, or the timer is due.
    Changed,
    /// These panes hold sleepers again after a restart of herdr.
    Restored(Vec<PaneId>),
    /// `Board::view` is new.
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

/// The whole of what the guests want shown, not a difference from last time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Advice {
    pub pane_badges: BTreeMap<PaneId, String>,
    pub workspace_badges: BTreeMap<WorkspaceId, String>,
    /// Why rules, or a broken guest, keep a pane awake.
    pub kept: BTreeMap<PaneId, Vec<Refusal>>,
    pub plans: BTreeMap<PaneId, Plan>,
}

/// What the policy means to do with an awake agent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub sleeps_at: Option<Moment>,
    pub reason: String,
}

/// What a guest asked for and the board allows. The daemon checks the real pane again.
#[derive(Debug, Clone, PartialEq)]
pub enum Intent {
    Stop { pane: PaneId, manual: bool, reason: String },
    StopWhenDone(PaneId),
    Start(PaneId),
    Pin { pane: PaneId, pinned: bool },
    Park(TabId),
}

/// The earlier of two timers.
pub(crate) fn earliest(a: Option<Moment>, b: Option<Moment>) -> Option<Moment> {
    a.into_iter().chain(b).min()
}
