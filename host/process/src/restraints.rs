//! A process's inheritance besides its environment: its file mask, priority, processors and limits.
#![expect(unsafe_code)]

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::Mode;
use rustix::process::{self, Pid, Resource, Rlimit};
#[cfg(target_os = "linux")]
use rustix::thread;
use serde::{Deserialize, Serialize};

use crate::ProcessId;

/// Each limit, by the name of its row in `/proc/PID/limits`.
const LIMITS: [(&str, Resource); 8] = [
    ("cpu time", Resource::Cpu),
    ("file size", Resource::Fsize),
    ("data size", Resource::Data),
    ("stack size", Resource::Stack),
    ("core file size", Resource::Core),
    ("processes", Resource::Nproc),
    ("open files", Resource::Nofile),
    ("address space", Resource::As),
];

/// The ways in which one process is set up unlike another. On macOS only the priority can be read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restraints {
    umask: Option<u16>,
    nice: Option<i32>,
    /// The soft and the hard value of each limit, where `u64::MAX` is none.
    limits: BTreeMap<String, [u64; 2]>,
    /// The processors that it may run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    processors: Option<Vec<usize>>,
}

impl Restraints {
    /// The restraints of `process` that `shell` lacks. A limit that was raised is the program's own
    /// doing.
    pub fn beyond(process: ProcessId, shell: ProcessId) -> Self {
        let mut own = Self::of(process);
        let shell = Self::of(shell);
        own.umask.take_if(|umask| shell.umask == Some(*umask));
        own.nice.take_if(|nice| shell.nice.is_none_or(|usual| *nice <= usual));
        own.processors.take_if(|own| shell.processors.as_ref() == Some(own));
        own.limits.retain(|name, [soft, hard]| {
            shell.limits.get(name).is_some_and(|usual| *soft < usual[0] || *hard < usual[1])
        });
        own
    }

    fn of(process: ProcessId) -> Self {
        let read = |file| {
            std::fs::read_to_string(format!("/proc/{}/{file}", process.pid)).unwrap_or_default()
        };
        let status = read("status");
        let limits = read("limits");
        let umask = status.lines().find_map(|row| row.strip_prefix("Umask:"));
        let limit = |(name, _): (&str, Resource)| {
            let row =
                limits.lines().find_map(|row| row.strip_prefix("Max ")?.strip_prefix(name))?;
            let mut values = row.split_whitespace().map(|it| it.parse().unwrap_or(u64::MAX));
            Some((name.to_owned(), [values.next()?, values.next()?]))
        };
        let pid = Pid::from_raw(process.pid.cast_signed());
        Self {
            umask: umask.and_then(|umask| u16::from_str_radix(umask.trim(), 8).ok()),
            nice: pid.and_then(|pid| process::getpriority_process(Some(pid)).ok()),
            limits: LIMITS.into_iter().filter_map(limit).collect(),
            processors: pid.and_then(processors),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Has `command` start under them. Where this process is under stricter ones, those stay.
    pub fn apply(&self, command: &mut Command) {
        let limit = |(name, resource): (&str, Resource)| {
            let most = process::getrlimit(resource).maximum.unwrap_or(u64::MAX);
            let within = |value: u64| Some(value.min(most)).filter(|&value| value != u64::MAX);
            let [current, maximum] = self.limits.get(name)?.map(within);
            Some((resource, Rlimit { current, maximum }))
        };
        let limits: Vec<_> = LIMITS.into_iter().filter_map(limit).collect();
        let nice = self
            .nice
            .filter(|&nice| process::getpriority_process(None).is_ok_and(|own| own < nice));
        let umask = self.umask.map(|umask| Mode::from_bits_truncate(umask as _));
        let restrain = move || {
            if let Some(umask) = umask {
                process::umask(umask);
            }
            if let Some(nice) = nice {
                process::setpriority_process(None, nice)?;
            }
            Ok(limits
                .iter()
                .try_for_each(|&(resource, limit)| process::setrlimit(resource, limit))?)
        };
        // SAFETY: the closure makes only system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(restrain) };
        #[cfg(target_os = "linux")]
        if let Some(processors) = &self.processors {
            let mut set = thread::CpuSet::new();
            for &processor in processors.iter().filter(|&&it| it < thread::CpuSet::MAX_CPU) {
                set.set(processor);
            }
            // The machine may have lost those processors since, which must not keep the agent asleep.
            let confine = move || {
                let _ = thread::sched_setaffinity(None, &set);
                Ok(())
            };
            // SAFETY: as above.
            unsafe { command.pre_exec(confine) };
        }
    }
}

#[cfg(target_os = "linux")]
fn processors(pid: Pid) -> Option<Vec<usize>> {
    let set = thread::sched_getaffinity(Some(pid)).ok()?;
    Some((0..thread::CpuSet::MAX_CPU).filter(|&processor| set.is_set(processor)).collect())
}

#[cfg(target_os = "macos")]
fn processors(_: Pid) -> Option<Vec<usize>> {
    None
}
