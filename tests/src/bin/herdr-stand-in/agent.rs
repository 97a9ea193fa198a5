//! What herdr believes about the agent in a pane.

use std::path::Path;
use std::time::{Duration, Instant};

use hibernate_tests::process::Process;
use serde::{Deserialize, Serialize};

use crate::setup::Release;

/// herdr says `unknown` for this long, then `idle` whatever the agent is doing. Really 3 s.
const START_UP: Duration = Duration::from_millis(600);

/// Each kind, and the command that resumes it. `ID` stands for the session.
const KINDS: [(&str, &str); 11] = [
    ("claude", "claude --resume ID"),
    ("codex", "codex resume ID"),
    ("opencode", "opencode --session ID"),
    ("cursor", "cursor-agent --resume ID"),
    ("devin", "devin --resume ID"),
    ("droid", "droid --resume ID"),
    ("qodercli", "qodercli --resume ID"),
    ("agy", "agy --conversation ID"),
    ("letta", "letta --conversation ID"),
    ("mastracode", "mastracode --thread ID"),
    ("amp", ""),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Unknown,
    Idle,
    Working,
    Done,
    Blocked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentSession {
    pub source: String,
    pub agent: String,
    pub kind: String,
    pub value: String,
}

impl AgentSession {
    /// What herdr types after a restart: no flags, no environment, no wrapper.
    pub fn bare_resume(&self) -> Option<String> {
        let (_, command) = KINDS.iter().find(|(kind, _)| *kind == self.agent)?;
        command.strip_suffix("ID").map(|start| format!("{start}{}", self.value))
    }
}

/// A row in the sidebar.
#[derive(Debug, Clone)]
pub struct Row {
    pub kind: String,
    pub name: Option<String>,
    /// `None` for a row that was only claimed with `pane.report_agent`.
    pub process: Option<Process>,
    /// The program that `process` ran when it was last looked at.
    pub program: Option<String>,
    /// What an integration last said. It outranks the screen.
    pub reported: Option<Status>,
    /// The number of the last report. One with a lower number is dropped.
    pub report_number: u64,
    /// Never `Done`, which is `Idle` and unseen.
    pub state: Status,
    pub unseen: bool,
    pub changes: u64,
    was_idle: bool,
    since: Instant,
}

impl Row {
    pub fn new(kind: &str, process: Option<Process>) -> Self {
        Self {
            kind: kind.to_owned(),
            name: None,
            process,
            program: None,
            reported: None,
            report_number: 0,
            state: Status::Unknown,
            unseen: false,
            changes: 0,
            was_idle: false,
            since: Instant::now(),
        }
    }

    pub fn status(&self) -> Status {
        if self.state == Status::Idle && self.unseen { Status::Done } else { self.state }
    }

    pub fn classify(&mut self, release: Release, screen: &str, title: &str, in_view: bool) {
        let state = match self.reported {
            Some(state) => state,
            None if self.since.elapsed() < START_UP => self.state,
            None => match read_screen(screen, title) {
                Status::Idle
                    if release == Release::V0_9 && self.kind == "codex" && title.is_empty() =>
                {
                    Status::Unknown
                }
                state => state,
            },
        };
        if state != self.state {
            // The first `idle` only ends the start-up, even if a whole turn came before it.
            self.unseen = state == Status::Idle && self.was_idle;
            self.was_idle |= state == Status::Idle;
            self.state = state;
            self.changes += 1;
        }
        self.unseen &= !in_view;
    }
}

/// Like herdr's own rules, this takes any screen that it does not know for `idle`.
fn read_screen(screen: &str, title: &str) -> Status {
    let screen = screen.to_lowercase();
    let shows = |phrases: &[&str]| phrases.iter().any(|phrase| screen.contains(phrase));
    if shows(&["confirm · esc to cancel", "permission required", "do you want to proceed?"]) {
        Status::Blocked
    } else if title.starts_with(|c| matches!(c, '⠀'..='⣿')) || shows(&["esc to interrupt"]) {
        Status::Working
    } else {
        Status::Idle
    }
}

/// The kind of agent that `process` is, or that it says in `HERDR_AGENT` it stands for.
pub fn identify(process: Process) -> Option<&'static str> {
    let known = |name: &str| {
        let name = Path::new(name).file_stem()?.to_str()?;
        KINDS.iter().map(|(kind, _)| *kind).find(|kind| *kind == name.trim_end_matches("-agent"))
    };
    let hinted = process.environment().get("HERDR_AGENT").and_then(|kind| known(kind));
    hinted.or_else(|| match (process.stat()?.name.as_str(), &process.argv()[..]) {
        ("node" | "bun" | "sh" | "bash" | "python3", [_, script, ..]) => known(script),
        (name, argv) => known(name).or_else(|| known(argv.first()?)),
    })
}
