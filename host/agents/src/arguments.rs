//! Reads an agent's command line, and keeps only what is right to give it again.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::Deserialize;

/// A flag or subcommand, written as `--help` would: `-m, --model NAME`, `--debug [FILTER]`,
/// `--add-dir DIR...` or `exec`. `--config SETTING+` takes one value, and may be given again.
/// A value that is called `FILE` or `DIR` must exist at a stop.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Flag {
    names: Vec<String>,
    takes: Takes,
    repeats: bool,
    takes_path: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    One,
    Optional,
    Many,
}

impl TryFrom<String> for Flag {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut names: Vec<_> = text.split(',').map(str::trim).collect();
        let last = names.pop().unwrap_or_default();
        let (last, value) = last.split_once(' ').unwrap_or((last, ""));
        names.push(last);
        if value.contains(' ') || names.iter().any(|name| !is_a_name(name)) {
            return Err(format!("{text:?} is not a flag such as \"-m, --model NAME\""));
        }
        let takes = match value {
            "" => Takes::Nothing,
            _ if value.ends_with("...") => Takes::Many,
            _ if value.starts_with('[') => Takes::Optional,
            _ => Takes::One,
        };
        let repeats = takes == Takes::Many || value.ends_with('+');
        let takes_path = matches!(value.trim_matches(['[', ']', '.', '+']), "FILE" | "DIR");
        Ok(Self {
            names: names.into_iter().map(str::to_owned).collect(),
            takes,
            repeats,
            takes_path,
        })
    }
}

impl Flag {
    pub fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }
}

fn is_a_name(word: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=60).contains(&word.len()) && word.chars().all(allowed)
}

/// The meaning of a word that is not a flag, a flag's value or a subcommand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Positional {
    Prompt,
    Directory,
    #[default]
    Unknown,
}

/// `[arguments]` in a profile.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grammar {
    pub positional: Positional,
    /// Given again.
    pub keep: Vec<Flag>,
    /// Left out: they choose a session, or act only once.
    pub drop: Vec<Flag>,
    /// An agent that was started with one of these is not hibernated.
    pub refuse: Vec<Flag>,
    /// The last names of the kept flags with which it listens for other programs.
    pub listen: Vec<String>,
    /// The flags that make a worktree. The agent is resumed in that worktree, without them.
    pub worktree: Vec<String>,
}

/// Why a command line cannot be given again. It names a flag at most, never a value.
#[derive(Debug, Clone, PartialEq)]
pub enum Obstacle {
    Refused(String),
    UnknownFlag(String),
    UnknownWord,
}

/// A flag with its values, spelled as they were typed.
#[derive(Debug, Clone, PartialEq)]
struct Given {
    /// The last of the flag's names, whichever was typed.
    name: String,
    words: Vec<OsString>,
    values: Vec<OsString>,
}

/// The part of a command line that is given again.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Arguments {
    /// A subcommand that must stay in front.
    pub command: Option<OsString>,
    pub directory: Option<OsString>,
    flags: Vec<Given>,
    /// A prompt or a choice of session was left out.
    pub has_dropped: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Keep,
    Drop,
    Refuse,
}

/// An unknown flag with one of these in its name may choose a session or send a prompt.
const SUSPECT: [&str; 9] =
    ["continue", "fork", "message", "print", "prompt", "query", "resume", "session", "worktree"];

/// A flag with one of these in its name spares the agent some of its questions, unless its value
/// is one of the strict modes.
const LENIENT: [&str; 8] =
    ["allow-all", "approv", "auto", "bypass", "danger", "force", "permission", "yolo"];
const STRICT_MODES: [&str; 3] = ["always-ask", "default", "plan"];

pub fn is_flag(word: &OsStr) -> bool {
    word.len() > 1 && word.as_bytes().starts_with(b"-")
}

impl Grammar {
    fn find(&self, name: &str) -> Option<(&Flag, Fate)> {
        let lists =
            [(&self.keep, Fate::Keep), (&self.drop, Fate::Drop), (&self.refuse, Fate::Refuse)];
        lists
            .into_iter()
            .find_map(|(flags, fate)| Some((flags.iter().find(|flag| flag.is_called(name))?, fate)))
    }

