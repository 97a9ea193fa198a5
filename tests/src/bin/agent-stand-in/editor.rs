//! Keys, and the draft that they edit.

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Debug, PartialEq)]
pub enum Key {
    Text(String),
    Paste(String),
    Control(u8),
    Escape,
    BackTab,
    Other,
}

/// Takes the first key off `bytes`, or leaves them if it has not all arrived.
pub fn next_key(bytes: &mut Vec<u8>) -> Option<Key> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (key, length) = match bytes.as_slice() {
        [] => return None,
        all if all.starts_with(PASTE_START) => {
            let end = all.windows(PASTE_END.len()).position(|window| window == PASTE_END)?;
            let pasted =
                text(&all[PASTE_START.len()..end]).replace("\r\n", "\n").replace('\r', "\n");
            (Key::Paste(pasted), end + PASTE_END.len())
        }
        [0x1b, b'[', rest @ ..] => {
            let last = rest.iter().position(|byte| (0x40..0x7f).contains(byte))?;
            (if rest[last] == b'Z' { Key::BackTab } else { Key::Other }, last + 3)
        }
        [0x1b, ..] => (Key::Escape, 1),
        [byte, ..] if byte.is_ascii_control() => (Key::Control(*byte), 1),
        all => {
            let length = all.iter().position(u8::is_ascii_control).unwrap_or(all.len());
            (Key::Text(text(&all[..length])), length)
        }
    };
    bytes.drain(..length);
    Some(key)
}

#[derive(Default)]
pub struct Draft {
    /// What the composer shows.
    pub shown: String,
    /// The mark of each collapsed paste, and its text.
    pastes: Vec<(String, String)>,
}

impl Draft {
    pub fn collapse(&mut self, mark: String, text: String) {
        self.shown.push_str(&mark);
        self.pastes.push((mark, text));
    }

    pub fn take(&mut self) -> String {
        let Self { shown, pastes } = std::mem::take(self);
        pastes.iter().fold(shown, |all, (mark, text)| all.replacen(mark, text, 1))
    }
}
