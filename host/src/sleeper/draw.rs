//! What the sleeper says, and how that is laid out.

use hibernate_protocol::{text, units};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthChar;

use super::machine::Notice;
use crate::input::Queue;
use crate::record::{Mail, Record};
use crate::tty::CLEAR;

/// The rows at the top of a starting agent's blank screen that are drawn over.
const OVERLAY_ROWS: usize = 4;
const DIM: &str = "\x1b[22;2m";
const INVERSE: &str = "\x1b[7m";
const NOT_INVERSE: &str = "\x1b[27m";
const LINE_LABEL: &str = "You typed: ";

/// One screen of the sleeper's.
#[derive(Debug, Clone, PartialEq)]
pub struct Page {
    pub headline: Headline,
    pub notes: String,
    /// The line being typed, before and after the cursor.
    pub line: Option<(String, String)>,
    /// It lies over a starting agent's blank screen, in place of the last screen.
    pub is_overlay: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Headline {
    Hibernated { since: Timestamp, freed: u64 },
    Text(String),
}

impl Page {
    pub fn asleep(record: &Record, notice: &Notice, queue: &Queue) -> Self {
        let by_hand = record.by_hand();
        let (headline, remark) = match notice {
            Notice::Asking(doubt) => ("Resume anyway? (y/n)", format!("{doubt}\n")),
            Notice::Declined(why) => (
                "Not resumed · press Enter to try again",
                format!("Not resumed: {why}\n{by_hand}\n"),
            ),
            Notice::Failed(error) => {
                ("Resume failed · press Enter to try again", format!("{error}\n{by_hand}\n"))
            }
            Notice::None => ("Hibernated", String::new()),
        };
        let headline = match &record.rest {
            Some(rest) if *notice == Notice::None => {
                Headline::Hibernated { since: rest.since, freed: rest.freed }
            }
            _ => Headline::Text(headline.to_owned()),
        };
        Self {
            headline,
            notes: remark + &held_input(&queue.mail),
            line: line(queue),
            is_overlay: false,
        }
    }

    pub fn starting(record: &Record, queue: &Queue) -> Self {
        let headline = format!("Waking {} · what you type is held until it is ready", record.agent);
        let notes = held_input(&queue.mail);
        Self { headline: Headline::Text(headline), notes, line: line(queue), is_overlay: true }
    }

