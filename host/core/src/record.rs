//! The stored files of one agent. The daemon writes the record, and its sleeper the report.

use std::fmt;
use std::time::Duration;

use hibernate_agents::{Defaults, Launch, Raw, Traces};
use hibernate_process::{ProcessId, Signal};
use hibernate_protocol::panes_view::{Details, State};
use hibernate_protocol::{
    AgentKind, PaneId, RecordId, SessionId, TabId, TerminalId, WorkspaceId, text, units,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::Host;
use crate::herdr::Node;
use crate::input::{Input, PendingInput};

use crate::tags::Tags;

/// The data that brings an agent back. An awake agent has a record too, in case herdr stops.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: RecordId,
    pub agent: AgentKind,
    /// Empty for an agent that was never prompted, which `launch` starts afresh.
    pub session: SessionId,
    pub launch: Launch,
    #[serde(rename = "context")]
    pub fidelity: LaunchFidelity,
    /// The conversation's file, for agents that keep one a session.
    pub transcript: Option<Raw>,
    pub name: Option<String>,
    #[serde(flatten)]
    pub tags: Tags,
    pub place: Place,
    pub tab: Option<SavedTab>,
    pub phase: Phase,
    /// Present from the decision to stop until the session is seen running again.
    #[serde(rename = "rest")]
    pub sleep: Option<SleepInfo>,
    #[serde(rename = "mail")]
    pub input: PendingInput,
    /// The last sleeper whose report was taken into this record. No report is taken twice.
    #[serde(rename = "heard")]
    pub last_report_from: Option<ProcessId>,
    /// The `SleeperReport::serial` of that report.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_report_serial: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: SleeperOptions,
    /// The agent woke with no sign that its session came up, so an exit is a failed resume.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unconfirmed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed: Observed,
    /// The things that the last wake did not bring back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub losses: Vec<String>,
}

/// The last observations of the running agent, for a daemon or a herdr that restarts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    pub traces: Traces,
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Defaults,
    /// When it must next be running.
    pub timer: Option<Timestamp>,
    /// The agent's memory, within a quarter.
    pub memory: u64,
    pub model: Option<String>,
    /// When its last turn ended, in milliseconds since 1970.
    pub last_turn: Option<u64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The settings that a sleeper needs. They are in the record, as it reads no config.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SleeperOptions {
    pub relay: bool,
    pub start_timeout_ms: u64,
    pub exit_timeout_ms: u64,
}

impl Default for SleeperOptions {
    fn default() -> Self {
        Self::new(&Host::default())
    }
}

impl SleeperOptions {
    pub fn new(host: &Host) -> Self {
        let [start_timeout_ms, exit_timeout_ms] =
            [host.start_timeout, host.exit_timeout].map(units::millis);
        Self { relay: host.relay, start_timeout_ms, exit_timeout_ms }
    }

    pub fn start_timeout(&self) -> Duration {
        Duration::from_millis(self.start_timeout_ms)
    }

    /// How long input is held for an agent that does not exit. The daemon's SIGKILL comes before.
    pub fn exit_hold(&self) -> Duration {
        Duration::from_millis(self.exit_timeout_ms.saturating_add(15_000))
    }
}

impl Record {
    pub fn new(
        id: RecordId,
        agent: AgentKind,
        session: SessionId,
        launch: Launch,
        place: Place,
        phase: Phase,
    ) -> Self {
        Self {
            id,
            agent,
            session,
            launch,
            place,
            phase,
            fidelity: LaunchFidelity::Exact,
            transcript: None,
            name: None,
            tags: Tags::default(),
            tab: None,
            sleep: None,
            input: PendingInput::default(),
            last_report_from: None,
            is_unconfirmed: false,
            observed: Observed::default(),
            losses: Vec::new(),
            last_report_serial: 0,
            options: SleeperOptions::default(),
        }
    }

    /// Whether it has no conversation, and is started afresh.
    pub fn is_fresh(&self) -> bool {
        self.session.as_str().is_empty()
    }

