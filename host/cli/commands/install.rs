//! `install`: the opt-in.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hibernate_process::console;
use hibernate_protocol::control::Request;

use super::output::{self, say};
use super::{
    agent_functions, doctor, edits, integrations, registry, self_test, shell_function, status,
};
use herdr_hibernate::paths::Paths;
use herdr_hibernate::verdict;
use herdr_hibernate::{NAME, spawn};

const WHAT_HAPPENS: &str = "\
With herdr-hibernate in herdr:
  - An agent that has been idle and off screen for 30 minutes (`config set idle` changes that)
    is stopped. Its pane stays, and a click on its tab or any key brings its conversation back.
  - That comes later for a tab that you keep returning to: up to 30 minutes more for each return,
    and 2 hours at most. An unread result doubles the time.
  - It comes sooner when memory is short: after 10 minutes, or 2 if it is very short.
  - An agent that is working, waiting for you, or could not be brought back as it is, stays awake.";

const LAZY_RESTORE: &str = "\
With this edit a herdr restart starts only the agents of the tab in view, each with its own flags.
From herdr 0.9.2 it also ends the restore of agents that have no profile here: they leave a shell.
`herdr-hibernate uninstall` reverts it. herdr's own `plugin uninstall` does not.";

const AGENT_FUNCTIONS: &str = "\
With these functions, each agent starts under a small relay, and its stops leave your shell alone.";

pub fn run(paths: &Paths, yes: bool) -> Result<ExitCode> {
    let herdr = registry::check_version(&registry::herdr(paths, &["--version"])?)?;
    say(WHAT_HAPPENS);
    ensure!(output::confirm("Install?", yes)?, "nothing was changed; --yes agrees without asking");
    paths.prepare()?;
    let upgraded = paths.install_binary()?;
    note_offered(paths)?;
    let mut code = ExitCode::SUCCESS;
    if verdict::is_due(&herdr) {
        // An interrupted test stays due.
        verdict::note_relay(paths, false)?;
        say(&format!(
            "\nIt has not been tried with herdr {herdr} on this system, so it tests itself."
        ));
        code = u8::from(!self_test::run(paths)?).into();
    }
    registry::link(paths)?;

    edits::offer(&paths.herdr_config, &lazy_restore(paths), yes, edits::restore_lazily)?;
    let key = format!("With this edit {} opens the hibernation menu.", edits::KEY);
    edits::offer(&paths.herdr_config, &key, yes, edits::bind_key)?;
    let line = shell_function::line(paths)?;
    let why = "With this shell function, herdr's right-click menus get \"Hibernate tab\".";
    offer_line(&line, why, yes, |script| shell_function::add(script, &line))?;
    let functions = agent_functions::lines(paths)?;
    if !functions.is_empty() {
        offer_line(&functions.join("\n  "), AGENT_FUNCTIONS, yes, |script| {
            Ok(functions.iter().fold(script.to_owned(), |all, line| edits::add_line(&all, line)))
        })?;
    }
    integrations::offer(paths, yes)?;
    if registry::on_path(NAME).is_none() {
        let line = edits::path_line(paths)?;
        let why = format!("With this, new shells find `{NAME}`.");
        offer_line(&line, &why, yes, |script| Ok(edits::add_line(script, &line)))?;
    }

    if !paths.herdr().is_running() {
        say("\nInstalled. It starts with herdr.");
        return Ok(code);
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
    let status = output::while_waiting("Looking at the agents", || {
        spawn::ensure(paths)?.status().map_err(anyhow::Error::from)
    })?;
    say(&format!(
        "\nInstalled and running. For the right-click rows, detach, and start `herdr` again from a \
new shell.\nThis is what happens to each agent, as `{NAME} status` shows it at any time:\n"
    ));
    console::print(&status::outlook(&status));
    Ok(code)
}

fn offer_line(
    line: &str,
    why: &str,
    yes: bool,
    change: impl FnOnce(&str) -> Result<String>,
) -> Result<()> {
    match edits::own_start_up_file()? {
        Some(file) => edits::offer(&file, why, yes, change)?,
        None => say(&format!("\n{why}\nAdd it to your shell's start-up file:\n  {line}")),
    }
    Ok(())
}

fn lazy_restore(paths: &Paths) -> String {
    let running = match doctor::restored_only_by_herdr(paths) {
        agents if agents.is_empty() => String::new(),
        agents => format!("\nRunning now, and with no profile: {}.", agents.join(", ")),
    };
    format!("{LAZY_RESTORE}{running}")
}

fn offered(paths: &Paths) -> PathBuf {
    paths.state.join("offered")
}

/// Whether the person has been asked about these edits.
pub fn was_offered(paths: &Paths) -> bool {
    offered(paths).exists()
}

pub fn note_offered(paths: &Paths) -> Result<()> {
    Ok(fs::write(offered(paths), "")?)
}
