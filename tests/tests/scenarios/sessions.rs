//! Several herdr sessions of one user.

use std::time::Duration;

use hibernate_protocol::status::Status;
use hibernate_tests::{MANUAL, State, TestEnv};

fn cap(scope: &str) -> String {
    format!("[policy.settings]\nmax_awake = 3\nscope = '{scope}'\ngrace = '1s'\npressure = false\n")
}

#[test]
fn a_cap_for_the_machine_counts_every_session_and_is_met_only_once() {
    let env = TestEnv::scripted(&cap("session"));
    let other = env.named_session("other");
    let panes = [&env, &env, &other, &other].map(|session| session.idle_agent("claude"));
    panes.iter().for_each(|pane| drop(pane.wait_until_stoppable()));
    let awake = || panes.iter().filter(|pane| pane.state() == Some(State::Awake)).count();
    env.assert_stays("all are awake", Duration::from_secs(2), || awake() == 4);
    assert!(
        env.hibernate(&["status"]).exits(0).ends_with("This session has 2 of at most 3 awake.\n")
    );

    // Both daemons read this at the same time, and each sees one agent too many.
    env.configure(&cap("machine"));
    env.wait_until("one to sleep", || awake() < 4);
    env.assert_stays("three are awake", Duration::from_secs(3), || awake() == 3);
    assert!(
        other.hibernate(&["status"]).exits(0).contains("All sessions have 3 of at most 3 awake.")
    );
}

#[test]
fn status_ends_with_totals_and_lists_every_session_running_or_not() {
    let env = TestEnv::scripted(MANUAL);
    let other = env.named_session("other");
    env.idle_agent("claude").wait_until_stoppable();
    other.sleeper("claude");
    let said = env.hibernate(&["status"]).exits(0);
    assert!(said.lines().last().unwrap().starts_with("1 awake, using "), "{said}");

    other.stop_herdr();
    assert!(env.hibernate(&["stats", "--session", "othr"]).exits(1).contains("no session othr"));
    let all: Vec<Status> = env.hibernate(&["status", "--all", "--json"]).parse();
    let states: Vec<_> = all.iter().map(|it| (it.session.as_str(), it.panes[0].state)).collect();
    assert_eq!(states, [("default", State::Awake), ("other", State::Asleep)]);
    let said = env.hibernate(&["status", "--all"]).exits(0);
    assert!(
        said.contains("Session other (not running)") && said.contains("All sessions: 1 awake"),
        "{said}"
    );
}
