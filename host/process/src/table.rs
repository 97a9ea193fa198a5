//! All processes at one moment, as a tree.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use crate::Process;

/// Every process that could be read.
#[derive(Debug, Default)]
pub struct Table {
    processes: BTreeMap<u32, Process>,
    /// Pairs of parent and child.
    family: BTreeSet<(u32, u32)>,
    /// Pairs of process group and member.
    groups: BTreeSet<(u32, u32)>,
}

impl Table {
    pub fn read() -> io::Result<Self> {
        Ok(crate::pids()?.into_iter().filter_map(Process::read).collect())
    }

    pub fn get(&self, pid: u32) -> Option<&Process> {
        self.processes.get(&pid)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.processes.values()
    }

    pub fn children(&self, pid: u32) -> impl Iterator<Item = &Process> {
        self.paired_with(pid, &self.family)
    }

    pub fn group(&self, group: u32) -> impl Iterator<Item = &Process> {
        self.paired_with(group, &self.groups)
    }

    /// Children, then grandchildren and so on, without the process itself.
    pub fn descendants(&self, pid: u32) -> Vec<&Process> {
        // The table is not read in an instant, so a reused pid could close a loop through `pid`.
        let below = |parent| self.children(parent).filter(|child| child.id.pid != pid);
        let mut found: Vec<_> = below(pid).collect();
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(below(parent.id.pid));
            next += 1;
        }
        found
    }

    fn paired_with(
        &self,
        key: u32,
        pairs: &BTreeSet<(u32, u32)>,
    ) -> impl Iterator<Item = &Process> {
        pairs.range((key, 0)..=(key, u32::MAX)).filter_map(|&(_, pid)| self.get(pid))
    }
}

impl FromIterator<Process> for Table {
    fn from_iter<I: IntoIterator<Item = Process>>(processes: I) -> Self {
        let processes: BTreeMap<_, _> = processes.into_iter().map(|p| (p.id.pid, p)).collect();
        let family = processes.values().map(|p| (p.parent, p.id.pid)).collect();
        let groups = processes.values().map(|p| (p.group, p.id.pid)).collect();
        Self { processes, family, groups }
    }
}
