//! What a hibernated pane shows and does.

use std::fs;
use std::time::Duration;

use hibernate_tests::process::Signal;
use hibernate_tests::{MANUAL, Options, Pane, State, TestEnv, json};

#[test]
fn it_shows_the_last_screen_dimmed_above_one_line() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let screen = pane.wait_for_text("just type");
    let line: Vec<&str> = screen.trim_end().lines().last().unwrap().trim().split(" · ").collect();
    assert!(line[0].starts_with("Hibernated ") && line[1].ends_with("B freed"), "{line:?}");
    pane.wait_for_text("REPLY-1");
    let styled = pane.screen_with_styles();
    let before_reply = styled.split("REPLY-1").next().unwrap();
    assert!(before_reply.rsplit("\x1b[0m").next().unwrap().contains("\x1b[2m"), "{styled:?}");
}

#[test]
fn it_redraws_when_the_pane_is_resized() {
    let env = TestEnv::installed(MANUAL);
    let _client = env.attach_client();
    let pane = env.idle_agent("claude");
    pane.show();
    pane.sleep();
    let sleeper = pane.wait_for_sleeper();
    let headlines = || -> Vec<String> {
        pane.screen().lines().filter(|line| line.contains("Hibernated")).map(Into::into).collect()
    };
    let wide = headlines();
    let neighbour = pane.split();
    env.wait_until("it to narrow", || matches!(&headlines()[..], [line] if line.contains('…')));
    pane.wait_for_text("REPLY-1");
    neighbour.call("pane.close", json!({}));
    env.wait_until("it to be as before", || headlines() == wide);
    assert_eq!(pane.job(), sleeper);
}

#[test]
fn it_has_no_timer() {
    let env = TestEnv::installed(MANUAL);
    let sleeper = env.sleeper("claude");
    let sleeper = sleeper.wait_for_sleeper();
    env.wait_until("three seconds without a wake-up", || {
        let before = sleeper.wake_ups();
        std::thread::sleep(Duration::from_secs(3));
        sleeper.wake_ups() == before
    });
}

#[test]
fn the_row_keeps_its_name_asleep_and_awake() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.name_agent("bob");
    pane.wait_until_stoppable();
    env.hibernate(&["sleep", "bob"]).exits(0);
    pane.wait_for_name("bob");
    pane.wait_for_badge("💤");
    env.hibernate(&["wake", "bob"]).exits(0);
    pane.assert_remembers();
    pane.wait_for_name("bob");
    assert!(!pane.job().environment().contains_key("HERDR_AGENT"));
}

#[test]
fn the_name_comes_back_where_herdr_loses_the_agent_at_exec() {
    let options = Options { herdr_version: Some("0.9.5"), ..Options::default() };
    let env = TestEnv::start(options).with_plugin(MANUAL);
    let pane = env.idle_agent("claude");
    pane.name_agent("bob");
    pane.sleep();
    pane.wait_for_name("bob");
    env.call("stand_in.misbehave", json!({"fault": "exec_loses_agent"}));
    pane.wake();
    pane.assert_remembers();
    pane.wait_for_name("bob");
}

#[test]
fn the_badge_shows_an_unread_result_and_only_that() {
    let env = TestEnv::installed(MANUAL);
    let [unread, read] = [(); 2].map(|()| env.agent("claude"));
    for pane in [&unread, &read] {
        pane.wait_for_activity(&["idle"]);
        pane.submit("HOLD");
        pane.wait_for_activity(&["working"]);
        env.model().release();
        pane.wait_for_activity(&["done"]);
    }
    read.show();
    read.wait_for_activity(&["idle"]);
    env.look_away();
    assert!(unread.sleep().unread && !read.sleep().unread);
    unread.wait_for_badge("●");
    read.wait_for_activity(&["idle", "done"]);
    read.wait_for_badge("💤");
    env.assert_stays("it is read", Duration::from_secs(1), || !read.badge().unwrap().contains('●'));
}

