//! Sends prompts and typed sentences at random moments across stops and wakes.
//!
//! Each message is a shell command that leaves a file, and must reach the model once, whole, in
//! order and as a turn of its own. The run fails at the first that does not.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use hibernate_tests::{MANUAL, Options, Pane, State, TestEnv, json};

const STAND_IN_PANES: usize = 12;
/// The stand-ins start and exit slowly, and Codex drops an early Enter.
const STAND_INS: [&str; 3] =
    ["claude", "STAND_IN_DROPS_ENTER_MS=500 codex --no-daemon", "opencode"];
const SLOWLY: &str = "export STAND_IN_START_MS=400 STAND_IN_EXIT_MS=500";
const SLOW_PROMPT: &str = "PROMPT_COMMAND='sleep 1.5'";
/// An awake agent would itself fuse a prompt with input that comes before the prompt's Enter, which
/// herdr sends after 300 ms, or later on a busy machine.
const SHORTEST_GAP_MS: u64 = 650;

#[derive(Default)]
struct Tally {
    sent: AtomicUsize,
    typed: AtomicUsize,
    refused: AtomicUsize,
    first_stops: AtomicUsize,
    under_run: AtomicUsize,
    later_stops: AtomicUsize,
    wakes: AtomicUsize,
    has_failed: AtomicBool,
}

/// One pane, and the messages that its conversation must hold.
struct Subject<'a> {
    pane: Pane<'a>,
    tally: &'a Tally,
    random: Rng,
    /// How each of its messages begins.
    prefix: String,
    sent: Vec<String>,
    received: Vec<String>,
    turns_read: usize,
    /// How long the last stop and the last wake took. Messages are spread over that.
    stop_time: Duration,
    wake_time: Duration,
}

/// `agents` are commands that start real agents. With none, stand-ins are used.
pub fn run(messages: usize, seed: u64, agents: &[String]) {
    let options = Options { stand_in_agents: agents.is_empty(), ..Options::default() };
    let env = TestEnv::start(options).with_plugin(MANUAL).without_functions();
    env.write_config(&format!("{MANUAL}[host]\nsurvey = \"2s\"\nstart_timeout = \"5m\"\n"));
    assert_eq!(env.status().problems, [""; 0], "the config must load");
    assert!(agents.is_empty() || env.is_live(), "real agents need HERDR_BIN and AGENT_MODULES");
    let commands: Vec<&str> = match agents {
        [] => STAND_INS.into_iter().cycle().take(STAND_IN_PANES).collect(),
        _ => agents.iter().map(String::as_str).collect(),
    };
    let herdr = if env.is_real_herdr() { "real herdr" } else { "the herdr stand-in" };
    println!("{messages} messages over {} panes on {herdr}, with seed {seed}", commands.len());

    let tally = Tally::default();
    let mut random = Rng::with_seed(seed);
    let start = Instant::now();
    let subjects = commands.iter().enumerate();
    let subjects: Vec<_> = subjects
        .map(|(number, command)| Subject::start(&env, command, number, &tally, random.fork()))
        .collect();
    thread::scope(|scope| {
        for mut subject in subjects {
            scope.spawn(move || {
                while subject.tally.sent.load(Relaxed) < messages
                    && !subject.tally.has_failed.load(Relaxed)
                {
                    subject.round();
                }
            });
        }
    });
    let [sent, typed, refused, first, later, wakes] =
        [tally.sent, tally.typed, tally.refused, tally.first_stops, tally.later_stops, tally.wakes]
            .map(AtomicUsize::into_inner);
    let under_run = tally.under_run.into_inner();
    println!(
        "{sent} messages in {} s, {typed} of them typed, across {first} first stops ({under_run} under \
         `run`), {later} later stops and {wakes} wakes. herdr refused {refused} more.\n\
         None was lost, doubled, fused, reordered or run by a shell.",
        start.elapsed().as_secs(),
    );
}

impl Drop for Subject<'_> {
    fn drop(&mut self) {
        self.tally.has_failed.fetch_or(thread::panicking(), Relaxed);
    }
}

impl<'a> Subject<'a> {
    fn start(
        env: &'a TestEnv,
        command: &str,
        number: usize,
        tally: &'a Tally,
        random: Rng,
    ) -> Self {
        let pane = env.tab("agent");
        pane.enter(SLOWLY);
        if number % 2 == 1 {
            pane.enter(SLOW_PROMPT);
        }
        pane.start(command);
        // Past any Enter that it would drop.
        pane.wait_for_activity(&["idle"]);
        pane.say("first turn");
        let sent = Vec::new();
        let received = Vec::new();
        let second = Duration::from_secs(1);
        let prefix = format!("touch ran-{number}-");
        Self {
            pane,
            tally,
            random,
            prefix,
            sent,
            received,
            turns_read: 0,
            stop_time: second,
            wake_time: second,
        }
    }

