//! Splits a terminal's input into keys, pastes and reports, and keeps the bytes of each.

use std::time::Duration;

use hibernate_protocol::{Moment, text};

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// The silence after which a sequence that never ended is taken as it stands.
const SEQUENCE_TIMEOUT: Duration = Duration::from_secs(2);

// The modifier bits of xterm and of the kitty keyboard protocol.
const SHIFT: u32 = 1;
const ALT: u32 = 2;
const CONTROL: u32 = 4;
const LOCKS: u32 = 64 | 128;

/// One piece of input, with the bytes that carried it.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub token: Token,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    Key(Key),
    Paste(String),
    Focus(bool),
    /// A mouse report, a key's release, or a modifier on its own.
    Gesture,
    /// The terminal's answer to a program's question.
    Reply,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Char(char),
    Enter,
    Backspace,
    Delete,
    Left,
    Right,
    Home,
    End,
    EraseWord,
    EraseToStart,
    Interrupt,
    Other,
}

#[derive(Debug, Default)]
pub struct Scanner {
    /// The start of a sequence or a character whose end has not arrived.
    pending: Vec<u8>,
    /// How much of a pending paste is known not to hold its end.
    searched: usize,
    fed_at: Moment,
}

impl Scanner {
    pub fn feed(&mut self, bytes: &[u8], now: Moment) -> Vec<Event> {
        let mut events = Vec::from_iter(self.expire(now));
        self.fed_at = now;
        self.pending.extend(bytes);
        let mut rest = self.pending.as_slice();
        while let Some((token, length)) = scan(rest, self.searched)
            && let Some((bytes, later)) = rest.split_at_checked(length)
        {
            events.push(Event { token, bytes: bytes.to_vec() });
            (rest, self.searched) = (later, 0);
        }
        self.searched = rest.len().saturating_sub(PASTE_END.len());
        if rest.len() < self.pending.len() {
            self.pending = rest.to_vec();
        }
        events
    }

    /// The same, for input in which the terminal may have turned each Enter into a line feed.
    pub fn feed_cooked(&mut self, bytes: &[u8], now: Moment) -> Vec<Event> {
        // herdr sends a prompt's Enter apart from its text, so lines that end in text are one prompt.
        let is_prompt = bytes.contains(&b'\n')
            && !bytes.iter().any(|byte| matches!(*byte, ESC | b'\r'))
            && bytes.last() != Some(&b'\n');
        if is_prompt && self.pending.is_empty() {
            return self.feed(&[PASTE_START, bytes, PASTE_END].concat(), now);
        }
        let enter = Event { token: Token::Key(Key::Enter), bytes: b"\r".into() };
        let restore = |event: Event| if event.bytes == b"\n" { enter.clone() } else { event };
        self.feed(bytes, now).into_iter().map(restore).collect()
    }

    /// The bytes that have been fed and are in no event yet.
    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    /// When `expire` will have something to give, if a sequence is unfinished.
    pub fn deadline(&self) -> Option<Moment> {
        (!self.pending.is_empty()).then(|| self.fed_at + SEQUENCE_TIMEOUT)
    }

    /// Gives up on an unfinished sequence that is overdue. A paste keeps its text.
    pub fn expire(&mut self, now: Moment) -> Option<Event> {
        self.deadline().filter(|&deadline| deadline <= now)?;
        let bytes = std::mem::take(self).pending;
        let token = bytes.strip_prefix(PASTE_START).map_or(Token::Key(Key::Other), paste);
        Some(Event { token, bytes })
    }
}

