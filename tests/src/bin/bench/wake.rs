//! How long a wake takes.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hibernate_protocol::Target;
use hibernate_protocol::control::Request;
use hibernate_tests::process::Signal;
use hibernate_tests::{Options, Pane, State, TestEnv, programs};
use rustix::termios::{self, OptionalActions};

use crate::measure::{self, Effort, FileEvent, Times, moment_when, rest, row};

/// The argument that makes this program the floor's placeholder.
pub const PLACEHOLDER: &str = "--placeholder";
/// How long the pointer rests on a tab, from when that is reported until the click.
const HOVER: Duration = Duration::from_millis(500);

/// How other plugins wake an agent.
const HOOK: &str = r#"
const { spawnSync } = require("node:child_process");
const { HERDR_BIN_PATH: herdr, HERDR_PANE_ID: pane } = process.env;
if (pane !== "w1:p1") {
  spawnSync(herdr, ["agent", "get", pane]);
  spawnSync(herdr, ["agent", "start", "bench", "--kind", "claude", "--pane", pane]);
}
"#;
const HOOK_MANIFEST: &str = r#"
id = "hook"
name = "Hook"
version = "0.1.0"
min_herdr_version = "0.8.2"
platforms = ["linux"]
events = [{ on = "pane.focused", command = ["node", "hook.js"] }]
"#;

/// The least that can wake an agent: it runs `claude` on focus-in.
pub fn be_the_placeholder() -> Result<()> {
    let mut raw = termios::tcgetattr(io::stdin())?;
    raw.make_raw();
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    io::stderr().write_all(b"\x1b[?1004hwaiting for focus")?;
    io::stdin().lock().bytes().map_while(Result::ok).find(|byte| *byte == b'I');
    Err(Command::new("claude").exec().into())
}

pub fn focus_to_exec(effort: Effort) {
    let bare = || TestEnv::start(Options { stand_in_agents: true, ..Options::default() });
    let envs = [bare(), bare(), measure::installed(false, "")];
    for env in &envs {
        // A file of its own, so that nothing else opens it.
        env.run("sh", &["-c", "cd ../bin && cp claude copy && mv copy claude"]).exits(0);
    }
    let [floor_env, hook_env, our_env] = &envs;
    let node = programs::installed("node").expect("the hook baseline needs node");
    std::os::unix::fs::symlink(node, hook_env.path("bin/node")).expect("a link in the environment");
    hook_env.write("project/hook.js", HOOK);
    hook_env.write("project/herdr-plugin.toml", HOOK_MANIFEST);
    hook_env.run("herdr", &["plugin", "link", &hook_env.project().to_string_lossy()]).exits(0);
    // This program, by name: `build_missing` may have replaced the file that is running.
    let placeholder = programs::built(env!("CARGO_BIN_NAME"));
    let sleeper = our_env.idle_agent("claude");

    let [mut floor, mut hook, mut ours] = [(); 3].map(|()| Times::default());
    for _ in 0..effort.of(30) {
        let pane = floor_env.tab("floor");
        pane.enter(&format!("'{}' {PLACEHOLDER}", placeholder.display()));
        pane.wait_for_text("waiting for focus");
        floor.push(time_to_exec(&pane));
        discard(&pane);

        let pane = hook_env.tab("hook");
        hook.push(time_to_exec(&pane));
        discard(&pane);

        sleeper.sleep();
        sleeper.wait_for_sleeper();
        ours.push(time_to_exec(&sleeper));
        sleeper.wait_for_state(State::Awake);
        our_env.look_away();
    }
    row("Focus to exec: the floor", &floor, "");
    row("Focus to exec: the hook", &hook, "");
    let over = ours.median() / floor.median();
    let under = hook.median() / ours.median();
    row(
        "Focus to exec",
        format_args!("{ours}: {over:.1}× the floor, {under:.1}× faster than the hook"),
        "at most 2.5×, at least 5×",
    );
}

/// Closes a baseline's tab once its agent is up.
fn discard(pane: &Pane) {
    pane.wait_for_composer();
    pane.env.look_away();
    pane.job().signal(Signal::KILL);
    pane.call("pane.close", hibernate_tests::json!({}));
}

/// From the request for focus until the kernel opens the agent's executable.
fn time_to_exec(pane: &Pane) -> Duration {
    rest();
    let mut opened =
        measure::watch_file(&pane.env.path("bin/claude"), FileEvent::Opened).expect("inotify");
    thread::scope(|scope| {
        let exec = scope.spawn(move || opened.read(&mut [0; 256]).map(|_| Instant::now()));
        let start = Instant::now();
        pane.show();
        exec.join().expect("no panic").expect("an event") - start
    })
}

pub fn focus_to_composer(effort: Effort) {
    if !measure::is_live("Focus to a usable composer") {
        return;
    }
    let env = measure::installed(true, "prewake = true");
    let pane = env.idle_agent("claude");
    let composer =
        || moment_when("the composer", Duration::from_millis(10), || pane.shows_composer("claude"));
    let fall_asleep = || {
        env.look_away();
        pane.sleep();
        pane.wait_for_sleeper()
    };

    let [mut by_hand, mut by_click, mut hovered] = [(); 3].map(|()| Times::default());
    for _ in 0..effort.of(15) {
        fall_asleep();
        let command = pane.status().and_then(|status| status.resume_command).expect("a command");
        pane.press("ctrl+c");
        pane.wait_for_prompt();
        pane.show();
        pane.send(&format!("clear\r{command}"));
        rest();
        let start = Instant::now();
        pane.press("enter");
        by_hand.push(composer() - start);

        fall_asleep();
        rest();
        let start = Instant::now();
        pane.show();
        by_click.push(composer() - start);

        fall_asleep();
        rest();
        let target = Some(Target::Tab(pane.tab.as_str().into()));
        let daemon = env.daemon_client();
        thread::scope(|scope| {
            scope.spawn(|| daemon.act(&Request::Hover { target }).expect("the daemon answers"));
            thread::sleep(HOVER);
            let start = Instant::now();
            pane.show();
            hovered.push(composer() - start);
        });
        daemon.act(&Request::Hover { target: None }).expect("the daemon answers");
    }
    let more = (by_click.median() / by_hand.median() - 1.0) * 100.0;
    row("Claude Code resumed by hand, to a usable composer", &by_hand, "");
    row("Focus to a usable composer", format_args!("{by_click}: {more:+.0}%"), "within 10%");
    let saved = by_click.median() - hovered.median();
    row(
        &format!("The same with `prewake`, after a hover of {} ms", HOVER.as_millis()),
        format_args!("{hovered}: {saved:.0} ms saved"),
        "",
    );
}
