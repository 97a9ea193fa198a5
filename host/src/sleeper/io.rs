//! The real world behind the sleeper's decisions: the pane's terminal, the agent, the disk, herdr.

use std::fs::File;
use std::io;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use hibernate_agents::{Changes, ScreenReader, WorkSign};
use hibernate_process::ProcessId;
use hibernate_protocol::layout::version_numbers;
use hibernate_protocol::panes_view::Activity;
use hibernate_protocol::{PaneId, RecordId};
use jiff::Timestamp;
use nix::sys::signal::{SigSet, Signal};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process;
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, Termios};

use super::child::Child;
use super::connection::DaemonConnection;
use super::draw::{Content, Painter};
use super::{claims, draw};
use crate::conversation::{self, Job};
use crate::herdr::{self, HerdrClient};
use crate::paths::Paths;
use crate::store::{self, Store};
use crate::tty::{self, CLEAR, RESET, SLEEPER_MODES, WRAP_OFF, WRAP_ON};
use crate::{NAME, banner, crash};
use hibernate_core::herdr::Pane;
use hibernate_core::link::ToDaemon;
use hibernate_core::ports::Herdr;
use hibernate_core::record::{Record, SleeperReport};
use hibernate_core::sleeper::{Page, Sight, SleeperIo};

/// How long herdr gets to answer. Input and output wait meanwhile.
const HERDR_TIMEOUT: Duration = Duration::from_millis(500);
/// How long herdr gets to drop a row once its agent is out of sight.
const ROW_TIMEOUT: Duration = Duration::from_secs(6);

pub struct PaneIo {
    pub paths: Paths,
    pub connection: DaemonConnection,
    pub child: Option<Child>,
    /// Input that the agent's terminal has had no room for yet.
    pub unwritten: Vec<u8>,
    /// The terminal's settings as the shell gave them.
    pub canonical: Termios,
    /// The agent that has been signalled, and the scripts that are held still until it has exited.
    exiting: Option<(ProcessId, Vec<ProcessId>)>,
    /// An agent has run as this process's child.
    has_relayed: bool,
    is_signalled: bool,
    /// The arguments that overrule the defaults which have been changed, as of the last check.
    restoring_arguments: Vec<String>,
    report_number: i64,
    painter: Painter,
    store: Store,
    herdr: HerdrClient,
    process: ProcessId,
    lock: Option<(RecordId, File)>,
    /// The agent's profile, and its pane as herdr last confirmed it.
    reader: Option<ScreenReader>,
    located: Option<PaneId>,
}

impl PaneIo {
    pub fn new(paths: Paths, process: ProcessId, canonical: Termios) -> Self {
        Self {
            connection: DaemonConnection::new(paths.clone(), process),
            child: None,
            unwritten: Vec::new(),
            herdr: paths.herdr().within(HERDR_TIMEOUT),
            exiting: None,
            has_relayed: false,
            is_signalled: false,
            restoring_arguments: Vec::new(),
            report_number: 0,
            store: store::open(&paths.session()),
            painter: Painter::default(),
            lock: None,
            reader: None,
            located: None,
            canonical,
            paths,
            process,
        }
    }

    /// Starts an agent on a terminal of its own, and returns the leader of its job.
    pub fn start(&mut self, command: Command) -> io::Result<ProcessId> {
        self.report_number = Timestamp::now().as_microsecond();
        let child = Child::spawn(command, &self.canonical)?;
        self.has_relayed = true;
        self.is_signalled = false;
        self.connection.retry_now();
        Ok(self.child.insert(child).leader)
    }

    pub fn agent_command(&self, record: &Record) -> Command {
        let secrets = self.connection.secrets.clone().unwrap_or_default();
        let mut command = record.launch.command(&secrets, &tty::name(stdin()).unwrap_or_default());
        command.args(&self.restoring_arguments);
        command
    }

    /// Kills the held scripts once their agent has exited, or lets them go on if the stop is off.
    /// Returns whether they are still held.
    pub fn settle_scripts(&mut self, is_exiting: bool) -> bool {
        let is_over = |(agent, _): &mut (ProcessId, _)| !is_exiting || !agent.is_alive();
        if let Some((agent, scripts)) = self.exiting.take_if(is_over) {
            let signal =
                if agent.is_alive() { process::Signal::CONT } else { process::Signal::KILL };
            for script in scripts {
                let _ = script.signal(signal);
            }
        }
        self.exiting.is_some()
    }

