//! The real world behind a handover's decisions: the pane's terminal and processes, the disk, herdr.
//!
//! The agent and the shell run only while no input comes, since either could take some between two
//! of our reads.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hibernate_core::facts::ShellFacts;
use hibernate_core::handover::{HandoverIo, TICK};
use hibernate_core::herdr::{self, Pane};
use hibernate_core::input::ERASE_LINE;
use hibernate_core::link::StopError;
use hibernate_core::ports::{Herdr, Untouched};
use hibernate_core::record::{Record, SleeperReport};
use hibernate_process::{Process, ProcessId, Table};
use hibernate_protocol::{Moment, screen};
use hibernate_terminal::modes::PASTE_ON;
use rustix::process::Signal;

use super::Order;
use super::hold::Hold;
use super::reader::{self, MARK, ReaderEvent};
use crate::herdr::HerdrClient;
use crate::store::{self, Store};
use crate::{crash, shell, tty};

/// How often a running shell is looked at.
const GLANCE: Duration = Duration::from_micros(100);
/// How long the reader gets to take a line that the terminal has just let go, and to pass it on.
const LONGEST_LAST_LINE_WAIT: Duration = Duration::from_millis(200);
const LAST_LINE_WAIT: Duration = Duration::from_millis(5);

/// The switches between the two screens that clear neither, and how long herdr gets to show one.
const MAIN_SCREEN: &str = "\x1b[?47l";
const ALTERNATE_SCREEN: &str = "\x1b[?47h";
const SWITCH_TIMEOUT: Duration = Duration::from_millis(150);
const SCROLLBACK_LINES: u64 = 1000;

pub struct TerminalIo<'a> {
    pub record: Record,
    order: &'a Order,
    store: Store,
    herdr: HerdrClient,
    /// The pane, as herdr last confirmed it.
    pane: Option<Pane>,
    terminal: File,
    hold: Hold,
    /// The shell that started the job, and the line that makes it start the sleeper.
    shell: ProcessId,
    line: String,
    events: Sender<ReaderEvent>,
    /// The terminal's settings are the shell's from the agent's exit on.
    is_shells_turn: bool,
}

impl<'a> TerminalIo<'a> {
    pub fn open(order: &'a Order, events: Sender<ReaderEvent>) -> Result<Self> {
        let store = store::open(&order.paths.session());
        let record = store.record(&order.record).context("its saved state cannot be read")?;
        let path = order.leader.terminal().context("its terminal cannot be found")?;
        let shell = order.shells.last().and_then(|shell| Process::read(shell.pid));
        let shell = shell.filter(hibernate_agents::is_shell).context("it has no shell")?;
        let line = shell::sleeper_line(&order.paths, &record.id, Some(&shell));
        Ok(Self {
            herdr: order.paths.herdr(),
            pane: None,
            terminal: tty::open(&path).context("its terminal cannot be opened")?,
            hold: Hold::new([&order.shells[..], &order.scripts, &[order.agent]].concat(), path)?,
            shell: shell.id,
            line: line.map_err(anyhow::Error::msg)?,
            is_shells_turn: false,
            record,
            order,
            store,
            events,
        })
    }

    /// Returns whether the terminal turns Enter into a line feed. If an exiting agent has set it so,
    /// it is made raw again, which lets go of a prompt's last line.
    pub fn release_last_line(&self) -> bool {
        let is_cooked = tty::translates_enter(&self.terminal);
        if is_cooked && !self.is_shells_turn && tty::set_raw(&self.terminal).is_ok() {
            // On a busy machine the reader may not run at once.
            let deadline = Moment::now() + LONGEST_LAST_LINE_WAIT;
            let is_unread = || rustix::io::ioctl_fionread(&self.terminal).is_ok_and(|it| it > 0);
            while is_unread() && Moment::now() < deadline {
                thread::sleep(GLANCE);
            }
            thread::sleep(LAST_LINE_WAIT);
        }
        is_cooked
    }

    fn try_hold(&mut self) -> Result<()> {
        self.hold.stop().context("its shell cannot be held")?;
        self.hold.pick(self.order.agent).context("its input cannot be guarded")?;
        crash::point(&self.order.paths, "after-hold");
        Ok(())
    }

    /// Fails if the shell's scrollback shows a trap. An agent may hide that behind the alternate
    /// screen, which is put aside for a moment.
    fn check_scrollback(&mut self) -> Result<(), String> {
        let Some(pane) = self.locate().map(|pane| pane.pane_id.clone()) else { return Ok(()) };
        let herdr = self.herdr.clone();
        let visible = || herdr.read(&pane, "visible", None).ok();
        let agents_screen = visible();
        self.write(MAIN_SCREEN);
        let deadline = Moment::now() + SWITCH_TIMEOUT;
        while visible() == agents_screen && Moment::now() < deadline {
            thread::sleep(TICK);
        }
        let scrollback = herdr.read(&pane, "recent_unwrapped", Some(SCROLLBACK_LINES));
        if visible() != agents_screen {
            self.write(ALTERNATE_SCREEN);
        }
        hibernate_agents::check_scrollback(&screen::text_only(&scrollback.unwrap_or_default()))
    }

