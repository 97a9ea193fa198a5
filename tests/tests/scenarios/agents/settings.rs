//! The model and the permission mode that were in force when it slept.

use hibernate_tests::{MANUAL, Pane, TestEnv};

use super::{assert_refused, command, cycle, press_until};

const SHIFT_TAB: &str = "\x1b[Z";

/// The real Claude Code asks first, and ignores keys for a moment after it has asked.
fn confirm(pane: &Pane, outcome: &str) {
    pane.env.wait_until(outcome, || {
        let screen = pane.screen();
        if screen.contains("enter to confirm") {
            pane.press("enter");
        }
        !pane.env.is_live() || screen.contains(outcome)
    });
}

fn wait_for_argument(pane: &Pane, word: &str) {
    pane.wait_for_status(&format!("resumable with {word}"), |status| {
        status.resume_command.as_ref().is_some_and(|command| command.contains(word))
    });
}

fn choose_sonnet(pane: &Pane) {
    command(pane, "/model sonnet");
    confirm(pane, "Set model to");
    pane.wait_for_text("Sonnet");
}

#[test]
fn claude_comes_back_with_the_model_and_mode_chosen_since_its_last_turn() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude --model haiku --permission-mode acceptEdits");
    choose_sonnet(&pane);
    press_until(&pane, SHIFT_TAB, "plan mode on");
    for _ in 0..2 {
        assert_eq!(cycle(&pane), "--resume ID --permission-mode plan --model sonnet");
    }
    pane.wait_for_text("plan mode on");
    assert!(pane.say("which model?").model.contains("sonnet"));
}

#[test]
fn claude_does_not_come_back_bypassing_permissions_that_it_had_turned_on_again() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("IS_SANDBOX=1 claude --dangerously-skip-permissions");
    press_until(&pane, SHIFT_TAB, "manual mode on");
    assert!(!cycle(&pane).contains(" --dangerously-skip-permissions"));
    pane.wait_for_text("manual mode on");
}

#[test]
fn claude_keeps_them_after_clear_with_no_turn_since() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude --model haiku");
    choose_sonnet(&pane);
    press_until(&pane, SHIFT_TAB, "plan mode on");
    let first = pane.wait_until_stoppable().session_id;
    command(&pane, "/clear");
    pane.wait_for_status("in a new session", |status| status.session_id != first);
    // A daemon that did not see the change must find it too.
    env.kill_daemon();
    cycle(&pane);
    pane.wait_for_text("plan mode on");
    let turn = pane.say("which model?");
    assert!(
        turn.model.contains("sonnet") && !turn.prompts.contains(&"first turn".into()),
        "{turn:?}"
    );
}

#[test]
fn claude_keeps_an_effort_and_a_directory_from_the_conversation() {
    let env = TestEnv::installed(MANUAL);
    if env.is_live() {
        let trusted = r#""projects":{"/usr/share":{"hasTrustDialogAccepted":true},"#;
        let state = std::fs::read_to_string(env.home().join(".claude.json")).unwrap();
        env.write("h/.claude.json", state.replace(r#""projects":{"#, trusted));
    }
    let pane = env.idle_agent("claude --effort low --permission-mode plan");
    command(&pane, "/effort high");
    confirm(&pane, "Set effort level");
    pane.wait_for_text("high effort");
    command(&pane, "/add-dir /usr/share");
    confirm(&pane, "as a working directory");
    wait_for_argument(&pane, "--add-dir");
    assert_eq!(
        cycle(&pane),
        "--resume ID --permission-mode plan --effort high --add-dir /usr/share"
    );
}

#[test]
fn claude_keeps_a_directory_from_before_clear_when_the_config_is_read_again() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("claude");
    command(&pane, "/add-dir /usr/share");
    wait_for_argument(&pane, "--add-dir");
    let first = pane.wait_until_stoppable().session_id;
    command(&pane, "/clear");
    pane.wait_for_status("in a new session", |status| status.session_id != first);
    env.configure(&format!("{MANUAL}[agents.claude]\nargs = [\"--verbose\"]\n"));
    wait_for_argument(&pane, "--verbose");
    assert!(cycle(&pane).contains("--add-dir /usr/share"));
}

fn codex_is_no_more_permissive_than_it_slept(flags: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(&format!("codex {flags} -s workspace-write -a never"));
    assert_eq!(cycle(&pane), format!("resume ID {flags} -s workspace-write -a never"));
    command(&pane, "/permissions");
    if env.is_live() {
        pane.wait_for_text("Update Model Permissions");
        press_until(&pane, "\x1b[A", "› 4. Read Only");
        press_until(&pane, "\r", "Permission selection requested");
    }
    wait_for_argument(&pane, "read-only");
    let limited = "--sandbox read-only --ask-for-approval on-request";
    assert_eq!(cycle(&pane), format!("resume ID {flags} {limited}"));
    assert_eq!(pane.say("which model?").model, "other");
}

#[test]
fn codex_is_no_more_permissive_without_the_daemon() {
    codex_is_no_more_permissive_than_it_slept("--no-daemon -m other");
}

#[test]
fn codex_is_no_more_permissive_under_the_daemon() {
    codex_is_no_more_permissive_than_it_slept("-m other");
}

#[test]
fn opencode_comes_back_as_the_agent_that_was_chosen() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("opencode");
    press_until(&pane, "\t", "Plan ·");
    assert_eq!(cycle(&pane), "--session ID --agent plan");
    pane.wait_for_text("Plan ·");
}

#[test]
fn opencode_stays_awake_while_a_resume_would_undo_its_choice_of_model() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.idle_agent("opencode");
    command(&pane, "/model other");
    assert_refused(&pane, "not-resumable", "its model was changed after its last turn");
    pane.say("second turn");
    cycle(&pane);
    assert_eq!(pane.say("which model?").model, "other");
}

fn codex_keeps_plan_mode(start: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(&format!("{start} -m other -s read-only -C sub"));
    press_until(&pane, SHIFT_TAB, "Plan mode");
    for _ in 0..2 {
        assert!(cycle(&pane).contains("-s read-only -C sub"));
        pane.wait_for_text("Plan mode");
    }
    assert_eq!(pane.say("which model?").model, "other");
}

#[test]
fn codex_keeps_plan_mode_without_the_daemon() {
    codex_keeps_plan_mode("codex --no-daemon");
}

#[test]
fn codex_keeps_plan_mode_under_the_daemon() {
    codex_keeps_plan_mode("codex");
}
