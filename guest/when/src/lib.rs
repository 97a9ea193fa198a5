//! The rule behind `herdr-hibernate rule when`. It has no more rights than any other guest.

mod check;
mod expression;
#[cfg(test)]
mod tests;
mod variables;

use hibernate_sdk::{Pane, Rule, SettingsError, Span, Verdict, export, settings};

use crate::expression::Expression;

#[settings]
struct When {
    /// The condition. `herdr-hibernate rule when --help` lists its variables.
    #[setting(kind = "CEL expression")]
    expression: Expression,
    /// Whether an agent for which it holds stays awake.
    #[setting(default = false)]
    keep_awake: bool,
    /// Or else, how long such an agent may sit unused.
    idle: Option<Span>,
    /// What `status` says of an agent that stays awake. By default, the expression.
    reason: Option<String>,
}

impl Rule for When {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        match (self.expression.holds(pane), self.idle) {
            // It may have been meant to protect this very agent.
            (Err(why), _) => Verdict::KeepAwake(format!("its expression failed: {why}")),
            (Ok(false), _) => Verdict::NoOpinion,
            (Ok(true), Some(Span(window))) => Verdict::IdleWindow(window),
            (Ok(true), None) => {
                Verdict::KeepAwake(self.reason.as_ref().unwrap_or(&self.expression.text).clone())
            }
        }
    }

    fn validate(&self) -> Result<(), SettingsError> {
        if self.keep_awake == self.idle.is_some() {
            let choice = "write either `keep_awake = true` or a time such as `idle = \"5m\"`";
            return Err(SettingsError::new("idle", choice));
        }
        Ok(())
    }
}

export!(rule When);
