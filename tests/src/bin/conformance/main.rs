//! The conformance suite: it runs checks on real agents in real herdr, and prints a row for each.

mod checks;
mod everyday;
mod release;
mod request;
mod run;
mod setup;
mod twin;

use std::panic::{self, AssertUnwindSafe};

use anyhow::{Result, ensure};
use clap::Parser;
use hibernate_tests::{programs, recording};

use crate::checks::CHECKS;
use crate::run::Run;
use crate::setup::Setup;

#[derive(Parser)]
struct Arguments {
    /// KIND for the installed agent, or KIND@VERSION or KIND@latest to install one
    #[arg(required = true)]
    agents: Vec<String>,
    /// Save the recording that the tests replay
    #[arg(long, conflicts_with = "skip")]
    record: bool,
    /// Start the agent without `run`
    #[arg(long)]
    no_relay: bool,
    /// Flags in place of those in the agent's file, for a release that lacks them
    #[arg(long, allow_hyphen_values = true)]
    flags: Option<String>,
    /// The same for the flags that let it run commands
    #[arg(long, allow_hyphen_values = true)]
    grant: Option<String>,
    /// Checks to leave out
    #[arg(long, value_delimiter = ',')]
    skip: Vec<String>,
    /// Run the twin test instead: with every action, or with these
    #[arg(long, num_args = 0.., value_name = "ACTION")]
    twin: Option<Vec<String>>,
    /// Leave ordinary set-ups alone instead, and count those that sleep: all, or these
    #[arg(long, num_args = 0.., value_name = "SET-UP", conflicts_with = "twin")]
    everyday: Option<Vec<String>>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    ensure!(programs::real_agents().is_some(), "set HERDR_BIN and AGENT_MODULES");
    programs::build_missing()?;
    let mut has_passed = true;
    for agent in &arguments.agents {
        has_passed &= check(agent, &arguments)?;
    }
    ensure!(has_passed, "a check failed");
    Ok(())
}

/// Returns whether every check passed.
fn check(agent: &str, arguments: &Arguments) -> Result<bool> {
    let (kind, version) =
        agent.split_once('@').map_or((agent, None), |(kind, it)| (kind, Some(it)));
    let mut setup = Setup::read(kind)?;
    setup.flags = arguments.flags.clone().unwrap_or(setup.flags);
    setup.grant = arguments.grant.clone().unwrap_or(setup.grant);
    let release = version.map(|version| release::install(kind, version, &setup)).transpose()?;
    if let Some(only) = &arguments.twin {
        return twin::check(kind, &setup, release.as_deref(), only);
    }
    if let Some(only) = &arguments.everyday {
        return everyday::check(kind, &setup, release.as_deref(), only);
    }
    let env = setup.install(kind, release.as_deref())?;
    let env = if arguments.no_relay { env.without_functions() } else { env };
    let mut run = Run::start(&env, kind, &setup);
    ensure!(run.pane.relay().is_none() == arguments.no_relay, "{kind} did not start as it was to");

    let mut cells = Vec::new();
    let checks = CHECKS.into_iter().filter(|(name, _)| !arguments.skip.iter().any(|it| it == name));
    for (name, check) in checks {
        let Ok(cell) = panic::catch_unwind(AssertUnwindSafe(|| check(&mut run))) else {
            eprintln!("{}\n{:#?}", env.describe(), run.explain());
            println!("| {agent} | {} | FAILED: {name} |", cells.join(" | "));
            keep_failure(agent, &mut run)?;
            return Ok(false);
        };
        eprintln!("{kind}, {name}: {cell}");
        cells.push(cell);
    }
    let found = run.explain().and_then(|seen| seen.version).unwrap_or_default();
    println!("| {kind} {found} | {} |", cells.join(" | "));
    if arguments.record {
        recording::save(&recording::file(kind), &run.snapshots)?;
    }
    Ok(true)
}

fn keep_failure(agent: &str, run: &mut Run) -> Result<()> {
    if let Some(seen) = run.explain().filter(|seen| !seen.processes.is_empty()) {
        run.record("the failure", &seen);
    }
    let file = programs::built(&format!("failed-{agent}.json"));
    eprintln!("Its recording is in {}", file.display());
    Ok(recording::save(&file, &run.snapshots)?)
}
