//! Hands settings to a guest, and points at the line that it did not like.

use std::fmt;
use std::path::Path;

use serde_json::Value;

/// A guest turned its settings down.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct SettingsError {
    /// The path to the offending key in config.toml, such as `policy`, `settings`, `idle`.
    pub key: Vec<String>,
    pub message: String,
    /// The number and text of that key's line, if the file has it.
    pub line: Option<(usize, String)>,
}

impl SettingsError {
    pub fn locate(&mut self, config_file: &Path) {
        self.line = std::fs::read_to_string(config_file).ok().and_then(|t| line_of(&t, &self.key));
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.line {
            Some((number, text)) => write!(f, "config.toml, line {number}: `{text}`")?,
            None => write!(f, "`{}`", self.key.join("."))?,
        }
        write!(f, ": {}", self.message)
    }
}

/// The line of the last key along `path` that the file has.
fn line_of(config: &str, path: &[String]) -> Option<(usize, String)> {
    let config = config.trim_start_matches('\u{feff}');
    let document = toml_edit::Document::parse(config).ok()?;
    let mut item = document.as_item();
    let mut start = None;
    for name in path {
        let Some((key, inner)) = item.as_table_like().and_then(|t| t.get_key_value(name)) else {
            break;
        };
        item = inner;
        start = key.span().map(|span| span.start).or(start);
    }
    let index = config[..start?].matches('\n').count();
    Some((index + 1, hibernate_protocol::text::fit(config.lines().nth(index)?.trim(), 120)))
}

pub(crate) fn to_json(settings: &toml::Table) -> String {
    fn object(table: &toml::Table) -> Value {
        table.iter().map(|(key, item)| (key.clone(), value(item))).collect()
    }
    fn value(item: &toml::Value) -> Value {
        match item {
            toml::Value::String(text) => text.as_str().into(),
            toml::Value::Integer(number) => (*number).into(),
            toml::Value::Float(number) => (*number).into(),
            toml::Value::Boolean(flag) => (*flag).into(),
            toml::Value::Datetime(time) => time.to_string().into(),
            toml::Value::Array(items) => items.iter().map(value).collect(),
            toml::Value::Table(table) => object(table),
        }
    }
    object(settings).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(config: &str, path: &str) -> Option<(usize, String)> {
        line_of(config, &path.split('.').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_key_is_found_however_the_table_is_written() {
        let config = "\u{feff}# mine\r\n[policy.settings]\r\nidle = 30\r\nagents.codex = 1\r\n";
        assert_eq!(line(config, "policy.settings.idle"), Some((3, "idle = 30".into())));
        assert_eq!(line(config, "policy.settings.agents.codex").unwrap().0, 4);
        assert_eq!(line("\n[rules.a]\nsettings = { x = 1 }", "rules.a.settings.x").unwrap().0, 3);
    }

    #[test]
    fn a_missing_key_points_at_its_table() {
        assert_eq!(line("\n[rules.a]\n", "rules.a.settings.x"), Some((2, "[rules.a]".into())));
        assert_eq!(line("", "policy.settings"), None);
    }

    #[test]
    fn a_time_of_day_reaches_the_guest_as_text() {
        assert_eq!(to_json(&"from = 09:00:00".parse().unwrap()), r#"{"from":"09:00:00"}"#);
    }
}
