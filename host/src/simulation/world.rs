//! All that is not the daemon: herdr, shells, agents and sleepers.

use std::mem;

use fastrand::Rng;
use hibernate_agents::Launch;
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId, SessionId};

use super::disk::FickleDisk;
use super::promises::Deed;
use crate::herdr::{self, Snapshot};
use crate::record::{Note, Record, Stage};
use crate::store::Store;

pub struct World {
    pub random: Rng,
    pub now: Moment,
    /// The wall clock's error, in seconds.
    pub skew: i64,
    pub disk: FickleDisk,
    pub server: ProcessId,
    /// herdr's `resume_agents_on_restore`.
    pub resumes: bool,
    pub panes: Vec<Pane>,
    /// What herdr has saved, which is what a hard stop brings back.
    pub saved: Vec<Pane>,
    /// MCP servers and the like, with the agent that started each.
    pub children: Vec<(ProcessId, ProcessId)>,
    /// Agents fail to start, and linger after SIGTERM.
    pub unkind: bool,
    pub deeds: Vec<Deed>,
    serial: u64,
}

#[derive(Clone)]
pub struct Pane {
    /// Handed out again, as herdr does.
    pub number: usize,
    pub terminal: u64,
    pub shell: ProcessId,
    pub label: Option<String>,
    /// herdr's row and session, which trail the truth.
    pub row: bool,
    pub session: Option<SessionId>,
    pub program: Program,
    /// Every conversation that has lived here, oldest first.
    pub housed: Vec<SessionId>,
    /// The person has typed on the shell's line.
    pub half_typed: bool,
    /// herdr is about to resume the agent itself.
    pub resume_due: bool,
}

#[derive(Clone)]
pub enum Program {
    Shell,
    Editor,
    Agent(Agent),
    Sleeper(Sleeper),
}

#[derive(Clone)]
pub struct Agent {
    pub process: ProcessId,
    pub session: SessionId,
    pub launch: Launch,
    pub ready: bool,
    pub working: bool,
    pub composer: String,
    pub terminated: bool,
}

#[derive(Clone)]
pub struct Sleeper {
    pub record: Box<Record>,
    pub note: Note,
    pub roused: bool,
}

pub fn launch(session: &SessionId, sandboxed: bool) -> Launch {
    let wrapper = sandboxed.then_some("bwrap");
    let argv = wrapper.into_iter().chain(["claude", "--resume", session.as_str()]);
    Launch::plain("/project".into(), argv.map(Into::into).collect())
}

impl Pane {
    pub fn process(&self) -> Option<ProcessId> {
        match &self.program {
            Program::Agent(agent) => Some(agent.process),
            Program::Sleeper(sleeper) => Some(sleeper.note.sleeper),
            Program::Shell | Program::Editor => None,
        }
    }

    pub fn holds(&self, record: &RecordId) -> bool {
        matches!(&self.program, Program::Sleeper(sleeper) if sleeper.record.id == *record)
    }

    pub fn agent(&self) -> Option<&Agent> {
        if let Program::Agent(agent) = &self.program { Some(agent) } else { None }
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            resumes: random.u8(..4) == 0,
            random,
            now: Moment(0),
            skew: 0,
            disk: FickleDisk::default(),
            server: ProcessId { pid: 1, started: 0 },
            panes: Vec::new(),
            saved: Vec::new(),
            children: Vec::new(),
            unkind: true,
            deeds: Vec::new(),
            serial: 0,
        }
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Pids are few, so they are soon used again.
    pub fn spawn(&mut self) -> ProcessId {
        ProcessId { pid: self.random.u32(2..10), started: self.serial() }
    }

    pub fn store(&self) -> Store<FickleDisk> {
        Store::new(self.disk.clone())
    }

    pub fn is_alive(&self, process: ProcessId) -> bool {
        self.panes.iter().any(|pane| pane.process() == Some(process))
            || self.children.iter().any(|(child, _)| *child == process)
    }

    pub fn runs(&self, session: &SessionId) -> bool {
        self.panes.iter().filter_map(Pane::agent).any(|agent| agent.session == *session)
    }

    pub fn open_pane(&mut self) -> usize {
        let number = (1..).find(|number| self.panes.iter().all(|pane| pane.number != *number));
        let pane = Pane {
            number: number.unwrap_or_default(),
            terminal: self.serial(),
            shell: self.spawn(),
            label: None,
            row: false,
            session: None,
            program: Program::Shell,
            housed: Vec::new(),
            half_typed: false,
            resume_due: false,
        };
        self.panes.push(pane);
        self.panes.len() - 1
    }

