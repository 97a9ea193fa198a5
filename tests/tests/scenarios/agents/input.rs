//! What is typed, pasted or sent to a sleeper.

use std::fs;
use std::time::Duration;

use hibernate_tests::{MANUAL, Pane, State, TestEnv};

use super::times_sent;

fn prompt(pane: &Pane, text: &str) {
    pane.wait_for_name("worker");
    pane.env.run("herdr", &["agent", "prompt", "worker", text]).exits(0);
}

/// Presses Enter, and returns all that the model has then been told.
fn send_composer(pane: &Pane) -> Vec<String> {
    let before = pane.env.model().turns().len();
    pane.press("enter");
    pane.env.wait_for("a turn", || pane.env.model().turns().into_iter().nth(before)).prompts
}

#[test]
fn what_is_typed_and_pasted_arrives_in_order_and_unsent() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    pane.send("typed, \x1b[200~pasted\nin two lines\x1b[201~, typed again");
    pane.wait_for_state(State::Awake);
    pane.wait_for_text("typed again");
    assert_eq!(env.model().turns().len(), 1);
    assert_eq!(send_composer(&pane), ["first turn", "typed, pasted\nin two lines, typed again"]);
}

#[test]
fn a_space_only_wakes_and_a_letter_begins_the_sentence_however_long_the_pause() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("claude");
    pane.send(" ");
    pane.wait_for_state(State::Awake);
    assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
    pane.sleep();
    pane.send("I ");
    pane.wait_for_state(State::Awake);
    assert_eq!(pane.say("see").prompts[2], "I see");
}

#[test]
fn what_is_typed_during_a_start_is_shown_and_can_be_edited() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("STAND_IN_START_MS=6000 opencode");
    pane.send("never mind\x03elete old files\x17logs\x1b[Hd");
    pane.wait_for_text("what you type is held");
    pane.wait_for_text("You typed: delete old logs");
    let status = pane.wait_for_status("holding", |status| status.held_input.is_some());
    assert_eq!(
        (status.state, status.held_input.unwrap()),
        (State::Waking, "delete old logs".into())
    );
    assert_eq!(status.reasons, ["it is starting"]);
    pane.press("enter");
    pane.wait_for_text("REPLY-2");
    assert_eq!(env.model().turns()[1].prompts, ["first turn", "delete old logs"]);
}

#[test]
fn prompts_in_a_row_arrive_in_order_each_as_a_turn() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.sleeper("STAND_IN_START_MS=3000 opencode");
    let prompts = ["one", "two\twith a tab", "three"];
    pane.send(&prompts.map(|text| format!("\x1b[200~{text}\x1b[201~\r")).concat());
    pane.wait_for_text("REPLY-4");
    let turns = env.model().turns().into_iter().skip(1);
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        Vec::from_iter(turns.map(|turn| words(turn.prompts.last().unwrap()))),
        prompts.map(words)
    );
}

#[test]
fn an_enter_that_a_starting_agent_drops_is_pressed_again() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.agent("STAND_IN_DROPS_ENTER_MS=1500 codex --no-daemon 'first turn'");
    pane.wait_for_text("REPLY-1");
    pane.sleep();
    pane.send("yes\r");
    pane.wait_for_text("REPLY-2");
    assert_eq!(env.model().turns()[1].prompts, ["first turn", "yes"]);
}

#[test]
fn a_wake_with_no_composer_ends_and_its_input_is_kept() {
    for relay in [true, false] {
        let env = TestEnv::scripted(&format!(
            "{MANUAL}[host]\nstart_timeout = \"3s\"\nrelay = {relay}\n"
        ));
        let pane = env.sleeper("claude");
        let loading = env.write("h/stand-in-loads", "");
        pane.send("never delivered\r");
        assert_eq!(pane.wait_for_state(State::Awake).kept_input.unwrap(), "never delivered");
        fs::remove_file(loading).unwrap();
        pane.wait_for_composer();
        assert_eq!(pane.say("second turn").prompts, ["first turn", "second turn"]);
    }
}

#[test]
fn a_sleeper_stays_on_the_main_screen() {
    let env = TestEnv::installed(MANUAL);
    let _client = env.attach_client();
    let pane = env.idle_agent("claude");
    pane.show();
    pane.sleep();
    let terminal = fs::File::open(pane.wait_for_sleeper().terminal().unwrap()).unwrap();
    let width = || rustix::termios::tcgetwinsize(&terminal).unwrap().ws_col;
    let asleep = width();
    pane.press("ctrl+c");
    pane.wait_for_prompt();
    env.assert_stays("the pane keeps its size", Duration::from_secs(1), || width() == asleep);
}

fn a_prompt_is_delivered_once_and_apart_from_the_draft(start: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(start);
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
    assert_eq!(times_sent(&env, "orchestrator"), 1);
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

fn named_sleeper<'env>(env: &'env TestEnv, start: &str) -> Pane<'env> {
    let pane = env.idle_agent(start);
    pane.name_agent("worker");
    pane.sleep();
    pane
}

#[test]
fn input_waits_out_a_start_that_herdr_already_calls_idle() {
    let env = TestEnv::scripted(MANUAL);
    let pane = named_sleeper(&env, "STAND_IN_START_MS=5000 claude");
    prompt(&pane, "be patient");
    pane.wait_for_text("REPLY-2");
    assert_eq!(env.model().turns()[1].prompts, ["first turn", "be patient"]);
}

#[test]
fn input_never_goes_into_a_dialog() {
    let env = TestEnv::scripted(MANUAL);
    let pane = named_sleeper(&env, "claude");
    env.write("h/stand-in-dialog", "");
    prompt(&pane, "after the dialog");
    pane.wait_for_text("Do you want to proceed?");
    let is_open = || pane.screen().contains("Do you want to proceed?");
    env.assert_stays("the dialog is open", Duration::from_secs(4), is_open);
    pane.press("esc");
    pane.wait_for_text("REPLY-2");
    assert_eq!(env.model().turns()[1].prompts, ["first turn", "after the dialog"]);
}

#[test]
fn if_the_resume_fails_the_input_is_kept_and_shown_and_no_shell_gets_it() {
    let env = TestEnv::scripted(MANUAL);
    let pane = named_sleeper(&env, "claude");
    let cause = env.write("h/stand-in-fails", "no licence");
    prompt(&pane, "touch ran");
    pane.wait_for_state(State::Failed);
    pane.wait_for_text("no licence");
    pane.wait_for_text("touch ran");

    fs::remove_file(cause).unwrap();
    pane.press("enter");
    pane.wait_for_text("REPLY-2");
    assert_eq!(times_sent(&env, "touch ran"), 1);
    assert!(!env.project().join("ran").exists());
}
