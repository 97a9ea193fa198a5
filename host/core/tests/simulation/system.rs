//! The world as the real supervisor sees it through the system and the disk.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use hibernate_agents::{InputScreen, Inspection, Launch, Secrets, Subject};
use hibernate_core::facts::{ShellFacts, TerminalTimes};
use hibernate_core::link::{SleeperStatus, StopError, ToSleeper};
use hibernate_core::ports::{InputHolder, LogKind, StopOrder, System};
use hibernate_core::record::Record;
use hibernate_core::store::Disk;
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::panes_view::SystemMemory;
use hibernate_protocol::{AgentKind, Moment, RecordId, Refusal, SessionId};
use jiff::Timestamp;

use crate::agent;
use crate::machine::Machine;
use crate::pane::{SleeperProcess, Stimulus, process_id};
use crate::world::{SHELL, SLEEPER_LINE, World};

impl World {
    fn process(&self, pid: u32) -> Option<Process> {
        let &(name, parent) = self.processes.get(&pid)?;
        let pane = self.panes.iter().find(|pane| pane.shell.pid == pid);
        Some(Process {
            id: process_id(pid),
            parent,
            group: pid,
            session: 0,
            foreground_group: pane.map(|pane| pane.front().pid),
            stopped: false,
            running: false,
            name: name.into(),
            cpu: Duration::ZERO,
        })
    }

    fn descendants(&self, pid: u32) -> Vec<Process> {
        let children = self.processes.iter().filter(|(_, (_, parent))| *parent == pid);
        children
            .flat_map(|(&child, _)| self.process(child).into_iter().chain(self.descendants(child)))
            .collect()
    }

    fn sleeper(&mut self, process: ProcessId) -> Option<&mut SleeperProcess> {
        self.panes
            .iter_mut()
            .flat_map(|pane| &mut pane.sleeper)
            .find(|sleeper| sleeper.process == process)
    }
}

impl System for Machine {
    fn now(&self) -> Moment {
        self.world().now
    }

    fn clock(&self) -> Timestamp {
        Timestamp::from_second(self.world().seconds()).unwrap()
    }

    fn random(&self) -> u32 {
        self.world().random.u32(..)
    }

    fn memory(&self) -> SystemMemory {
        SystemMemory::default()
    }

    fn is_directory(&self, _: &Path) -> bool {
        true
    }

    fn log(&self, kind: LogKind, about: Option<&Record>, detail: &str) {
        let about = about.map(|record| (&record.id, &record.session));
        self.world().trace(format_args!("log: {kind:?} {about:?} {detail}"));
    }

    fn process(&self, pid: u32) -> Option<Process> {
        self.world_later().process(pid)
    }

    fn descendants(&self, process: ProcessId) -> io::Result<Vec<Process>> {
        Ok(self.world_later().descendants(process.pid))
    }

    fn is_shell(&self, process: &Process) -> bool {
        process.name == SHELL
    }

    fn has_just_started(&self, _: ProcessId) -> bool {
        false
    }

    fn memory_of(&self, _: &[ProcessId]) -> u64 {
        1 << 28
    }

    /// The model's agents leave nothing running, so this could only hit a bystander.
    fn terminate(&self, process: ProcessId) -> io::Result<()> {
        let mut world = self.world_later();
        if world.processes.contains_key(&process.pid) {
            world.promises.fail(format!("{process:?} was signalled with no input held"));
        }
        Ok(())
    }

    fn kill(&self, process: ProcessId) -> io::Result<()> {
        let world = &mut *self.world_later();
        if let Some(at) = world.pane_with(process) {
            world.promises.killed(world.panes[at].agent.as_ref());
            world.end_agent(at, 137);
        }
        Ok(())
    }

    fn terminal_times(&self, process: ProcessId) -> TerminalTimes {
        let world = self.world_later();
        let input = world.pane_with(process).map(|at| world.panes[at].accessed);
        TerminalTimes { input, output: Some(world.seconds()), now: world.seconds() }
    }

    fn set_access_time(&self, process: ProcessId, seconds: i64) -> io::Result<()> {
        let mut world = self.world_later();
        let at = world.pane_with(process).ok_or(io::ErrorKind::NotFound)?;
        world.panes[at].accessed = seconds;
        Ok(())
    }

