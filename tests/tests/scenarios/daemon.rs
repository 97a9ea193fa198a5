//! The daemon as a process: there is only one, and it says what is wrong.

use std::fs;

use hibernate_tests::{MANUAL, Need, Options, TestEnv, skip, skip_without};

fn started_with(variable: &str, value: &str) -> TestEnv {
    TestEnv::start(Options { environment: &[(variable, value)], ..Options::default() })
}

#[test]
fn there_is_one_daemon_and_it_works_after_the_state_folder_is_deleted() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    pane.wait_until_stoppable();
    env.wait_until("the folder to be deleted", || fs::remove_dir_all(env.state_dir()).is_ok());
    // The old daemon may take the request, and then find its folder gone and leave.
    env.wait_until("it to sleep", || env.hibernate(&["sleep", &pane.id]).code == Some(0));
    let is_daemon = |argv: &Vec<String>| argv.get(1).is_some_and(|role| role == "daemon");
    env.wait_until("one daemon", || {
        env.processes().iter().map(|process| process.argv()).filter(is_daemon).count() == 1
    });
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn a_panic_is_logged_with_its_message() {
    if !cfg!(debug_assertions) {
        return skip("only a debug build panics on request");
    }
    let env = started_with("HIBERNATE_CRASH_AT", "panic");
    env.hibernate(&["install", "--yes"]);
    env.wait_until("the panic to be logged", || {
        env.hibernate(&["log"]).text().contains("a test asked for this")
    });
}

#[test]
fn diagnostics_are_written_on_request() {
    let env = started_with("HERDR_HIBERNATE_LOG", "debug").with_plugin(MANUAL);
    env.sleeper("claude");
    let log = fs::read_to_string(env.session_dir().join("debug.log")).unwrap();
    assert!(log.contains("pass") && log.contains("effect"), "{log}");
}

#[test]
fn output_that_cannot_be_written_is_a_failure_and_no_panic() {
    if !cfg!(target_os = "linux") {
        return skip_without(Need::Linux, "there is no /dev/full");
    }
    let env = TestEnv::scripted(MANUAL);
    for command in ["status", "status --json", "doctor", "completions bash"] {
        let ran = env.run("sh", &["-c", &format!("herdr-hibernate {command} >/dev/full")]);
        assert!(ran.exits(1).contains("No space left"), "{command}");
    }
    env.run("sh", &["-c", "herdr-hibernate wake nobody 2>/dev/full"]).exits(1);
}

#[test]
fn uninstall_keeps_the_records_of_a_session_whose_paths_are_damaged() {
    let env = TestEnv::scripted(MANUAL);
    let other = env.state_dir().join("sessions/other");
    env.write(other.join("paths.json"), "");
    let record = env.write(other.join("records/zz000001/record.json"), "{}");
    assert!(env.hibernate(&["uninstall", "--yes"]).exits(0).contains("left alone"));
    assert!(record.exists());
}
