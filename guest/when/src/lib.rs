//! The rule behind `herdr-hibernate rule when`. It has no more rights than any other guest.

mod check;
mod expression;
#[cfg(test)]
mod tests;
mod variables;

use hibernate_sdk::extras::{BadgeWord, Facts, WakeUp};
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
    /// Whether a sleeper is woken when it comes to hold, and stays awake while it does.
    #[setting(default = false)]
    wake: bool,
    /// A word for the badge of such an agent.
    badge: Option<String>,
    /// What `status` says of an agent that stays awake. By default, the expression.
    reason: Option<String>,
}

impl Rule for When {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        if !self.keeps_awake() && self.idle.is_none() {
            return Verdict::NoOpinion;
        }
        match (self.expression.holds(pane), self.idle) {
            // It may have been meant to protect this very agent.
            (Err(why), _) => Verdict::KeepAwake(format!("its expression failed: {why}")),
            (Ok(false), _) => Verdict::NoOpinion,
            (Ok(true), Some(Span(window))) => Verdict::IdleWindow(window),
            (Ok(true), None) => Verdict::KeepAwake(self.reason()),
        }
    }

    fn validate(&self) -> Result<(), SettingsError> {
        let mistake = match (self.keeps_awake(), self.idle, &self.badge) {
            (true, Some(_), _) => "an agent that is kept awake has no `idle` time",
            (false, None, None) => {
                "write `keep_awake = true`, a time such as `idle = \"5m\"`, `wake = true` or a `badge`"
            }
            _ => return Ok(()),
        };
        Err(SettingsError::new("idle", mistake))
    }
}

impl When {
    fn keeps_awake(&self) -> bool {
        self.keep_awake || self.wake
    }

    fn reason(&self) -> String {
        self.reason.as_ref().unwrap_or(&self.expression.text).clone()
    }
}

impl BadgeWord for When {
    fn word(&mut self, pane: &Pane) -> Option<String> {
        self.badge.clone().filter(|_| self.expression.holds(pane) == Ok(true))
    }
}

impl WakeUp for When {
    fn wanted(&mut self, pane: &Pane) -> Option<String> {
        (self.wake && self.expression.holds(pane) == Ok(true)).then(|| self.reason())
    }
}

impl Facts for When {
    fn about(&mut self, pane: &Pane) -> Vec<(String, String)> {
        self.expression.variables(pane)
    }
}

export!(rule When: BadgeWord, WakeUp, Facts);
