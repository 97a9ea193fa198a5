//! The first stop of an agent that was started by hand, which has no relay to hold its input.
//!
//! A short-lived process does it, so that a crash of the daemon cannot cut it short:
//!
//! 1. It holds the shell and the agent still, and checks that no input has come since the daemon's
//!    last check. If some has, it lets both go on, and the agent reads it as if nothing had happened.
//! 2. It takes over the terminal's input, and signals the agent. What arrives goes to the report.
//! 3. Once the agent has gone, it lets the shell run as far as its prompt.
//! 4. It puts the sleeper's line into the input, with nothing ahead of it. What follows the line
//!    waits in the terminal for the sleeper.
//!
//! The agent in step 2 and the shell in step 3 run only while no input comes, since either could
//! take some between two of our reads.

mod hold;
mod reader;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::client::{read_line, write_line};
use hibernate_protocol::{Moment, PaneId, RecordId};
use hold::Hold;
use reader::{Heard, MARK};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::paths::Paths;
use crate::store::{self, Store};
use crate::{crash, shell, tty};
use hibernate_core::input::{ERASE_LINE, PASTE_ON, Queue, Scanner};
use hibernate_core::link::StopError;
use hibernate_core::ports::{Herdr, LogKind};
use hibernate_core::record::{Record, SleeperReport, Stage};
use hibernate_core::safety::{self, ShellPrompt};

const TICK: Duration = Duration::from_millis(10);
/// How often a running shell is looked at.
const GLANCE: Duration = Duration::from_micros(100);
/// How long the shell gets to come to its prompt, and then to start the sleeper.
const SHELL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long another program may be in front, as after `claude; git status`, before it is let be.
const OTHER_TIMEOUT: Duration = Duration::from_secs(1);

/// What the daemon asks for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub paths: Paths,
    pub record: RecordId,
    /// From the pane's first process down to the shell that started the job.
    pub shells: Vec<ProcessId>,
    pub leader: ProcessId,
    pub agent: ProcessId,
    /// The terminal's access time before the last check. Any read since then has changed it.
    pub accessed: i64,
}

/// Starts a handover, and returns once it has signalled the agent or has declined to.
pub fn begin(order: &Order) -> Result<(), StopError> {
    let ask = || -> io::Result<Result<(), StopError>> {
        let mut command = Command::new(order.paths.binary());
        command.arg("handover").arg(serde_json::to_string(order)?);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let answer = child.stdout.take().map(|out| read_line(&mut BufReader::new(out), 1 << 16));
        let pid = child.id();
        thread::spawn(move || child.wait());
        if let Some(Ok(answer)) = answer {
            return Ok(answer);
        }
        // It died. If it got as far as its report it may have sent the signal, so the stop goes on.
        let report = store::open(&order.paths.session()).report(&order.record);
        let may_have_signalled = report.is_some_and(|report| report.sleeper.pid == pid);
        Ok(if may_have_signalled { Ok(()) } else { Err(StopError::Interrupted) })
    };
    ask().unwrap_or_else(|error| {
        Err(StopError::Failed(format!("cannot start the handover: {error}")))
    })
}

/// `handover ORDER`, where `ORDER` is JSON. It prints one line: whether it signalled the agent.
pub fn main(arguments: &[OsString]) -> Result<()> {
    let json = arguments.first().context("a handover is started by the daemon")?;
    let order: Order = serde_json::from_slice(json.as_encoded_bytes())?;
    // It ends by itself, and would leave the input to the shell if it ended sooner.
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::<AtomicBool>::default())?;
    let begun = Handover::begin(&order);
    let answer = match &begun {
        Ok(Some(_)) => Ok(()),
        Ok(None) => Err(StopError::Interrupted),
        Err(error) => Err(StopError::Failed(format!("{error:#}"))),
    };
    // The daemon may have died meanwhile.
    let _ = write_line(io::stdout(), &answer);
    if let Ok(Some(mut handover)) = begun
        && let Err(error) = handover.finish()
    {
        let detail = format!("its sleeper was not started at once: {error:#}");
        order.paths.journal().write(LogKind::Problem, Some(&handover.record), &detail);
    }
    Ok(())
}

