//! What `attach` adds between the terminal and herdr's client.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use hibernate_tests::{TestEnv, terminal};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::measure::{self, Effort, Times, rest, row};

/// A client on a terminal that only reads, which is the fastest that a terminal can be.
struct Client {
    terminal: File,
    child: Child,
}

impl Client {
    fn start(command: Command) -> Self {
        let (terminal, child) = terminal::spawn(command, 45, 150).expect("a client");
        Self { terminal, child }
    }

    /// What it writes next. Nothing, if it ends or stays silent for `patience`.
    fn read(&mut self, patience: Duration) -> Vec<u8> {
        let patience = Timespec::try_from(patience).expect("a short time");
        let ready =
            rustix::event::poll(&mut [PollFd::new(&self.terminal, PollFlags::IN)], Some(&patience));
        let mut buffer = [0; 4096];
        let count = if ready == Ok(1) { self.terminal.read(&mut buffer).unwrap_or(0) } else { 0 };
        buffer[..count].to_vec()
    }

    fn read_until_silent(&mut self, patience: Duration) {
        while !self.read(patience).is_empty() {}
    }

    /// Types `keys`, and returns how long `answer` took to come, with all output up to it.
    fn exchange(&mut self, keys: &str, answer: &str) -> (Duration, Vec<u8>) {
        let start = Instant::now();
        let mut output = Vec::new();
        self.terminal.write_all(keys.as_bytes()).expect("the client reads");
        loop {
            let more = self.read(Duration::from_secs(60));
            assert!(!more.is_empty(), "the client never showed {answer}");
            let from = output.len().saturating_sub(answer.len());
            output.extend(more);
            if output[from..].windows(answer.len()).any(|bytes| bytes == answer.as_bytes()) {
                return (start.elapsed(), output);
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn clients(env: &TestEnv) -> [Command; 2] {
    let mut attach = env.command("herdr-hibernate");
    attach.arg("attach");
    [env.command("herdr"), attach]
}

pub fn overhead(effort: Effort) {
    let env = measure::installed(false, "");
    let [mut keys, mut floods] = [(); 2].map(|()| [Times::default(), Times::default()]);
    let mut frames = Vec::new();
    for _ in 0..effort.of(5) {
        for (which, command) in clients(&env).into_iter().enumerate() {
            let mut client = Client::start(command);
            client.read_until_silent(Duration::from_secs(2));
            for _ in 0..effort.of(40) {
                keys[which].push(client.exchange("é", "é").0);
                // Longer than herdr's pause between frames.
                client.read_until_silent(Duration::from_millis(40));
            }
            let lines = effort.of(1_000_000);
            let flood = format!("\x15clear; seq -f '%070.0f' {lines}; printf '\\303\\270\\n'\r");
            let (time, output) = client.exchange(&flood, "ø");
            floods[which].push(time);
            frames = output;
            client.exchange("clear; printf '\\303\\245'\r", "å");
            rest();
        }
    }
    let [plain, attached] = &keys;
    let added = keys[1].median() - keys[0].median();
    row(
        "`attach`: a keystroke to its echo",
        format_args!("{added:+.2} ms: {attached} against {plain}"),
        "under 1 ms more",
    );
    compare("`attach`: a pane that prints without pause", &floods);
    compare("`attach`: herdr's frames, replayed without pause", &replay(&env, &frames, effort));
}

/// Times a client that does nothing but write `frames`, far faster than herdr ever does.
fn replay(env: &TestEnv, frames: &[u8], effort: Effort) -> [Times; 2] {
    env.write("project/frames", frames.repeat(effort.of(20 << 20) / frames.len() + 1));
    fs::remove_file(env.path("bin/herdr")).expect("a link in the environment");
    let script =
        "#!/bin/sh\nstty raw -echo; head -c 1 >/dev/null; cat frames; printf '\\303\\245'; cat\n";
    let client = env.write("bin/herdr", script);
    fs::set_permissions(client, fs::Permissions::from_mode(0o755))
        .expect("a file in the environment");
    let mut times = [Times::default(), Times::default()];
    for _ in 0..effort.of(5) {
        for (which, command) in clients(env).into_iter().enumerate() {
            let mut client = Client::start(command);
            thread::sleep(Duration::from_millis(500));
            times[which].push(client.exchange("x", "å").0);
        }
    }
    times
}

fn compare(measure: &str, [plain, attached]: &[Times; 2]) {
    let kept = plain.median() / attached.median() * 100.0;
    row(measure, format_args!("{kept:.0}% of the throughput: {attached} against {plain}"), "90%");
}