    pub fn parse(&self, words: &[OsString]) -> Result<Arguments, Obstacle> {
        let mut found = Arguments::default();
        let mut rest: Vec<OsString> = words.iter().rev().cloned().collect();
        let mut only_positionals = false;
        let mut may_be_command = true;
        while let Some(word) = rest.pop() {
            if word == "--" && !only_positionals {
                only_positionals = true;
                may_be_command = false;
            } else if is_flag(&word) && !only_positionals {
                match self.flag(word, &mut rest)? {
                    Some(flag) => found.push(flag),
                    None => found.has_dropped = true,
                }
            } else {
                let command = word.to_str().filter(|_| std::mem::take(&mut may_be_command));
                match (command.and_then(|name| self.find(name)), self.positional) {
                    (Some((_, Fate::Keep)), _) => found.command = Some(word),
                    (Some((_, Fate::Drop)), _) | (None, Positional::Prompt) => {
                        found.has_dropped = true
                    }
                    (Some(_), _) => return Err(Obstacle::Refused(word.display().to_string())),
                    (None, Positional::Directory) => found.directory = Some(word),
                    (None, Positional::Unknown) => return Err(Obstacle::UnknownWord),
                }
            }
        }
        Ok(found)
    }

    /// Reads one flag, and takes its values off the end of `rest`. `None` if it is dropped.
    fn flag(
        &self,
        mut word: OsString,
        rest: &mut Vec<OsString>,
    ) -> Result<Option<Given>, Obstacle> {
        let (name, mut attached) = self.split(&word);
        let is_long = name.starts_with("--");
        let value_follows = |rest: &[OsString]| rest.last().is_some_and(|next| !is_flag(next));

        let Some((flag, fate)) = self.find(&name) else {
            // A value may be a prompt, or may not suit a resume, as a name or a relative path.
            let is_switch = attached.is_none() && !value_follows(rest);
            let is_suspect = SUSPECT.iter().any(|hint| name.contains(hint));
            return match is_a_name(&name) {
                true if is_long && is_switch && !is_suspect => {
                    Ok(Some(Given { name, words: vec![word], values: Vec::new() }))
                }
                true => Err(Obstacle::UnknownFlag(name)),
                false => Err(Obstacle::UnknownWord),
            };
        };
        if fate == Fate::Refuse {
            return Err(Obstacle::Refused(name));
        }
        if !is_long && flag.takes == Takes::Nothing {
            // In `-cv` the `v` is the next flag.
            if let Some(others) = attached.take() {
                rest.push([OsStr::new("-"), &others].join(OsStr::new("")));
                word = name.clone().into();
            }
        }

        let mut given = Given { name, words: vec![word], values: Vec::from_iter(attached) };
        given.name.clone_from(flag.names.last().unwrap_or(&String::new()));
        if given.values.is_empty() {
            while match (flag.takes, given.values.len()) {
                (Takes::One | Takes::Many, 0) => true,
                (Takes::Optional, 0) | (Takes::Many, _) => value_follows(rest),
                _ => false,
            } {
                // With its value missing, it would swallow whatever is put after it.
                given.values.push(rest.pop().ok_or(Obstacle::UnknownWord)?);
            }
            given.words.extend_from_slice(&given.values);
        }
        Ok((fate == Fate::Keep).then_some(given))
    }

    /// The name, and what is joined to it as in `--model=x` or `-mx`.
    fn split(&self, word: &OsStr) -> (String, Option<OsString>) {
        let bytes = word.as_bytes();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let equals = bytes.iter().position(|&byte| byte == b'=').unwrap_or(bytes.len());
        let whole = text(&bytes[..equals]);
        let (name, value) = if whole.starts_with("--") || self.find(&whole).is_some() {
            (whole, bytes.get(equals + 1..))
        } else {
            (text(&bytes[..2]), Some(&bytes[2..]).filter(|joined| !joined.is_empty()))
        };
        (name, value.map(|value| OsStr::from_bytes(value).to_owned()))
    }
}

