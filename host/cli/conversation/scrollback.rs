//! The text that a sleeper prints above its last screen. herdr keeps it, scrolls it and reads it.

use std::time::Duration;

use anyhow::Result;
use hibernate_agents::conversation::{Message, Reader};
use hibernate_protocol::text::{letters, plain_lines};
use hibernate_protocol::{RecordId, screen};

use herdr_hibernate::paths::Paths;
use herdr_hibernate::store;

/// The most that `herdr agent read` gives. More would only cost herdr memory.
const MOST_LINES: usize = 1000;
const LONGEST_LINE: usize = 2000;
/// How many letters and digits tell one message from another.
const PROOF: usize = 40;
const HERDR_TIMEOUT: Duration = Duration::from_millis(500);
const PROMPT: &str = "\x1b[1m> ";

/// The messages that are neither in the pane's scrollback nor on its last screen.
pub fn missing_part(paths: &Paths, id: &RecordId) -> Result<String> {
    let store = store::open(&paths.session());
    let herdr = paths.herdr().within(HERDR_TIMEOUT);
    let record = store.record(id)?;
    let reader = Reader::load(&paths.profiles(), [&record.agent]);
    let messages = reader.end(&super::locate(paths, &record))?;
    let read = |pane: hibernate_core::herdr::Pane| {
        herdr.read(&pane.pane_id, "recent_unwrapped", Some(MOST_LINES as u64)).ok()
    };
    let above = herdr.find_pane(&record.place).and_then(read).unwrap_or_default();
    let below = store.screen(id).unwrap_or_default();
    let [above, below] = [above, below].map(|text| letters(&screen::text_only(&text)));
    Ok(lay_out(between(&messages, &above, &below)))
}

/// The messages between those that `above` ends in and those that `below` shows.
fn between<'a>(messages: &'a [Message], above: &str, below: &str) -> &'a [Message] {
    let messages = &messages[..messages.len() - shown_at_end(messages, below).0];
    let is_printed = |count: &usize| {
        let (shown, proof) = shown_at_end(&messages[..*count], above);
        proof >= PROOF || shown == *count
    };
    &messages[(0..=messages.len()).rfind(is_printed).unwrap_or(0)..]
}

/// How many of the last messages begin in `text`, in their order, and how many letters prove that.
fn shown_at_end(messages: &[Message], mut text: &str) -> (usize, usize) {
    let found = messages.iter().rev().map_while(|message| {
        let start: String =
            message.text.chars().filter(|c| c.is_alphanumeric()).take(PROOF).collect();
        text = &text[..text.rfind(&start)?];
        Some(start.chars().count())
    });
    found.fold((0, 0), |(count, proof), letters| (count + 1, proof + letters))
}

fn lay_out(messages: &[Message]) -> String {
    let mut lines = Vec::new();
    for Message { is_prompt, text } in messages {
        let start = if *is_prompt { PROMPT } else { "  " };
        for line in plain_lines(text).lines() {
            let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
            lines.push(format!("{start}{line}\x1b[0m\r\n"));
        }
        lines.push("\r\n".to_owned());
    }
    lines[lines.len().saturating_sub(MOST_LINES)..].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(texts: &[&str]) -> Vec<Message> {
        texts.iter().map(|&text| Message { is_prompt: true, text: text.into() }).collect()
    }

    #[test]
    fn only_what_the_pane_lacks_is_printed() {
        let all = messages(&["one", "two", "ok", "three", "ok", "four"]);
        assert_eq!(between(&all, "", ""), all);
        assert_eq!(between(&all, "", "okfourcomposer"), &all[..4]);
        assert_eq!(between(&all, "onetwo", "four"), &all[2..5]);
        assert_eq!(between(&all, "onetwookthree", "okfour"), []);
        assert_eq!(between(&all, "a shell said ok", ""), all, "a short word proves nothing");
    }

    #[test]
    fn a_message_is_only_text_and_a_long_conversation_keeps_its_end() {
        assert_eq!(
            lay_out(&messages(&["a\x1b[2J\rb"])),
            "\x1b[1m> a[2J\x1b[0m\r\n\x1b[1m> b\x1b[0m\r\n\r\n"
        );
        let long = lay_out(&messages(&[&"line\n".repeat(5000), "last"]));
        assert!(long.lines().count() == MOST_LINES && long.contains("last"));
    }
}
