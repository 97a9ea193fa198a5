//! The forms in which agents store their messages.

mod base;
mod database;
mod rows;

use std::path::Path;

use serde::Deserialize;

/// The length of a file's end that holds its last few turns, in bytes.
const LAST_TURNS: u64 = 1 << 20;

/// `[conversation]` in a profile.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "in", deny_unknown_fields)]
pub enum Format {
    Transcript(Box<rows::Rows>),
    Sqlite(database::Database),
}

impl Format {
    /// The last few turns of a transcript, or nothing if they cannot be read.
    pub fn last_messages(&self, transcript: &Path) -> Vec<Message> {
        let mut messages = Vec::new();
        if let Self::Transcript(rows) = self {
            let part = Part::End { bytes: LAST_TURNS };
            let _ = rows.read(&[transcript.to_owned()], None, part, &mut |it| messages.push(it));
        }
        messages.retain(|message| !message.text.trim().is_empty());
        messages
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    /// The person said it, and not the agent.
    pub is_prompt: bool,
    pub text: String,
}

/// The part of a conversation that is read.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// The latest messages.
    End { bytes: u64 },
    /// The prompts, and perhaps the replies. Those without `hint`, which is lowercase ASCII, may be
    /// left out.
    Matching { hint: &'a str, with_replies: bool },
}
