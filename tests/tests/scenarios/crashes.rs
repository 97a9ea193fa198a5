//! SIGKILL of the daemon, the handover or the sleeper at each step of a stop and of a wake.

use std::time::Duration;

use hibernate_tests::process::Signal;
use hibernate_tests::{MANUAL, Options, Pane, State, TestEnv, skip};

/// An environment whose daemon or sleeper kills itself at `step`, once.
fn crashing_at(step: &str) -> Option<TestEnv> {
    if !cfg!(debug_assertions) {
        skip("only a debug build crashes on request");
        return None;
    }
    let options = Options { environment: &[("HIBERNATE_CRASH_AT", step)], ..Options::default() };
    Some(TestEnv::start(options).with_plugin(MANUAL))
}

/// Asserts that the pane holds one agent with its conversation, and can still sleep and wake.
#[track_caller]
fn assert_whole(pane: &Pane) {
    pane.assert_remembers();
    assert_eq!((pane.env.agents().len(), pane.env.status().panes.len()), (1, 1));
    pane.sleep();
    pane.wake();
}

fn something_dies_in_a_stop(step: &str) {
    let Some(env) = crashing_at(step).map(TestEnv::without_functions) else { return };
    let pane = env.idle_agent("STAND_IN_MCP=1 claude");
    pane.wait_until_stoppable();
    let tree = pane.job().tree();
    env.hibernate(&["sleep", &pane.id]);
    env.wait_until("the crash", || env.state_dir().join(format!("crashed-{step}")).exists());

    // A stop that had not sent its signal may be called off.
    let settled =
        pane.wait_for_status("settled", |s| matches!(s.state, State::Awake | State::Asleep));
    if settled.state == State::Asleep {
        pane.wait_for_sleeper();
        assert!(tree.iter().all(|process| !process.is_alive()));
        pane.show();
    } else {
        assert_eq!(step, "after-record");
    }
    assert_whole(&pane);
}

fn something_dies_in_a_wake(step: &str) {
    let Some(env) = crashing_at(step) else { return };
    let pane = env.sleeper("claude");
    let daemon = env.daemon().unwrap();
    let sleeper = pane.wait_for_sleeper();
    pane.wait_for_activity(&["idle", "done"]);
    env.run("herdr", &["agent", "prompt", &pane.id, "while you slept"]).exits(0);
    env.wait_until("the crash", || !daemon.is_alive() || !sleeper.is_alive());

    let deliveries = || {
        let turns = env.model().turns();
        turns.last().unwrap().prompts.iter().filter(|text| text.contains("while you slept")).count()
    };
    let kept = || pane.status().and_then(|s| s.kept_input).is_some_and(|k| k.contains("you slept"));
    pane.wait_for_status("settled", |status| match status.state {
        State::Awake => true,
        State::Asleep | State::Failed => pane.has_sleeper() && pane.job() != sleeper,
        _ => false,
    });
    env.hibernate(&["wake", &pane.id]);
    pane.wait_for_state(State::Awake);
    env.wait_until("the prompt to be delivered or kept", || {
        // A sleeper that dies between a prompt and its Enter has only a draft to hand on.
        deliveries() > 0 || kept() || pane.screen().contains("while you slept")
    });
    env.assert_stays("it is delivered once at most", Duration::from_secs(1), || deliveries() <= 1);

    // What was pasted and not submitted is still in the composer.
    pane.wait_for_activity(&["idle", "done"]);
    pane.press("ctrl+u");
    assert_whole(&pane);
}

macro_rules! crashes {
    ($($name:ident: $scenario:ident($step:literal),)*) => {$(
        #[test]
        fn $name() {
            $scenario($step);
        }
    )*};
}

crashes! {
    a_stop_survives_a_crash_after_the_record: something_dies_in_a_stop("after-record"),
    a_stop_survives_a_crash_after_the_signal: something_dies_in_a_stop("after-signal"),
    a_stop_survives_a_crash_after_the_exit: something_dies_in_a_stop("after-exit"),
    a_stop_survives_a_crash_with_the_shell_held: something_dies_in_a_stop("after-hold"),
    a_stop_survives_a_crash_before_the_prompt: something_dies_in_a_stop("before-prompt"),
    a_stop_survives_a_crash_after_the_typing: something_dies_in_a_stop("after-line"),
    a_stop_survives_a_crash_after_the_sleeper_starts: something_dies_in_a_stop("after-sleeper"),
    a_wake_survives_a_crash_before_the_note: something_dies_in_a_wake("before-note"),
    a_wake_survives_a_crash_before_the_exec: something_dies_in_a_wake("before-exec"),
    a_wake_survives_a_crash_after_the_exec: something_dies_in_a_wake("after-wake"),
    a_wake_survives_a_crash_before_the_delivery: something_dies_in_a_wake("before-deliver"),
    a_wake_survives_a_crash_after_the_delivery: something_dies_in_a_wake("after-deliver"),
}

#[test]
fn a_sleeper_that_is_killed_is_replaced() {
    let env = TestEnv::installed(MANUAL);
    let pane = env.idle_agent("claude");
    pane.name_agent("bob");
    pane.sleep();
    let killed = pane.wait_for_sleeper();
    killed.signal(Signal::KILL);
    env.wait_until("another sleeper", || !killed.is_alive() && pane.has_sleeper());
    pane.wait_for_name("bob");
    pane.show();
    assert_whole(&pane);
}

#[test]
fn an_agent_killed_as_it_starts_keeps_its_record() {
    let env = TestEnv::scripted(MANUAL);
    let pane = env.sleeper("STAND_IN_START_MS=3000 claude");
    pane.wait_for_sleeper();
    pane.press("space");
    env.wait_for("the agent", || env.agents().pop()).signal(Signal::KILL);
    pane.wait_for_state(State::Failed);
    pane.wake();
    pane.assert_remembers();
}
