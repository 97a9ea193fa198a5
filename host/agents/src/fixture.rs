//! A screen and a transcript for a bug report: their form, with none of what was said.

use regex_lite::{Captures, Regex};
use serde_json::Value;

/// The keys whose values name a kind of row, and are kept.
const KINDS: [&str; 5] = ["type", "subtype", "role", "status", "permissionMode"];
/// A shorter phrase of a profile could be any word of a conversation.
const SHORTEST_PHRASE: usize = 8;

/// The screen with its styles and signs. Letters and digits are masked, except in the phrases that
/// `profile`, the text of the agent's profile, looks for.
pub fn mask_screen(ansi: &str, profile: &str) -> String {
    let words = Regex::new("[A-Za-z][A-Za-z' ]+[A-Za-z]").expect("the pattern is fixed");
    let values = profile.lines().filter(|line| !line.starts_with('#'));
    let phrases = values.flat_map(|line| words.find_iter(line)).map(|phrase| phrase.as_str());
    let phrases = phrases.filter(|phrase| phrase.len() >= SHORTEST_PHRASE && phrase.contains(' '));
    let kept: String = phrases.map(|phrase| regex_lite::escape(phrase) + "|").collect();
    let parts =
        Regex::new(&format!(r"(?s)({kept}\x1b\[[0-9;:]*m)|.")).expect("its phrases are escaped");
    let replace = |found: &Captures| match found.get(1) {
        Some(kept) => kept.as_str().to_owned(),
        None => mask(&found[0]),
    };
    parts.replace_all(&hibernate_protocol::screen::styles_only(ansi), replace).into_owned()
}

/// A row of a transcript with its keys and kinds. Every other text and number is dropped.
pub fn mask_row(value: &Value) -> Value {
    let is_name = |text: &str| {
        text.len() <= 32 && text.chars().all(|it| it.is_ascii_alphabetic() || "_-".contains(it))
    };
    match value {
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| match value.as_str() {
                _ if ["input", "arguments"].contains(&key.as_str()) => (key.clone(), Value::Null),
                Some(kind) if KINDS.contains(&key.as_str()) && is_name(kind) => {
                    (key.clone(), kind.into())
                }
                _ => (key.clone(), mask_row(value)),
            };
            fields.iter().filter(|(key, _)| is_name(key)).map(field).collect()
        }
        Value::Array(items) => items.iter().map(mask_row).collect(),
        Value::String(_) => "".into(),
        Value::Number(_) => 0.into(),
        Value::Bool(_) | Value::Null => value.clone(),
    }
}

fn mask(text: &str) -> String {
    let mask = |letter: char| match letter {
        _ if letter.is_numeric() => '0',
        _ if letter.is_alphabetic() => 'x',
        _ => letter,
    };
    text.chars().map(mask).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_form_and_the_profiles_own_phrases_are_left() {
        let profile = "# my secret plan\nplan = 'plan mode on'";
        let screen = "\x1b[2m❯ my secret plan, 密码 42\n⏸ plan mode on";
        assert_eq!(mask_screen(screen, profile), "\x1b[2m❯ xx xxxxxx xxxx, xx 00\n⏸ plan mode on");
        let row =
            json!({"type": "user", "message": {"content": "hunter2", "/a/path": 1, "pin": 1234}});
        assert_eq!(mask_row(&row), json!({"type": "user", "message": {"content": "", "pin": 0}}));
    }
}
