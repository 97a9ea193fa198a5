//! The store on the real disk, and the copies of transcripts beside its records.

#[cfg(test)]
mod released;
#[cfg(test)]
mod tests;
mod transcripts;

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hibernate_core::store::{self, Disk};
use hibernate_process::file::{self, Dir};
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
    let (records, name) = Folder(session_folder.to_owned()).locate(&store::folder(id))?;
    let file = records.open(name)?.into_std();
    file.try_lock()?;
    Ok(file)
}

impl Folder {
    /// The first folder of `path`, which the rest cannot lead out of, and that rest. A record's id
    /// can come from a client, and must not reach the session's other files.
    fn locate(&self, path: &Path) -> io::Result<(Dir, PathBuf)> {
        let session = file::confine(&self.0)?;
        let mut parts = path.components();
        match (parts.next(), parts.as_path()) {
            (Some(first), rest) if rest != "" => Ok((session.open_dir(first)?, rest.to_owned())),
            _ => Ok((session, path.to_owned())),
        }
    }
}

impl Disk for Folder {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        let (dir, file) = self.locate(file)?;
        dir.read(file)
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let (dir, file) = self.locate(file)?;
        file::create_in(&dir, &file)?.write_all(bytes)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let (dir, path) = self.locate(path)?;
        Ok(rustix::fs::fsync(dir.open(path)?)?)
    }

    /// Only macOS needs this, and takes up to 20 ms over it.
    #[cfg(target_os = "macos")]
    fn flush(&self) -> io::Result<()> {
        File::open(&self.0)?.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from_dir, from) = self.locate(from)?;
        let (to_dir, to) = self.locate(to)?;
        from_dir.rename(from, &to_dir, to)
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        file::make_folder_in(&file::confine(&self.0)?, folder)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let (dir, folder) = self.locate(folder)?;
        let entries = dir.read_dir(folder)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn remove_file(&self, file: &Path) -> io::Result<()> {
        let (dir, file) = self.locate(file)?;
        dir.remove_file(file)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        let (dir, folder) = self.locate(folder)?;
        dir.remove_dir_all(folder)
    }
}
