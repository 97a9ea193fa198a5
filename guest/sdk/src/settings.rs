//! Reads a guest's settings. [`Span`](crate::Span) and [`Size`](crate::Size) can be settings too.

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{Pane, SettingsError, sys};

impl SettingsError {
    /// For `validate`: what is wrong with a top-level key.
    pub fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: vec![key.to_owned()], message: message.into() }
    }
}

/// An absolute path, in which a leading `~` is the person's home.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Directory(String);

impl Directory {
    /// With no slash at the end, so the root is empty.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the agent runs in this directory or below it.
    pub fn holds(&self, pane: &Pane) -> bool {
        let directory = pane.directory();
        directory.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl<'de> Deserialize<'de> for Directory {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        let below_home = text.strip_prefix('~').filter(|r| r.is_empty() || r.starts_with('/'));
        let path = match (below_home, sys::system::home_directory()) {
            (Some(rest), Some(home)) => home.trim_end_matches('/').to_owned() + rest,
            _ if text.starts_with('/') => text,
            _ => {
                let message = format!("\"{text}\" is not a whole path; start it with / or ~/");
                return Err(de::Error::custom(message));
            }
        };
        Ok(Self(path.trim_end_matches('/').to_owned()))
    }
}

pub(crate) fn read<T: DeserializeOwned>(settings: Value) -> Result<T, SettingsError> {
    let is_empty = settings.as_object().is_some_and(|table| table.is_empty());
    let parse = serde_path_to_error::deserialize::<Value, T>;
    parse(settings).or_else(|error| {
        // A guest with no settings may be a unit struct, which is read from null.
        if is_empty && let Ok(unit) = parse(Value::Null) {
            return Ok(unit);
        }
        let key = error.path().iter().map_while(|segment| match segment {
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        Err(SettingsError { key: key.collect(), message: reword(&error.inner().to_string()) })
    })
}

/// Puts serde's words about structs into words about config files.
fn reword(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field")
        && let Some(unknown) = quoted.next()
    {
        let known: Vec<_> = quoted.collect();
        let distances = known.iter().map(|key| (strsim::osa_distance(unknown, key), key));
        let near = |(distance, key): &(usize, &&str)| *distance <= 2 || unknown.starts_with(**key);
        return match distances.filter(near).min() {
            Some((_, key)) => format!("unknown key `{unknown}`; did you mean `{key}`?"),
            None if known.is_empty() => format!("unknown key `{unknown}`; it takes no settings"),
            None => format!("unknown key `{unknown}`; the keys are {}", known.join(", ")),
        };
    }
    if message.contains("expected unit struct") {
        return "it takes no settings".to_owned();
    }
    let expected = [
        ("a boolean", "true or false, with no quotes"),
        ("a string", "text in quotes"),
        ("a sequence", "a list such as [\"a\", \"b\"]"),
        ("a map", "a table of keys"),
        ("f64", "a number"),
    ];
    let Some((found, wanted)) = message.split_once(", expected ") else {
        return message.replace("missing field", "missing key");
    };
    let wanted = match expected.iter().find(|(serde, _)| *serde == wanted) {
        Some((_, plain)) => plain,
        None if matches!(wanted, "u8" | "u16" | "u32" | "u64" | "usize") => "a whole number",
        None => wanted,
    };
    format!("{found}; write {wanted}")
}
