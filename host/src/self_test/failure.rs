//! The note of a failed self-test. While it is there, automatic hibernation is paused.

use std::path::PathBuf;
use std::{fs, io};

use hibernate_core::store::FORMAT;
use hibernate_process::file;
use serde_json::{Value, json};

use crate::NAME;
use crate::paths::Paths;

fn path(paths: &Paths) -> PathBuf {
    paths.state.join("self-test.json")
}

pub fn write(paths: &Paths, step: &str) -> io::Result<()> {
    file::replace(&path(paths), json!({"format": FORMAT, "step": step}).to_string())
}

/// The reason, as `status` gives it.
pub fn read(paths: &Paths) -> Option<String> {
    let note: Value = serde_json::from_slice(&fs::read(path(paths)).ok()?).unwrap_or_default();
    Some(format!(
        "automatic hibernation is paused, as the self-test failed at the step {}; \
         `{NAME} doctor --self-test` runs it again, and `{NAME} unpause` ends the pause",
        note["step"]
    ))
}

pub fn clear(paths: &Paths) -> io::Result<()> {
    match fs::remove_file(path(paths)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
