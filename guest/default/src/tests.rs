mod menus;
mod shortage;
mod waking;
mod windows;

use std::time::Duration;

use hibernate_sdk::fake::{self, Agent, Run};
use hibernate_sdk::{Pane, Size, State, Usage};

use crate::Hibernate;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

fn run(settings: &str) -> Run {
    Run::new(fake::configure::<Hibernate>(settings).unwrap()).unwrap()
}

fn idle() -> Pane {
    fake::add(Agent::default())
}

fn sleeper() -> Pane {
    fake::add(Agent { state: State::Asleep, ..Agent::default() })
}

fn megabytes(size: u64) -> Size {
    Size(size * 1_000_000)
}

/// A letter for each pane: `A`wake, `z` for asleep, `w`aking, or `?`.
fn states() -> String {
    let letter = |pane: &Pane| match pane.state() {
        State::Awake => 'A',
        State::Asleep => 'z',
        State::Waking => 'w',
        _ => '?',
    };
    Pane::all().iter().map(letter).collect()
}

fn reason(pane: &Pane) -> String {
    fake::agent(pane, |agent| agent.plan.clone()).expect("it has a plan").1
}
