//! What goes into the lifecycle, and what comes out.

use std::time::Duration;

use hibernate_agents::{InputScreen, Launch, Raw};
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal, SessionId};
use jiff::Timestamp;

use crate::link::SleeperState;
use crate::record::{Note, Place};

/// The world as it concerns one record, at one moment.
#[derive(Debug, Clone)]
pub struct Facts {
    pub now: Moment,
    /// The wall clock. It may jump, so it only dates things.
    pub clock: Timestamp,
    pub timeouts: Timeouts,
    pub pane: Whereabouts,
    /// Whether `Phase::process` is alive.
    pub alive: bool,
    /// The members of a stopping agent's tree that are alive.
    pub survivors: Vec<ProcessId>,
    pub note: Option<Note>,
    /// The note's writer is still a sleeper, so the note may yet change.
    pub note_is_open: bool,
    /// Another record `Life::supersedes` this one.
    pub superseded: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// From SIGTERM to SIGKILL.
    pub exit: Duration,
    /// How long a wake waits for a free composer.
    pub start: Duration,
    pub keep_closed_tabs: Duration,
}

#[derive(Debug, Clone)]
pub enum Whereabouts {
    Here(Box<Sight>),
    /// The pane was closed, and its tab is still there.
    PaneClosed,
    TabClosed,
    /// herdr restarted, and no pane is proven to be this record's.
    Unproven,
}

#[derive(Debug, Clone)]
pub struct Sight {
    pub place: Place,
    pub front: Front,
    /// The state of the sleeper or relay in front, if it is connected.
    pub sleeper: Option<SleeperState>,
    pub herdr_resume: HerdrResume,
}

/// Whether herdr starts the agent in a restored pane by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HerdrResume {
    No,
    /// It means to. Newer herdrs first wait for a client, however long that takes.
    Pending,
    /// It has typed the command, which may have failed.
    Typed,
}

/// Who gets what is typed in the pane.
#[derive(Debug, Clone)]
pub enum Front {
    Shell,
    Sleeper,
    Agent(Box<Seen>),
    /// Another program, or it could not be told.
    Other,
}

/// An agent, inspected.
#[derive(Debug, Clone)]
pub struct Seen {
    pub leader: ProcessId,
    pub agent: ProcessId,
    pub tree: Vec<ProcessId>,
    pub session: Option<SessionId>,
    pub launch: Option<Launch>,
    pub transcript: Option<Raw>,
    pub screen: InputScreen,
    pub draft: Option<String>,
    /// False until its children have been watched for long enough to call them idle.
    pub settled: bool,
    /// Every reason not to stop it.
    pub refusals: Vec<Refusal>,
}

impl Seen {
    /// The first reason that stands against `order`.
    pub fn refuses(&self, order: Order) -> Option<&Refusal> {
        self.refusals.iter().find(|why| order == Order::Automatic || !why.yields_to_the_person())
    }

    /// It has a conversation, but no command is known that would bring it back as it is.
    pub fn is_unrepeatable(&self) -> bool {
        let unrepeatable = |why: &Refusal| matches!(why, Refusal::NotResumable(_));
        self.launch.is_none()
            && self.refusals.iter().any(unrepeatable)
            && !self.refusals.contains(&Refusal::NeverPrompted)
    }

    /// What a record needs, if the agent has a conversation that can be brought back.
    pub fn resumable(&self) -> Option<(&SessionId, &Launch)> {
        let prompted = !self.refusals.contains(&Refusal::NeverPrompted);
        self.session.as_ref().zip(self.launch.as_ref()).filter(|_| prompted)
    }
}

/// Who wants an agent stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Automatic,
    /// The person, who outranks being on screen, pins and rules.
    Manual,
    /// herdr restarted it bare, and it is to come back as the record has it.
    Relaunch,
}

/// One thing for the caller to do before it steps again, with fresh facts.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Sync the record to disk, and call `Life::saved`.
    Save,
    /// Delete the record, which ends its life. If that fails, call `Life::saved` with the error.
    Remove,
    /// Have the agent's relay or a handover hold its input and signal it. Then call `Life::signalled`.
    Stop {
        leader: ProcessId,
        agent: ProcessId,
    },
    Terminate(Vec<ProcessId>),
    Kill(Vec<ProcessId>),
    /// Dismiss any sleeper that the record has elsewhere, or else type the sleeper's line into the
    /// shell. Then call `Life::typed`. When `wary`, the person may be typing there.
    StartSleeper {
        wary: bool,
    },
    /// Tell the sleeper to start the agent.
    Rouse,
    /// Write to the agent, as if at its keyboard.
    Write(String),
    /// Press Enter.
    Submit,
}

/// What came of `Effect::StartSleeper`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    Done,
    /// The shell shows no prompt yet, or herdr did not answer.
    NotYet,
    /// The shell is waiting for the person's answer.
    Asking,
    /// There is text on the shell's line.
    InUse,
}
