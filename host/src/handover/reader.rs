//! A thread that waits in `read` on the pane's terminal, and so gets its input ahead of any other
//! reader: Linux serves them in the order in which they began to wait.
//!
//! macOS promises no order, and a stopped shell that was waiting there can take one byte. So a mark
//! counts even if it lacks one.

use std::fs::File;
use std::io::Read;
use std::sync::mpsc::Sender;
use std::thread;

/// Sent through herdr, twice, to end the reading at an exact point in the input. The first makes the
/// thread read single bytes, so that it takes nothing after the second. The line feed gets it past a
/// terminal that edits lines, and may arrive as a carriage return.
pub const MARK: &str = "\x1b_herdr-hibernate\x1b\\\n";

pub enum ReaderEvent {
    Input(Vec<u8>),
    Mark,
    Closed,
}

/// The thread ends after the second mark, or with the terminal.
pub fn start(terminal: File, events: Sender<ReaderEvent>) {
    thread::spawn(move || {
        if read_until_marked(terminal, &events).is_none() {
            let _ = events.send(ReaderEvent::Closed);
        }
    });
}

/// The mark without its line feed: whole, and then with each of its bytes missing.
fn forms() -> impl Iterator<Item = Vec<u8>> {
    let whole = MARK.trim_end().as_bytes();
    let without = |gap| [&whole[..gap], &whole[gap + 1..]].concat();
    [whole.to_vec()].into_iter().chain((0..whole.len()).map(without))
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The input on either side of the first mark in `bytes`.
fn around_mark(bytes: &[u8]) -> Option<Vec<u8>> {
    forms().find_map(|form| {
        let at = bytes.windows(form.len()).position(|window| window == form)?;
        let rest = &bytes[at + form.len()..];
        let end = usize::from(rest.first().copied().is_some_and(is_line_end));
        Some([&bytes[..at], &rest[end..]].concat())
    })
}

/// The input before the mark that `bytes` ends with. If it is the line feed that is missing, the
/// next byte has taken its place.
fn before_mark(bytes: &[u8]) -> Option<&[u8]> {
    let (&last, head) = bytes.split_last()?;
    let candidates = if is_line_end(last) { usize::MAX } else { 1 };
    forms().take(candidates).find_map(|form| head.strip_suffix(&form[..]))
}

fn read_until_marked(mut terminal: impl Read, events: &Sender<ReaderEvent>) -> Option<()> {
    let mut chunk = vec![0; 4096];
    let mut input = loop {
        let count = terminal.read(&mut chunk).ok().filter(|&count| count > 0)?;
        match around_mark(&chunk[..count]) {
            Some(input) => break input,
            None => events.send(ReaderEvent::Input(chunk[..count].to_vec())).ok()?,
        }
    };
    events.send(ReaderEvent::Mark).ok()?;
    loop {
        let mut byte = [0];
        terminal.read_exact(&mut byte).ok()?;
        input.extend(byte);
        if let Some(input) = before_mark(&input) {
            events.send(ReaderEvent::Input(input.to_vec())).ok()?;
            return events.send(ReaderEvent::Mark).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// The input that is taken, and what is left for the shell.
    fn read(first_mark: &str, second_mark: &str) -> (String, String) {
        let [first, second] = [format!("a{first_mark}b"), format!("c{second_mark}Sline\n")];
        let mut later = second.as_bytes();
        let (sender, events) = mpsc::channel();
        read_until_marked(first.as_bytes().chain(&mut later), &sender).unwrap();
        let input = events.try_iter().flat_map(|event| match event {
            ReaderEvent::Input(bytes) => bytes,
            ReaderEvent::Mark | ReaderEvent::Closed => Vec::new(),
        });
        (String::from_utf8(input.collect()).unwrap(), String::from_utf8(later.into()).unwrap())
    }

    #[test]
    fn all_before_the_second_mark_is_taken_and_nothing_after_it() {
        assert_eq!(read(MARK, MARK), ("abc".into(), "Sline\n".into()));
    }

    #[test]
    fn a_mark_that_lacks_a_byte_counts_and_is_no_input() {
        for gap in 0..MARK.len() {
            let short = format!("{}{}", &MARK[..gap], &MARK[gap + 1..]);
            assert_eq!(read(&short, MARK), ("abc".into(), "Sline\n".into()), "{gap}");
            let (input, left) = read(MARK, &short);
            assert!(input == "abc" && left.ends_with("line\n"), "{gap}: {input:?} {left:?}");
        }
    }
}
