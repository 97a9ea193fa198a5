//! Processes, memory, terminals and files. All code that differs between Linux and macOS is here.

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!(
    "herdr-hibernate runs on Linux and macOS only. On Windows, build and run it in WSL."
);

pub mod console;
#[cfg(any(target_os = "macos", test))]
mod darwin;
pub mod file;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod os;
mod pty;
mod restraints;
mod socket;
mod table;
mod tripwire;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use os::{is_ours, on_battery, peer, pids, system_memory};
pub use pty::Pty;
pub use restraints::Restraints;
use rustix::process::Pid;
pub use rustix::process::Signal;
use serde::{Deserialize, Serialize};
pub use socket::has_connections;
pub use table::Table;
pub use tripwire::Tripwire;

/// One process for all time. A pid alone is not that: it is handed out again.
///
/// The id stays the same across `exec`, and never matches a process of another boot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    /// When it started, in a form that is only good for comparing within one boot.
    pub started: u64,
}

/// The variables that a process was started with.
pub type Environment = BTreeMap<OsString, OsString>;

/// A running process, as it was when it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Process {
    pub id: ProcessId,
    pub parent: u32,
    pub group: u32,
    /// The process session. A child in another one than its parent's has detached itself.
    pub session: u32,
    /// The group that its terminal is given to, if it has a terminal.
    pub foreground_group: Option<u32>,
    /// Suspended, as by Ctrl-Z.
    pub stopped: bool,
    /// On a processor, or waiting for one.
    pub running: bool,
    /// The kernel's short name for it.
    pub name: String,
    /// Processor time used by it and by the children that it has waited for.
    pub cpu: Duration,
}

/// A process's restrictions. Two of these are only good for comparing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Confinement(BTreeMap<&'static str, String>);

impl Confinement {
    /// The name of each restriction in which the two differ, such as `seccomp`.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let differs = |name: &&str| self.0.get(name) != other.0.get(name);
        let mut names: Vec<_> = self.0.keys().chain(other.0.keys()).copied().collect();
        names.sort_unstable();
        names.dedup();
        names.retain(differs);
        names
    }
}

impl Process {
    /// A process that leads its own group, of which nothing else is known.
    pub fn named(id: ProcessId, name: &str) -> Self {
        Self {
            id,
            parent: 0,
            group: id.pid,
            session: 0,
            foreground_group: None,
            stopped: false,
            running: false,
            name: name.to_owned(),
            cpu: Duration::ZERO,
        }
    }

    /// `None` if there is no such process, or only a zombie.
    pub fn read(pid: u32) -> Option<Self> {
        os::process(pid)
    }
}

impl ProcessId {
    /// The process that has this pid now.
    pub fn of(pid: u32) -> Option<Self> {
        Process::read(pid).map(|process| process.id)
    }

    pub fn current() -> io::Result<Self> {
        Self::of(std::process::id()).ok_or_else(|| io::Error::other("cannot read our own process"))
    }

    /// A zombie is not alive.
    pub fn is_alive(self) -> bool {
        Self::of(self.pid) == Some(self)
    }

    /// Signals this very process, never a later holder of its pid. One that is gone is no error.
    pub fn signal(self, signal: Signal) -> io::Result<()> {
        let Some(pid) = i32::try_from(self.pid).ok().and_then(Pid::from_raw) else {
            return Ok(());
        };
        match os::signal(pid, signal, || self.is_alive()) {
            Err(rustix::io::Errno::SRCH) => Ok(()),
            result => Ok(result?),
        }
    }

    /// The bytes that its exit would free: its own memory and swap, but no page of a file.
    pub fn memory(self) -> Option<u64> {
        self.verified(os::memory)
    }

    /// The controlling terminal.
    pub fn terminal(self) -> Option<PathBuf> {
        self.verified(os::terminal)
    }

    /// The command line, program first. A process can overwrite this with a title.
    pub fn argv(self) -> Option<Vec<OsString>> {
        self.verified(os::argv).filter(|argv| !argv.is_empty())
    }

    pub fn environment(self) -> Option<Environment> {
        let entries = self.verified(os::environment)?;
        let pairs = entries.iter().filter_map(|entry| {
            let bytes = entry.as_bytes();
            let equals = bytes.iter().position(|&byte| byte == b'=').filter(|&at| at > 0)?;
            let [name, value] = [&bytes[..equals], &bytes[equals + 1..]].map(OsStr::from_bytes);
            Some((name.to_owned(), value.to_owned()))
        });
        // Of two variables with one name, a program sees the first.
        Some(pairs.rev().collect())
    }

    /// The working directory.
    pub fn directory(self) -> Option<PathBuf> {
        self.verified(os::directory)
    }

    /// The program file that it runs.
    pub fn executable(self) -> Option<PathBuf> {
        self.verified(os::executable)
    }

    /// The files that it has open, by descriptor.
    pub fn open_files(self) -> Option<BTreeMap<u32, PathBuf>> {
        self.verified(os::open_files)
    }

    pub fn confinement(self) -> Option<Confinement> {
        self.verified(os::confinement).map(Confinement)
    }

    /// Whether it is known to ignore SIGINT. Only Linux tells.
    pub fn ignores_interrupt(self) -> bool {
        self.verified(os::ignored_signals).is_some_and(|mask| mask & 1 << (libc::SIGINT - 1) != 0)
    }

    /// The pid by which it knows itself, which differs in a pid namespace.
    pub fn own_pid(self) -> Option<u32> {
        self.verified(os::own_pid)
    }

    /// When it started by the wall clock, which can be set: allow a second or so.
    pub fn start_time(self) -> Option<SystemTime> {
        self.verified(os::start_time)
    }

    /// When it started, in clock ticks since boot, as /proc gives it. Only Linux has this.
    pub fn start_ticks(self) -> Option<u64> {
        os::start_ticks(self)
    }

    /// A path that leads us to what it finds at `path`, which differs in a mount namespace.
    pub fn view(self, path: &Path) -> PathBuf {
        os::view(self.pid, path)
    }

    /// The check comes last, so that a reused pid cannot pass off another process's facts.
    fn verified<T>(self, read: impl FnOnce(u32) -> Option<T>) -> Option<T> {
        read(self.pid).filter(|_| self.is_alive())
    }
}

/// The command line of whichever process has this pid. For searches, where speed matters.
pub fn argv_of(pid: u32) -> Option<Vec<OsString>> {
    os::argv(pid)
}

/// The strings of a block in which each ends with a NUL.
fn nul_terminated(block: &[u8]) -> impl Iterator<Item = OsString> {
    let strings = block.split_inclusive(|&byte| byte == 0);
    strings.map(|string| OsStr::from_bytes(string.strip_suffix(b"\0").unwrap_or(string)).to_owned())
}