    fn round(&mut self) {
        match self.random.u8(..4) {
            0 | 3 => {
                let has_relay = self.random.bool();
                self.start_by_hand(has_relay);
                self.tally.under_run.fetch_add(has_relay.into(), Relaxed);
                self.tally.first_stops.fetch_add(1, Relaxed);
                self.send_during("sleep", self.stop_time + Duration::from_millis(300));
            }
            1 if self.pane.relay().is_some() => {
                self.tally.later_stops.fetch_add(1, Relaxed);
                self.send_during("sleep", self.stop_time);
            }
            _ => {
                self.sleep();
                self.tally.wakes.fetch_add(1, Relaxed);
                self.send_during("wake", self.wake_time);
            }
        }
        self.check();
    }

    /// Sends messages, the first at a random moment within `span` of the command's start. There are
    /// two, or up to five if the agent is slow to start.
    fn send_during(&mut self, command: &str, span: Duration) {
        let pane = self.pane.clone();
        if command == "sleep" {
            self.wait_until_calm();
        }
        thread::scope(|scope| {
            let timed = scope.spawn(|| {
                let start = Instant::now();
                pane.env.hibernate(&[command, &pane.id]);
                start.elapsed()
            });
            thread::sleep(span.mul_f64(self.random.f64()));
            self.send();
            for _ in 1..self.wake_time.as_secs().clamp(2, 5) {
                thread::sleep(Duration::from_millis(self.random.u64(SHORTEST_GAP_MS..1400)));
                self.send();
            }
            if command == "wake" {
                self.wake_time = timed.join().expect("a command").mul_f64(0.6);
            }
        });
    }

    fn send(&mut self) {
        let mut text = format!("{}{}", self.prefix, self.sent.len());
        let is_typed = self.random.bool();
        if !is_typed && self.random.bool() {
            text += "\ntouch ran-second-line";
        }
        if is_typed {
            for letter in text.chars() {
                self.pane.send(&letter.to_string());
                thread::sleep(Duration::from_millis(self.random.u64(20..70)));
            }
            // Sooner, Codex would take it for part of a paste.
            thread::sleep(Duration::from_millis(150));
            self.pane.press("enter");
            self.tally.typed.fetch_add(1, Relaxed);
        } else if self
            .pane
            .env
            .herdr()
            .try_call("agent.prompt", json!({"target": self.pane.id, "text": text}))
            .is_err()
        {
            self.tally.refused.fetch_add(1, Relaxed);
            return;
        }
        self.sent.push(text);
        if (self.tally.sent.fetch_add(1, Relaxed) + 1).is_multiple_of(100) {
            println!("message {}", self.tally.sent.load(Relaxed));
        }
    }

    /// Waits until the model has had every message, and the agent is awake.
    fn check(&mut self) {
        let env = self.pane.env;
        let id = self.pane.id.clone();
        env.wait_until(&format!("{id} to deliver {:?}", self.sent.last()), || {
            let turns = env.model().turns_from(self.turns_read);
            self.turns_read += turns.len();
            // OpenCode puts messages that it has queued into one request.
            for mut prompts in turns.into_iter().map(|turn| turn.prompts) {
                prompts.retain(|text| text.contains(&self.prefix));
                let new =
                    prompts.iter().skip(self.received.len().min(prompts.len().saturating_sub(1)));
                self.received.extend(new.map(|text| text.trim().to_owned()));
            }
            let wrong = self
                .received
                .iter()
                .enumerate()
                .find(|(at, text)| self.sent.get(*at) != Some(text));
            assert!(
                wrong.is_none(),
                "{id}: the model's turn {wrong:?} is not the message of that number\n{}",
                self.pane.screen()
            );
            let files = fs::read_dir(env.project()).expect("the project").flatten();
            let ran: Vec<_> = files
                .map(|file| file.file_name())
                .filter(|name| name.to_string_lossy().starts_with("ran-"))
                .collect();
            assert!(ran.is_empty(), "a shell ran {ran:?}");
            self.received.len() == self.sent.len()
        });
        self.wake();
    }

    fn wake(&self) {
        let pane = &self.pane;
        pane.env.wait_until(&format!("{} to wake", pane.id), || {
            pane.env.hibernate(&["wake", &pane.id]).code == Some(0)
        });
    }

    fn wait_until_calm(&self) {
        self.pane.wait_for_activity(&["idle", "done"]);
        assert_eq!(self.pane.wait_until_stoppable().kept_input, None);
    }

    fn sleep(&mut self) {
        let pane = &self.pane;
        pane.env.wait_until(&format!("{} to sleep", pane.id), || {
            let start = Instant::now();
            let is_asleep = pane.env.hibernate(&["sleep", &pane.id]).code == Some(0);
            self.stop_time = start.elapsed();
            is_asleep
        });
    }

    /// Puts an agent that was started by hand, through `run` or past it, in the place of this one.
    fn start_by_hand(&mut self, has_relay: bool) {
        if self.pane.relay().is_none() && !has_relay {
            return;
        }
        self.sleep();
        let command = self.pane.wait_for_state(State::Asleep).resume_command.expect("a command");
        self.pane.press("ctrl+c");
        self.pane.wait_for_prompt();
        let program = format!(" {} ", self.pane.status().expect("its record").agent);
        let under_run = command.replacen(&program, &format!(" herdr-hibernate run --{program}"), 1);
        self.pane.start(if has_relay { &under_run } else { &command });
        self.pane.wait_for_state(State::Awake);
    }
}
