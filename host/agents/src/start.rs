//! The command with which a relay starts a fresh agent, and whether that agent is one to relay.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use hibernate_process::{Environment, Process};
use hibernate_protocol::AgentKind;
use serde::{Deserialize, Serialize};

use crate::arguments::Obstacle;
use crate::capture;
use crate::profile;
use crate::program::program_length;
use crate::raw::Raw;
use crate::shell::{base_name, is_shell};
use crate::variables::{AGENT_VARIABLE, START_VARIABLE};

/// The arguments with which any agent prints something and exits.
const INFORMATIVE: [&str; 4] = ["--help", "--version", "-h", "help"];

/// An agent's command line, as it was given to `run`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Start {
    argv: Vec<Raw>,
    /// The caller's `HERDR_AGENT`, which the relay overwrites in its own environment.
    hint: Option<Raw>,
}

impl Start {
    pub fn new(argv: &[OsString], hint: Option<OsString>) -> Self {
        Self { argv: argv.iter().map(Raw::new).collect(), hint: hint.map(Raw) }
    }

    /// The start of the relay that has this environment.
    pub fn of(environment: &Environment) -> Option<Self> {
        serde_json::from_slice(environment.get(OsStr::new(START_VARIABLE))?.as_encoded_bytes()).ok()
    }

    pub fn argv(&self) -> Vec<OsString> {
        self.argv.iter().map(|word| word.0.clone()).collect()
    }

    /// `relays`, the environment of the relay, as the caller of `run` had it.
    pub fn environment(&self, mut relays: Environment) -> Environment {
        relays.retain(|name, _| name != START_VARIABLE && name != AGENT_VARIABLE);
        relays.extend(self.hint.iter().map(|hint| (AGENT_VARIABLE.into(), hint.0.clone())));
        relays
    }

    /// The command line without its secrets, for the process table.
    pub fn public_argv(&self) -> Vec<OsString> {
        capture::without_secrets(&self.argv())
    }

    /// The kind of agent, if this opens a conversation that could be resumed.
    pub fn conversing_kind(&self, profile_dir: &Path) -> Option<AgentKind> {
        let argv = self.argv();
        if argv.get(1).is_some_and(|word| INFORMATIVE.iter().any(|known| word == known)) {
            return None;
        }
        // Most agents run under their kind's name, which spares the reading of every profile.
        let likely = std::iter::once(base_name(argv.first()?).to_owned());
        let kinds = likely.chain(std::iter::once_with(|| profile::kinds(profile_dir)).flatten());
        let found = kinds.map(AgentKind::from).find_map(|kind| {
            let profile = profile::load_one(profile_dir, &kind)?;
            let length = program_length(&profile.programs, &profile.paths, &argv)?;
            Some((kind, profile.arguments.parse(&argv[length..])))
        });
        match found {
            Some((_, Err(Obstacle::Refused(_) | Obstacle::UnknownWord))) => None,
            Some((kind, _)) => Some(kind),
            None => self.hint.as_ref()?.0.to_str().map(AgentKind::from),
        }
    }
}

/// Whether a process is an agent of any kind that has a profile.
pub fn is_agent(process: &Process, profile_dir: &Path) -> bool {
    let Some(argv) = process.id.argv().filter(|_| !is_shell(process)) else { return false };
    let kinds = profile::kinds(profile_dir).into_iter();
    kinds
        .filter_map(|kind| profile::load_one(profile_dir, &kind.into()))
        .any(|profile| program_length(&profile.programs, &profile.paths, &argv).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(line: &str) -> Start {
        Start::new(&line.split(' ').map(OsString::from).collect::<Vec<_>>(), None)
    }

    #[test]
    fn only_a_conversation_is_relayed() {
        for (line, kind) in [
            ("claude", Some("claude")),
            ("/opt/claude --model haiku hello", Some("claude")),
            ("claude --brand-new value", Some("claude")),
            ("codex resume --last", Some("codex")),
            ("cursor-agent", Some("cursor")),
            ("claude -p hello", None),
            ("claude update", None),
            ("claude --version", None),
            ("codex login", None),
            ("opencode models", None),
            ("vim", None),
        ] {
            let found = start(line).conversing_kind(Path::new("/nonexistent"));
            assert_eq!(found, kind.map(AgentKind::from), "{line}");
        }
    }

    #[test]
    fn the_process_table_gets_no_secret() {
        let shown = start("pi --model m --api-key hunter2").public_argv();
        assert_eq!(shown, ["pi", "--model", "m", "--api-key", "SECRET"]);
    }
}