    /// Writes as much of the waiting input as the agent's terminal takes.
    pub fn flush_input(&mut self) {
        let Some(child) = &self.child else { return self.unwritten.clear() };
        match rustix::io::write(&child.pty.master, &self.unwritten) {
            Ok(count) if count < self.unwritten.len() => drop(self.unwritten.drain(..count)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            // With any other error the agent has gone, which its monitor is about to say.
            _ => self.unwritten = Vec::new(),
        }
    }

    /// Gives the terminal back as a shell expects it.
    pub fn restore_settings(&self) {
        if tty::is_in_front() {
            let _ = tty::set(stdin(), &self.canonical);
        }
    }

    /// The pane as it is now. The person may have scrolled it, or moved it.
    fn pane(&mut self, record: &Record) -> Option<Pane> {
        let known = self.located.take().and_then(|id| self.herdr.pane(&id).ok());
        let pane = known.or_else(|| self.herdr.find_pane(&record.place))?;
        self.located = Some(pane.pane_id.clone());
        Some(pane)
    }

    fn reader(&mut self, record: &Record) -> &ScreenReader {
        self.reader.get_or_insert_with(|| ScreenReader::load(&self.paths.profiles(), &record.agent))
    }

    /// If the conversation cannot be read, the pane shows only the last screen.
    fn print_conversation(&mut self, record: &Record) {
        let printed = conversation::command(&self.paths, Job::Show(record.id.as_str())).output();
        if let Some(output) = printed.ok().filter(|output| output.status.success()) {
            self.write_terminal(
                &[WRAP_ON.as_bytes(), &output.stdout, WRAP_OFF.as_bytes()].concat(),
            );
        }
    }

    /// Makes herdr forget the session, lest it start the agent after a restart. herdr does so only
    /// once it has seen the pane's shell in front. That shell is waiting for our job and reads
    /// nothing, so input waits in the terminal meanwhile.
    fn drop_row(&mut self, record: &Record) -> io::Result<()> {
        let has_session =
            || self.herdr.find_pane(&record.place).is_none_or(|pane| pane.session().is_some());
        // From 0.9.4 a row lasts as long as the relay that it was given to.
        let keeps_row =
            || self.herdr.version().is_ok_and(|it| version_numbers(&it)[..] >= [0, 9, 4][..]);
        let shell = process::getsid(None)?;
        if shell == process::getpgrp() || (self.has_relayed && keeps_row()) || !has_session() {
            return Ok(());
        }
        let background_write = SigSet::from(Signal::SIGTTOU);
        background_write.thread_block()?;
        let started = Instant::now();
        if termios::tcsetpgrp(stdin(), shell).is_ok() {
            while has_session() && started.elapsed() < ROW_TIMEOUT {
                thread::sleep(Duration::from_millis(50));
            }
        }
        let taken_back = termios::tcsetpgrp(stdin(), process::getpgrp());
        background_write.thread_unblock()?;
        Ok(taken_back?)
    }
}

impl SleeperIo for PaneIo {
    /// Agents write whole milliseconds, so a finer time could seem later than their turn.
    fn clock(&self) -> Timestamp {
        Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
    }

    fn write_agent(&mut self, bytes: &[u8]) {
        self.unwritten.extend(bytes);
        if !self.unwritten.is_empty() {
            self.flush_input();
        }
    }