    /// The headline, the notes, the line, and as much of the end of the last screen as then fits.
    pub fn render(&self, last_screen: &str, columns: usize, rows: usize) -> String {
        let (columns, rows) = (
            columns.max(10),
            rows.clamp(1, if self.is_overlay { OVERLAY_ROWS } else { usize::MAX }),
        );
        let typed = self.line.as_ref().map(|(before, after)| render_line(before, after, columns));
        let mut typed = typed.unwrap_or_default();
        typed.drain(..typed.len().saturating_sub(rows - 1));

        let headline = text::fit(&format!(" {} ", self.headline.text()), columns);
        let mut lines = vec![format!("{INVERSE}{headline}")];
        let notes = text::plain_lines(&self.notes);
        let notes = notes.lines().flat_map(|line| wrap(&text::plain(line), columns));
        lines.extend(notes.take(rows - 1 - typed.len()));
        lines.extend(typed);
        let last: Vec<_> = last_screen.trim_end().lines().collect();
        let hidden = last.len().saturating_sub(rows - lines.len());
        lines.extend(last.into_iter().skip(hidden).map(dim));
        let page = lines.join("\x1b[0m\r\n");
        match self.is_overlay {
            true => format!("\x1b7\x1b[0m\x1b[H{page}\x1b8"),
            false => format!("{CLEAR}{page}\x1b[0m"),
        }
    }
}

impl Headline {
    fn text(&self) -> String {
        let (since, freed) = match self {
            Self::Text(text) => return text.clone(),
            Self::Hibernated { since, freed } => (*since, *freed),
        };
        let this_week = Timestamp::now().duration_since(since).as_hours() < 6 * 24;
        let since = since.to_zoned_datetime(TimeZone::system());
        let since = since.strftime(if this_week { "%a %H:%M" } else { "%-d %b %H:%M" });
        let freed = (freed > 0).then(|| format!(" · {} freed", units::size(freed)));
        format!("Hibernated {since}{} · just type, or press Space", freed.unwrap_or_default())
    }
}

/// Takes an overlay away, and leaves the agent's background, cursor and style as they were.
pub fn erase_overlay(background: &[u16]) -> String {
    let colour: String = background.iter().map(|code| format!(";{code}")).collect();
    let rows: String = (1..=OVERLAY_ROWS).map(|row| format!("\x1b[{row}H\x1b[2K")).collect();
    format!("\x1b7\x1b[0{colour}m{rows}\x1b8")
}

/// All input that has not reached the agent, a line for each piece.
pub fn held_input(mail: &Mail) -> String {
    let kept = mail.kept.iter().map(|text| format!("Kept, not to be sent: {text}\n"));
    kept.chain(mail.held().map(|text| format!("Kept for its return: {text}\n"))).collect()
}

fn line(queue: &Queue) -> Option<(String, String)> {
    let (before, after) = queue.line();
    queue.has_line().then(|| (before.to_owned(), after.to_owned()))
}

/// The cursor is drawn, since the real one belongs to the agent while it starts.
fn render_line(before: &str, after: &str, columns: usize) -> Vec<String> {
    const CURSOR: char = '\0';
    let one_line = |part: &str| text::plain(&part.replace('\n', "⏎"));
    let rows =
        wrap(&format!("{LINE_LABEL}{}{CURSOR}{} ", one_line(before), one_line(after)), columns - 1);
    let draw_cursor = |row: String| {
        let Some((left, right)) = row.split_once(CURSOR) else { return row };
        let mut right = right.chars();
        format!("{left}{INVERSE}{}{NOT_INVERSE}{}", right.next().unwrap_or(' '), right.as_str())
    };
    rows.into_iter().map(draw_cursor).collect()
}

/// Any style in the line may undo the dimming, so it is set again after each.
fn dim(line: &str) -> String {
    let mut pieces = line.split('\x1b');
    let first = format!("{DIM}{}", pieces.next().unwrap_or_default());
    pieces.fold(first, |line, styled| line + "\x1b" + &styled.replacen('m', &format!("m{DIM}"), 1))
}

fn wrap(line: &str, columns: usize) -> Vec<String> {
    let (mut lines, mut current, mut used) = (Vec::new(), String::new(), 0);
    for c in line.chars() {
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

    fn shown(notes: &str, line: Option<(&str, &str)>, last_screen: &str) -> vt100::Screen {
        let page = Page {
            headline: Headline::Text("Hibernated today".into()),
            notes: notes.into(),
            line: line.map(|(before, after)| (before.into(), after.into())),
            is_overlay: false,
        };
        let mut terminal = vt100::Parser::new(3.try_into().unwrap(), 12.try_into().unwrap(), 0);
        terminal.process(page.render(last_screen, 12, 3).as_bytes());
        terminal.screen().clone()
    }

    #[test]
    fn the_end_of_the_last_screen_shows_dimmed_under_the_headline() {
        let screen = shown("", None, "one\ntwo\n\x1b[0m\x1b[1mthree\n\n");
        assert_eq!(screen.contents(), " Hibernated…\ntwo\nthree");
        assert!(screen.cell(2, 0).unwrap().dim());
    }

    #[test]
    fn notes_wrap_and_come_before_the_last_screen() {
        let screen = shown("a long \x1b[2Jnote", None, "old");
        assert_eq!(screen.contents(), " Hibernated…\na long [2Jno\nte");
    }

    #[test]
    fn the_line_shows_its_cursor_and_outranks_the_notes() {
        let screen = shown("a note", Some(("a\n", "bc")), "old");
        assert_eq!(screen.contents().trim_end(), " Hibernated…\nYou typed: \na⏎bc");
        assert!(screen.cell(2, 2).unwrap().inverse() && !screen.cell(2, 3).unwrap().inverse());
    }
}
