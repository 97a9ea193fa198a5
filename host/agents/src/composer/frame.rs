//! Finds a composer by the lines that are drawn around it.

use hibernate_terminal::Attributes;
use std::ops::Range;

use serde::Deserialize;
use unicode_width::UnicodeWidthStr;

use super::Layout;
use crate::screen::{self, Cell, Line};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Frame {
    /// Between two lines of `─`.
    Rules,
    /// Right of a bar of `┃` that ends in `╹▀`, above a status line.
    Bar,
    /// In a box with round corners.
    Box,
    /// Between a line of `▄` and one of `▀`.
    Bands,
    /// From its marker to the end of the screen, under a status line.
    Corner,
}

/// A composer, as found on a screen.
pub struct Found {
    /// The line of the frame's top, and the first one after the draft.
    pub top: usize,
    pub end: usize,
    /// The typed text of each line, with hints taken out.
    pub rows: Vec<String>,
    /// The columns that the first line has before it wraps.
    pub room: usize,
    /// In a mode or a style that pasting text would not bring back.
    pub is_special: bool,
    pub status: Option<String>,
}

/// The inside of a frame. Its marker stands in the first column.
struct Area {
    lines: Range<usize>,
    columns: Range<usize>,
}

impl Layout {
    /// The columns that the marker and its blank take.
    pub(super) fn indent(&self) -> usize {
        self.marker.width() + usize::from(!self.marker.is_empty())
    }
}

pub fn find(layout: &Layout, lines: &[Line]) -> Option<Found> {
    let area = match layout.frame {
        Frame::Bar => return beside_bar(lines),
        Frame::Rules => between_rules(lines),
        Frame::Box => in_box(lines),
        Frame::Bands => between_bands(lines),
        Frame::Corner => after_corner(lines, &layout.marker),
    };
    read(layout, lines, area?)
}

fn between_rules(lines: &[Line]) -> Option<Area> {
    let is_rule = |line: &Line| line.text.starts_with("──");
    // A session's name is written in the top rule, and may leave little of it.
    let is_named_rule = |line: &Line| {
        line.text.starts_with([' ', '─'])
            && !line.text.starts_with("  ")
            && line.text.trim_end().ends_with(" ─")
    };
    let bottom = lines.iter().rposition(is_rule)?;
    let top = lines[..bottom].iter().rposition(|line| is_rule(line) || is_named_rule(line))?;
    Some(Area { lines: top + 1..bottom, columns: 0..lines[bottom].width })
}

fn in_box(lines: &[Line]) -> Option<Area> {
    let bottom = lines.iter().rposition(|line| line.text.trim_start().starts_with('╰'))?;
    let left = lines[bottom].column_of('╰')?;
    let right = lines[bottom].column_of('╯')?;
    let top = lines[..bottom].iter().rposition(|line| line.at(left) != Some('│'))?;
    let area = Area { lines: top + 1..bottom, columns: left + 2..right };
    (lines[top].at(left) == Some('╭')).then_some(area)
}

fn between_bands(lines: &[Line]) -> Option<Area> {
    let bottom = lines.iter().rposition(|line| line.text.starts_with("▀▀"))?;
    let top = lines[..bottom].iter().rposition(|line| line.text.starts_with("▄▄"))?;
    Some(Area { lines: top + 1..bottom, columns: 1..lines[bottom].text.trim_end().width() })
}

fn after_corner(lines: &[Line], marker: &str) -> Option<Area> {
    let last = lines.iter().rposition(|line| !line.text.trim().is_empty())?;
    let first = lines[..=last].iter().rposition(|line| line.text.starts_with(marker))?;
    let status = &lines[first.checked_sub(1)?];
    let area = Area { lines: first..last + 1, columns: 0..status.width };
    // The box of a tool's output or of a dialog has the same corner.
    lines[first].column_of('╯').is_none().then_some(area)
}

