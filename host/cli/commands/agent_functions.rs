//! The lines in a shell's start-up file that make each agent's name start it through `run`.

use anyhow::{Context, Result};
use hibernate_protocol::text::shell_word;

use super::{edits, registry};
use herdr_hibernate::config::Config;
use herdr_hibernate::paths::Paths;

/// A line for each agent on the `PATH`, for the person's shell.
pub fn lines(paths: &Paths) -> Result<Vec<String>> {
    let program = paths.binary();
    let program = program.to_str().and_then(shell_word).context("its path cannot be quoted")?;
    let agents = Config::agents_in_force(paths)?;
    let is_plain =
        |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let found = agents.programs().filter(is_plain).filter(|name| registry::on_path(name).is_some());
    Ok(found.filter_map(|name| line(&edits::own_shell(), name, &program)).collect())
}

/// A function of the person's own is left as it is. If the program has gone, the agent runs alone.
fn line(shell: &str, agent: &str, program: &str) -> Option<String> {
    match shell {
        // With the keyword, the name is not taken for a use of an alias.
        "bash" | "zsh" => Some(format!(
            "typeset -f {agent} >/dev/null || function {agent} {{ if [ -x {program} ]; then \
             {program} run -- {agent} \"$@\"; else command {agent} \"$@\"; fi; }}"
        )),
        // In fish an alias is a function, so its call of the agent is turned into one of ours.
        "fish" => Some(format!(
            "function _hibernate_{agent}; if test -x {program}; {program} run -- {agent} $argv; \
else; command {agent} $argv; end; end; \
functions -q {agent}; or function {agent}; command {agent} $argv; end; \
functions {agent} | string replace -r '^(\\s*|function [^;]*; )command {agent} ' \
'$1_hibernate_{agent} ' | source"
        )),
        _ => None,
    }
}
