//! Where herdr 0.9 differs from 0.8. These always run on the stand-in.

use std::fs;
use std::time::Duration;

use hibernate_tests::{HASTY, MANUAL, Options, Pane, State, TestEnv, Value, json};

fn installed(config: &str) -> TestEnv {
    let options = Options { herdr_version: Some("0.9.5"), ..Options::default() };
    TestEnv::start(options).with_plugin(config)
}

/// The tab that the first client shows.
fn shown(env: &TestEnv) -> Value {
    env.call("stand_in.client", json!({}))["snapshot"]["focused_tab_id"].take()
}

/// A second client opens the first tab and leaves, which takes herdr's focus for good.
fn take_the_focus(env: &TestEnv) {
    env.call("stand_in.client", json!({"name": "phone", "tab_id": "w1:t1", "detach": true}));
    assert_eq!(env.view(), "w1:t1");
}

fn sleeps_only_after_leaving(pane: &Pane) {
    let env = pane.env;
    take_the_focus(env);
    pane.wait_for_reason("on-screen");
    env.configure(HASTY);
    env.assert_stays("it is awake", Duration::from_secs(4), || pane.state() == Some(State::Awake));
    env.look_away();
    pane.wait_for_state(State::Asleep);
}

#[test]
fn attach_tells_which_tab_is_in_view() {
    let env = installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.show();
    let mut attach = env.command("herdr-hibernate");
    attach.arg("attach");
    let (window, mut client) = env.terminal(attach);
    env.wait_for("the window", || window.find("REPLY-1"));
    sleeps_only_after_leaving(&pane);
    client.kill().and_then(|()| client.wait()).unwrap();
}

#[test]
fn a_focus_report_tells_which_tab_is_in_view() {
    let env = installed(MANUAL);
    let pane = env.sleeper("claude");
    pane.show();
    pane.wait_for_state(State::Awake);
    sleeps_only_after_leaving(&pane);
}

#[test]
fn recent_input_keeps_an_agent_from_all_but_a_manual_stop() {
    let env = installed(&format!("{MANUAL}[host]\nin_use = \"1h\"\n"));
    let pane = env.sleeper("claude");
    pane.wake();
    pane.say("second turn");
    pane.wait_for_reason("in-use");
    pane.sleep();
}

#[test]
fn a_client_that_reports_no_focus_wakes_by_the_hook() {
    let env = installed(&format!("{MANUAL}[host]\nsurvey = \"1h\"\n"));
    let pane = env.sleeper("claude");
    env.call("stand_in.client", json!({"blurred": true, "tab_id": pane.tab}));
    pane.wait_for_composer();
}

#[test]
fn restore_brings_the_tab_into_view() {
    let env = installed(MANUAL);
    let pane = env.sleeper("claude");
    env.hibernate(&["park", &pane.tab]).exits(0);
    let id = env.wait_for_record(State::Parked).record_id.unwrap();
    env.hibernate(&["restore", id.as_str()]).exits(0);
    assert_eq!(shown(&env), env.status().panes[0].tab_id.as_str());
}

#[test]
fn a_sleeping_codex_is_idle_and_can_be_waited_for() {
    let env = installed(MANUAL);
    let pane = env.sleeper("codex --no-daemon");
    env.restart_herdr();
    pane.wait_for_sleeper();
    pane.wait_for_activity(&["idle", "done"]);
}

#[test]
fn a_codex_with_no_title_sleeps() {
    let env = installed(MANUAL);
    let pane = env.tab("codex");
    pane.enter("STAND_IN_NO_TITLE=1 codex --no-daemon");
    env.wait_until("its composer", || pane.shows_composer("codex"));
    pane.enter("first turn");
    pane.wait_for_text("REPLY-1");
    pane.wait_for_activity(&["unknown"]);
    pane.sleep();
}

#[test]
fn a_pane_that_herdr_cannot_restore_frees_its_record() {
    let env = installed(MANUAL);
    let pane = env.tab("worktree");
    pane.start("cd sub; claude");
    pane.say("first turn");
    pane.sleep();
    env.stop_herdr();
    // With no session in herdr's file, the tag is the pane's only proof.
    let file = env.herdr_dir().join("session.json");
    let mut saved: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    saved["panes"][&pane.id]["agent_session"] = Value::Null;
    fs::write(file, saved.to_string()).unwrap();
    fs::remove_dir_all(env.project().join("sub")).unwrap();
    env.start_herdr();
    let record = env.wait_for_record(State::Detached);
    assert!(json!(record).to_string().contains("sub is unavailable"), "{record:?}");
}

#[test]
fn agents_that_only_herdr_would_restore_are_named() {
    let env = installed(MANUAL);
    let pane = env.tab("other");
    pane.enter("amp");
    pane.wait_for_activity(&["idle", "done"]);
    let named = format!("amp in {}", pane.id);
    assert!(env.hibernate(&["doctor"]).text().contains(&named));
    env.hibernate(&["uninstall", "--yes"]).exits(0);
    assert!(env.hibernate(&["install", "--yes"]).exits(0).contains(&named));
}

#[test]
fn a_suspended_agent_is_not_taken_for_the_next_program() {
    let env = installed(MANUAL);
    let pane = env.idle_agent("claude");
    let agent = pane.job();
    pane.wait_until_stoppable();
    pane.press("ctrl+z");
    pane.wait_for_prompt();
    pane.enter("cat");
    env.wait_until("cat to be in front", || pane.job() != agent);
    let said = env.hibernate(&["sleep", &pane.id]).exits(1);
    assert!(said.contains("suspended") && agent.is_alive(), "{said}");
}
