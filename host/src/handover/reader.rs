//! A thread that waits in `read` on the pane's terminal, and so gets its input ahead of any other
//! reader: Linux serves them in the order in which they began to wait.

use std::fs::File;
use std::io::Read;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

/// Sent through herdr, twice, to end the reading at an exact point in the input. The first makes the
/// thread read single bytes, so that it takes nothing after the second. The line feed gets it past a
/// terminal that edits lines, and may arrive as a carriage return.
pub const MARK: &str = "\x1b_herdr-hibernate\x1b\\\n";

pub enum Heard {
    Input(Vec<u8>),
    Mark,
}

impl Heard {
    pub fn input(self) -> Option<Vec<u8>> {
        if let Self::Input(bytes) = self { Some(bytes) } else { None }
    }
}

/// The channel closes after the second mark, or with the terminal.
pub fn start(terminal: File) -> Receiver<Heard> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || read_until_marked(terminal, &sender));
    receiver
}

fn read_until_marked(mut terminal: impl Read, sender: &Sender<Heard>) -> Option<()> {
    let mark = MARK.trim_end().as_bytes();
    let mut chunk = vec![0; 4096];
    let mut rest = loop {
        let count = terminal.read(&mut chunk).ok().filter(|&count| count > 0)?;
        let bytes = &chunk[..count];
        let Some(at) = bytes.windows(mark.len()).position(|window| window == mark) else {
            sender.send(Heard::Input(bytes.to_vec())).ok()?;
            continue;
        };
        break [&bytes[..at], bytes.get(at + MARK.len()..).unwrap_or_default()].concat();
    };
    sender.send(Heard::Mark).ok()?;
    let mut byte = [0];
    while !rest.ends_with(mark) {
        terminal.read_exact(&mut byte).ok()?;
        rest.extend(byte);
    }
    terminal.read_exact(&mut byte).ok()?;
    rest.truncate(rest.len() - mark.len());
    sender.send(Heard::Input(rest)).ok()?;
    sender.send(Heard::Mark).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_before_the_second_mark_is_taken_and_nothing_after_it() {
        let [first, second] = [format!("a{MARK}b"), format!("c{MARK}the line\n")];
        let mut later = second.as_bytes();
        let (sender, receiver) = mpsc::channel();
        read_until_marked(first.as_bytes().chain(&mut later), &sender).unwrap();
        let input = receiver.try_iter().filter_map(Heard::input).flatten();
        assert_eq!((&*Vec::from_iter(input), later), (&b"abc"[..], &b"the line\n"[..]));
    }
}
