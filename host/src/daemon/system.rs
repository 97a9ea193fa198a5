//! The machine that the daemon runs on, as the supervisor sees it.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::task::Poll;
use std::time::Duration;

use hibernate_agents::{Agents, InputScreen, Inspection, Launch, Secrets, Subject};
use hibernate_core::facts::{ShellFacts, TerminalTimes};
use hibernate_core::link::{SleeperStatus, StopError, ToSleeper};
use hibernate_core::ports::{InputHolder, LogKind, SelfTestFailure, StopOrder, System};
use hibernate_core::record::Record;
use hibernate_process::{Process, ProcessId, Table};
use hibernate_protocol::panes_view::SystemMemory;
use hibernate_protocol::{AgentKind, Moment, RecordId, Refusal, SessionId};
use jiff::Timestamp;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};
use rustix::process::Signal;

use super::registry::SleeperRegistry;
use crate::paths::Paths;
use crate::sleeper::HAS_ROW;
use crate::store::{self, Copies};
use crate::{crash, handover, shell, tty, verdict};

/// How long herdr counts as having just started.
const SERVER_YOUTH: Duration = Duration::from_secs(30);
/// How old the process table may be for an inspection that may lead to a stop.
const FRESH_TABLE: Duration = Duration::from_millis(50);
const BATTERY_AGE: Duration = Duration::from_secs(20);

pub struct LocalSystem {
    paths: Paths,
    sleepers: SleeperRegistry,
    agents: RefCell<Agents>,
    /// The process table is the dear part of an inspection, so those of one pass share it.
    table: RefCell<Option<(Moment, Table)>>,
    copies: RefCell<Copies>,
    /// The last answer about the battery, and its time. Firmware can be slow to give one.
    battery: Cell<Option<(Moment, Option<bool>)>>,
}

impl LocalSystem {
    pub fn new(paths: Paths, sleepers: SleeperRegistry, agents: Agents) -> Self {
        Self {
            paths,
            sleepers,
            agents: agents.into(),
            table: None.into(),
            copies: RefCell::default(),
            battery: Cell::default(),
        }
    }

    pub fn replace_profiles(&self, agents: Agents) {
        self.agents.borrow_mut().replace_profiles(agents);
    }

    pub fn end_pass(&self) {
        self.table.take();
    }
}

impl System for LocalSystem {
    fn now(&self) -> Moment {
        Moment::now()
    }

    fn clock(&self) -> Timestamp {
        Timestamp::now()
    }

    fn random(&self) -> u32 {
        fastrand::u32(..)
    }

    fn memory(&self) -> SystemMemory {
        hibernate_process::system_memory()
    }

    fn on_battery(&self) -> Option<bool> {
        let recent = self.battery.get().filter(|(at, _)| self.now().since(*at) < BATTERY_AGE);
        let reading = recent.unwrap_or_else(|| (self.now(), hibernate_process::on_battery()));
        self.battery.set(Some(reading));
        reading.1
    }

