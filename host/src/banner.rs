//! The banner: one line of ours on a free row of a running agent's screen.

use hibernate_protocol::{screen, text};
use hibernate_terminal::Pen;

/// The start of every banner, by which it is found again after the screen has scrolled.
const MARK: &str = " ⏸ hibernate: ";
/// How many of the first rows are searched for a blank one.
const SEARCHED_ROWS: usize = 12;

/// The screen as it is under any banner, which must never be taken for the agent's text.
pub fn remove(screen: String) -> String {
    if !screen.contains(MARK) {
        return screen;
    }
    let rows = screen.split('\n').map(|row| if row.contains(MARK) { "" } else { row });
    rows.collect::<Vec<_>>().join("\n")
}

/// The output that puts `text` on `screen`, or with `None` takes the banner off. It leaves the
/// cursor and the style as they were, and is empty if there is nothing to change.
pub fn draw(screen: &str, text: Option<&str>, background: Pen, columns: usize) -> String {
    let screen = screen::text_only(screen);
    let rows: Vec<_> = screen.lines().map(str::trim_end).collect();
    let old = rows.iter().position(|row| row.contains(MARK));
    let line = text.map(|text| text::fit(&format!("{MARK}{text} "), columns.saturating_sub(1)));
    if old.map(|row| rows[row]) == line.as_deref().map(str::trim_end) {
        return String::new();
    }
    // The first row is the last resort, as the composer is at the other end.
    let is_free = |&row: &usize| rows.get(row).is_none_or(|text| text.is_empty());
    let row = old.or_else(|| (0..SEARCHED_ROWS).find(is_free)).unwrap_or(0) + 1;
    format!("\x1b7\x1b[{row}H{background}\x1b[2K\x1b[0;7m{}\x1b8", line.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_a_blank_row_stays_text_and_goes_without_a_trace() {
        let mut terminal = vt100::Parser::new(4.try_into().unwrap(), 40.try_into().unwrap(), 0);
        terminal.process(b"reply\r\n\r\n> draft");
        let mut show = |text| {
            let drawn = draw(&terminal.screen().contents(), text, Pen::default(), 40);
            terminal.process(drawn.as_bytes());
            (terminal.screen().contents(), drawn.is_empty())
        };
        let (shown, _) = show(Some("held\x1b[2J"));
        assert_eq!(shown, format!("reply\n{MARK}held[2J \n> draft"));
        assert_eq!(remove(shown), "reply\n\n> draft");
        assert!(show(Some("held\x1b[2J")).1, "it was drawn twice");
        assert_eq!(show(None).0, "reply\n\n> draft");
    }
}
