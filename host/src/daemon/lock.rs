//! The right to be a session's only daemon.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::paths::Paths;

pub struct SessionLock {
    paths: Paths,
    /// The session's state folder, which every release locks.
    folder: File,
    /// The folder of herdr's socket, which is still there if the state folder is deleted.
    _herdr_folder: Option<File>,
}

impl SessionLock {
    /// Makes the state folder, and locks it. `None` if another daemon has the session.
    pub fn take(paths: &Paths) -> Result<Option<Self>> {
        // A socket that herdr did not name may share its folder with another session's.
        let herdr_folder = paths.herdr_socket.parent().filter(|_| paths.has_named_session());
        let herdr_folder = match herdr_folder.map(try_lock).and_then(Result::ok) {
            Some(None) => return Ok(None),
            locked => locked.flatten(),
        };
        paths.prepare()?;
        let folder = try_lock(&paths.session()).context("cannot lock the state folder")?;
        Ok(folder.map(|folder| Self { paths: paths.clone(), folder, _herdr_folder: herdr_folder }))
    }

    /// Whether the folder that is locked is still the state folder.
    pub fn has_folder(&self) -> bool {
        let identities = [self.folder.metadata(), self.paths.session().metadata()]
            .map(|found| found.ok().map(|found| (found.dev(), found.ino())));
        identities[0] == identities[1]
    }

    pub fn renew_folder(&mut self) -> Result<()> {
        self.paths.prepare()?;
        self.folder = try_lock(&self.paths.session())?.context("another daemon has it")?;
        Ok(())
    }
}

fn try_lock(folder: &Path) -> std::io::Result<Option<File>> {
    let file = File::open(folder)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
