//! The same agent comes back, and hidden work is never killed.

mod codex;
mod drafts;
mod drift;
mod environment;
mod explain;
mod hidden_work;
mod input;
mod launch;
mod profiles;
mod settings;
mod transcripts;
mod twins;
mod wrappers;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hibernate_tests::{MANUAL, Pane, State, TestEnv};

/// Asserts that not even the person's own `sleep` stops it, and returns what `explain` printed.
#[track_caller]
fn assert_refused(pane: &Pane, code: &str, words: &str) -> String {
    let explanation = pane.env.wait_for(&format!("a refusal as {code}: {words}"), || {
        pane.status()?.reason_codes.iter().find(|found| *found == code)?;
        Some(pane.env.hibernate(&["explain", &pane.id]).stdout).filter(|said| said.contains(words))
    });
    let agent = pane.foreground().expect("an agent in front");
    let refusal = pane.env.hibernate(&["sleep", &pane.id]).exits(1);
    assert!(agent.is_alive() && !pane.has_sleeper(), "{refusal}");
    explanation
}

/// Puts it to sleep and wakes it. Returns its new arguments, with `ID` for its session.
#[track_caller]
fn cycle(pane: &Pane) -> String {
    let session = pane.sleep().session_id.expect("a session");
    pane.wake();
    pane.wait_for_state(State::Awake);
    let argv = pane.job().argv();
    let program = usize::from(argv[0] == "node");
    argv[program + 1..].join(" ").replace(session.as_str(), "ID")
}

/// Types `text` and presses Enter once it shows, as for a slash command.
#[track_caller]
fn command(pane: &Pane, text: &str) {
    let shown = |screen: String| screen.matches(text).count();
    let earlier = shown(pane.screen());
    pane.paste(text);
    pane.env.wait_until(&format!("{text} to show"), || shown(pane.screen()) > earlier);
    pane.press("enter");
}

/// Has the model call a tool, and waits for the turn to end.
#[track_caller]
fn call(pane: &Pane, tool: &str, input: &str) {
    pane.say(&format!("CALL {tool} {input}"));
}

/// An idle agent whose last turn was long enough to be seen. For an agent whose draft cannot be
/// read, only that shows that what was typed has been sent.
#[track_caller]
fn seen_idle<'env>(env: &'env TestEnv, start: &str) -> Pane<'env> {
    let pane = env.idle_agent(start);
    pane.submit("HOLD");
    see_turn(&pane);
    pane
}

/// Lets a `HOLD` turn end, once the daemon has seen it run.
#[track_caller]
fn see_turn(pane: &Pane) {
    pane.wait_for_reason("working");
    pane.env.model().release();
    pane.wait_for_status("at rest", |status| status.idle_ms.is_some());
}

/// Presses `key` until the screen shows `text`.
#[track_caller]
fn press_until(pane: &Pane, key: &str, text: &str) {
    for _ in 0..8 {
        let before = pane.screen();
        if before.contains(text) {
            return;
        }
        let footer = |screen: &str| screen.trim_end().lines().rev().take(4).collect::<String>();
        pane.send(key);
        // A real agent drops a key that comes just as a turn ends, or acts on it further up.
        let sent = Instant::now();
        let is_overdue = || pane.env.is_live() && sent.elapsed() > Duration::from_secs(10);
        pane.env.wait_until("the key to act", || {
            footer(&pane.screen()) != footer(&before) || is_overdue()
        });
    }
    panic!("no press of {key:?} brought {text:?}");
}

/// Adds to the config under which nothing sleeps by itself.
fn manual(more: &str) -> String {
    format!("{MANUAL}\n{more}\n")
}

/// A shell script on the `PATH`.
pub fn script(env: &TestEnv, name: &str, body: &str) -> PathBuf {
    let path = env.write(Path::new("bin").join(name), format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The files of the plugin's session that hold `text`.
fn files_holding(env: &TestEnv, text: &str) -> Vec<PathBuf> {
    let holds = |file: &PathBuf| {
        fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    files_under(&env.session_dir()).into_iter().filter(holds).collect()
}

/// The turns whose newest prompt holds `text`.
fn times_sent(env: &TestEnv, text: &str) -> usize {
    let turns = env.model().turns();
    turns.iter().filter(|turn| turn.prompts.last().is_some_and(|last| last.contains(text))).count()
}
