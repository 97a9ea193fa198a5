//! What the relay must know of an agent's output while it holds the agent's input.

use hibernate_protocol::screen;
use vte::{Params, Parser, Perform};

const FOCUS_REPORTS: u16 = 1004;
const BRACKETED_PASTE: u16 = 2004;
/// How many of the last bytes are kept, to say why a resume failed.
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
    /// The codes of the background colour in force, and of the one that blanks were last drawn in.
    pen: Vec<u16>,
    background: Vec<u16>,
    takes_pastes: bool,
    takes_focus_reports: bool,
    is_mid_sequence: bool,
}

impl Output {
    /// For an agent that has drawn a composer which its profile knows.
    pub fn running() -> Self {
        let (has_drawn, takes_pastes, takes_focus_reports) = (true, true, true);
        let seen = Seen { has_drawn, takes_pastes, takes_focus_reports, ..Seen::default() };
        Self { seen, ..Self::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let Some((last, others)) = bytes.split_last() else { return };
        // The parser does not tell its state, so see whether the last byte completes something.
        self.parser.advance(&mut self.seen, others);
        self.seen.is_mid_sequence = true;
        self.parser.advance(&mut self.seen, &[*last]);
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// Whether the agent has put anything but blanks on the screen. Until then, it can be drawn over.
    pub fn has_drawn(&self) -> bool {
        self.seen.has_drawn
    }

    /// The codes that set the colour of the agent's blank screen.
    pub fn background(&self) -> &[u16] {
        &self.seen.background
    }

    pub fn takes_pastes(&self) -> bool {
        self.seen.takes_pastes
    }

    pub fn takes_focus_reports(&self) -> bool {
        self.seen.takes_focus_reports
    }

    /// Whether bytes of ours can follow without falling inside a sequence or a character.
    pub fn can_interject(&self) -> bool {
        !self.seen.is_mid_sequence
    }

    pub fn takes_overlay(&self) -> bool {
        !self.has_drawn() && self.can_interject()
    }

    pub fn last_words(&self) -> String {
        screen::last_words(&String::from_utf8_lossy(&self.tail))
    }
}

impl Perform for Seen {
    fn print(&mut self, letter: char) {
        self.has_drawn |= letter != ' ';
        self.background.clone_from(&self.pen);
        self.is_mid_sequence = false;
    }

    fn execute(&mut self, _: u8) {
        self.is_mid_sequence = false;
    }

    fn osc_dispatch(&mut self, _: &[&[u8]], ends_with_bell: bool) {
        self.is_mid_sequence = !ends_with_bell;
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, _: u8) {
        self.is_mid_sequence = false;
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        self.is_mid_sequence = false;
        if intermediates == b"?" && matches!(action, 'h' | 'l') {
            for mode in params {
                match mode {
                    [BRACKETED_PASTE] => self.takes_pastes = action == 'h',
                    [FOCUS_REPORTS] => self.takes_focus_reports = action == 'h',
                    _ => {}
                }
            }
        } else if action == 'm' && intermediates.is_empty() {
            self.restyle(params.iter().flatten().copied());
        }
    }
}

impl Seen {
    fn restyle(&mut self, mut codes: impl Iterator<Item = u16>) {
        while let Some(code) = codes.next() {
            let mut colour = vec![code];
            if matches!(code, 38 | 48 | 58) {
                let form = codes.next().unwrap_or(0);
                colour.extend([form].into_iter().chain(codes.by_ref().take(if form == 2 {
                    3
                } else {
                    1
                })));
            }
            match code {
                0 | 49 => self.pen.clear(),
                40..=48 | 100..=107 => self.pen = colour,
                _ => {}
            }
        }
    }
}
