//! Runs only the tab in view: an agent sleeps as soon as it is idle and its tab has been left.

use hibernate_sdk::{Pane, Plan, Policy, Span, export, settings};

#[settings]
struct OneTab {
    /// The time to glance at another tab and come back.
    #[setting(default = "5s")]
    grace: Span,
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
    use std::time::Duration;

    use hibernate_sdk::State::{Asleep, Awake};
    use hibernate_sdk::fake::{self, Agent, Run};

    use super::*;

    #[test]
    fn only_the_tab_in_view_runs() {
        let panes = [(); 3].map(|()| fake::add(Agent::default()));
        let mut run = Run::new(fake::configure::<OneTab>("").unwrap()).unwrap();
        for (visited, states) in [(0, [Awake, Asleep, Asleep]), (2, [Asleep, Asleep, Awake])] {
            run.focus(&panes[visited].tab());
            run.wait(Duration::from_secs(5));
            assert_eq!(panes.each_ref().map(Pane::state), states);
        }
    }
}
