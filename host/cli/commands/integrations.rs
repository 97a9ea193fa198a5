//! herdr's integrations, for the agents whose session only herdr can name.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::output::{self, say};
use super::registry;
use herdr_hibernate::config::Config;
use herdr_hibernate::paths::Paths;

/// Offers to install each one that an agent on the `PATH` lacks.
pub fn offer(paths: &Paths, yes: bool) -> Result<()> {
    let agents = Config::agents_in_force(paths)?;
    let present = agents.programs().filter(|program| registry::on_path(program).is_some());
    for name in present.filter_map(|program| agents.missing_integration(program)) {
        say(&format!(
            "\n{name} can sleep only if it tells herdr its session. This adds that to its settings, \
             from its next start on:\n  herdr integration install {name}"
        ));
        if !output::confirm("Run it?", yes)? {
            continue;
        }
        match registry::herdr(paths, &["integration", "install", name]) {
            Ok(_) => fs::write(list(paths), format!("{}{name}\n", installed(paths)))?,
            Err(error) => say(&format!("That failed, so {name} stays awake: {error:#}")),
        }
    }
    Ok(())
}

/// Takes out those that `offer` has installed.
pub fn remove(paths: &Paths) {
    for name in installed(paths).lines() {
        if let Err(error) = registry::herdr(paths, &["integration", "uninstall", name]) {
            say(&format!("herdr's integration for {name} stays: {error:#}"));
        }
    }
}

fn list(paths: &Paths) -> PathBuf {
    paths.state.join("integrations")
}

fn installed(paths: &Paths) -> String {
    fs::read_to_string(list(paths)).unwrap_or_default()
}
