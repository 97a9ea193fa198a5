//! Installs a named release of an agent, apart from any other.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hibernate_tests::programs;

use crate::setup::Setup;

pub const LATEST: &str = "latest";

/// Returns the folder of its programs. `AGENT_RELEASES` names where releases are kept.
pub fn install(kind: &str, version: &str, setup: &Setup) -> Result<PathBuf> {
    let kept = env::var_os("AGENT_RELEASES").map(PathBuf::from);
    let folder =
        kept.unwrap_or_else(|| programs::built("agent-releases")).join(format!("{kind}-{version}"));
    let programs = folder.join(if setup.npm.is_empty() { "bin" } else { "node_modules/.bin" });
    if version != LATEST && programs.exists() {
        return Ok(programs);
    }
    if let Some((agent, others)) = setup.npm.split_first() {
        let mut npm = Command::new("npm");
        run(npm
            .args(["install", "--prefix"])
            .arg(&folder)
            .arg(format!("{agent}@{version}"))
            .args(others))?;
    } else {
        let (agent, others) = setup.pypi.split_first().context("its file names no package")?;
        let agent = if version == LATEST { agent.clone() } else { format!("{agent}=={version}") };
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        run(Command::new(programs.join("pip"))
            .args(["install", "--upgrade", &agent])
            .args(others))?;
    }
    Ok(programs)
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
