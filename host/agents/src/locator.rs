//! Finds the process that has a session open, so that no session runs twice.

use std::ffi::OsString;
use std::path::Path;

use hibernate_process::ProcessId;
use hibernate_protocol::SessionId;
use serde::{Deserialize, Serialize};

use crate::claude_process;
use crate::program::program_length;
use crate::raw::Raw;

/// The sign by which a process is known to have a session open. It is part of a stored launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionLocator {
    /// By the files in Claude Code's folder, which follow `/clear` and `/resume`.
    Claude { home: Raw },
    /// By the id on an agent's command line.
    Arguments { programs: Vec<String>, paths: Vec<String> },
}

impl SessionLocator {
    /// The names that the agent runs under, if `argv` starts it with no wrapper.
    pub fn names_for(&self, argv: &[OsString]) -> &[String] {
        match self {
            Self::Arguments { programs, paths }
                if program_length(programs, paths, argv).is_some() =>
            {
                programs
            }
            _ => &[],
        }
    }

    pub fn find(&self, session: &SessionId) -> Option<ProcessId> {
        let (programs, paths) = match self {
            Self::Claude { home } => return claude_process::holder(Path::new(&home.0), session),
            Self::Arguments { programs, paths } => (programs, paths),
        };
        let is_id = |word: &OsString| {
            let head = word.to_str().and_then(|word| word.strip_suffix(session.as_str()));
            head.is_some_and(|head| head.is_empty() || head.ends_with('='))
        };
        let holds = |&pid: &u32| {
            let argv = hibernate_process::argv_of(pid).unwrap_or_default();
            argv.iter().any(is_id) && program_length(programs, paths, &argv).is_some()
        };
        let pids = hibernate_process::pids().ok()?.into_iter();
        pids.filter(|&pid| hibernate_process::is_ours(pid)).filter(holds).find_map(ProcessId::of)
    }
}