/// The first token and its length, or `None` if it has not all arrived.
fn scan(bytes: &[u8], searched: usize) -> Option<(Token, usize)> {
    if let Some(pasted) = bytes.strip_prefix(PASTE_START) {
        let skipped = searched.saturating_sub(PASTE_START.len());
        let end = skipped + find(pasted.get(skipped..)?, PASTE_END)?;
        return Some((paste(pasted.get(..end)?), PASTE_START.len() + end + PASTE_END.len()));
    }
    let key = |key, length| Some((Token::Key(key), length));
    match *bytes {
        [] => None,
        // A terminal writes a sequence whole, so these are Escape and chords with Alt.
        [ESC] | [ESC, ESC, ..] => key(Key::Other, 1),
        [ESC, b']' | b'P' | b'X' | b'^' | b'_' | b'O'] => key(Key::Other, 2),
        [ESC, b'[', ref rest @ ..] => {
            let last = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            let parameters = String::from_utf8_lossy(rest.get(..last)?);
            Some((control_sequence(&parameters, *rest.get(last)?), last + 3))
        }
        [ESC, b']' | b'P' | b'X' | b'^' | b'_', ref rest @ ..] => {
            let bell = rest.iter().position(|&byte| byte == BELL).map(|at| at + 1);
            let terminator = find(rest, b"\x1b\\").map(|at| at + 2);
            Some((Token::Reply, 2 + bell.into_iter().chain(terminator).min()?))
        }
        [ESC, b'O', letter, ..] => key(cursor_key(letter), 3),
        [ESC, byte, ..] if byte.is_ascii() => key(modified(byte.into(), ALT), 2),
        [ESC, ..] => key(Key::Other, 1),
        [byte, ..] if byte.is_ascii() => key(modified(byte.into(), 0), 1),
        _ => character(bytes).map(|(letter, length)| (Token::Key(Key::Char(letter)), length)),
    }
}

fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted)
}

fn paste(bytes: &[u8]) -> Token {
    Token::Paste(text::plain_lines(&String::from_utf8_lossy(bytes)))
}

fn character(bytes: &[u8]) -> Option<(char, usize)> {
    let head = bytes.get(..4).unwrap_or(bytes);
    match (head.utf8_chunks().next()?.valid().chars().next(), str::from_utf8(head)) {
        (Some(letter), _) => Some((letter, letter.len_utf8())),
        (None, invalid) => Some((char::REPLACEMENT_CHARACTER, invalid.err()?.error_len()?)),
    }
}

fn control_sequence(parameters: &str, action: u8) -> Token {
    if parameters.starts_with('<') {
        return Token::Gesture;
    } else if parameters.starts_with(['?', '>', '=']) {
        return Token::Reply;
    }
    let number = |field: usize, part: usize| -> Option<u32> {
        parameters.split(';').nth(field)?.split(':').nth(part)?.parse().ok()
    };
    let modifiers = number(1, 0).unwrap_or(1).saturating_sub(1) & !LOCKS;
    let is_release = number(1, 1) == Some(3);
    Token::Key(match (action, number(0, 0)) {
        (b'I' | b'O', None) => return Token::Focus(action == b'I'),
        _ if is_release => return Token::Gesture,
        (b'u', Some(57358..=57360 | 57441..=57454)) => return Token::Gesture,
        (b'u', Some(code)) => {
            let shifted = number(0, 1).filter(|_| modifiers == SHIFT);
            modified(number(2, 0).or(shifted).unwrap_or(code), modifiers)
        }
        (b'~', Some(27)) => modified(number(2, 0).unwrap_or(0), modifiers),
        (b'~', Some(1 | 7)) => Key::Home,
        (b'~', Some(4 | 8)) => Key::End,
        (b'~', Some(3)) => Key::Delete,
        (b'A'..=b'F' | b'H' | b'P' | b'Q' | b'S' | b'Z' | b'~', _) => cursor_key(action),
        _ => return Token::Reply,
    })
}

fn cursor_key(letter: u8) -> Key {
    match letter {
        b'C' => Key::Right,
        b'D' => Key::Left,
        b'H' => Key::Home,
        b'F' => Key::End,
        _ => Key::Other,
    }
}

