//! Draws boxes over herdr's screen, and takes them away again.

use std::fmt::Write;
use std::rc::Rc;

use hibernate_protocol::text;
use ratatui::layout::{Position, Rect, Size};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::stock::Theme;
use crate::screen::{Grid, Pen, State, modes};

const NOTICE_WIDTH: u16 = 60;

/// A bordered box with one line of text in each row.
#[derive(Debug, Clone, PartialEq)]
pub struct Panel {
    pub area: Rect,
    pub border: Pen,
    pub lines: Vec<(Pen, String)>,
}

impl Panel {
    /// `sentences`, wrapped, as near to `at` as the screen allows.
    pub fn notice(sentences: &[String], at: Position, theme: Theme, screen: Size) -> Self {
        let room = NOTICE_WIDTH.min(screen.width).saturating_sub(4).into();
        let wrapped = sentences.iter().flat_map(|sentence| wrap(sentence, room));
        let mut lines: Vec<_> = wrapped.map(|line| (theme.row, format!(" {line}"))).collect();
        lines.truncate(screen.height.saturating_sub(3).into());
        lines.push((theme.border, " esc closes this".to_owned()));
        let widest = lines.iter().map(|(_, line)| line.width()).max().unwrap_or(0);
        let area = Rect::new(at.x, at.y, widest as u16 + 3, lines.len() as u16 + 2);
        Self { area: area.clamp(screen.into()), border: theme.border, lines }
    }

    fn draw(&self, out: &mut String) {
        let Self { area, border, .. } = *self;
        let inner = usize::from(area.width.saturating_sub(2));
        let rule = "─".repeat(inner);
        let _ = write!(out, "{}{border}┌{rule}┐", go(area.x, area.y));
        for (y, (pen, line)) in (area.y + 1..).zip(&self.lines) {
            let line = text::fit(line, inner);
            let left = go(area.x, y);
            let right = go(area.right().saturating_sub(1), y);
            // Terminals disagree on the width of some characters, so no cell's place depends on it.
            let _ = write!(out, "{left}│{pen}{:inner$}{}{line}", "", go(area.x + 1, y));
            let _ = write!(out, "{right}{border}│");
        }
        let _ = write!(out, "{}└{rule}┘", go(area.x, area.bottom().saturating_sub(1)));
    }
}

/// The output that replaces the panels `old` with `new`, and leaves the terminal's cursor, pen and
/// modes as herdr believes them to be.
pub fn repaint(herdr: &State, old: &[Panel], new: &[Panel]) -> String {
    let (begin, end) = match herdr.modes.is_on(modes::FRAME) {
        true => ("", ""),
        false => ("\x1b[?2026h", "\x1b[?2026l"),
    };
    let mut out = format!("{begin}\x1b[?25l{}", link(&None));
    for gone in old.iter().filter(|old| new.iter().all(|new| new.area != old.area)) {
        uncover(&herdr.grid, gone.area, &mut out);
    }
    for panel in new {
        panel.draw(&mut out);
    }
    let cursor = herdr.cursor;
    let _ = write!(out, "{}{}{}", herdr.pen, link(&herdr.link), go(cursor.x, cursor.y));
    if herdr.modes.is_on(modes::CURSOR) {
        out.push_str("\x1b[?25h");
    }
    out + end
}

fn uncover(grid: &Grid, area: Rect, out: &mut String) {
    let mut pen = None;
    let mut linked = &None;
    for y in area.y..area.bottom() {
        // The box may have cut a wide character on its left in half.
        for x in area.x.saturating_sub(1)..area.right() {
            let Some(cell) = grid.cell(x, y).filter(|cell| cell.glyph.is_some()) else { continue };
            out.push_str(&go(x, y));
            if pen.replace(cell.pen) != Some(cell.pen) {
                let _ = write!(out, "{}", cell.pen);
            }
            if *linked != cell.link {
                linked = &cell.link;
                out.push_str(&link(linked));
            }
            out.extend(cell.chars());
        }
    }
    out.push_str(&link(&None));
}

fn go(x: u16, y: u16) -> String {
    format!("\x1b[{};{}H", u32::from(y) + 1, u32::from(x) + 1)
}

fn link(target: &Option<Rc<str>>) -> String {
    format!("\x1b]8;{}\x1b\\", target.as_deref().unwrap_or(";"))
}

/// Breaks between words, and within a word that is longer than a line.
fn wrap(sentence: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for word in sentence.split_whitespace() {
        if !line.is_empty() && line.width() + 1 + word.width() > width {
            lines.push(std::mem::take(&mut line));
        } else if !line.is_empty() {
            line.push(' ');
        }
        for c in word.chars() {
            if line.width() + c.width().unwrap_or(0) > width {
                lines.push(std::mem::take(&mut line));
            }
            line.push(c);
        }
    }
    lines.push(line);
    lines
}
