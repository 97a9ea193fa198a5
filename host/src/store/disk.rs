//! The few file operations that the store is built from.

use std::io::{self, Write};
use std::path::Path;

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, OpenOptions, OpenOptionsExt};

/// A folder. Nothing done to it is sure to survive a power cut until it is synced.
pub trait Disk {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>>;
    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Syncs a file's content, or a folder's names.
    fn sync(&self, path: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn make_folder(&self, folder: &Path) -> io::Result<()>;
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    fn remove_file(&self, file: &Path) -> io::Result<()>;
    fn remove_folder(&self, folder: &Path) -> io::Result<()>;
}

/// Opens a file for writing that only its owner can read.
pub fn create(dir: &Dir, file: &Path) -> io::Result<cap_std::fs::File> {
    dir.open_with(file, OpenOptions::new().write(true).create(true).truncate(true).mode(0o600))
}

impl Disk for Dir {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        Dir::read(self, file)
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        create(self, file)?.write_all(bytes)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.open(path)?.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        Dir::rename(self, from, self, to)
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        self.create_dir_with(folder, DirBuilder::new().recursive(true).mode(0o700))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let entries = self.read_dir(folder)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn remove_file(&self, file: &Path) -> io::Result<()> {
        Dir::remove_file(self, file)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        self.remove_dir_all(folder)
    }
}
