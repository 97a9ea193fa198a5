//! The child process that shows and searches conversations for a sleeper or the daemon, so that
//! neither keeps the memory that this takes.

use std::process::{Command, Stdio};

use crate::paths::Paths;

pub const ROLE: &str = "conversation";

pub enum Job<'a> {
    /// Prints the conversation of the record with this id, for its pane's scrollback.
    Show(&'a str),
    /// Prints the matches for these words, as JSON.
    Search(&'a str),
}

pub fn command(paths: &Paths, job: Job) -> Command {
    let (verb, subject) = match job {
        Job::Show(id) => ("show", id),
        Job::Search(words) => ("search", words),
    };
    let mut command = Command::new(paths.binary());
    command.args([ROLE, verb, &paths.session_name, subject]).env_remove("HERDR_AGENT");
    command.stdin(Stdio::null()).stderr(Stdio::null());
    command
}
