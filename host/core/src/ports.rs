//! The supervisor's whole view of the outside world. The host implements it, and so does the
//! simulation.

use std::io;
use std::path::Path;
use std::task::Poll;

use hibernate_agents::{InputScreen, Inspection, Launch, Secrets, Subject};
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::panes_view::SystemMemory;
use hibernate_protocol::{
    AgentKind, Moment, PaneId, RecordId, Refusal, SessionId, TabId, WorkspaceId,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::{ShellFacts, TerminalTimes};
use crate::herdr::{self, Node, Pane, Site, Snapshot};
use crate::link::{SleeperStatus, StopError, ToSleeper};
use crate::record::Record;
use crate::store::{Disk, Store};

#[derive(Clone, Copy)]
pub struct Ports<'a> {
    pub herdr: &'a dyn Herdr,
    pub system: &'a dyn System,
    pub store: &'a Store<dyn Disk>,
}

/// herdr's socket and settings.
pub trait Herdr {
    /// The snapshot, and the server that gave it. herdr has no id for a run, so its process is one.
    fn snapshot(&self) -> herdr::Result<(Snapshot, ProcessId)>;
    fn pane(&self, pane: &PaneId) -> herdr::Result<Pane>;
    fn is_in_view(&self, tab: &TabId) -> herdr::Result<bool>;
    /// Whether a client may be attached. With none, nothing is in view.
    fn has_client(&self) -> bool {
        true
    }
    /// The pane's first process, which is usually a shell.
    fn shell(&self, pane: &PaneId) -> herdr::Result<Option<ProcessId>>;
    /// The screen that the pane's program draws on, with its styles, even if it is scrolled back.
    fn screen(&self, pane: &Pane) -> herdr::Result<String>;
    fn export(&self, tab: &TabId) -> herdr::Result<Node>;
    fn is_plugin_enabled(&self) -> herdr::Result<bool>;
    /// Whether herdr starts every agent itself after a restart, as it does by default.
    fn resumes_agents(&self) -> bool;

    fn send(&self, pane: &PaneId, text: &str) -> herdr::Result<()>;
    fn press_enter(&self, pane: &PaneId) -> herdr::Result<()>;
    fn focus(&self, pane: &PaneId) -> herdr::Result<()>;
    fn label(&self, pane: &PaneId, label: Option<&str>) -> herdr::Result<()>;
    /// Sets what the pane's border shows in place of its label.
    fn title(&self, pane: &PaneId, title: Option<&str>) -> herdr::Result<()>;
    fn name_agent(&self, pane: &PaneId, name: &str) -> herdr::Result<()>;
    fn badge(&self, pane: &PaneId, badge: Option<&str>) -> herdr::Result<()>;
    /// Sets the workspace's `$hibernate` token.
    fn token(&self, workspace: &WorkspaceId, token: Option<&str>) -> herdr::Result<()>;
    fn notify(&self, body: &str) -> herdr::Result<()>;
    /// Builds a tab, and returns its tree with the new panes' ids.
    fn build_tab(&self, site: Site, label: Option<&str>, root: &Node) -> herdr::Result<Node>;
    fn close_tab(&self, tab: &TabId) -> herdr::Result<()>;
    fn close_workspace(&self, workspace: &WorkspaceId) -> herdr::Result<()>;
}

/// Everything else: clocks, processes, terminals, agents' files, sleepers and the log.
pub trait System {
    fn now(&self) -> Moment;
    /// The wall clock. It may jump, so it only dates things.
    fn clock(&self) -> Timestamp;
    fn random(&self) -> u32;
    fn memory(&self) -> SystemMemory;
    fn on_battery(&self) -> Option<bool> {
        None
    }
    fn is_directory(&self, path: &Path) -> bool;
    fn log(&self, kind: LogKind, about: Option<&Record>, detail: &str);
    /// The self-test's failure, until the person unpauses. It holds for every session.
    fn self_test_failure(&self) -> Option<SelfTestFailure> {
        None
    }
    /// A place at which a test may have the daemon killed.
    fn crash_point(&self, _name: &str) {}

    /// `None` if there is no such process, or only a zombie.
    fn process(&self, pid: u32) -> Option<Process>;
    fn descendants(&self, process: ProcessId) -> io::Result<Vec<Process>>;
    fn is_shell(&self, process: &Process) -> bool;
    /// Whether herdr's server started only just before this daemon did.
    fn has_just_started(&self, server: ProcessId) -> bool;
    /// The bytes that the exit of these processes would free.
    fn memory_of(&self, processes: &[ProcessId]) -> u64;
    fn terminate(&self, process: ProcessId) -> io::Result<()>;
    fn kill(&self, process: ProcessId) -> io::Result<()>;

