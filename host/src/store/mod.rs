//! The store on the real disk, and the copies of transcripts beside its records.

#[cfg(test)]
mod released;
#[cfg(test)]
mod tests;
mod transcripts;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use hibernate_core::store::{self, Disk};
use hibernate_protocol::RecordId;
pub use transcripts::{Copies, put_back_transcript};

pub type Store = store::Store<Folder>;

/// A session's folder. It is found anew for each operation, so it may be deleted and made again.
pub struct Folder(PathBuf);

pub fn open(session_folder: &Path) -> Store {
    Store::new(Folder(session_folder.to_owned()))
}

/// Takes the right to be a record's only sleeper. It ends when the file is closed, or at `exec`.
pub fn lock(session_folder: &Path, id: &RecordId) -> io::Result<File> {
    let file = File::open(session_folder.join(store::folder(id)))?;
    file.try_lock()?;
    Ok(file)
}

/// Opens a file for writing that only its owner can read.
pub fn create(file: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(file)
}

impl Folder {
    /// A record's id can come from a client, so a path that leaves the folder is refused.
    fn path(&self, inside: &Path) -> io::Result<PathBuf> {
        if inside.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            Ok(self.0.join(inside))
        } else {
            Err(io::ErrorKind::InvalidFilename.into())
        }
    }
}

impl Disk for Folder {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        fs::read(self.path(file)?)
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        create(&self.path(file)?)?.write_all(bytes)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::fsync(File::open(self.path(path)?)?)?)
    }

    /// Only macOS needs this, and takes up to 20 ms over it.
    #[cfg(target_os = "macos")]
    fn flush(&self) -> io::Result<()> {
        File::open(&self.0)?.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(self.path(from)?, self.path(to)?)
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.path(folder)?)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.path(folder)?)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn remove_file(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(self.path(file)?)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        fs::remove_dir_all(self.path(folder)?)
    }
}