#[test]
fn a_key_wakes_it() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let sleeper = pane.wait_for_sleeper();
    pane.press("space");
    pane.assert_remembers();
    assert_eq!(pane.relay(), Some(sleeper));
}

#[test]
fn a_key_wakes_it_with_the_daemon_dead_or_frozen() {
    let env = TestEnv::installed(MANUAL);
    let [first, second] = [(); 2].map(|()| env.sleeper("claude"));
    first.wait_for_sleeper();
    second.wait_for_sleeper();
    env.daemon().unwrap().signal(hibernate_tests::process::Signal::STOP);
    first.press("space");
    first.wait_for_composer();
    env.kill_daemon();
    second.press("space");
    second.wait_for_composer();
    first.assert_remembers();
    second.assert_remembers();
}

#[test]
fn a_click_wakes_it_with_the_daemon_dead() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    pane.wait_for_activity(&["idle", "done"]);
    env.kill_daemon();
    pane.show();
    pane.wait_for_composer();
    pane.assert_remembers();
}

#[test]
fn a_click_that_a_dying_daemon_never_read_still_wakes_it() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let daemon = env.daemon().unwrap();
    daemon.signal(Signal::STOP);
    pane.show();
    daemon.signal(Signal::KILL);
    pane.assert_remembers();
}

/// Presses Ctrl-C at the sleeper, and returns the command that it prints.
fn leave(pane: &Pane) -> String {
    pane.wait_for_sleeper();
    let command = pane.status().unwrap().resume_command.unwrap();
    pane.press("ctrl+c");
    pane.wait_for_text(&command);
    pane.wait_for_prompt();
    command
}

#[test]
fn ctrl_c_leaves_to_the_shell_and_the_printed_command_resumes() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let command = leave(&pane);
    pane.show();
    env.assert_stays("the shell is left alone", Duration::from_secs(2), || !pane.has_sleeper());
    assert!(pane.record_dir().join("record.json").exists());
    pane.start(&command);
    pane.assert_remembers();
    assert_eq!(env.status().panes.len(), 1);
}

#[test]
fn wake_works_after_ctrl_c() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    leave(&pane);
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn wake_after_ctrl_c_does_not_type_into_another_program() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    leave(&pane);
    pane.enter("cat > typed");
    pane.job();
    env.hibernate(&["wake", &pane.id]).exits(1);
    pane.enter("mine");
    let typed = || fs::read_to_string(env.project().join("typed")).unwrap();
    env.wait_until("cat to write", || !typed().is_empty());
    assert_eq!(typed(), "mine\n");
}

fn fail_to_resume(env: &TestEnv) -> Pane<'_> {
    let pane = env.sleeper("claude");
    let command = pane.status().unwrap().resume_command.unwrap();
    let cause = env.write("h/stand-in-fails", "the licence has run out");
    assert!(env.hibernate(&["wake", &pane.id]).exits(1).contains(&pane.id));
    pane.wait_for_state(State::Failed);
    pane.wait_for_text("Resume failed");
    pane.wait_for_text("the licence has run out");
    pane.wait_for_text(&command);
    pane.wait_for_badge("failed");
    fs::remove_file(cause).unwrap();
    pane
}

#[test]
fn a_failed_resume_shows_why_and_enter_retries_it() {
    let env = TestEnv::scripted(MANUAL);
    let pane = fail_to_resume(&env);
    pane.show();
    env.assert_stays("only the person retries", Duration::from_secs(2), || pane.has_sleeper());
    pane.press("enter");
    pane.assert_remembers();
}

#[test]
fn a_failed_resume_is_retried_by_wake() {
    let env = TestEnv::scripted(MANUAL);
    let pane = fail_to_resume(&env);
    pane.wake();
    pane.assert_remembers();
}

#[test]
fn an_agent_that_was_uninstalled_keeps_its_record() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    let program = env.path("bin/claude");
    let away = env.path("bin/away");
    fs::rename(&program, &away).unwrap();
    assert!(env.hibernate(&["wake", &pane.id]).exits(1).contains("claude"));
    fs::rename(&away, &program).unwrap();
    pane.wake();
    pane.assert_remembers();
}
