//! Launcher scripts that end in their agent. Such a script has done all that it will, so the agent
//! comes back without it, as if the script had ended in `exec`.

use std::path::Path;

use hibernate_process::{Process, Table};
use regex_lite::Regex;

use crate::arguments::is_flag;
use crate::job::Job;
use crate::shell::is_shell;
use crate::{interrupt, transcript};

/// Whether the agent's only wrapper is such a script, with no other process of its own.
pub fn is_spent(table: &Table, job: &Job, programs: &[String]) -> bool {
    let [script] = job.wrappers[..] else { return false };
    let started = table.descendants(job.launcher.id.pid);
    let is_agents =
        |process| process == job.launcher.id || started.iter().any(|it| it.id == process);
    let is_alone = job.tree.iter().all(|&process| process == script.id || is_agents(process));
    is_shell(script) && is_alone && read(script).is_some_and(|text| ends_in_agent(&text, programs))
}

/// The text that the shell runs, unless that sets a trap or sources a file that does.
fn read(shell: &Process) -> Option<String> {
    let name = shell.id.argv()?.into_iter().skip(1).find(|word| !is_flag(word))?;
    let mut files = shell.id.open_files()?.into_values();
    let file = files.rfind(|file| file.file_name() == Path::new(&name).file_name())?;
    transcript::read_text(&file).ok().filter(|_| !interrupt::has_any_trap(file, shell))
}

/// Whether the last command is the agent alone, and no earlier one may be the agent that runs now.
fn ends_in_agent(script: &str, programs: &[String]) -> bool {
    let names: Vec<_> = programs.iter().map(|name| regex_lite::escape(name)).collect();
    let assignments = r#"(?:(?:\w+=(?:"[^"]*"|'[^']*'|\S)*|command|env|nice)\s+)*"#;
    let call = format!(r"{assignments}(?:\S*/)?(?:{})", names.join("|"));
    let quoted = r#""(?:[^"\\]|\\.)*"|'[^']*'"#;
    let patterns = [
        format!(r#"^{call}(?:\s(?:{quoted}|[^"';&|<>()`])*)?$"#),
        format!(r"(?:^|[;&|({{`]|\b(?:do|else|if|then|until|while)\s)\s*{call}(?:[^\w.=-]|$)"),
    ];
    let [Ok(whole_line), Ok(anywhere)] = patterns.map(|it| Regex::new(&it)) else { return false };
    let script = script.replace("\\\n", " ");
    let mut lines =
        script.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    lines.next_back().is_some_and(|last| whole_line.is_match(last))
        && !lines.any(|line| anywhere.is_match(line))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_script_with_nothing_left_to_do_is_spent() {
        for (script, is_spent) in [
            ("#!/bin/sh\nexport A=1\ncd ~/work\nclaude \"$@\"\n", true),
            (
                "command -v claude || exit\nA='b c' ~/bin/claude \\\n  --add-dir 'x;y'\n\n# done\n",
                true,
            ),
            ("claude\ngit push", false),
            ("claude && git push", false),
            ("claude | tee log", false),
            ("while true; do\n claude\ndone", false),
            ("claude --model haiku\nclaude --model opus", false),
            ("if test -e a; then claude; fi\nclaude", false),
            ("$AGENT", false),
            ("claude-helper", false),
        ] {
            assert_eq!(super::ends_in_agent(script, &["claude".into()]), is_spent, "{script}");
        }
    }
}
