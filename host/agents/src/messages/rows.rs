//! A conversation in a file with one JSON object on each line.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use memchr::memmem::{self, Finder};
use serde::Deserialize;
use serde_json::Value;

use super::base::{Base, Segment};
use super::{Message, Part};

/// Of a longer row only the start is kept, so that memory does not grow with a transcript.
const LONGEST_ROW: usize = 16 << 20;
const BUFFER: usize = 128 << 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rows {
    /// A file in the transcript's folder to read instead.
    beside: Option<String>,
    prompt: Kind,
    reply: Kind,
    /// A row with one of these in it is neither, such as a tool's output.
    #[serde(default)]
    unless: Vec<String>,
    /// The openings of the prompts that the agent gives itself.
    #[serde(default)]
    own: Vec<String>,
    /// The end of a note that the agent puts in front of the person's words.
    after: Option<String>,
    base: Option<Base>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    /// Text that each such row has.
    row: String,
    /// A JSON pointer to a string, or to blocks that have a `text`.
    text: String,
}

impl Rows {
    /// Reads the first of `transcripts` that exists and, given the agent's `home`, its earlier files.
    pub fn read(
        &self,
        transcripts: &[PathBuf],
        home: Option<&Path>,
        part: Part,
        each: &mut dyn FnMut(Message),
    ) -> io::Result<()> {
        let chosen = |file: &PathBuf| {
            self.beside.as_ref().map_or(file.clone(), |it| file.with_file_name(it))
        };
        let path = transcripts.iter().map(chosen).find(|file| file.exists());
        let last = Segment::whole(&path.ok_or(io::ErrorKind::NotFound)?)?;
        let segments = match self.base.as_ref().zip(home) {
            Some((base, home)) => base.chain(home, last),
            None => vec![last],
        };
        let total = segments.iter().map(|it| it.length).sum::<u64>();
        let mut to_skip = match part {
            Part::End { bytes } => total.saturating_sub(bytes),
            Part::Matching { .. } => 0,
        };
        for Segment { mut file, length } in segments {
            let start = file.seek(SeekFrom::Start(to_skip.min(length)))?;
            to_skip -= start;
            self.read_rows(file.take(length - start), part, each)?;
        }
        Ok(())
    }

    fn read_rows(
        &self,
        file: impl Read,
        part: Part,
        each: &mut dyn FnMut(Message),
    ) -> io::Result<()> {
        let (kinds, hint) = match part {
            Part::Matching { hint, with_replies: false } => (vec![(true, &self.prompt)], hint),
            Part::Matching { hint, .. } => (vec![(true, &self.prompt), (false, &self.reply)], hint),
            Part::End { .. } => (vec![(true, &self.prompt), (false, &self.reply)], ""),
        };
        let kinds: Vec<_> = kinds
            .into_iter()
            .map(|(is_prompt, it)| (is_prompt, Finder::new(&it.row), &it.text))
            .collect();
        let mut file = BufReader::with_capacity(BUFFER, file);
        let mut row = Vec::new();
        while read_row(&mut file, &mut row)? {
            // Most of a transcript is tools' output, so a row is parsed only if it may count.
            if let Some(&(is_prompt, _, text)) = kinds.iter().find(|it| it.1.find(&row).is_some())
                && self.unless.iter().all(|mark| memmem::find(&row, mark.as_bytes()).is_none())
                && memmem::find(&row.to_ascii_lowercase(), hint.as_bytes()).is_some()
                && let Ok(row) = String::from_utf8_lossy(&row).parse::<Value>()
            {
                let texts = row.pointer(text).map(texts).unwrap_or_default();
                let said: Vec<_> = texts
                    .into_iter()
                    .map(str::trim)
                    .filter_map(|it| if is_prompt { self.persons_words(it) } else { Some(it) })
                    .collect();
                each(Message { is_prompt, text: said.join("\n") });
            }
        }
        Ok(())
    }

    fn persons_words<'a>(&self, prompt: &'a str) -> Option<&'a str> {
        if !self.own.iter().any(|opening| prompt.starts_with(opening)) {
            return Some(prompt);
        }
        Some(prompt.rsplit_once(self.after.as_ref()?)?.1.trim())
    }
}

/// `read_until`, with a search that is several times as fast.
fn read_row(file: &mut impl BufRead, row: &mut Vec<u8>) -> io::Result<bool> {
    row.clear();
    loop {
        let buffer = file.fill_buf()?;
        let end = memchr::memchr(b'\n', buffer);
        let length = end.map_or(buffer.len(), |end| end + 1);
        row.extend_from_slice(&buffer[..length.min(LONGEST_ROW - row.len())]);
        file.consume(length);
        if end.is_some() || length == 0 {
            return Ok(!row.is_empty());
        }
    }
}

fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(blocks) => blocks.iter().flat_map(texts).collect(),
        block if block["thought"] == true => Vec::new(),
        block => block["text"].as_str().into_iter().collect(),
    }
}
