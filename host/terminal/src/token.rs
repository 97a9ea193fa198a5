//! One unit of a terminal's input, and how to read it from bytes.

use hibernate_protocol::text;

use crate::key::{Code, Key, Modifiers};

pub(crate) const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
pub const PASTE_START: &str = "\x1b[200~";
pub const PASTE_END: &str = "\x1b[201~";

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    Key(Key),
    Paste(String),
    Focus(bool),
    Mouse(Mouse),
    /// A key's release, or a modifier on its own.
    Gesture,
    /// The terminal's answer to a program's question.
    Reply,
}

/// A mouse report. `x` and `y` count cells or pixels, from 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mouse {
    /// The button's number with the bit for motion, and without those for modifiers.
    pub button: u32,
    pub is_press: bool,
    pub x: u32,
    pub y: u32,
}

impl Token {
    /// The first token in `bytes` and its length, or `None` if it has not all arrived. The brackets
    /// of a paste are not known here.
    pub fn first(bytes: &[u8]) -> Option<(Self, usize)> {
        let key = |key, length| Some((Self::Key(key), length));
        match *bytes {
            [] => None,
            // A terminal writes a sequence whole, so these are Escape and chords with Alt.
            [ESC] | [ESC, ESC, ..] => key(Key::plain(Code::Escape), 1),
            [ESC, byte @ (b']' | b'P' | b'X' | b'^' | b'_' | b'O')] => {
                key(Key::numbered(byte.into(), Modifiers::ALT), 2)
            }
            [ESC, b'[', ref rest @ ..] => {
                let last = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
                let parameters = String::from_utf8_lossy(rest.get(..last)?);
                Some((control_sequence(&parameters, *rest.get(last)?), last + 3))
            }
            [ESC, b']' | b'P' | b'X' | b'^' | b'_', ref rest @ ..] => {
                let bell = rest.iter().position(|&byte| byte == BELL).map(|at| at + 1);
                let terminator = find(rest, "\x1b\\").map(|at| at + 2);
                Some((Self::Reply, 2 + bell.into_iter().chain(terminator).min()?))
            }
            [ESC, b'O', b'M', ..] => key(Key::ENTER, 3),
            [ESC, b'O', letter, ..] => key(Key::plain(cursor_code(letter)), 3),
            [ESC, byte, ..] if byte.is_ascii() => {
                key(Key::numbered(byte.into(), Modifiers::ALT), 2)
            }
            [ESC, ..] => key(Key::plain(Code::Escape), 1),
            _ => {
                let (letter, length) = character(bytes)?;
                key(Key::numbered(letter.into(), Modifiers::empty()), length)
            }
        }
    }

    pub(crate) fn paste(bytes: &[u8]) -> Self {
        Self::Paste(text::plain_lines(&String::from_utf8_lossy(bytes)))
    }

    /// Whether it is a key or a paste, which an agent takes as input from a person.
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Key(_) | Self::Paste(_))
    }
}

pub(crate) fn find(bytes: &[u8], wanted: &str) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted.as_bytes())
}

fn character(bytes: &[u8]) -> Option<(char, usize)> {
    let head = bytes.get(..4).unwrap_or(bytes);
    match (head.utf8_chunks().next()?.valid().chars().next(), str::from_utf8(head)) {
        (Some(letter), _) => Some((letter, letter.len_utf8())),
        (None, invalid) => Some((char::REPLACEMENT_CHARACTER, invalid.err()?.error_len()?)),
    }
}

