//! Finds a session by its last turn, for agents that leave no other trace of which one is theirs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use hibernate_protocol::text::letters;
use hibernate_protocol::{Refusal, SessionId};
use serde_json::Value;

use crate::context::Context;
use crate::pattern::FilePattern;
use crate::session_signs::LastTurn;
use crate::transcript;

/// How much of a transcript's end is searched for its last turn, in bytes.
const END: u64 = 256 << 10;
/// How many letters and digits tell one turn from another.
const PROOF: usize = 40;

impl LastTurn {
    pub fn find(
        &self,
        context: &Context,
        home: &Path,
        transcripts: &FilePattern,
    ) -> Result<(SessionId, PathBuf), Refusal> {
        let mut files = transcripts.find(home, None);
        files.retain(|file| context.was_written_since_start(file));
        // A resume does not write to the transcript.
        let resumed =
            context.subject.known_session.into_iter().chain(context.subject.herdr_session);
        files.extend(resumed.flat_map(|session| transcripts.find(home, Some(session))));
        let ending = |file: PathBuf| Some((self.ending(&read_end(&file).ok()?)?, file));
        let with_turn: Vec<_> = files.into_iter().filter_map(ending).collect();
        if with_turn.is_empty() {
            return Err(Refusal::NeverPrompted);
        }
        let screen = letters(&context.reading.history.concat());
        let shown = with_turn.into_iter().filter(|(ending, _)| {
            !ending.is_empty() && ending.iter().all(|line| screen.contains(line))
        });
        let identify = |(_, file): (_, PathBuf)| Some((self.id(&file, transcripts)?, file));
        let mut sessions: Vec<_> = shown.filter_map(identify).collect();
        sessions.sort_by_key(|(_, file)| file.metadata().and_then(|found| found.modified()).ok());
        let uncertain = |why: &str| Err(Refusal::UncertainSession(why.into()));
        match sessions.pop() {
            None => uncertain("no transcript ends in what is on its screen"),
            Some(last) if sessions.iter().all(|(id, _)| *id == last.0) => Ok(last),
            Some(_) => uncertain("two transcripts end in what is on its screen"),
        }
    }

    /// The letters of the last lines of the last turn, which survive however Markdown is drawn. The
    /// prompt counts only after a short reply, as a long one may have pushed it off the screen.
    fn ending(&self, rows: &str) -> Option<Vec<String>> {
        let mut rows = rows.lines().rev().filter_map(|row| serde_json::from_str(row).ok());
        let mut last = |pointer: &str| {
            let text = |row: Value| Some(row.pointer(pointer)?.as_str()?.to_owned());
            rows.by_ref().filter_map(text).find(|text| is_shown(text))
        };
        let reply = last(&self.reply)?;
        let turn = format!("{}\n{reply}", last(&self.prompt).unwrap_or_default());
        let lines = turn.lines().rev().filter(|line| !line.trim_start().starts_with("```"));
        let mut ending = Vec::new();
        let mut missing = PROOF;
        for line in lines.map(letters).filter(|line| !line.is_empty()) {
            let length = line.chars().count();
            ending.push(line.chars().skip(length.saturating_sub(missing)).collect());
            missing = missing.saturating_sub(length);
            if missing == 0 {
                break;
            }
        }
        Some(ending)
    }

    fn id(&self, file: &Path, transcripts: &FilePattern) -> Option<SessionId> {
        let Some(pointer) = &self.id else {
            return transcripts.sessions_of([file.to_owned()].into_iter()).pop();
        };
        let first = BufReader::new(File::open(file).ok()?.take(END)).lines().next()?.ok()?;
        Some(serde_json::from_str::<Value>(&first).ok()?.pointer(pointer)?.as_str()?.into())
    }
}

/// Agents prompt themselves with tags, as when a job ends, and draw those otherwise.
fn is_shown(text: &str) -> bool {
    !text.trim().is_empty() && !text.starts_with('<')
}

fn read_end(path: &Path) -> io::Result<String> {
    let mut file = transcript::open(path)?;
    let mut end = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(END)))?;
    file.take(END).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ending(prompt: &str, reply: &str) -> Option<Vec<String>> {
        let form = LastTurn { prompt: "/asked".into(), reply: "/said".into(), id: None };
        let rows = [json!({"asked": prompt}), json!({"said": reply}), json!({"asked": "unseen"})];
        form.ending(&rows.map(|row| row.to_string()).join("\n"))
    }

    #[test]
    fn a_short_reply_needs_its_prompt_and_a_long_one_only_its_end() {
        assert_eq!(ending("Fix it!", "**Done.**").unwrap(), ["Done", "Fixit"]);
        assert_eq!(ending("Fix it!", &"word ".repeat(50)).unwrap(), ["word".repeat(10)]);
        assert_eq!(ending("Show", "```rust\nf(1);\n```").unwrap(), ["f1", "Show"]);
        assert_eq!(ending("<notification id=1>", "Done").unwrap(), ["Done"]);
        assert_eq!(ending("No reply yet", ""), None);
    }
}