    fn prepare_shell(&self, shell: &Process) -> Option<ShellFacts> {
        let world = self.world_later();
        let pane = world.panes.iter().find(|pane| pane.shell.pid == shell.id.pid)?;
        Some(ShellFacts { may_be_editing: !pane.shell.is_asking, has_child_in_front: false })
    }

    fn sleeper_line(&self, record: &RecordId, _: Option<&Process>) -> Result<String, Refusal> {
        Ok(format!("{SLEEPER_LINE}{record}"))
    }

    fn inspect(&self, subject: &Subject, _: bool) -> Result<Option<Inspection>, Refusal> {
        let mut world = self.world_later();
        let at = world.pane_with(process_id(subject.leader)).filter(|_| !world.fault(100));
        let agent = at.and_then(|at| world.panes[at].agent.as_mut());
        agent
            .map(|agent| Some(agent.inspect(subject)))
            .ok_or(Refusal::Unknown("it was not found".into()))
    }

    fn read_screen(&self, kind: &AgentKind, ansi: &str) -> InputScreen {
        agent::read_screen(kind, ansi)
    }

    fn bare_launch(&self, kind: &AgentKind, session: &SessionId, _: &Path) -> Option<Launch> {
        Some(agent::launch(kind, session, false))
    }

    fn copy_transcript(&self, _: &Record) -> Poll<Result<(), String>> {
        if self.world().fault(10) { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    fn put_back_transcript(&self, _: &Record) -> io::Result<()> {
        Ok(())
    }

    fn sleeper_status(&self, sleeper: ProcessId) -> Option<SleeperStatus> {
        self.world_later().sleeper(sleeper).filter(|sleeper| sleeper.is_connected)?.status.clone()
    }

    fn sleeper_in(&self, _: u32) -> Option<ProcessId> {
        None
    }

    fn call_sleeper(&self, sleeper: ProcessId) {
        self.world().sleeper(sleeper).into_iter().for_each(|sleeper| sleeper.is_connected = true);
    }

    fn sleepers_of(&self, record: &RecordId) -> Vec<ProcessId> {
        let holds =
            |status: &SleeperStatus| status.serves(record) && status.state.leader().is_none();
        let is_its = |sleeper: &&SleeperProcess| {
            sleeper.is_connected && sleeper.status.as_ref().is_some_and(holds)
        };
        let world = self.world_later();
        world
            .panes
            .iter()
            .flat_map(|pane| &pane.sleeper)
            .filter(is_its)
            .map(|sleeper| sleeper.process)
            .collect()
    }

    fn tell(&self, sleeper: ProcessId, message: ToSleeper) {
        if let Some(sleeper) = self.world_later().sleeper(sleeper) {
            sleeper.stimuli.push(Stimulus::Message(message));
        }
    }

    fn keep_secrets(&self, _: &RecordId, _: &Secrets) {}

    fn forget(&self, _: &RecordId) {}

    fn stop(&self, order: StopOrder) -> Result<(), StopError> {
        drop(self.world_later());
        self.settle();
        let now = self.now();
        match order.holder {
            InputHolder::Handover { shells, proof } => {
                self.hand_over(order.record, shells[0], proof)
            }
            InputHolder::Relay { relay, checked_at } => {
                let mut sleepers = self.sleepers.borrow_mut();
                // With no answer, the daemon takes the signal as sent.
                let Some(relay) = sleepers.get_mut(&relay.pid) else { return Ok(()) };
                let answer =
                    relay.handle_stop(&order.record, order.agent, &[], now.since(checked_at), now);
                relay.tick(now);
                if self.world().fault(30) { Ok(()) } else { answer }
            }
        }
    }
}

/// The disk, with anything able to happen between two of the daemon's operations on it.
pub struct DaemonDisk(pub Rc<Machine>);

impl Disk for DaemonDisk {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        self.0.world_later().disk.read(file)
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        self.0.world_later().disk.write(file, bytes)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.0.world_later().disk.sync(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.world_later().disk.rename(from, to)
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        self.0.world_later().disk.make_folder(folder)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.0.world_later().disk.list(folder)
    }

    fn remove_file(&self, file: &Path) -> io::Result<()> {
        self.0.world_later().disk.remove_file(file)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        self.0.world_later().disk.remove_folder(folder)
    }
}
