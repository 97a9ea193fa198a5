//! The policy that herdr-hibernate ships with. It has no more rights than any other guest.
//!
//! Menus, badges and waking are the SDK's standard ones. This crate decides who sleeps, and when:
//! each agent gets a [`window`], and a [`shortage`] of room cuts some windows short.

mod prewake;
mod settings;
mod shortage;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeSet;

use hibernate_sdk::standard::Waking;
use hibernate_sdk::{Instant, Pane, Plan, Policy, SettingsError, Target, host};
use serde::Deserialize;

use crate::prewake::Prewake;
use crate::settings::Settings;
use crate::shortage::Shortage;
use crate::window::Candidate;

/// It is read from `[policy.settings]`. A policy of your own can hold one, and pass calls on to it.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Hibernate {
    settings: Settings,
    #[serde(skip)]
    shortage: Shortage,
    #[serde(skip)]
    prewake: Prewake,
    /// The panes that a dry run has logged as due.
    #[serde(skip)]
    reported: BTreeSet<String>,
}

impl Policy for Hibernate {
    fn changed(&mut self, panes: &[Pane]) {
        self.prewake.put_back(panes, self.settings.prewake_for.0);
        let mut candidates = Vec::new();
        for pane in panes {
            if pane.may_stop() {
                match Candidate::of(pane, &self.settings) {
                    Ok(candidate) => candidates.push(candidate),
                    Err(reason) => Plan::Stay(reason).carry_out(pane),
                }
            }
        }
        self.shortage.make_room(panes, &mut candidates, &self.settings);
        if self.settings.dry_run {
            return self.pretend(&candidates);
        }
        for Candidate { pane, due, reason, .. } in candidates {
            Plan::StopAt(due, reason).carry_out(pane);
        }
    }

    fn waking(&self) -> Waking {
        let Settings { settle, pinned_at_once, .. } = self.settings;
        Waking { settle: settle.0, pinned_at_once, ..Waking::default() }
    }

    fn hovered(&mut self, target: Option<&Target>) {
        if let (true, false, Some(target)) = (self.settings.prewake, self.settings.dry_run, target)
        {
            self.prewake.start(target);
        }
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.settings.validate()
    }
}

impl Hibernate {
    fn pretend(&mut self, candidates: &[Candidate]) {
        let now = Instant::now();
        let reported = std::mem::take(&mut self.reported);
        for Candidate { pane, due, reason, .. } in candidates {
            if *due > now {
                host::call_at(*due);
                let left = hibernate_sdk::Span(due.since(now));
                pane.set_plan(None, &format!("dry run: it would sleep in {left}, as {reason}"));
                continue;
            }
            pane.set_plan(None, &format!("dry run: it would sleep now, as {reason}"));
            if !reported.contains(&pane.id()) {
                host::log(format_args!("dry run: {} would sleep now, as {reason}", pane.id()));
            }
            self.reported.insert(pane.id());
        }
    }
}
