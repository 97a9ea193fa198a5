//! `doctor --self-test`.

use std::env::{self, consts};

use anyhow::Result;
use hibernate_process::console;
use hibernate_protocol::layout::version_numbers;

use super::output::{self, Colour, paint, say};
use super::registry;
use crate::paths::Paths;
use crate::self_test::{STEPS, SWITCH, SelfTest, failure};
use crate::{NAME, VERSION};

/// The systems and herdr releases on which the project's own tests have been run.
const TRIED: [(&str, &str, [u32; 3]); 1] = [("linux", "x86_64", [0, 8, 2])];

/// Whether `install` should run it.
pub fn is_due(herdr_version: &str) -> bool {
    let is_this = |&(os, arch, herdr): &(_, _, [u32; 3])| {
        (os, arch) == (consts::OS, consts::ARCH) && version_numbers(herdr_version) == herdr
    };
    env::var_os(SWITCH).is_none_or(|value| value != "off") && !TRIED.iter().any(is_this)
}

/// Prints each step's result, and returns whether all passed. A failure pauses automatic hibernation.
pub fn run(paths: &Paths) -> Result<bool> {
    let herdr = registry::check_version(&registry::herdr(paths, &["--version"])?)?;
    let mut test = SelfTest::new(paths, registry::herdr_program())?;
    for (name, step) in STEPS {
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
            failure::write(paths, name)?;
            say(&format!("\nAutomatic hibernation is paused until `{NAME} unpause`."));
        }
        return Ok(false);
    }
    if failure::read(paths).is_some() {
        say(&format!("\nAn earlier failure paused hibernation. `{NAME} unpause` ends that."));
    }
    Ok(true)
}