struct Handover<'a> {
    order: &'a Order,
    store: Store,
    record: Record,
    terminal: File,
    hold: Hold,
    heard: Receiver<Heard>,
    scanner: Scanner,
    queue: Queue,
    report: SleeperReport,
}

impl<'a> Handover<'a> {
    /// `None` if the agent has had input since the check.
    fn begin(order: &'a Order) -> Result<Option<Self>> {
        let store = store::open(&order.paths.session());
        let record = store.record(&order.record).context("its saved state cannot be read")?;
        let path = order.leader.terminal().context("its terminal cannot be found")?;
        let terminal = tty::open(&path).context("its terminal cannot be opened")?;
        let mut hold = Hold::new([&order.shells[..], &[order.agent]].concat(), path)?;
        hold.stop().context("its shell cannot be held")?;
        hold.pick(order.agent).context("its input cannot be guarded")?;
        crash::point(&order.paths, "after-hold");
        let is_unread = rustix::io::ioctl_fionread(&terminal)? > 0;
        if is_unread || terminal.metadata()?.atime() != order.accessed {
            return Ok(None);
        }

        let report = SleeperReport::whole(
            ProcessId::current()?,
            1,
            Stage::HandingOver,
            record.input.clone(),
        );
        store
            .save_report(&record.id, &report, !record.input.is_empty())
            .context("its report cannot be saved")?;
        let heard = reader::start(terminal.try_clone()?);
        order.agent.signal(Signal::TERM).context("it cannot be signalled")?;
        let (scanner, queue) = (Scanner::default(), Queue::new(record.input.clone(), false));
        Ok(Some(Self { order, store, record, terminal, hold, heard, scanner, queue, report }))
    }

    fn finish(&mut self) -> Result<()> {
        self.await_exit()?;
        crash::point(&self.order.paths, "before-prompt");
        let pane = self.await_prompt()?;
        let (herdr, line) =
            (self.order.paths.herdr(), shell::sleeper_line(&self.order.paths, &self.record.id));
        let line = line.map_err(anyhow::Error::msg)?;
        for text in [MARK.to_owned(), format!("{MARK}{}{line}\n", ERASE_LINE)] {
            herdr.send(&pane, &text)?;
            self.await_mark()?;
        }
        self.hold.resume();
        crash::point(&self.order.paths, "after-line");
        // For as long as this process lives, the daemon does not type the line again.
        let deadline = Moment::now() + SHELL_TIMEOUT;
        while self.store.report(&self.record.id).as_ref() == Some(&self.report)
            && Moment::now() < deadline
        {
            thread::sleep(TICK);
        }
        Ok(())
    }

    fn await_exit(&mut self) -> Result<()> {
        let deadline = Moment::now() + self.record.options.exit_hold();
        while self.order.agent.is_alive() || self.order.leader.is_alive() || self.is_mid_prompt() {
            // An Enter that came after the hold would submit the agent's draft.
            if Moment::now() >= deadline && !self.is_mid_prompt() {
                self.queue.keep_all();
                self.save()?;
                bail!("it did not exit");
            }
            // An exiting agent turns both off, and a prompt would then arrive as typed lines.
            if !shell::is_editing(&self.terminal) {
                tty::set_raw(&self.terminal)?;
            }
            self.terminal.write_all(PASTE_ON.as_bytes())?;
            self.hold.let_run()?;
            self.listen()?;
        }
        Ok(())
    }

