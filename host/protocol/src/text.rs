//! Keeps text from users, agents and guests from acting on a terminal or a shell.

use unicode_width::UnicodeWidthChar;

/// `text` on one line, with a space for each line break or tab, and no other control character.
pub fn plain(text: &str) -> String {
    let spaced = text.chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    spaced.filter(|&c| !acts(c)).collect()
}

/// `text` with its line breaks and tabs, and no other control character.
pub fn plain_lines(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !acts(c)).collect()
}

/// Control characters, and the marks that reorder the text around them.
fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `plain(text)`, cut to `cells` columns with an ellipsis.
pub fn fit(text: &str, cells: usize) -> String {
    // Some characters take no column, so their number needs a bound of its own.
    let text: String =
        plain(text).chars().take(cells.saturating_add(1).saturating_mul(8)).collect();
    let width = |c: char| c.width().unwrap_or(0);
    if text.chars().map(width).sum::<usize>() <= cells {
        return text;
    }
    let mut used = 0;
    let head = text.chars().take_while(|&c| {
        used += width(c);
        used < cells
    });
    head.chain((cells > 0).then_some('…')).collect()
}

/// A tab's name as people would say it. herdr only numbers a tab that they have not named, so its
/// workspace and the title that its agent gave the conversation stand in.
pub fn place(agent: &crate::AgentKind, workspace: &str, tab: &str, title: Option<&str>) -> String {
    let is_topic =
        |title: &&str| !title.to_lowercase().contains(agent.as_str()) && *title != workspace;
    match title.filter(is_topic) {
        _ if tab.parse::<u32>().is_err() || workspace.is_empty() => tab.to_owned(),
        Some(title) => format!("{workspace}/{title}"),
        None if tab == "1" => workspace.to_owned(),
        None => format!("{workspace}/{tab}"),
    }
}

/// Such as `claude in "api" (w1:p2)`: an agent, its place, and what to type for it.
pub fn agent_in(agent: &str, tab: &str, id: &str) -> String {
    match tab {
        "" => format!("{agent} ({id})"),
        _ => format!("{agent} in \"{}\" ({id})", fit(tab, 30)),
    }
}

/// One word for bash, zsh, fish and dash alike, or `None` if it holds a control character.
pub fn shell_word(word: &str) -> Option<String> {
    let bare = |c: char| c.is_ascii_alphanumeric() || "_-./:,+@=".contains(c);
    if word.chars().any(acts) {
        None
    } else if !word.is_empty() && !word.starts_with('=') && word.chars().all(bare) {
        Some(word.to_owned())
    } else {
        // Inside single quotes fish reads a backslash as an escape, so it stands outside them too.
        Some(format!(
            "'{}'",
            word.replace('\'', "\0").replace('\\', r"'\\'").replace('\0', r"'\''")
        ))
    }
}

/// The letters and digits of a text, which survive however an agent lays it out.
pub fn letters(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_do_not_survive() {
        assert_eq!(plain("a\x1b[31m\nb\u{9b}\u{202e}c"), "a[31m bc");
        assert_eq!(plain_lines("a\r\nb\x1b[201~\rc"), "a\nb[201~\nc");
    }

    #[test]
    fn text_is_cut_by_cells() {
        assert_eq!(fit("日本語です", 6), "日本…");
        assert_eq!(fit("short", 5), "short");
        assert_eq!(fit("short", 0), "");
    }

    #[test]
    fn a_shell_word_is_quoted_when_it_must_be() {
        assert_eq!(shell_word("/usr/bin/a-b").unwrap(), "/usr/bin/a-b");
        assert_eq!(shell_word(r"it's a\b").unwrap(), r"'it'\''s a'\\'b'");
        assert_eq!(shell_word("").unwrap(), "''");
        assert_eq!(shell_word("a\nb"), None);
    }
}
