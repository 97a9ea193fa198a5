//! The sleeper's terminal: cleaned of what the agent left on, and handed back clean.

use std::io::{self, Write};
use std::os::fd::AsFd;

use hibernate_protocol::text;
use rustix::stdio::stdin;
use rustix::termios::{
    self, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios,
};
use unicode_width::UnicodeWidthChar;

/// Turns off every mode that an agent may have died with.
const RESET: &str = concat!(
    "\x1b[?2026l",                                             // synchronised output
    "\x1b[=0u\x1b[?1049l\x1b[=0u\x1b[>4;0m", // keyboard protocols, on both screens
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1016l", // mouse
    "\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[?2048l", // reports of focus, paste, theme and size
    "\x1b[?1l\x1b>\x1b[r\x1b[?7h\x1b[?25h\x1b[0 q\x1b[0m", // keypad, margins, wrapping, cursor
);
/// The other screen, no cursor, no wrapping, focus reports and bracketed paste.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1004h\x1b[?2004h";
const CLEAR: &str = "\x1b[0m\x1b[H\x1b[2J";
const DIM: &str = "\x1b[22;2m";

/// Gives a terminal line editing, echo and signals back, and returns its settings.
pub fn cook(terminal: impl AsFd) -> io::Result<Termios> {
    let mut settings = termios::tcgetattr(&terminal)?;
    if !settings.local_modes.contains(LocalModes::ICANON) {
        settings.input_modes |= InputModes::ICRNL | InputModes::IXON;
        settings.output_modes |= OutputModes::OPOST | OutputModes::ONLCR;
        settings.local_modes |=
            LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        termios::tcsetattr(&terminal, OptionalActions::Now, &settings)?;
    }
    Ok(settings)
}

/// Raw mode. Dropping it restores the terminal.
pub struct Terminal {
    cooked: Termios,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        let cooked = cook(stdin())?;
        let mut raw = cooked.clone();
        raw.make_raw();
        raw.special_codes[SpecialCodeIndex::VMIN] = 1;
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        write(&[RESET, ENTER].concat())?;
        Ok(Self { cooked })
    }

    pub fn draw(&self, headline: &str, notes: &str, last_screen: &str) -> io::Result<()> {
        let size = termios::tcgetwinsize(stdin())?;
        write(&frame(headline, notes, last_screen, size.ws_col.into(), size.ws_row.into()))
    }
}

impl Drop for Terminal {
    /// Also clears the screen, lest an old composer on it be taken for the new agent's.
    fn drop(&mut self) {
        let _ = write(&[RESET, CLEAR].concat());
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.cooked);
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}

/// The headline, the notes under it, and as much of the end of the last screen as then fits.
fn frame(headline: &str, notes: &str, last_screen: &str, columns: usize, rows: usize) -> String {
    let (columns, rows) = (columns.max(10), rows.max(1));
    let mut lines = vec![format!("\x1b[7m{}", text::fit(&format!(" {headline} "), columns))];
    lines.extend(text::plain_lines(notes).lines().flat_map(|line| wrap(line, columns)));
    lines.truncate(rows);
    let last: Vec<_> = last_screen.trim_end().lines().collect();
    let shown = &last[last.len().saturating_sub(rows - lines.len())..];
    lines.extend(shown.iter().map(|line| dim(line)));
    format!("{CLEAR}{}\x1b[0m", lines.join("\x1b[0m\r\n"))
}

/// Any style in the line may undo the dimming, so it is set again after each.
fn dim(line: &str) -> String {
    let mut pieces = line.split('\x1b');
    let first = format!("{DIM}{}", pieces.next().unwrap_or_default());
    pieces.fold(first, |line, styled| line + "\x1b" + &styled.replacen('m', &format!("m{DIM}"), 1))
}

fn wrap(line: &str, columns: usize) -> Vec<String> {
    let (mut lines, mut current, mut used) = (Vec::new(), String::new(), 0);
    for c in text::plain(line).chars() {
        let width = c.width().unwrap_or(0);
        if used + width > columns {
            lines.push(std::mem::take(&mut current));
            used = 0;
        }
        current.push(c);
        used += width;
    }
    lines.push(current);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(notes: &str, last_screen: &str, rows: u16) -> vt100::Parser {
        let mut terminal = vt100::Parser::new(rows.try_into().unwrap(), 12.try_into().unwrap(), 0);
        terminal.process(frame("Hibernated today", notes, last_screen, 12, rows.into()).as_bytes());
        terminal
    }

    #[test]
    fn the_end_of_the_last_screen_shows_dimmed_under_the_headline() {
        let terminal = shown("", "one\ntwo\n\x1b[0m\x1b[1mthree\n\n", 3);
        assert_eq!(terminal.screen().contents(), " Hibernated…\ntwo\nthree");
        assert!(terminal.screen().cell(2, 0).unwrap().dim());
    }

    #[test]
    fn notes_wrap_and_come_before_the_last_screen() {
        let terminal = shown("a long \x1b[2Jnote", "old", 3);
        assert_eq!(terminal.screen().contents(), " Hibernated…\na long [2Jno\nte");
    }
}