/// The key with this code point and these modifiers.
fn modified(code: u32, modifiers: u32) -> Key {
    const KEYPAD_ENTER: u32 = 57414;
    const FUNCTION_KEYS: std::ops::RangeInclusive<u32> = 57344..=63743;
    match (code, modifiers) {
        (0x0d | KEYPAD_ENTER, 0) => Key::Enter,
        (0x0d, SHIFT | ALT) | (0x0a, 0) => Key::Char('\n'),
        (0x7f | 0x08, 0 | SHIFT) => Key::Backspace,
        (0x7f, ALT | CONTROL) | (0x17, 0) => Key::EraseWord,
        (0x01, 0) => Key::Home,
        (0x03, 0) => Key::Interrupt,
        (0x05, 0) => Key::End,
        (0x15, 0) => Key::EraseToStart,
        (0x61..=0x7a, CONTROL) => modified(code & 0x1f, 0),
        (0x61..=0x7a, SHIFT) => modified(code ^ 0x20, 0),
        (_, 0 | SHIFT) if !FUNCTION_KEYS.contains(&code) => {
            char::from_u32(code).filter(|letter| !letter.is_control()).map_or(Key::Other, Key::Char)
        }
        _ => Key::Other,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn tokens(bytes: &str) -> Vec<Token> {
        let events = Scanner::default().feed(bytes.as_bytes(), Moment(0));
        events.into_iter().map(|event| event.token).collect()
    }

    #[test]
    fn a_key_is_the_same_in_every_keyboard_protocol() {
        for (key, encodings) in [
            (Key::Enter, &["\r", "\x1b[13u", "\x1b[13;1:1u", "\x1b[13;129u"][..]),
            (Key::Char('\n'), &["\n", "\x1b\r", "\x1b[13;2u", "\x1b[27;2;13~"]),
            (Key::Char('A'), &["A", "\x1b[97;2u", "\x1b[97:65;2u", "\x1b[97;2;65u"]),
            (Key::EraseWord, &["\x17", "\x1b\x7f", "\x1b[119;5u", "\x1b[27;5;119~"]),
            (Key::Interrupt, &["\x03", "\x1b[99;5u"]),
            (Key::Left, &["\x1b[D", "\x1bOD", "\x1b[1;1:2D"]),
            (Key::Home, &["\x01", "\x1b[H", "\x1b[1~"]),
            (Key::Other, &["\x1b", "\x1b[27u", "\x1b]", "\x1bOP", "\t", "\x1a", "\x1b[A"]),
        ] {
            for encoding in encodings {
                assert_eq!(tokens(encoding), [Token::Key(key)], "{encoding:?}");
            }
        }
    }

    #[test]
    fn reports_and_replies_are_not_keys() {
        for reply in
            ["\x1b[?62c", "\x1b[3;1R", "\x1b]11;rgb:0/0/0\x1b\\", "\x1b]10;x\x07", "\x1b[?1u"]
        {
            assert_eq!(tokens(reply), [Token::Reply], "{reply:?}");
        }
        assert_eq!(tokens("\x1b[<0;3;4M\x1b[97;1:3u"), [Token::Gesture, Token::Gesture]);
        assert_eq!(tokens("\x1b[I\x1b[O"), [Token::Focus(true), Token::Focus(false)]);
    }

    #[test]
    fn a_paste_is_only_text() {
        let pasted = tokens("\x1b[200~a\r\nb\x03\x1b]0;c\x1b[201~");
        assert_eq!(pasted, [Token::Paste("a\nb]0;c".into())]);
    }

    #[test]
    fn a_paste_that_never_ends_keeps_its_text_and_frees_the_keyboard() {
        let mut scanner = Scanner::default();
        assert_eq!(scanner.feed(b"\x1b[200~cut sho", Moment(0)), []);
        let later = scanner.feed(b"\r", Moment(5000)).into_iter().map(|event| event.token);
        assert_eq!(Vec::from_iter(later), [Token::Paste("cut sho".into()), Token::Key(Key::Enter)]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_prompt_is_the_same_however_it_is_split(text in "[a-z日é \n]{0,20}", size in 2usize..9) {
            let mut scanner = Scanner::default();
            let bytes = format!("\x1b[200~{text}\x1b[201~é\r").into_bytes();
            let events = bytes.chunks(size).flat_map(|chunk| scanner.feed(chunk, Moment(0)));
            let expected = [Token::Paste(text), Token::Key(Key::Char('é')), Token::Key(Key::Enter)];
            prop_assert_eq!(Vec::from_iter(events.map(|event| event.token)), expected);
        }

        #[test]
        fn any_bytes_come_out_whole_and_in_order(chunks in prop::collection::vec(
            prop::collection::vec(prop::sample::select(b"\x1b[]O201~;:u<\\\x07a\r\xc3\xa9\xff".to_vec()), 0..12), 0..6,
        )) {
            let mut scanner = Scanner::default();
            let mut events: Vec<_> = chunks.iter().flat_map(|c| scanner.feed(c, Moment(0))).collect();
            events.extend(scanner.expire(Moment(u64::MAX)));
            let bytes: Vec<u8> = events.into_iter().flat_map(|event| event.bytes).collect();
            prop_assert_eq!(bytes, chunks.concat());
        }
    }
}
