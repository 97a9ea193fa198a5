//! Every reason for which the host will not stop an agent.

use serde::{Deserialize, Serialize};

use crate::AgentKind;

const SEE_EXPLAIN: &str = " (see `explain`)";

/// Why an agent stays awake. The text says it in plain words, with the remedy where there is one.
///
/// Guests read the text, so it never holds an argument, a variable's value or screen text.
/// A second line in a cause is shown only by `explain`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    #[error("it is on screen")]
    OnScreen,
    #[error("it has just had input, so another client may be showing it")]
    InUse,
    #[error("it is pinned")]
    Pinned,
    #[error("automatic hibernation is paused; `herdr-hibernate unpause` resumes it")]
    Paused,
    #[error("automatic hibernation is off: {}", brief(.0))]
    Off(String),
    #[error("rule {rule} keeps it awake: {reason}")]
    KeptByRule { rule: String, reason: String },
    #[error("automatic hibernation is paused, as {0} is not working; see `herdr-hibernate log`")]
    BrokenGuest(String),

    #[error("it is about to compact its conversation, while that is still cheap")]
    Compacting,
    #[error("it is working")]
    Working,
    #[error("it is blocked, waiting for an answer")]
    Blocked,
    #[error("its state is unknown: {0}")]
    Unknown(String),
    #[error("it is suspended; `fg` in its pane lets it hibernate again")]
    Suspended,
    #[error("it has no conversation yet, and a fresh start might lose what was set or typed")]
    NeverPrompted,
    #[error("herdr does not know its session; run `herdr integration install {0}` and restart it")]
    NoIntegration(String),
    #[error("its session is not known for certain: {}", brief(.0))]
    UncertainSession(String),
    #[error("there is no profile that says how to resume {0}")]
    NoProfile(AgentKind),
    #[error("it could not be brought back as it is: {}", brief(.0))]
    NotResumable(String),
    #[error("it has work in the background: {}", brief(.0))]
    BackgroundWork(String),
    #[error("it has a timer pending: {}", brief(.0))]
    Timer(String),
    #[error("typed text would be lost: {0}")]
    Draft(String),
    #[error("its state cannot be saved: {0}")]
    CannotSave(String),
}

fn brief(cause: &str) -> String {
    cause.split_once('\n').map_or(cause.to_owned(), |(first, _)| format!("{first}{SEE_EXPLAIN}"))
}

impl Refusal {
    /// The text, with the line that is otherwise left out.
    pub fn in_full(&self) -> String {
        let (Self::Off(cause)
        | Self::UncertainSession(cause)
        | Self::NotResumable(cause)
        | Self::BackgroundWork(cause)
        | Self::Timer(cause)) = self
        else {
            return self.to_string();
        };
        let rest = cause.split_once('\n').map_or("", |(_, rest)| rest);
        self.to_string().replace(SEE_EXPLAIN, &format!("; {rest}"))
    }

    /// Whether the person's own request outranks this. All other reasons protect their work.
    pub fn yields_to_the_person(&self) -> bool {
        use Refusal::{BrokenGuest, Compacting, InUse, KeptByRule, Off, OnScreen, Paused, Pinned};
        matches!(
            self,
            OnScreen
                | InUse
                | Pinned
                | Paused
                | Off(_)
                | KeptByRule { .. }
                | BrokenGuest(_)
                | Compacting
        )
    }

    /// Whether the person may give this up. The conversation still comes back, and no wider.
    pub fn yields_to_force(&self) -> bool {
        use Refusal::{BackgroundWork, Draft, Timer, Working};
        self.yields_to_the_person()
            || matches!(self, Working | BackgroundWork(_) | Timer(_) | Draft(_))
    }

    /// A stable name, for scripts and guests.
    pub fn code(&self) -> &'static str {
        match self {
            Self::OnScreen => "on-screen",
            Self::InUse => "in-use",
            Self::Pinned => "pinned",
            Self::Paused => "paused",
            Self::Off(_) => "off",
            Self::KeptByRule { .. } => "kept-by-rule",
            Self::BrokenGuest(_) => "broken-guest",
            Self::Compacting => "compacting",
            Self::Working => "working",
            Self::Blocked => "blocked",
            Self::Unknown(_) => "unknown",
            Self::Suspended => "suspended",
            Self::NeverPrompted => "never-prompted",
            Self::NoIntegration(_) => "no-integration",
            Self::UncertainSession(_) => "uncertain-session",
            Self::NoProfile(_) => "no-profile",
            Self::NotResumable(_) => "not-resumable",
            Self::BackgroundWork(_) => "background-work",
            Self::Timer(_) => "timer",
            Self::Draft(_) => "draft",
            Self::CannotSave(_) => "cannot-save",
        }
    }
}
