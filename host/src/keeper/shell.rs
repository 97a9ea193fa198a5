//! Types the one line that we ever give a shell: the one that starts a sleeper.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use hibernate_process::{Process, Table};
use hibernate_protocol::{RecordId, screen, text};
use rustix::fs::OFlags;

use super::Keeper;
use super::watch::Foreground;
use crate::herdr::{self, Herdr, Pane};
use crate::lifecycle::Typing;
use crate::link::ToSleeper;
use crate::sleeper;

/// Ctrl-U, which erases the line in every shell.
const ERASE: &str = "\x15";
/// Ctrl-Y, which brings it back.
const YANK: &str = "\x19";
const PROMPT_ENDS: [char; 8] = ['$', '#', '%', '>', '❯', '➜', 'λ', '»'];

/// It leaves line editing to the terminal, and does not repair one that an agent left raw.
fn lacks_editor(shell: &Process) -> bool {
    matches!(shell.name.trim_start_matches('-'), "dash" | "sh")
}

/// Finds out whether a shell's line is empty, which no API can say.
#[derive(Default)]
pub struct Line {
    /// The line as it read before we erased it, to see if that takes anything away.
    erased: Option<String>,
}

impl Line {
    /// `None` if the line is empty. Whatever the person had typed is there again afterwards.
    fn objection(
        &mut self,
        herdr: &Herdr,
        pane: &Pane,
        shell: &Process,
    ) -> herdr::Result<Option<Typing>> {
        let screen = screen::last_words(&herdr.screen(&pane.pane_id)?);
        let Some(line) = screen.lines().last() else { return Ok(Some(Typing::NotYet)) };
        let ink = |line: &str| line.chars().filter(|c| !c.is_whitespace()).count();
        Ok(match self.erased.take() {
            Some(before) if before == line => None,
            Some(before) if ink(&before) > ink(line) => {
                let typed = before.strip_prefix(line).filter(|_| lacks_editor(shell));
                herdr.send(&pane.pane_id, typed.map_or(YANK, str::trim_start))?;
                Some(Typing::InUse)
            }
            Some(_) => Some(Typing::NotYet),
            None if continues_a_command(line) => Some(Typing::InUse),
            None if line.ends_with(PROMPT_ENDS) => None,
            None if is_running_something(shell) => Some(Typing::NotYet),
            None => {
                herdr.send(&pane.pane_id, ERASE)?;
                self.erased = Some(line.to_owned());
                Some(Typing::NotYet)
            }
        })
    }
}

/// The prompt for the rest of an unfinished command, such as `>` or `dquote>`.
fn continues_a_command(line: &str) -> bool {
    let known = ["", "quote", "dquote", "heredoc", "pipe", "cmdand", "for", "while", "if", "then"];
    line.strip_suffix('>').is_some_and(|word| known.contains(&word))
}

/// While its start-up files run, a shell's children share its group. One may want a passphrase.
fn is_running_something(shell: &Process) -> bool {
    let in_front = |child: &&Process| child.group == shell.group && child.name != shell.name;
    Table::read().map_or(true, |table| table.descendants(shell.id.pid).iter().any(in_front))
}

impl Keeper {
    pub(super) fn sleeper_line(&self, record: &RecordId) -> Result<String, String> {
        let binary = self.paths.binary();
        let program = binary.to_str().and_then(text::shell_word);
        let program = program.ok_or("the state folder's path cannot be typed into a shell")?;
        // The leading space keeps it out of the history, in shells that are set up for that.
        Ok(format!(" {program} {}", sleeper::arguments(&self.paths, record).join(" ")))
    }

    pub(super) fn start_sleeper(&mut self, pane: &Pane, record: &RecordId, wary: bool) -> Typing {
        if self.links.sleeper(record).is_some() {
            // It holds the pane that the record was detached from, and there can be only one.
            self.links.tell(record, ToSleeper::Dismiss);
            return Typing::NotYet;
        }
        let (Ok(line), Some(watch)) =
            (self.sleeper_line(record), self.panes.get_mut(&pane.terminal_id))
        else {
            return Typing::NotYet;
        };
        let Foreground::Shell(shell) = watch.foreground() else { return Typing::NotYet };
        if wary {
            let objection = watch.line.objection(&self.herdr, pane, &shell);
            if let Some(objection) = objection.unwrap_or(Some(Typing::NotYet)) {
                return objection;
            }
        }
        if lacks_editor(&shell) {
            // If this fails the line may be garbled, and the record is detached, not lost.
            let _ = cook_terminal(&shell);
        }
        // The pane id is from the last snapshot, and a restart since could have reused it.
        let same =
            self.herdr.pane(&pane.pane_id).is_ok_and(|now| now.terminal_id == pane.terminal_id);
        if !same || !matches!(watch.foreground(), Foreground::Shell(_)) {
            return Typing::NotYet;
        }
        match self.herdr.send(&pane.pane_id, &format!("{ERASE}{line}\n")) {
            // With no clear answer, it may have been typed.
            Ok(()) | Err(herdr::Error::Garbled { .. }) => Typing::Done,
            Err(_) => Typing::NotYet,
        }
    }
}

fn cook_terminal(shell: &Process) -> Option<()> {
    let flags = OFlags::NOCTTY | OFlags::NONBLOCK;
    let mut options = File::options();
    options.read(true).custom_flags(flags.bits().cast_signed());
    sleeper::cook(options.open(shell.id.terminal()?).ok()?).ok().map(drop)
}