    fn is_untouched(&self) -> Result<bool> {
        Ok(match self.order.proof {
            Untouched::AccessedAt(time) => {
                rustix::io::ioctl_fionread(&self.terminal)? == 0
                    && self.terminal.metadata()?.atime() == time
            }
            Untouched::Childless => Table::read()?.descendants(self.order.agent.pid).is_empty(),
        })
    }

    fn try_signal(&mut self) -> Result<()> {
        reader::start(self.terminal.try_clone()?, self.events.clone());
        // The shell is stopped, and heeds this when it goes on: also if we are killed before that.
        self.shell.signal(Signal::INT).context("its shell cannot be interrupted")?;
        ensure!(self.order.agent.is_alive(), "it has exited");
        self.hold.note_raw_terminal(true);
        let is_agent = matches!(self.order.proof, Untouched::AccessedAt(_));
        let signal = if is_agent { self.record.stop_signal() } else { Signal::TERM };
        self.order.agent.signal(signal).context("it cannot be signalled")
    }

    fn shell_in_front(&self) -> Option<Process> {
        Process::read(self.shell.pid).filter(|shell| shell.foreground_group == Some(shell.group))
    }

    fn locate(&mut self) -> Option<&Pane> {
        if self.pane.is_none() {
            self.pane = self.herdr.find_pane(&self.record.place);
        }
        self.pane.as_ref()
    }

    /// A terminal that cannot be written to has been closed, which the reader finds.
    fn write(&mut self, text: &str) {
        let _ = self.terminal.write_all(text.as_bytes());
    }
}

/// After the signal a failure is not passed on: the step is tried again, with the input still held.
impl HandoverIo for TerminalIo<'_> {
    fn hold(&mut self) -> Result<(), StopError> {
        let failed = |error| StopError::Failed(format!("{error:#}"));
        self.try_hold().map_err(failed)?;
        if matches!(self.order.proof, Untouched::AccessedAt(_)) {
            self.check_scrollback().map_err(StopError::ShellGoesOn)?;
        }
        self.is_untouched().map_err(failed)?.then_some(()).ok_or(StopError::Interrupted)
    }

    fn signal(&mut self) -> Result<(), String> {
        self.try_signal().map_err(|error| format!("{error:#}"))
    }

    fn run_agent(&mut self) -> bool {
        // An exiting agent turns both off, and a prompt would then arrive as typed lines.
        if !shell::is_editing(&self.terminal) {
            let _ = tty::set_raw(&self.terminal);
        }
        self.ask_for_brackets();
        if self.order.agent.is_alive() {
            let _ = self.hold.let_run();
            return true;
        }
        for script in &self.order.scripts {
            let _ = script.signal(Signal::KILL);
        }
        self.order.leader.is_alive()
    }

    fn reset_terminal(&mut self) {
        crash::point(&self.order.paths, "before-prompt");
        self.is_shells_turn = true;
        self.write(&[tty::RESET, PASTE_ON, "\r\n"].concat());
        let _ = tty::set_canonical(&self.terminal);
        self.hold.note_raw_terminal(false);
    }

    /// A shell that may be reading a command is stopped at once. One that waits in `read` is next in
    /// line, and can get input before it heeds the tripwire.
    fn run_shell(&mut self) -> Option<ShellFacts> {
        self.hold.pick(self.shell).and_then(|()| self.hold.let_run()).ok()?;
        let deadline = Moment::now() + TICK;
        let waiting = loop {
            let waiting = self.shell_in_front().filter(|shell| !shell.running && !shell.stopped);
            let may_read = |shell| shell::may_be_editing(shell, &self.terminal);
            if waiting.as_ref().is_some_and(may_read) || Moment::now() >= deadline {
                break waiting;
            }
            thread::sleep(GLANCE);
        };
        self.hold.stop().ok()?;
        waiting.and(self.shell_in_front()).map(|shell| shell::facts(&shell, &self.terminal))
    }

    fn read_screen(&mut self) -> Option<String> {
        let herdr = self.herdr.clone();
        let screen = herdr.screen(self.locate()?);
        self.pane.take_if(|_| screen.is_err());
        screen.ok()
    }

    fn type_mark(&mut self, is_last: bool) -> Result<(), String> {
        // On macOS a stopped shell stays in its `read`, and would take a byte. This signal ends that.
        let _ = self.shell.signal(Signal::WINCH);
        let text = if is_last { format!("{MARK}{ERASE_LINE}{}\n", self.line) } else { MARK.into() };
        let pane = self.locate().ok_or("herdr does not know its pane")?.pane_id.clone();
        match self.herdr.send(&pane, &text) {
            // With no clear answer, it may have been typed.
            Ok(()) | Err(herdr::Error::Garbled { .. }) => Ok(()),
            Err(error) => {
                self.pane = None;
                Err(error.to_string())
            }
        }
    }

    fn release(&mut self) {
        self.hold.resume();
        crash::point(&self.order.paths, "after-line");
    }

    fn ask_for_brackets(&mut self) {
        self.write(PASTE_ON);
    }

    fn read_report(&mut self) -> Option<SleeperReport> {
        self.store.report(&self.record.id)
    }

    fn save_report(&mut self, report: &SleeperReport, sync: bool) -> Result<(), String> {
        self.store.save_report(&self.record.id, report, sync).map_err(|error| error.to_string())
    }

    fn notify(&mut self, message: &str) {
        let _ = self.herdr.notify(message);
    }
}
