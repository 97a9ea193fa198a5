//! The guests' requests to the host, and the text that they want shown.

use std::collections::BTreeMap;

use crate::{Moment, PaneId, Refusal, TabId, WorkspaceId};

/// The whole of what the guests want shown, not a difference from last time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Advice {
    pub pane_badges: BTreeMap<PaneId, String>,
    pub workspace_badges: BTreeMap<WorkspaceId, String>,
    /// Why rules, or a broken guest, keep a pane awake.
    pub kept: BTreeMap<PaneId, Vec<Refusal>>,
    pub plans: BTreeMap<PaneId, Plan>,
    /// The line with which `status` ends.
    pub summary: Option<String>,
}

/// The policy's plan for an awake agent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    pub sleeps_at: Option<Moment>,
    pub reason: String,
}

/// An action that a guest asked for and the panes view allows. The daemon checks the real pane
/// again.
#[derive(Debug, Clone, PartialEq)]
pub enum Intent {
    Stop {
        pane: PaneId,
        manual: bool,
        reason: String,
    },
    StopWhenDone(PaneId),
    CancelStopWhenDone(PaneId),
    Start(PaneId),
    Pin {
        pane: PaneId,
        pinned: bool,
    },
    Park(TabId),
    /// A park that the person did not choose by that name. The host asks them.
    OfferPark(TabId),
    /// The person chose a stop that the panes view refuses. The host may offer to go on anyway.
    Refused(PaneId),
}

impl Intent {
    /// Whether it stops an agent that the person did not ask to have stopped.
    pub fn is_automatic_stop(&self) -> bool {
        matches!(self, Self::Stop { manual: false, .. })
    }
}
