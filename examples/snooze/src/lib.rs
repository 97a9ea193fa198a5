//! The standard policy with one more menu item, which keeps agents awake for a while. The deadline
//! is kept in storage, so it outlives the daemon.

use std::time::Duration;

use hibernate_sdk::host::{self, storage};
use hibernate_sdk::{Instant, Item, Pane, Plan, Policy, Span, Target, export, settings, standard};

#[settings]
struct Snooze {
    /// How long an agent may sit unused.
    #[setting(default = "30m")]
    idle: Span,
    /// How long the menu item keeps it awake.
    #[setting(default = "2h")]
    snooze: Span,
}

/// What is left of a pane's snooze.
fn remaining(id: &str) -> Option<Duration> {
    let until = Duration::from_millis(u64::from_le_bytes(storage::get(id)?.try_into().ok()?));
    until.checked_sub(Duration::from_millis(host::unix_time())).filter(|left| !left.is_zero())
}

impl Policy for Snooze {
    fn menu(&mut self, target: &Target) -> Vec<Item> {
        let mut items = standard::menu(target);
        let item = Item::new("snooze", format!("Keep awake for {}", self.snooze));
        items.push(item.enabled(!Pane::within(target).is_empty()));
        items
    }

    fn chosen(&mut self, item: &str, target: &Target) {
        if item != "snooze" {
            return standard::choose(item, target);
        }
        storage::keys()
            .iter()
            .filter(|id| remaining(id).is_none())
            .for_each(|id| storage::delete(id));
        let until =
            host::unix_time().saturating_add(self.snooze.0.as_millis() as u64).to_le_bytes();
        match Pane::within(target).iter().try_for_each(|pane| storage::set(&pane.id(), &until)) {
            Ok(()) => host::notify(format_args!("Kept awake for {}", self.snooze)),
            Err(error) => host::notify(format_args!("Not kept awake: {}", error.reason())),
        }
    }

    fn plan(&mut self, pane: &Pane) -> Plan {
        let Some(left) = remaining(&pane.id()) else {
            return Plan::after(pane, pane.advised_window().unwrap_or(self.idle.0));
        };
        host::call_at(Instant::now() + left);
        Plan::Stay(format!("you keep it awake for another {}", Span(left)))
    }
}

export!(policy Snooze);

#[cfg(test)]
mod tests {
    use hibernate_sdk::State;
    use hibernate_sdk::fake::{self, Agent, Run};

    use super::*;

    #[test]
    fn the_new_item_holds_off_sleep_for_its_time() {
        let pane = fake::add(Agent::default());
        let mut run = Run::new(fake::configure::<Snooze>("").unwrap()).unwrap();
        let tab = Target::Tab(pane.tab());
        let menu = run.menu(&tab);
        assert_eq!([&menu[0].title, &menu[4].title], ["Hibernate tab", "Keep awake for 2h"]);

        run.choose("snooze", &tab);
        run.wait(Span::minutes(119).0);
        assert_eq!(pane.state(), State::Awake);
        run.wait(Span::minutes(1).0);
        assert_eq!(pane.state(), State::Asleep);
    }
}
