//! Picks out of the terminal's input the few events that a menu cares about.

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

/// What the numbers in a mouse report count.
#[derive(Debug, Clone, Copy)]
pub enum Units {
    Cells,
    Pixels(Window),
}

impl Units {
    fn cell(self, x: u32, y: u32) -> Option<Position> {
        let (mut x, mut y) = (x.checked_sub(1)?, y.checked_sub(1)?);
        if let Self::Pixels(Window { cells, pixels }) = self {
            let scale = |pixel: u32, cells: u16, pixels: u16| {
                (pixel + 1).checked_mul(cells.into())?.checked_sub(1)?.checked_div(pixels.into())
            };
            (x, y) = (scale(x, cells.width, pixels.width)?, scale(y, cells.height, pixels.height)?);
        }
        Some(Position::new(x.try_into().ok()?, y.try_into().ok()?))
    }

    /// The reports of a left click on `cell`.
    pub fn click(self, cell: Position) -> String {
        let (mut x, mut y) = (u32::from(cell.x), u32::from(cell.y));
        if let Self::Pixels(Window { cells, pixels }) = self {
            let middle = |cell: u32, cells: u16, pixels: u16| {
                ((f64::from(cell) + 0.5) * f64::from(pixels) / f64::from(cells.max(1))) as u32
            };
            (x, y) = (middle(x, cells.width, pixels.width), middle(y, cells.height, pixels.height));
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
            [b'\r' | b'\n'] | [ESC, b'O', b'M'] => Event::Enter,
            [ESC, b'O', b'A'] => Event::Up,
            [ESC, b'O', b'B'] => Event::Down,
            [ESC, b'[', b'O'] => Event::FocusLost,
            [ESC, b'[', b'2', b'0', edge @ (b'0' | b'1'), b'~'] => {
                self.pasting = edge == b'0';
                Event::Other
            }
            [ESC, b'[', b'<', ref params @ .., last @ (b'M' | b'm')] => {
                mouse(params, last == b'M', units).unwrap_or(Event::Other)
            }
            [ESC, b'[', ref params @ .., last] => key(params, last).unwrap_or(Event::Other),
            _ => Event::Other,
        };
        self.sequence.clear();
        Some(if self.pasting { Event::Other } else { event })
    }
}

fn mouse(params: &[u8], pressed: bool, units: Units) -> Option<Event> {
    const MODIFIERS: u32 = 4 | 8 | 16;
    let mut numbers = str::from_utf8(params).ok()?.split(';').map(|n| n.parse::<u32>().ok());
    let (button, x, y) = (numbers.next()??, numbers.next()??, numbers.next()??);
    let action = match (button & !MODIFIERS, pressed) {
        (0, true) => Mouse::LeftPress,
        (0, false) => Mouse::LeftRelease,
        (2, true) => Mouse::RightPress,
        (35, _) => Mouse::Move,
        (64, true) => Mouse::WheelUp,
        (65, true) => Mouse::WheelDown,
        _ => Mouse::Other,
    };
    Some(Event::Mouse(action, units.cell(x, y)?))
}

/// A key press or repeat in the legacy, modifyOtherKeys or kitty encoding.
fn key(params: &[u8], last: u8) -> Option<Event> {
    let mut fields = str::from_utf8(params).ok()?.split(';');
    let mut code = fields.next()?.split(':').next()?;
    if fields.next().is_some_and(|modifiers| modifiers.ends_with(":3")) {
        return None;
    }
    if (code, last) == ("27", b'~') {
        code = fields.next()?;
    } else if last == b'~' {
        return None;
    }
    // The five-digit codes are the keypad's.
    match (code, last) {
        ("" | "1", b'A') | ("57419", b'u') => Some(Event::Up),
        ("" | "1", b'B') | ("57420", b'u') => Some(Event::Down),
        ("13" | "57414", b'u' | b'~') => Some(Event::Enter),
        ("27", b'u' | b'~') => Some(Event::Escape),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_whole_cells_a_pixel_is_where_newer_herdrs_find_it() {
        let window = Window { cells: Size::new(127, 31), pixels: Size::new(1276, 638) };
        let (fractions, whole) = (Units::Pixels(window), Units::Pixels(window.in_whole_cells()));
        assert_eq!([fractions, whole].map(|units| units.cell(221, 1).unwrap().x), [21, 22]);
        assert!(whole.click(Position::new(0, 20)).starts_with("\x1b[<0;6;411M"));
    }
}