    pub fn start_agent(
        &mut self,
        at: usize,
        process: ProcessId,
        session: SessionId,
        launch: Launch,
    ) {
        if self.random.bool() {
            let child = self.spawn();
            self.children.push((child, process));
        }
        let composer = String::new();
        let agent = Agent {
            process,
            session,
            launch,
            ready: false,
            working: false,
            composer,
            terminated: false,
        };
        self.panes[at].program = Program::Agent(agent);
    }

    /// What the sleeper's `main` does.
    pub fn start_sleeper(&mut self, at: usize, id: &RecordId) {
        let store = self.store();
        let record = store.record(id).ok().filter(|record| record.rest.is_some());
        if let Some(record) = record.filter(|_| !self.panes.iter().any(|pane| pane.holds(id))) {
            let mut mail = record.mail_with(store.note(id).as_ref());
            mail.keep_in_flight();
            let note = Note::whole(self.spawn(), 1, Stage::Holding, mail);
            let _ = store.save_note(id, &note, true);
            self.panes[at].program =
                Program::Sleeper(Sleeper { record: record.into(), note, roused: false });
        }
    }

    /// herdr starts again from what it saved. Every process is gone, and every terminal is new.
    pub fn restart(&mut self) {
        self.server = self.spawn();
        self.children.clear();
        self.panes = self.saved.clone();
        for at in 0..self.panes.len() {
            let (terminal, shell) = (self.serial(), self.spawn());
            let pane = &mut self.panes[at];
            (pane.terminal, pane.shell, pane.program) = (terminal, shell, Program::Shell);
            (pane.row, pane.half_typed) = (false, false);
            pane.resume_due = self.resumes && pane.session.is_some();
        }
    }

    /// Each process, and herdr, may or may not get around to what it has to do.
    pub fn run_a_little(&mut self) {
        if self.one_in(8) {
            self.saved = self.panes.clone();
        }
        for at in 0..self.panes.len() {
            if self.random.bool() {
                self.run_program(at);
            }
            let pane = &mut self.panes[at];
            if self.random.bool() && !pane.resume_due {
                let had_row = mem::replace(
                    &mut pane.row,
                    !matches!(pane.program, Program::Shell | Program::Editor),
                );
                let session =
                    pane.agent().filter(|agent| agent.ready).map(|agent| agent.session.clone());
                pane.session = session.or(pane.session.take().filter(|_| pane.row || !had_row));
            }
        }
    }

    fn run_program(&mut self, at: usize) {
        let stumbles = self.unkind && self.one_in(6);
        let pane = &mut self.panes[at];
        match &mut pane.program {
            Program::Agent(agent) if agent.terminated && stumbles => {}
            Program::Agent(agent) if agent.terminated || (!agent.ready && stumbles) => {
                pane.program = Program::Shell
            }
            Program::Agent(agent) => {
                (agent.ready, agent.working) = (true, agent.working && self.random.bool())
            }
            Program::Sleeper(sleeper) if sleeper.roused => {
                sleeper.roused = false;
                let Sleeper { record, note, .. } = sleeper.clone();
                self.exec(at, *record, note);
            }
            Program::Shell if pane.resume_due => {
                pane.resume_due = false;
                if let Some(session) = pane.session.clone().filter(|session| !self.runs(session)) {
                    let process = self.spawn();
                    self.deeds.push(Deed::StartedByOthers {
                        session: session.clone(),
                        launch: launch(&session, false),
                    });
                    self.start_agent(at, process, session.clone(), launch(&session, false));
                } else {
                    self.panes[at].session = None;
                }
            }
            _ => {}
        }
    }

    /// What the sleeper does to wake.
    fn exec(&mut self, at: usize, record: Record, note: Note) {
        if self.runs(&record.session) {
            return;
        }
        let note = Note { stage: Stage::Launched, serial: note.serial + 1, ..note };
        if self.store().save_note(&record.id, &note, true).is_ok() || note.input.is_empty() {
            self.deeds.push(Deed::Resumed {
                session: record.session.clone(),
                launch: record.launch.clone(),
            });
            self.start_agent(at, note.sleeper, record.session, record.launch);
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let describe = |pane: &Pane| herdr::Pane {
            pane_id: format!("w{}:p1", pane.number).into(),
            tab_id: format!("w{}:t1", pane.number).into(),
            workspace_id: format!("w{}", pane.number).into(),
            terminal_id: format!("term_{}", pane.terminal).into(),
            label: pane.label.clone(),
            agent: pane.row.then(|| "claude".into()),
            agent_session: pane
                .session
                .clone()
                .map(|value| herdr::Session { agent: "claude".into(), value }),
            ..herdr::Pane::default()
        };
        Snapshot { panes: self.panes.iter().map(describe).collect(), ..Snapshot::default() }
    }
}
