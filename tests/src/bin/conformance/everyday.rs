//! Ordinary set-ups of an agent, each left alone for a short idle window.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hibernate_tests::{HASTY, MANUAL, State, TestEnv};
use serde::Deserialize;

use crate::run::Run;
use crate::setup::Setup;
use crate::twin::take_steps;

/// How many agents run at once, and how long they get to fall asleep.
const BATCH: usize = 5;
const PATIENCE: Duration = Duration::from_secs(40);

/// A line under `[everyday]` in an agent's file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SetUp {
    /// The shell line, in which `{}` is the agent with its usual flags.
    start: Option<String>,
    unprompted: bool,
    /// A last prompt.
    say: Option<String>,
    /// Commands to enter, or keys to send.
    steps: Vec<String>,
    /// It runs in a worktree of the agent's own, and must wake there with its conversation.
    worktree: bool,
    /// Words of the reason for which it may stay awake.
    awake: Option<String>,
}

/// Prints a row for each set-up. Returns whether all slept that have no reason not to.
pub fn check(kind: &str, setup: &Setup, release: Option<&Path>, only: &[String]) -> Result<bool> {
    let chosen: Vec<_> =
        setup.everyday.iter().filter(|(name, _)| only.is_empty() || only.contains(name)).collect();
    let mut slept = 0;
    let mut has_passed = true;
    for batch in chosen.chunks(BATCH) {
        let env = setup.install(kind, release)?;
        let commit =
            "-c user.name=test -c user.email=test@example.com commit --allow-empty -m start";
        env.run("git", &Vec::from_iter(commit.split(' '))).exits(0);
        let outcomes = leave_alone(&env, kind, setup, batch);
        for (name, set_up) in batch {
            let Some(why) = &outcomes[name.as_str()] else {
                slept += 1;
                println!("| {kind} | {name} | slept |");
                continue;
            };
            let is_allowed = set_up.awake.as_ref().is_some_and(|words| why.contains(words));
            has_passed &= is_allowed;
            println!(
                "| {kind} | {name} | {}: {why} |",
                if is_allowed { "awake" } else { "FAILED" }
            );
        }
    }
    println!("{kind}: {slept} of {} slept", chosen.len());
    Ok(has_passed)
}

/// Why each stays awake, if it does.
fn leave_alone<'a>(
    env: &TestEnv,
    kind: &str,
    setup: &Setup,
    batch: &[(&'a String, &SetUp)],
) -> BTreeMap<&'a str, Option<String>> {
    let start = |set_up| panic::catch_unwind(AssertUnwindSafe(|| start(env, kind, setup, set_up)));
    let runs: Vec<_> = batch.iter().map(|(_, set_up)| start(set_up).ok()).collect();
    let reason = |run: &Option<Run>| match run.as_ref().and_then(|run| run.pane.status()) {
        Some(status) if status.state == State::Asleep => None,
        Some(status) => Some(status.reasons.join("; ")),
        None => Some("it could not be set up".to_owned()),
    };
    env.configure(HASTY);
    let began = Instant::now();
    while began.elapsed() < PATIENCE && runs.iter().any(|run| reason(run).is_some()) {
        thread::sleep(Duration::from_secs(2));
    }
    let outcomes =
        batch.iter().map(|(name, _)| name.as_str()).zip(runs.iter().map(reason)).collect();
    env.configure(MANUAL);
    for (run, (_, set_up)) in runs.iter().zip(batch) {
        if let Some(run) = run.as_ref().filter(|_| set_up.worktree && reason(run).is_none()) {
            run.wake();
            let directory = run.pane.job().directory().expect("its directory");
            assert!(directory.join(".git").is_file(), "{} is no worktree", directory.display());
            let heard = run.say(&format!("more for {}.", run.pane.id));
            assert!(heard.contains("the words of"), "{heard}");
        }
    }
    outcomes
}

fn start<'env>(env: &'env TestEnv, kind: &str, setup: &'env Setup, set_up: &SetUp) -> Run<'env> {
    let run = Run::start_as(env, kind, setup, set_up.start.as_deref().unwrap_or("{}"));
    run.wait_until_idle();
    if !set_up.unprompted {
        run.say(&format!("the words of {}.", run.pane.id));
    }
    if let Some(prompt) = &set_up.say {
        run.paste(prompt);
        run.submit(prompt);
    }
    take_steps(&run, &set_up.steps);
    run
}
