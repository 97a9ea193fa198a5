//! Proves which session an agent is in, from the files that its profile describes.

mod current;
mod last_turn;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hibernate_protocol::{Refusal, SessionId};
use serde::Deserialize;

use self::current::Current;
use self::log::Runs;
use crate::adapters::{Context, Findings, read_json};
use crate::pattern::FilePattern;
use crate::transcript::Tail;
use crate::volatile::Volatile;

/// `[session]` in a profile.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sessions {
    #[serde(default)]
    current: Current,
    /// The file to which a session's turns are appended.
    transcript: Option<FilePattern>,
    /// Text in a row of that file that shows a turn.
    #[serde(default)]
    turn: String,
    #[serde(default)]
    timers: Vec<Timer>,
}

/// A sign of something that the agent will do later by itself, and only if it is running then.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "in", deny_unknown_fields)]
enum Timer {
    /// More rows with `set` than with `cleared`.
    Transcript { set: String, cleared: String },
    /// A JSON file that has something at `pointer`.
    File {
        file: FilePattern,
        #[serde(default)]
        pointer: String,
    },
}

/// What is kept of one agent process, so that nothing is read twice.
#[derive(Debug, Default)]
pub struct Progress {
    log: Runs,
    /// Every session that the process has had. One that it left may still have a timer.
    seen: BTreeSet<SessionId>,
    transcript: Transcript,
}

/// What has been read of the current session's file.
#[derive(Debug, Default)]
struct Transcript {
    path: PathBuf,
    tail: Tail,
    has_turn: bool,
    /// How many timers are set, by their place in the profile.
    timers: BTreeMap<usize, usize>,
}

impl Progress {
    pub fn is_behind(&self) -> bool {
        self.log.is_behind() || self.transcript.tail.is_behind()
    }
}

impl Sessions {
    pub fn need_herdr(&self) -> bool {
        matches!(self.current, Current::Herdr | Current::HerdrAtTurns { .. } | Current::Log(_))
    }

    pub fn inspect(&self, context: &Context, home: &Path, progress: &mut Progress) -> Findings {
        let found = self.current.find(context, home, self.transcript.as_ref(), &mut progress.log);
        let (session, file) = match found {
            Ok(found) => found,
            Err(refusal) => {
                progress.transcript = Transcript::default();
                return Findings::of(Err(refusal), self.current.evidence());
            }
        };
        progress.seen.insert(session.clone());
        progress.seen.extend(progress.log.sessions().iter().cloned());
        let mut findings = Findings::of(Ok(session.clone()), self.current.evidence());
        if let Some(pattern) = &self.transcript {
            progress.seen.extend(pattern.sessions_of(context.open_files()));
            let file = file.or_else(|| pattern.find(home, Some(&session)).pop());
            match self.follow(file, &mut progress.transcript) {
                Ok(()) => findings.transcript = Some(progress.transcript.path.clone()),
                Err(refusal) => findings.session = Err(refusal),
            }
        }
        findings.volatile.extend(self.has_timer(home, progress).then_some(Volatile::WakeUp));
        findings
    }

    /// Reads what is new in a session's file, which must hold a turn.
    fn follow(&self, file: Option<PathBuf>, transcript: &mut Transcript) -> Result<(), Refusal> {
        if file.as_ref() != Some(&transcript.path) {
            *transcript = Transcript::default();
            transcript.path = file.ok_or(Refusal::NeverPrompted)?;
        }
        let Transcript { path, tail, has_turn, timers } = transcript;
        // With nothing more to find, a long transcript need not be read.
        if *has_turn && !self.timers.iter().any(|timer| matches!(timer, Timer::Transcript { .. })) {
            *tail = Tail::default();
            return Ok(());
        }
        let note = |row: &str| {
            *has_turn = *has_turn || row.contains(&self.turn);
            for (number, timer) in self.timers.iter().enumerate() {
                let Timer::Transcript { set, cleared } = timer else { continue };
                let count = timers.entry(number).or_default();
                *count += usize::from(row.contains(set));
                *count = count.saturating_sub(row.contains(cleared).into());
            }
        };
        let unreadable =
            |error| Refusal::NotResumable(format!("its transcript cannot be read: {error}"));
        tail.read_part(path, note).map_err(unreadable)?;
        if *has_turn { Ok(()) } else { Err(Refusal::NeverPrompted) }
    }

    fn has_timer(&self, home: &Path, progress: &Progress) -> bool {
        let is_saved = |timer: &Timer| {
            let Timer::File { file, pointer } = timer else { return false };
            let mut files = progress.seen.iter().flat_map(|session| file.find(home, Some(session)));
            // A file that cannot be read may hold one.
            files.any(|file| {
                read_json::<serde_json::Value>(&file).is_none_or(|it| it.pointer(pointer).is_some())
            })
        };
        progress.transcript.timers.values().any(|&set| set > 0) || self.timers.iter().any(is_saved)
    }
}