    fn is_directory(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn log(&self, kind: LogKind, about: Option<&Record>, detail: &str) {
        self.paths.journal().write(kind, about, detail);
    }

    fn self_test_failure(&self) -> Option<SelfTestFailure> {
        verdict::failure(&self.paths)
    }

    fn crash_point(&self, name: &str) {
        crash::point(&self.paths, name);
    }

    fn process(&self, pid: u32) -> Option<Process> {
        Process::read(pid)
    }

    fn descendants(&self, process: ProcessId) -> io::Result<Vec<Process>> {
        Ok(Table::read()?.descendants(process.pid).into_iter().cloned().collect())
    }

    fn is_shell(&self, process: &Process) -> bool {
        hibernate_agents::is_shell(process)
    }

    /// Another of herdr's hooks may beat the startup hook to starting the daemon.
    fn has_just_started(&self, server: ProcessId) -> bool {
        let age = server.start_time().and_then(|time| time.elapsed().ok());
        std::env::var("HERDR_PLUGIN_EVENT").is_ok_and(|event| event == "startup")
            || age.is_some_and(|age| age < SERVER_YOUTH)
    }

    fn memory_of(&self, processes: &[ProcessId]) -> u64 {
        processes.iter().filter_map(|process| process.memory()).sum()
    }

    fn terminate(&self, process: ProcessId) -> io::Result<()> {
        process.signal(Signal::TERM)
    }

    fn kill(&self, process: ProcessId) -> io::Result<()> {
        process.signal(Signal::KILL)
    }

    fn terminal_times(&self, process: ProcessId) -> TerminalTimes {
        let metadata = process.terminal().and_then(|terminal| terminal.metadata().ok());
        let (input, output) = metadata.map(|metadata| (metadata.atime(), metadata.mtime())).unzip();
        TerminalTimes { input, output, now: Timestamp::now().as_second() }
    }

    fn set_access_time(&self, process: ProcessId, seconds: i64) -> io::Result<()> {
        let times = Timestamps {
            last_access: Timespec { tv_sec: seconds, tv_nsec: 0 },
            last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        };
        Ok(rustix::fs::utimensat(
            CWD,
            process.terminal().ok_or(io::ErrorKind::NotFound)?,
            &times,
            AtFlags::empty(),
        )?)
    }

    fn prepare_shell(&self, shell: &Process) -> Option<ShellFacts> {
        let terminal = tty::open(&shell.id.terminal()?).ok()?;
        if shell::lacks_editor(shell) {
            tty::set_canonical(&terminal).ok()?;
        }
        Some(shell::facts(shell, terminal))
    }

    fn sleeper_line(&self, record: &RecordId, shell: Option<&Process>) -> Result<String, Refusal> {
        if !self.paths.binary().exists() {
            self.paths
                .install_binary()
                .map_err(|error| Refusal::CannotSave(format!("{error:#}")))?;
        }
        shell::sleeper_line(&self.paths, record, shell).map_err(Refusal::NotResumable)
    }

    fn inspect(&self, subject: &Subject, is_fresh: bool) -> Result<Option<Inspection>, Refusal> {
        let mut agents = self.agents.borrow_mut();
        let mut shared = self.table.borrow_mut();
        let (at, table) = match shared
            .take()
            .filter(|(at, _)| !is_fresh || Moment::now().since(*at) < FRESH_TABLE)
        {
            Some(recent) => recent,
            None => {
                let table = Table::read()
                    .map_err(|error| Refusal::Unknown(format!("cannot list processes: {error}")))?;
                agents.forget_ended(&table);
                (Moment::now(), table)
            }
        };
        agents.inspect(&shared.insert((at, table)).1, subject)
    }

    fn read_screen(&self, kind: &AgentKind, ansi: &str) -> InputScreen {
        self.agents.borrow().read_screen(kind, ansi)
    }

    fn bare_launch(
        &self,
        kind: &AgentKind,
        session: &SessionId,
        directory: &Path,
    ) -> Option<Launch> {
        self.agents.borrow().bare_launch(kind, session, directory)
    }

    fn copy_transcript(&self, record: &Record) -> Poll<Result<(), String>> {
        self.copies.borrow_mut().poll(&self.paths.session(), record)
    }

    fn put_back_transcript(&self, record: &Record) -> io::Result<()> {
        store::put_back_transcript(&self.paths.session(), record)
    }

    fn sleeper_status(&self, sleeper: ProcessId) -> Option<SleeperStatus> {
        self.sleepers.status(sleeper)
    }

    fn sleeper_in(&self, group: u32) -> Option<ProcessId> {
        self.sleepers.in_group(group)
    }

    /// SIGWINCH makes a sleeper connect, and is harmless to an agent that it has just become.
    fn call_sleeper(&self, sleeper: ProcessId) {
        let is_sleeper = sleeper.argv().is_some_and(|argv| argv.iter().any(|it| it == HAS_ROW));
        if is_sleeper && sleeper.signal(Signal::WINCH).is_ok() {
            self.sleepers.await_link(sleeper);
        }
    }

    fn sleepers_of(&self, record: &RecordId) -> Vec<ProcessId> {
        self.sleepers.of_record(record)
    }

    fn tell(&self, sleeper: ProcessId, message: ToSleeper) {
        self.sleepers.tell(sleeper, message);
    }

    fn keep_secrets(&self, record: &RecordId, secrets: &Secrets) {
        self.sleepers.keep_secrets(record, secrets.clone());
    }

    fn scrub(&self, record: &mut Record) {
        let secrets = self.agents.borrow().scrub(&record.agent, &mut record.launch);
        if secrets != Secrets::default() {
            self.sleepers.add_secrets(&record.id, secrets);
        }
    }

    fn forget(&self, record: &RecordId) {
        self.sleepers.drop_secrets(record);
        self.copies.borrow_mut().forget(record);
    }

    fn stop(&self, order: StopOrder) -> Result<(), StopError> {
        let StopOrder { record, leader, agent, scripts, holder } = order;
        match holder {
            InputHolder::Relay { relay, checked_at } => {
                let checked_at = Timestamp::now() - Moment::now().since(checked_at);
                let secrets = self.sleepers.secrets(&record);
                let stop = ToSleeper::Stop { record, agent, scripts, checked_at, secrets };
                self.sleepers.stop(relay, stop)
            }
            InputHolder::Handover { shells, proof } => handover::begin(&handover::Order {
                paths: self.paths.clone(),
                record,
                shells,
                leader,
                scripts,
                agent,
                proof,
            }),
        }
    }
}
