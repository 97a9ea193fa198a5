//! `uninstall`: undoes `install`, and leaves no conversation out of reach.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hibernate_protocol::control::{Request, Selection};

use super::output::{self, say};
use super::{edits, integrations, registry};
use herdr_hibernate::paths::Paths;
use herdr_hibernate::spawn;
use herdr_hibernate::store;

pub fn run(paths: &Paths, yes: bool) -> Result<ExitCode> {
    if !paths.state.exists()
        && registry::ours(paths).is_none()
        && !edits::read(&paths.herdr_config)?.contains(herdr_hibernate::NAME)
    {
        say("It is not installed.");
        return Ok(ExitCode::SUCCESS);
    }
    say(
        "This wakes every sleeping agent, takes the plugin out of herdr, and undoes install's edits.",
    );
    ensure!(
        output::confirm("Uninstall?", yes)?,
        "nothing was changed; --yes agrees without asking"
    );
    // First, so that nothing goes back to sleep.
    registry::unlink(paths).context("cannot take the plugin out of herdr's registry")?;
    let mut all_spent = true;
    for session in paths.all_sessions().context("cannot list the sessions")? {
        let Ok(session) = session.inspect_err(|error| {
            say(&format!("A session's saved agents are left alone: {error:#}"))
        }) else {
            all_spent = false;
            continue;
        };
        if session.herdr().is_running() {
            output::while_waiting("Waking the agents", || wake_all(&session))?;
        }
        all_spent &= clear_away(&session)?;
    }

    let why = "This undoes install's edit.";
    edits::offer(&paths.herdr_config, why, yes, edits::revert_config)?;
    for file in edits::start_up_files()? {
        edits::offer(&file, why, yes, edits::remove_lines)?;
    }
    integrations::remove(paths);
    // Only the key waits for this, and herdr may not be running.
    let _ = paths.herdr().reload_config();

    if !all_spent {
        say(&format!("\nUninstalled. What is saved of those stays in {}.", paths.state.display()));
        return Ok(ExitCode::SUCCESS);
    }
    if paths.state.exists() {
        fs::remove_dir_all(&paths.state)
            .with_context(|| format!("cannot delete {}", paths.state.display()))?;
    }
    say("\nUninstalled. Start `herdr` from a new shell.");
    Ok(ExitCode::SUCCESS)
}

fn wake_all(session: &Paths) -> Result<()> {
    let client = spawn::ensure(session)?;
    client.act(&Request::Reload)?;
    client.act(&Request::Wake { targets: Selection::All })?.refused.iter().for_each(|why| say(why));
    Ok(())
}

/// Ends the session's daemon, and says how to resume what is still asleep. Returns whether the
/// session's state can go.
fn clear_away(session: &Paths) -> Result<bool> {
    let _no_daemon = spawn::end(session)?;
    let running = session.herdr().is_running();
    let store = store::open(&session.session());
    let contents = store.load()?;
    let problems = [contents.problems, store.damaged()?].concat();
    let mut spent = problems.is_empty();
    problems.iter().for_each(|problem| say(problem));
    for record in contents.records {
        if running && record.sleep.is_none() && record.input.is_empty() {
            store.remove(&record.id)?;
            continue;
        }
        store::put_back_transcript(&session.session(), &record)?;
        if record.is_closed() && record.input.is_empty() {
            store.remove(&record.id)?;
        } else {
            spent = false;
        }
        say(&format!("{record} is not running. {}", record.by_hand()));
        for input in record.input.texts() {
            say(&format!("  kept input: {input}"));
        }
    }
    Ok(spent)
}
