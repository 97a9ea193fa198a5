//! The conformance suite: `conformance [--record] [--no-relay] AGENT...` runs every check on real
//! agents in real herdr, and prints a row of the table in `docs/agents.md` for each.

mod checks;
mod run;
mod setup;

use std::env;
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Result, ensure};
use hibernate_tests::{programs, recording};

use crate::checks::CHECKS;
use crate::run::Run;
use crate::setup::Setup;

fn main() -> Result<()> {
    let mut kinds: Vec<String> = env::args().skip(1).collect();
    let records = kinds.extract_if(.., |arg| arg == "--record").count() > 0;
    let has_relay = kinds.extract_if(.., |arg| arg == "--no-relay").count() == 0;
    ensure!(!kinds.is_empty(), "name the agents to run, as in tests/conformance");
    ensure!(programs::real_agents().is_some(), "set HERDR_BIN and AGENT_MODULES");
    programs::build_missing()?;

    let mut has_passed = true;
    for kind in &kinds {
        let setup = Setup::read(kind)?;
        let env = setup.install(kind)?;
        let env = if has_relay { env } else { env.without_functions() };
        let mut run = Run::start(&env, kind, &setup);
        ensure!(run.pane.relay().is_some() == has_relay, "{kind} did not start as it was to");
        let mut cells = Vec::new();
        for (name, check) in CHECKS {
            let Ok(cell) = panic::catch_unwind(AssertUnwindSafe(|| check(&mut run))) else {
                eprintln!("{}\n{:#?}", env.describe(), run.explain());
                cells.push(format!("FAILED: {name}"));
                break;
            };
            eprintln!("{kind}, {name}: {cell}");
            cells.push(cell.to_owned());
        }
        println!("| `{kind}` | {} | {} |", setup.version, cells.join(" | "));
        let is_whole = !cells.iter().any(|cell| cell.starts_with("FAILED"));
        if records && is_whole {
            recording::save(kind, &run.snapshots)?;
        }
        has_passed &= is_whole;
    }
    ensure!(has_passed, "a check failed");
    Ok(())
}
