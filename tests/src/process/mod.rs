//! Processes. Only the modules below this one know how a system describes them.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

pub use os::machine;
pub use rustix::process::Signal;

/// One process, which a later one with the same pid is not mistaken for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub pid: u32,
    pub started: u64,
}

/// A row of the process table.
#[derive(Debug, Clone)]
pub struct Stat {
    pub name: String,
    pub state: char,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    foreground_group: Option<u32>,
    cpu_time: Duration,
    started: u64,
}

/// Every live process.
pub fn all() -> Vec<(Process, Stat)> {
    let pids = os::pids().into_iter();
    pids.filter_map(|pid| Stat::read(pid).map(|s| (Process { pid, started: s.started }, s)))
        .collect()
}

/// A command that leaves its terminal and process session.
#[expect(unsafe_code, reason = "a session can be left only between fork and exec")]
pub fn in_own_session(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // SAFETY: `setsid` is one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command
}

impl Process {
    pub fn of(pid: u32) -> Option<Self> {
        Stat::read(pid).map(|stat| Self { pid, started: stat.started })
    }

    /// The process at the other end of a socket.
    pub fn behind(stream: &UnixStream) -> Option<Self> {
        Self::of(os::peer(stream)?)
    }

    /// `None` once it has exited.
    pub fn stat(self) -> Option<Stat> {
        Stat::read(self.pid).filter(|stat| stat.started == self.started)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some()
    }

    /// Does nothing if it has exited.
    pub fn signal(self, signal: Signal) {
        let pid = self.pid.try_into().ok().and_then(rustix::process::Pid::from_raw);
        if let Some(pid) = pid.filter(|_| self.is_alive()) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    /// Itself and all that descend from it.
    pub fn tree(self) -> Vec<Self> {
        with_descendants(vec![self], &all())
    }

    /// The leader of the job in front on its terminal.
    pub fn in_front(self) -> Option<Self> {
        Self::of(self.stat()?.foreground_group?)
    }

    /// Whether it runs the product's binary, as a daemon or a sleeper does.
    pub fn is_host(self) -> bool {
        self.argv().first().is_some_and(|program| Path::new(program).ends_with("herdr-hibernate"))
    }

    /// The relay in the job that this process leads: itself, or a launcher's child.
    pub fn relay(self) -> Option<Self> {
        let is_relay = |process: &Self| {
            process.is_host()
                && process.argv().iter().any(|word| word == "--seated")
                && process.stat().is_some_and(|stat| stat.group == self.pid)
        };
        Some(self).filter(is_relay).or_else(|| self.tree().into_iter().find(is_relay))
    }

    /// The leader of the job that this process relays: the child of the relay's monitor.
    pub fn relayed_job(self) -> Option<Self> {
        let is_sleeper = |process: Self| {
            process.is_host() && process.argv().iter().any(|word| word == "--seated")
        };
        let table = is_sleeper(self).then(all)?;
        let children = |parent: Self| {
            table.iter().filter(move |(_, stat)| stat.parent == parent.pid).map(|(child, _)| *child)
        };
        children(self)
            .filter(|&child| is_sleeper(child))
            .flat_map(children)
            .find(|job| !job.is_host())
    }

    /// Of all its threads, ended ones too.
    pub fn cpu_time(self) -> Duration {
        self.stat().map(|stat| stat.cpu_time).unwrap_or_default()
    }

    pub fn argv(self) -> Vec<String> {
        strings(&self.raw_argv())
    }

    pub fn environment(self) -> BTreeMap<String, String> {
        let entries = strings(&self.raw_environment());
        let pairs = entries.iter().filter_map(|entry| entry.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

fn strings(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}

pub(crate) fn with_descendants(mut found: Vec<Process>, table: &[(Process, Stat)]) -> Vec<Process> {
    let mut next = 0;
    while let Some(&Process { pid, .. }) = found.get(next) {
        for (child, _) in table.iter().filter(|(_, stat)| stat.parent == pid) {
            if !found.contains(child) {
                found.push(*child);
            }
        }
        next += 1;
    }
    found
}
