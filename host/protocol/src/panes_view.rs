//! The host's view of the agent panes at one moment. Guests decide from this.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{AgentKind, Moment, PaneId, Refusal, TabId, Target, WorkspaceId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PanesView {
    /// The tab that came into view last.
    pub view: Option<TabId>,
    /// The tabs that other clients are known to show.
    pub other_views: Vec<TabId>,
    /// Every pane that holds an agent or a sleeper, in herdr's order.
    pub panes: Vec<Pane>,
    pub is_paused: bool,
    pub memory: SystemMemory,
    /// `None` if the system does not say.
    pub on_battery: Option<bool>,
    /// The person's other herdr sessions on this machine, together.
    pub other_sessions: Usage,
}

/// The number and the memory of the agents in one or more sessions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// How many are awake or waking, and their memory.
    pub awake: u32,
    pub memory: u64,
    /// The memory of those that are being stopped.
    pub stopping: u64,
    /// The milliseconds since a policy last stopped one unasked.
    pub since_last_stop: Option<u64>,
}

/// Facts that are known of some agents and not of others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The title that the agent gave its terminal.
    pub title: Option<String>,
    pub branch: Option<String>,
    pub permission_mode: Option<String>,
    pub model: Option<String>,
    /// When its last turn ended, in milliseconds since 1970.
    pub last_turn: Option<u64>,
}

/// A pane with an agent, awake or not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pane {
    pub id: PaneId,
    /// A name for its agent that lasts through moves, sleep and restarts.
    pub key: String,
    pub tab: TabId,
    pub tab_label: String,
    pub workspace: WorkspaceId,
    pub workspace_label: String,
    pub directory: String,
    pub agent: AgentKind,
    /// The name given with `herdr agent rename`.
    pub name: Option<String>,
    pub state: State,
    /// When `state` last changed, or the daemon first saw the pane.
    pub state_since: Moment,
    pub activity: Activity,
    pub pinned: bool,
    /// The agent finished a turn that the person has not looked at. Sleep keeps this.
    pub unread: bool,
    /// The person asked for it to hibernate as soon as it is done.
    pub sleeps_when_done: bool,
    /// Since when it has been idle or done without a break.
    pub idle_since: Option<Moment>,
    /// Since when its screen has not changed.
    pub quiet_since: Moment,
    /// When its tab last left the view, or the daemon first saw the pane.
    pub last_seen: Moment,
    /// When its tab came into view, oldest first. The last 32 are kept.
    pub visits: Vec<Moment>,
    /// Bytes that stopping it would free or, asleep, did free.
    pub memory: u64,
    /// When the agent's own next timer is due.
    pub next_timer: Option<Moment>,
    pub details: Details,
    /// The flags that the person's scripts set.
    pub marks: BTreeSet<String>,
    /// The host's reasons not to stop it, apart from being on screen, which `PanesView` tells.
    pub refusals: Vec<Refusal>,
    /// An awake pane's visible text, with or without SGR codes. It is there only while a guest has
    /// the grant to read it, and in the reply to `Request::PanesView`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen: Option<String>,
}

impl Pane {
    /// The agent's name or, if it has none, its kind.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.agent.as_str())
    }

    pub fn is_in(&self, target: &Target) -> bool {
        match target {
            Target::Pane(id) => self.id == *id,
            Target::Tab(id) => self.tab == *id,
            Target::Workspace(id) => self.workspace == *id,
        }
    }
}

impl PanesView {
    pub fn pane(&self, id: &PaneId) -> Option<&Pane> {
        self.panes.iter().find(|pane| pane.id == *id)
    }

    /// Every pane of a tab in view is on screen.
    pub fn on_screen(&self, pane: &Pane) -> bool {
        self.view.as_ref() == Some(&pane.tab) || self.other_views.contains(&pane.tab)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Awake,
    Stopping,
    Asleep,
    Waking,
    /// The resume failed. Only the person retries it.
    Failed,
    /// The record's pane is gone or doubtful. Never on the panes view.
    Detached,
    /// The record's tab was saved and closed. Never on the panes view.
    Parked,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Awake => "awake",
            Self::Stopping => "stopping",
            Self::Asleep => "asleep",
            Self::Waking => "waking",
            Self::Failed => "failed",
            Self::Detached => "detached",
            Self::Parked => "parked",
        }
    }
}

/// The agent's activity, by herdr's word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Idle,
    /// Idle, with a result that nobody has looked at.
    Done,
    Working,
    Blocked,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The machine's memory, or the cgroup's where that is tighter. `None` means "could not tell".
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SystemMemory {
    pub total: Option<u64>,
    pub available: Option<u64>,
    pub pressure: Pressure,
}

/// The system's own word on memory pressure: PSI on Linux, the pressure level on macOS.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pressure {
    Normal,
    Warning,
    Critical,
    #[default]
    #[serde(other)]
    Unknown,
}
