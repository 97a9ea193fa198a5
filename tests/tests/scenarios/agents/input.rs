//! What is typed, pasted or sent to a sleeper.

use std::fs;
use std::time::Duration;

use hibernate_tests::{Bed, MANUAL, Pane, State};

use super::times_sent;

fn prompt(pane: &Pane, text: &str) {
    pane.wait_for_name("worker");
    pane.bed.run("herdr", &["agent", "prompt", "worker", text]).exits(0);
}

/// Presses Enter, and returns all that the model has then been told.
fn send_composer(pane: &Pane) -> Vec<String> {
    let before = pane.bed.model().turns().len();
    pane.press("enter");
    pane.bed.wait_for("a turn", || pane.bed.model().turns().into_iter().nth(before)).prompts
}

#[test]
fn what_is_typed_and_pasted_arrives_in_order_and_unsent() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.sleeper("claude");
    pane.send("typed, \x1b[200~pasted\nin two lines\x1b[201~, typed again");
    pane.wait_for_state(State::Awake);
    pane.wait_for_text("typed again");
    assert_eq!(bed.model().turns().len(), 1);
    assert_eq!(send_composer(&pane), ["first turn", "typed, pasted\nin two lines, typed again"]);
}

#[test]
fn the_key_that_only_woke_it_does_not_arrive() {
    let bed = Bed::installed(MANUAL);
    let pane = bed.sleeper("claude");
    pane.send("x");
    pane.wait_for_state(State::Awake);
    assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
}

fn a_prompt_is_delivered_once_and_apart_from_the_draft(start: &str) {
    let bed = Bed::installed(MANUAL);
    let pane = bed.idle_agent(start);
    pane.name_agent("worker");
    pane.paste("my own draft");
    pane.wait_for_text("my own draft");
    pane.sleep();
    prompt(&pane, "from the orchestrator\nin two lines");
    pane.wait_for_state(State::Awake);
    pane.wait_for_text("REPLY-2");
    pane.wait_for_text("my own draft");
    pane.wait_for_activity(&["idle", "done"]);
    assert_eq!(
        send_composer(&pane),
        ["first turn", "from the orchestrator\nin two lines", "my own draft"]
    );
    assert_eq!(times_sent(&bed, "orchestrator"), 1);
}

#[test]
fn a_prompt_to_claude_is_delivered_once_and_apart_from_the_draft() {
    a_prompt_is_delivered_once_and_apart_from_the_draft("claude");
}

#[test]
fn a_prompt_to_codex_is_delivered_once_and_apart_from_the_draft() {
    a_prompt_is_delivered_once_and_apart_from_the_draft("codex --no-daemon");
}

#[test]
fn a_prompt_to_opencode_is_delivered_once_and_apart_from_the_draft() {
    a_prompt_is_delivered_once_and_apart_from_the_draft("opencode");
}

fn named_sleeper<'bed>(bed: &'bed Bed, start: &str) -> Pane<'bed> {
    let pane = bed.idle_agent(start);
    pane.name_agent("worker");
    pane.sleep();
    pane
}

#[test]
fn input_waits_out_a_start_that_herdr_already_calls_idle() {
    let bed = Bed::scripted(MANUAL);
    let pane = named_sleeper(&bed, "STAND_IN_START_MS=5000 claude");
    prompt(&pane, "be patient");
    pane.wait_for_text("REPLY-2");
    assert_eq!(bed.model().turns()[1].prompts, ["first turn", "be patient"]);
}

#[test]
fn input_never_goes_into_a_dialog() {
    let bed = Bed::scripted(MANUAL);
    let pane = named_sleeper(&bed, "claude");
    bed.write("h/stand-in-dialog", "");
    prompt(&pane, "after the dialog");
    pane.wait_for_text("Do you want to proceed?");
    let is_open = || pane.screen().contains("Do you want to proceed?");
    bed.assert_stays("the dialog is open", Duration::from_secs(4), is_open);
    pane.press("esc");
    pane.wait_for_text("REPLY-2");
    assert_eq!(bed.model().turns()[1].prompts, ["first turn", "after the dialog"]);
}

#[test]
fn if_the_resume_fails_the_input_is_kept_and_shown_and_no_shell_gets_it() {
    let bed = Bed::scripted(MANUAL);
    let pane = named_sleeper(&bed, "claude");
    let cause = bed.write("h/stand-in-fails", "no licence");
    prompt(&pane, "touch ran");
    pane.wait_for_state(State::Failed);
    pane.wait_for_text("no licence");
    pane.wait_for_text("touch ran");

    fs::remove_file(cause).unwrap();
    pane.press("enter");
    pane.wait_for_text("REPLY-2");
    assert_eq!(times_sent(&bed, "touch ran"), 1);
    assert!(!bed.project().join("ran").exists());
}
