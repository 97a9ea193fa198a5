//! Waiting, and what a failure prints.

use std::fmt::Write;
use std::io::{Read, Seek};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::json;

use super::{Ran, TestEnv};
use crate::process::Process;

/// How long a wait lasts before it fails: long, for a loaded machine.
pub(super) fn patience() -> Duration {
    let seconds = env::var("TEST_TIMEOUT").ok().and_then(|text| text.parse().ok());
    Duration::from_secs(seconds.unwrap_or(90))
}

impl TestEnv {
    /// The first `Some` that `look` returns.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = look() {
                return found;
            }
            assert!(start.elapsed() < patience(), "waited {:?} for {what}", patience());
            let pause = start.elapsed() / 5;
            thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(250)));
        }
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        self.wait_for(what, || holds().then_some(()));
    }

    /// Asserts that something stays true for a while. Load can only make this more lenient.
    #[track_caller]
    pub fn assert_stays(&self, what: &str, span: Duration, mut holds: impl FnMut() -> bool) {
        let start = Instant::now();
        while start.elapsed() < span {
            assert!(holds(), "it did not stay true that {what}");
            thread::sleep(Duration::from_millis(100));
        }
        assert!(holds(), "it did not stay true that {what}");
    }

    /// Runs `command` to its end.
    #[track_caller]
    pub fn finish(&self, command: &mut Command) -> Ran {
        // Files, since a daemon that it starts might keep a pipe open.
        let files = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        let [stdout, stderr] = files.each_ref().map(|file| file.try_clone().expect("a handle"));
        let spawned = command.stdout(stdout).stderr(stderr).spawn();
        let what = format!("{:?} {:?}", command.get_program(), command.get_args());
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {what}: {error}"));
        let status = self.wait_for(&what, || child.try_wait().expect("our own child"));
        let [stdout, stderr] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("its output");
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ran { code: status.code(), stdout, stderr }
    }

    /// The screens, the status, the event log and the processes. It starts nothing.
    pub fn describe(&self) -> String {
        let mut text = String::new();
        let herdr = self.herdr().within(Duration::from_secs(5));
        let list = herdr.try_call("pane.list", json!({})).unwrap_or_default();
        for pane in list["panes"].as_array().into_iter().flatten().take(12) {
            let params = json!({"pane_id": pane["pane_id"], "source": "visible"});
            let read = herdr.try_call("pane.read", params).unwrap_or_default();
            let lines = read["read"]["text"].as_str().unwrap_or_default().lines();
            let _ = writeln!(text, "==== pane {pane}");
            text.extend(
                lines.filter(|line| !line.trim().is_empty()).map(|line| format!("| {line}\n")),
            );
        }
        let status = self.daemon_client().within(Duration::from_secs(5)).status();
        let status = status.map_or_else(|error| error.to_string(), |s| json!(s).to_string());
        let _ = writeln!(text, "==== status\n{status}\n==== events");
        let log = fs::read_to_string(self.session_dir().join("events.jsonl")).unwrap_or_default();
        let skipped = log.lines().count().saturating_sub(30);
        text.extend(log.lines().skip(skipped).map(|line| format!("{line}\n")));
        let complaints = fs::read_to_string(self.path("herdr.stderr")).unwrap_or_default();
        let _ = writeln!(text, "==== herdr's standard error\n{complaints:.1000}\n==== processes");
        for process @ Process { pid, .. } in self.processes().into_iter().take(40) {
            let _ = writeln!(text, "{pid} {:.150}", process.argv().join(" "));
        }
        text
    }
}
