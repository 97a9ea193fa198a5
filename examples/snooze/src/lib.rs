//! A menu row that keeps agents awake for a while. Each deadline is stored under its agent's key,
//! so it follows the agent and outlives the daemon.

use std::time::Duration;

use hibernate_sdk::extras::Rows;
use hibernate_sdk::host::{self, storage};
use hibernate_sdk::{Instant, Item, Pane, Rule, Span, Target, Verdict, export, settings};

#[settings]
struct Snooze {
    /// How long the row keeps an agent awake.
    #[setting(default = "2h")]
    snooze: Span,
}

/// What is left of the snooze that is stored under `key`.
fn remaining(key: &str) -> Option<Duration> {
    let until = Duration::from_millis(u64::from_le_bytes(storage::get(key)?.try_into().ok()?));
    until.checked_sub(Duration::from_millis(host::unix_time())).filter(|left| !left.is_zero())
}

/// Moves a deadline that version 0.2 stored under the pane's id.
fn migrate(pane: &Pane) {
    if storage::get(&pane.id()).is_some_and(|until| storage::set(&pane.key(), &until).is_ok()) {
        storage::delete(&pane.id());
    }
}

impl Rule for Snooze {
    fn judge(&mut self, pane: &Pane) -> Verdict {
        migrate(pane);
        let Some(left) = remaining(&pane.key()) else { return Verdict::NoOpinion };
        host::call_at(Instant::now() + left);
        Verdict::KeepAwake(format!("for another {}", Span(left)))
    }
}

impl Rows for Snooze {
    fn offer(&mut self, target: &Target) -> Vec<Item> {
        let item = Item::new("start", format!("Keep awake for {}", self.snooze));
        vec![item.enabled(!Pane::within(target).is_empty())]
    }

    fn chosen(&mut self, _: &str, target: &Target) -> Option<String> {
        for key in storage::keys().iter().filter(|key| remaining(key).is_none()) {
            storage::delete(key);
        }
        let until = host::unix_time().saturating_add(self.snooze.0.as_millis() as u64);
        let keep = |pane: &Pane| storage::set(&pane.key(), &until.to_le_bytes());
        Some(match Pane::within(target).iter().try_for_each(keep) {
            Ok(()) => format!("Kept awake for {}", self.snooze),
            Err(error) => format!("Not kept awake: {}", error.reason()),
        })
    }
}

export!(rule Snooze: Rows);

#[cfg(test)]
mod tests {
    use hibernate_sdk::fake::{self, Agent};

    use super::*;

    #[test]
    fn a_snooze_follows_its_agent_until_it_is_over() {
        let mut rule: Snooze = fake::configure("").unwrap();
        let [pane, other] = [(); 2].map(|()| fake::add(Agent::default()));
        rule.chosen("start", &Target::Tab(pane.tab()));
        fake::agent(&pane, |agent| agent.workspace = "w2".into());
        assert_eq!(rule.judge(&pane), Verdict::KeepAwake("for another 2h".into()));
        assert_eq!(rule.judge(&other), Verdict::NoOpinion);

        fake::world(|world| world.now = world.timer.unwrap());
        assert_eq!(host::local_time().hour, 14);
        assert_eq!(rule.judge(&pane), Verdict::NoOpinion);
    }

    #[test]
    fn a_deadline_under_a_panes_id_still_holds() {
        let pane = fake::add(Agent::default());
        storage::set(&pane.id(), &(host::unix_time() + 1000).to_le_bytes()).unwrap();
        assert_ne!(fake::configure::<Snooze>("").unwrap().judge(&pane), Verdict::NoOpinion);
        assert_eq!(storage::keys(), [pane.key()]);
    }
}
