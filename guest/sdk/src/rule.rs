use std::time::Duration;

use crate::{Pane, SettingsError};

/// Advises on one pane at a time. A rule cannot stop or start anything.
pub trait Rule: 'static {
    /// Asked about each awake pane whenever something may have changed.
    fn judge(&mut self, pane: &Pane) -> Verdict;

    /// Checks what the types of the settings cannot.
    fn validate(&self) -> Result<(), SettingsError> {
        Ok(())
    }
}

/// A rule's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// Leave it to the policy.
    NoOpinion,
    /// Refuse every automatic stop. `status` shows the reason.
    KeepAwake(String),
    /// Have the policy wait this long in place of its own window.
    IdleWindow(Duration),
}

impl Verdict {
    /// `KeepAwake` if `condition` holds, and otherwise `NoOpinion`.
    pub fn keep_awake_if(condition: bool, reason: impl Into<String>) -> Self {
        if condition { Self::KeepAwake(reason.into()) } else { Self::NoOpinion }
    }
}
