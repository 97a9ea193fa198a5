//! The agent as the relay's child, on a pseudo-terminal of its own.
//!
//! ```text
//! relay = pty = monitor > agent
//! ```
//!
//! The monitor is a fork of the relay that leads the new terminal's session, as a shell would. An
//! agent that led the session itself would be in an orphaned group, where Ctrl-Z stops nothing.
#![expect(unsafe_code)]

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use hibernate_agents::rename_terminal;
use hibernate_core::sleeper::Exit;
use hibernate_process::{Process, ProcessId, Pty};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use rustix::stdio::stdin;
use rustix::termios::{self, Termios};

use crate::tty;

/// How long an agent gets between the loss of its terminal and SIGKILL.
const HANGUP_GRACE: Duration = Duration::from_secs(3);
/// The monitor's word for a suspended agent. Any other after the first is an exit code, or a
/// signal's number plus `SIGNALLED`.
const SUSPENDED: i32 = -1;
const SIGNALLED: i32 = 256;

pub enum Change {
    Suspended,
    Exited(Exit),
}

pub struct Child {
    pub pty: Pty,
    /// Numbers from the monitor: the agent's pid or a negated error, then each `Change`.
    pub changes: PipeReader,
    pub leader: ProcessId,
    monitor: Pid,
}

impl Child {
    /// `command` has its whole environment set. The caller must have no other thread.
    pub fn spawn(mut command: Command, settings: &Termios) -> io::Result<Self> {
        let pty = Pty::open(settings, termios::tcgetwinsize(stdin())?)?;
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut environment = variables.map(|(name, value)| (name.into(), value.into())).collect();
        rename_terminal(&mut environment, &tty::name(stdin())?, &tty::name(&pty.slave)?);
        command.envs(environment);
        let (mut changes, reports) = io::pipe()?;
        // SAFETY: a sleeper has one thread, so the child holds no lock and may do anything.
        let monitor = match unsafe { fork() }? {
            ForkResult::Parent { child } => child,
            ForkResult::Child => {
                let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    monitor(command, &pty.slave, &reports)
                }));
                // SAFETY: this only ends the process, without the relay's destructors.
                unsafe { nix::libc::_exit(0) }
            }
        };
        drop(reports);
        match read_number(&mut changes).and_then(|first| started(first, monitor)) {
            Ok(leader) => Ok(Self { pty, changes, leader, monitor }),
            Err(error) => {
                let _ = waitpid(monitor, None);
                Err(error)
            }
        }
    }

    /// Call when `changes` is readable.
    pub fn read_change(&mut self) -> Change {
        match read_number(&mut self.changes) {
            Ok(SUSPENDED) => Change::Suspended,
            Ok(number @ SIGNALLED..) => Change::Exited(Exit::Signal((number - SIGNALLED) as u8)),
            Ok(code) => Change::Exited(Exit::Code(code as u8)),
            Err(_) => {
                hang_up(self.group(), || self.leader.is_alive());
                Change::Exited(Exit::Lost)
            }
        }
    }

    /// Signals the agent's whole job.
    pub fn signal(&self, signal: Signal) {
        let _ = killpg(self.group(), signal);
    }

    fn group(&self) -> Pid {
        Pid::from_raw(self.leader.pid.cast_signed())
    }

    /// Closes the terminal, and collects the monitor.
    pub fn reap(self) {
        drop(self.pty);
        let _ = waitpid(self.monitor, None);
    }
}

fn read_number(from: &mut PipeReader) -> io::Result<i32> {
    let mut bytes = [0; 4];
    from.read_exact(&mut bytes).map(|()| i32::from_ne_bytes(bytes))
}

/// An agent that is gone already gets an id that matches no process. Its exit is reported next.
fn started(first: i32, monitor: Pid) -> io::Result<ProcessId> {
    let pid = u32::try_from(first).map_err(|_| io::Error::from_raw_os_error(-first))?;
    let process = Process::read(pid);
    let ours = process.filter(|process| process.parent == monitor.as_raw().cast_unsigned());
    Ok(ours.map_or(ProcessId { pid, started: 0 }, |process| process.id))
}

fn monitor(command: Command, terminal: &File, mut reports: &PipeWriter) {
    let kept = reports.as_raw_fd();
    let mut report = |number: i32| drop(reports.write_all(&number.to_ne_bytes()));
    let agent = match start(command, terminal) {
        Ok(agent) => agent,
        Err(error) => return report(-error.raw_os_error().unwrap_or(nix::libc::EINVAL)),
    };
    close_all_but(kept);
    report(agent.as_raw());
    let awaited = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGHUP]);
    let status = loop {
        match waitpid(agent, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Exited(_, code)) => break code,
            Ok(WaitStatus::Signaled(_, signal, _)) => break SIGNALLED + signal as i32,
            Ok(WaitStatus::Stopped(..)) => report(SUSPENDED),
            Err(_) => return,
            Ok(_) => {
                if awaited.wait() == Ok(Signal::SIGHUP) {
                    let reap = || waitpid(agent, Some(WaitPidFlag::WNOHANG));
                    return hang_up(agent, || reap() == Ok(WaitStatus::StillAlive));
                }
            }
        }
    };
    // The group in front gets SIGHUP when the session's leader exits, and it may have members left.
    let _ = termios::tcsetpgrp(stdin(), rustix::process::getpid());
    report(status);
}

/// Makes `terminal` this process's own, and starts the agent as the job in front of it.
fn start(mut command: Command, terminal: &File) -> io::Result<Pid> {
    SigSet::all().thread_block()?;
    // With no handler, macOS would discard this signal, though it is blocked.
    signal_hook::flag::register(signal_hook::consts::SIGCHLD, Arc::<AtomicBool>::default())?;
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(terminal)?;
    rustix::stdio::dup2_stdin(terminal)?;
    rustix::stdio::dup2_stdout(terminal)?;
    // `2>file` holds for the agent.
    if io::stderr().is_terminal() {
        rustix::stdio::dup2_stderr(terminal)?;
    }
    // SAFETY: the closure makes three system calls, and neither allocates nor takes a lock.
    unsafe {
        command.process_group(0).pre_exec(|| {
            termios::tcsetpgrp(stdin(), rustix::process::getpid())?;
            Ok(SigSet::empty().thread_set_mask()?)
        });
    }
    Ok(Pid::from_raw(command.spawn()?.id().cast_signed()))
}

/// Closes the relay's descriptors, so that its terminal, lock and link end with it.
fn close_all_but(kept: i32) {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2 && descriptor != kept) {
        // SAFETY: their owners are on the relay's stack, to which the monitor never returns.
        unsafe { nix::libc::close(descriptor) };
    }
}

/// Ends an agent that has lost its relay, as herdr ends the programs of a pane that it closes.
fn hang_up(agent: Pid, is_alive: impl Fn() -> bool) {
    const POLL: Duration = Duration::from_millis(20);
    let _ = killpg(agent, Signal::SIGHUP).and(killpg(agent, Signal::SIGCONT));
    for _ in 0..HANGUP_GRACE.as_millis() / POLL.as_millis() {
        if !is_alive() {
            break;
        }
        thread::sleep(POLL);
    }
    let _ = killpg(agent, Signal::SIGKILL);
}
