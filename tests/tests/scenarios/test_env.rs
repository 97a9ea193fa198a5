//! The environment itself.

use hibernate_tests::{Options, TestEnv};

fn takes_two_turns(command: &str) {
    let env = TestEnv::start(Options::default());
    let pane = env.idle_agent(command);
    assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
    env.wait_until("herdr to know the session", || pane.info()["agent_session"].is_object());
}

#[test]
fn claude_talks_to_the_mock_model() {
    takes_two_turns("claude");
}

#[test]
fn codex_talks_to_the_mock_model() {
    takes_two_turns("codex --no-daemon");
}

#[test]
fn opencode_talks_to_the_mock_model() {
    takes_two_turns("opencode");
}

#[test]
fn a_bed_ends_its_processes_and_deletes_its_folder() {
    let env = TestEnv::start(Options::default());
    let pane = env.tab("shell");
    pane.enter("(sleep 7002 &)");
    env.wait_until("the stray", || env.processes().iter().any(|p| p.argv() == ["sleep", "7002"]));
    let processes = env.processes();
    let home = env.home();
    drop(env);
    assert!(processes.iter().all(|process| !process.is_alive()));
    assert!(!home.exists());
}
