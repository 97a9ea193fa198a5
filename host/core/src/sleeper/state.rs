//! A sleeper's states, and how each looks on disk and to the daemon.

use hibernate_process::ProcessId;
use hibernate_protocol::Moment;

use super::asleep::Asleep;
use super::gate::Gate;
use super::io::Notice;
use super::output::Output;
use super::passage::Passage;
use crate::link::{SleeperState, Typed};
use crate::record::Stage;

/// Why the sleeper's process ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// It is to become the agent.
    Exec,
    /// The person pressed Ctrl-C.
    Left,
    Dismissed,
    /// The agent ended by itself.
    Quit(Exit),
}

/// How the agent's job ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
    /// It lost its terminal, as the relay's monitor was killed. Nobody meant to end it.
    Lost,
}

impl Exit {
    /// The status that a shell gives it.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::Lost => 1,
        }
    }
}

pub enum State {
    Asleep(Asleep),
    Starting {
        leader: ProcessId,
        gate: Box<Gate>,
    },
    Relaying {
        leader: ProcessId,
        passage: Passage,
    },
    /// The agent has been signalled. `is_wanted`: it is to be started again at once.
    Exiting {
        leader: ProcessId,
        typed: Typed,
        output: Box<Output>,
        give_up_at: Moment,
        is_wanted: bool,
    },
    Ended(Ending),
}

impl State {
    pub fn leader(&self) -> Option<ProcessId> {
        match *self {
            Self::Starting { leader, .. }
            | Self::Relaying { leader, .. }
            | Self::Exiting { leader, .. } => Some(leader),
            Self::Asleep(_) | Self::Ended(_) => None,
        }
    }

    pub fn stage(&self) -> Stage {
        match self {
            Self::Ended(Ending::Exec) => Stage::Launched,
            Self::Ended(Ending::Left) => Stage::Left,
            Self::Ended(Ending::Quit(_)) => Stage::Quit,
            _ => self.leader().map_or(Stage::Holding, |leader| Stage::Relaying { leader }),
        }
    }

    /// What the daemon is told, until the sleeper has ended. `failures` counts its failed resumes.
    pub fn summary(&self, failures: u32) -> Option<SleeperState> {
        Some(match self {
            Self::Asleep(Asleep { notice: Notice::Failed(error), .. }) if failures > 0 => {
                SleeperState::Failed { error: error.clone(), attempt: failures }
            }
            Self::Asleep(_) => SleeperState::Asleep,
            Self::Starting { leader, gate } => SleeperState::Starting {
                leader: *leader,
                reason: gate.delivery.reason().to_owned(),
            },
            Self::Relaying { leader, .. } => SleeperState::Relaying { leader: *leader },
            Self::Exiting { leader, .. } => SleeperState::Exiting { leader: *leader },
            Self::Ended(_) => return None,
        })
    }

    pub fn typed(&self) -> Typed {
        match self {
            Self::Relaying { passage, .. } => passage.typed,
            Self::Exiting { typed, .. } => *typed,
            Self::Asleep(_) | Self::Starting { .. } | Self::Ended(_) => Typed::default(),
        }
    }

    /// Whether the terminal brackets pastes only because the sleeper has asked it to.
    pub fn forces_brackets(&self) -> bool {
        match self {
            Self::Starting { gate, .. } => !gate.output.takes_pastes(),
            Self::Exiting { output, .. } => !output.takes_pastes(),
            Self::Asleep(_) | Self::Relaying { .. } | Self::Ended(_) => false,
        }
    }
}
