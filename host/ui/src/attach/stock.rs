//! Recognises herdr's own right-click menu on the screen.

use hibernate_terminal::Attributes;
use ratatui::layout::{Position, Rect};

use crate::screen::{Grid, Ink, Pen};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Tab,
    Pane,
    Workspace,
}

/// The styles of a menu in herdr's theme.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Theme {
    pub border: Pen,
    pub row: Pen,
    pub selected: Pen,
    /// Blank cells before a label: one in 0.8, none in 0.9.
    pub indent: u16,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StockMenu {
    pub kind: Kind,
    pub area: Rect,
    pub labels: Vec<String>,
    pub selected: Option<usize>,
    pub theme: Theme,
}

impl StockMenu {
    /// The menu that herdr opens for a right click at `click`. Its corner is on that very cell,
    /// unless it was moved just far enough to stay on the screen.
    pub fn find(grid: &Grid, click: Position) -> Option<Self> {
        let size = grid.size();
        let corners = (0..=click.y).rev().flat_map(|y| (0..=click.x).rev().map(move |x| (x, y)));
        corners
            .filter_map(|(x, y)| frame_at(grid, x, y))
            .filter(|area| area.x == click.x.min(size.width - area.width))
            .filter(|area| area.y == click.y.min(size.height - area.height))
            .find_map(|area| Self::read(grid, area))
    }

    fn read(grid: &Grid, area: Rect) -> Option<Self> {
        let rows = area.y + 1..area.bottom() - 1;
        let texts = rows.clone().map(|y| grid.text(area.x + 1..area.right() - 1, y));
        let labels: Vec<String> = texts.map(|text| text.trim().to_owned()).collect();
        let closes = labels.iter().any(|label| label.starts_with("Close"));
        let kind = match labels.first()?.as_str() {
            "New tab" if closes => Kind::Tab,
            "Rename pane" if closes => Kind::Pane,
            "Rename" if closes => Kind::Workspace,
            _ => return None,
        };

        // 0.8 lets the attributes of what lies beneath show through, so take only the colours.
        let colours = |x, y| Pen { fg: grid.pen(x, y).fg, bg: grid.pen(x, y).bg, ..Pen::default() };
        let border = colours(area.right() - 1, area.y);
        let pens: Vec<Pen> = rows.map(|y| colours(area.x + 2, y)).collect();
        let selected = pens.iter().position(|pen| pen.bg != border.bg);
        let inverse = match border.bg {
            Ink::Default => border.with(Attributes::REVERSED),
            panel => Pen { fg: panel, bg: border.fg, ..border },
        };
        let theme = Theme {
            border,
            row: *pens.iter().find(|pen| pen.bg == border.bg)?,
            selected: selected.map_or(inverse, |row| pens[row]).with(Attributes::BOLD),
            indent: u16::from(grid.glyph(area.x + 1, area.y + 1) == Some(' ')),
        };
        Some(Self { kind, area, labels, selected, theme })
    }

    /// A cell of the row with this index.
    pub fn cell_of(&self, row: usize) -> Position {
        Position::new(self.area.x + 1, self.area.y + 1 + row as u16)
    }
}

/// The box whose top left corner is here.
fn frame_at(grid: &Grid, left: u16, top: u16) -> Option<Rect> {
    let is = |x, y, glyph| grid.glyph(x, y) == Some(glyph);
    // herdr leaves out a cell of the left side where a wide character reaches into it.
    let side =
        |y, glyph| grid.cell(left, y).is_some_and(|cell| cell.glyph.is_none_or(|it| it == glyph));
    if !side(top, '┌') {
        return None;
    }
    let right = (left + 1..).find(|&x| !is(x, top, '─'))?;
    let bottom = (top + 1..).find(|&y| !(side(y, '│') && is(right, y, '│')))?;
    let closed = is(right, top, '┐')
        && side(bottom, '└')
        && is(right, bottom, '┘')
        && (left + 1..right).all(|x| is(x, bottom, '─'));
    closed.then(|| Rect::new(left, top, right - left + 1, bottom - top + 1))
}
