//! Sorts a command and its environment into what is saved and what is withheld.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use hibernate_process::Environment;
use hibernate_protocol::SessionId;

use crate::arguments::is_flag;
use crate::config::{Names, ResumeConfig, Template, matches};
use crate::launch::{Launch, Secrets, Value, Word};
use crate::raw::Raw;
use crate::secrecy::{holds_credential, is_harmless, suggests_credential};
use crate::variables::{COMMAND_VARIABLE, WRAPPER_VARIABLE, describes_the_pane};

/// Variables that belong to one login, terminal or shell.
const FRESH: &str = "_ SHLVL PWD OLDPWD LINES COLUMNS SSH_AUTH_SOCK SSH_AGENT_PID SSH_CLIENT \
    SSH_CONNECTION SSH_TTY GPG_TTY GPG_AGENT_INFO DISPLAY WAYLAND_DISPLAY XAUTHORITY WINDOWID \
    DBUS_* XDG_SESSION_* XDG_SEAT XDG_VTNR XDG_ACTIVATION_TOKEN DESKTOP_STARTUP_ID \
    SESSION_MANAGER INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID MEMORY_PRESSURE_* \
    SWAYSOCK I3SOCK NIRI_SOCKET HYPRLAND_* TMUX TMUX_PANE STY ZELLIJ* TERM_SESSION_ID ITERM_* \
    KITTY_* WEZTERM_* ALACRITTY_* GHOSTTY_* GNOME_TERMINAL_* KONSOLE_* WT_SESSION WSL_INTEROP \
    VSCODE_* SECURITYSESSIONID LaunchInstanceID XPC_* STARSHIP_SESSION_KEY ATUIN_SESSION \
    ATUIN_HISTORY_ID";

/// The fresh variables that give access. An agent may have been started with less on purpose.
const GRANTS: &str = "SSH_AUTH_SOCK GPG_AGENT_INFO DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_*";

/// Variables that are no secret, though their values are not short words.
const SAVED: &str = "PATH MANPATH HOME LANG LC_* TZ TERM TERM_PROGRAM* EDITOR VISUAL PAGER LESS* \
    LS_COLORS LSCOLORS NODE_OPTIONS NO_PROXY no_proxy HTTP_PROXY HTTPS_PROXY http_proxy https_proxy";

/// Whether a variable is one that the pane's shell gives anew at each wake.
pub fn is_fresh(name: &OsStr) -> bool {
    listed(FRESH, &name.to_string_lossy())
}

/// A command line that anyone may read.
pub fn without_secrets(argv: &[OsString]) -> Vec<OsString> {
    let sorter = Sorter { config: &ResumeConfig::default(), saved: &Names::default() };
    let words = sorter.words(argv, &SessionId::default(), &mut Vec::new());
    words.iter().flat_map(Word::shown).collect()
}

fn listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|pattern| matches(pattern, name))
}

/// The rules that decide where a value goes.
pub struct Sorter<'a> {
    pub config: &'a ResumeConfig,
    /// The profile's `save_env`.
    pub saved: &'a Names,
}

