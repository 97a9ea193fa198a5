//! `doctor --self-test`.

use std::fs;

use hibernate_tests::{HASTY, MANUAL, Options, State, TestEnv};

const ON: (&str, &str) = ("HERDR_HIBERNATE_SELF_TEST", "on");

/// The steps with this mark.
fn steps<'a>(said: &'a str, mark: &str) -> Vec<&'a str> {
    said.lines().filter_map(|line| line.strip_prefix(mark)?.trim().split(':').next()).collect()
}

#[test]
fn it_passes_and_touches_nothing_of_the_persons() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    let state = || (pane.job(), env.daemon(), env.snapshot()["tabs"].as_array().unwrap().len());
    let before = state();
    // A shell that says where its home is.
    let note = env.path("home");
    crate::agents::script(&env, "shell", &format!("echo $HOME >{}; exec bash", note.display()));
    let mut command = env.command("herdr-hibernate");
    command.args(["doctor", "--self-test"]).env("SHELL", env.path("bin/shell"));
    let said = env.finish(&mut command).exits(0);
    assert_eq!(steps(&said, "ok").len(), 10, "{said}");
    assert_eq!(state(), before);

    let home = fs::read_to_string(note).unwrap().trim().to_owned();
    env.wait_until("its processes to end", || {
        let mut all = hibernate_tests::process::all().into_iter();
        all.all(|(process, _)| process.environment().get("HOME") != Some(&home))
    });
    assert!(!fs::exists(home).unwrap());
}

fn fails_at(step: &str, ignored: &str) -> TestEnv {
    let environment = &[ON, ("STAND_IN_IGNORES", ignored)];
    let options = Options { herdr_version: Some("0.9.5"), environment, ..Options::default() };
    let env = TestEnv::start(options);
    env.configure(HASTY);
    env.borrow_compiled_guests();
    let said = env.hibernate(&["install", "--yes"]).exits(1);
    assert_eq!(steps(&said, "FAIL"), [step], "{said}");
    assert!(said.contains("Please report") && said.contains("herdr 0.9.5"), "{said}");
    env
}

#[test]
fn agents_under_run_still_sleep_where_only_the_first_stop_fails() {
    let env = TestEnv::start(Options { stand_in_agents: true, ..Options::default() });
    env.install(HASTY);
    // No first stop is made in a shell that ignores SIGINT.
    let start_up = env.write("ignoring", "trap '' INT");
    crate::agents::script(&env, "shell", &format!("exec bash --rcfile {}", start_up.display()));
    let mut command = env.command("herdr-hibernate");
    command.args(["doctor", "--self-test"]).env("SHELL", env.path("bin/shell"));
    let said = env.finish(&mut command).exits(1);
    assert_eq!(steps(&said, "FAIL"), ["first stop with no relay"], "{said}");
    let alone = env.idle_agent("command claude");
    env.idle_agent("claude").wait_for_state(State::Asleep);
    assert!(alone.wait_for_reason("off").reasons.concat().contains("no relay"));
}

#[test]
#[ignore = "it waits for a step to time out; `scripts/test --all` runs it"]
fn it_fails_where_herdr_keeps_no_session() {
    fails_at("inspect", "pane.report_agent_session");
}

#[test]
fn a_failure_in_install_pauses_hibernation_until_unpause() {
    let env = fails_at("badge", "pane.report_metadata");
    assert!(env.wait_for_problem("self-test failed").contains("badge"));
    let pane = env.idle_agent("claude");
    assert_eq!(pane.relay(), None, "its relay has not passed");
    env.kill_daemon();
    pane.wait_for_reason("paused");
    env.hibernate(&["unpause"]).exits(0);
    pane.wait_for_state(State::Asleep);
}
