//! The conversation outlives clean-ups, and what is saved of it stays private.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use hibernate_tests::{MANUAL, Pane, State, TestEnv};

use super::{call, files_holding, files_under, manual};

/// Puts it to sleep, and returns the agent's own file of its conversation.
fn transcript_of(pane: &Pane) -> PathBuf {
    let name = format!("{}.jsonl", pane.sleep().session_id.unwrap());
    let folders =
        [".claude/projects", ".codex/sessions"].map(|folder| pane.env.home().join(folder));
    let mut files = folders.iter().flat_map(|folder| files_under(folder));
    files.find(|file| file.to_string_lossy().ends_with(&name)).unwrap()
}

fn is_put_back(start: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(start);
    fs::remove_file(transcript_of(&pane)).unwrap();
    pane.wake();
    pane.assert_remembers();
    fs::File::options().write(true).open(transcript_of(&pane)).unwrap().set_len(10).unwrap();
    pane.wake();
    assert_eq!(pane.say("all there?").prompts.len(), 3);
}

#[test]
fn claudes_transcript_is_put_back_if_deleted_or_cut() {
    is_put_back("claude");
}

#[test]
fn codexs_transcript_is_put_back_if_deleted_or_cut() {
    is_put_back("codex --no-daemon");
}

#[test]
fn a_shared_database_is_not_copied() {
    let env = TestEnv::installed(MANUAL);
    assert!(!env.sleeper("opencode").record_dir().join("transcript").exists());
}

fn runs_elsewhere(start: &str, resume: &str) {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent(start);
    let session = pane.sleep().session_id.unwrap();
    let other = env.agent(&format!("{resume} {session}"));
    other.wait_for_text("REPLY-1");
    other.say("said elsewhere");

    pane.press("enter");
    pane.wait_for_text(&format!("already running in pane {}", other.id));
    assert_eq!(env.agents(), [other.job()]);

    // What was said there is newer than our copy, and stays.
    other.quit();
    pane.press("enter");
    pane.wait_for_state(State::Awake);
    assert_eq!(pane.say("and here").prompts[..2], ["first turn", "said elsewhere"]);
}

#[test]
fn claude_is_not_started_while_its_session_runs_elsewhere() {
    runs_elsewhere("claude", "claude --resume");
}

#[test]
fn codex_is_not_started_while_its_session_runs_elsewhere() {
    runs_elsewhere("codex --no-daemon", "codex --no-daemon resume");
}

#[test]
fn opencode_is_not_started_while_its_session_runs_elsewhere() {
    runs_elsewhere("opencode", "opencode --session");
}

#[test]
fn the_screen_the_draft_and_the_copy_are_private_and_go_on_wake() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.paste("unsent words");
    pane.wait_for_text("unsent words");
    pane.sleep();
    let folder = pane.record_dir();
    assert!(folder.join("screen").exists() && folder.join("transcript").exists());
    for path in files_under(&folder).iter().chain([&folder]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    pane.wake();
    env.wait_until("all three to go", || {
        ["first turn", "unsent words"].iter().all(|text| files_holding(&env, text).is_empty())
    });
}

#[test]
fn the_screen_and_the_copy_can_each_be_turned_off() {
    for (setting, left) in [("screens", "transcript"), ("transcripts", "screen")] {
        let env = TestEnv::installed(&manual(&format!("[save]\n{setting} = false")));
        let pane = env.sleeper("claude");
        assert_eq!(files_holding(&env, "first turn"), [pane.record_dir().join(left)]);
        pane.wake();
        pane.assert_remembers();
    }
}

#[test]
fn the_person_is_told_if_claudes_commands_no_longer_start_where_they_did() {
    let env = TestEnv::installed(MANUAL);
    env.write("project/sub/file", "");
    let pane = env.idle_agent("claude --permission-mode default --allowedTools Bash");
    call(&pane, "Bash", r#"{"command":"cd sub"}"#);
    pane.sleep();
    pane.wake();
    let is_told = |reasons: &[String]| reasons.concat().contains("its commands ran in sub");
    pane.wait_for_status("with the notice", |status| is_told(&status.reasons));
    pane.say("go on");
    pane.wait_for_status("without it", |status| !is_told(&status.reasons));
}
