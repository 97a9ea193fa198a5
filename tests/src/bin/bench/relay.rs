//! What the relay costs, beside an agent that was started by hand.

use std::io::Read;
use std::thread;
use std::time::{Duration, Instant};

use hibernate_tests::{Pane, State};

use crate::footprint;
use crate::measure::{self, Effort, FileEvent, Times, megabytes, moment_when, rest, row};

pub fn overhead(effort: Effort) {
    let env = measure::installed(false, "");
    let _client = env.attach_client();
    let log = env.project().join("input");
    let command = format!("STAND_IN_INPUT_LOG={} claude", log.display());
    let panes = [env.idle_agent(&command), env.sleeper(&command)];
    panes[1].wake();

    let mut reads = measure::watch_file(&log, FileEvent::Written).expect("inotify");
    let [mut keys, mut floods] = [(); 2].map(|()| [Times::default(), Times::default()]);
    for _ in 0..effort.of(400) {
        for (pane, times) in panes.iter().zip(&mut keys) {
            thread::sleep(Duration::from_millis(25));
            times.push(thread::scope(|scope| {
                let read = scope.spawn(|| reads.read(&mut [0; 256]).map(|_| Instant::now()));
                let start = Instant::now();
                pane.press("left");
                read.join().expect("no panic").expect("an event") - start
            }));
        }
    }
    for _ in 0..effort.of(7) {
        panes.iter().zip(&mut floods).for_each(|(pane, times)| times.push(flood(pane, effort)));
    }
    let [plain, relayed] = &keys;
    let added = keys[1].median() - keys[0].median();
    row(
        "A key through the relay",
        format_args!("{added:+.2} ms: {relayed} against {plain}"),
        "under 0.2 ms more",
    );
    let [plain, relayed] = &floods;
    let kept = floods[0].median() / floods[1].median() * 100.0;
    row(
        "Output through the relay",
        format_args!("{kept:.0}% of the throughput: {relayed} against {plain}"),
        "95%",
    );
    footprint(&panes[1], effort);
    held_input(effort);
}

/// The time that the agent takes to print a million lines, in view.
fn flood(pane: &Pane, effort: Effort) -> Duration {
    let done = pane.env.project().join("done");
    pane.show();
    pane.paste(&format!("/run seq -f %070.0f {}; touch done", effort.of(1_000_000)));
    rest();
    let start = Instant::now();
    pane.press("enter");
    moment_when("the last line", Duration::from_millis(5), || std::fs::remove_file(&done).is_ok())
        - start
}

fn footprint(pane: &Pane, effort: Effort) {
    let ours =
        || pane.relay().expect("a relay").tree().into_iter().filter(|process| process.is_host());
    for _ in 0..effort.of(10) {
        pane.sleep();
        pane.send("a prompt\r");
        pane.wait_for_state(State::Awake);
    }
    pane.wait_until_stoppable();
    rest();
    let memory = ours().map(|process| process.anonymous_memory()).sum();
    row("A relay and its monitor, after ten wakes", megabytes(memory), "1 MB");

    let wake_ups = || ours().map(|process| process.wake_ups()).sum::<u64>();
    let window = effort.of(30);
    let before = wake_ups();
    thread::sleep(Duration::from_secs(window as u64));
    row(&format!("Their wake-ups in {window} s"), wake_ups() - before, "no timer");
    pane.sleep();
    rest();
    row("The same process as a sleeper again", footprint::memory(pane.wait_for_sleeper()), "1 MB");
}

fn held_input(effort: Effort) {
    let env = measure::installed(true, "");
    let pane = env.idle_agent("claude");
    let round = |_| {
        pane.sleep();
        rest();
        pane.send("held");
        let often = Duration::from_millis(5);
        let composer = moment_when("the composer", often, || pane.shows_composer("claude"));
        let shown = moment_when("the text", often, || pane.screen().contains("held"));
        pane.wait_for_state(State::Awake);
        pane.press("ctrl+u");
        shown - composer
    };
    let agent = if env.is_live() { "Claude Code" } else { "the stand-in" };
    row(
        &format!("Composer ready to held input in it, {agent}"),
        Times::from_iter((0..effort.of(15)).map(round)),
        "300 ms",
    );
}
