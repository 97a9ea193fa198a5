//! The one line that a shell is ever given, and how to tell that the shell is waiting for one.

use std::os::fd::AsFd;

use hibernate_process::{Process, Table};
use hibernate_protocol::{RecordId, screen, text};
use rustix::termios::{self, LocalModes};

use crate::paths::Paths;

/// Empties the line in every mode of every shell. In vi's command mode `S` does so and starts
/// inserting. Elsewhere it is a letter, which Ctrl-U then erases with the rest.
pub const ERASE: &str = "S\x15";
const PROMPT_ENDS: [char; 8] = ['$', '#', '%', '>', '❯', '➜', 'λ', '»'];

/// The command that starts a record's sleeper, with no Enter.
pub fn sleeper_line(paths: &Paths, record: &RecordId) -> Result<String, String> {
    let binary = paths.binary();
    let program = binary.to_str().and_then(text::shell_word);
    let program = program.ok_or("the state folder's path cannot be typed into a shell")?;
    // The leading space keeps it out of the history, in shells that are set up for that.
    Ok(format!(" {program} {}", sleeper_arguments(paths, record).join(" ")))
}

pub fn sleeper_arguments(paths: &Paths, record: &RecordId) -> [String; 2] {
    ["sleeper".to_owned(), format!("{}/{record}", paths.session_name)]
}

/// What a shell that is in front of its terminal is doing.
#[derive(Debug, Clone, PartialEq)]
pub enum Prompt {
    /// It is still starting, or runs a command of its own.
    Busy,
    /// It waits for the person's answer, as to a question in a start-up file.
    Question,
    /// It waits for the rest of an unfinished command.
    Continuation,
    Empty,
    /// It reads a command. Whether this line ends with the prompt or with typed text is not known.
    Line(String),
}

impl Prompt {
    pub fn read(shell: &Process, terminal: impl AsFd, screen: &str) -> Self {
        let last_words = screen::last_words(screen);
        let line = last_words.lines().last().unwrap_or_default();
        match Self::of(line, is_editing(terminal) || lacks_editor(shell)) {
            Self::Line(_) if is_running_something(shell) => Self::Busy,
            prompt => prompt,
        }
    }

    /// `may_edit`: the terminal is set up as this shell has it while it reads a command.
    fn of(line: &str, may_edit: bool) -> Self {
        const CONTINUATIONS: [&str; 10] =
            ["", "quote", "dquote", "heredoc", "pipe", "cmdand", "for", "while", "if", "then"];
        let lower = line.to_lowercase();
        if line.is_empty() {
            Self::Busy
        } else if line.strip_suffix('>').is_some_and(|word| CONTINUATIONS.contains(&word)) {
            Self::Continuation
        } else if line.ends_with('?')
            || ["y/n", "yes/no", "[y]es"].iter().any(|hint| lower.contains(hint))
        {
            Self::Question
        } else if line.ends_with(PROMPT_ENDS) {
            Self::Empty
        } else if may_edit {
            Self::Line(line.to_owned())
        } else {
            // A builtin `read` leaves echo on, whatever it asks and however it asks it.
            Self::Question
        }
    }
}

/// Whether a line editor has the terminal: it takes single keys, and echoes them itself.
pub fn is_editing(terminal: impl AsFd) -> bool {
    let by_terminal = LocalModes::ICANON | LocalModes::ECHO;
    termios::tcgetattr(terminal).is_ok_and(|settings| !settings.local_modes.intersects(by_terminal))
}

/// It leaves line editing to the terminal, and does not repair one that an agent left raw.
pub fn lacks_editor(shell: &Process) -> bool {
    matches!(shell.name.trim_start_matches('-'), "dash" | "sh")
}

/// While its start-up files run, a shell's children share its group. One may want a passphrase.
fn is_running_something(shell: &Process) -> bool {
    let in_front = |child: &&Process| child.group == shell.group && child.name != shell.name;
    Table::read().map_or(true, |table| table.descendants(shell.id.pid).iter().any(in_front))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_never_taken_for_a_prompt() {
        for may_edit in [false, true] {
            for line in
                ["Would you like to update? [Y/n]", "Source it? ([y]es/[N]o/[a]lways)", "Go on?"]
            {
                assert_eq!(Prompt::of(line, may_edit), Prompt::Question, "{line}");
            }
        }
        assert_eq!(Prompt::of("Press a key to update", false), Prompt::Question);
    }

    #[test]
    fn a_prompt_of_any_shape_is_one() {
        assert_eq!(Prompt::of("~/project $", false), Prompt::Empty);
        assert_eq!(
            Prompt::of("project git:(main)", true),
            Prompt::Line("project git:(main)".into())
        );
        assert_eq!(Prompt::of("dquote>", true), Prompt::Continuation);
    }
}
