//! A screenful of cells.

use std::ops::Range;
use std::rc::Rc;

use ratatui::layout::{Position, Size};

use super::Pen;

#[derive(Debug, Clone, PartialEq)]
pub struct Cell {
    /// The first character of the cell's grapheme. `None` in the right half of a wide one.
    pub glyph: Option<char>,
    /// The rest of the grapheme.
    pub marks: Option<Rc<str>>,
    pub pen: Pen,
    /// The parameters and address of an OSC 8 hyperlink.
    pub link: Option<Rc<str>>,
}

impl Cell {
    pub fn blank(pen: Pen) -> Self {
        Self { glyph: Some(' '), marks: None, pen, link: None }
    }

    pub fn chars(&self) -> impl Iterator<Item = char> {
        self.glyph.into_iter().chain(self.marks.as_deref().unwrap_or_default().chars())
    }
}

#[derive(Debug, Clone)]
pub struct Grid {
    size: Size,
    rows: Vec<Vec<Cell>>,
}

impl Grid {
    pub fn new(size: Size) -> Self {
        let mut grid = Self { size, rows: Vec::new() };
        grid.resize(size);
        grid
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.rows.resize(size.height.into(), Vec::new());
        for row in &mut self.rows {
            row.resize(size.width.into(), Cell::blank(Pen::default()));
        }
    }

    pub fn row(&self, y: u16) -> &[Cell] {
        self.rows.get(usize::from(y)).map_or(&[], Vec::as_slice)
    }

    pub fn cell(&self, x: u16, y: u16) -> Option<&Cell> {
        self.row(y).get(usize::from(x))
    }

    pub fn glyph(&self, x: u16, y: u16) -> Option<char> {
        self.cell(x, y)?.glyph
    }

    pub fn pen(&self, x: u16, y: u16) -> Pen {
        self.cell(x, y).map(|cell| cell.pen).unwrap_or_default()
    }

    pub fn text(&self, columns: Range<u16>, y: u16) -> String {
        columns.filter_map(|x| self.cell(x, y)).flat_map(Cell::chars).collect()
    }

    /// Like a terminal, it blanks what is left of a wide character that `cell` partly covers.
    pub fn put(&mut self, at: Position, cell: Cell, wide: bool) {
        let Some(row) = self.rows.get_mut(usize::from(at.y)) else { return };
        let x = usize::from(at.x);
        let end = x + 1 + usize::from(wide);
        if end > row.len() {
            return;
        }
        if x > 0 && row[x].glyph.is_none() {
            row[x - 1] = Cell::blank(row[x - 1].pen);
        }
        if let Some(next) = row.get_mut(end).filter(|next| next.glyph.is_none()) {
            *next = Cell::blank(next.pen);
        }
        if wide {
            row[x + 1] = Cell { glyph: None, ..Cell::blank(cell.pen) };
        }
        row[x] = cell;
    }

    pub fn erase(&mut self, columns: Range<u16>, rows: Range<u16>, pen: Pen) {
        for y in rows.start..rows.end.min(self.size.height) {
            for x in columns.start..columns.end.min(self.size.width) {
                self.put(Position::new(x, y), Cell::blank(pen), false);
            }
        }
    }
}
