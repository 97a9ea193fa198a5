//! Everything that it takes to start an agent again, in two parts: one for disk, one for memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use hibernate_process::{Environment, ProcessId, Restraints};
use hibernate_protocol::{SessionId, text};
use serde::{Deserialize, Serialize};

use crate::locator::SessionLocator;
use crate::raw::Raw;
use crate::relocate::Invocation;
use crate::secrecy::{suggests_credential, suggests_endpoint};
use crate::terminal_name::rename_terminal;
use crate::variables::{AGENT_VARIABLE, START_VARIABLE, describes_the_pane};

/// The word that is shown in place of a secret argument.
const SECRET: &str = "SECRET";

/// The command that resumes an agent. It holds no secret, and needs no profile or config to be
/// used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub(crate) directory: Raw,
    pub(crate) argv: Vec<Word>,
    /// `None` stands for the sleeper's own environment.
    pub(crate) environment: Option<Vec<(Raw, Value)>>,
    /// The variables that the pane's shell did not seem to have, for the manual command.
    #[serde(default)]
    pub(crate) assigned: Vec<String>,
    #[serde(rename = "lookout")]
    pub(crate) locator: Option<SessionLocator>,
    /// The agent's terminal, if a saved variable names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) terminal: Option<Raw>,
    #[serde(default, skip_serializing_if = "Restraints::is_empty")]
    pub(crate) restraints: Restraints,
    /// The file to which its standard error was redirected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) errors: Option<Raw>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Plain(Raw),
    /// An argument that is kept in memory. If it is lost, the flag before it is left out with it.
    Withheld {
        name: String,
        flag: Vec<Raw>,
        is_variable: bool,
    },
}

