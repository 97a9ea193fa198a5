//! The input and the output of a lifecycle's step.

use std::task::Poll;

use hibernate_process::ProcessId;
use hibernate_protocol::Moment;
use jiff::Timestamp;

use crate::config::Host;
use crate::facts::{AgentFacts, Foreground};
use crate::record::{Place, SleeperReport};
use crate::snapshot::Missing;

/// The world as it concerns one record, at one moment.
pub struct Facts<'a> {
    pub now: Moment,
    pub clock: Timestamp,
    pub host: &'a Host,
    pub saves_screens: bool,
    /// The agent was inspected for this very step.
    pub is_fresh: bool,
    pub pane: Result<PaneFacts<'a>, Missing>,
    /// Whether `Phase::process` is alive.
    pub is_alive: bool,
    /// The members of a stopping agent's tree that are alive.
    pub survivors: Vec<ProcessId>,
    pub report: Option<SleeperReport>,
    /// The report's writer is still running as one of ours, so the report may yet change.
    pub is_reporter_alive: bool,
    /// The report's writer is a relay that serves another record by now.
    pub has_reporter_moved_on: bool,
    pub transcript_copy: Poll<Result<(), String>>,
    /// The conversation is running under another record.
    pub is_superseded: bool,
}

impl Facts<'_> {
    /// An agent's last words, if the config lets them be kept.
    pub fn keepable(&self, last_words: &str) -> String {
        if self.saves_screens { last_words.to_owned() } else { String::new() }
    }
}

/// The process of ours that holds the record's pane, and its state. `leader` heads an agent's job.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Holder<'a> {
    None,
    Handover,
    Asleep,
    /// Asleep after a failed resume. `attempt` tells one failure from the next.
    Failed {
        error: &'a str,
        attempt: u32,
    },
    Starting {
        leader: ProcessId,
    },
    Relaying {
        leader: ProcessId,
    },
    /// A relay that has signalled its agent, and holds the input.
    Exiting {
        leader: ProcessId,
    },
    /// A relay that is alive, and is not connected or not in front.
    Silent {
        leader: ProcessId,
    },
    /// A relay that was killed, which takes its agent with it.
    Killed {
        leader: ProcessId,
    },
    /// A relay whose agent ended by itself.
    Quit,
}

pub struct PaneFacts<'a> {
    pub place: Place,
    /// A sleeper here is the record's own.
    pub foreground: &'a Foreground,
    pub agent: Option<AgentFacts<'a>>,
    pub holder: Holder<'a>,
    /// The sleeper was started by an earlier release.
    pub is_sleeper_outdated: bool,
    /// herdr has the record's session for the pane.
    pub has_session: bool,
    pub herdr_resume: HerdrResume,
    /// The end of the screen, if the record's agent has exited soon after a wake.
    pub last_words: String,
}

impl PaneFacts<'_> {
    pub fn agent_led_by(&self, leader: ProcessId) -> Option<&AgentFacts<'_>> {
        self.agent.as_ref().filter(|agent| agent.inspection.leader == leader)
    }
}

/// Whether herdr starts the agent in a restored pane by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HerdrResume {
    No,
    /// herdr means to resume the agent. Newer releases first wait for a client, however long that
    /// takes.
    Pending,
    /// herdr has typed the command, which may have failed.
    Typed,
}

/// One thing for the caller to do before it steps again, with fresh facts.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Sync the record to disk, and call `Lifecycle::saved`.
    Save,
    /// Delete the record. If that fails, call `Lifecycle::saved` with the error.
    Remove,
    /// Have the agent's input held and the agent signalled, and call `Lifecycle::signalled`.
    Stop {
        leader: ProcessId,
        agent: ProcessId,
        scripts: Vec<ProcessId>,
    },
    /// Have a handover put a new sleeper in the place of this one.
    ReplaceSleeper(ProcessId),
    Terminate(Vec<ProcessId>),
    Kill(Vec<ProcessId>),
    /// Dismiss any sleeper that the record has elsewhere, or else type the sleeper's line into the
    /// shell. Then call `Lifecycle::typed`.
    StartSleeper(LineCheck),
    SendWake,
    /// Write to the agent, as if at its keyboard.
    Write(String),
    PressEnter,
}

impl Effect {
    /// A name for diagnostics, which must not hold the input that some effects carry.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Save => "save",
            Self::Remove => "remove",
            Self::Stop { .. } => "stop",
            Self::ReplaceSleeper(_) => "replace sleeper",
            Self::Terminate(_) => "terminate",
            Self::Kill(_) => "kill",
            Self::StartSleeper(_) => "start sleeper",
            Self::SendWake => "send wake",
            Self::Write(_) => "write",
            Self::PressEnter => "press Enter",
        }
    }
}

/// The check before the sleeper's line is typed, as no API says what is on a shell's line.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum LineCheck {
    /// Nothing: the agent exited just now, so whatever is on the line was meant for it.
    None,
    /// A check that the person has typed nothing there.
    #[default]
    Verify,
    /// A comparison with the screen from before the line was probed, to see if any text went.
    Erased(String),
}

/// The result of `Effect::StartSleeper`.
#[derive(Debug, Clone, PartialEq)]
pub enum Typing {
    Done,
    /// The shell shows no prompt yet, or herdr did not answer.
    NotYet,
    /// The screen read so, and a probe has been sent to take the place of the command line.
    Erased(String),
    /// The shell is waiting for the person's answer.
    Question,
    /// The shell's line holds text.
    InUse,
}
