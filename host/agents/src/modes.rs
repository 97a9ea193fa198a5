//! Brings an agent back in the permission mode that its status lines show.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use hibernate_process::file::read_toml;
use serde::Deserialize;

use crate::arguments::{Arguments, Grammar};
use crate::pattern::Pattern;

/// An entry of `[modes]` in a profile: modes of which one is in force. The first that shows counts.
#[derive(Debug, Deserialize)]
pub struct Setting(Vec<Mode>);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Mode {
    shown: Pattern,
    /// Each way to start in this mode. The first is used where the agent was started otherwise.
    flags: Vec<String>,
    /// The mode has no flag, but `shown` is its own name and no line that other modes have too.
    #[serde(default)]
    named: bool,
    /// The agent's own setting that a start with no flag obeys, in place of this mode.
    overruled_by: Option<OwnSetting>,
    /// `flags`, parsed.
    #[serde(skip)]
    forms: Vec<Arguments>,
}

/// A line in a file below the agent's folder.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnSetting {
    file: PathBuf,
    line: Pattern,
}

/// The mode that a screen shows for one setting.
pub struct Shown {
    /// The mode's place in the profile.
    pub mode: usize,
    /// The agent's own flags asked for another.
    pub overrules_flags: bool,
}

impl Setting {
    pub fn parse_flags(&mut self, grammar: &Grammar) -> Result<()> {
        let parse = |flags: &String| {
            let words: Vec<_> = flags.split_whitespace().map(OsString::from).collect();
            grammar.parse(&words).map_err(|_| anyhow!("{flags:?} in [modes] is not under `keep`"))
        };
        for mode in &mut self.0 {
            mode.forms = mode.flags.iter().map(parse).collect::<Result<_>>()?;
        }
        Ok(())
    }

    pub fn is_set_by(&self, flag: &str) -> bool {
        self.0.iter().flat_map(|mode| &mode.forms).any(|form| form.has(flag))
    }

    /// Whether a mode is known only by the lack of another's sign.
    pub fn is_fallback(&self, mode: usize) -> bool {
        self.word_for(mode).is_none() && self.0.get(mode).is_some_and(|mode| !mode.named)
    }

    /// Whether the agent's own settings in `home` would start it in another mode than this one.
    pub fn is_overruled(&self, mode: usize, home: &Path) -> bool {
        self.0[mode].overruled_by.as_ref().is_some_and(|OwnSetting { file, line }| {
            // A file that cannot be read may say anything.
            read_toml(&home.join(file)).ok().is_none_or(|text| {
                text.iter().flat_map(|text| text.lines()).any(|it| line.0.is_match(it))
            })
        })
    }

    /// A mode's name on the command line, such as `yolo`. One with no flag has no name.
    pub fn word_for(&self, mode: usize) -> Option<&str> {
        let flags = self.0.get(mode)?.flags.iter().find(|flags| !flags.is_empty())?;
        flags.rsplit([' ', '=']).next().map(|word| word.trim_start_matches('-'))
    }

    /// Changes `arguments` to ask for the mode in `labels`. `None` if they show none.
    pub fn keep(&self, labels: &[String], arguments: &mut Arguments) -> Option<Shown> {
        let is_shown = |mode: &Mode| labels.iter().any(|line| mode.shown.0.is_match(line));
        let mode = self.0.iter().position(is_shown)?;
        let forms = &self.0[mode].forms;
        let given = arguments.take(|flag| self.is_set_by(flag));
        let is_as_given = forms.iter().any(|form| form.asks_the_same(&given));
        let overrules_flags = !is_as_given && given != Arguments::default();
        arguments.extend(if is_as_given { Some(&given) } else { forms.first() });
        Some(Shown { mode, overrules_flags })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile;

    /// The flags that an agent gets back, if its mode is on screen.
    fn kept(command: &str, label: &str) -> Option<String> {
        let mut words = command.split(' ');
        let profile = profile::load_one(Path::new("/nonexistent"), &words.next()?.into())?;
        let words: Vec<_> = words.map(OsString::from).collect();
        let mut arguments = profile.arguments.parse(&words).unwrap();
        for setting in profile.modes.values() {
            setting.keep(&[label.to_owned()], &mut arguments)?;
        }
        arguments.words().join(" ".as_ref()).into_string().ok()
    }

    #[test]
    fn the_mode_on_screen_outranks_the_flags() {
        for (command, label, flags) in [
            ("qwen -y -m m", "YOLO mode (shift + tab to cycle)", "-m m -y"),
            ("qwen -y", "⏸ Ask permissions (shift + tab to cycle)", "--approval-mode default"),
            ("qwen", "plan mode (shift + tab to cycle)", "--approval-mode plan"),
            ("kimi --auto", "Never Ask plan  mock", "--auto --plan"),
            ("kimi --auto --plan", "context: 1% (15/195k)", ""),
            ("hermes --yolo", "⚕ mock │ ⚠ YOLO", "--yolo"),
            ("hermes", "⚕ mock │ ⚠ YOLO", ""),
            ("grok --permission-mode=dontAsk", "╰── mock ─╯", "--permission-mode=dontAsk"),
        ] {
            assert_eq!(kept(command, label).as_deref(), Some(flags), "{command}");
        }
    }

    #[test]
    fn a_mode_with_no_flag_is_overruled_by_a_wider_one_in_the_agents_own_config() {
        let home = tempfile::tempdir().unwrap();
        let profile = profile::load_one(home.path(), &"kimi".into()).unwrap();
        let setting = &profile.modes["permissions"];
        for (config, label, is_overruled) in [
            ("default_permission_mode = \"yolo\"", "context: 1%", true),
            ("a = 1\r\n default_permission_mode='auto'\r\n", "context: 1%", true),
            ("default_yolo = true", "context: 1%", true),
            ("default_yolo = true", "Never Ask ", false),
            (&"[".repeat(99), "context: 1%", true),
            ("# default_yolo = true\ndefault_permission_mode = \"manual\"", "context: 1%", false),
        ] {
            std::fs::write(home.path().join("config.toml"), config).unwrap();
            let shown = setting.keep(&[label.into()], &mut Arguments::default()).unwrap();
            assert_eq!(setting.is_overruled(shown.mode, home.path()), is_overruled, "{config}");
        }
    }

    #[test]
    fn a_mode_that_is_not_known_is_not_guessed() {
        assert_eq!(kept("grok --always-approve", "╰── mock · brand-new ─╯"), None);
        assert_eq!(kept("qwen -y", "? for shortcuts"), None);
    }
}
