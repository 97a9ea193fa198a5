//! A sleeper's states, and how each looks on disk and to the daemon.

use hibernate_process::ProcessId;
use hibernate_protocol::Moment;
use hibernate_terminal::Output;
use hibernate_terminal::modes::{EXACT_KEYS_OFF, EXACT_KEYS_ON, PASTE_OFF, PASTE_ON};

use super::asleep::Asleep;
use super::gate::Gate;
use super::io::Notice;
use super::relayed_input::RelayedInput;
use crate::link::{SleeperState, Typed};
use crate::record::Stage;

/// Why the sleeper's process ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// The sleeper is to become the agent.
    Exec,
    /// The person pressed Ctrl-C.
    Left,
    Dismissed,
    /// The agent ended by itself.
    Quit(Exit),
}

/// The end of the agent's job.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
    /// The job lost its terminal, as the relay's monitor was killed. Nobody meant to end it.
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
        relayed: RelayedInput,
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

    /// The state for the daemon, until the sleeper has ended. `failures` counts its failed resumes.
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
            Self::Relaying { relayed, .. } => relayed.typed,
            Self::Exiting { typed, .. } => *typed,
            Self::Asleep(_) | Self::Starting { .. } | Self::Ended(_) => Typed::default(),
        }
    }

    /// The gate, whether it is closed or on guard.
    pub fn gate_mut(&mut self) -> Option<&mut Gate> {
        match self {
            Self::Starting { gate, .. } => Some(gate),
            Self::Relaying { relayed, .. } => relayed.guard.as_deref_mut(),
            Self::Asleep(_) | Self::Exiting { .. } | Self::Ended(_) => None,
        }
    }

    /// The agent's output, in the states in which the sleeper puts its own beside it.
    pub fn output(&self) -> Option<&Output> {
        match self {
            Self::Starting { gate, .. } => Some(&gate.output),
            Self::Exiting { output, .. } => Some(output),
            Self::Asleep(_) | Self::Relaying { .. } | Self::Ended(_) => None,
        }
    }

    /// The sequences that turn on, or off, the modes that holding input needs and the agent has not
    /// set. herdr brackets a prompt, and tells Shift+Enter from Enter, only while that is asked for.
    pub fn borrowed_modes(&self, is_on: bool) -> String {
        let Some(output) = self.output().filter(|output| output.can_interject()) else {
            return String::new();
        };
        let lacks_keys = matches!(self, Self::Starting { .. }) && !output.has_claimed_keyboard();
        let modes = [
            (lacks_keys, EXACT_KEYS_ON, EXACT_KEYS_OFF),
            (!output.takes_pastes(), PASTE_ON, PASTE_OFF),
        ];
        let borrowed = modes.into_iter().filter(|&(is_borrowed, ..)| is_borrowed);
        borrowed.map(|(_, on, off)| if is_on { on } else { off }).collect()
    }
}
