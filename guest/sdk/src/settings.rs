//! Reads a guest's settings. [`Span`](crate::Span) and [`Size`](crate::Size) can be settings too.

use std::iter::successors;

use glob::{MatchOptions, Pattern};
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

/// An absolute path, in which a leading `~` is the person's home. It may be a pattern, with `*`, `?`,
/// `[a-z]` and `**`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Directory(String);

impl Directory {
    /// With no slash at the end, so the root is empty.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the agent runs in this directory or below it.
    pub fn holds(&self, pane: &Pane) -> bool {
        self.depth_for(pane).is_some()
    }

    /// How deep the directory lies by which this holds the agent, if it does.
    pub fn depth_for(&self, pane: &Pane) -> Option<usize> {
        let pattern = self.is_pattern().then(|| Pattern::new(&self.0).ok()).flatten();
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        // A directory's own name may look like a pattern, as `[id]` does.
        let is_it = |path: &&str| {
            *path == self.0 || pattern.as_ref().is_some_and(|it| it.matches_with(path, options))
        };
        let directory = pane.directory();
        let ancestors = successors(Some(&*directory), |path| Some(path.rsplit_once('/')?.0));
        // `**` matches at every depth, and must not outrank a name that lies below it.
        ancestors.filter(is_it).last().map(|path| path.matches('/').count())
    }

    pub fn is_pattern(&self) -> bool {
        self.0.contains(['*', '?', '['])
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
        let path = path.trim_end_matches('/');
        match flaw(path) {
            Some(flaw) => Err(de::Error::custom(format!("\"{path}\" can match nothing: {flaw}"))),
            None => Ok(Self(path.to_owned())),
        }
    }
}

/// What keeps a path from ever being an agent's directory.
fn flaw(path: &str) -> Option<&'static str> {
    let is_choice = |rest: &str| rest.split_once('}').is_some_and(|(list, _)| list.contains(','));
    if path.split('{').skip(1).any(is_choice) {
        Some("write each choice of {a,b} as a directory of its own")
    } else if path.split('/').skip(1).any(|part| matches!(part, "" | "." | "..")) {
        Some("write it with no `//`, `.` or `..`")
    } else {
        Pattern::new(path).err().filter(|_| path.contains('*')).map(|error| error.msg)
    }
}

/// Fails, with a suggestion, unless `name` is a kind of agent such as `claude`.
pub fn check_agent(name: &str) -> Result<(), String> {
    let kinds = sys::system::agent_kinds();
    if kinds.is_empty() || kinds.iter().any(|kind| kind == name) {
        return Ok(());
    }
    Err(match nearest(name, kinds.iter().map(String::as_str)) {
        Some(kind) => format!("there is no agent `{name}`; did you mean `{kind}`?"),
        None => format!("there is no agent `{name}`; the agents are {}", kinds.join(", ")),
    })
}

/// The one of the `known` names that was probably meant.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distances = known.into_iter().map(|name| (strsim::osa_distance(&typed, name), name));
    let is_near = |&(distance, name): &(usize, &str)| {
        distance <= 2 || typed.starts_with(name) || name.split('_').any(|word| word == typed)
    };
    distances.filter(is_near).min().map(|(_, name)| name)
}

/// The value of `#[setting(default = ...)]`.
#[doc(hidden)]
pub fn default<T: DeserializeOwned>(json: &str) -> T {
    let value = serde_json::from_str::<Value>(json).and_then(serde_json::from_value);
    value.unwrap_or_else(|error| panic!("the default {json} does not fit its setting: {error}"))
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
        return match nearest(unknown, known.iter().copied()) {
            Some(key) => format!("unknown key `{unknown}`; did you mean `{key}`?"),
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
