//! The sleeper's messages and their layout.
//!
//! The conversation and the last screen are printed once, and belong to herdr's scrollback from then
//! on. Only the footer below them is drawn again. The cursor rests on an empty row under that, where a
//! shell's prompt is recognised if the sleeper is killed.

use hibernate_core::input::{Input, PendingInput, Preview, Queue};
use hibernate_core::record::Record;
use hibernate_core::sleeper::Notice;
use hibernate_protocol::{screen, text, units};
use hibernate_terminal::Pen;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::tty::{WRAP_OFF, WRAP_ON};

/// The rows at the top of a starting agent's blank screen that are drawn over.
const OVERLAY_ROWS: usize = 4;
const DIM: &str = "\x1b[22;2m";
const INVERSE: &str = "\x1b[7m";
const NOT_INVERSE: &str = "\x1b[27m";
const NEXT_ROW: &str = "\x1b[0m\r\n";
const LINE_LABEL: &str = "You typed: ";

/// The text of a page.
pub struct Content {
    headline: String,
    notes: String,
    /// The line being typed, before and after the cursor.
    line: Option<(String, String)>,
}

/// Draws pages, and knows what the last one left on the screen.
#[derive(Default)]
pub struct Painter {
    /// The width of each row of the footer.
    footer: Vec<usize>,
}

impl Painter {
    pub fn footer(&mut self, content: &Content, columns: usize, rows: usize) -> String {
        self.replace_footer(&content.lay_out(columns, rows.saturating_sub(1)), columns)
    }

    /// Wrapping is left on, as herdr would otherwise cut the conversation when the pane narrows. So the
    /// old footer may have been wrapped too.
    fn replace_footer(&mut self, rows: &[String], columns: usize) -> String {
        let height: usize =
            self.footer.iter().map(|width| width.div_ceil(columns.max(1)).max(1)).sum();
        self.footer = rows.iter().map(|row| screen::text_only(row).width()).collect();
        let up = "\x1b[A".repeat(height);
        let rows = rows.join(NEXT_ROW);
        format!("\r{up}\x1b[0m\x1b[J{WRAP_OFF}{rows}{NEXT_ROW}{WRAP_ON}")
    }
}

impl Content {
    pub fn asleep(record: &Record, notice: &Notice, queue: &Queue, sign: Option<&str>) -> Self {
        let by_hand = record.by_hand();
        let (headline, remark) = match notice {
            Notice::None => {
                let losses = record.sleep.iter().flat_map(|sleep| &sleep.losses);
                (
                    hibernated(record),
                    losses.map(|what| format!("Will not come back: {what}\n")).collect(),
                )
            }
            Notice::Asking(doubt) => ("Resume anyway? (y/n)".into(), format!("{doubt}\n")),
            Notice::Declined(why) => (
                "Not resumed · press Enter to try again".into(),
                format!("Not resumed: {why}\n{by_hand}\n"),
            ),
            Notice::Failed(error) => {
                ("Resume failed · press Enter to try again".into(), format!("{error}\n{by_hand}\n"))
            }
        };
        Self::new(headline, &remark, queue, sign)
    }

    pub fn waking(record: &Record, queue: &Queue, sign: Option<&str>) -> Self {
        let headline = format!("Waking {} · what you type is held until it is ready", record.agent);
        Self::new(headline, "", queue, sign)
    }

    fn new(headline: String, remark: &str, queue: &Queue, sign: Option<&str>) -> Self {
        let mut input = queue.snapshot();
        let Preview { entered, before, after } = input.waiting.preview();
        let line = queue.has_line().then_some((before, after));
        if line.is_some() {
            let prompts = input.waiting.prompts.into_iter().chain(entered).collect();
            input.waiting = Input { prompts, ..Input::default() };
        }
        let sign = sign.map(|sign| format!("{sign}\n")).unwrap_or_default();
        Self { headline, notes: format!("{sign}{remark}{}", held_input(&input)), line }
    }

    /// The output that draws it over the top of a blank screen.
    pub fn overlay(&self, background: Pen, columns: usize, rows: usize) -> String {
        let overlay = self.lay_out(columns, rows.min(OVERLAY_ROWS)).join(NEXT_ROW);
        format!("{}\x1b7\x1b[0m\x1b[H{overlay}\x1b8", erase_overlay(background))
    }

