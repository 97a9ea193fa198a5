//! Proves which session an agent is in, from the files that its profile describes.

mod current;
mod last_turn;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hibernate_protocol::{Refusal, SessionId};

use self::log::Runs;
use crate::context::Context;
use crate::findings::Findings;
use crate::session_signs::{Sessions, Timer};
use crate::transcript::{Tail, read_json};
use crate::volatile::Volatile;

/// The progress through one agent's files, so that nothing is read twice.
#[derive(Debug, Default)]
pub struct Progress {
    log: Runs,
    /// Every session that the process has had. One that it left may still have a timer.
    seen: BTreeSet<SessionId>,
    transcript: Transcript,
}

/// The progress through the current session's file.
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
        findings.has_ended_work = progress.log.has_ended_work();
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
