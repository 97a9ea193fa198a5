//! The simulated machine: its clock, processes, disk and panes, and what happens there by itself.

use std::collections::BTreeMap;
use std::fmt::Arguments;

use fastrand::Rng;
use hibernate_agents::Launch;
use hibernate_core::record::Record;
use hibernate_core::store::{self, Store};
use hibernate_core::{Message, NAME};
use hibernate_process::ProcessId;
use hibernate_protocol::{AgentKind, Moment, RecordId, SessionId};

use crate::agent::{self, Agent, Habits, KNOWN, Stage};
use crate::disk::FaultyDisk;
use crate::millis;
use crate::pane::{Pane, Shell, SleeperProcess, Stimulus, process_id};
use crate::promises::Promises;

pub const SHELL: &str = "sh";
/// What the sleeper's line starts with. The record's id follows.
pub const SLEEPER_LINE: &str = "herdr-hibernate sleeper session/";

pub struct World {
    pub now: Moment,
    /// How far the wall clock has been set, in seconds.
    pub skew: i64,
    pub random: Rng,
    pub disk: FaultyDisk,
    /// Faults and odd habits are on.
    pub is_stormy: bool,
    /// The habits of the next agent to start, in place of random ones.
    pub next_habits: Option<Habits>,
    pub is_in_pass: bool,
    pub server: ProcessId,
    pub herdr_resumes: bool,
    pub focused_tab: u32,
    /// A tab that comes into view right after the next snapshot.
    pub focus_after_snapshot: Option<u32>,
    pub panes: Vec<Pane>,
    /// The name and the parent of each live process.
    pub processes: BTreeMap<u32, (&'static str, u32)>,
    /// What waits for the daemon, and whether herdr has sent it an event.
    pub inbox: Vec<Message>,
    pub has_news: bool,
    pub promises: Promises,
    /// The last number given to a process, pane, tab or text.
    pub serial: u32,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            now: Moment(1_000_000),
            random: Rng::with_seed(seed),
            server: process_id(1),
            processes: [(1, ("herdr", 0))].into(),
            serial: 1,
            focus_after_snapshot: None,
            skew: Default::default(),
            disk: Default::default(),
            is_stormy: Default::default(),
            next_habits: Default::default(),
            is_in_pass: Default::default(),
            herdr_resumes: Default::default(),
            focused_tab: Default::default(),
            panes: Default::default(),
            inbox: Default::default(),
            has_news: Default::default(),
            promises: Default::default(),
        }
    }

    pub fn trace(&self, event: Arguments) {
        if self.promises.is_traced {
            println!("{:>8} {event}", self.now.0);
        }
    }

    pub fn serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    /// True once in so many times, and never in calm weather.
    pub fn fault(&mut self, times: u32) -> bool {
        self.is_stormy && self.random.u32(..times) == 0
    }

    pub fn seconds(&self) -> i64 {
        1_800_000_000 + self.skew + i64::try_from(self.now.0 / 1000).unwrap()
    }

    pub fn store(&self) -> Store<FaultyDisk> {
        Store::new(self.disk.clone())
    }

    pub fn free_disk(&mut self) {
        self.disk.fail_after(None);
        self.promises.disk_filled(false);
    }

    pub fn spawn(&mut self, name: &'static str, parent: u32) -> ProcessId {
        let pid = self.serial();
        self.processes.insert(pid, (name, parent));
        process_id(pid)
    }

    pub fn pane_with(&self, process: ProcessId) -> Option<usize> {
        self.panes.iter().position(|pane| {
            pane.front() == process
                || pane.agent.as_ref().is_some_and(|agent| agent.process == process)
        })
    }

    pub fn runs(&self, session: &SessionId) -> bool {
        self.panes.iter().flat_map(|pane| &pane.agent).any(|agent| agent.session == *session)
    }

    /// Opens a pane under the lowest free number, as herdr hands ids out again.
    pub fn open_pane(&mut self, tab: u32) -> usize {
        let number =
            (1..).find(|&number| self.panes.iter().all(|pane| pane.number != number)).unwrap();
        let terminal = self.serial();
        let shell = self.new_shell();
        self.panes.push(Pane {
            number,
            terminal,
            tab,
            shell,
            housed: Some(Vec::new()),
            ..Pane::default()
        });
        self.has_news = true;
        self.panes.len() - 1
    }

    fn new_shell(&mut self) -> Shell {
        let pid = self.spawn(SHELL, self.server.pid).pid;
        Shell { pid, has_odd_prompt: self.fault(3), is_asking: self.fault(8), ..Shell::default() }
    }

    pub fn close_pane(&mut self, at: usize) -> Pane {
        self.end_agent(at, 129);
        self.end_sleeper(at);
        let mut pane = self.panes.remove(at);
        let handover = pane.handover.take().map(|handover| handover.process);
        for process in
            [handover, pane.editor.take(), Some(process_id(pane.shell.pid))].into_iter().flatten()
        {
            self.processes.remove(&process.pid);
        }
        pane
    }

    /// herdr goes on in a new server, with the same shells.
    pub fn hand_off(&mut self) {
        self.processes.remove(&self.server.pid);
        self.server = self.spawn("herdr", 0);
        for at in 0..self.panes.len() {
            self.panes[at].terminal = self.serial();
        }
        self.has_news = true;
    }

    pub fn restart_herdr(&mut self) {
        self.hand_off();
        for _ in 0..self.panes.len() {
            let remembered = self.panes[0].remembered.clone();
            let Pane { number, terminal, tab, label, housed, .. } = self.close_pane(0);
            let delay = millis(self.random.u64(..3000));
            let resume_at = (self.herdr_resumes && remembered.is_some()).then(|| self.now + delay);
            let shell =
                Shell { is_asking: resume_at.is_none() && self.fault(8), ..self.new_shell() };
            self.panes.push(Pane {
                number,
                terminal,
                tab,
                label,
                housed,
                remembered,
                resume_at,
                shell,
                ..Pane::default()
            });
        }
    }

    /// Starts an agent in the way that a person or herdr does.
    pub fn start_by_hand(
        &mut self,
        at: usize,
        kind: AgentKind,
        session: SessionId,
        has_flags: bool,
    ) {
        let launch = agent::launch(&kind, &session, has_flags);
        self.promises.started_by_others(&session, &launch, self.serial);
        for record in self.store().peek().unwrap().iter().filter(|own| own.session == session) {
            self.promises.lost_its_enter(&record.input.waiting.unsent);
        }
        self.panes[at].housed.iter_mut().for_each(|housed| housed.push(session.clone()));
        self.panes[at].shell.line.clear();
        let habits = Habits {
            start_ms: 200,
            exit_ms: self.habits().exit_ms,
            blinds_herdr: self.fault(2),
            ..Habits::default()
        };
        let process = self.spawn("agent", self.panes[at].front().pid);
        self.start_agent(at, process, (kind, session, launch), habits);
    }

    /// Starts an agent under a relay, as its shell function does.
    pub fn start_by_run(&mut self, at: usize, kind: AgentKind, session: SessionId) {
        let relay = SleeperProcess::new(self.spawn(NAME, self.panes[at].shell.pid), Stimulus::Run);
        self.panes[at].sleeper = Some(SleeperProcess { kind: Some(kind.clone()), ..relay });
        self.start_by_hand(at, kind, session, true);
    }

    pub fn resume(&mut self, at: usize, process: ProcessId, record: &Record) {
        self.promises.resumed(record);
        let habits = self.habits();
        self.start_agent(
            at,
            process,
            (record.agent.clone(), record.session.clone(), record.launch.clone()),
            habits,
        );
    }

    fn start_agent(
        &mut self,
        at: usize,
        process: ProcessId,
        what: (AgentKind, SessionId, Launch),
        habits: Habits,
    ) {
        self.trace(format_args!(
            "{} starts {} {} as {}: {habits:?}",
            self.panes[at].id(),
            what.0,
            what.1,
            process.pid
        ));
        if self.runs(&what.1) {
            self.promises.fail(format!("{} runs twice", what.1));
        }
        self.panes[at].agent = Some(Agent::new(process, what, habits, self.now));
        self.note_output(at);
    }

    fn habits(&mut self) -> Habits {
        let longest_start = if self.fault(5) { 9000 } else { 1000 };
        let longest_exit = if self.fault(5) { 5000 } else { 300 };
        let habits = Habits {
            start_ms: self.random.u64(..longest_start),
            exit_ms: (!self.fault(12)).then(|| self.random.u64(..longest_exit)),
            fails_to_start: self.fault(8),
            asks_at_start: self.fault(8),
            has_new_composer: self.fault(20),
            blinds_herdr: self.fault(2),
            enters_to_drop: 0,
            loses_paste: self.fault(6).then(|| self.random.u32(..3)),
        };
        self.next_habits.take().unwrap_or(habits)
    }

    /// Sends SIGTERM to a pane's agent, for us.
    pub fn terminate_agent(&mut self, at: usize, record: &RecordId) {
        self.trace(format_args!("{} is signalled", self.panes[at].id()));
        let on_disk = self.disk.durable(&store::folder(record).join("record.json"));
        let on_disk: Option<Record> = on_disk.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let pane = &mut self.panes[at];
        if let Some(agent) = &mut pane.agent {
            if pane.enter_at.is_some() {
                self.promises.fail(format!("{} was parted from its Enter", pane.prompt));
            }
            self.promises.signalled(agent, on_disk.as_ref());
            agent.terminate(self.now);
        }
    }

    pub fn end_agent(&mut self, at: usize, status: u8) {
        let pane = &mut self.panes[at];
        if let Some(agent) = pane.agent.take() {
            self.processes.remove(&agent.process.pid);
            pane.stimulate(Stimulus::Exit(status));
            pane.remembered.take_if(|_| pane.sleeper.is_none());
            self.trace(format_args!("{} exits with {status}", agent.session));
        }
        self.has_news = true;
    }

    /// Ends a sleeper's process. Its agent goes with it.
    pub fn end_sleeper(&mut self, at: usize) {
        if self.panes[at].enter_at.take().is_some() {
            self.promises.lost_its_enter(&self.panes[at].prompt);
        }
        if let Some(sleeper) = self.panes[at].sleeper.take() {
            self.processes.remove(&sleeper.process.pid);
            self.panes[at].remembered = None;
            self.end_agent(at, 129);
        }
    }

    /// Writes to a pane's terminal, for a person or for us.
    pub fn write(&mut self, at: usize, text: &str) {
        self.trace(format_args!("{} gets {text:?}", self.panes[at].id()));
        let seconds = self.seconds();
        let pane = &mut self.panes[at];
        pane.written_at = Some(self.now);
        // The kernel notes a read only once in eight seconds.
        if seconds / 8 != pane.accessed / 8 {
            pane.accessed = seconds;
        }
        if let Some(handover) = pane.handover.as_mut().filter(|handover| !handover.is_released) {
            match &mut handover.typed_ahead {
                Some(typed_ahead) => typed_ahead.extend(text.as_bytes()),
                None => handover.stimuli.push(Stimulus::Input(text.into())),
            }
        } else if pane.sleeper.is_some() {
            pane.stimulate(Stimulus::Input(text.into()));
        } else if pane.agent.is_some() {
            self.write_agent(at, text.as_bytes());
        } else if text.contains('<') {
            self.promises.fail(format!("a shell got {text:?}"));
        } else if pane.editor.is_none() {
            self.write_shell(at, text);
        }
    }

    pub fn write_agent(&mut self, at: usize, bytes: &[u8]) {
        if let Some(agent) = self.panes[at].agent.as_mut().filter(|_| !bytes.is_empty()) {
            agent.read(bytes, self.now, &mut self.promises);
            self.note_output(at);
        }
    }

    pub fn write_shell(&mut self, at: usize, text: &str) {
        let Some(command) = self.panes[at].shell.read(text) else { return };
        if let Some(id) = command.strip_prefix(SLEEPER_LINE) {
            let process = self.spawn(NAME, self.panes[at].shell.pid);
            self.panes[at].sleeper = Some(SleeperProcess::new(process, Stimulus::Start(id.into())));
        } else if command.contains(SLEEPER_LINE) {
            self.promises.fail(format!("the shell ran {command:?}"));
        }
    }

    fn note_output(&mut self, at: usize) {
        let pane = &mut self.panes[at];
        pane.stimulate(Stimulus::Output);
        if let Some(agent) = pane.agent.as_ref().filter(|agent| agent.stage == Stage::Ready) {
            self.promises.running(agent);
            pane.remembered =
                (agent.kind.as_str() == KNOWN).then(|| (agent.kind.clone(), agent.session.clone()));
        }
        self.has_news = true;
    }

    /// Does what is due in a pane.
    pub fn step(&mut self, at: usize) {
        let now = self.now;
        let pane = &mut self.panes[at];
        // With no relay, nothing could keep our input from a shell if its agent failed just then.
        let is_spared = |agent: &Agent| self.is_in_pass && agent.habits.fails_to_start;
        let is_due = |agent: &&mut Agent| {
            agent.deadline().is_some_and(|due| due <= now) && !is_spared(agent)
        };
        match pane.agent.as_mut().filter(is_due).map(Agent::step) {
            Some(Some(status)) => self.end_agent(at, status),
            Some(None) => self.note_output(at),
            None => {}
        }
        if self.panes[at].enter_at.take_if(|due| *due <= now).is_some() {
            self.write(at, "\r");
        }
        if self.panes[at].resume_at.take_if(|due| *due <= now).is_some()
            && let Some((kind, session)) = self.panes[at].remembered.clone()
        {
            self.panes[at].shell.last_command = format!("{kind} {session}");
            if !self.runs(&session) {
                self.start_by_hand(at, kind, session, false);
            }
        }
    }

    /// Ends a handover's process. Whoever is typing goes on, unaware that it has let go.
    pub fn end_handover(&mut self, at: usize) {
        let Some(handover) = self.panes[at].handover.take() else { return };
        if self.panes[at].is_at_shell() && !handover.is_released {
            self.write(at, "<the rest of a sentence>\r");
        }
        self.processes.remove(&handover.process.pid);
        self.has_news = true;
    }
}
