//! Keeps a process away from a terminal's input, for which another reader waits.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::Signal;

use crate::{Process, ProcessId, os};

/// How long the other reader gets to come back to its `read`.
const READER_TIMEOUT: Duration = Duration::from_secs(1);

/// While this lives, input stops the process before any reader is woken. Only Linux can do that.
pub struct Tripwire {
    process: ProcessId,
    terminal: PathBuf,
    files: Vec<File>,
}

impl Tripwire {
    /// The process must be stopped, so that it gains no thread meanwhile.
    pub fn set(process: ProcessId, terminal: &Path) -> io::Result<Self> {
        let files = os::stop_on_input(terminal, process.pid)?;
        if !process.is_alive() {
            return Err(io::Error::other("the process is gone"));
        }
        Ok(Self { process, terminal: terminal.to_owned(), files })
    }

    /// Continues the process if it is stopped, once the other reader has taken all and waits again.
    pub fn resume(&self) -> io::Result<()> {
        if !Process::read(self.process.pid).is_some_and(|process| process.stopped) {
            return Ok(());
        }
        let started = Instant::now();
        while self.could_take_input()? && started.elapsed() < READER_TIMEOUT {
            thread::sleep(Duration::from_micros(200));
        }
        self.process.signal(Signal::CONT)
    }

    fn could_take_input(&self) -> io::Result<bool> {
        let unread = self.files.first().map_or(Ok(0), rustix::io::ioctl_fionread)?;
        Ok(unread > 0 || os::has_reader(&self.terminal) == Some(false))
    }
}
