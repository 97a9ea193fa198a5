//! Places at which the tests can have a debug build kill itself.

use std::fs::File;

use rustix::process::{Signal, getpid, kill_process};

use crate::paths::Paths;

/// Dies here if `HIBERNATE_CRASH_AT` names this place, once for each state folder.
pub fn point(paths: &Paths, name: &str) {
    if is_due(paths, name) {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

/// Panics here, once, if `HIBERNATE_CRASH_AT` is `panic`.
pub fn panic_point(paths: &Paths) {
    assert!(!is_due(paths, "panic"), "a test asked for this");
}

fn is_due(paths: &Paths, name: &str) -> bool {
    cfg!(debug_assertions)
        && std::env::var("HIBERNATE_CRASH_AT").is_ok_and(|wanted| wanted == name)
        && File::create_new(paths.state.join(format!("crashed-{name}"))).is_ok()
}
