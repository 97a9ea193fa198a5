//! Records on disk: one folder each, every file replaced whole or not at all.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use hibernate_process::ProcessId;
use hibernate_protocol::{RecordId, SessionId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::record::{Record, SleeperReport, Stage};

/// The version of every file written here.
pub const FORMAT: u32 = 1;

const RECORDS: &str = "records";
pub const DAMAGED: &str = "damaged";
const SESSION: &str = "session.json";
const RECORD: &str = "record.json";
const REPORT: &str = "note.json";
const SCREEN: &str = "screen";
/// The copy of the transcript, and the same while it is being made.
pub const TRANSCRIPT: &str = "transcript";
pub const PARTIAL_TRANSCRIPT: &str = "transcript.new";

/// A folder. Nothing done to it is sure to survive a power cut until it is synced.
pub trait Disk {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>>;
    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Syncs a file's content, or a folder's names.
    fn sync(&self, path: &Path) -> io::Result<()>;
    /// Has the drive itself store all that was synced, where a sync alone does not.
    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn make_folder(&self, folder: &Path) -> io::Result<()>;
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    fn remove_file(&self, file: &Path) -> io::Result<()>;
    fn remove_folder(&self, folder: &Path) -> io::Result<()>;
}

/// The state of one herdr session.
pub struct Store<D: ?Sized> {
    disk: D,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is missing")]
    Missing,
    #[error("it has format {0}, from a newer herdr-hibernate; upgrade to use it")]
    Newer(u32),
    #[error("it is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(transparent)]
    Io(io::Error),
}

/// The contents of a session's folder.
#[derive(Debug, Default)]
pub struct Contents {
    pub records: Vec<Record>,
    /// Records that this version cannot use and has not touched.
    pub left_alone: Vec<RecordId>,
    pub problems: Vec<String>,
}

/// The stored state of the session as a whole.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionState {
    pub paused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<jiff::Timestamp>,
    /// The last run of herdr that the daemon saw.
    pub server: Option<ProcessId>,
    /// Sessions of that run that herdr knows, and that hold no conversation to bring back.
    #[serde(default)]
    pub unprompted: BTreeSet<SessionId>,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    value: &'a T,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

/// A record's folder, within the session's.
pub fn folder(id: &RecordId) -> PathBuf {
    Path::new(RECORDS).join(id.as_str())
}

impl<D> Store<D> {
    pub fn new(disk: D) -> Self {
        Self { disk }
    }
}

impl<D: Disk + ?Sized> Store<D> {
    /// Reads every record, and sets damaged ones aside. Only the daemon may call this.
    pub fn load(&self) -> io::Result<Contents> {
        let mut contents = Contents::default();
        for id in self.ids(RECORDS)? {
            match self.record(&id) {
                Ok(record) => contents.records.push(record),
                // The first save, or a removal, was cut short.
                Err(ReadError::Missing) => drop(self.disk.remove_folder(&folder(&id))),
                Err(ReadError::Damaged(_)) if self.set_aside(&id).is_ok() => {}
                Err(error) => {
                    contents.problems.push(format!("the saved agent {id} was left alone: {error}"));
                    contents.left_alone.push(id);
                }
            }
        }
        match self.read::<SessionState>(Path::new(SESSION)) {
            Ok(_) | Err(ReadError::Missing) => {}
            Err(error) => contents
                .problems
                .push(format!("{SESSION} was not read, so any pause has ended: {error}")),
        }
        Ok(contents)
    }

    /// A sentence for each record that has been set aside, and is still there.
    pub fn damaged(&self) -> io::Result<Vec<String>> {
        let sentence = |id| {
            format!(
                "the saved agent {id} is damaged, and was set aside in the state folder's `{DAMAGED}`"
            )
        };
        Ok(self.ids(DAMAGED)?.into_iter().map(sentence).collect())
    }

    /// The records that can be read. Changes nothing.
    pub fn peek(&self) -> io::Result<Vec<Record>> {
        Ok(self.ids(RECORDS)?.iter().filter_map(|id| self.record(id).ok()).collect())
    }

    pub fn record(&self, id: &RecordId) -> Result<Record, ReadError> {
        let record: Record = self.read(&folder(id).join(RECORD))?;
        if record.id != *id {
            return Err(ReadError::Damaged(serde::de::Error::custom("it has another id inside")));
        }
        Ok(record)
    }

    /// When this returns `Ok`, the record survives a power cut.
    pub fn save(&self, record: &Record) -> io::Result<()> {
        let folder = folder(&record.id);
        self.disk.make_folder(&folder)?;
        if record.last_report_from.is_some() {
            // The report is synced first, or a power cut could bring back an older one, whose input
            // would be taken again.
            self.disk.sync(&folder)?;
        }
        self.replace(&folder.join(RECORD), record, true)?;
        self.disk.sync(Path::new(RECORDS))?;
        self.disk.sync(Path::new("."))?;
        self.disk.flush()?;
        if record.sleep.is_none() {
            // A relay's report stays, as the sign that tells a killed relay from an agent that quit.
            let spent_report = self
                .report(&record.id)
                .filter(|report| report.stage == Stage::Launched && record.has_taken(report));
            for file in [SCREEN, TRANSCRIPT, PARTIAL_TRANSCRIPT]
                .into_iter()
                .chain(spent_report.map(|_| REPORT))
            {
                absent_is_ok(self.disk.remove_file(&folder.join(file)))?;
            }
        }
        Ok(())
    }

    pub fn remove(&self, id: &RecordId) -> io::Result<()> {
        absent_is_ok(self.disk.remove_file(&folder(id).join(RECORD)))?;
        absent_is_ok(self.disk.remove_folder(&folder(id)))?;
        absent_is_ok(self.disk.sync(Path::new(RECORDS)).and_then(|()| self.disk.flush()))
    }

    /// A report that a power cut tore reads as none: it held no input, or it would have been synced.
    pub fn report(&self, id: &RecordId) -> Option<SleeperReport> {
        self.read(&folder(id).join(REPORT)).ok()
    }

    pub fn save_report(&self, id: &RecordId, report: &SleeperReport, sync: bool) -> io::Result<()> {
        self.replace(&folder(id).join(REPORT), report, sync)?;
        if sync { self.disk.flush() } else { Ok(()) }
    }

    pub fn screen(&self, id: &RecordId) -> Option<String> {
        String::from_utf8(self.disk.read(&folder(id).join(SCREEN)).ok()?).ok()
    }

    pub fn save_screen(&self, id: &RecordId, screen: &str) -> io::Result<()> {
        self.disk.make_folder(&folder(id))?;
        self.disk.write(&folder(id).join(SCREEN), screen.as_bytes())
    }

    pub fn session(&self) -> SessionState {
        self.read(Path::new(SESSION)).unwrap_or_default()
    }

    pub fn save_session(&self, state: &SessionState) -> io::Result<()> {
        if let Err(newer @ ReadError::Newer(_)) = self.read::<SessionState>(Path::new(SESSION)) {
            return Err(io::Error::other(newer));
        }
        self.replace(Path::new(SESSION), state, true)?;
        self.disk.flush()
    }

    fn ids(&self, folder: &str) -> io::Result<Vec<RecordId>> {
        let mut names = match self.disk.list(Path::new(folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            names => names?,
        };
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        Ok(names.into_iter().map(RecordId::from).collect())
    }

    fn set_aside(&self, id: &RecordId) -> io::Result<()> {
        self.disk.make_folder(Path::new(DAMAGED))?;
        self.disk.rename(&folder(id), &Path::new(DAMAGED).join(id.as_str()))
    }

    fn read<T: DeserializeOwned>(&self, file: &Path) -> Result<T, ReadError> {
        let bytes = self.disk.read(file).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ReadError::Missing,
            _ => ReadError::Io(error),
        })?;
        match serde_json::from_slice::<Version>(&bytes)?.format {
            newer if newer > FORMAT => Err(ReadError::Newer(newer)),
            _ => Ok(serde_json::from_slice(&bytes)?),
        }
    }

    fn replace(&self, file: &Path, value: &impl Serialize, synced: bool) -> io::Result<()> {
        let bytes = serde_json::to_vec(&Versioned { format: FORMAT, value })?;
        let fresh = file.with_extension("new");
        let sync = |path| if synced { self.disk.sync(path) } else { Ok(()) };
        self.disk.write(&fresh, &bytes)?;
        sync(&fresh)?;
        self.disk.rename(&fresh, file)?;
        sync(file.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new(".")))
    }
}

fn absent_is_ok(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