    /// A terminal that cannot be written to has been closed, which the next read finds.
    fn write_terminal(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match rustix::io::write(stdout(), bytes) {
                Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stdout(), PollFlags::OUT)], None),
                Err(_) => return,
            }
        }
    }

    fn send(&mut self, message: ToDaemon) {
        self.connection.send(message);
    }

    fn draw(&mut self, page: Page) {
        let Ok(size) = termios::tcgetwinsize(stdin()) else { return };
        let columns = size.ws_col.into();
        let rows = size.ws_row.into();
        let drawn = match page {
            Page::Asleep { record, notice, queue, sign } => {
                self.painter.footer(&Content::asleep(record, notice, queue, sign), columns, rows)
            }
            Page::Overlay { record, queue, background, sign } => {
                Content::waking(record, queue, sign).overlay(background, columns, rows)
            }
            Page::NoOverlay { background } => draw::erase_overlay(background),
            Page::Banner { record, text, background } => {
                let screen = self.pane(record).and_then(|it| self.herdr.whole_screen(&it).ok());
                screen.map(|it| banner::draw(&it, text, background, columns)).unwrap_or_default()
            }
        };
        self.write_terminal(drawn.as_bytes());
    }

    fn take_terminal(&mut self, record: &Record, stays_asleep: bool) {
        self.write_terminal([RESET, SLEEPER_MODES, CLEAR].concat().as_bytes());
        self.reader = None;
        self.located = None;
        self.painter = Painter::default();
        if stays_asleep {
            self.print_conversation(record);
        }
        let saved = self.store.screen(&record.id).unwrap_or_default();
        self.write_terminal(draw::last_screen(&saved).as_bytes());
        if stays_asleep && herdr::settings::resumes_agents(&self.paths.herdr_config) {
            // If herdr does start the agent, the daemon starts it again with its flags.
            let _ = self.drop_row(record);
        }
    }

    fn read_record(&mut self, id: &RecordId) -> Option<Record> {
        self.store.record(id).ok()
    }

    fn read_report(&mut self, id: &RecordId) -> Option<SleeperReport> {
        self.store.report(id)
    }

    fn save_report(
        &mut self,
        id: &RecordId,
        report: &SleeperReport,
        sync: bool,
    ) -> Result<(), String> {
        self.store.save_report(id, report, sync).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                format!("its saved state is gone; `{NAME} status` may say why")
            }
            _ => error.to_string(),
        })
    }

    fn lock(&mut self, id: Option<&RecordId>) -> Result<(), String> {
        self.lock.take_if(|(held, _)| Some(&*held) != id);
        if let (Some(id), None) = (id, &self.lock) {
            let file =
                store::lock(&self.paths.session(), id).map_err(|error| match error.kind() {
                    io::ErrorKind::WouldBlock => "it has a sleeper already".to_owned(),
                    _ => format!("its saved state cannot be locked: {error}"),
                })?;
            self.lock = Some((id.clone(), file));
        }
        Ok(())
    }

    fn missing_secrets(&mut self, record: &Record) -> Vec<String> {
        record.launch.missing(&self.connection.secrets.clone().unwrap_or_default())
    }

    fn changed_defaults(&mut self, record: &Record) -> Changes {
        let changes = record.sleep.as_ref().map(|it| it.defaults.changes()).unwrap_or_default();
        self.restoring_arguments.clone_from(&changes.arguments);
        changes
    }

    fn claim(&mut self, record: &Record) -> Result<(), String> {
        if record.is_fresh() { Ok(()) } else { claims::claim(&self.paths, record, self.process) }
    }

    fn prepare(&mut self, record: &Record) -> Result<(), String> {
        let directory = record.launch.directory();
        if !directory.is_dir() {
            return Err(format!("its directory is gone: {}", directory.display()));
        }
        let put_back = store::put_back_transcript(&self.paths.session(), record);
        put_back.map_err(|error| format!("its transcript cannot be put back: {error}"))
    }

    fn spawn(&mut self, record: &Record) -> Result<ProcessId, String> {
        // The screen is cleared, lest the old composer on it be taken for the new agent's.
        self.write_terminal([RESET, CLEAR].concat().as_bytes());
        let started = self.start(self.agent_command(record));
        started.map_err(|error| format!("cannot start {}: {error}", record.agent))
    }

    fn look(&mut self, record: &Record) -> Option<Sight> {
        let pane = self.pane(record)?;
        let screen = self.herdr.screen(&pane).ok()?;
        Some(Sight { screen: self.reader(record).read(&screen), is_in_view: pane.focused })
    }

    fn read_activity(&mut self, record: &Record) -> Option<Activity> {
        self.pane(record).filter(|pane| !pane.focused).map(|pane| pane.agent_status)
    }

    fn work_sign(&mut self, record: &Record) -> WorkSign {
        self.reader(record).work_sign.clone()
    }

    fn report_work(&mut self, record: &Record, is_working: bool) {
        let Some(pane) = self.reader(record).work_sign.report.then(|| self.pane(record)).flatten()
        else {
            return;
        };
        // An integration counts its reports up from the microsecond of its start, and herdr drops a
        // lower number. So ours must lie between the last agent's and the next one's.
        self.report_number = match self.child {
            Some(_) if !self.is_signalled => self.report_number + 1,
            _ => Timestamp::now().as_microsecond(),
        };
        let _ =
            self.herdr.report_state(&pane.pane_id, &record.agent, is_working, self.report_number);
    }

    /// The pane shows the same, so one that fails is not tried again.
    fn notify(&mut self, message: &str) {
        let _ = self.herdr.notify(message);
    }

    fn reads_secret(&mut self) -> bool {
        self.child.as_ref().is_some_and(|child| tty::reads_secret(&child.pty.slave))
    }

    fn has_unread_input(&mut self) -> bool {
        let waiting = |child: &Child| rustix::io::ioctl_fionread(&child.pty.slave).unwrap_or(0);
        !self.unwritten.is_empty() || self.child.as_ref().is_some_and(|child| waiting(child) > 0)
    }

    fn terminate(
        &mut self,
        agent: ProcessId,
        scripts: &[ProcessId],
        signal: process::Signal,
    ) -> Result<(), String> {
        self.is_signalled = true;
        self.exiting = (!scripts.is_empty()).then(|| (agent, scripts.to_vec()));
        for script in scripts {
            let held = script.signal(process::Signal::STOP);
            held.map_err(|error| format!("its script cannot be held: {error}"))?;
        }
        agent.signal(signal).map_err(|error| format!("it cannot be signalled: {error}"))
    }

    fn crash_point(&mut self, name: &str) {
        crash::point(&self.paths, name);
    }
}
