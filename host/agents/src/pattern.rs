//! The two kinds of pattern in a profile: for text, and for files.

use std::path::{Path, PathBuf};

use hibernate_protocol::SessionId;
use regex_lite::Regex;
use serde::Deserialize;

use crate::words::Forms;

const SESSION_ID: &str = "{session_id}";
/// The first eight characters of that.
const SHORT_ID: &str = "{short_id}";

/// A regular expression, or a list of them of which any may match.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Forms")]
pub struct Pattern(pub Regex);

impl TryFrom<Forms> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(forms: Forms) -> Result<Self, Self::Error> {
        let groups: Vec<_> = forms.iter().map(|form| format!("(?:{form})")).collect();
        // An empty list matches nothing.
        Regex::new(&if groups.is_empty() { r"\b\B".into() } else { groups.join("|") }).map(Self)
    }
}

/// Whether there is a pattern, and one of the lines matches it.
pub fn shows(pattern: &Option<Pattern>, lines: &[String]) -> bool {
    pattern.iter().any(|Pattern(pattern)| lines.iter().any(|line| pattern.is_match(line)))
}

/// A path below an agent's folder, which may hold `*`, `{session_id}` and `{short_id}`.
#[derive(Debug, Deserialize)]
pub struct FilePattern(String);

impl FilePattern {
    /// The files of one session, or of any.
    pub fn find(&self, home: &Path, session: Option<&SessionId>) -> Vec<PathBuf> {
        let id = |length| {
            let id = session.map(|id| id.as_str().chars().take(length).collect::<String>());
            id.map_or("*".into(), |id| glob::Pattern::escape(&id))
        };
        let below = self.0.replace(SHORT_ID, &id(8)).replace(SESSION_ID, &id(usize::MAX));
        let home = glob::Pattern::escape(&home.to_string_lossy());
        let pattern = Path::new(&home).join(below);
        glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten().collect()
    }

    /// The session that each of these files belongs to, for those that fit.
    pub fn sessions_of(&self, files: impl Iterator<Item = PathBuf>) -> Vec<SessionId> {
        let pattern = regex_lite::escape(&self.0)
            .replace(r"\*", "[^/]*")
            .replace(&regex_lite::escape(SESSION_ID), "([^/]+)");
        let Ok(pattern) = Regex::new(&format!("/{pattern}$")) else { return Vec::new() };
        let id_in = |file: PathBuf| Some(pattern.captures(file.to_str()?)?.get(1)?.as_str().into());
        files.filter_map(id_in).collect()
    }
}
