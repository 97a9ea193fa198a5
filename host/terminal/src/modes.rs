//! The terminal modes that a program has changed, and how to change them back.

use std::fmt::Write;

/// The sequences that ask a terminal to put brackets around pastes, and to stop.
pub const PASTE_ON: &str = "\x1b[?2004h";
pub const PASTE_OFF: &str = "\x1b[?2004l";
/// The sequences that ask it to tell keys such as Shift+Enter from their plain twins, and to stop.
pub const EXACT_KEYS_ON: &str = "\x1b[=1u";
pub const EXACT_KEYS_OFF: &str = "\x1b[=0u";

pub const FOCUS_REPORTS: u16 = 1004;
pub const BRACKETED_PASTE: u16 = 2004;
pub const CURSOR: u16 = 25;
pub const ALTERNATE_SCREEN: u16 = 1049;
pub const PIXEL_MOUSE: u16 = 1016;
/// Synchronised output: on while a frame is being written.
pub const FRAME: u16 = 2026;

/// The private modes that herdr uses, each with its state in a shell, in the order to undo them.
const TRACKED: [(u16, bool); 14] = [
    (FRAME, false),
    (1000, false),
    (1002, false),
    (1003, false),
    (1005, false),
    (1006, false),
    (1015, false),
    (PIXEL_MOUSE, false),
    (FOCUS_REPORTS, false),
    (BRACKETED_PASTE, false),
    (2031, false),
    (7, true),
    (CURSOR, true),
    (ALTERNATE_SCREEN, false),
];

#[derive(Debug, Clone)]
pub struct Modes {
    private: [(u16, bool); TRACKED.len()],
    /// Entries pushed on the kitty keyboard protocol's stack.
    keyboard_depth: u16,
    /// Flags of that protocol are set with no entry.
    has_keyboard_flags: bool,
    pub modify_other_keys: bool,
    cursor_shaped: bool,
}

impl Default for Modes {
    fn default() -> Self {
        Self {
            private: TRACKED,
            keyboard_depth: 0,
            has_keyboard_flags: false,
            modify_other_keys: false,
            cursor_shaped: false,
        }
    }
}

impl Modes {
    pub fn is_on(&self, mode: u16) -> bool {
        self.private.contains(&(mode, true))
    }

    pub fn has_kitty_keyboard(&self) -> bool {
        self.keyboard_depth > 0 || self.has_keyboard_flags
    }

    /// Takes in a control sequence, which may change no mode.
    pub fn apply(&mut self, params: &vte::Params, marker: &[u8], action: char) {
        let mut values = params.iter().filter_map(|param| param.first().copied());
        let mut next = || values.next().unwrap_or(0);
        match (marker, action) {
            (b"?", 'h' | 'l') => values.for_each(|mode| self.set(mode, action == 'h')),
            (b">", 'u') => self.keyboard_depth = self.keyboard_depth.saturating_add(1),
            (b"<", 'u') => self.keyboard_depth = self.keyboard_depth.saturating_sub(next().max(1)),
            (b"=", 'u') => self.has_keyboard_flags = next() != 0,
            (b">", 'm') if next() == 4 => self.modify_other_keys = next() != 0,
            (b" ", 'q') => self.cursor_shaped = next() != 0,
            _ => {}
        }
    }

    fn set(&mut self, mode: u16, on: bool) {
        if let Some(entry) = self.private.iter_mut().find(|entry| entry.0 == mode) {
            entry.1 = on;
        }
    }

    /// Empty after a program that cleaned up for itself.
    pub fn undo(&self) -> String {
        let mut undo = String::new();
        // Each screen has a keyboard stack of its own, so this comes before leaving the alternate.
        if self.keyboard_depth > 0 {
            let _ = write!(undo, "\x1b[<{}u", self.keyboard_depth);
        }
        if self.modify_other_keys {
            undo.push_str("\x1b[>4;0m");
        }
        if self.cursor_shaped {
            undo.push_str("\x1b[0 q");
        }
        for (mode, usual) in TRACKED {
            if self.is_on(mode) != usual {
                let _ = write!(undo, "\x1b[?{mode}{}", if usual { 'h' } else { 'l' });
            }
        }
        undo
    }
}

/// The sequence that sets the terminal's title. The title stays text.
pub fn set_title(title: &str) -> String {
    format!("\x1b]2;{}\x07", hibernate_protocol::text::plain(title))
}