impl Sorter<'_> {
    /// `shell` is the environment that the pane's shell was started with.
    pub fn capture(
        &self,
        directory: &Path,
        argv: &[OsString],
        session: &SessionId,
        environment: &Environment,
        shell: &Environment,
    ) -> (Launch, Secrets) {
        let mut secrets = Secrets::default();
        let mut variables = Vec::new();
        let mut assigned = Vec::new();
        for (raw_name, value) in environment.iter().filter(|(name, _)| !describes_the_pane(name)) {
            let name = raw_name.to_string_lossy();
            let is_fresh = listed(FRESH, &name) && !self.config.save_env.contains(&name);
            let is_chosen = value.is_empty() || shell.get(raw_name).is_some_and(|its| its != value);
            let place =
                if is_chosen && listed(GRANTS, &name) && !self.config.fresh_env.contains(&name) {
                    Value::Saved(Raw::new(value))
                } else if is_fresh
                    && name == "SSH_AUTH_SOCK"
                    && !shell.contains_key(raw_name)
                    && !self.config.fresh_env.contains(&name)
                {
                    // A start-up file may have set it, or the agent's own command line.
                    Value::Socket(Raw::new(value))
                } else if is_fresh || self.config.fresh_env.contains(&name) {
                    Value::Fresh
                } else if self.may_save(&name, value) {
                    let is_own = shell.get(raw_name) != Some(value) && !listed(SAVED, &name);
                    if is_own && is_identifier(&name) && !name.starts_with("HERDR_") {
                        assigned.push(name.into_owned());
                    }
                    Value::Saved(Raw::new(value))
                } else {
                    secrets.variables.push((Raw::new(raw_name), Raw::new(value)));
                    Value::Withheld
                };
            variables.push((Raw::new(raw_name), place));
        }
        // A shell's start-up files set many variables, and the line must stay one to read.
        if assigned.len() > 6 {
            assigned.retain(|name| self.saved.contains(name));
        }
        let argv = self.words(argv, session, &mut secrets.arguments);
        let launch = Launch::plain(directory.to_owned(), Vec::new());
        (Launch { argv, environment: Some(variables), assigned, ..launch }, secrets)
    }

    /// Withholds each saved variable that an earlier release, or an earlier config, let go to disk.
    pub fn scrub(&self, launch: &mut Launch) -> Secrets {
        let mut secrets = Secrets::default();
        for (name, value) in launch.environment.iter_mut().flatten() {
            let text = name.0.to_string_lossy();
            if let Value::Saved(saved) = value
                && !listed(GRANTS, &text)
                && !self.may_save(&text, &saved.0)
            {
                secrets.variables.push((name.clone(), saved.clone()));
                *value = Value::Withheld;
            }
        }
        secrets
    }

    fn may_save(&self, name: &str, value: &OsStr) -> bool {
        if self.config.secret_env.contains(name) {
            false
        } else if self.config.save_env.contains(name) || name == WRAPPER_VARIABLE {
            true
        } else if name == COMMAND_VARIABLE {
            Template::try_from(value.display().to_string()).is_ok_and(|template| {
                let session = SessionId::from("id");
                let mut withheld = Vec::new();
                self.words(&template.fill(&session, &[], None), &session, &mut withheld);
                withheld.is_empty()
            })
        } else if listed(SAVED, name) || self.saved.contains(name) {
            name == "PATH" || !holds_credential(value)
        } else {
            is_harmless(name, value)
        }
    }

    pub fn words(
        &self,
        argv: &[OsString],
        session: &SessionId,
        withheld: &mut Vec<Raw>,
    ) -> Vec<Word> {
        let mut words = Vec::new();
        for (at, word) in argv.iter().enumerate() {
            let before = |back| at.checked_sub(back).map(|at| argv[at].to_string_lossy());
            let flag = before(1).filter(|flag| flag.starts_with('-') && !flag.contains('='));
            let flag = flag.filter(|flag| flag != "--" && !is_flag(word));
            let variable = before(1).filter(|_| before(2).is_some_and(|flag| flag == "--setenv"));

            let is_secret = match (&variable, &flag) {
                _ if at == 0 || is_selector(word, session) => false,
                (Some(name), _) => !self.may_save(name, word),
                (_, Some(flag)) if suggests_credential(flag) => !is_harmless_setting(word),
                _ => holds_credential(word),
            };
            if !is_secret {
                words.push(Word::Plain(Raw::new(word)));
                continue;
            }
            withheld.push(Raw::new(word));
            let is_only_value = argv.get(at + 1).is_none_or(|next| is_flag(next));
            let is_variable = variable.as_deref().is_some_and(is_identifier);
            let (name, flag_words) = match (variable, flag) {
                (Some(name), _) => (name.into_owned(), 2),
                (_, Some(flag)) => {
                    let goes_with_it = is_only_value || suggests_credential(&flag);
                    (format!("the value of {flag}"), usize::from(goes_with_it))
                }
                _ => (format!("argument {at}"), 0),
            };
            let mut flag = Vec::new();
            while flag.len() < flag_words
                && let Some(Word::Plain(word)) = words.pop_if(|word| matches!(word, Word::Plain(_)))
            {
                flag.insert(0, word);
            }
            words.push(Word::Withheld { name, flag, is_variable });
        }
        words
    }
}

/// After `--key-file` a path that exists is no credential.
fn is_harmless_setting(word: &OsStr) -> bool {
    Path::new(word).is_absolute() && Path::new(word).exists()
}

/// The session's id looks as random as a token does.
fn is_selector(word: &OsStr, session: &SessionId) -> bool {
    let word = word.to_string_lossy();
    let value = word.split_once('=').filter(|_| word.starts_with('-')).map_or(&*word, |(_, id)| id);
    let id = session.as_str();
    id == value || id.split_once(':').is_some_and(|(head, tail)| value == head || value == tail)
}

fn is_identifier(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(allowed)
}