fn read(layout: &Layout, lines: &[Line], area: Area) -> Option<Found> {
    let top = area.lines.start - 1;
    let Range { start: left, end: right } = area.columns;
    let (first, others) = lines[area.lines.clone()].split_first()?;
    let start = screen::text(&first.between(left, right));
    let mut markers = [&layout.marker].into_iter().chain(&layout.other_markers);
    let marker = markers.find(|marker| start.starts_with(*marker));
    // In the same frame, `!` takes a shell command. A draft can scroll its marker away.
    let is_special = start.starts_with('!') || lines[top].text.contains('↑');
    let is_indented = |line: &Line| {
        let mut edge = line.between(left, left + layout.indent().max(2)).into_iter();
        layout.flush || edge.all(|cell| cell.letter == ' ')
    };
    if !(is_special || marker.is_some()) || !others.iter().all(is_indented) {
        return None;
    }
    let indent = layout.indent();
    let first_indent =
        indent + marker.map_or(0, |it| it.width().saturating_sub(layout.marker.width()));
    let later_indent = if layout.flush { 0 } else { indent };
    let row = |line: &Line, indent| typed(&without_hint(line.between(left + indent, right)));
    let later = others.iter().map(|line| row(line, later_indent));
    let used = right.saturating_sub(left) * layout.percent.unwrap_or(100).min(100) / 100;
    Some(Found {
        top,
        end: area.lines.end,
        rows: [row(first, first_indent)].into_iter().chain(later).collect(),
        room: used.saturating_sub(indent).saturating_sub(layout.margin.unwrap_or(2)),
        is_special,
        status: None,
    })
}

/// A suggestion is dim or italic, but for its first letter if the cursor is drawn on that.
fn without_hint(mut cells: Vec<Cell>) -> Vec<Cell> {
    let is_faint = |cell: &Cell| cell.style.has(Attributes::DIM | Attributes::ITALIC);
    if let Some(hint) = cells.iter().position(|cell| is_faint(cell) && cell.letter != ' ') {
        let cursor = cells[..hint].iter().rposition(|cell| !is_faint(cell));
        cells.truncate(
            cursor.filter(|&at| cells[at].style.has(Attributes::REVERSED)).unwrap_or(hint),
        );
    }
    cells
}

/// Trailing blanks are padding, unless a drawn cursor stands after them.
fn typed(cells: &[Cell]) -> String {
    let is_drawn = |cell: &Cell| cell.letter != ' ' || cell.style.has(Attributes::REVERSED);
    let mut cells = &cells[..cells.iter().rposition(is_drawn).map_or(0, |last| last + 1)];
    if let Some((last, rest)) = cells.split_last() {
        cells = if last.letter == ' ' { rest } else { cells };
    }
    screen::text(cells)
}

fn beside_bar(lines: &[Line]) -> Option<Found> {
    let bottom = lines.iter().rposition(|line| line.text.trim_start().starts_with('╹'))?;
    let bar = lines[bottom].column_of('╹')?;
    let edge = lines[bottom].cells.iter().rfind(|cell| cell.letter == '▀');
    let left = bar + 3;
    let right = edge.map_or(lines[bottom].width, |cell| cell.column + 1);
    let height = lines[..bottom].iter().rev().take_while(|line| line.at(bar) == Some('┃')).count();
    let top = bottom - height;
    let [_, body @ .., _, status] = &lines[top..bottom] else { return None };

    let status = status.between(left, right);
    // In any theme, a hint has the colour of the dot in the status line.
    let muted = status.iter().find(|cell| cell.letter == '·').map(|cell| cell.style.fg);
    let mut body: Vec<_> = body.iter().map(|line| line.between(left, right)).collect();
    let letters = body.iter().flatten().filter(|cell| cell.letter != ' ');
    let mut colours: Vec<_> = letters.map(|cell| cell.style.fg).collect();
    colours.dedup();
    if colours == Vec::from_iter(muted) {
        body.clear();
    }
    Some(Found {
        top,
        end: bottom,
        rows: body.iter().map(|cells| typed(cells)).collect(),
        room: right.saturating_sub(left + 2),
        // A mention of a file has a colour of its own, and shell mode has no dot.
        is_special: colours.len() > 1 || muted.is_none(),
        status: Some(screen::text(&status).trim().to_owned()),
    })
}
