//! Finds the thread that a Codex pane shows.
//!
//! herdr's word is no use: it is stale after `/new`, absent after a resume, and under the shared
//! daemon it gives every pane's thread to the first pane. Codex holds a lock file for each loaded
//! thread, and its status line shows the thread's name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hibernate_process::{Process, ProcessId};
use hibernate_protocol::SessionId;
use serde::Deserialize;

use crate::context::Context;
use crate::program::program_length;
use crate::transcript::{Tail, entries};
use crate::words::Words;

/// File times come from a coarser clock than start times do.
const SLACK: Duration = Duration::from_millis(20);

/// Threads, with the time at which a pane last opened each.
type Threads = BTreeMap<SessionId, SystemTime>;

#[derive(Debug, Default)]
pub struct Finder {
    /// How many threads were loaded at the last look, in this pane or another.
    pub loaded: usize,
    index: Tail,
    names: BTreeMap<SessionId, String>,
    /// Threads that were other panes'. They stay loaded for a while after those have gone.
    foreign: Threads,
}

/// The thread in the name of a lock or a rollout, which ends in `THREAD` or `THREAD_SEGMENT`.
fn id_in(file: &Path) -> Option<SessionId> {
    let stem = file.file_stem()?.to_str()?.split('_').next()?;
    let id = stem.get(stem.len().checked_sub(36)?..)?;
    id.chars().all(|c| c.is_ascii_hexdigit() || c == '-').then(|| id.into())
}

/// The threads that this very process has loaded, as it does with `--no-daemon`.
pub fn own_threads(agent: ProcessId, words: &Words) -> Vec<SessionId> {
    let is_thread = |file: &PathBuf| {
        file.parent().is_some_and(|folder| words.locks_folder.iter().any(|it| folder.ends_with(it)))
            || file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"rollout-"))
    };
    let files = agent.open_files().unwrap_or_default().into_values().filter(is_thread);
    let mut threads: Vec<_> = files.filter_map(|file| id_in(&file)).collect();
    threads.sort();
    threads.dedup();
    threads
}

/// The thread's files under `sessions/YEAR/MONTH/DAY`, oldest first. It has one from its first turn
/// on, and each revert to an earlier turn begins another.
pub fn segments(home: &Path, thread: &SessionId) -> Vec<PathBuf> {
    const DAY: i64 = 24 * 3_600_000;
    // An id starts with its time of birth, and a folder is that day's in some time zone.
    let start = thread.as_str().get(..13).unwrap_or_default().replace('-', "");
    let Ok(born) = i64::from_str_radix(&start, 16) else { return Vec::new() };
    let last = born.max(jiff::Timestamp::now().as_millisecond()) + 2 * DAY;
    let days = (born - DAY..last).step_by(DAY as usize).filter_map(|at| {
        let day = jiff::Timestamp::from_millisecond(at).ok()?;
        Some(home.join(day.strftime("sessions/%Y/%m/%d").to_string()))
    });
    let mut files: Vec<_> = days
        .flat_map(|day| entries(&day))
        .filter(|file| {
            file.extension() == Some("jsonl".as_ref()) && id_in(file).as_ref() == Some(thread)
        })
        .collect();
    files
        .sort_by_cached_key(|file| Some(file.file_name()?.to_str()?.split_once('_')?.1.to_owned()));
    files
}

/// The file to which the thread's turns go.
pub fn rollout(home: &Path, thread: &SessionId) -> Option<PathBuf> {
    segments(home, thread).pop()
}

