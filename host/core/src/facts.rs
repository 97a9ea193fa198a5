//! Observations of the world, in the form in which decisions are made on them.

use hibernate_agents::{InputScreen, Inspection, Launch};
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::{Refusal, SessionId};

/// The process group that gets what is typed in a pane. A relay's agent counts as a `Job`.
#[derive(Debug, Clone, Default)]
pub enum Foreground {
    Shell(Process),
    Sleeper(ProcessId),
    Job(ProcessId),
    #[default]
    Unknown,
}

/// An agent that is in front of its pane, and has been inspected.
#[derive(Debug, Clone)]
pub struct AgentFacts<'a> {
    pub inspection: &'a Inspection,
    pub screen: &'a InputScreen,
    /// The inspection was told of the agent's record, and so of its session.
    pub knows_record: bool,
    /// Every reason not to stop it, of which the inspection's are a part.
    pub refusals: Vec<Refusal>,
}

impl AgentFacts<'_> {
    pub fn session(&self) -> Option<&SessionId> {
        self.inspection.session.as_ref()
    }

    pub fn is_unprompted(&self) -> bool {
        self.inspection.is_unprompted || self.refusals.contains(&Refusal::NeverPrompted)
    }

    /// The session for its record, which is empty if it is to start afresh, and the launch.
    pub fn restartable(&self) -> Option<(SessionId, &Launch)> {
        let fresh = || self.inspection.is_unprompted.then(SessionId::default);
        let session = self.resumable().map(|(session, _)| session.clone()).or_else(fresh);
        session.zip(self.inspection.launch.as_ref())
    }

    /// The session and the launch, if the agent has a conversation that can be brought back.
    pub fn resumable(&self) -> Option<(&SessionId, &Launch)> {
        self.session().zip(self.inspection.launch.as_ref()).filter(|_| !self.is_unprompted())
    }

    /// Whether it has a conversation, and no command is known that would bring it back as it is.
    pub fn is_unrepeatable(&self) -> bool {
        let says_so = self.refusals.iter().any(|why| matches!(why, Refusal::NotResumable(_)));
        self.inspection.launch.is_none() && says_so && !self.is_unprompted()
    }
}

/// A shell that is in front of its terminal.
#[derive(Debug, Clone, Copy)]
pub struct ShellFacts {
    /// The terminal is set up as this shell has it while it reads a command.
    pub may_be_editing: bool,
    /// A child shares the shell's group, as those of its start-up files do.
    pub has_child_in_front: bool,
}

/// When a terminal was last read and written, in seconds on the wall clock. `None` means "could not
/// tell".
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TerminalTimes {
    pub input: Option<i64>,
    pub output: Option<i64>,
    pub now: i64,
}

/// The origin of a stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopCause {
    Automatic,
    /// A guest's answer to a choice in a menu. It outranks nothing, but rests on no idle clock.
    Chosen,
    /// The person, who outranks being on screen, pins and rules.
    Manual,
    /// The person, who has been told what work it ends.
    Forced,
    /// herdr restarted it bare, and it is to come back as the record has it.
    Relaunch,
}
