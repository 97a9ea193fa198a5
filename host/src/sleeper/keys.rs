//! Makes sense of what arrives at a sleeper: focus reports, keys, typing and pastes.

use std::mem;
use std::time::Duration;

use hibernate_protocol::text;
use vte::{Params, Parser, Perform};

use crate::record::Input;

const PASTE_END: &[u8] = b"\x1b[201~";

/// Input, from its first key until the pause after its last.
#[derive(Default)]
pub struct Burst {
    parser: Parser,
    heard: Heard,
}

/// What arrived that is not input.
#[derive(Debug, Default, PartialEq)]
pub struct Signals {
    pub focus: Option<bool>,
    /// Ctrl-C.
    pub leave: bool,
}

#[derive(Default)]
struct Heard {
    input: Input,
    keys: usize,
    pasted: bool,
    /// The bytes of a paste that has not ended.
    paste: Option<Vec<u8>>,
    /// `ESC O` came, so the next character names a function key.
    function_key: bool,
    signals: Signals,
}

impl Burst {
    pub fn feed(&mut self, mut bytes: &[u8]) -> Signals {
        // Escape and Alt chords. The parser would wait for the rest of a sequence, maybe for ever.
        let chord = matches!(bytes, [0x1b] | [0x1b, b']' | b'P' | b'X' | b'^' | b'_']);
        if chord && self.heard.paste.is_none() {
            self.heard.keys += 1;
            bytes = if bytes.len() == 1 { bytes } else { &[] };
        }
        while !bytes.is_empty() {
            let used = match &mut self.heard.paste {
                None => self.parser.advance_until_terminated(&mut self.heard, bytes),
                Some(paste) => {
                    paste.push(bytes[0]);
                    if paste.ends_with(PASTE_END) {
                        paste.truncate(paste.len() - PASTE_END.len());
                        self.heard.end_paste();
                    }
                    1
                }
            };
            bytes = &bytes[used..];
        }
        mem::take(&mut self.heard.signals)
    }

    /// How long a pause ends this burst. `None` if nothing has been pressed.
    pub fn patience(&self) -> Option<Duration> {
        let Heard { input, keys, pasted, paste, .. } = &self.heard;
        let milliseconds = match (keys, input.unsent.trim()) {
            _ if paste.is_some() => 5000,
            (0, _) if !pasted => return None,
            (_, "") if input.is_empty() => 20,
            (_, "") => 100,
            // It may be the first letter of a sentence.
            (1, _) if !pasted => 500,
            // herdr sends a prompt's Enter 300 ms after its text.
            _ => 1000,
        };
        Some(Duration::from_millis(milliseconds))
    }

    /// What is to be delivered so far. A key that only woke the sleeper is not.
    pub fn input(&self) -> Input {
        let mut input = self.heard.input.clone();
        let bare_key = self.heard.keys == 1 && !self.heard.pasted;
        if bare_key || input.unsent.trim().is_empty() {
            input.unsent.clear();
        }
        input
    }

    /// The burst as a typed answer to a question, if it is one.
    pub fn answer(&self) -> Option<bool> {
        let typed: String = self.heard.input.texts().map(String::as_str).collect();
        match typed.trim().to_lowercase().as_str() {
            _ if self.heard.pasted => None,
            "y" | "yes" => Some(true),
            "n" | "no" => Some(false),
            _ => None,
        }
    }

    pub fn finish(mut self) -> Input {
        self.heard.end_paste();
        self.input()
    }
}

impl Heard {
    fn end_paste(&mut self) {
        if let Some(paste) = self.paste.take() {
            self.input.unsent += &text::plain_lines(&String::from_utf8_lossy(&paste));
        }
    }
}

impl Perform for Heard {
    fn print(&mut self, c: char) {
        if c == '\x7f' {
            self.execute(0x08);
        } else if !mem::take(&mut self.function_key) {
            self.keys += 1;
            self.input.unsent.push(c);
        }
    }

    fn execute(&mut self, byte: u8) {
        self.keys += 1;
        let unsent = &mut self.input.unsent;
        match byte {
            0x03 => self.signals.leave = true,
            0x08 | 0x7f => drop(unsent.pop()),
            0x15 => unsent.clear(),
            b'\r' | b'\n' if unsent.trim().is_empty() => unsent.clear(),
            b'\r' | b'\n' => self.input.prompts.push_back(mem::take(unsent)),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, byte: u8) {
        // `ESC \` only ends a terminal's reply.
        self.keys += usize::from(byte != b'\\');
        self.function_key = byte == b'O';
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        match (intermediates, params.iter().next(), action) {
            ([], _, 'I' | 'O') => self.signals.focus = Some(action == 'I'),
            ([], Some([200]), '~') => (self.paste, self.pasted) = (Some(Vec::new()), true),
            ([], _, 'A'..='F' | 'H' | 'P' | 'Q' | 'S' | 'Z' | 'u' | '~') => self.keys += 1,
            // Mouse reports, and replies to questions that the agent asked before it stopped.
            _ => {}
        }
    }

    fn terminated(&self) -> bool {
        self.paste.is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn burst(bytes: &str) -> Burst {
        let mut burst = Burst::default();
        burst.feed(bytes.as_bytes());
        burst
    }

    fn input(prompts: &[&str], unsent: &str) -> Input {
        Input {
            prompts: prompts.iter().map(|&prompt| prompt.into()).collect(),
            unsent: unsent.into(),
        }
    }

    #[test]
    fn any_bare_key_wakes_and_is_not_delivered() {
        for key in ["a", "é", " ", "\r", "\t", "\x1b", "\x1b[A", "\x1bOP", "\x1b]", "\x1a", "\x7f"]
        {
            assert!(burst(key).patience().is_some(), "{key:?}");
            assert_eq!(burst(key).finish(), Input::default(), "{key:?}");
        }
    }

    #[test]
    fn reports_and_replies_do_not_wake() {
        for noise in [
            "\x1b[I",
            "\x1b[O",
            "\x1b[<0;3;4M",
            "\x1b[?62c",
            "\x1b[3;1R",
            "\x1b]11;rgb:0/0/0\x1b\\",
        ] {
            assert_eq!(burst(noise).patience(), None, "{noise:?}");
        }
    }

    #[test]
    fn typing_is_kept_from_its_first_letter() {
        assert_eq!(burst("helo\x7flo\rmore").finish(), input(&["hello"], "more"));
    }

    #[test]
    fn a_paste_submits_nothing_and_cannot_leave() {
        let mut burst = Burst::default();
        assert_eq!(burst.feed(b"\x1b[200~a\r\nb\x03\x1b]0;c\x1b[201~"), Signals::default());
        assert_eq!(burst.finish(), input(&[], "a\nb]0;c"));
    }

    #[test]
    fn only_a_typed_yes_is_an_answer() {
        assert_eq!(burst("Y\r").answer(), Some(true));
        assert_eq!(burst("\x1b[200~yes\x1b[201~\r").answer(), None);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_prompt_is_the_same_however_it_is_split(text in "[a-z日é][a-z日é \n]{0,20}", size in 1usize..9) {
            let mut burst = Burst::default();
            for chunk in format!("\x1b[200~{text}\x1b[201~\r").as_bytes().chunks(size) {
                burst.feed(chunk);
            }
            prop_assert_eq!(burst.finish(), input(&[&text], ""));
        }
    }
}
