//! Picks out of the terminal's input the few events that a menu cares about.

use hibernate_terminal::{Code, Key, PASTE_END, PASTE_START, Token};
use ratatui::layout::{Position, Size};

const ESC: u8 = 0x1b;
/// No key or mouse report is longer.
const LONGEST: usize = 64;

/// Escape in the kitty keyboard protocol. herdr always reads it, and need not wait for more.
pub const ESCAPE_KEY: &[u8] = b"\x1b[27u";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    Up,
    Down,
    Enter,
    Escape,
    FocusLost,
    Mouse(Mouse, Position),
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mouse {
    LeftPress,
    LeftRelease,
    RightPress,
    Move,
    WheelUp,
    WheelDown,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub cells: Size,
    /// Zero where the terminal does not say.
    pub pixels: Size,
}

impl Window {
    /// Without the pixels that are left over when each cell has a whole number of them.
    pub fn in_whole_cells(self) -> Self {
        let Self { cells, pixels } = self;
        let whole = |pixels: u16, cells: u16| pixels - pixels % cells.max(1);
        let pixels =
            Size::new(whole(pixels.width, cells.width), whole(pixels.height, cells.height));
        Self { cells, pixels }
    }
}

/// The unit of the numbers in a mouse report.
#[derive(Debug, Clone, Copy)]
pub enum Units {
    Cells,
    Pixels(Window),
}

impl Units {
    fn cell(self, x: u32, y: u32) -> Option<Position> {
        let mut x = x.checked_sub(1)?;
        let mut y = y.checked_sub(1)?;
        if let Self::Pixels(Window { cells, pixels }) = self {
            let scale = |pixel: u32, cells: u16, pixels: u16| {
                (pixel + 1).checked_mul(cells.into())?.checked_sub(1)?.checked_div(pixels.into())
            };
            x = scale(x, cells.width, pixels.width)?;
            y = scale(y, cells.height, pixels.height)?;
        }
        Some(Position::new(x.try_into().ok()?, y.try_into().ok()?))
    }

    /// The reports of a left click on `cell`.
    pub fn click(self, cell: Position) -> String {
        let mut x = u32::from(cell.x);
        let mut y = u32::from(cell.y);
        if let Self::Pixels(Window { cells, pixels }) = self {
            let middle = |cell: u32, cells: u16, pixels: u16| {
                ((f64::from(cell) + 0.5) * f64::from(pixels) / f64::from(cells.max(1))) as u32
            };
            x = middle(x, cells.width, pixels.width);
            y = middle(y, cells.height, pixels.height);
        }
        format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", x + 1, y + 1)
    }
}

#[derive(Default)]
pub struct Scanner {
    sequence: Vec<u8>,
    pasting: bool,
}

impl Scanner {
    pub fn is_between_events(&self) -> bool {
        self.sequence.is_empty()
    }

    /// Whether `byte` starts a new sequence, so that the unfinished one must be flushed first.
    pub fn is_cut_short_by(&self, byte: u8) -> bool {
        byte == ESC && !self.is_between_events()
    }

    /// Ends an unfinished sequence.
    pub fn flush(&mut self) -> Event {
        let lone_escape = self.sequence == [ESC] && !self.pasting;
        self.sequence.clear();
        if lone_escape { Event::Escape } else { Event::Other }
    }

    /// The event that `byte` completes. Whatever is pasted is `Other`.
    pub fn push(&mut self, byte: u8, units: Units) -> Option<Event> {
        self.sequence.push(byte);
        let event = match self.sequence[..] {
            [ESC] | [ESC, b'[' | b'O'] => return None,
            [ESC, b'[', .., 0x20..=0x3f] if self.sequence.len() < LONGEST => return None,
            _ => Token::first(&self.sequence).and_then(|(token, _)| event(&token, units)),
        };
        self.pasting = self.sequence == PASTE_START.as_bytes()
            || (self.pasting && self.sequence != PASTE_END.as_bytes());
        self.sequence.clear();
        Some(event.filter(|_| !self.pasting).unwrap_or(Event::Other))
    }
}

fn event(token: &Token, units: Units) -> Option<Event> {
    const LINE_FEED: Key = Key::control('j');
    match *token {
        Token::Key(Key { code: Code::Up, .. }) => Some(Event::Up),
        Token::Key(Key { code: Code::Down, .. }) => Some(Event::Down),
        Token::Key(Key { code: Code::Enter, .. } | LINE_FEED) => Some(Event::Enter),
        Token::Key(Key { code: Code::Escape, .. }) => Some(Event::Escape),
        Token::Focus(false) => Some(Event::FocusLost),
        Token::Mouse(report) => {
            let action = match (report.button, report.is_press) {
                (0, true) => Mouse::LeftPress,
                (0, false) => Mouse::LeftRelease,
                (2, true) => Mouse::RightPress,
                (35, _) => Mouse::Move,
                (64, true) => Mouse::WheelUp,
                (65, true) => Mouse::WheelDown,
                _ => Mouse::Other,
            };
            Some(Event::Mouse(action, units.cell(report.x, report.y)?))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_whole_cells_a_pixel_is_where_newer_herdrs_find_it() {
        let window = Window { cells: Size::new(127, 31), pixels: Size::new(1276, 638) };
        let fractions = Units::Pixels(window);
        let whole = Units::Pixels(window.in_whole_cells());
        assert_eq!([fractions, whole].map(|units| units.cell(221, 1).unwrap().x), [21, 22]);
        assert!(whole.click(Position::new(0, 20)).starts_with("\x1b[<0;6;411M"));
    }
}
