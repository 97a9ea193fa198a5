//! `[tool_shell]` in a profile: a shell tool that keeps its directory and variables from one call to
//! the next. A resume resets both and does not tell the model, whose next command would go astray.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hibernate_protocol::SessionId;
use jiff::Timestamp;
use regex_lite::Regex;
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use crate::context::Context;
use crate::findings::Findings;
use crate::volatile::Volatile;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolShell {
    /// An SQLite database below the agent's folder.
    file: String,
    /// Takes the session's id and a time in Unix seconds. Each row is a command since, oldest first.
    query: String,
}

impl ToolShell {
    pub fn inspect(&self, context: &Context, findings: &mut Findings) {
        let (Some(home), Ok(session)) = (context.home, &findings.session) else { return };
        let start = context.job.agent.id.directory().unwrap_or_default();
        match self.commands(home, session, context.started()) {
            Ok(commands) if is_as_it_started(&commands, &start) => {}
            Ok(_) => findings.volatile.push(Volatile::Shell),
            Err(_) => findings.unrecognised.push("the record of its commands"),
        }
    }

    fn commands(
        &self,
        home: &Path,
        session: &SessionId,
        since: Timestamp,
    ) -> rusqlite::Result<Vec<String>> {
        let database =
            Connection::open_with_flags(home.join(&self.file), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut query = database.prepare(&self.query)?;
        query.query_map((session.as_str(), since.as_second()), |row| row.get(0))?.collect()
    }
}

/// Whether `commands` set no variable, and leave the shell in `start`.
fn is_as_it_started(commands: &[String], start: &Path) -> bool {
    static BUILTIN: LazyLock<Regex> = LazyLock::new(|| {
        let place = r"(?m)(?:^|[;&|{]|\b(?:do|else|then) )\s*";
        let name = r"cd|pushd|popd|export|unset|source|\.|eval|(?:conda|mamba) activate|nvm use";
        Regex::new(&format!(r"{place}({name})(?:[ \t]+([^;&|\n]*)|$)"))
            .expect("the pattern is fixed")
    });
    let mut directory = start.to_owned();
    for call in commands.iter().flat_map(|command| BUILTIN.captures_iter(command)) {
        let argument = call.get(2).map(|it| it.as_str().trim().trim_matches(['"', '\'']));
        match (&call[1], argument) {
            ("cd", Some(path)) => directory.push(path),
            ("cd" | "pushd" | "popd", _) => directory = PathBuf::new(),
            _ => return false,
        }
    }
    directory == start
        || directory.is_absolute() && directory.canonicalize().is_ok_and(|it| it == start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_that_outlasts_its_command_counts() {
        let folder = tempfile::tempdir().unwrap();
        let start = folder.path().canonicalize().unwrap();
        std::fs::create_dir(start.join("sub")).unwrap();
        for (commands, is_same) in [
            (&["ls . && A=1 make", "git add ."][..], true),
            (&["cd START && make", "(cd sub && make)"], true),
            (&["cd sub; make", "cd .."], true),
            (&["cd $OLDPWD", "cd 'START'"], true),
            (&["cd sub && make"], false),
            (&["make\ncd"], false),
            (&["pushd sub"], false),
            (&["true; export A=1", "cd START"], false),
            (&["if true; then . venv/bin/activate; fi"], false),
        ] {
            let spell = |command: &&str| command.replace("START", &start.to_string_lossy());
            let commands: Vec<_> = commands.iter().map(spell).collect();
            assert_eq!(is_as_it_started(&commands, &start), is_same, "{commands:?}");
        }
    }
}
