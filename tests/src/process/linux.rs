//! Processes, straight from `/proc`. The product's own reader is not used to check the product.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use super::{Process, Stat};

pub fn pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn peer(stream: &UnixStream) -> Option<u32> {
    rustix::net::sockopt::socket_peercred(stream).ok()?.pid.as_raw_pid().try_into().ok()
}

/// The processor, the kernel and the load.
pub fn machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let processors = read("/proc/cpuinfo");
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    format!(
        "{}, Linux {}, load {} at the start",
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        read("/proc/sys/kernel/osrelease").trim(),
        read("/proc/loadavg").split(' ').next().unwrap_or_default(),
    )
}

impl Stat {
    pub(super) fn read(pid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let ticks: u64 = fields.get(11..13)?.iter().filter_map(|it| it.parse::<u64>().ok()).sum();
        let stat = Self {
            name: name.to_owned(),
            state: rest.chars().next()?,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            foreground_group: fields.get(5)?.parse().ok(),
            cpu_time: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
            started: fields.get(19)?.parse().ok()?,
        };
        (!matches!(stat.state, 'Z' | 'X')).then_some(stat)
    }
}

impl Process {
    /// Each argument, and a zero after it.
    pub fn raw_argv(self) -> Vec<u8> {
        fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default()
    }

    pub fn raw_environment(self) -> Vec<u8> {
        fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default()
    }

    pub fn terminal(self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/fd/0", self.pid)).ok()
    }

    pub fn namespace(self, kind: &str) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/ns/{kind}", self.pid)).ok()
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
}
