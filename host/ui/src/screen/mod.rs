//! A model of a terminal's screen.
//!
//! The model follows only what a full-screen renderer such as herdr's writes: positioned text, with
//! no wrapping or scrolling. In return it keeps all that is needed to paint a cell again exactly,
//! which general emulators drop: whole graphemes, every attribute, and hyperlinks.

mod grid;

use std::rc::Rc;

pub use grid::{Cell, Grid};
use hibernate_terminal::modes::Modes;
pub use hibernate_terminal::{Ink, Pen, modes};
use ratatui::layout::{Position, Size};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const ESC: u8 = 0x1b;

pub struct Screen {
    parser: vte::Parser,
    state: State,
}

pub struct State {
    pub grid: Grid,
    pub modes: Modes,
    pub cursor: Position,
    pub pen: Pen,
    pub link: Option<Rc<str>>,
    /// The output so far does not end inside a sequence or a character.
    pub between_sequences: bool,
    /// The cell that the next character may be a part of.
    last_printed: Option<Position>,
    changed: bool,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        let state = State {
            grid: Grid::new(size),
            modes: Modes::default(),
            cursor: Position::ORIGIN,
            pen: Pen::default(),
            link: None,
            between_sequences: true,
            last_printed: None,
            changed: false,
        };
        Self { parser: vte::Parser::new(), state }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        // The parser does not tell its state, so see whether the last byte completes something.
        // Control characters do not count, as they leave the state as it is.
        if let Some(last) = bytes.iter().rposition(|&byte| byte >= b' ' || byte == ESC) {
            self.parser.advance(&mut self.state, &bytes[..last]);
            self.state.between_sequences = false;
            bytes = &bytes[last..];
        }
        self.parser.advance(&mut self.state, bytes);
    }

    pub fn resize(&mut self, size: Size) {
        self.state.grid.resize(size);
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn grid(&self) -> &Grid {
        &self.state.grid
    }

    /// Whether any cell was written since the last call.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.state.changed)
    }
}

impl State {
    fn put(&mut self, at: Position, glyph: char, marks: Option<Rc<str>>, width: usize) {
        let cell = Cell { glyph: Some(glyph), marks, pen: self.pen, link: self.link.clone() };
        self.grid.put(at, cell, width > 1);
        self.cursor.x = at.x.saturating_add(if width > 1 { 2 } else { 1 });
        self.last_printed = Some(at);
        self.changed = true;
    }

    /// Adds `c` to the cell just printed, if the two make one grapheme.
    fn join(&mut self, c: char) -> Option<()> {
        let at = self.last_printed?;
        let cell = self.grid.cell(at.x, at.y)?;
        let glyph = cell.glyph?;
        let text = cell.chars().chain([c]).collect::<String>();
        let joins = text.graphemes(true).nth(1).is_none();
        joins.then(|| self.put(at, glyph, Some(text[glyph.len_utf8()..].into()), text.width()))
    }

    fn erase(&mut self, extent: u16, whole_screen: bool) {
        let Size { width, height } = self.grid.size();
        let Position { x, y } = self.cursor;
        let (columns, rows) = match extent {
            0 => (x..width, y.saturating_add(1)..height),
            1 => (0..x.saturating_add(1), 0..y),
            2 => (0..width, 0..height),
            _ => return,
        };
        let pen = Pen { bg: self.pen.bg, ..Pen::default() };
        self.grid.erase(columns, y..y.saturating_add(1), pen);
        if whole_screen {
            self.grid.erase(0..width, rows, pen);
        }
        self.changed = true;
    }
}

impl vte::Perform for State {
    fn print(&mut self, c: char) {
        self.between_sequences = true;
        if (c.is_ascii() || self.join(c).is_none())
            && let Some(width @ 1..) = c.width()
        {
            self.put(self.cursor, c, None, width);
        }
    }

    fn execute(&mut self, byte: u8) {
        self.last_printed = None;
        match byte {
            b'\r' => self.cursor.x = 0,
            b'\n' => self.cursor.y = self.cursor.y.saturating_add(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, marker: &[u8], _ignore: bool, action: char) {
        self.between_sequences = true;
        self.last_printed = None;
        let mut values = params.iter().filter_map(|param| param.first().copied());
        let mut next = || values.next().unwrap_or(0);
        match (marker, action) {
            ([], 'm') => self.pen.apply(params),
            ([], 'H' | 'f') => {
                self.cursor.y = next().saturating_sub(1);
                self.cursor.x = next().saturating_sub(1);
            }
            ([], 'G') => self.cursor.x = next().saturating_sub(1),
            ([], 'C') => self.cursor.x = self.cursor.x.saturating_add(next().max(1)),
            ([], 'J' | 'K') => self.erase(next(), action == 'J'),
            _ => self.modes.apply(params, marker, action),
        }
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], bell_terminated: bool) {
        // The other terminator is an escape sequence, whose second byte is still to come.
        self.between_sequences = bell_terminated;
        if let [b"8", link @ ..] = params {
            let ends = matches!(link, [] | [_] | [_, b""]);
            self.link = (!ends).then(|| String::from_utf8_lossy(&link.join(&b';')).into());
        }
    }

    fn esc_dispatch(&mut self, _intermediates: &[u8], _ignore: bool, _byte: u8) {
        self.between_sequences = true;
    }
}
