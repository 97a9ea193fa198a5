//! Reads what was said in a conversation, from the agent's own files. Nothing is copied or changed.

mod database;
mod rows;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hibernate_protocol::{AgentKind, SessionId};
use serde::Deserialize;

use crate::launch::{Launch, Secrets};
use crate::profile::{self, Profile};

/// `[conversation]` in a profile.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "in", deny_unknown_fields)]
pub enum Format {
    Transcript(rows::Rows),
    Sqlite(database::Database),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    /// The person said it, and not the agent.
    pub is_prompt: bool,
    pub text: String,
}

/// Where one conversation is.
pub struct Conversation<'a> {
    pub agent: &'a AgentKind,
    pub session: &'a SessionId,
    pub launch: &'a Launch,
    /// Its transcript, and then any copy of that.
    pub transcripts: Vec<PathBuf>,
}

/// What is wanted of a conversation.
#[derive(Clone, Copy)]
enum Part<'a> {
    /// The latest messages.
    End,
    /// The prompts. Those without this text, which is lowercase ASCII, may be left out.
    Prompts { hint: &'a str },
}

/// The profiles of some kinds of agent.
pub struct Reader(BTreeMap<AgentKind, Profile>);

impl Reader {
    pub fn load<'a>(profile_dir: &Path, kinds: impl IntoIterator<Item = &'a AgentKind>) -> Self {
        let mut profiles = BTreeMap::new();
        for kind in kinds {
            if !profiles.contains_key(kind) {
                profiles.extend(profile::load_one(profile_dir, kind).map(|it| (kind.clone(), it)));
            }
        }
        Self(profiles)
    }

    /// The latest messages, oldest first.
    pub fn end(&self, conversation: &Conversation) -> io::Result<Vec<Message>> {
        let mut messages = Vec::new();
        self.read(conversation, Part::End, &mut |message| messages.push(message))?;
        // Some agents write a message again whenever they add to its row.
        messages.dedup();
        Ok(messages)
    }

    /// The prompts that hold every one of `words`, which are in lowercase, oldest first.
    pub fn prompts_with(
        &self,
        conversation: &Conversation,
        words: &[String],
    ) -> io::Result<Vec<String>> {
        // Only these characters stand for themselves in JSON, however it was written.
        let runs = words.iter().flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()));
        let hint = runs.max_by_key(|run| run.len()).unwrap_or_default();
        let mut prompts = Vec::new();
        self.read(conversation, Part::Prompts { hint }, &mut |Message { is_prompt, text }| {
            let lowercase = text.to_lowercase();
            if is_prompt && words.iter().all(|word| lowercase.contains(word)) {
                prompts.push(text);
            }
        })?;
        prompts.dedup();
        Ok(prompts)
    }

    fn read(
        &self,
        conversation: &Conversation,
        part: Part,
        each: &mut dyn FnMut(Message),
    ) -> io::Result<()> {
        let unknown = || io::Error::new(io::ErrorKind::Unsupported, "its profile does not say how");
        let profile = self.0.get(conversation.agent).ok_or_else(unknown)?;
        let mut take = |message: Message| {
            if !message.text.trim().is_empty() {
                each(message);
            }
        };
        match profile.conversation.as_ref().ok_or_else(unknown)? {
            Format::Transcript(rows) => rows.read(&conversation.transcripts, part, &mut take),
            Format::Sqlite(database) => {
                let environment = conversation.launch.environment(&Secrets::default());
                let home = profile.home(&environment).ok_or(io::ErrorKind::NotFound)?;
                database.read(&home, conversation.session, &mut take).map_err(io::Error::other)
            }
        }
    }
}