impl Word {
    /// The words that stand for it where anyone can read them.
    pub(crate) fn shown(&self) -> Vec<OsString> {
        match self {
            Self::Plain(word) => vec![word.0.clone()],
            Self::Withheld { flag, .. } => {
                flag.iter().map(|word| word.0.clone()).chain([SECRET.into()]).collect()
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Saved(Raw),
    /// Kept in memory.
    Withheld,
    /// A socket that may be the agent's own. Once that is gone, the pane's shell gives it anew.
    Socket(Raw),
    /// The value goes stale, so the pane's shell gives it anew.
    Fresh,
}

/// The values that a [`Launch`] leaves out. They are never written down.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    pub(crate) variables: Vec<(Raw, Raw)>,
    /// One for each withheld word, in order.
    pub(crate) arguments: Vec<Raw>,
}

impl Secrets {
    /// Adds the variables of `other` that this lacks, and its arguments if this has none.
    pub fn merge(&mut self, other: Self) {
        let known: Vec<_> = self.variables.iter().map(|(name, _)| name.clone()).collect();
        self.variables
            .extend(other.variables.into_iter().filter(|(name, _)| !known.contains(name)));
        if self.arguments.is_empty() {
            self.arguments = other.arguments;
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// A launch with its gaps filled, as far as they can be.
#[derive(Default)]
struct Filled {
    argv: Vec<OsString>,
    environment: Environment,
    missing: BTreeSet<String>,
}

impl Launch {
    /// A launch with the sleeper's own environment.
    pub fn plain(directory: PathBuf, argv: Vec<OsString>) -> Self {
        let argv = argv.into_iter().map(|word| Word::Plain(Raw(word))).collect();
        let directory = Raw(directory.into());
        Self {
            directory,
            argv,
            environment: None,
            assigned: Vec::new(),
            locator: None,
            terminal: None,
            restraints: Restraints::default(),
            errors: None,
        }
    }

    pub fn directory(&self) -> &Path {
        Path::new(&self.directory.0)
    }

    /// Sets a variable that only the resumed agent needs.
    pub(crate) fn set_variable(&mut self, name: &str, value: &str) {
        self.assigned.retain(|own| own != name);
        if let Some(variables) = &mut self.environment {
            variables.retain(|(known, _)| known.0 != name);
            variables.push((Raw::new(name), Value::Saved(Raw::new(value))));
        }
    }

    /// The command line, unless a part of it is a secret.
    pub(crate) fn plain_argv(&self) -> Option<Vec<OsString>> {
        let plain = |word: &Word| match word {
            Word::Plain(word) => Some(word.0.clone()),
            Word::Withheld { .. } => None,
        };
        self.argv.iter().map(plain).collect()
    }

    /// The command line without its secrets, for the process table.
    pub fn public_argv(&self) -> Vec<OsString> {
        self.argv.iter().flat_map(Word::shown).collect()
    }

    /// The names of the secrets that are not in `secrets`, and that this process's environment lacks
    /// or has for another endpoint.
    pub fn missing(&self, secrets: &Secrets) -> Vec<String> {
        let missing = self.fill(secrets, env::vars_os().collect()).missing;
        missing.iter().map(|name| text::plain(name)).collect()
    }

    pub(crate) fn environment(&self, secrets: &Secrets) -> Environment {
        self.fill(secrets, env::vars_os().collect()).environment
    }

    /// The command for an agent that is to run on `terminal`. The program is looked for on the
    /// agent's `PATH`, and on ours if it has gone.
    pub fn command(&self, secrets: &Secrets, terminal: &Path) -> Command {
        let Filled { mut argv, mut environment, .. } = self.fill(secrets, env::vars_os().collect());
        if let Some(earlier) = &self.terminal {
            rename_terminal(&mut environment, earlier.0.as_ref(), terminal);
        }
        if let (Some(path), Some(ours)) =
            (environment.get_mut(OsStr::new("PATH")), env::var_os("PATH"))
        {
            // A wrapper must not give way to the bare agent.
            let names = self.locator.as_ref().map_or(&[][..], |locator| locator.names_for(&argv));
            let mut invocation = Invocation { argv, path: path.clone() };
            invocation.relocate(self.directory(), &ours, names);
            argv = invocation.argv;
            *path = invocation.path;
        }
        let mut argv = argv.into_iter();
        let mut command = Command::new(argv.next().unwrap_or_default());
        command.args(argv).current_dir(self.directory()).env_clear().envs(environment);
        self.restraints.apply(&mut command);
        // A file that can no longer be written must not keep the agent asleep.
        let append = |file: &Raw| File::options().append(true).create(true).open(&file.0).ok();
        if let Some(errors) = self.errors.as_ref().and_then(append) {
            command.stderr(errors);
        }
        command
    }

    fn fill(&self, secrets: &Secrets, mut shell: Environment) -> Filled {
        let mut filled = Filled::default();
        let mut arguments = secrets.arguments.iter();
        for word in &self.argv {
            match word {
                Word::Plain(word) => filled.argv.push(word.0.clone()),
                Word::Withheld { name, flag, is_variable } => {
                    let from_shell = shell.get(OsStr::new(name)).filter(|_| *is_variable);
                    match arguments.next().map(|secret| &secret.0).or(from_shell) {
                        Some(value) => {
                            filled
                                .argv
                                .extend(flag.iter().map(|word| &word.0).chain([value]).cloned());
                        }
                        None => drop(filled.missing.insert(name.clone())),
                    }
                }
            }
        }

        // The agent and start variables are the sleeper's own.
        shell.retain(|name, _| name != AGENT_VARIABLE && name != START_VARIABLE);
        let remembered: BTreeMap<_, _> = secrets.variables.iter().map(|(k, v)| (k, &v.0)).collect();
        let has_own_endpoint = self.environment.iter().flatten().any(|(name, value)| {
            let is_own =
                matches!(value, Value::Saved(saved) if shell.get(&name.0) != Some(&saved.0));
            is_own && suggests_endpoint(&name.0.to_string_lossy())
        });
        for (name, value) in self.environment.iter().flatten() {
            let is_borrowed = *value == Value::Withheld && !remembered.contains_key(name);
            if is_borrowed && has_own_endpoint && suggests_credential(&name.0.to_string_lossy()) {
                filled.missing.insert(name.0.display().to_string());
            }
            let found = match value {
                Value::Saved(value) => Some(&value.0),
                Value::Withheld => remembered.get(name).copied().or(shell.get(&name.0)),
                Value::Socket(path) if Path::new(&path.0).exists() => Some(&path.0),
                Value::Socket(path) => shell.get(&name.0).or(Some(&path.0)),
                Value::Fresh => shell.get(&name.0),
            };
            match found {
                Some(found) => drop(filled.environment.insert(name.0.clone(), found.clone())),
                None if *value == Value::Fresh => {}
                None => drop(filled.missing.insert(name.0.display().to_string())),
            }
        }
        shell.retain(|name, _| self.environment.is_none() || describes_the_pane(name));
        filled.environment.extend(shell);
        filled.environment.insert("PWD".into(), self.directory.0.clone());
        filled
    }

    /// One printable line for a shell. A secret argument is left for the person to fill in.
    pub fn manual_command(&self) -> String {
        let mut line = vec!["cd".to_owned(), quote(&self.directory.0), "&&".to_owned()];
        let variables = self.environment.iter().flatten();
        let assignments = variables.filter_map(|(name, value)| match (name.0.to_str(), value) {
            (Some(name), Value::Saved(value)) if self.assigned.iter().any(|own| own == name) => {
                Some(format!("{name}={}", quote(&value.0)))
            }
            _ => None,
        });
        line.extend(assignments);
        for word in &self.argv {
            match word {
                Word::Plain(word) => line.push(quote(&word.0)),
                Word::Withheld { name, flag, is_variable } => {
                    line.extend(flag.iter().map(|word| quote(&word.0)));
                    line.push(if *is_variable { format!("\"${name}\"") } else { SECRET.into() });
                }
            }
        }
        line.join(" ")
    }

    /// The manual command with no value from the environment, for a bug report.
    pub fn command_for_reports(&self) -> String {
        Self { assigned: Vec::new(), ..self.clone() }.manual_command()
    }

    /// The process that has this session open already, if one can be found.
    pub fn running_elsewhere(&self, session: &SessionId) -> Option<ProcessId> {
        self.locator.as_ref().filter(|_| !session.as_str().is_empty())?.find(session)
    }
}

/// Bytes that cannot be shown are written as `$'\xff'`, which bash and zsh read.
fn quote(word: &OsStr) -> String {
    let escaped = || format!("$'{}'", word.as_bytes().escape_ascii());
    word.to_str().and_then(text::shell_word).unwrap_or_else(escaped)
}

#[cfg(test)]
mod tests;
