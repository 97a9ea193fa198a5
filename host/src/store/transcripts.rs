//! Copies of transcripts, kept while an agent sleeps in case it cleans its own up.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use hibernate_agents::{Raw, restore_transcript};
use hibernate_core::record::Record;
use hibernate_core::store::{self, PARTIAL_TRANSCRIPT, TRANSCRIPT};
use hibernate_process::file;
use hibernate_protocol::RecordId;
use jiff::Timestamp;

/// How long a new copy is waited for. A longer one goes on while other panes are served.
const SHORT_COPY: Duration = Duration::from_millis(20);

/// The copy of each record that is not awake, with the start of the sleep that it belongs to.
#[derive(Default)]
pub struct Copies(HashMap<RecordId, (Timestamp, Progress)>);

enum Progress {
    Running(Receiver<io::Result<()>>),
    Ended(Result<(), String>),
}

impl Copies {
    /// Starts the record's copy if it has none, and says how far that has come.
    pub fn poll(&mut self, session_folder: &Path, record: &Record) -> Poll<Result<(), String>> {
        let (Some(sleep), Some(Raw(original))) = (&record.sleep, &record.transcript) else {
            self.forget(&record.id);
            return Poll::Ready(Ok(()));
        };
        let folder = session_folder.join(store::folder(&record.id));
        let is_new = self.0.get(&record.id).is_none_or(|(since, _)| *since != sleep.since);
        if is_new {
            let progress = start(original.into(), &folder)
                .unwrap_or_else(|error| Progress::Ended(Err(error.to_string())));
            self.0.insert(record.id.clone(), (sleep.since, progress));
        }
        let Some((_, progress)) = self.0.get_mut(&record.id) else { return Poll::Pending };
        let result = match progress {
            Progress::Ended(result) => return Poll::Ready(result.clone()),
            Progress::Running(done) => {
                match done.recv_timeout(if is_new { SHORT_COPY } else { Duration::ZERO }) {
                    Err(RecvTimeoutError::Timeout) => return Poll::Pending,
                    ended => {
                        ended.map_err(io::Error::other).flatten().and_then(|()| finish(&folder))
                    }
                }
            }
        };
        if result.is_err() {
            let _ = fs::remove_file(folder.join(PARTIAL_TRANSCRIPT));
        }
        let result = result.map_err(|error| error.to_string());
        *progress = Progress::Ended(result.clone());
        Poll::Ready(result)
    }

    pub fn forget(&mut self, record: &RecordId) {
        self.0.remove(record);
    }
}

/// The thread only writes to an open file, so a copy that is given up on can replace nothing.
fn start(original: PathBuf, folder: &Path) -> io::Result<Progress> {
    if folder.join(TRANSCRIPT).exists() || !original.exists() {
        return Ok(Progress::Ended(Ok(())));
    }
    let mut copy = file::create_in(&file::confine(folder)?, PARTIAL_TRANSCRIPT.as_ref())?;
    let (sender, done) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let copied =
            File::open(original).and_then(|mut original| io::copy(&mut original, &mut copy));
        sender.send(copied.and_then(|_| copy.sync_all()))
    })?;
    Ok(Progress::Running(done))
}

fn finish(folder: &Path) -> io::Result<()> {
    fs::rename(folder.join(PARTIAL_TRANSCRIPT), folder.join(TRANSCRIPT))?;
    File::open(folder)?.sync_all()
}

/// Restores the transcript from its copy, if the agent deleted it or cut it short.
pub fn put_back_transcript(session_folder: &Path, record: &Record) -> io::Result<()> {
    let copy = session_folder.join(store::folder(&record.id)).join(TRANSCRIPT);
    match &record.transcript {
        Some(Raw(original)) if copy.exists() => {
            restore_transcript(&copy, original.as_ref()).map(drop)
        }
        _ => Ok(()),
    }
}
