//! Types the sleeper's line into a shell that no handover has prepared, as after a restart.

use hibernate_process::Process;
use hibernate_protocol::RecordId;

use super::Keeper;
use super::watch::Foreground;
use crate::herdr::{self, Herdr, Pane};
use crate::lifecycle::Typing;
use crate::link::ToSleeper;
use crate::shell::{self, ERASE, Prompt};
use crate::tty;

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
        let Some(terminal) = shell.id.terminal().and_then(|path| tty::open(&path).ok()) else {
            return Ok(Some(Typing::NotYet));
        };
        let screen = herdr.screen(&pane.pane_id)?;
        let prompt = Prompt::read(shell, terminal, &screen);
        if let Some(before) = self.erased.take() {
            let last_words = hibernate_protocol::screen::last_words(&screen);
            let after = last_words.lines().last().unwrap_or_default();
            let Some(typed) = difference(&before, after) else { return Ok(Some(Typing::NotYet)) };
            if typed.is_empty() {
                return Ok(None);
            }
            herdr.send(&pane.pane_id, typed)?;
            return Ok(Some(Typing::InUse));
        }
        Ok(match prompt {
            Prompt::Empty => None,
            Prompt::Busy => Some(Typing::NotYet),
            Prompt::Question => Some(Typing::Asking),
            Prompt::Continuation => Some(Typing::InUse),
            Prompt::Line(line) => {
                herdr.send(&pane.pane_id, ERASE)?;
                self.erased = Some(line);
                Some(Typing::NotYet)
            }
        })
    }
}

/// The text that went from a line, between its prompt and any prompt on the right. `None` if the
/// line changed in another way.
fn difference<'a>(before: &'a str, after: &str) -> Option<&'a str> {
    let (left, right) = after.split_once("   ").unwrap_or((after, ""));
    let gone = before.strip_prefix(left)?;
    Some(gone.strip_suffix(right.trim_start()).unwrap_or(gone).trim())
}

impl Keeper {
    pub(super) fn start_sleeper(&mut self, pane: &Pane, record: &RecordId, wary: bool) -> Typing {
        if self.links.has_sleeper(record) {
            // It holds the pane that the record was detached from, and there can be only one.
            self.links.tell(record, ToSleeper::Dismiss);
            return Typing::NotYet;
        }
        let (Ok(line), Some(watch)) =
            (shell::sleeper_line(&self.paths, record), self.panes.get_mut(&pane.terminal_id))
        else {
            return Typing::NotYet;
        };
        let Foreground::Shell(shell) = watch.foreground(&self.links) else { return Typing::NotYet };
        if shell::lacks_editor(&shell) {
            // If this fails the line may be garbled, and the record is detached, not lost.
            let _ = shell.id.terminal().map(|path| tty::open(&path).and_then(tty::set_canonical));
        }
        if wary {
            let objection = watch.line.objection(&self.herdr, pane, &shell);
            if let Some(objection) = objection.unwrap_or(Some(Typing::NotYet)) {
                return objection;
            }
        }
        // The pane id is from the last snapshot, and a restart since could have reused it.
        let same =
            self.herdr.pane(&pane.pane_id).is_ok_and(|now| now.terminal_id == pane.terminal_id);
        if !same || !matches!(watch.foreground(&self.links), Foreground::Shell(_)) {
            return Typing::NotYet;
        }
        match self.herdr.send(&pane.pane_id, &format!("{ERASE}{line}\n")) {
            // With no clear answer, it may have been typed.
            Ok(()) | Err(herdr::Error::Garbled { .. }) => Typing::Done,
            Err(_) => Typing::NotYet,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_went_from_a_line_is_found_between_its_prompts() {
        assert_eq!(difference("app git:(main) echo hi", "app git:(main)"), Some("echo hi"));
        assert_eq!(difference("app ✗ ls -l      12:00", "app ✗            12:00"), Some("ls -l"));
        assert_eq!(difference("app ✗", "app ✗"), Some(""));
        assert_eq!(difference("loading plugins", "app ✗"), None);
    }
}
