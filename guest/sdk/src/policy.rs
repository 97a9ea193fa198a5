use std::collections::BTreeMap;
use std::time::Duration;

use crate::standard::{self, Waker, Waking};
use crate::{Instant, Pane, SettingsError, Size, Span, State, Target, host, sys};

/// Decides when agents sleep and wake. Override only what you want to change: every method
/// defaults to the [`standard`] behaviour.
#[expect(unused_variables)]
pub trait Policy: 'static {
    /// What to do with a pane that the host would let you stop. By default, stop it once it has
    /// been unused for 30 minutes, or for as long as a rule advises.
    fn plan(&mut self, pane: &Pane) -> Plan {
        Plan::after(pane, pane.advised_window().unwrap_or(Span::minutes(30).0))
    }

    /// Something may have changed, or a timer is due. Override this in place of `plan` to weigh
    /// panes against each other.
    fn changed(&mut self, panes: &[Pane]) {
        for pane in panes.iter().filter(|pane| pane.may_stop()) {
            self.plan(pane).carry_out(pane);
        }
    }

    /// The text that replaces a pane's label in the sidebar.
    fn badge(&mut self, pane: &Pane) -> Option<String> {
        standard::badge(pane)
    }

    /// The sidebar token of a workspace with sleepers.
    fn workspace_badge(&mut self, workspace: &str, freed: Size) -> Option<String> {
        Some(format!("💤 {freed} freed"))
    }

    /// The items for a menu that is opening.
    fn menu(&mut self, target: &Target) -> Vec<Item> {
        standard::menu(target)
    }

    /// The person chose an item.
    fn chosen(&mut self, item: &str, target: &Target) {
        standard::choose(item, target);
    }

    /// How sleepers wake when they come into view, and after a restart of herdr.
    fn waking(&self) -> Waking {
        Waking::default()
    }

    /// Another tab came into view, and `waking` has been applied.
    fn focused(&mut self) {}

    /// These panes hold sleepers again after a restart of herdr, and `waking` has been applied.
    fn restored(&mut self, panes: &[Pane]) {}

    /// The pointer came to rest on a target, or left it.
    fn hovered(&mut self, target: Option<&Target>) {}

    /// Checks what the types of the settings cannot.
    fn validate(&self) -> Result<(), SettingsError> {
        Ok(())
    }
}

/// What a policy means to do with an awake agent. `status` shows the reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Plan {
    Stay(String),
    StopAt(Instant, String),
}

impl Plan {
    /// Stop it once it has been idle, quiet and unseen for `window`.
    pub fn after(pane: &Pane, window: Duration) -> Self {
        match pane.unused_since() {
            Some(since) => Self::StopAt(since + window, format!("its window is {}", Span(window))),
            None => Self::Stay("it is not idle".to_owned()),
        }
    }

    /// Shows the plan, and stops the agent if that is due, or else sets a timer for it.
    pub fn carry_out(&self, pane: &Pane) {
        match self {
            Self::Stay(reason) => pane.set_plan(None, reason),
            Self::StopAt(when, reason) if *when > Instant::now() => {
                pane.set_plan(Some(*when), reason);
                host::call_at(*when);
            }
            Self::StopAt(when, reason) => match pane.stop(reason) {
                Ok(()) => pane.set_plan(Some(*when), reason),
                Err(error) => pane.set_plan(None, &error.reason().to_string()),
            },
        }
    }
}

/// A row of a menu.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    /// Comes back in [`Policy::chosen`]. ASCII letters, digits, `-`, `_`, `.` and `:`.
    pub id: String,
    pub title: String,
    pub enabled: bool,
}

impl Item {
    pub fn new(id: impl Into<String>, title: impl Into<String>) -> Self {
        Self { id: id.into(), title: title.into(), enabled: true }
    }

    pub fn enabled(self, enabled: bool) -> Self {
        Self { enabled, ..self }
    }
}

/// A policy, with the state of its waking. Both the real host and the fake one call this.
pub(crate) struct Running {
    policy: Box<dyn Policy>,
    waker: Waker,
}

impl Running {
    pub fn new(policy: impl Policy) -> Result<Self, SettingsError> {
        policy.validate()?;
        Ok(Self { policy: Box::new(policy), waker: Waker::default() })
    }

    pub fn changed(&mut self) {
        let panes = Pane::all();
        self.waker.changed(&panes, self.policy.waking());
        self.policy.changed(&panes);
        let mut freed = BTreeMap::<String, u64>::new();
        for pane in &panes {
            if let Some(badge) = self.policy.badge(pane) {
                pane.set_badge(&badge);
            }
            if pane.state() == State::Asleep {
                *freed.entry(pane.workspace()).or_default() += pane.memory().0;
            }
        }
        for (workspace, bytes) in freed {
            if let Some(badge) = self.policy.workspace_badge(&workspace, Size(bytes)) {
                sys::badges::set_workspace(&workspace, &badge);
            }
        }
    }

    pub fn restored(&mut self, panes: &[Pane]) {
        self.waker.restored(panes, self.policy.waking());
        self.policy.restored(panes);
    }

    pub fn focused(&mut self) {
        self.waker.focused(self.policy.waking());
        self.policy.focused();
    }

    pub fn hovered(&mut self, target: Option<&Target>) {
        self.policy.hovered(target);
    }

    pub fn menu_opened(&mut self, target: &Target) {
        for Item { id, title, enabled } in self.policy.menu(target) {
            if let Err(error) = sys::menu::add(&id, &title, enabled) {
                host::log(format_args!("menu item {id} was left out: {}", error.reason()));
            }
        }
    }

    pub fn chosen(&mut self, item: &str, target: &Target) {
        self.policy.chosen(item, target);
    }
}
