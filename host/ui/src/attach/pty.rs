//! herdr's client on a pseudo-terminal that mirrors the person's terminal.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use hibernate_process::Pty;
use rustix::process::{Pid, Signal};
use rustix::stdio::stdin;
use rustix::termios::{self, Winsize};

pub struct Client {
    pub process: Child,
    /// Our end of its terminal. It never blocks.
    pub terminal: File,
    _its_end: File,
}

impl Client {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let Pty { master, slave: its } =
            Pty::open(&termios::tcgetattr(stdin())?, termios::tcgetwinsize(stdin())?)?;
        command.stdin(its.try_clone()?).stdout(its.try_clone()?);
        if io::stderr().is_terminal() {
            command.stderr(its.try_clone()?);
        }
        #[expect(unsafe_code)]
        // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(stdin())?)
            });
        }
        Ok(Self { process: command.spawn()?, terminal: master, _its_end: its })
    }

    /// The kernel sends it SIGWINCH.
    pub fn resize(&self, size: Winsize) -> io::Result<()> {
        Ok(termios::tcsetwinsize(&self.terminal, size)?)
    }

    pub fn signal(&self, signal: Signal) {
        // A signal fails only if the client has just exited, which the relay is about to learn.
        let _ = rustix::process::kill_process(Pid::from_child(&self.process), signal);
    }
}