    /// Lets the shell run until it reads a command, and holds it there. Returns the pane's id.
    fn await_prompt(&mut self) -> Result<PaneId> {
        let herdr = self.order.paths.herdr();
        let pane = herdr.find_pane(&self.record.place).context("herdr does not know its pane")?;
        self.terminal.write_all([tty::RESET, PASTE_ON, "\r\n"].concat().as_bytes())?;
        tty::set_canonical(&self.terminal)?;
        let &shell = self.order.shells.last().context("it has no shell")?;
        self.hold.pick(shell)?;
        let mut started = Moment::now();
        loop {
            let is_waiting = self.step_shell()?;
            // Giving up in the middle of a sentence would leave the rest of it to the shell.
            while self.listen()? || self.is_mid_prompt() {
                started = Moment::now();
            }
            let shell = self.shell_in_front();
            if let Some(shell) = shell.as_ref().filter(|_| is_waiting) {
                let facts = shell::facts(shell, &self.terminal);
                if let ShellPrompt::Empty | ShellPrompt::Line =
                    safety::may_type_at_shell(facts, &herdr.screen(&pane)?)
                {
                    return Ok(pane.pane_id);
                }
            }
            let timeout = if shell.is_some() { SHELL_TIMEOUT } else { OTHER_TIMEOUT };
            ensure!(Moment::now().since(started) < timeout, "its shell did not come to a prompt");
        }
    }

    /// Lets the shell run for a tick, and returns whether it had come to wait for something.
    ///
    /// If that may be a command, it is stopped at once. A shell that waits in `read` is next in
    /// line, and can get input before it heeds the tripwire.
    fn step_shell(&self) -> Result<bool> {
        self.hold.let_run()?;
        let deadline = Moment::now() + TICK;
        let is_waiting = loop {
            let waiting = self.shell_in_front().filter(|shell| !shell.running && !shell.stopped);
            let may_read = |shell| shell::may_be_editing(shell, &self.terminal);
            if waiting.as_ref().is_some_and(may_read) || Moment::now() >= deadline {
                break waiting.is_some();
            }
            thread::sleep(GLANCE);
        };
        self.hold.stop()?;
        Ok(is_waiting)
    }

    fn await_mark(&mut self) -> Result<()> {
        loop {
            match self.heard.recv_timeout(SHELL_TIMEOUT).context("herdr did not type its line")? {
                Heard::Mark => return Ok(()),
                Heard::Input(bytes) => self.take(bytes)?,
            }
        }
    }

    fn shell_in_front(&self) -> Option<Process> {
        let shell = Process::read(self.order.shells.last()?.pid)?;
        (shell.foreground_group == Some(shell.group)).then_some(shell)
    }

    /// Whether the rest of a paste, or a prompt's Enter, is on its way.
    fn is_mid_prompt(&mut self) -> bool {
        let now = Moment::now();
        if let Some(event) = self.scanner.expire(now) {
            self.queue.push(&event.token, now);
        }
        self.queue.expects_enter(now) || self.scanner.deadline().is_some()
    }

    /// Waits one tick for input, takes all that has come, and returns whether there was any.
    fn listen(&mut self) -> Result<bool> {
        let first = match self.heard.recv_timeout(TICK) {
            Err(RecvTimeoutError::Disconnected) => bail!("its terminal was closed"),
            first => first.ok(),
        };
        let pieces = first.into_iter().chain(self.heard.try_iter()).filter_map(Heard::input);
        let bytes: Vec<u8> = pieces.flatten().collect();
        let has_heard = !bytes.is_empty();
        self.take(bytes).map(|()| has_heard)
    }

    fn take(&mut self, mut bytes: Vec<u8>) -> Result<()> {
        let now = Moment::now();
        for piece in bytes.split_inclusive_mut(|&byte| byte == b'\n') {
            let Some((last, others)) = piece.split_last_mut() else { continue };
            let mut events = self.scanner.feed(others, now);
            // A shell's terminal turns Enter into a line feed. One inside a paste is text.
            if *last == b'\n' && self.scanner.deadline().is_none() {
                *last = b'\r';
            }
            events.extend(self.scanner.feed(&[*last], now));
            events.iter().for_each(|event| self.queue.push(&event.token, now));
        }
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        let input = self.queue.snapshot();
        if input != self.report.input() {
            let report = SleeperReport::whole(
                self.report.sleeper,
                self.report.serial + 1,
                Stage::HandingOver,
                input,
            );
            self.report = SleeperReport { is_typed: self.queue.has_line(), ..report };
            self.store
                .save_report(&self.record.id, &self.report, true)
                .context("its input cannot be saved")?;
        }
        Ok(())
    }
}
