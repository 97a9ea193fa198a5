//! Follows a program's output, so that a relay can put input and output of its own beside it.

use std::mem;

use hibernate_protocol::screen;
use vte::{Params, Parser, Perform};

use crate::key::Key;
use crate::modes::{ALTERNATE_SCREEN, BRACKETED_PASTE, Modes};
use crate::pen::Pen;

/// How many of the last bytes are kept, to say why a program failed.
const TAIL: usize = 4096;

#[derive(Default)]
pub struct Output {
    parser: Parser,
    seen: Seen,
    tail: Vec<u8>,
}

#[derive(Default)]
struct Seen {
    has_drawn: bool,
    pen: Pen,
    /// The pen that text or blanks were last drawn with.
    drawn_with: Pen,
    modes: Modes,
    has_claimed_keyboard: bool,
    title: Option<String>,
    has_spun: bool,
    is_mid_sequence: bool,
}

impl Output {
    pub fn feed(&mut self, bytes: &[u8]) {
        let Some((last, others)) = bytes.split_last() else { return };
        // The parser does not tell its state, so see whether the last byte completes something.
        self.parser.advance(&mut self.seen, others);
        self.seen.is_mid_sequence = true;
        self.parser.advance(&mut self.seen, &[*last]);
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// Whether the program has put anything but blanks on the screen.
    pub fn has_drawn(&self) -> bool {
        self.seen.has_drawn
    }

    /// The pen of the program's blank screen.
    pub fn background(&self) -> Pen {
        Pen { bg: self.seen.drawn_with.bg, ..Pen::default() }
    }

    pub fn modes(&self) -> &Modes {
        &self.seen.modes
    }

    pub fn takes_pastes(&self) -> bool {
        self.modes().is_on(BRACKETED_PASTE)
    }

    /// Whether it has asked about a keyboard protocol, chosen one, or moved to the other screen,
    /// which has its own.
    pub fn has_claimed_keyboard(&self) -> bool {
        self.seen.has_claimed_keyboard
    }

    pub fn title(&self) -> Option<&str> {
        self.seen.title.as_deref()
    }

    /// Whether its title has a spinner, or has had one since the last call.
    pub fn take_spinner(&mut self) -> bool {
        mem::take(&mut self.seen.has_spun) || self.title().is_some_and(has_spinner)
    }

    /// Whether other bytes can follow without falling inside a sequence or a character.
    pub fn can_interject(&self) -> bool {
        !self.seen.is_mid_sequence
    }

    /// A key that came as `bytes`, in a form that the program reads. `None` if there is none.
    pub fn encode(&self, key: Key, bytes: &str) -> Option<String> {
        let is_kitty = bytes.starts_with("\x1b[") && bytes.ends_with('u');
        if !is_kitty || self.modes().has_kitty_keyboard() {
            return Some(bytes.to_owned());
        }
        let (code, modifiers) = bytes.get(2..bytes.len() - 1)?.split_once(';').unwrap_or_default();
        let by_xterm = || format!("\x1b[27;{modifiers};{code}~");
        key.legacy().or_else(|| self.modes().modify_other_keys.then(by_xterm))
    }

    pub fn last_words(&self) -> String {
        screen::last_words(&String::from_utf8_lossy(&self.tail))
    }
}

fn has_spinner(title: &str) -> bool {
    title.contains(|letter| matches!(letter, '⠁'..='⣿' | '◐'..='◓' | '⏳'))
}

impl Perform for Seen {
    fn print(&mut self, letter: char) {
        self.has_drawn |= letter != ' ';
        self.drawn_with = self.pen;
        self.is_mid_sequence = false;
    }

    fn execute(&mut self, _: u8) {
        self.is_mid_sequence = false;
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], ends_with_bell: bool) {
        self.is_mid_sequence = !ends_with_bell;
        if let [b"0" | b"2", title @ ..] = params {
            let title = String::from_utf8_lossy(&title.join(&b';')).into_owned();
            self.has_spun |= has_spinner(&title);
            self.title = Some(title);
        }
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, _: u8) {
        self.is_mid_sequence = false;
    }

    fn csi_dispatch(&mut self, params: &Params, marker: &[u8], _: bool, action: char) {
        self.is_mid_sequence = false;
        match (marker, action) {
            ([], 'm') => self.pen.apply(params),
            _ => self.modes.apply(params, marker, action),
        }
        self.has_claimed_keyboard |= (action == 'u' && !marker.is_empty())
            || self.modes.modify_other_keys
            || self.modes.is_on(ALTERNATE_SCREEN);
    }
}
