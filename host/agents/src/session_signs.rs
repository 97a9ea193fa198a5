//! `[session]` in a profile: the signs of which session an agent is in, and of its timers.

use serde::Deserialize;

use crate::pattern::{FilePattern, Pattern};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sessions {
    #[serde(default)]
    pub current: Current,
    /// The file to which a session's turns are appended.
    pub transcript: Option<FilePattern>,
    /// Text in a row of that file that shows a turn.
    #[serde(default)]
    pub turn: String,
    #[serde(default)]
    pub timers: Vec<Timer>,
}

impl Sessions {
    pub fn need_herdr(&self) -> bool {
        matches!(self.current, Current::Herdr | Current::HerdrAtTurns { .. } | Current::Log(_))
    }
}

/// `current` under `[session]`.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "by", deny_unknown_fields)]
pub enum Current {
    #[default]
    Herdr,
    /// herdr's word, for an agent that reports a change of conversation only at its next turn. Of
    /// the lines that show a `change` or a `report`, the last tells whether herdr's word is stale.
    HerdrAtTurns {
        change: Pattern,
        report: Pattern,
    },
    /// The one session of which the process has this file open. Copilot opens it at its first turn,
    /// so until then the screen tells.
    OpenFile {
        file: FilePattern,
        screen: Option<LastTurn>,
    },
    /// The `key` of the object that has the process's `pid`, alone or in a list.
    PidFile {
        file: String,
        key: String,
    },
    Log(Log),
    /// The transcript whose last turn is on the screen.
    Screen(LastTurn),
}

/// Where the rows of a transcript have their parts, as JSON pointers.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LastTurn {
    pub prompt: String,
    pub reply: String,
    /// The session's id in the first row, if the path does not hold it.
    pub id: Option<String>,
}

/// The form of the log.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub file: String,
    /// Text in the first row of a run, and in the row of each turn.
    pub start: String,
    pub turn: String,
    /// Text in the rows that open and close the work of one session, a subagent's too.
    pub work: Option<[String; 2]>,
    /// The pattern of those rows, with the groups `time`, `run` and, but for a start, `session`.
    pub row: Pattern,
}

/// A sign of something that the agent will do later by itself, and only if it is running then.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "in", deny_unknown_fields)]
pub enum Timer {
    /// More rows with `set` than with `cleared`.
    Transcript { set: String, cleared: String },
    /// A JSON file that has something at `pointer`.
    File {
        file: FilePattern,
        #[serde(default)]
        pointer: String,
    },
}
