//! The usage that the daemons of one user share, so that no two free the same shortfall.
//!
//! Each keeps a small file current in its session's folder. One that is about to stop an agent
//! unasked first makes sure, under a lock, that no other has done so since it last looked.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hibernate_core::store::FORMAT;
use hibernate_process::{ProcessId, file};
use hibernate_protocol::panes_view::{PanesView, State, Usage};
use hibernate_protocol::units;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::paths::Paths;

const FILE: &str = "usage.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Report {
    format: u32,
    /// The report counts while this process lives.
    daemon: ProcessId,
    usage: Usage,
    last_stop: Option<Timestamp>,
}

pub struct Neighbours {
    folder: PathBuf,
    own: Report,
    /// The last stop of each other daemon, as of the last look.
    seen: BTreeMap<ProcessId, Timestamp>,
}

impl Neighbours {
    pub fn new(paths: &Paths, daemon: ProcessId) -> Self {
        let own = Report { format: FORMAT, daemon, usage: Usage::default(), last_stop: None };
        Self { folder: paths.session(), own, seen: BTreeMap::new() }
    }

    /// The usage of all other sessions together.
    pub fn look(&mut self) -> Usage {
        let reports = self.others();
        self.seen = last_stops(&reports);
        let age = |at: &Timestamp| Duration::try_from(Timestamp::now().duration_since(*at)).ok();
        let usages = || reports.iter().map(|report| report.usage);
        Usage {
            awake: usages().map(|usage| usage.awake).sum(),
            memory: usages().map(|usage| usage.memory).sum(),
            stopping: usages().map(|usage| usage.stopping).sum(),
            since_last_stop: self.seen.values().filter_map(age).min().map(units::millis),
        }
    }

    pub fn report(&mut self, view: &PanesView) {
        let usage = usage_of(view);
        if usage != self.own.usage {
            self.own.usage = usage;
            self.write();
        }
    }

    /// Announces the stops that `view` foresees. False if they were decided on outdated figures.
    pub fn claim(&mut self, view: &PanesView) -> bool {
        let lock = File::open(self.folder.with_file_name("")).ok();
        // Waiting for the lock would hold up wakes. A disk with no locks only loses the guarantee.
        let is_busy =
            matches!(lock.as_ref().map(File::try_lock), Some(Err(fs::TryLockError::WouldBlock)));
        let is_known = |(daemon, at): (&ProcessId, &Timestamp)| self.seen.get(daemon) == Some(at);
        if is_busy || !last_stops(&self.others()).iter().all(is_known) {
            return false;
        }
        self.own.usage = usage_of(view);
        self.own.last_stop = Some(Timestamp::now());
        self.write();
        true
    }

    fn others(&self) -> Vec<Report> {
        let folders = fs::read_dir(self.folder.with_file_name("")).into_iter().flatten().flatten();
        let read =
            |folder: PathBuf| serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok();
        let reports = folders.map(|it| it.path()).filter(|it| *it != self.folder).filter_map(read);
        reports.filter(|report: &Report| report.daemon.is_alive()).collect()
    }

    /// The file is not synced, since no daemon outlives a power cut.
    fn write(&self) {
        let write = || -> io::Result<()> {
            let folder = file::confine(&self.folder)?;
            let fresh = Path::new("usage.new");
            file::create_in(&folder, fresh)?.write_all(&serde_json::to_vec(&self.own)?)?;
            folder.rename(fresh, &folder, FILE)
        };
        write().unwrap_or_else(|error| tracing::debug!(%error, "the usage was not written"));
    }
}

fn last_stops(reports: &[Report]) -> BTreeMap<ProcessId, Timestamp> {
    reports.iter().filter_map(|report| Some((report.daemon, report.last_stop?))).collect()
}

fn usage_of(view: &PanesView) -> Usage {
    let mut usage = Usage::default();
    for pane in &view.panes {
        match pane.state {
            State::Awake | State::Waking => {
                usage.awake += 1;
                usage.memory += pane.memory;
            }
            State::Stopping => usage.stopping += pane.memory,
            _ => {}
        }
    }
    usage
}

#[cfg(test)]
mod tests {
    use hibernate_protocol::panes_view::Pane;

    use super::*;

    fn view(states: &[State]) -> PanesView {
        let panes = states.iter().map(|&state| Pane { state, memory: 100, ..Pane::default() });
        PanesView { panes: panes.collect(), ..PanesView::default() }
    }

    fn daemons<const N: usize>(ids: [ProcessId; N]) -> (tempfile::TempDir, [Neighbours; N]) {
        let home = tempfile::tempdir().unwrap();
        let daemons = std::array::from_fn(|number| {
            let mut paths = Paths::in_home(home.path());
            paths.session_name = number.to_string();
            fs::create_dir_all(paths.session()).unwrap();
            Neighbours::new(&paths, ids[number])
        });
        (home, daemons)
    }

    #[test]
    fn of_two_that_saw_the_same_shortfall_only_the_first_may_stop_an_agent() {
        let (_home, [mut one, mut other]) = daemons([ProcessId::current().unwrap(); 2]);
        one.report(&view(&[State::Awake; 2]));
        other.report(&view(&[State::Awake, State::Asleep]));
        assert_eq!((one.look().awake, other.look().memory), (1, 200));

        assert!(one.claim(&view(&[State::Awake, State::Stopping])));
        assert!(!other.claim(&view(&[State::Stopping])));
        let seen = other.look();
        assert_eq!((seen.awake, seen.stopping, seen.since_last_stop.is_some()), (1, 100, true));
        assert!(other.claim(&view(&[State::Stopping])));
    }

    #[test]
    fn a_daemon_that_is_gone_does_not_count() {
        let alive = ProcessId::current().unwrap();
        let (_home, [mut gone, mut other]) = daemons([ProcessId { started: 0, ..alive }, alive]);
        gone.report(&view(&[State::Awake]));
        assert_eq!(other.look(), Usage::default());
    }
}
