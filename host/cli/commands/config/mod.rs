//! `config`: shows the settings, and changes them only to something that loads.

mod key;
mod show;

use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use clap::Subcommand;
use hibernate_core::config::Host;
use hibernate_process::console;
use hibernate_process::file::{Mistake, check_nesting, read_toml, replace};
use hibernate_protocol::text;
use hibernate_sandbox::{Guests, WallClock};
use hibernate_tools::commands::edit::{self, Edit};

use super::output::{self, say};
use herdr_hibernate::config::Config;
use herdr_hibernate::paths::Paths;

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Change a setting
    #[command(after_help = "Examples:
  herdr-hibernate config set idle 10m
  herdr-hibernate config set agents.codex off
  herdr-hibernate config set 'directories.~/work/prod' 4h
  herdr-hibernate config set save.screens false")]
    Set {
        /// A setting of the policy, or a dotted key of config.toml
        key: String,
        /// TOML, or else text
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Put a setting back to its default
    Unset { key: String },
    /// Open config.toml in $VISUAL or $EDITOR, and check it before it is saved
    Edit,
}

pub fn run(paths: &Paths, command: Option<ConfigCommand>, with_limits: bool) -> Result<()> {
    match command {
        None => {
            show::run(paths, with_limits)?;
            let config = Config::read(&paths.config_file())?;
            load(paths, &config, None)
                .context("these are not in force; `config edit` can mend them")
        }
        Some(ConfigCommand::Set { key, value }) => {
            set(paths, &key, Some(edit::typed_value(&value)))
        }
        Some(ConfigCommand::Unset { key }) => set(paths, &key, None),
        Some(ConfigCommand::Edit) => open_editor(paths),
    }
}

fn set(paths: &Paths, key: &str, value: Option<toml::Value>) -> Result<()> {
    let path = key::resolve(key)?;
    let file = paths.config_file();
    let name = key::display(&path);
    let done = match &value {
        Some(value) => format!("{name} is now {value}"),
        None => format!("{name} is back to its default"),
    };
    let is_removal = value.is_none();
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    let edit = Edit::of(&file, |document| match value {
        Some(value) => edit::set_key(document, &path, value),
        None => edit::unset_key(document, &path),
    })?;
    ensure!(edit.is_change() || !is_removal, "{name} is not set in {}", file.display());
    if let Err(error) = check(paths, &edit.new) {
        // A line's number would be that in a text which the person has not seen.
        let cause = match error.downcast::<Mistake>() {
            Ok(mistake) => mistake.cause,
            Err(error) => format!("{error:#}"),
        };
        bail!("{cause}\nNothing was changed. `config edit` can change several things at once.");
    }
    edit.save()?;
    announce(paths, &done)
}

fn open_editor(paths: &Paths) -> Result<()> {
    let file = paths.config_file();
    let folder = tempfile::tempdir()?;
    // A file that is not UTF-8 is to be mended here too, so it is copied as bytes.
    let read = || match file.symlink_metadata() {
        Ok(_) => fs::read(&file).with_context(|| format!("cannot read {}", file.display())),
        Err(_) => Ok(Vec::new()),
    };
    let before = read()?;
    let draft = folder.path().join("config.toml");
    fs::write(&draft, &before)?;
    let named = |name| env::var(name).ok().filter(|editor| !editor.is_empty());
    let editor = named("VISUAL").or(named("EDITOR")).unwrap_or("vi".into());
    let saved = loop {
        // The variable is a command line, as git has it.
        let script = format!("{editor} \"$1\"");
        let status = Command::new("sh").args(["-c", &script, "sh"]).arg(&draft).status()?;
        if fs::read(&draft)? == before {
            ensure!(status.success(), "{editor} failed ({status}); set $EDITOR to your editor");
            say("Nothing was changed.");
            return Ok(());
        } else if !status.success() {
            break Err(anyhow!("{editor} failed ({status})"));
        }
        let text = read_toml(&draft).map(Option::unwrap_or_default).map_err(Into::into);
        match text.and_then(|text| check(paths, &text).map(|()| text)) {
            Ok(_) if read().ok().as_ref() != Some(&before) => {
                break Err(anyhow!("config.toml was changed meanwhile"));
            }
            Ok(text) => break replace(&file, text).context("config.toml cannot be written"),
            Err(error) => {
                console::warn(&(text::plain_lines(&format!("{error:#}")) + "\n"));
                if !output::confirm("Edit it again?", false)? {
                    break Err(anyhow!("it does not load"));
                }
            }
        }
    };
    if let Err(error) = saved {
        let draft = folder.keep().join("config.toml");
        bail!("{error:#}, so nothing was changed. Your text is in {}", draft.display());
    }
    announce(paths, "Saved")
}

/// Loads what `text` changes. A guest that it leaves as it is does not stand in the way.
fn check(paths: &Paths, text: &str) -> Result<()> {
    check_nesting(text)?;
    let new = Config::parse(text)?;
    let old = Config::read(&paths.config_file()).ok();
    let is_as_it_was = old.as_ref().is_some_and(|old| old.host.survey == new.host.survey);
    ensure!(
        is_as_it_was || Host::SURVEYS.contains(&new.host.survey),
        "`survey` must be from 100 ms to 10 minutes"
    );
    load(paths, &new, old.as_ref())
}

/// Loads the profiles, and each guest that is not as in `old`.
fn load(paths: &Paths, config: &Config, old: Option<&Config>) -> Result<()> {
    config.agents(paths)?;
    let new = config.guests(paths);
    let folders = paths.guest_folders();
    let old = old.map(|old| old.guests(paths)).filter(|old| old.limits == new.limits);
    paths.prepare()?;
    for guest @ (role, name, config) in new.guests() {
        if !old.iter().flat_map(|old| old.guests()).any(|known| known == guest) {
            let alone = new.alone(role, name, config.clone());
            let load = || super::block_on(Guests::trial(&alone, &folders, WallClock::Real));
            output::while_waiting("Checking", load)?;
        }
    }
    Ok(())
}

fn announce(paths: &Paths, done: &str) -> Result<()> {
    let daemon =
        paths.herdr().is_running().then(|| herdr_hibernate::spawn::ensure(paths)).transpose()?;
    hibernate_tools::commands::reload(daemon.as_ref(), &text::plain(done))
}
