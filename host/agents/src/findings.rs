//! The result of reading one agent's own files and screen.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hibernate_protocol::{Refusal, SessionId};
use jiff::Timestamp;

use crate::inspection::Share;
use crate::volatile::Volatile;

/// The evidence for a session that only herdr names.
pub const BY_HERDR: &str = "its own report to herdr";

pub struct Findings {
    pub session: Result<SessionId, Refusal>,
    /// Where the session was looked for, in words.
    pub evidence: &'static str,
    pub notice: Option<String>,
    pub transcript: Option<PathBuf>,
    pub next_cron: Option<Timestamp>,
    /// The permission mode and the model in force, in its own words.
    pub mode: Option<String>,
    pub model: Option<String>,
    /// The agent has left the permission mode that it started in, so only arguments can bring that
    /// back.
    pub mode_moved: bool,
    /// A turn that is running is among `refusals`.
    pub tells_turns: bool,
    /// Its own log shows the end of all its work.
    pub has_ended_work: bool,
    pub turn_began: Option<Timestamp>,
    /// When it last had a prompt, by a file other than its transcript.
    pub prompted_at: Option<Timestamp>,
    /// Each built-in command of this process that its files list, and when it was last given.
    pub commands: BTreeMap<String, Timestamp>,
    /// With no conversation, a fresh start would lose nothing.
    pub may_start_afresh: bool,
    pub has_end_hook: bool,
    pub compacts_by: Option<Timestamp>,
    /// Where it works, if that is not where its process is.
    pub directory: Option<PathBuf>,
    /// The variables that its resume needs.
    pub variables: Vec<(String, String)>,
    /// The value that a flag would have, for settings that the agent took from a default.
    pub in_force: BTreeMap<String, String>,
    pub share: Share,
    /// The release that its own files name.
    pub version: Option<String>,
    /// The harmless state that a sleep would lose, apart from that of commands.
    pub losses: Vec<&'static str>,
    pub volatile: Vec<Volatile>,
    pub refusals: Vec<Refusal>,
    /// Each thing that matters and whose form was not recognised, such as "its permission mode".
    pub unrecognised: Vec<&'static str>,
}

impl Findings {
    pub fn of(session: Result<SessionId, Refusal>, evidence: &'static str) -> Self {
        Self {
            session,
            evidence,
            notice: None,
            transcript: None,
            next_cron: None,
            mode: None,
            model: None,
            mode_moved: false,
            tells_turns: false,
            has_ended_work: false,
            turn_began: None,
            prompted_at: None,
            commands: BTreeMap::new(),
            may_start_afresh: false,
            has_end_hook: false,
            compacts_by: None,
            directory: None,
            variables: Vec::new(),
            in_force: BTreeMap::new(),
            share: Share::default(),
            version: None,
            unrecognised: Vec::new(),
            losses: Vec::new(),
            volatile: Vec::new(),
            refusals: Vec::new(),
        }
    }
}
