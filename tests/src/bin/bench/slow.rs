//! How long one slow pane holds up the others.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::thread;
use std::time::{Duration, Instant};

use hibernate_protocol::control::Request;
use hibernate_tests::{MANUAL, Pane, TestEnv, json};

use crate::measure::{self, Effort, row};

const TRANSCRIPT_SIZE: usize = 200_000_000;

pub fn hold_up(_: Effort) {
    let env = measure::installed(false, "");
    let pane = env.idle_agent("claude");
    pane.wait_until_stoppable();
    lengthen_transcript(&env);
    report(&env, "a transcript of 200 MB is first read", || drop(pane.wait_until_stoppable()));
    report(&env, "its agent is stopped", || drop(pane.sleep()));
    report(&env, "its agent wakes", || pane.wake());

    let env = TestEnv::scripted(&format!("{MANUAL}[host]\nrelay = false\n"));
    let pane = with_long_draft(&env);
    report(&env, "a draft of 15 lines is put back with no relay", || pane.wake());
}

fn lengthen_transcript(env: &TestEnv) {
    let first = |folder| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let transcript = first(first(env.home().join(".claude/projects")));
    let message =
        json!({"role": "assistant", "content": [{"type": "text", "text": "x".repeat(900)}]});
    let line = format!("{}\n", json!({"type": "assistant", "message": message}));
    let mut file = BufWriter::new(File::options().append(true).open(transcript).unwrap());
    (0..TRANSCRIPT_SIZE / line.len()).for_each(|_| file.write_all(line.as_bytes()).unwrap());
    file.into_inner().unwrap().sync_all().unwrap();
}

fn with_long_draft(env: &TestEnv) -> Pane<'_> {
    let pane = env.sleeper("claude");
    pane.wait_for_sleeper();
    pane.wake();
    (1..=15).for_each(|number| pane.paste(&format!("line {number} of the draft\n")));
    pane.paste("the end");
    pane.wait_for_text("the end");
    pane.sleep();
    pane
}

/// Prints the longest wait for a pass during `work`. A wake or a prompt waits for no more than that.
fn report(env: &TestEnv, what: &str, work: impl FnOnce() + Send) {
    let start = Instant::now();
    let mut longest = Duration::ZERO;
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            let asked = Instant::now();
            env.daemon_client().ask(&Request::Layout).expect("the daemon answers");
            longest = longest.max(asked.elapsed());
            thread::sleep(Duration::from_millis(50));
        }
    });
    let result = format!("{} ms, in {:.1} s", longest.as_millis(), start.elapsed().as_secs_f64());
    row(&format!("The longest wait of another pane while {what}"), result, "300 ms");
}
