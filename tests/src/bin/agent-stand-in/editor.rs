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
    Left,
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
            let key = match rest[last] {
                b'Z' => Key::BackTab,
                b'D' => Key::Left,
                b'H' => Key::Control(0x01),
                _ => Key::Other,
            };
            (key, last + 3)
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
    /// How many of its bytes follow the cursor.
    behind: usize,
    /// The mark of each collapsed paste, and its text.
    pastes: Vec<(String, String)>,
}

impl Draft {
    pub fn collapse(&mut self, mark: String, text: String) {
        self.insert(&mark);
        self.pastes.push((mark, text));
    }

    fn cursor(&self) -> usize {
        self.shown.len() - self.behind
    }

    fn previous_letter(&self) -> usize {
        self.shown[..self.cursor()].char_indices().last().map_or(0, |(at, _)| at)
    }

    pub fn insert(&mut self, text: &str) {
        self.shown.insert_str(self.cursor(), text);
    }

    /// Obeys an editing key, and ignores any other.
    pub fn edit(&mut self, key: &Key) {
        let cursor = self.cursor();
        let word = self.shown[..cursor].trim_end().trim_end_matches(|it| it != ' ').len();
        match key {
            Key::Left => self.behind = self.shown.len() - self.previous_letter(),
            Key::Control(0x01) => self.behind = self.shown.len(),
            Key::Control(0x05) => self.behind = 0,
            Key::Control(0x7f) => self.shown.replace_range(self.previous_letter()..cursor, ""),
            Key::Control(0x17) => self.shown.replace_range(word..cursor, ""),
            Key::Control(0x0b) => {
                self.shown.truncate(cursor);
                self.behind = 0;
            }
            _ => {}
        }
    }

    pub fn take(&mut self) -> String {
        let Self { shown, pastes, .. } = std::mem::take(self);
        pastes.iter().fold(shown, |all, (mark, text)| all.replacen(mark, text, 1))
    }
}
