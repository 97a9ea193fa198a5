//! The one line that a shell is ever given, and how to tell that the shell is waiting for one.

use std::os::fd::AsFd;

use hibernate_core::facts::ShellFacts;
use hibernate_process::{Process, Table};
use hibernate_protocol::{RecordId, text};
use rustix::termios::{self, LocalModes};

use crate::paths::Paths;

/// The command with which `shell` starts a record's sleeper, with no Enter.
pub fn sleeper_line(
    paths: &Paths,
    record: &RecordId,
    shell: Option<&Process>,
) -> Result<String, String> {
    let binary = paths.binary();
    let program = binary.to_str().and_then(text::shell_word);
    let program = program.ok_or("the state folder's path cannot be typed into a shell")?;
    // Up must bring back the person's own last command. The leading space is enough in few shells.
    let unrecall = match shell.and_then(hibernate_agents::shell_name) {
        Some("bash") => "history -p ''; ",
        Some("fish") => "builtin history delete -Ce -- (status current-commandline); ",
        Some("zsh") => r#"print -rs -- "${history[$((HISTCMD-1))]-}"; "#,
        _ => "",
    };
    Ok(format!(" {unrecall}{program} {}", sleeper_arguments(paths, record).join(" ")))
}

pub fn sleeper_arguments(paths: &Paths, record: &RecordId) -> [String; 2] {
    [crate::sleeper::ROLE.to_owned(), format!("{}/{record}", paths.session_name)]
}

pub fn facts(shell: &Process, terminal: impl AsFd) -> ShellFacts {
    let is_in_front = |child: &&Process| child.group == shell.group && child.name != shell.name;
    ShellFacts {
        may_be_editing: may_be_editing(shell, terminal),
        has_child_in_front: Table::read()
            .map_or(true, |table| table.descendants(shell.id.pid).iter().any(is_in_front)),
    }
}

/// Whether the terminal is as the shell has it while it reads a command.
pub fn may_be_editing(shell: &Process, terminal: impl AsFd) -> bool {
    is_editing(terminal) || lacks_editor(shell)
}

/// Whether a line editor has the terminal: it takes single keys, and echoes them itself.
pub fn is_editing(terminal: impl AsFd) -> bool {
    let by_terminal = LocalModes::ICANON | LocalModes::ECHO;
    termios::tcgetattr(terminal).is_ok_and(|settings| !settings.local_modes.intersects(by_terminal))
}

/// Whether the shell leaves line editing to the terminal, and so does not repair one that an agent
/// left raw.
pub fn lacks_editor(shell: &Process) -> bool {
    matches!(shell.name.trim_start_matches('-'), "dash" | "sh")
}
