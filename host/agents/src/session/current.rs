//! The ways to tell which of its sessions an agent process is in.
//!
//! herdr keeps the first id that some agents report, so its word is stale after `/new`.

use std::path::{Path, PathBuf};

use hibernate_protocol::{Refusal, SessionId};
use serde_json::Value;

use super::log::Runs;
use crate::context::Context;
use crate::findings::BY_HERDR;
use crate::pattern::{FilePattern, Pattern};
use crate::session_signs::{Current, LastTurn};
use crate::transcript::read_json;

fn uncertain(why: &str) -> Refusal {
    Refusal::UncertainSession(why.into())
}

impl Current {
    pub fn evidence(&self) -> &'static str {
        match self {
            Self::Herdr | Self::HerdrAtTurns { .. } => BY_HERDR,
            Self::OpenFile { .. } => "a file that the process holds open",
            Self::PidFile { .. } => "the agent's own file for this process",
            Self::Log(_) => "the last turn of this process in the agent's log",
            Self::Screen(_) => "the transcript whose last turn is on screen",
        }
    }

    /// The session, and its transcript if that was found on the way.
    pub fn find(
        &self,
        context: &Context,
        home: &Path,
        transcripts: Option<&FilePattern>,
        log: &mut Runs,
    ) -> Result<(SessionId, Option<PathBuf>), Refusal> {
        let on_screen = |last_turn: &LastTurn| {
            let transcripts = transcripts.ok_or(uncertain("its profile has no transcript"))?;
            let (session, file) = last_turn.find(context, home, transcripts)?;
            Ok((session, Some(file)))
        };
        let session = match self {
            Self::Herdr => context.reported(),
            Self::HerdrAtTurns { change, report } => {
                let last = |Pattern(sign): &Pattern| {
                    context.reading.history.iter().rposition(|line| sign.is_match(line))
                };
                let may_be_unseen = context.subject.keys.has_command && !context.is_tested;
                if may_be_unseen || last(change) > last(report) {
                    return Err(uncertain(
                        "it has had no turn since it may have changed conversations",
                    ));
                }
                context.reported()
            }
            Self::OpenFile { file, screen } => {
                let open = file.sessions_of(context.open_files());
                match screen {
                    Some(last_turn) if open.is_empty() => return on_screen(last_turn),
                    _ => only(open),
                }
            }
            Self::PidFile { file, key } => only(in_pid_file(context, home, file, key)),
            Self::Log(rows) => rows.find(context, home, log),
            Self::Screen(last_turn) => return on_screen(last_turn),
        };
        Ok((session?, None))
    }
}

fn only(mut sessions: Vec<SessionId>) -> Result<SessionId, Refusal> {
    sessions.dedup();
    match <[_; 1]>::try_from(sessions) {
        Ok([session]) => Ok(session),
        Err(none) if none.is_empty() => Err(uncertain("its own files name none for this process")),
        Err(_) => Err(uncertain("it has several sessions open")),
    }
}

fn in_pid_file(context: &Context, home: &Path, file: &str, key: &str) -> Vec<SessionId> {
    let Some(pid) = context.job.agent.id.own_pid() else { return Vec::new() };
    let file = home.join(file.replace("{pid}", &pid.to_string()));
    // An older file is that of an earlier process with this pid.
    let entries = match read_json(&file).filter(|_| context.was_written_since_start(&file)) {
        Some(Value::Array(entries)) => entries,
        entry => Vec::from_iter(entry),
    };
    let own = entries.iter().filter(|entry| entry["pid"] == pid);
    own.filter_map(|entry| Some(entry[key].as_str()?.into())).collect()
}
