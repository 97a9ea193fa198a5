//! The terminal modes that a program has changed, and how to change them back.

use std::fmt::Write;

pub const CURSOR: u16 = 25;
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
    (1004, false),
    (2004, false),
    (2031, false),
    (7, true),
    (CURSOR, true),
    (1049, false),
];

#[derive(Debug, Clone)]
pub struct Modes {
    private: [(u16, bool); TRACKED.len()],
    /// Entries pushed on the kitty keyboard protocol's stack.
    pub keyboard_depth: u16,
    pub modify_other_keys: bool,
    pub cursor_shaped: bool,
}

impl Default for Modes {
    fn default() -> Self {
        Self { private: TRACKED, keyboard_depth: 0, modify_other_keys: false, cursor_shaped: false }
    }
}

impl Modes {
    pub fn is_on(&self, mode: u16) -> bool {
        self.private.contains(&(mode, true))
    }

    pub fn set(&mut self, mode: u16, on: bool) {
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
