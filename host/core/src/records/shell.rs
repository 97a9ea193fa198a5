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

/// Text that is typed on an erased line, to show where the prompt ends.
const PROBE: &str = "zqzq";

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
        // The old sleeper holds the pane that the record was detached from, and there can be only
        // one.
        super::tell_sleepers(pass.system, record, &ToSleeper::Dismiss);
        return Typing::NotYet;
    }
    let Some(shell) = shell_in_front(pass, panes, pane) else { return Typing::NotYet };
    let Ok(line) = pass.system.sleeper_line(record, Some(&shell)) else { return Typing::NotYet };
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
        (LineCheck::Erased(before), _) => match probe_line(before, &screen) {
            None => Some(Typing::Erased(before.clone())),
            Some(Line::Empty) => None,
            Some(Line::InUse { erased }) => {
                let backspaces = "\x7f".repeat(PROBE.len());
                pass.herdr.send(&pane.pane_id, &format!("{backspaces}{erased}"))?;
                Some(Typing::InUse)
            }
        },
        (LineCheck::None, _) => None,
        (LineCheck::Verify, ShellPrompt::Busy) => Some(Typing::NotYet),
        (LineCheck::Verify, ShellPrompt::Question) => Some(Typing::Question),
        (LineCheck::Verify, ShellPrompt::Continuation) => Some(Typing::InUse),
        (LineCheck::Verify, ShellPrompt::Line) => {
            pass.herdr.send(&pane.pane_id, &format!("{ERASE_LINE}{PROBE}"))?;
            Some(Typing::Erased(screen))
        }
    })
}

#[derive(Debug, PartialEq)]
enum Line {
    Empty,
    /// The person had typed there. `erased` is the part that has to be put back.
    InUse {
        erased: String,
    },
}

/// The text of the command line before the probe took its place. `None` until the probe shows.
fn probe_line(before: &str, after: &str) -> Option<Line> {
    // A probe from an earlier try is no text of the person's.
    let before = screen::text_only(before).replace(PROBE, "");
    let after = screen::text_only(after);
    let rows: Vec<_> = after.lines().collect();
    let row = rows.iter().rposition(|row| row.contains(PROBE))?;
    let (prompt, behind) = rows[row].rsplit_once(PROBE)?;
    // Text behind the cursor outlasts the erasing. A prompt on the right stands apart from it.
    let (remainder, right_prompt) = behind.split_once("   ").unwrap_or((behind, ""));
    let remainder = [remainder.trim_end()].into_iter().chain(rows[row + 1..].iter().copied());
    let remainder = remainder.collect::<String>();

    let mut old_rows = before.lines().skip(row);
    let first: String =
        old_rows.next().unwrap_or("").chars().skip(prompt.chars().count()).collect();
    let first = match first.rsplit_once("   ") {
        Some((typed, _)) if !right_prompt.trim().is_empty() => typed.trim_end(),
        _ => &first,
    };
    let old: String = [first].into_iter().chain(old_rows).collect();
    let erased = old.trim_end().strip_suffix(remainder.trim_end()).unwrap_or(old.trim_end());
    let is_empty = old.trim().is_empty() && remainder.trim().is_empty();
    Some(if is_empty { Line::Empty } else { Line::InUse { erased: erased.to_owned() } })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probed(before: &str, after: &str) -> Option<Line> {
        probe_line(before, &after.replace('|', PROBE))
    }

    #[test]
    fn typed_text_is_found_whatever_it_looks_like() {
        for (before, after, erased) in [
            ("app git:(main) echo hi", "app git:(main) |", "echo hi"),
            ("$ grep -c done$", "$ |", "grep -c done$"),
            ("old\n$ sort big.txt >", "old\n$ |", "sort big.txt >"),
            ("app ✗ ls -l      12:00", "app ✗ |         12:01", "ls -l"),
            ("$ a long line that wra\npped", "$ |", "a long line that wrapped"),
            ("$ rm -i old", "$ |old", "rm -i "),
        ] {
            assert_eq!(probed(before, after), Some(Line::InUse { erased: erased.into() }));
        }
    }

    #[test]
    fn a_prompt_is_no_typed_text() {
        for (before, after) in [
            ("$", "$ |"),
            ("12:00 app ✗", "12:01 app ✗ |"),
            ("app ✗            12:00", "app ✗ |         12:01"),
            ("$ claude", "$ claude\n$ |"),
        ] {
            assert_eq!(probed(before, after), Some(Line::Empty), "{before}");
        }
    }

    #[test]
    fn nothing_is_known_until_the_shell_has_answered() {
        assert_eq!(probed("$ ls", "$ ls"), None);
    }
}
