//! A pane's screen is an agent's output, so only its text and styles are let through.

use vte::{Params, Parser, Perform};

/// How many lines of a failed agent's screen are kept.
const LAST_WORDS: usize = 8;

#[derive(Default)]
struct Filter {
    keeps_styles: bool,
    out: String,
}

impl Perform for Filter {
    fn print(&mut self, c: char) {
        self.out.extend(Some(c).filter(|c| !c.is_control()));
    }

    fn execute(&mut self, byte: u8) {
        self.out.extend((byte == b'\n').then_some('\n'));
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], cut: bool, action: char) {
        if self.keeps_styles && action == 'm' && intermediates.is_empty() && !cut {
            let join =
                |parts: &[u16]| parts.iter().map(u16::to_string).collect::<Vec<_>>().join(":");
            self.out += &format!("\x1b[{}m", params.iter().map(join).collect::<Vec<_>>().join(";"));
        }
    }
}

fn filter(screen: &str, keeps_styles: bool) -> String {
    let mut filter = Filter { keeps_styles, ..Filter::default() };
    Parser::new().advance(&mut filter, screen.as_bytes());
    filter.out
}

/// The screen with no escape code but SGR.
pub fn styles_only(screen: &str) -> String {
    filter(screen, true)
}

pub fn text_only(screen: &str) -> String {
    filter(screen, false)
}

/// The last lines that are not blank.
pub fn last_words(screen: &str) -> String {
    let text = text_only(screen);
    let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(LAST_WORDS)..].join("\n")
}

/// The last line that is not blank.
pub fn last_line(screen: &str) -> String {
    last_words(screen).lines().last().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_and_styles_are_kept() {
        let screen = "\x1b]52;c;aGk=\x07\x1b[38;2;1;2;3mhi\x1b[?1049h\x1b[>4;2m\r\n\x1b[0m日本\x07";
        assert_eq!(styles_only(screen), "\x1b[38;2;1;2;3mhi\n\x1b[0m日本");
        assert_eq!(text_only(screen), "hi\n日本");
    }
}