    /// Whether the person closed its tab by hand, and not with `park`.
    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Parked { expires: Some(_) })
    }

    /// Where it is, as the person would say.
    pub fn place_name(&self) -> String {
        let title = self.sleep.as_ref().and_then(|sleep| sleep.details.title.as_deref());
        let name =
            |tab: &SavedTab| text::place(&self.agent, &tab.workspace_label, &tab.label, title);
        self.tab.as_ref().map(name).unwrap_or_default()
    }

    pub fn has_taken(&self, report: &SleeperReport) -> bool {
        self.last_report_from == Some(report.sleeper) && report.serial <= self.last_report_serial
    }

    /// The input, with what `report` adds. A new sleeper and the daemon both work it out so, and agree
    /// whichever of them is first.
    pub fn input_with(&self, report: Option<&SleeperReport>) -> PendingInput {
        let mut input = self.input.clone();
        match report.filter(|report| !self.has_taken(report)) {
            Some(report) if report.serial > 0 => input = report.input(),
            Some(report) => input.waiting.append(report.waiting.clone()),
            None => {}
        }
        input
    }

    /// The signal that stops its agent.
    pub fn stop_signal(&self) -> Signal {
        if self.sleep.as_ref().is_some_and(|sleep| sleep.is_killed) {
            Signal::KILL
        } else {
            Signal::TERM
        }
    }

    /// The sentence that ends a message about an agent that is not running.
    pub fn by_hand(&self) -> String {
        format!("To resume it by hand: {}", self.launch.manual_command())
    }

    /// Whether `name` is this record's id, its session's, or its agent's name.
    pub fn answers_to(&self, name: &str) -> bool {
        [self.id.as_str(), self.session.as_str()].contains(&name)
            || self.name.as_deref() == Some(name)
    }
}

/// Such as `claude in "api" (w1:p2)`, for messages.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.phase.has_pane() { self.place.pane.as_str() } else { self.id.as_str() };
        let agent = self.name.as_deref().unwrap_or(self.agent.as_str());
        f.write_str(&text::agent_in(agent, &self.place_name(), place))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Phase {
    /// `leader` heads the agent's job: it is the agent itself, or its wrapper.
    Awake {
        leader: ProcessId,
    },
    /// The signal may or may not have been sent. `tree` is all that must end.
    Stopping {
        leader: ProcessId,
        agent: ProcessId,
        tree: Vec<ProcessId>,
    },
    /// A sleeper holds the pane, or is about to.
    Asleep,
    /// The person left the sleeper for the shell. Nothing is typed there unless they ask.
    Left,
    Waking {
        leader: ProcessId,
    },
    /// The agent exited before it was ready. `error` is the end of its screen.
    Failed {
        error: String,
    },
    /// herdr restarted and the pane was found again. herdr may yet start the agent itself.
    Restoring,
    Detached {
        why: String,
        expires: Option<Timestamp>,
    },
    Parked {
        expires: Option<Timestamp>,
    },
}

impl Phase {
    pub fn state(&self) -> State {
        match self {
            Self::Awake { .. } => State::Awake,
            Self::Stopping { .. } => State::Stopping,
            Self::Asleep | Self::Left => State::Asleep,
            Self::Waking { .. } | Self::Restoring => State::Waking,
            Self::Failed { .. } => State::Failed,
            Self::Detached { .. } => State::Detached,
            Self::Parked { .. } => State::Parked,
        }
    }

    pub fn has_pane(&self) -> bool {
        !matches!(self, Self::Detached { .. } | Self::Parked { .. })
    }

    pub fn has_agent(&self) -> bool {
        self.leader().is_some()
    }

    /// The process that heads the agent's job.
    pub fn leader(&self) -> Option<ProcessId> {
        match *self {
            Self::Awake { leader } | Self::Waking { leader } | Self::Stopping { leader, .. } => {
                Some(leader)
            }
            _ => None,
        }
    }

    /// Whether no agent runs, and a sleeper may.
    pub fn is_asleep(&self) -> bool {
        matches!(self, Self::Asleep | Self::Left | Self::Failed { .. })
    }

