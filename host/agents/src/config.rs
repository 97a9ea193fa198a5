//! The `[agents.KIND]` and `[resume]` tables of config.toml.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use hibernate_protocol::SessionId;
use serde::Deserialize;

use crate::arguments::Flag;
use crate::volatile::Volatile;

/// `[agents.KIND]`: how one kind of agent is resumed.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    /// Added to the resume command.
    pub(crate) args: Vec<String>,
    /// Replaces the resume command of an agent that runs under no wrapper.
    pub(crate) command: Option<Template>,
    /// The resume command for each wrapper or sandbox, by the name that `status` gives it.
    pub(crate) wrappers: BTreeMap<String, Template>,
    /// Flags to keep that the profile does not know.
    pub(crate) flags: Vec<Flag>,
    /// The kinds of work that may be lost for the sake of a sleep.
    pub(crate) waive: Vec<Volatile>,
}

/// `[resume]`: what becomes of environment variables.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeConfig {
    /// May be written to disk.
    pub(crate) save_env: Names,
    /// Never written to disk, however harmless they look.
    pub(crate) secret_env: Names,
    /// Taken from the pane's shell at each wake.
    pub(crate) fresh_env: Names,
}

/// Names of variables, in which one `*` stands for any text.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Names(Vec<String>);

impl Names {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, name))
    }
}

pub fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((head, tail)) => name.strip_prefix(head).is_some_and(|rest| rest.ends_with(tail)),
        None => pattern == name,
    }
}

/// A command with a place for the session id. It is split into words once, and no shell sees it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<String>);

const SESSION: &str = "{session_id}";
const ARGUMENTS: &str = "{args}";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TemplateError {
    #[error("a quote in the command is not closed")]
    Quote,
    #[error("the command has no {SESSION}; write it like \"wrapper --resume {SESSION}\"")]
    NoSession,
    #[error(
        "{SESSION} must be a word of its own, or follow a flag and `=`, and {ARGUMENTS} a word"
    )]
    Embedded,
    #[error("no shell reads the command, so it cannot hold `;`, `|`, `&` or `>`; use a script")]
    Operator,
}

impl TryFrom<String> for Template {
    type Error = TemplateError;

    fn try_from(text: String) -> Result<Self, TemplateError> {
        let words = shell_words::split(&text).map_err(|_| TemplateError::Quote)?;
        let is_flag = |head: &str| {
            let name = head.strip_prefix('-').and_then(|head| head.strip_suffix('='));
            name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
        };
        // Inside a longer word, such as the script of `sh -c`, the id would become shell text.
        let embeds = |word: &String| match word.strip_suffix(SESSION) {
            Some(head) => !head.is_empty() && !is_flag(head),
            None => word.contains(SESSION) || word.contains(ARGUMENTS) && word != ARGUMENTS,
        };
        if words.iter().any(embeds) {
            Err(TemplateError::Embedded)
        } else if words.iter().any(|word| ["&&", "||", ";", "|", "&", ">"].contains(&&**word)) {
            Err(TemplateError::Operator)
        } else if !words.iter().any(|word| word.ends_with(SESSION)) {
            Err(TemplateError::NoSession)
        } else {
            Ok(Self(words))
        }
    }
}

impl Template {
    /// Whether it passes on the agent's own arguments.
    pub fn takes_arguments(&self) -> bool {
        self.0.iter().any(|word| word == ARGUMENTS)
    }

    pub fn fill(
        &self,
        session: &SessionId,
        arguments: &[OsString],
        home: Option<&OsStr>,
    ) -> Vec<OsString> {
        let fill = |word: &String| match (word.strip_suffix(SESSION), word.strip_prefix("~/"), home)
        {
            _ if word == ARGUMENTS => arguments.to_vec(),
            (Some(flag), ..) => vec![format!("{flag}{session}").into()],
            (_, Some(below), Some(home)) => vec![Path::new(home).join(below).into()],
            _ => vec![word.into()],
        };
        self.0.iter().flat_map(fill).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(text: &str) -> Result<Template, TemplateError> {
        text.to_owned().try_into()
    }

    #[test]
    fn the_id_is_one_word_whatever_it_holds() {
        let template = template("~/my\\ box --resume={session_id} {args} 'a b'").unwrap();
        let words = template.fill(&"x; $(y) {args}".into(), &["-v".into()], Some("/h".as_ref()));
        assert_eq!(words, ["/h/my box", "--resume=x; $(y) {args}", "-v", "a b"]);
    }

    #[test]
    fn a_command_that_needs_a_shell_is_refused() {
        assert_eq!(template("sh -c 'claude --resume {session_id}'"), Err(TemplateError::Embedded));
        assert_eq!(template("cd x && claude -r {session_id}"), Err(TemplateError::Operator));
        assert_eq!(template("claude --continue"), Err(TemplateError::NoSession));
        assert_eq!(template("claude '{session_id}"), Err(TemplateError::Quote));
    }
}
