//! Files to which an agent appends its conversation.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::words::Forms;

/// A longer row is skipped. Such rows are pictures and tools' output.
const LONGEST_ROW: u64 = 256 << 10;
/// How much of a transcript one inspection reads, so that a long one holds up no other pane.
const PART: u64 = 1 << 20;

/// Opens a plain file. A pipe in its place would block the caller for good.
pub fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::ErrorKind::InvalidInput.into())
    }
}

/// The text of a file of settings, or of a script.
pub fn read_text(path: &Path) -> io::Result<String> {
    const LONGEST: u64 = 16 << 20;
    let file = open(path)?;
    if file.metadata()?.len() > LONGEST {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    io::read_to_string(file)
}

/// Whether a row of JSON has one of these as a `type`. It is not parsed, as most rows do not matter.
pub fn has_type(row: &str, types: &Forms) -> bool {
    let values = row.split(r#""type":""#).skip(1);
    values.filter_map(|rest| rest.split('"').next()).any(|value| types.is(value))
}

/// A small JSON file that an agent wrote.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_reader(BufReader::new(open(path).ok()?.take(1 << 20))).ok()
}

/// The paths in a folder, or none if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path()))
}

/// Follows a file of JSON rows, so that each is read once.
#[derive(Debug, Default)]
pub struct Tail {
    inode: u64,
    offset: u64,
    is_behind: bool,
}

impl Tail {
    /// Passes each new and complete row on. A file that was replaced is read from its start.
    pub fn read(&mut self, path: &Path, each: impl FnMut(&str)) -> io::Result<()> {
        self.read_up_to(u64::MAX, path, each)
    }

    /// As `read`, but it may stop early, and is then behind.
    pub fn read_part(&mut self, path: &Path, each: impl FnMut(&str)) -> io::Result<()> {
        self.read_up_to(PART, path, each)
    }

    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    fn read_up_to(&mut self, most: u64, path: &Path, mut each: impl FnMut(&str)) -> io::Result<()> {
        self.is_behind = false;
        let found = fs::metadata(path)?;
        if found.ino() != self.inode || found.len() < self.offset {
            *self = Self { inode: found.ino(), ..Self::default() };
        }
        if found.len() == self.offset {
            return Ok(());
        }
        let mut file = BufReader::new(open(path)?);
        file.seek(SeekFrom::Start(self.offset))?;
        let mut row = Vec::new();
        let start = self.offset;
        while self.offset - start < most {
            row.clear();
            let mut length = file.by_ref().take(LONGEST_ROW).read_until(b'\n', &mut row)?;
            if row.ends_with(b"\n") {
                each(&String::from_utf8_lossy(&row));
            } else if length as u64 == LONGEST_ROW {
                length += file.skip_until(b'\n')?;
            } else {
                return Ok(());
            }
            self.offset += length as u64;
        }
        self.is_behind = true;
        Ok(())
    }
}

/// Puts `copy` back if `original` was deleted or cut short. Returns whether it did.
///
/// An original with anything in it that the copy lacks is newer, and is left alone.
pub fn restore_transcript(copy: &Path, original: &Path) -> io::Result<bool> {
    let mut saved = open(copy)?;
    match open(original) {
        Ok(present) if !is_cut_from(&present, &mut saved)? => return Ok(false),
        Ok(_) => {}
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            original.parent().map_or(Ok(()), fs::create_dir_all)?;
        }
        Err(error) => return Err(error),
    }
    // Only the missing end is added, so a crash on the way leaves a file that can be mended again.
    let mut file = File::options().append(true).create(true).mode(0o600).open(original)?;
    saved.seek(SeekFrom::Start(file.metadata()?.len()))?;
    io::copy(&mut saved, &mut file)?;
    file.sync_all()?;
    Ok(true)
}

/// Whether `part` is shorter than `whole`, and the same as far as it goes.
fn is_cut_from(mut part: &File, whole: &mut File) -> io::Result<bool> {
    if part.metadata()?.len() >= whole.metadata()?.len() {
        return Ok(false);
    }
    let mut ours = [0; 8192];
    let mut theirs = [0; 8192];
    loop {
        let length = part.read(&mut theirs)?;
        whole.read_exact(&mut ours[..length])?;
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(length == 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_is_put_back_only_if_it_was_deleted_or_cut() {
        for (present, after) in [
            (None, "a\nb\n"),
            (Some(""), "a\nb\n"),
            (Some("a"), "a\nb\n"),
            (Some("a\nb\n"), "a\nb\n"),
            (Some("a\nb\nc\n"), "a\nb\nc\n"),
            (Some("x\n"), "x\n"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let copy = folder.path().join("copy");
            let original = folder.path().join("gone/id");
            fs::write(&copy, "a\nb\n").unwrap();
            if let Some(present) = present {
                fs::create_dir(original.parent().unwrap()).unwrap();
                fs::write(&original, present).unwrap();
            }
            assert_eq!(restore_transcript(&copy, &original).unwrap(), present != Some(after));
            assert_eq!(fs::read_to_string(&original).unwrap(), after);
        }
    }

    #[test]
    fn each_complete_row_is_read_once() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rows");
        let mut tail = Tail::default();
        let mut read = |text: &str| {
            fs::write(&path, text).unwrap();
            let mut rows = String::new();
            tail.read(&path, |row| rows.push_str(row)).unwrap();
            rows
        };
        assert_eq!(read("a\nb"), "a\n");
        assert_eq!(read(&format!("a\nbc\n{}\nd\n", "x".repeat(300_000))), "bc\nd\n");
        assert_eq!(read("e\n"), "e\n");
    }
}