impl Arguments {
    /// A repeat replaces its twin, so that a command line does not grow with every wake.
    fn push(&mut self, flag: Given) {
        self.flags.retain(|earlier| (&earlier.name, &earlier.values) != (&flag.name, &flag.values));
        self.flags.push(flag);
    }

    /// Adds the flags of `more`. One that cannot be given twice takes the place of its namesake.
    pub fn overrule(&mut self, more: &Self, grammar: &Grammar) {
        let is_single = |name: &str| grammar.find(name).is_some_and(|(flag, _)| !flag.repeats);
        self.flags.retain(|flag| !(more.has(&flag.name) && is_single(&flag.name)));
        self.extend([more]);
    }

    pub fn extend<'a>(&mut self, more: impl IntoIterator<Item = &'a Self>) {
        more.into_iter().flat_map(|more| &more.flags).for_each(|flag| self.push(flag.clone()));
    }

    /// Takes out the flags with these names.
    pub fn take(&mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let flags = self.flags.extract_if(.., |flag| is_wanted(&flag.name)).collect();
        Self { flags, ..Self::default() }
    }

    /// Whether the two have the same flags and values, however they are spelled and ordered.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        let is_in_other = |flag: &Given| {
            other.flags.iter().any(|it| (&it.name, &it.values) == (&flag.name, &flag.values))
        };
        self.flags.len() == other.flags.len() && self.flags.iter().all(is_in_other)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.flags.iter().map(|flag| flag.name.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.name == name)
    }

    /// The flags that seem to grant permissions.
    pub fn lenient(&self) -> impl Iterator<Item = &str> {
        let suggests_grant = |word: &str| LENIENT.iter().any(|hint| word.contains(hint));
        self.names().filter(move |&name| match (name, self.value(name)) {
            ("--mode", Some(mode)) => suggests_grant(mode),
            (_, Some(mode)) if STRICT_MODES.contains(&mode) => false,
            _ => suggests_grant(name) && !name.starts_with("--no-"),
        })
    }

    /// Each file or folder that a flag names, with the flag. Such a flag may take JSON instead.
    pub fn paths(&self, grammar: &Grammar) -> impl Iterator<Item = (&str, &Path)> {
        let takes_path =
            |given: &&Given| grammar.find(&given.name).is_some_and(|(flag, _)| flag.takes_path);
        self.flags.iter().filter(takes_path).flat_map(|given| {
            let paths = given
                .values
                .iter()
                .filter(|value| !value.as_bytes().trim_ascii().starts_with(b"{"));
            paths.map(|value| (given.name.as_str(), Path::new(value)))
        })
    }

    /// Every value that the flag was given, as far as it is text.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let given = self.flags.iter().filter(move |flag| flag.name == name);
        given.flat_map(|flag| &flag.values).filter_map(|value| value.to_str())
    }

    /// The value that counts when the flag takes only one.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).last()
    }

    pub fn remove(&mut self, name: &str) {
        self.remove_if(name, |_| true);
    }

    pub fn remove_if(&mut self, name: &str, unwanted: impl Fn(&str) -> bool) {
        let first = |flag: &Given| flag.values.first().cloned().unwrap_or_default();
        self.flags.retain(|flag| flag.name != name || !unwanted(&first(flag).to_string_lossy()));
    }

    pub fn add(&mut self, name: &str, value: Option<&str>) {
        let values = Vec::from_iter(value.map(OsString::from));
        let words = [name.into()].into_iter().chain(values.clone()).collect();
        self.push(Given { name: name.to_owned(), words, values });
    }

    /// Leaves the flag with this one value.
    pub fn set(&mut self, name: &str, value: &str) {
        if self.value(name) != Some(value) {
            self.remove(name);
            self.add(name, Some(value));
        }
    }

    /// The directory and the flags. The directory is first, so that no flag takes it for a value.
    pub fn words(&self) -> Vec<OsString> {
        let flags = self.flags.iter().flat_map(|flag| &flag.words);
        self.directory.iter().chain(flags).cloned().collect()
    }
}

#[cfg(test)]
mod tests;
