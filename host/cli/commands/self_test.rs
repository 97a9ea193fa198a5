//! `doctor --self-test`.

use std::env::{self, consts};

use anyhow::Result;
use hibernate_process::console;

use super::output::{self, Colour, paint, say};
use super::registry;
use crate::self_test::{FIRST_STOP, STEPS, SelfTest};
use herdr_hibernate::paths::Paths;
use herdr_hibernate::verdict;
use herdr_hibernate::{NAME, VERSION};

/// Prints each step's result, and returns whether all passed. A failure pauses automatic hibernation.
pub fn run(paths: &Paths) -> Result<bool> {
    let herdr = registry::check_version(&registry::herdr(paths, &["--version"])?)?;
    let mut test = SelfTest::new(paths, registry::herdr_program())?;
    for (name, step) in STEPS {
        let is_first_stop = name == FIRST_STOP;
        if is_first_stop && paths.state.exists() {
            verdict::note_relay(paths, true)?;
        }
        let Err(error) = output::while_waiting(name, || step(&mut test)) else {
            console::print(&format!("{}  {name}\n", paint(Colour::Green, "ok  ")));
            continue;
        };
        anyhow::ensure!(!test.was_interrupted(), "the self-test was interrupted");
        console::print(&format!("{}  ", paint(Colour::Red, "FAIL")));
        let shell = env::var("SHELL").unwrap_or_default();
        say(&format!(
            "{name}: {error:#}\n\nPlease report all of this output.\n\
             {NAME} {VERSION}, herdr {herdr}, {} on {}, {shell}\n{}",
            consts::OS,
            consts::ARCH,
            test.traces().trim_end()
        ));
        if paths.state.exists() {
            verdict::note_relay(paths, is_first_stop)?;
            verdict::note_failure(paths, name, is_first_stop)?;
            let scope = if is_first_stop { " of agents that start past `run`" } else { "" };
            say(&format!("\nAutomatic hibernation{scope} is paused until `{NAME} unpause`."));
        }
        return Ok(false);
    }
    if verdict::failure(paths).is_some() {
        say(&format!("\nAn earlier failure paused hibernation. `{NAME} unpause` ends that."));
    }
    Ok(true)
}
