//! The model of a pane: a shell, and whatever runs in front of it.

use hibernate_core::input::ERASE_LINE;
use hibernate_core::link::{SleeperState, SleeperStatus, ToSleeper};
use hibernate_process::ProcessId;
use hibernate_protocol::{AgentKind, Moment, PaneId, RecordId, SessionId, TabId};

use crate::agent::Agent;

#[derive(Default)]
pub struct Pane {
    pub number: u32,
    pub terminal: u32,
    pub tab: u32,
    pub label: Option<String>,
    /// herdr's memory of the agent's session, which outlasts a restart.
    pub remembered: Option<(AgentKind, SessionId)>,
    /// When herdr is going to start that session by itself.
    pub resume_at: Option<Moment>,
    /// Every conversation that has had a right to this pane. `None` if we built the pane.
    pub housed: Option<Vec<SessionId>>,
    /// The terminal's access time.
    pub accessed: i64,
    pub written_at: Option<Moment>,
    /// The text of the last `herdr agent prompt`, and when its Enter comes.
    pub prompt: String,
    pub enter_at: Option<Moment>,
    pub shell: Shell,
    pub editor: Option<ProcessId>,
    pub agent: Option<Agent>,
    pub sleeper: Option<SleeperProcess>,
    pub handover: Option<HandoverProcess>,
}

#[derive(Default)]
pub struct Shell {
    pub pid: u32,
    /// Its prompt ends in no sign that we know.
    pub has_odd_prompt: bool,
    /// A start-up file is asking something.
    pub is_asking: bool,
    pub is_in_vi_command_mode: bool,
    pub line: String,
    pub last_command: String,
}

/// What the world knows of a sleeper. Its decisions are the real `Sleeper`'s.
pub struct SleeperProcess {
    pub process: ProcessId,
    /// What herdr lists it as, if it does.
    pub kind: Option<AgentKind>,
    pub stimuli: Vec<Stimulus>,
    pub status: Option<SleeperStatus>,
    pub is_connected: bool,
    pub is_asking: bool,
    pub lock: Option<RecordId>,
}

/// What the world knows of a handover. Its decisions are the real `Handover`'s.
pub struct HandoverProcess {
    pub process: ProcessId,
    pub stimuli: Vec<Stimulus>,
    pub steps_to_prompt: u32,
    /// The input that waits behind the sleeper's line, once that is typed.
    pub typed_ahead: Option<Vec<u8>>,
    pub is_released: bool,
}

impl HandoverProcess {
    pub fn new(process: ProcessId) -> Self {
        let stimuli = Vec::new();
        Self { process, stimuli, steps_to_prompt: 0, typed_ahead: None, is_released: false }
    }
}

impl SleeperProcess {
    pub fn new(process: ProcessId, start: Stimulus) -> Self {
        Self {
            process,
            kind: Some(AgentKind::default()),
            stimuli: vec![start],
            status: None,
            is_connected: false,
            is_asking: false,
            lock: None,
        }
    }
}

pub enum Stimulus {
    Start(RecordId),
    /// `run` has started the pane's agent.
    Run,
    Mark,
    Input(Vec<u8>),
    Output,
    Exit(u8),
    Message(ToSleeper),
}

pub fn process_id(pid: u32) -> ProcessId {
    ProcessId { pid, started: 1 }
}

pub fn tab_id(tab: u32) -> TabId {
    format!("t{tab}").into()
}

impl Pane {
    pub fn id(&self) -> PaneId {
        format!("p{}", self.number).into()
    }

    pub fn front(&self) -> ProcessId {
        let sleeper = self.sleeper.as_ref().map(|sleeper| sleeper.process);
        let agent = self.agent.as_ref().map(|agent| agent.process);
        sleeper.or(agent).or(self.editor).unwrap_or(process_id(self.shell.pid))
    }

    pub fn is_at_shell(&self) -> bool {
        self.front().pid == self.shell.pid && self.handover.is_none()
    }

    /// Whether input is held for an agent, and does not reach one at once.
    pub fn holds_input(&self) -> bool {
        let is_open =
            |status: &SleeperStatus| matches!(status.state, SleeperState::Relaying { .. });
        // The relay of `run` is open from its start.
        let holds = |sleeper: &SleeperProcess| match &sleeper.status {
            Some(status) => !is_open(status),
            None => !matches!(sleeper.stimuli.first(), Some(Stimulus::Run)),
        };
        self.handover.as_ref().is_some_and(|it| !it.is_released)
            || self.sleeper.as_ref().is_some_and(holds)
    }

    pub fn stimulate(&mut self, stimulus: Stimulus) {
        if let Some(sleeper) = &mut self.sleeper {
            sleeper.stimuli.push(stimulus);
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        let agent = self.agent.as_ref().and_then(Agent::deadline);
        [self.resume_at, self.enter_at, agent].into_iter().flatten().min()
    }

    pub fn screen(&self) -> String {
        match &self.agent {
            Some(agent) => agent.screen(),
            None if self.sleeper.is_some() => "Hibernated".to_owned(),
            None if self.editor.is_some() => "~".to_owned(),
            None => self.shell.screen(),
        }
    }
}

impl Shell {
    fn screen(&self) -> String {
        let prompt = match self {
            Self { is_asking: true, .. } => "Update now",
            Self { has_odd_prompt: true, .. } => "app ✗",
            Self { .. } => "$",
        };
        format!("{}\n{prompt} {}", self.last_command, self.line)
    }

    /// Takes typed text, and returns the command that it ends, if any.
    pub fn read(&mut self, mut text: &str) -> Option<String> {
        if let Some(rest) = text.strip_prefix(ERASE_LINE) {
            self.line = String::new();
            self.is_in_vi_command_mode = false;
            text = rest;
        }
        for letter in text.chars().filter(|_| !self.is_in_vi_command_mode) {
            match letter {
                '\x7f' => _ = self.line.pop(),
                letter => self.line.push(letter),
            }
        }
        let command = self.line.strip_suffix(['\n', '\r'])?.to_owned();
        self.line.clear();
        Some(command)
    }
}
