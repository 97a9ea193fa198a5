//! Agents that must not be stopped, and how `status` says why.

use std::time::Duration;

use hibernate_tests::{HASTY, MANUAL, Pane, State, TestEnv};

/// Turns the hasty policy on, and asserts that the agent outlives its window for this reason.
#[track_caller]
fn assert_kept(pane: &Pane, code: &str, words: &str) {
    let env = pane.env;
    pane.wait_for_reason(code);
    let agents = pane.shell().tree();
    env.configure(HASTY);
    let status = env.hibernate(&["status"]).exits(0);
    assert!(status.contains(&pane.id) && status.contains(words), "{status}");
    env.assert_stays("it runs", Duration::from_secs(4), || agents[1].is_alive());
    assert_eq!(env.count_of("stopping"), 0);
}

/// The same, where not even the person's own `sleep` may stop it.
#[track_caller]
fn assert_protected(pane: &Pane, code: &str, words: &str) {
    assert_kept(pane, code, words);
    let refusal = pane.env.hibernate(&["sleep", &pane.id]).exits(1);
    assert!(refusal.contains(&pane.id) && refusal.contains(words), "{refusal}");
}

#[test]
fn a_working_agent_stays_awake_until_it_is_done() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.submit("HOLD");
    assert_protected(&pane, "working", "it is working");
    env.model().release();
    pane.wait_for_state(State::Asleep);
}

#[test]
fn a_blocked_agent_stays_awake() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude --permission-mode default");
    pane.submit(r#"CALL Bash {"command":"touch x"}"#);
    assert_protected(&pane, "blocked", "waiting for an answer");
}

#[test]
fn an_agent_in_an_unknown_state_stays_awake() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("opencode");
    let session = pane.wait_until_stoppable().session_id;
    let report = hibernate_tests::json!({
        "source": "herdr:opencode", "agent": "opencode", "agent_session_id": session,
        "state": "unknown", "seq": u64::MAX / 2,
    });
    pane.call("pane.report_agent", report);
    assert_protected(&pane, "unknown", "its state is unknown");
}

#[test]
fn a_missing_integration_is_named_with_the_command_that_installs_it() {
    let env = TestEnv::scripted(MANUAL);
    std::fs::remove_dir_all(env.home().join(".config/opencode/plugins")).unwrap();
    let pane = env.idle_agent("STAND_IN_NO_INTEGRATION=1 opencode");
    assert_protected(&pane, "no-integration", "herdr integration install opencode");
}

#[test]
fn every_pane_of_the_tab_in_view_stays_awake() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.split().show();
    assert_kept(&pane, "on-screen", "on screen");
    env.look_away();
    pane.wait_for_state(State::Asleep);
}

#[test]
fn a_pinned_agent_stays_awake_until_it_is_unpinned() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.wait_until_stoppable();
    env.hibernate(&["pin", &pane.id]).exits(0);
    env.kill_daemon();
    assert_kept(&pane, "pinned", "pinned");
    env.hibernate(&["unpin", &pane.id]).exits(0);
    pane.wait_for_state(State::Asleep);
}

#[test]
fn every_agent_can_be_pinned_and_unpinned_at_once() {
    let env = TestEnv::scripted(MANUAL);
    let panes = [(); 2].map(|()| env.idle_agent("claude"));
    panes.iter().for_each(|pane| drop(pane.wait_until_stoppable()));
    for (command, pinned) in [("pin", true), ("unpin", false)] {
        env.hibernate(&[command, "--all"]).exits(0);
        assert_eq!(panes.each_ref().map(|pane| pane.status().unwrap().pinned), [pinned; 2]);
    }
}

#[test]
fn a_pause_holds_every_automatic_stop_but_no_manual_one() {
    let env = TestEnv::installed(MANUAL);
    let [pane, other] = [(); 2].map(|()| env.idle_agent("claude"));
    env.hibernate(&["pause"]).exits(0);
    env.kill_daemon();
    assert!(env.status().paused);
    assert_kept(&pane, "paused", "paused");
    other.sleep();
    env.hibernate(&["unpause"]).exits(0);
    pane.wait_for_state(State::Asleep);
}

fn suspended_stays_and_sleeps_after_fg(command: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(command);
    let session = pane.wait_until_stoppable().session_id;
    pane.press("ctrl+z");
    pane.wait_for_prompt();
    assert_protected(&pane, "suspended", "it is suspended");
    pane.enter("fg");
    assert_eq!(pane.wait_for_state(State::Asleep).session_id, session);
    pane.show();
    pane.assert_remembers();
}

#[test]
fn a_suspended_claude_stays_and_sleeps_after_fg() {
    suspended_stays_and_sleeps_after_fg("claude");
}

/// It keeps no file that names its session, so only the record knows it once herdr forgets.
#[test]
fn a_suspended_opencode_stays_and_sleeps_after_fg() {
    suspended_stays_and_sleeps_after_fg("opencode");
}
