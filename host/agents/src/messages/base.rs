//! The earlier files of a conversation. After a fork or a revert, an agent may begin a file that
//! only points to the turns before it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::iter;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::pattern::FilePattern;
use crate::transcript;

const LONGEST_FIRST_ROW: u64 = 1 << 20;
/// The end of a chain of files that point to each other.
const MOST_FILES: usize = 200;

/// `[conversation.base]` in a profile.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Base {
    /// JSON pointers into a file's first row: the earlier file's id, and its length that counts.
    id: String,
    length: String,
    files: Vec<FilePattern>,
}

/// A file, of which the first `length` bytes belong to the conversation.
pub struct Segment {
    pub file: File,
    pub length: u64,
}

impl Segment {
    pub fn whole(path: &Path) -> io::Result<Self> {
        let file = transcript::open(path)?;
        Ok(Self { length: file.metadata()?.len(), file })
    }
}

impl Base {
    /// The segments that lead up to `last`, and that one, oldest first.
    pub fn chain(&self, home: &Path, last: Segment) -> Vec<Segment> {
        let chain = iter::successors(Some(last), |later| self.before(home, &later.file));
        let mut chain: Vec<_> = chain.take(MOST_FILES).collect();
        chain.reverse();
        chain
    }

    fn before(&self, home: &Path, mut later: &File) -> Option<Segment> {
        later.rewind().ok()?;
        let row = BufReader::new(later.take(LONGEST_FIRST_ROW)).lines().next()?.ok()?;
        let row: Value = row.parse().ok()?;
        let id = row.pointer(&self.id)?.as_str()?.into();
        let length = row.pointer(&self.length)?.as_u64()?;
        let path = self.files.iter().find_map(|files| files.find(home, Some(&id)).pop())?;
        let whole = Segment::whole(&path).ok()?;
        Some(Segment { length: length.min(whole.length), ..whole })
    }
}
