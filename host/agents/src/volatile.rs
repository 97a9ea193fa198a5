//! The kinds of state that live only in an agent's process, and that a person may give up.

use hibernate_protocol::{AgentKind, Refusal};
use serde::Deserialize;

/// An entry of `waive` in `[agents.KIND]`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Volatile {
    EndHook,
    Listener,
    Peers,
    RemoteControl,
    Shell,
    Teammate,
    UsageLimit,
    WakeUp,
}

impl Volatile {
    pub fn refusal(self, agent: &AgentKind) -> Refusal {
        let (refusal, name, what): (fn(String) -> Refusal, _, _) = match self {
            Self::EndHook => (
                Refusal::BackgroundWork,
                "end-hook",
                "its shared daemon would run a SessionEnd hook",
            ),
            Self::Peers => {
                (Refusal::BackgroundWork, "peers", "it has lately had to do with another session")
            }
            Self::Listener => {
                (Refusal::BackgroundWork, "listener", "it listens for other programs")
            }
            Self::RemoteControl => {
                (Refusal::BackgroundWork, "remote-control", "Remote Control is on, and would end")
            }
            Self::Shell => (
                Refusal::BackgroundWork,
                "shell",
                "its shell tool has another directory or variables",
            ),
            Self::Teammate => (Refusal::BackgroundWork, "teammate", "a teammate would be lost"),
            Self::UsageLimit => {
                (Refusal::Timer, "usage-limit", "it waits for a usage limit to reset")
            }
            Self::WakeUp => {
                (Refusal::Timer, "wake-up", "a /loop or a wake-up, which it would sleep through")
            }
        };
        refusal(format!("{what}\nwaive = [\"{name}\"] under [agents.{agent}] would let it sleep"))
    }
}