    fn terminal_times(&self, process: ProcessId) -> TerminalTimes;
    fn set_access_time(&self, process: ProcessId, seconds: i64) -> io::Result<()>;
    /// Repairs a terminal that an agent left raw, if this shell would not, and reads its state.
    fn prepare_shell(&self, shell: &Process) -> Option<ShellFacts>;
    /// The command with which `shell` starts a record's sleeper. It fails if none could start.
    fn sleeper_line(&self, record: &RecordId, shell: Option<&Process>) -> Result<String, Refusal>;

    /// `None` while a long transcript is still being read, a part at each call. With `is_fresh`,
    /// nothing is taken from the process table of earlier inspections.
    fn inspect(&self, subject: &Subject, is_fresh: bool) -> Result<Option<Inspection>, Refusal>;
    fn read_screen(&self, kind: &AgentKind, ansi: &str) -> InputScreen;
    /// The launch with which herdr itself would resume a session.
    fn bare_launch(
        &self,
        kind: &AgentKind,
        session: &SessionId,
        directory: &Path,
    ) -> Option<Launch>;
    /// Copies the transcript of a record that is not awake, once. A long one takes several calls.
    fn copy_transcript(&self, record: &Record) -> Poll<Result<(), String>>;
    fn put_back_transcript(&self, record: &Record) -> io::Result<()>;

    /// The last status that a connected sleeper sent.
    fn sleeper_status(&self, sleeper: ProcessId) -> Option<SleeperStatus>;
    /// The connected sleeper that is a member of a process group, as under a launcher script.
    fn sleeper_in(&self, group: u32) -> Option<ProcessId>;
    /// Asks a sleeper to connect, and waits a moment for it.
    fn call_sleeper(&self, sleeper: ProcessId);
    /// The connected sleepers of a record that have no agent.
    fn sleepers_of(&self, record: &RecordId) -> Vec<ProcessId>;
    fn tell(&self, sleeper: ProcessId, message: ToSleeper);
    /// Keeps a record's secrets in memory, for its sleeper.
    fn keep_secrets(&self, record: &RecordId, secrets: &Secrets);
    /// Moves each value that may no longer be on disk from a stored record to memory.
    fn scrub(&self, _record: &mut Record) {}
    /// Drops all that is in memory for a record.
    fn forget(&self, record: &RecordId);
    /// Has the agent signalled by whoever then holds its pane's input.
    fn stop(&self, order: StopOrder) -> Result<(), StopError>;

    fn is_alive(&self, process: ProcessId) -> bool {
        self.process(process.pid).is_some_and(|found| found.id == process)
    }
}

#[derive(Debug, Clone)]
pub struct SelfTestFailure {
    pub problem: hibernate_protocol::status::Problem,
    /// Agents under a relay passed, so they still sleep.
    pub is_first_stop_only: bool,
}

/// An agent to be signalled, and who is to hold its input from then on.
#[derive(Debug, Clone)]
pub struct StopOrder {
    pub record: RecordId,
    pub leader: ProcessId,
    pub agent: ProcessId,
    /// The scripts around the agent. They are held still, and killed once it has exited.
    pub scripts: Vec<ProcessId>,
    pub holder: InputHolder,
}

#[derive(Debug, Clone)]
pub enum InputHolder {
    /// The agent's relay, which knows whether input has come since the check at `checked_at`.
    Relay { relay: ProcessId, checked_at: Moment },
    /// A handover. `shells` runs from the pane's first process down to the job's parent.
    Handover { shells: Vec<ProcessId>, proof: Untouched },
}

/// The evidence by which a handover tells that nothing has happened since the daemon's check.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Untouched {
    /// The terminal still has this access time, which any read would have changed.
    AccessedAt(i64),
    /// The process is an outdated sleeper, which has started no agent.
    Childless,
}

/// The `event` of a line in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogKind {
    /// We signalled the agent. An exit without this before it was not our doing.
    Stopping,
    Asleep,
    Waking,
    Awake,
    Failed,
    Refused,
    Quit,
    Detached,
    Parked,
    Restored,
    Forgotten,
    /// A guest's own words.
    Guest,
    #[serde(other)]
    Problem,
}