    /// The process whose exit ends this phase.
    pub fn process(&self) -> Option<ProcessId> {
        match *self {
            Self::Awake { leader } | Self::Waking { leader } => Some(leader),
            Self::Stopping { agent, .. } => Some(agent),
            _ => None,
        }
    }
}

/// How much `Record::launch` knows of the way that the person started the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LaunchFidelity {
    #[serde(rename = "whole")]
    Exact,
    /// Only herdr knew the session, or no command could repeat how it ran. The sleeper asks first.
    Unknown,
    /// herdr restarted it bare. `was` is the command that it had.
    #[serde(rename = "stripped")]
    Bare { was: String },
}

/// Where the agent's pane was last seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub pane: PaneId,
    pub tab: TabId,
    pub workspace: WorkspaceId,
    pub terminal: TerminalId,
    /// Tells one run of herdr from the next.
    pub server: ProcessId,
    /// Tells a live handoff, which keeps it, from a restart.
    pub shell: ProcessId,
}

impl Place {
    pub fn shares_tab_with(&self, other: &Self) -> bool {
        self.server == other.server && self.tab == other.tab
    }
}

/// The pane's tab, so that it can be built again after it is closed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedTab {
    pub label: String,
    pub workspace_label: String,
    pub root: Node,
}

/// The facts of one sleep, from the decision to stop on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SleepInfo {
    pub since: Timestamp,
    pub freed: u64,
    pub unread: bool,
    /// When the agent's own cron is next due.
    pub cron: Option<Timestamp>,
    /// The tab is being closed by `park`, not by hand, so the record never expires.
    pub parking: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub details: Details,
    /// The terminal's title, which the sleeper keeps up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: Option<String>,
    /// The composer's vi mode, which a resume may not bring back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub editing_mode: Option<String>,
    /// The agent's profile did not recognise its composer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unframed: bool,
    /// The agent gets SIGKILL, as a clean exit would run something.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_killed: bool,
    /// The settings that it read at its start, and that a wake compares with their files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defaults: Defaults,
    /// The things that will not come back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub losses: Vec<String>,
}

impl SleepInfo {
    pub fn since(since: Timestamp) -> Self {
        Self { since, ..Self::default() }
    }
}

/// A sleeper's report to the daemon. It goes through the disk, so that neither needs the other
/// alive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SleeperReport {
    pub sleeper: ProcessId,
    pub stage: Stage,
    #[serde(rename = "input")]
    pub waiting: Input,
    /// Grows with each report of one sleeper, each of which holds the whole of the input. In a stored
    /// report with none, `waiting` is only what the sleeper adds to the record's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serial: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_flight: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: Vec<String>,
}

impl SleeperReport {
    pub fn whole(sleeper: ProcessId, serial: u64, stage: Stage, input: PendingInput) -> Self {
        let PendingInput { waiting, in_flight, kept } = input;
        Self { sleeper, stage, waiting, serial, in_flight, kept }
    }

    pub fn input(&self) -> PendingInput {
        PendingInput {
            waiting: self.waiting.clone(),
            in_flight: self.in_flight.clone(),
            kept: self.kept.clone(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The writer is a handover, which is stopping an agent that has no relay.
    HandingOver,
    Holding,
    /// The person pressed Ctrl-C.
    Left,
    /// The sleeper's process has become the agent.
    Launched,
    /// The agent runs as the sleeper's child. If the sleeper is gone, it was killed.
    Relaying {
        leader: ProcessId,
    },
    /// The relayed agent exited by itself, and the sleeper with it.
    Quit,
}

#[cfg(test)]
impl Record {
    pub(crate) fn example(phase: Phase) -> Self {
        let process = ProcessId { pid: 7, started: 1 };
        let place = Place {
            pane: Default::default(),
            tab: Default::default(),
            workspace: Default::default(),
            terminal: Default::default(),
            server: process,
            shell: process,
        };
        let launch = Launch::plain("/".into(), vec!["claude".into()]);
        let record = Self::new("id".into(), "claude".into(), "s".into(), launch, place, phase);
        Self { sleep: Some(SleepInfo::since(Timestamp::UNIX_EPOCH)), ..record }
    }
}
