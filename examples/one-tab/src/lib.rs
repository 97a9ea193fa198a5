//! Runs only the tab in view: an agent sleeps as soon as it is idle and its tab has been left.
//!
//! ```toml
//! [policy.settings]
//! grace = "5s"    # time to glance at another tab and come back
//! ```

use std::time::Duration;

use hibernate_sdk::{Pane, Plan, Policy, Span, export};

#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OneTab {
    grace: Span,
}

impl Default for OneTab {
    fn default() -> Self {
        Self { grace: Span(Duration::from_secs(5)) }
    }
}

impl Policy for OneTab {
    fn plan(&mut self, pane: &Pane) -> Plan {
        match pane.unused_since() {
            Some(since) => Plan::StopAt(since + self.grace.0, "its tab is not in view".to_owned()),
            None => Plan::Stay("it is not idle".to_owned()),
        }
    }
}

export!(policy OneTab);

#[cfg(test)]
mod tests {
    use hibernate_sdk::State::{Asleep, Awake};
    use hibernate_sdk::fake::{self, Agent, Run};

    use super::*;

    #[test]
    fn only_the_tab_in_view_runs() {
        let panes = [(); 3].map(|()| fake::add(Agent::default()));
        let mut run = Run::new(OneTab::default()).unwrap();
        for (visited, states) in [(0, [Awake, Asleep, Asleep]), (2, [Asleep, Asleep, Awake])] {
            run.focus(&panes[visited].tab());
            run.wait(Duration::from_secs(5));
            assert_eq!(panes.each_ref().map(Pane::state), states);
        }
    }
}
