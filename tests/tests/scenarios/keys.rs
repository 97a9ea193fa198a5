//! A key at a sleeper means what it would have meant awake, and a script cannot tell that it slept.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use hibernate_tests::{MANUAL, Pane, State, TestEnv};

fn last_prompt(env: &TestEnv) -> String {
    env.model().turns().pop().and_then(|mut turn| turn.prompts.pop()).unwrap()
}

/// Puts a script in the place of `claude`, which runs `first` and then the agent.
fn wrap_claude(env: &TestEnv, first: &str) {
    let program = env.path("bin/claude");
    let real = env.path("real/claude");
    fs::create_dir_all(real.parent().unwrap()).unwrap();
    fs::rename(&program, &real).unwrap();
    fs::write(&program, format!("#!/bin/bash\n{first}\nexec {real:?} \"$@\"\n")).unwrap();
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn editing_keys_and_a_change_of_mode_act_before_the_enter() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude --permission-mode acceptEdits");
    pane.send(&format!("\x1b[Zkeep DROP{}\x0b\r", "\x1b[D".repeat(5)));
    assert!(pane.wait_for_text("REPLY-2").contains("plan mode on"));
    assert_eq!(last_prompt(&env), "keep");
}

#[test]
fn after_a_key_of_unknown_effect_the_line_is_left_unsent_and_the_pane_says_why() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    pane.send("half\x19 of it\r");
    assert!(pane.wait_for_text("Not sent, as a key").contains("half of it"));
    assert_eq!(env.model().turns().len(), 1);
    // The banner is no part of the draft.
    pane.sleep();
    pane.wake();
    pane.wait_for_text("half of it");
    pane.press("enter");
    pane.wait_for_text("REPLY-2");
    assert_eq!(last_prompt(&env), "half of it");
}

#[test]
fn with_no_relay_a_key_that_cannot_be_replayed_leaves_the_line_unsent() {
    let env = TestEnv::scripted(&format!("{MANUAL}[host]\nrelay = false\n"));
    let pane = env.sleeper("claude");
    pane.send("\x1b[Zwrite it\r");
    pane.wait_for_state(State::Awake);
    pane.wait_for_text("write it");
    assert_eq!(env.model().turns().len(), 1);
}

#[test]
fn a_screen_that_is_not_recognised_gets_the_keyboard_and_shows_what_is_held() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    wrap_claude(&env, "echo 'A new look'; read -r line; echo \"$line\" > heard");
    pane.prompt("from a script");
    pane.wait_for_text("Held for later: from a script");
    pane.send("hello\r");
    pane.wait_for_text("REPLY-2");
    assert_eq!(fs::read_to_string(env.project().join("heard")).unwrap(), "hello\n");
    assert_eq!(last_prompt(&env), "from a script");
}

#[test]
fn a_pasted_password_goes_to_its_question_and_nowhere_else() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("claude");
    wrap_claude(&env, "read -rsp 'Passphrase: ' word; echo \"$word\" > heard; cat gate");
    env.run("mkfifo", &[env.project().join("gate").to_str().unwrap()]).exits(0);
    pane.send(" ");
    pane.wait_for_text("Passphrase:");
    pane.send("\x1b[200~hunter2\x1b[201~\r");
    let heard =
        || fs::read_to_string(env.project().join("heard")).is_ok_and(|it| it == "hunter2\n");
    env.wait_until("the answer", heard);
    env.run("grep", &["-r", "hunter2", pane.record_dir().to_str().unwrap()]).exits(1);
    fs::write(env.project().join("gate"), "").unwrap();
    pane.wait_for_state(State::Awake);
    assert_eq!(env.model().turns().len(), 1);
}

#[test]
fn a_dialog_over_the_composer_gets_no_enter_and_nothing_is_submitted() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("codex --no-daemon");
    env.write("h/stand-in-late-dialog", "");
    pane.send("please run the failing tests again before anything else\r");
    let screen = pane.wait_for_text("Held for later: please run the failing tests again before");
    assert!(screen.contains("Resume paused goal?"));
    env.wait_until("the dialog to take Escape", || {
        pane.press("esc");
        !pane.screen().contains("Resume paused goal?")
    });
    pane.wait_for_text("Not sent, as");
    assert_eq!(env.model().turns().len(), 1);
}

#[test]
fn a_prompt_waits_for_a_dialog_past_the_start_timeout() {
    let env = TestEnv::scripted(&format!("{MANUAL}[host]\nstart_timeout = \"2s\"\n"));
    let pane = env.sleeper("claude");
    env.write("h/stand-in-dialog", "");
    pane.prompt("good morning");
    pane.wait_for_text("Held for later: good morning");
    let is_held = || pane.status().is_some_and(|it| it.held_input.is_some());
    env.assert_stays("the prompt is held", Duration::from_secs(4), is_held);
    pane.press("enter");
    assert!(!pane.wait_for_text("REPLY-2").contains("Held for later"));
    assert_eq!(last_prompt(&env), "good morning");
}

#[test]
fn a_script_that_waits_gets_the_new_answer_however_slow_the_start() {
    let env = TestEnv::installed(MANUAL);
    for agent in ["claude", "codex --no-daemon", "opencode"] {
        let pane = env.sleeper(&format!("STAND_IN_START_MS=6000 {agent}"));
        pane.wait_for_activity(&["idle", "done"]);
        let wait = ["agent", "prompt", &pane.id, "SLOW 2", "--wait"];
        env.run("herdr", &wait).exits(0);
        assert!(pane.screen().contains("REPLY-2"), "{agent}:\n{}", pane.screen());
    }
}

#[test]
fn a_script_is_not_told_of_a_turn_that_never_came() {
    let env = TestEnv::scripted(&format!("{MANUAL}[host]\nstart_timeout = \"2s\"\n"));
    for (obstacle, sign) in
        [("h/stand-in-fails", "Resume failed"), ("h/stand-in-loads", "Not sent")]
    {
        let pane = env.sleeper("claude");
        pane.wait_for_activity(&["idle", "done"]);
        let obstacle = env.write(obstacle, "no");
        pane.prompt("good morning");
        pane.wait_for_text(sign);
        pane.wait_for_activity(&["working"]);
        let is_working = || pane.info()["agent_status"] == "working";
        env.assert_stays("the turn is awaited", Duration::from_secs(2), is_working);
        std::fs::remove_file(obstacle).unwrap();
        pane.press("enter");
        pane.wait_for_activity(&["idle", "done"]);
    }
}

fn finished_agent<'env>(env: &'env TestEnv, command: &str) -> Pane<'env> {
    let pane = env.idle_agent(command);
    pane.wait_for_activity(&["idle", "done"]);
    pane.submit("HOLD");
    pane.wait_for_activity(&["working"]);
    env.model().release();
    pane.wait_for_activity(&["done"]);
    pane
}

#[test]
fn done_and_the_title_outlast_a_stop_on_either_path() {
    let env = TestEnv::installed(MANUAL);
    for command in ["claude", "command claude"] {
        let pane = finished_agent(&env, command);
        let title = pane.info()["terminal_title"].clone();
        assert!(title.is_string());
        pane.sleep();
        pane.wait_for_sleeper();
        env.wait_until("done, under its title", || {
            let info = pane.info();
            info["agent_status"] == "done" && info["terminal_title"] == title
        });
    }
}
