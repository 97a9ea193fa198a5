//! Tells an agent's program from its interpreter and its arguments.

use std::ffi::OsString;

use crate::arguments::is_flag;
use crate::shell::base_name;

pub fn is_interpreter(name: &str) -> bool {
    ["node", "nodejs", "bun", "deno"].contains(&name) || name.to_lowercase().starts_with("python")
}

/// How many words at the start of `argv` name the agent, if it is one of `programs`.
pub fn program_length(programs: &[String], paths: &[String], argv: &[OsString]) -> Option<usize> {
    let is_agent = |word: &OsString| {
        let name = base_name(word);
        let stem = [".js", ".mjs", ".cjs", ".exe"].iter().find_map(|end| name.strip_suffix(end));
        programs.iter().any(|program| program == stem.unwrap_or(name))
            || paths.iter().any(|part| word.to_string_lossy().contains(part))
    };
    let first = argv.first()?;
    let script = argv.iter().enumerate().skip(1).find(|(_, word)| !is_flag(word));
    if is_interpreter(base_name(first)) {
        return script.filter(|(_, word)| is_agent(word)).map(|(at, _)| at + 1);
    }
    is_agent(first).then_some(1)
}
