//! Reads what was said in a conversation, from the agent's own files. Nothing is copied or changed.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hibernate_protocol::{AgentKind, SessionId};
use unicode_normalization::UnicodeNormalization;

use crate::launch::{Launch, Secrets};
pub use crate::messages::Message;
use crate::messages::{Format, Part};
use crate::profile::{self, Profile};

/// The length of a file's end that is shown, in bytes.
const SHOWN: u64 = 16 << 20;

/// Where one conversation is.
pub struct Conversation<'a> {
    pub agent: &'a AgentKind,
    pub session: &'a SessionId,
    pub launch: &'a Launch,
    /// The transcript, and then any copy of that.
    pub transcripts: Vec<PathBuf>,
}

/// Text in the form in which it is searched: in lowercase, with each accent joined to its letter.
pub fn fold(text: &str) -> String {
    text.to_lowercase().nfc().collect()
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
        self.read(conversation, Part::End { bytes: SHOWN }, &mut |message| messages.push(message))?;
        // Some agents write a message again whenever they add to its row.
        messages.dedup();
        Ok(messages)
    }

    /// Passes on each message that holds every one of `words`, oldest first. They must be folded.
    pub fn search(
        &self,
        conversation: &Conversation,
        words: &[String],
        with_replies: bool,
        mut found: impl FnMut(&str),
    ) -> io::Result<()> {
        // Only these characters stand for themselves in JSON, however it was written.
        let runs = words.iter().flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()));
        let hint = runs.max_by_key(|run| run.len()).unwrap_or_default();
        let mut last = String::new();
        self.read(conversation, Part::Matching { hint, with_replies }, &mut |message| {
            let folded = fold(&message.text);
            let is_match = words.iter().all(|word| folded.contains(word));
            // Some agents write a message again whenever they add to its row.
            if (message.is_prompt || with_replies) && is_match && message.text != last {
                found(&message.text);
                last = message.text;
            }
        })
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
        let home = profile.home(&conversation.launch.environment(&Secrets::default()));
        match profile.conversation.as_ref().ok_or_else(unknown)? {
            Format::Transcript(rows) => {
                rows.read(&conversation.transcripts, home.as_deref(), part, &mut take)
            }
            Format::Sqlite(database) => {
                let home = home.ok_or(io::ErrorKind::NotFound)?;
                database.read(&home, conversation.session, &mut take).map_err(io::Error::other)
            }
        }
    }
}
