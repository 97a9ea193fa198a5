//! Types the sleeper's line into a shell that no handover has prepared, as after a restart.

use hibernate_process::Process;
use hibernate_protocol::{RecordId, screen};

use crate::facts::Foreground;
use crate::herdr::{self, Pane};
use crate::input::ERASE_LINE;
use crate::lifecycle::{LineCheck, Typing};
use crate::link::ToSleeper;
use crate::panes::Panes;
use crate::pass::Pass;
use crate::safety::{self, ShellPrompt};

pub fn start_sleeper(
    pass: &Pass,
    panes: &mut Panes,
    pane: &Pane,
    record: &RecordId,
    check: &LineCheck,
) -> Typing {
    // A sleeper puts its shell in front for a moment, to make herdr forget the session.
    let below = panes.get(pane).and_then(|tracked| pass.system.descendants(tracked.shell).ok());
    let is_sleeper = |process: &Process| process.name == crate::NAME && !process.stopped;
    if below.is_none_or(|below| below.iter().any(is_sleeper)) {
        return Typing::NotYet;
    }
    if !pass.system.sleepers_of(record).is_empty() {
        // It holds the pane that the record was detached from, and there can be only one.
        super::tell_sleepers(pass.system, record, &ToSleeper::Dismiss);
        return Typing::NotYet;
    }
    let (Ok(line), Some(shell)) =
        (pass.system.sleeper_line(record), shell_in_front(pass, panes, pane))
    else {
        return Typing::NotYet;
    };
    if let Some(objection) = objection(pass, pane, &shell, check).unwrap_or(Some(Typing::NotYet)) {
        return objection;
    }
    // The pane id is from the snapshot, and a restart since could have reused it.
    let is_same =
        pass.herdr.pane(&pane.pane_id).is_ok_and(|now| now.terminal_id == pane.terminal_id);
    if !is_same || shell_in_front(pass, panes, pane).is_none() {
        return Typing::NotYet;
    }
    match pass.herdr.send(&pane.pane_id, &format!("{ERASE_LINE}{line}\n")) {
        // With no clear answer, it may have been typed.
        Ok(()) | Err(herdr::Error::Garbled { .. }) => Typing::Done,
        Err(_) => Typing::NotYet,
    }
}

fn shell_in_front(pass: &Pass, panes: &mut Panes, pane: &Pane) -> Option<Process> {
    match &panes.read_foreground(pass, pane)?.foreground {
        Foreground::Shell(shell) => Some(shell.clone()),
        _ => None,
    }
}

/// `None` if the shell's line is empty. Whatever the person had typed is there again afterwards.
fn objection(
    pass: &Pass,
    pane: &Pane,
    shell: &Process,
    check: &LineCheck,
) -> herdr::Result<Option<Typing>> {
    let Some(shell) = pass.system.prepare_shell(shell) else { return Ok(Some(Typing::NotYet)) };
    let screen = pass.herdr.screen(pane)?;
    Ok(match (check, safety::may_type_at_shell(shell, &screen)) {
        (LineCheck::Erased(before), _) => match erased_text(before, &screen) {
            None => Some(Typing::NotYet),
            Some(typed) if typed.is_empty() => None,
            Some(typed) => {
                pass.herdr.send(&pane.pane_id, &typed)?;
                Some(Typing::InUse)
            }
        },
        (LineCheck::None, _) | (LineCheck::Verify, ShellPrompt::Empty) => None,
        (LineCheck::Verify, ShellPrompt::Busy) => Some(Typing::NotYet),
        (LineCheck::Verify, ShellPrompt::Question) => Some(Typing::Question),
        (LineCheck::Verify, ShellPrompt::Continuation) => Some(Typing::InUse),
        (LineCheck::Verify, ShellPrompt::Line) => {
            pass.herdr.send(&pane.pane_id, ERASE_LINE)?;
            Some(Typing::Erased(screen))
        }
    })
}

/// The text that went from the last line between two screens. `None` if that cannot be told.
fn erased_text(before: &str, after: &str) -> Option<String> {
    let (old, new) = (screen::last_line(before), screen::last_line(after));
    let count =
        |screen| screen::text_only(screen).lines().filter(|it| it.trim_end() == old).count();
    // A late prompt appears under the last command, which is then no text that someone typed.
    if new != old && count(after) >= count(before) {
        return None;
    }
    difference(&old, &new).map(str::to_owned)
}

/// The text that went from a line, between its prompt and any prompt on the right. `None` if the
/// line changed in another way.
fn difference<'a>(before: &'a str, after: &str) -> Option<&'a str> {
    let (left, right) = after.split_once("   ").unwrap_or((after, ""));
    let gone = before.strip_prefix(left)?;
    Some(gone.strip_suffix(right.trim_start()).unwrap_or(gone).trim())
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

    #[test]
    fn the_last_command_above_a_late_prompt_was_not_erased() {
        assert_eq!(erased_text("$ claude", "$ claude\n$ "), None);
        assert_eq!(erased_text("$ claude\n$ claude", "$ claude\n$ ").unwrap(), "claude");
        assert_eq!(erased_text("12:00\napp ✗ ls", "12:01\napp ✗").unwrap(), "ls");
        assert_eq!(erased_text("app ✗", "app ✗").unwrap(), "");
    }
}
