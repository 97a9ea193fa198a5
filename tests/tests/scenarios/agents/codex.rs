//! Codex, whose session herdr often gets wrong.

use hibernate_tests::process::Process;
use hibernate_tests::{MANUAL, Pane, TestEnv};

use super::{assert_refused, call, command, cycle};

fn shared_daemons(env: &TestEnv) -> Vec<Process> {
    let is_daemon =
        |process: &Process| process.argv().get(1).is_some_and(|word| word == "app-server");
    env.processes().into_iter().filter(is_daemon).collect()
}

fn start_anew(pane: &Pane) {
    command(pane, "/new");
    if pane.env.is_live() {
        pane.wait_for_text("Where should the new conversation run?");
        super::press_until(pane, "\r", "Ask Codex");
    }
    pane.env.wait_until("the screen to clear", || !pane.screen().contains("REPLY-1"));
}

#[test]
fn it_sleeps_again_though_it_reports_no_session_after_a_resume() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("codex --no-daemon");
    for _ in 0..2 {
        assert_eq!(cycle(&pane), "resume ID --no-daemon");
    }
    pane.assert_remembers();
}

#[test]
fn under_the_shared_daemon_each_pane_gets_its_own_conversation_back() {
    let env = TestEnv::installed(MANUAL);
    // Their threads have one name, and herdr gives the last one's id to the first pane.
    let panes = [(); 2].map(|()| env.idle_agent("codex"));
    let daemons = shared_daemons(&env);
    assert!(!daemons.is_empty());
    for pane in &panes {
        pane.say(&format!("this is {}", pane.id));
    }
    for _ in 0..2 {
        panes.iter().for_each(|pane| drop(pane.sleep()));
        assert!(daemons.iter().all(|daemon| daemon.is_alive()));
        panes.iter().for_each(Pane::wake);
    }
    for pane in &panes {
        assert_eq!(pane.say("which?").prompts[1], format!("this is {}", pane.id));
    }
}

fn it_is_not_resumed_in_a_thread_that_it_has_left(start: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(start);
    pane.wait_until_stoppable();
    start_anew(&pane);
    assert_eq!(pane.sleep().session_id, None);
    pane.wake();
    pane.say("another thread");
    cycle(&pane);
    assert_eq!(pane.say("which?").prompts, ["another thread", "which?"]);
}

#[test]
fn new_is_followed_without_the_daemon() {
    it_is_not_resumed_in_a_thread_that_it_has_left("codex --no-daemon");
}

#[test]
fn new_is_followed_under_the_daemon() {
    it_is_not_resumed_in_a_thread_that_it_has_left("codex");
}

#[test]
fn a_relay_tells_apart_threads_that_begin_alike() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("codex");
    start_anew(&pane);
    pane.say("first turn");
    pane.say("the newer one");
    cycle(&pane);
    assert_eq!(pane.say("which?").prompts[1], "the newer one");
}

#[test]
fn threads_that_cannot_be_told_apart_keep_it_awake_until_the_remedy() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("command codex");
    start_anew(&pane);
    pane.say("first turn");
    pane.say("the newer one");
    assert_refused(&pane, "uncertain-session", "/rename");
    command(&pane, "/rename mine");
    cycle(&pane);
    assert_eq!(pane.say("which?").prompts[1], "the newer one");
}

#[test]
fn a_background_terminal_under_the_daemon_keeps_it_awake() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("codex");
    call(&pane, "exec_command", r#"{"cmd":"sleep 300","yield_time_ms":500}"#);
    assert_refused(&pane, "background-work", "running");
}
