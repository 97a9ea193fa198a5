//! Splits a terminal's input into keys, pastes and reports, and keeps the bytes of each.

use std::mem;
use std::time::Duration;

use hibernate_protocol::Moment;

use crate::key::{Code, Key};
use crate::token::{ESC, PASTE_END, PASTE_START, Token, find};

/// The silence after which a sequence that never ended is taken as it stands.
const SEQUENCE_TIMEOUT: Duration = Duration::from_secs(2);

/// One piece of input, with the bytes that carried it.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub token: Token,
    pub bytes: Vec<u8>,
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
            rest = later;
            self.searched = 0;
        }
        self.searched = rest.len().saturating_sub(PASTE_END.len());
        if rest.len() < self.pending.len() {
            self.pending = rest.to_vec();
        }
        events
    }

    /// As `feed`, for input in which the terminal may have turned each Enter into a line feed.
    pub fn feed_cooked(&mut self, bytes: &[u8], now: Moment) -> Vec<Event> {
        let is_paste = |event: &Event| matches!(event.token, Token::Paste(_));
        let scanned = self.feed(bytes, now);
        let mut events = Vec::new();
        // An exiting agent turns the brackets off, so one read can hold prompts with and without.
        for mut run in scanned.chunk_by(|a, b| is_paste(a) == is_paste(b)) {
            if let [first, rest @ ..] = run
                && first.bytes == b"\n"
                && !events.is_empty()
            {
                events.push(uncook(first));
                run = rest;
            }
            match as_prompt(run) {
                Some(prompt) => events.push(prompt),
                None => events.extend(run.iter().map(uncook)),
            }
        }
        events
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
        let bytes = mem::take(self).pending;
        let pasted = bytes.strip_prefix(PASTE_START.as_bytes());
        Some(Event {
            token: pasted.map_or(Token::Key(Key::plain(Code::Other)), Token::paste),
            bytes,
        })
    }
}

fn uncook(event: &Event) -> Event {
    match &event.bytes[..] {
        b"\n" => Event { token: Token::Key(Key::ENTER), bytes: b"\r".into() },
        _ => event.clone(),
    }
}

/// Lines that end in text, as one paste. They are a prompt, as herdr sends its Enter apart from them.
fn as_prompt(run: &[Event]) -> Option<Event> {
    let text: Vec<u8> = run.iter().flat_map(|event| &event.bytes).copied().collect();
    let is_prompt = text.contains(&b'\n')
        && !text.iter().any(|byte| matches!(*byte, ESC | b'\r'))
        && !text.ends_with(b"\n");
    is_prompt.then(|| Event {
        token: Token::paste(&text),
        bytes: [PASTE_START.as_bytes(), &text, PASTE_END.as_bytes()].concat(),
    })
}

/// The first token and its length, or `None` if it has not all arrived.
fn scan(bytes: &[u8], searched: usize) -> Option<(Token, usize)> {
    let Some(pasted) = bytes.strip_prefix(PASTE_START.as_bytes()) else {
        return Token::first(bytes);
    };
    let skipped = searched.saturating_sub(PASTE_START.len());
    let end = skipped + find(pasted.get(skipped..)?, PASTE_END)?;
    Some((Token::paste(pasted.get(..end)?), PASTE_START.len() + end + PASTE_END.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn tokens(events: Vec<Event>) -> Vec<Token> {
        events.into_iter().map(|event| event.token).collect()
    }

    #[test]
    fn a_paste_is_only_text() {
        let pasted = Scanner::default().feed(b"\x1b[200~a\r\nb\x03\x1b]0;c\x1b[201~", Moment(0));
        assert_eq!(tokens(pasted), [Token::Paste("a\nb]0;c".into())]);
    }

    #[test]
    fn a_paste_that_never_ends_keeps_its_text_and_frees_the_keyboard() {
        let mut scanner = Scanner::default();
        assert_eq!(scanner.feed(b"\x1b[200~cut sho", Moment(0)), []);
        let later = tokens(scanner.feed(b"\r", Moment(5000)));
        assert_eq!(later, [Token::Paste("cut sho".into()), Token::Key(Key::ENTER)]);
    }

    #[test]
    fn in_cooked_input_a_line_feed_is_enter_unless_it_lies_inside_a_prompt() {
        let cooked = |bytes: &[u8]| tokens(Scanner::default().feed_cooked(bytes, Moment(0)));
        assert_eq!(cooked(b"a\n"), [Key::plain(Code::Char('a')), Key::ENTER].map(Token::Key));
        assert_eq!(cooked(b"a\nb"), [Token::Paste("a\nb".into())]);
        let bracketed = cooked(b"\x1b[200~a\nb\x1b[201~\n");
        assert_eq!(bracketed, [Token::Paste("a\nb".into()), Token::Key(Key::ENTER)]);
    }

    #[test]
    fn a_prompt_stays_whole_beside_one_that_has_brackets() {
        let cooked = |bytes: &[u8]| tokens(Scanner::default().feed_cooked(bytes, Moment(0)));
        let [first, second] = ["a\nb", "c\nd"].map(|text| Token::Paste(text.into()));
        assert_eq!(cooked(b"\x1b[200~a\nb\x1b[201~c\nd"), [first.clone(), second.clone()]);
        assert_eq!(cooked(b"a\nb\x1b[200~c\nd\x1b[201~"), [first.clone(), second.clone()]);
        let entered = cooked(b"\x1b[200~a\nb\x1b[201~\nc\nd");
        assert_eq!(entered, [first, Token::Key(Key::ENTER), second]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_prompt_is_the_same_however_it_is_split(text in "[a-z日é \n]{0,20}", size in 2usize..9) {
            let mut scanner = Scanner::default();
            let bytes = format!("\x1b[200~{text}\x1b[201~é\r").into_bytes();
            let events = bytes.chunks(size).flat_map(|chunk| scanner.feed(chunk, Moment(0)));
            let expected = [Token::Paste(text), Token::Key(Key::plain(Code::Char('é'))), Token::Key(Key::ENTER)];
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
