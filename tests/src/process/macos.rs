//! Processes on macOS, through the product's own reader. The kernel gives fewer figures here.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use hibernate_process::ProcessId;

use super::{Process, Stat};

pub fn pids() -> Vec<u32> {
    hibernate_process::pids().expect("the process table")
}

pub fn peer(stream: &UnixStream) -> Option<u32> {
    hibernate_process::peer(stream).ok()
}

pub fn machine() -> String {
    format!("{}, macOS", std::env::consts::ARCH)
}

impl Stat {
    pub(super) fn read(pid: u32) -> Option<Self> {
        let process = hibernate_process::Process::read(pid)?;
        Some(Self {
            name: process.name,
            state: if process.stopped { 'T' } else { 'S' },
            parent: process.parent,
            group: process.group,
            session: process.session,
            foreground_group: process.foreground_group,
            cpu_time: process.cpu,
            started: process.id.started,
        })
    }
}

impl Process {
    /// Each argument, and a zero after it.
    pub fn raw_argv(self) -> Vec<u8> {
        self.id().argv().into_iter().flatten().flat_map(terminated).collect()
    }

    pub fn raw_environment(self) -> Vec<u8> {
        let pairs = self.id().environment().into_iter().flatten();
        pairs.flat_map(|(name, value)| terminated([name, value].join("=".as_ref()))).collect()
    }

    pub fn terminal(self) -> Option<PathBuf> {
        self.id().terminal()
    }

    pub fn namespace(self, _kind: &str) -> Option<PathBuf> {
        None
    }

    pub fn directory(self) -> Option<PathBuf> {
        self.id().directory()
    }

    /// Its footprint, which also stands for the two figures below.
    pub fn private_memory(self) -> u64 {
        self.id().memory().unwrap_or_default()
    }

    pub fn anonymous_memory(self) -> u64 {
        self.private_memory()
    }

    pub fn resident_memory(self) -> u64 {
        self.private_memory()
    }

    /// A number that grows whenever something wakes it.
    pub fn wake_ups(self) -> u64 {
        self.cpu_time().as_micros().try_into().unwrap_or(u64::MAX)
    }

    fn id(self) -> ProcessId {
        ProcessId { pid: self.pid, started: self.started }
    }
}

fn terminated(string: OsString) -> impl Iterator<Item = u8> {
    string.into_vec().into_iter().chain([0])
}