fn control_sequence(parameters: &str, action: u8) -> Token {
    if let Some(report) = parameters.strip_prefix('<') {
        return mouse(report, action == b'M').map_or(Token::Gesture, Token::Mouse);
    } else if parameters.starts_with(['?', '>', '=']) {
        return Token::Reply;
    }
    let number = |field: usize, part: usize| -> Option<u32> {
        parameters.split(';').nth(field)?.split(':').nth(part)?.parse().ok()
    };
    let modifiers = Modifiers::from_bits_truncate(number(1, 0).unwrap_or(1).saturating_sub(1));
    let is_release = number(1, 1) == Some(3);
    let code = match (action, number(0, 0)) {
        (b'I' | b'O', None) => return Token::Focus(action == b'I'),
        _ if is_release => return Token::Gesture,
        (b'u', Some(57358..=57360 | 57441..=57454)) => return Token::Gesture,
        (b'u', Some(code)) => {
            let shifted = number(0, 1).filter(|_| modifiers == Modifiers::SHIFT);
            return Token::Key(Key::numbered(number(2, 0).or(shifted).unwrap_or(code), modifiers));
        }
        (b'~', Some(27)) => return Token::Key(Key::numbered(number(2, 0).unwrap_or(0), modifiers)),
        (b'Z', _) => return Token::Key(Key { code: Code::Tab, modifiers: Modifiers::SHIFT }),
        (b'~', Some(1 | 7)) => Code::Home,
        (b'~', Some(4 | 8)) => Code::End,
        (b'~', Some(3)) => Code::Delete,
        (b'A'..=b'F' | b'H' | b'P' | b'Q' | b'S' | b'~', _) => cursor_code(action),
        _ => return Token::Reply,
    };
    Token::Key(Key { code, modifiers })
}

fn mouse(report: &str, is_press: bool) -> Option<Mouse> {
    const MODIFIERS: u32 = 4 | 8 | 16;
    let mut numbers = report.split(';').map(|number| number.parse::<u32>().ok());
    let button = numbers.next()??;
    let x = numbers.next()??;
    let y = numbers.next()??;
    Some(Mouse { button: button & !MODIFIERS, is_press, x, y })
}

fn cursor_code(letter: u8) -> Code {
    match letter {
        b'A' => Code::Up,
        b'B' => Code::Down,
        b'C' => Code::Right,
        b'D' => Code::Left,
        b'H' => Code::Home,
        b'F' => Code::End,
        _ => Code::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only(bytes: &str) -> Token {
        let (token, length) = Token::first(bytes.as_bytes()).unwrap();
        assert_eq!(length, bytes.len(), "{bytes:?}");
        token
    }

    #[test]
    fn a_key_is_the_same_in_every_keyboard_protocol_and_has_its_legacy_bytes() {
        for encodings in [
            &["\r", "\x1b[13u", "\x1b[13;1:1u", "\x1b[13;129u", "\x1bOM"][..],
            &["A", "\x1b[97;2u", "\x1b[97:65;2u", "\x1b[97;2;65u"],
            &["\x17", "\x1b[119;5u", "\x1b[27;5;119~"],
            &["\x1b\x7f", "\x1b[127;3u"],
            &["\x1bb", "\x1b[98;3u"],
            &["\x1b[Z", "\x1b[9;2u"],
            &["\n", "\x1b[106;5u"],
            &["\x1b", "\x1b[27u"],
        ] {
            for encoding in encodings {
                let Token::Key(key) = only(encoding) else { panic!("{encoding:?}") };
                assert_eq!(key.legacy().as_deref(), Some(encodings[0]), "{encoding:?}");
            }
        }
        for left in ["\x1b[D", "\x1bOD", "\x1b[1;1:2D"] {
            assert_eq!(only(left), Token::Key(Key::plain(Code::Left)));
        }
    }

    #[test]
    fn shift_and_enter_is_never_taken_for_enter() {
        let key = Key { code: Code::Enter, modifiers: Modifiers::SHIFT };
        assert_eq!([only("\x1b[13;2u"), only("\x1b[27;2;13~")], [Token::Key(key), Token::Key(key)]);
        assert_eq!(key.legacy(), None);
    }

    #[test]
    fn reports_and_replies_are_not_keys() {
        for reply in
            ["\x1b[?62c", "\x1b[3;1R", "\x1b]11;rgb:0/0/0\x1b\\", "\x1b]10;x\x07", "\x1b[?1u"]
        {
            assert_eq!(only(reply), Token::Reply, "{reply:?}");
        }
        let click = Mouse { button: 2, is_press: true, x: 3, y: 4 };
        assert_eq!(
            [only("\x1b[<18;3;4M"), only("\x1b[97;1:3u")],
            [Token::Mouse(click), Token::Gesture]
        );
        assert_eq!([only("\x1b[I"), only("\x1b[O")], [Token::Focus(true), Token::Focus(false)]);
    }
}