    /// The rows of the headline, the notes and the line.
    fn lay_out(&self, columns: usize, rows: usize) -> Vec<String> {
        let columns = columns.max(10);
        let rows = rows.max(1);
        let mut typed = self
            .line
            .as_ref()
            .map(|(before, after)| render_line(before, after, columns))
            .unwrap_or_default();
        typed.drain(..typed.len().saturating_sub(rows - 1));

        let mut lines =
            vec![format!("{INVERSE}{}", text::fit(&format!(" {} ", self.headline), columns))];
        let notes = text::plain_lines(&self.notes);
        let notes = notes.lines().flat_map(|line| wrap(&text::plain(line), columns));
        lines.extend(notes.take(rows - 1 - typed.len()));
        lines.extend(typed);
        lines
    }
}

/// The saved screen, dimmed. Runs of blank rows are closed up, so that a small pane shows text.
pub fn last_screen(saved: &str) -> String {
    let saved = screen::styles_only(saved);
    let is_blank = |row: &&str| screen::text_only(row).chars().all(|c| " │┃".contains(c));
    let mut rows: Vec<_> = saved.lines().skip_while(is_blank).collect();
    rows.dedup_by(|row, above| is_blank(row) && is_blank(above));
    rows.pop_if(|row| is_blank(row));
    rows.into_iter()
        .map(|row| if is_blank(&row) { String::new() } else { dim(row) } + NEXT_ROW)
        .collect()
}

fn hibernated(record: &Record) -> String {
    let Some(sleep) = &record.sleep else { return "Hibernated".to_owned() };
    let is_this_week = Timestamp::now().duration_since(sleep.since).as_hours() < 6 * 24;
    let since = sleep.since.to_zoned_datetime(TimeZone::system());
    let since = since.strftime(if is_this_week { "%a %H:%M" } else { "%-d %b %H:%M" });
    let freed = (sleep.freed > 0).then(|| format!(" · {} freed", units::size(sleep.freed)));
    format!("Hibernated {since}{} · just type, or press Space", freed.unwrap_or_default())
}

/// Takes an overlay away, and leaves the agent's background, cursor and style as they were.
pub fn erase_overlay(background: Pen) -> String {
    let rows: String = (1..=OVERLAY_ROWS).map(|row| format!("\x1b[{row}H\x1b[2K")).collect();
    format!("\x1b7{background}{rows}\x1b8")
}

/// All input that has not reached the agent, a line for each piece.
pub fn held_input(input: &PendingInput) -> String {
    let kept = input.kept.iter().map(|text| format!("Kept, not to be sent: {text}\n"));
    kept.chain(input.held().into_iter().map(|text| format!("Kept for its return: {text}\n")))
        .collect()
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
    let mut lines = Vec::new();
    let mut current = String::new();
    let mut used = 0;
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

    fn shown(notes: &str, line: Option<(&str, &str)>, saved: &str) -> vt100::Screen {
        let line = line.map(|(before, after)| (before.to_owned(), after.to_owned()));
        let page = Content { headline: "Hibernated today".into(), notes: notes.into(), line };
        let mut terminal = vt100::Parser::new(3.try_into().unwrap(), 12.try_into().unwrap(), 0);
        terminal.process((last_screen(saved) + &page.lay_out(12, 3).join(NEXT_ROW)).as_bytes());
        terminal.screen().clone()
    }

    #[test]
    fn the_end_of_the_last_screen_shows_dimmed_above_the_headline() {
        let screen = shown("", None, "one\ntwo\n\x1b[0m\x1b[1mthree\n\n");
        assert_eq!(screen.contents(), "two\nthree\n Hibernated…");
        assert!(screen.cell(1, 0).unwrap().dim());
    }

    #[test]
    fn a_new_footer_starts_where_the_old_one_does_however_that_was_wrapped() {
        let mut painter = Painter::default();
        let mut rows_up = |columns| {
            let footer = [format!("{INVERSE}{}", "日".repeat(15)), String::new()];
            painter.replace_footer(&footer, columns).matches("\x1b[A").count()
        };
        assert_eq!([30, 30, 29, 10].map(&mut rows_up), [0, 2, 3, 4]);
    }

    #[test]
    fn blank_rows_are_closed_up() {
        let saved = "\n\nreply\n\n\x1b[41m   \x1b[0m\n\n> \n\n\n";
        assert_eq!(screen::text_only(&last_screen(saved)), "reply\n\n> \n");
    }

    #[test]
    fn notes_wrap_and_are_only_text() {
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
