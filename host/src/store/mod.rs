//! Records on disk: one folder each, every file replaced whole or not at all.

mod disk;
#[cfg(test)]
mod released;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
pub use disk::Disk;
use hibernate_agents::{Raw, restore_transcript};
use hibernate_process::ProcessId;
use hibernate_protocol::{RecordId, SessionId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::record::{Note, Record, Stage};

/// The version of every file written here.
pub const FORMAT: u32 = 1;

const RECORDS: &str = "records";
const DAMAGED: &str = "damaged";
const SETTINGS: &str = "session.json";
const RECORD: &str = "record.json";
const NOTE: &str = "note.json";
const SCREEN: &str = "screen";
const TRANSCRIPT: &str = "transcript";

/// The state of one herdr session.
pub struct Store<D = Dir> {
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

/// What a session's folder holds.
#[derive(Debug, Default)]
pub struct Contents {
    pub records: Vec<Record>,
    /// Records that this version cannot use and has not touched.
    pub left_alone: Vec<RecordId>,
    pub problems: Vec<String>,
}

/// What is remembered about the session as a whole.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub paused: bool,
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

fn folder(id: &RecordId) -> PathBuf {
    Path::new(RECORDS).join(id.as_str())
}

impl<D: Disk> Store<D> {
    pub fn new(disk: D) -> Self {
        Self { disk }
    }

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
                    contents.problems.push(format!("record {id} was left alone: {error}"));
                    contents.left_alone.push(id);
                }
            }
        }
        contents.problems.extend(self.ids(DAMAGED)?.iter().map(|id| {
            format!("record {id} is damaged, and was set aside in the state folder's `{DAMAGED}`")
        }));
        Ok(contents)
    }

    /// The records that can be read. Changes nothing.
    pub fn peek(&self) -> io::Result<Vec<Record>> {
        Ok(self.ids(RECORDS)?.iter().filter_map(|id| self.record(id).ok()).collect())
    }

    pub fn record(&self, id: &RecordId) -> Result<Record, ReadError> {
        let record: Record = self.read(&folder(id).join(RECORD))?;
        if record.id != *id {
            return Err(ReadError::Damaged(serde::de::Error::custom("it names another record")));
        }
        Ok(record)
    }

    /// When this returns `Ok`, the record survives a power cut.
    pub fn save(&self, record: &Record) -> io::Result<()> {
        let folder = folder(&record.id);
        self.disk.make_folder(&folder)?;
        if record.heard.is_some() {
            // Or a power cut could bring back an older note, whose input would be taken again.
            self.disk.sync(&folder)?;
        }
        self.replace(&folder.join(RECORD), record, true)?;
        self.disk.sync(Path::new(RECORDS))?;
        self.disk.sync(Path::new("."))?;
        if record.rest.is_none() {
            // A relay's note stays, as the sign that tells a killed relay from an agent that quit.
            let spent_note = self
                .note(&record.id)
                .filter(|note| note.stage == Stage::Launched && record.has_heard(note));
            for file in [SCREEN, TRANSCRIPT].into_iter().chain(spent_note.map(|_| NOTE)) {
                absent_is_ok(self.disk.remove_file(&folder.join(file)))?;
            }
        }
        Ok(())
    }

    pub fn remove(&self, id: &RecordId) -> io::Result<()> {
        absent_is_ok(self.disk.remove_file(&folder(id).join(RECORD)))?;
        absent_is_ok(self.disk.remove_folder(&folder(id)))?;
        absent_is_ok(self.disk.sync(Path::new(RECORDS)))
    }

    /// A note that a power cut tore reads as none: it held no input, or it would have been synced.
    pub fn note(&self, id: &RecordId) -> Option<Note> {
        self.read(&folder(id).join(NOTE)).ok()
    }

    pub fn save_note(&self, id: &RecordId, note: &Note, sync: bool) -> io::Result<()> {
        self.replace(&folder(id).join(NOTE), note, sync)
    }

    pub fn screen(&self, id: &RecordId) -> Option<String> {
        String::from_utf8(self.disk.read(&folder(id).join(SCREEN)).ok()?).ok()
    }

    pub fn save_screen(&self, id: &RecordId, screen: &str) -> io::Result<()> {
        self.disk.make_folder(&folder(id))?;
        self.disk.write(&folder(id).join(SCREEN), screen.as_bytes())
    }

    pub fn settings(&self) -> Settings {
        self.read(Path::new(SETTINGS)).unwrap_or_default()
    }

    pub fn save_settings(&self, settings: &Settings) -> io::Result<()> {
        if let Err(newer @ ReadError::Newer(_)) = self.read::<Settings>(Path::new(SETTINGS)) {
            return Err(io::Error::other(newer));
        }
        self.replace(Path::new(SETTINGS), settings, true)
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

impl Store {
    pub fn open(session_folder: &Path) -> io::Result<Self> {
        Dir::open_ambient_dir(session_folder, cap_std::ambient_authority()).map(Self::new)
    }

    /// Copies the transcript of a resting record, once.
    pub fn keep_transcript(&self, record: &Record) -> io::Result<()> {
        let copy = folder(&record.id).join(TRANSCRIPT);
        let (Some(_), Some(Raw(original))) = (&record.rest, &record.transcript) else {
            return Ok(());
        };
        if self.disk.exists(&copy) || !Path::new(original).exists() {
            return Ok(());
        }
        let fresh = copy.with_extension("new");
        let mut file = disk::create(&self.disk, &fresh)?.into_std();
        let copied =
            std::fs::File::open(original).and_then(|mut from| io::copy(&mut from, &mut file));
        if let Err(error) = copied.and_then(|_| file.sync_all()) {
            absent_is_ok(Disk::remove_file(&self.disk, &fresh))?;
            return Err(error);
        }
        Disk::rename(&self.disk, &fresh, &copy)?;
        self.disk.sync(&folder(&record.id))
    }

    /// The right to be this record's only sleeper. It ends when the file is closed, or at `exec`.
    pub fn hold(&self, id: &RecordId) -> io::Result<std::fs::File> {
        let file = self.disk.open(folder(id))?.into_std();
        file.try_lock()?;
        Ok(file)
    }
}

/// Restores the transcript from its copy, if the agent deleted it or cut it short.
pub fn put_back_transcript(session_folder: &Path, record: &Record) -> io::Result<()> {
    let copy = session_folder.join(folder(&record.id)).join(TRANSCRIPT);
    match &record.transcript {
        Some(Raw(original)) if copy.exists() => {
            restore_transcript(&copy, original.as_ref()).map(drop)
        }
        _ => Ok(()),
    }
}

fn absent_is_ok(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
