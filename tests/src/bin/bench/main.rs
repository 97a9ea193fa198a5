//! Measures the plugin on real herdr, with its baselines in the same run, and prints a table.
//!
//! `bench [--quick] [SECTION]...`. `docs/testing.md` gives the method of most sections. The others:
//!
//! - `slow`: the longest wait for a pass, asked for every 50 ms, while one pane has a transcript of
//!   200 MB or a long draft.
//! - `policy`: one call of the default policy in the host's sandbox, on a made-up view.
//! - `rules`: the time of `rule when`, a new daemon's memory before and after ten such rules, and
//!   their part of a menu and of a click, over 20 panes.

mod attach;
mod footprint;
mod measure;
mod policy;
mod relay;
mod rules;
mod search;
mod slow;
mod stop;
mod wake;

use std::env;

use anyhow::{Result, ensure};
use hibernate_tests::programs;

use crate::measure::Effort;

type Section = fn(Effort);

const SECTIONS: [(&str, Section); 13] = [
    ("exec", wake::focus_to_exec),
    ("composer", wake::focus_to_composer),
    ("stop", stop::choice_to_badge),
    ("relay", relay::overhead),
    ("slow", slow::hold_up),
    ("returned", stop::memory_returned),
    ("daemon", footprint::daemon),
    ("idle", footprint::idle_cpu),
    ("scale", footprint::scale),
    ("policy", policy::pass),
    ("rules", rules::cost),
    ("search", search::hundred),
    ("attach", attach::overhead),
];

fn main() -> Result<()> {
    let mut args: Vec<String> = env::args().skip(1).collect();
    if args == [wake::PLACEHOLDER] {
        return wake::be_the_placeholder();
    }
    let effort = Effort { quick: args.extract_if(.., |arg| arg == "--quick").count() > 0 };
    let names = SECTIONS.map(|(name, _)| name);
    ensure!(
        args.iter().all(|arg| names.contains(&&**arg)),
        "the sections are {}",
        names.join(", ")
    );
    ensure!(programs::real_herdr().is_some(), "set HERDR_BIN to the path of real herdr");
    programs::build_missing()?;

    if cfg!(debug_assertions) {
        println!("This is a dev build. For figures that count, add --profile dist.\n");
    }
    println!("{}\n\n| Measure | Result | Target |\n|---|---|---|", machine());
    for (name, section) in SECTIONS {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            section(effort);
        }
    }
    Ok(())
}

fn machine() -> String {
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    format!("{cores} cores of {}", hibernate_tests::process::machine())
}
