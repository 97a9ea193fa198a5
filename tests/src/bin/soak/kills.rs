//! Stops and wakes agents over and over, while the daemon and the sleepers are killed at random.
//!
//! It fails at the first lost record, and at the first session that runs twice.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use hibernate_protocol::status::Status;
use hibernate_tests::process::{Process, Signal};
use hibernate_tests::{MANUAL, Options, Pane, State, TestEnv, Value};

const PANES: usize = 10;
/// The pause between two kills is up to this long.
const KILL_PAUSE_MS: u64 = 3000;

#[derive(Default)]
struct Soak {
    begun: AtomicUsize,
    over: AtomicBool,
    daemons_killed: AtomicUsize,
    sleepers_killed: AtomicUsize,
    failed_resumes: AtomicUsize,
}

/// Ends the soak when its thread panics.
struct Ender<'a>(&'a Soak);

impl Drop for Ender<'_> {
    fn drop(&mut self) {
        self.0.over.fetch_or(thread::panicking(), Relaxed);
    }
}

pub fn run(cycles: usize, seed: u64) {
    let env = TestEnv::start(Options { stand_in_agents: true, ..Options::default() });
    env.install(&format!("{MANUAL}[host]\nsurvey = \"2s\"\n"));
    let herdr = if env.is_real_herdr() { "real herdr" } else { "the herdr stand-in" };
    println!("{cycles} cycles over {PANES} panes on {herdr}, with seed {seed}");
    let panes: Vec<Pane> = (0..PANES).map(|_| env.idle_agent("STAND_IN_MCP=1 claude")).collect();
    let subjects: Vec<Subject> = panes.iter().map(Subject::new).collect();

    let soak = Soak::default();
    let start = Instant::now();
    let mut random = fastrand::Rng::with_seed(seed);
    let starts = thread::scope(|scope| {
        let soak = &soak;
        let env = &env;
        let panes = &panes;
        let watcher = scope.spawn(move || soak.watch_starts(env));
        let mut choices = random.fork();
        scope.spawn(move || soak.kill_at_random(env, panes, &mut choices));
        let _ender = Ender(soak);
        thread::scope(|scope| {
            for subject in &subjects {
                let mut choices = random.fork();
                scope.spawn(move || soak.cycle(subject, cycles, &mut choices));
            }
        });
        soak.over.store(true, Relaxed);
        watcher.join().expect("no session runs twice")
    });

    for subject in &subjects {
        // A kill may have been the last thing that happened to it.
        subject.drive_to(State::Awake, &soak, || drop(env.hibernate(&["wake", &subject.pane.id])));
        subject.pane.assert_remembers();
    }
    assert_eq!((env.agents().len(), env.status().panes.len()), (PANES, PANES));
    println!(
        "{cycles} cycles in {} s: {} kills of the daemon, {} of a sleeper or relay, {} resumes retried, \
         {starts} agent starts checked.\nNo record was lost, and no session ran twice.",
        start.elapsed().as_secs(),
        soak.daemons_killed.into_inner(),
        soak.sleepers_killed.into_inner(),
        soak.failed_resumes.into_inner(),
    );
}

impl Soak {
    fn cycle(&self, subject: &Subject, cycles: usize, random: &mut fastrand::Rng) {
        let _ender = Ender(self);
        let pane = subject.pane;
        let env = subject.pane.env;
        while !self.over.load(Relaxed) {
            let number = self.begun.fetch_add(1, Relaxed);
            if number >= cycles {
                break;
            }
            if number.is_multiple_of(100) {
                println!("cycle {number}");
            }
            subject.drive_to(State::Asleep, self, || drop(env.hibernate(&["sleep", &pane.id])));
            thread::sleep(Duration::from_millis(random.u64(..400)));
            match random.u8(..3) {
                0 if pane.has_sleeper() => pane.press("space"),
                1 => pane.show(),
                _ => {}
            }
            thread::sleep(Duration::from_millis(random.u64(..200)));
            subject.drive_to(State::Awake, self, || drop(env.hibernate(&["wake", &pane.id])));
        }
    }

    fn kill_at_random(&self, env: &TestEnv, panes: &[Pane], random: &mut fastrand::Rng) {
        let _ender = Ender(self);
        while !self.over.load(Relaxed) {
            thread::sleep(Duration::from_millis(random.u64(..KILL_PAUSE_MS)));
            let jobs = panes.iter().filter_map(|pane| pane.relay().or_else(|| pane.foreground()));
            let sleepers: Vec<Process> = jobs.filter(|job| job.is_host()).collect();
            let (victim, count) = match random.bool() {
                true => (env.daemon(), &self.daemons_killed),
                false => (random.choice(sleepers), &self.sleepers_killed),
            };
            if let Some(victim) = victim.filter(|victim| victim.is_host()) {
                victim.signal(Signal::KILL);
                count.fetch_add(1, Relaxed);
            }
        }
    }

    /// Follows the agent stand-in's own log of its starts, and returns how many there were.
    fn watch_starts(&self, env: &TestEnv) -> usize {
        let _ender = Ender(self);
        let log = File::open(env.home().join("stand-in-starts.jsonl")).expect("the log of starts");
        let mut log = BufReader::new(log);
        let mut line = String::new();
        let mut latest = BTreeMap::<String, Option<Process>>::new();
        let mut count = 0;
        while !self.over.load(Relaxed) {
            log.read_line(&mut line).expect("the log of starts");
            if !line.ends_with('\n') {
                thread::sleep(Duration::from_millis(2));
                continue;
            }
            let start: Value = serde_json::from_str(&std::mem::take(&mut line)).expect("a start");
            let process = start["pid"].as_u64().and_then(|pid| Process::of(pid.try_into().ok()?));
            let earlier = latest.insert(start["session"].to_string(), process).flatten();
            assert!(!earlier.is_some_and(Process::is_alive), "{earlier:?} still runs: {start}");
            assert!(latest.len() <= PANES, "a new conversation began: {start}");
            count += 1;
        }
        count
    }
}

/// A pane, and what its record must go on saying.
struct Subject<'a> {
    pane: &'a Pane<'a>,
    record: std::path::PathBuf,
    session: String,
}

impl<'a> Subject<'a> {
    fn new(pane: &'a Pane<'a>) -> Self {
        let session = pane.wait_until_stoppable().session_id.expect("a session").to_string();
        Self { pane, record: pane.record_dir().join("record.json"), session }
    }

    /// Repeats `ask`, which a kill may cut short, until the pane is in `goal`.
    fn drive_to(&self, goal: State, soak: &Soak, ask: impl Fn()) {
        let id = &self.pane.id;
        let env = self.pane.env;
        env.wait_until(&format!("{id} to be {}", goal.as_str()), || {
            ask();
            let record = fs::read_to_string(&self.record).unwrap_or_default();
            assert!(record.contains(&self.session), "{id} has lost its record");
            let status = env.hibernate(&["status", "--json"]).stdout;
            let Ok(status) = serde_json::from_str::<Status>(&status) else { return false };
            let entry = status.panes.iter().find(|entry| entry.pane_id.as_str() == id);
            let state = entry.map(|entry| entry.state);
            assert!(!matches!(state, Some(State::Detached | State::Parked)), "{id} lost its pane");
            if state == Some(State::Failed) {
                soak.failed_resumes.fetch_add(1, Relaxed);
                env.hibernate(&["wake", id]);
            }
            state == Some(goal)
        });
    }
}
