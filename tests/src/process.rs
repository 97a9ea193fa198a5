//! Processes, straight from `/proc`. The product's own reader is not used to check the product.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use rustix::process::Signal;

/// One process, which a later one with the same pid is not mistaken for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub pid: u32,
    started: u64,
}

/// What `/proc/PID/stat` says.
#[derive(Debug, Clone)]
pub struct Stat {
    pub name: String,
    pub state: char,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    foreground_group: Option<u32>,
    cpu_ticks: u64,
    started: u64,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let stat = Self {
            name: name.to_owned(),
            state: rest.chars().next()?,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            foreground_group: fields.get(5)?.parse().ok(),
            cpu_ticks: fields
                .get(11..13)?
                .iter()
                .filter_map(|ticks| ticks.parse::<u64>().ok())
                .sum(),
            started: fields.get(19)?.parse().ok()?,
        };
        (!matches!(stat.state, 'Z' | 'X')).then_some(stat)
    }
}

/// Every live process.
pub fn all() -> Vec<(Process, Stat)> {
    let entries =
        fs::read_dir("/proc").expect("the test environment needs Linux's /proc").flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| Stat::read(pid).map(|s| (Process { pid, started: s.started }, s)))
        .collect()
}

impl Process {
    pub fn of(pid: u32) -> Option<Self> {
        Stat::read(pid).map(|stat| Self { pid, started: stat.started })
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

    /// The leader of the job that this process relays: the child of the relay's monitor.
    pub fn relayed_job(self) -> Option<Self> {
        let is_sleeper = |process: Self| {
            process.is_host() && process.argv().get(1).is_some_and(|role| role == "sleeper")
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
        let ticks = self.stat().map_or(0, |stat| stat.cpu_ticks);
        Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
    }

    pub fn argv(self) -> Vec<String> {
        self.strings("cmdline")
    }

    pub fn environment(self) -> BTreeMap<String, String> {
        let entries = self.strings("environ");
        let pairs = entries.iter().filter_map(|entry| entry.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub fn directory(self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }

    /// Bytes that no other process maps, in memory or in swap.
    pub fn private_memory(self) -> u64 {
        self.sum("smaps_rollup", &["Private_Clean:", "Private_Dirty:", "Swap:"]) * 1024
    }

    /// The part of its private memory that no file backs, so that only an exit frees it.
    pub fn anonymous_memory(self) -> u64 {
        self.sum("smaps_rollup", &["Pss_Anon:", "Swap:"]) * 1024
    }

    pub fn resident_memory(self) -> u64 {
        self.sum("smaps_rollup", &["Rss:"]) * 1024
    }

    /// How often its main thread has gone to sleep, and so how often something woke it.
    pub fn wake_ups(self) -> u64 {
        self.sum("status", &["voluntary_ctxt_switches:"])
    }

    fn sum(self, file: &str, keys: &[&str]) -> u64 {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.pid)).unwrap_or_default();
        let lines = text.lines().filter(|line| keys.iter().any(|key| line.starts_with(key)));
        lines.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum()
    }

    fn strings(self, file: &str) -> Vec<String> {
        let bytes = fs::read(format!("/proc/{}/{file}", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    }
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
