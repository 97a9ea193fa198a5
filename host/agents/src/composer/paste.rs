//! Turns a text into the pastes that put it in a composer.

use hibernate_protocol::text::plain_lines;

/// Beyond this many pastes the wait is worse than a collapsed paste, which is sent just the same.
const MOST_PASTES: usize = 40;

/// Bracketed pastes, each too small to be collapsed. A paste never submits.
pub fn insertion(longest: Option<usize>, text: &str) -> Vec<String> {
    let text = plain_lines(text);
    let mut pieces = match longest {
        Some(longest) => pieces(&text, longest),
        None => vec![&*text],
    };
    if pieces.len() > MOST_PASTES {
        pieces = vec![&text];
    }
    pieces.retain(|piece| !piece.is_empty());
    pieces.iter().map(|piece| format!("\x1b[200~{piece}\x1b[201~")).collect()
}

/// A line or less each. None is only blank, as agents take such a paste for a picture's.
pub(super) fn pieces(text: &str, longest: usize) -> Vec<&str> {
    let end = text.trim_end().len();
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut letters = 0;
    for (at, letter) in text[..end].char_indices() {
        if letters > 0 && (letter == '\n' || letters >= longest) {
            pieces.push(&text[start..at]);
            start = at;
            letters = 0;
        }
        if letters > 0 || !letter.is_whitespace() {
            letters += letter.len_utf16();
        }
    }
    pieces.push(&text[start..]);
    pieces
}
