//! What the sections share: an environment as people run it, timing, and the table's rows.

use std::fmt::{self, Display};
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use hibernate_tests::{MANUAL, Options, Pane, TestEnv, json};

/// How many samples to take. A quick run only shows that the benchmark works.
#[derive(Clone, Copy)]
pub struct Effort {
    pub quick: bool,
}

impl Effort {
    pub fn of(self, full: usize) -> usize {
        if self.quick { full.div_ceil(10).max(2) } else { full }
    }
}

/// The plugin, with `settings` for the policy.
pub fn installed(real_agents: bool, settings: &str) -> TestEnv {
    let env = TestEnv::start(Options { stand_in_agents: !real_agents, ..Options::default() });
    env.with_plugin(&format!("{MANUAL}{settings}"))
}

/// Adds stand-in agents, each after one turn, until there are `count`.
pub fn fill<'env>(env: &'env TestEnv, panes: &mut Vec<Pane<'env>>, count: usize) {
    while panes.len() < count {
        // Ten to a workspace, as a tab bar has room for few more.
        let first = env.workspace("bench");
        let params = json!({"workspace_id": first.workspace, "cwd": env.project()});
        let more = (1..10.min(count - panes.len())).map(|_| env.call("tab.create", params.clone()));
        let batch: Vec<Pane> =
            more.map(|tab| env.pane_from(&tab["root_pane"])).chain([first]).collect();
        for pane in &batch {
            pane.wait_for_prompt();
            pane.enter("claude 'first turn'");
        }
        batch.iter().for_each(|pane| drop(pane.wait_for_text("REPLY-1")));
        panes.extend(batch);
    }
    wait_until_all_stoppable(env, count);
}

pub fn wait_until_all_stoppable(env: &TestEnv, count: usize) {
    env.wait_until("every agent to be safe to stop", || {
        env.status().panes.iter().filter(|pane| pane.reason_codes.is_empty()).count() == count
    });
}

/// When `holds` was first seen to be true, looking every `pause`.
pub fn moment_when(what: &str, pause: Duration, mut holds: impl FnMut() -> bool) -> Instant {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited two minutes for {what}");
        thread::sleep(pause);
    }
    Instant::now()
}

pub enum FileEvent {
    Opened,
    Written,
}

/// A file from which a read returns when `event` has happened to `file`.
#[cfg(target_os = "linux")]
pub fn watch_file(file: &Path, event: FileEvent) -> io::Result<File> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    let flags = match event {
        FileEvent::Opened => WatchFlags::OPEN,
        FileEvent::Written => WatchFlags::MODIFY,
    };
    let watcher = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(&watcher, file, flags)?;
    Ok(watcher.into())
}

#[cfg(not(target_os = "linux"))]
pub fn watch_file(_: &Path, _: FileEvent) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Lets the machine go quiet, and the policy forget the last change of focus.
pub fn rest() {
    thread::sleep(Duration::from_millis(1200));
}

#[derive(Default)]
pub struct Times(Vec<Duration>);

impl Times {
    pub fn push(&mut self, time: Duration) {
        self.0.insert(self.0.partition_point(|other| *other < time), time);
    }

    /// In milliseconds.
    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    fn percentile(&self, percent: usize) -> f64 {
        self.0[self.0.len() * percent / 100].as_secs_f64() * 1e3
    }
}

impl FromIterator<Duration> for Times {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut all = Self::default();
        times.into_iter().for_each(|time| all.push(time));
        all
    }
}

impl Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.median() < 20.0 { 2 } else { 0 };
        let median = self.median();
        let slow = self.percentile(90);
        let count = self.0.len();
        write!(f, "{median:.digits$} ms (p90 {slow:.digits$}, n = {count})")
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.2} MB", bytes as f64 / 1e6)
}

pub fn row(measure: &str, result: impl Display, target: &str) {
    println!("| {measure} | {result} | {target} |");
}

/// Whether this run has the real agents. If not, says that `measure` was skipped.
pub fn is_live(measure: &str) -> bool {
    let live = hibernate_tests::programs::real_agents().is_some();
    if !live {
        row(measure, "skipped: AGENT_MODULES is not set", "");
    }
    live
}