impl Finder {
    /// The threads that the pane may be showing, the last opened first. One means certainty.
    pub fn candidates(
        &mut self,
        context: &Context,
        home: &Path,
        own: &[SessionId],
    ) -> Vec<SessionId> {
        let words = &context.profile.words;
        let locks = words.locks_folder.iter().flat_map(|folder| entries(&home.join(folder)));
        let loaded: Vec<_> = match own {
            [] => locks.filter_map(|lock| id_in(&lock)).collect(),
            own => own.to_vec(),
        };
        self.loaded = loaded.len();
        let footer = &context.reading.footer;
        let is_printed =
            |thread: &&SessionId| footer.iter().any(|line| line.contains(thread.as_str()));
        if let Some(thread) =
            loaded.iter().find(is_printed).or(own.first().filter(|_| own.len() == 1))
        {
            return vec![thread.clone()];
        }

        // A pane's Codex touches a file when it opens a thread. A subagent's thread has none.
        let opened = |thread: &SessionId| {
            let mut files =
                words.opened_folder.iter().map(|it| home.join(it).join(thread.as_str()));
            files.find_map(|file| file.metadata().ok()?.modified().ok())
        };
        let all: Threads =
            loaded.into_iter().filter_map(|id| opened(&id).map(|at| (id, at))).collect();
        let started = context.job.agent.id.start_time().unwrap_or(SystemTime::UNIX_EPOCH);
        // Until it has opened the thread that it was told to resume, all that are loaded are others'.
        let mut given = context.job.arguments.iter().filter_map(|word| id_in(word.as_ref()));
        let is_resuming = context.job.arguments.first().is_some_and(|word| word == "resume");
        if is_resuming && given.any(|id| opened(&id).is_some_and(|at| at + SLACK < started)) {
            return Vec::new();
        }
        let mut threads: Vec<_> = all.iter().filter(|(_, at)| **at + SLACK >= started).collect();

        self.read_names(home, &all);
        let is_named =
            |id: &SessionId| self.names.get(id).is_some_and(|name| shows_name(footer, name));
        let named = threads.iter().filter(|(id, _)| is_named(id)).count();
        threads.retain(|(id, _)| named == 0 || is_named(id));
        if named != 1 && own.is_empty() {
            self.note_other_panes(context, &all);
        }
        threads.retain(|(id, at)| self.foreign.get(id) != Some(at));
        threads.sort_by_key(|(_, at)| std::cmp::Reverse(**at));
        threads.into_iter().map(|(id, _)| id.clone()).collect()
    }

    /// Each Codex opens a thread as it starts. Where that cannot have been ours, it is theirs.
    fn note_other_panes(&mut self, context: &Context, threads: &Threads) {
        self.foreign.retain(|id, at| threads.get(id) == Some(at));
        let Context { table, profile, job, .. } = context;
        let first_thread = |process: &Process| {
            let argv = process.id.argv()?;
            program_length(&profile.programs, &profile.paths, &argv)?;
            let started = process.id.start_time()?;
            let since = threads.iter().filter(|(_, at)| **at + SLACK >= started);
            let resumed =
                threads.iter().find(|(id, _)| argv.iter().any(|word| word == id.as_str()));
            resumed.or(since.min_by_key(|(_, at)| **at))
        };
        let is_peer = |other: &&Process| {
            other.name == job.agent.name
                && other.group != job.agent.group
                && other.foreground_group.is_some()
                && other
                    .id
                    .environment()
                    .is_some_and(|theirs| profile.home(&theirs) == profile.home(&job.environment))
                && own_threads(other.id, &profile.words).is_empty()
        };
        let ours = first_thread(job.agent);
        let theirs = table
            .iter()
            .filter(is_peer)
            .filter_map(first_thread)
            .filter(|&first| Some(first) != ours);
        self.foreign.extend(theirs.map(|(id, at)| (id.clone(), *at)));
    }

    fn read_names(&mut self, home: &Path, threads: &Threads) {
        #[derive(Deserialize)]
        struct Row {
            id: SessionId,
            thread_name: String,
        }
        // Only the names of loaded threads are kept, so one that is new may need the old rows.
        if threads.keys().any(|id| !self.names.contains_key(id)) {
            self.index = Tail::default();
            self.names = threads.keys().map(|id| (id.clone(), String::new())).collect();
        }
        // With no index no thread has a name, which only leaves more of them to choose from.
        let _ = self.index.read(&home.join("session_index.jsonl"), |row| {
            if let Ok(Row { id, thread_name }) = serde_json::from_str(row)
                && let Some(name) = self.names.get_mut(&id)
            {
                *name = thread_name;
            }
        });
    }
}

/// The status line reads `MODEL · DIRECTORY · NAME`, and is cut at the pane's edge.
fn shows_name(footer: &[String], name: &str) -> bool {
    let Some(line) = footer.first().filter(|_| !name.is_empty()) else { return false };
    line.match_indices(" · ").any(|(at, dot)| {
        let shown = &line[at + dot.len()..];
        let is_cut =
            shown.strip_suffix('…').is_some_and(|head| !head.is_empty() && name.starts_with(head));
        is_cut
            || shown
                .strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(" · "))
    })
}
