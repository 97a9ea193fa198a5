//! The daemon's private socket: one JSON line asks, one JSON line answers.
//!
//! Where a request takes `targets`, each is a pane, tab or workspace id, an agent's name or a
//! record's id.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::explanation::Explanation;
use crate::layout::Layout;
use crate::panes_view::{PanesView, State};
use crate::status::Status;
use crate::{AgentKind, Moment, PaneId, RecordId, SessionId, TabId, Target, text};

/// The longest request that the daemon reads, in bytes.
pub const MAX_REQUEST: u64 = 4 << 20;
/// The longest reply that a client reads, in bytes.
pub const MAX_REPLY: u64 = 16 << 20;
/// How long the daemon believes a `Request::Viewing`.
pub const VIEW_LEASE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Answered with `Status`, after a full pass.
    Status,
    /// Answered with `Status` as of the last pass. It causes none, and so cannot hide a lost event.
    LastStatus,
    /// Answered with `PanesView`, after a full pass.
    #[serde(rename = "board")]
    PanesView,
    /// Answered with `Explanations`, after a full pass.
    Explain {
        target: String,
    },
    /// Answered with `Layout`, fresh from herdr.
    Layout,
    /// Answered with `Screen`: a sleeper's last screen, without waking it.
    Screen {
        record: RecordId,
    },
    /// Answered with `Build`. Release 0.1.0 answers with an error.
    Build,
    /// Answered with `Samples`.
    Samples,
    /// Answered with `Matches`.
    Search {
        words: String,
    },
    /// Answered with `Menu`: the policy's items for this target.
    Menu {
        target: Target,
    },

    // The rest are answered with `Done`, when they are.
    /// The person chose one of the policy's items.
    Choose {
        item: String,
        target: Target,
    },
    /// The pointer came to rest on a tab, pane or workspace, or left it.
    Hover {
        target: Option<Target>,
    },
    /// The tabs that one `attach` may be showing. That holds for `VIEW_LEASE`.
    Viewing {
        client: u32,
        tabs: Vec<TabId>,
    },
    Sleep {
        targets: Selection,
        /// The person gives up the agents' work, timers and drafts.
        #[serde(default)]
        force: bool,
    },
    Wake {
        targets: Selection,
    },
    Pin {
        targets: Selection,
        pinned: bool,
        /// For how long. Here and below, `None` is until it is taken back.
        span: Option<Duration>,
    },
    Mark {
        target: String,
        name: String,
        is_set: bool,
        span: Option<Duration>,
    },
    /// Takes back "Hibernate when done".
    Cancel {
        targets: Selection,
    },
    Pause {
        paused: bool,
        span: Option<Duration>,
    },
    Park {
        tab: String,
    },
    Restore {
        id: String,
    },
    Forget {
        id: String,
    },
    /// Forgets every tab that was closed by hand.
    ForgetClosed,
    /// Brings a pane into view.
    Jump {
        pane: PaneId,
    },
    /// Brings the file of statistics up to date.
    SaveStats,
    /// Something happened in herdr, so a pass is due.
    #[serde(rename = "look")]
    Refresh,
    /// Reads the config and the guests again.
    Reload,
    /// Takes badges and labels away, and ends the daemon.
    Quit,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    All,
    Named(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Status(Status),
    Explanations(Vec<Explanation>),
    #[serde(rename = "board")]
    PanesView {
        #[serde(rename = "board")]
        panes_view: PanesView,
        now: Moment,
    },
    Layout(Layout),
    /// Rows of text with SGR sequences, which are the only escape codes in it.
    Screen(Option<String>),
    Build(Build),
    Samples(Vec<Sample>),
    Matches(Vec<Match>),
    Menu(Vec<MenuItem>),
    Done(Report),
    Error(String),
}

/// The build that a daemon runs. A later one is greater.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Build {
    pub version: Vec<u32>,
    /// When its file was written, in seconds since 1970.
    pub written: i64,
}

/// The result of a request, in sentences for the person.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub done: Vec<String>,
    /// The refusals and failures, which must be shown.
    pub refused: Vec<String>,
    /// The policy's notices for the person, which must be shown.
    pub notices: Vec<String>,
    /// The refused stops that the person may force.
    pub offers: Vec<Offer>,
    /// A tab that a policy would park, if the person agrees.
    pub park: Option<TabId>,
}

/// A step that needs the person's word.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    /// The effect of the step.
    pub sentence: String,
    /// The label of the answer that takes the step.
    pub label: &'static str,
    pub request: Request,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub pane: PaneId,
    /// The effect of the stop, such as ``ends `npm run dev` ``.
    pub cost: String,
}

impl Report {
    pub fn question(&self) -> Option<Question> {
        if let Some(tab) = &self.park {
            return Some(Question {
                sentence: "Parking stops its agents and closes it.".into(),
                label: "Park tab",
                request: Request::Park { tab: tab.to_string() },
            });
        }
        let costs = self.offers.iter().map(|offer| offer.cost.clone());
        let cost = costs.reduce(|all, cost| format!("{all}, and {cost}"))?;
        let panes = self.offers.iter().map(|offer| offer.pane.to_string()).collect();
        Some(Question {
            sentence: text::plain(&format!("Hibernating anyway {cost}.")),
            label: "Hibernate anyway",
            request: Request::Sleep { targets: Selection::Named(panes), force: true },
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MenuItem {
    pub id: String,
    pub title: String,
    pub enabled: bool,
    /// The agents of the target that it is offered for.
    #[serde(default)]
    pub panes: Vec<PaneId>,
}

impl MenuItem {
    /// The host's own items, which are the same for every target. No guest's id begins with a slash.
    pub const DASHBOARD: &str = "/dashboard";
    pub const PARKED: &str = "/parked";
    /// The one item of a policy that parks with no question.
    pub const PARK: &str = "park";

    pub fn is_general(&self) -> bool {
        self.id.starts_with('/')
    }
}

/// A conversation in which a search found its words. `search --json` prints a list of these.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Match {
    pub record_id: RecordId,
    pub pane_id: PaneId,
    pub session_id: SessionId,
    pub agent: AgentKind,
    pub name: Option<String>,
    /// The tab's label.
    pub title: String,
    /// The agent's place, as the person would say.
    pub label: String,
    pub directory: String,
    pub state: State,
    /// How many messages match.
    pub count: usize,
    /// The best line of each of the latest of them, latest first.
    pub lines: Vec<String>,
}

/// Memory over all agents at one time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub ago_ms: u64,
    pub in_use_bytes: u64,
    pub freed_bytes: u64,
}
