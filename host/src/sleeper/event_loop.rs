//! The sleeper's one thread: it waits on the terminal, the agent, the daemon and signals.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use hibernate_protocol::Moment;
use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{self, Signal};
use rustix::stdio::stdin;
use rustix::termios;
use signal_hook::consts::{SIGCONT, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::{flag, low_level};

use super::child::Change;
use super::io::PaneIo;
use crate::tty;
use hibernate_core::link::{ToDaemon, ToSleeper};
use hibernate_core::sleeper::{Ending, Sleeper, SleeperIo};

/// How long after activity the relay follows the agent's directory, where herdr opens new splits.
const FOLLOW_DELAY: Duration = Duration::from_millis(200);
/// How often an agent under a script is looked at while it exits. Only the script would be told.
const EXIT_POLL: Duration = Duration::from_millis(10);
/// A terminal gives no more than this in one read.
const CHUNK: usize = 4096;

/// The signals that a sleeper handles. They are set up first, so that none of them ends it early.
pub struct Signals {
    /// Readable after any of them: a resize, a `fg`, the daemon's call to connect, or one below.
    arrived: UnixStream,
    /// The last of SIGTERM and its like, or 0. They end a sleeper, and never a relay.
    last_ending: Arc<AtomicUsize>,
}

impl Signals {
    pub fn install() -> io::Result<Self> {
        let (arrived, notifier) = UnixStream::pair()?;
        let last_ending = Arc::<AtomicUsize>::default();
        for signal in [SIGTERM, SIGINT, SIGQUIT] {
            flag::register_usize(signal, last_ending.clone(), signal as usize)?;
        }
        for signal in [SIGTERM, SIGINT, SIGQUIT, SIGWINCH, SIGCONT] {
            low_level::pipe::register(signal, notifier.try_clone()?)?;
        }
        Ok(Self { arrived, last_ending })
    }

    fn take_ending(&self) -> Option<nix::sys::signal::Signal> {
        (self.last_ending.swap(0, Ordering::Relaxed) as i32).try_into().ok()
    }
}

pub struct EventLoop {
    pub sleeper: Sleeper<PaneIo>,
    signals: Signals,
    follow_at: Option<Moment>,
    /// The agent was killed while it was suspended, and the shell has the terminal.
    is_in_background: bool,
}

/// The descriptors that are ready after a wait.
#[derive(Default)]
struct Ready {
    terminal: bool,
    signal: bool,
    daemon: bool,
    agent: bool,
    monitor: bool,
}

impl EventLoop {
    pub fn new(sleeper: Sleeper<PaneIo>, signals: Signals) -> Self {
        Self { sleeper, signals, follow_at: None, is_in_background: false }
    }

    /// Runs until the sleeper ends, or its terminal is closed. A fault in our own code costs a
    /// running agent nothing: the relay goes on, with its gate open.
    pub fn run(&mut self) -> Result<Ending> {
        loop {
            match (catch_unwind(AssertUnwindSafe(|| self.turn())), &self.sleeper.io.child) {
                (Ok(Ok(None)), _) => {}
                (Ok(Ok(Some(ending))), _) => return Ok(ending),
                (Ok(Err(error)), _) => return Err(error),
                (Err(_), Some(child)) => self.sleeper.let_all_pass(child.leader, Moment::now()),
                (Err(_), None) => {
                    bail!("the sleeper failed; `{} wake` starts another", crate::NAME)
                }
            }
        }
    }

    fn turn(&mut self) -> Result<Option<Ending>> {
        self.sleeper.tick(Moment::now());
        if let (Some(signal), None) = (self.signals.take_ending(), self.sleeper.leader()) {
            bail!("the sleeper got {signal}");
        }
        if let Some(ending) = self.sleeper.ending() {
            return Ok(Some(ending));
        }
        let holds_scripts = self.sleeper.io.settle_scripts(self.sleeper.is_exiting());
        let ready = self.wait(holds_scripts.then(|| Moment::now() + EXIT_POLL));
        if ready.signal && self.is_in_background && tty::is_in_front() {
            self.come_to_front();
        }
        if ready.terminal {
            self.read_input()?;
        }
        if ready.signal {
            let _ = self.signals.arrived.read(&mut [0; 64]);
            self.resize();
            self.sleeper.io.connection.connect();
        }
        if ready.agent {
            self.sleeper.io.write_agent(&[]);
            self.read_output();
        }
        if ready.monitor {
            self.read_change();
        }
        if ready.daemon {
            self.read_messages();
        }
        self.sleeper.io.connection.retry_if_due();
        self.follow_directory(ready.terminal || ready.agent);
        Ok(None)
    }

    fn wait(&self, poll_at: Option<Moment>) -> Ready {
        let pane = &self.sleeper.io;
        let deadlines =
            [self.sleeper.deadline(), pane.connection.retry_at, self.follow_at, poll_at];
        let left = deadlines.into_iter().flatten().min().map(|at| at.since(Moment::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        // An agent that is slow to read holds back the terminal, as it would with no relay.
        let (to_terminal, to_agent) = match pane.unwritten.is_empty() {
            true => (PollFlags::IN, PollFlags::IN),
            false => (PollFlags::empty(), PollFlags::IN | PollFlags::OUT),
        };
        let watched = [
            (!self.is_in_background).then_some((stdin(), to_terminal)),
            Some((self.signals.arrived.as_fd(), PollFlags::IN)),
            pane.connection.stream.as_ref().map(|stream| (stream.as_fd(), PollFlags::IN)),
            pane.child.as_ref().map(|child| (child.pty.master.as_fd(), to_agent)),
            pane.child.as_ref().map(|child| (child.changes.as_fd(), PollFlags::IN)),
        ];
        let as_poll = |&(descriptor, flags)| PollFd::from_borrowed_fd(descriptor, flags);
        let mut polled: Vec<_> = watched.iter().flatten().map(as_poll).collect();
        // After a signal or a lack of memory, nothing is ready and the loop waits again.
        let _ = poll(&mut polled, timeout.as_ref());
        let mut results = polled.iter().map(|polled| !polled.revents().is_empty());
        let [terminal, signal, daemon, agent, monitor] =
            watched.map(|entry| entry.is_some() && results.next() == Some(true));
        Ready { terminal, signal, daemon, agent, monitor }
    }

    fn read_input(&mut self) -> Result<()> {
        let mut chunk = [0; CHUNK];
        match rustix::io::read(stdin(), &mut chunk) {
            Ok(count @ 1..) => {
                self.sleeper.handle_input(chunk.get(..count).unwrap_or_default(), Moment::now())
            }
            Err(Errno::INTR | Errno::AGAIN) => {}
            _ => bail!("the terminal was closed"),
        }
        Ok(())
    }

    /// Returns whether there was any.
    fn read_output(&mut self) -> bool {
        let mut chunk = [0; CHUNK];
        let child = self.sleeper.io.child.as_ref();
        let count = child.and_then(|child| rustix::io::read(&child.pty.master, &mut chunk).ok());
        let Some(bytes @ [_, ..]) = count.and_then(|count| chunk.get(..count)) else {
            return false;
        };
        self.sleeper.handle_output(bytes, Moment::now());
        true
    }

    fn read_change(&mut self) {
        /// More reads than a terminal's buffer takes. A process that was left behind may write for ever.
        const MOST_READS: usize = 64;
        let Some(change) = self.sleeper.io.child.as_mut().map(|child| child.read_change()) else {
            return;
        };
        for _ in 0..MOST_READS {
            if !self.read_output() {
                break;
            }
        }
        match change {
            Change::Suspended if self.sleeper.is_exiting() => {}
            Change::Suspended => self.suspend(),
            Change::Exited(exit) => {
                if let Some(child) = self.sleeper.io.child.take() {
                    child.reap();
                }
                self.sleeper.io.unwritten.clear();
                self.sleeper.handle_exit(exit, Moment::now());
            }
        }
    }

    /// Stops as the agent did, so that the shell takes over. `fg` continues the agent, and the signal
    /// of a `kill %1` is passed on to it.
    fn suspend(&mut self) {
        self.sleeper.return_modes();
        self.sleeper.io.restore_settings();
        let _ = process::kill_current_process_group(Signal::TSTP);
        let killed_by = loop {
            let signal = self.signals.take_ending();
            if signal.is_some() || tty::is_in_front() {
                break signal;
            }
            // After `bg` it stops again, as the agent would at its next use of the terminal.
            if process::kill_current_process_group(Signal::STOP).is_err() {
                break None;
            }
        };
        self.is_in_background = true;
        if tty::is_in_front() {
            self.come_to_front();
        }
        if let Some(child) = &self.sleeper.io.child {
            for signal in killed_by.into_iter().chain([nix::sys::signal::SIGCONT]) {
                child.signal(signal);
            }
        }
    }

    fn come_to_front(&mut self) {
        self.is_in_background = false;
        let _ = tty::set_raw(stdin());
        self.resize();
    }

    fn resize(&mut self) {
        if let (Some(child), Ok(size)) = (&self.sleeper.io.child, termios::tcgetwinsize(stdin())) {
            // The kernel signals the agent only if this is a change.
            let _ = termios::tcsetwinsize(&child.pty.master, size);
        }
        self.sleeper.draw();
    }

    fn read_messages(&mut self) {
        for message in self.sleeper.io.connection.receive() {
            match message {
                ToSleeper::Welcome { .. } => self.sleeper.handle_welcome(),
                ToSleeper::Wake => self.sleeper.handle_wake(),
                ToSleeper::Dismiss => self.sleeper.handle_dismiss(),
                ToSleeper::Assign { record } => self.sleeper.handle_assign(&record),
                ToSleeper::Stop { record, agent, scripts, checked_at, secrets } => {
                    let age = Timestamp::now().duration_since(checked_at).try_into();
                    let age = age.unwrap_or(Duration::MAX);
                    let error = self
                        .sleeper
                        .handle_stop(&record, agent, &scripts, age, Moment::now())
                        .err();
                    let connection = &mut self.sleeper.io.connection;
                    connection.secrets = secrets.or(connection.secrets.take());
                    // The report goes first, so that the daemon never has the answer without it.
                    self.sleeper.tick(Moment::now());
                    self.sleeper.io.send(ToDaemon::Stopped { error });
                }
                ToSleeper::Goodbye | ToSleeper::Unknown => {}
            }
        }
    }

    fn follow_directory(&mut self, is_active: bool) {
        let leader = self.sleeper.leader();
        let now = Moment::now();
        if self.follow_at.take_if(|at| *at <= now).is_some()
            && let Some(directory) = leader.and_then(|leader| leader.directory())
        {
            let _ = std::env::set_current_dir(directory);
        }
        if is_active && leader.is_some() {
            self.follow_at.get_or_insert(now + FOLLOW_DELAY);
        }
    }
}
