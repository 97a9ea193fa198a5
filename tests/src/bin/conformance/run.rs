//! One real agent in its pane, and what the checks do with it.

use std::thread;
use std::time::{Duration, Instant};

use hibernate_protocol::explanation::Explanation;
use hibernate_protocol::text::letters;
use hibernate_tests::model::Turn;
use hibernate_tests::process::Process;
use hibernate_tests::recording::Snapshot;
use hibernate_tests::{Pane, State, TestEnv, Value};

use crate::setup::Setup;

/// Agents drop an Enter that comes as they open a session, so it is pressed again this often.
const ENTER_AGAIN: Duration = Duration::from_secs(10);
/// Every look inspects the agent afresh, which would starve a slow one.
const LOOK_AGAIN: Duration = Duration::from_millis(300);

pub struct Run<'env> {
    pub env: &'env TestEnv,
    pub pane: Pane<'env>,
    pub setup: &'env Setup,
    pub snapshots: Vec<Snapshot>,
    /// Its command line before any title was written over it.
    command: Vec<String>,
}

/// Whether the check with this name passed.
pub fn passed(seen: &Explanation, name: &str) -> bool {
    seen.checks.iter().any(|check| check.name == name && check.passed == Some(true))
}

impl<'env> Run<'env> {
    pub fn start(env: &'env TestEnv, kind: &str, setup: &'env Setup) -> Self {
        Self::start_as(env, kind, setup, "{}")
    }

    /// `{}` in the shell line stands for the agent and its flags.
    pub fn start_as(env: &'env TestEnv, kind: &str, setup: &'env Setup, line: &str) -> Self {
        let command = line.replace("{}", &format!("{kind} {} {}", setup.grant, setup.flags));
        let pane = env.tab(kind);
        match &setup.question {
            _ if kind == "codex" => pane.start(&command),
            None => pane.enter(&command),
            Some(question) => {
                pane.enter(&command);
                // Only the first agent in a folder asks.
                if env
                    .daemon_client()
                    .status()
                    .is_ok_and(|it| it.panes.iter().all(|it| it.session_id.is_none()))
                {
                    pane.wait_for_text(question);
                    pane.press("enter");
                }
            }
        }
        env.wait_until("the plugin to see it", || pane.status().is_some());
        let command = command.split_whitespace().map(str::to_owned).collect();
        Self { env, pane, setup, snapshots: Vec::new(), command }
    }

    pub fn explain(&self) -> Option<Explanation> {
        let explained = self.env.hibernate(&["explain", &self.pane.id, "--json"]);
        serde_json::from_str::<Vec<_>>(&explained.stdout).ok()?.pop()
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&Explanation) -> bool) -> Explanation {
        self.env.wait_for(what, || {
            thread::sleep(LOOK_AGAIN);
            self.explain().filter(&holds)
        })
    }

    #[track_caller]
    pub fn wait_until_idle(&self) -> Explanation {
        // Until its first turn, an agent whose composer is not recognised is not known to be idle.
        let is_fresh = |seen: &Explanation| {
            seen.session_id.is_none()
                && self.pane.has_composer()
                && ["idle", "done"].map(Value::from).contains(&self.pane.info()["agent_status"])
                && seen
                    .checks
                    .iter()
                    .flat_map(|it| &it.reasons)
                    .any(|it| it.contains("not recognised"))
        };
        self.wait_until("it to be idle", |seen| {
            seen.state == State::Awake && (passed(seen, "idle") || is_fresh(seen))
        })
    }

    #[track_caller]
    pub fn wait_until_stoppable(&self) -> Explanation {
        self.wait_until("every check to pass", |seen| {
            !seen.checks.is_empty() && seen.checks.iter().all(|check| check.passed == Some(true))
        })
    }

    /// Waits until nothing stands against a stop, but for what is not recognised.
    #[track_caller]
    pub fn wait_until_at_rest(&self) -> Explanation {
        self.wait_until("it to be at rest", |seen| {
            let mut reasons = seen.checks.iter().flat_map(|check| &check.reasons);
            !seen.checks.is_empty() && reasons.all(|reason| reason.contains("not recognised"))
        })
    }

    /// Keeps what the plugin has to go on just now, and what it made of that.
    pub fn record(&mut self, name: &str, seen: &Explanation) {
        let snapshot = Snapshot::take(name, &self.pane, &self.command, &self.setup.record, seen);
        self.snapshots.push(snapshot);
    }

    /// Pastes a line, and waits until it shows.
    #[track_caller]
    pub fn paste(&self, text: &str) {
        let start: String = letters(text).chars().take(20).collect();
        let count = || letters(&self.pane.screen()).matches(&start).count();
        let before = count();
        self.pane.paste(text);
        self.env.wait_until("the paste to show", || count() > before);
        let has_draft = |seen: &Explanation| seen.composer.iter().any(|it| it.contains("draft"));
        self.wait_until("a draft", |seen| has_draft(seen) || !passed(seen, "idle"));
    }

    /// Presses Enter, and returns the first turn that has `text`.
    #[track_caller]
    pub fn submit(&self, text: &str) -> Turn {
        let mut pressed: Option<Instant> = None;
        self.env.wait_for(&format!("the model to get {text:?}"), || {
            let turn = self.turn_with(text);
            if turn.is_none() && pressed.is_none_or(|at| at.elapsed() > ENTER_AGAIN) {
                self.pane.press("enter");
                pressed = Some(Instant::now());
            }
            turn
        })
    }

    pub fn turn_with(&self, text: &str) -> Option<Turn> {
        let mut turns = self.env.model().turns().into_iter();
        turns.find(|turn| turn.prompts.iter().any(|prompt| prompt.contains(text)))
    }

    #[track_caller]
    pub fn wait_for_reply(&self, turn: &Turn) {
        self.pane.wait_for_text(&format!("REPLY-{}", turn.prompts.len()));
        self.wait_until_idle();
    }

    /// Takes a whole turn, and returns all the prompts that the model saw in it.
    #[track_caller]
    pub fn say(&self, text: &str) -> String {
        self.paste(text);
        let turn = self.submit(text);
        self.wait_for_reply(&turn);
        turn.prompts.join("\n")
    }

    /// Agents run short commands of their own, so one refusal is no verdict.
    #[track_caller]
    pub fn sleep(&self) {
        self.wait_until_stoppable();
        let is_stopped = || self.env.hibernate(&["sleep", &self.pane.id]).code == Some(0);
        self.env.wait_until("it to sleep", is_stopped);
    }

    #[track_caller]
    pub fn wake(&self) {
        self.env.hibernate(&["wake", &self.pane.id]).exits(0);
        self.wait_until_idle();
    }

    #[track_caller]
    pub fn cycle(&self) {
        self.sleep();
        self.wake();
    }

    /// The processes here that have `word` in their command line.
    pub fn running(&self, word: &str) -> Vec<Process> {
        let has_word = |process: &Process| process.argv().iter().any(|it| it.ends_with(word));
        self.env.processes().into_iter().filter(has_word).collect()
    }
}
