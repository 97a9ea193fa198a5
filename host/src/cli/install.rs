//! `install`: the opt-in.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use hibernate_protocol::control::Request;

use super::output::{self, say};
use super::{edits, registry};
use crate::paths::Paths;
use crate::{NAME, spawn};

const WHAT_HAPPENS: &str = "\
This registers herdr-hibernate with herdr. From then on:
  - An agent that has been idle and off screen for 30 minutes (unless config.toml says otherwise)
    is stopped. Its pane stays, and a click on its tab or any key brings its conversation back.
  - An agent that is working, waiting for you, or could not be brought back as it is, stays awake.";

const LAZY_RESTORE: &str = "\
With this edit a herdr restart starts only the agents of the tab in view, each with its own flags.
`herdr-hibernate uninstall` reverts it. herdr's own `plugin uninstall` does not.";

pub fn run(paths: &Paths, yes: bool) -> Result<ExitCode> {
    registry::check_version(&registry::herdr(paths, &["--version"])?)?;
    say(WHAT_HAPPENS);
    ensure!(output::confirm("Install?", yes)?, "nothing was changed; --yes agrees without asking");
    paths.prepare()?;
    let upgraded = paths.install_binary()?;
    registry::link(paths)?;

    edits::offer(&paths.herdr_config, LAZY_RESTORE, yes, edits::restore_lazily)?;
    let key = format!("With this edit {} opens the hibernation menu.", edits::KEY);
    edits::offer(&paths.herdr_config, &key, yes, edits::bind_key)?;
    let (alias, why) =
        (edits::alias(paths)?, "With this alias, herdr's right-click menus get \"Hibernate tab\".");
    match edits::own_start_up_file()? {
        Some(file) => edits::offer(&file, why, yes, |script| edits::add_alias(script, &alias))?,
        None => say(&format!("\n{why}\nAdd it to your shell's start-up file:\n  {alias}")),
    }

    if !paths.herdr().is_running() {
        say("\nInstalled. It starts with herdr.");
        return Ok(ExitCode::SUCCESS);
    }
    // Only the key waits for this.
    let _ = paths.herdr().reload_config();
    let report = output::while_waiting("Starting the daemon", || -> Result<_> {
        if upgraded {
            // The sleepers hold the secrets meanwhile.
            spawn::end(paths)?;
        }
        Ok(spawn::ensure(paths)?.act(&Request::Reload)?)
    })?;
    report.refused.iter().for_each(|problem| say(problem));
    say(&format!(
        "\nInstalled and running. `{NAME} status` shows what each agent is waiting for.\n\
         For the right-click rows, detach, and start `herdr` again from a new shell."
    ));
    Ok(ExitCode::SUCCESS)
}
