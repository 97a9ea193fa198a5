//! The self-test's verdict, as far as the rest of the program acts on it.

use std::env::{self, consts};
use std::path::PathBuf;
use std::{fs, io};

use hibernate_core::ports::SelfTestFailure;
use hibernate_core::store::FORMAT;
use hibernate_process::file;
use hibernate_protocol::layout::version_numbers;
use hibernate_protocol::status::{Problem, Subject};
use serde_json::{Value, json};

use crate::NAME;
use crate::paths::Paths;

/// With the value `off`, no self-test is due.
pub const SWITCH: &str = "HERDR_HIBERNATE_SELF_TEST";
/// The system and the herdr release on which the project's own tests have been run.
const TRIED_SYSTEM: (&str, &str) = ("linux", "x86_64");
const TRIED_HERDR: [u32; 3] = [0, 8, 2];

/// Whether `install` should run the self-test.
pub fn is_due(herdr_version: &str) -> bool {
    let is_tried = is_tried_system() && version_numbers(herdr_version) == TRIED_HERDR;
    !is_off() && !is_tried
}

fn is_off() -> bool {
    env::var_os(SWITCH).is_some_and(|value| value == "off")
}

fn is_tried_system() -> bool {
    (consts::OS, consts::ARCH) == TRIED_SYSTEM
}

/// Whether `run` may start an agent under a relay: its test has passed, or none is due.
pub fn allows_relay(paths: &Paths) -> bool {
    match read(relay_file(paths)) {
        Some(note) => note["passed"] == true,
        None => (is_off() || is_tried_system()) && failure(paths).is_none(),
    }
}

pub fn note_relay(paths: &Paths, has_passed: bool) -> io::Result<()> {
    file::replace(&relay_file(paths), json!({"format": FORMAT, "passed": has_passed}).to_string())
}

pub fn note_failure(paths: &Paths, step: &str, is_first_stop_only: bool) -> io::Result<()> {
    let note = json!({"format": FORMAT, "step": step, "first_stop_only": is_first_stop_only});
    file::replace(&failure_file(paths), note.to_string())
}

/// The failure that pauses automatic hibernation, until `clear_failure`.
pub fn failure(paths: &Paths) -> Option<SelfTestFailure> {
    let note = read(failure_file(paths))?;
    let is_first_stop_only = note["first_stop_only"] == true;
    let message = format!(
        "automatic hibernation is paused{}, as the self-test failed at the step {}; \
         `{NAME} doctor --self-test` runs it again, and `{NAME} unpause` ends the pause",
        if is_first_stop_only { " for agents with no relay" } else { "" },
        note["step"]
    );
    let problem = Problem::new(Subject::Other, message).mended_by(format!("{NAME} unpause"));
    Some(SelfTestFailure { problem, is_first_stop_only })
}

pub fn clear_failure(paths: &Paths) -> io::Result<()> {
    match fs::remove_file(failure_file(paths)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn read(file: PathBuf) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(file).ok()?).unwrap_or_default())
}

fn failure_file(paths: &Paths) -> PathBuf {
    paths.state.join("self-test.json")
}

fn relay_file(paths: &Paths) -> PathBuf {
    paths.state.join("relay-test.json")
}
