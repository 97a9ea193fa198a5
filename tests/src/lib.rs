//! The test bed: herdr, agents and the plugin in a throw-away home. Start at [`Bed`].
//!
//! It reads `/proc`, so it runs on Linux only. `docs/testing.md` says how to choose between the
//! stand-ins and the real programs.

mod bed;
pub mod model;
pub mod process;
pub mod programs;
pub mod terminal;

pub use bed::{Bed, Herdr, Options, Pane, Ran, Shell};
pub use hibernate_protocol::board::State;
pub use serde_json::{Value, json};

/// Says that a test cannot run here. It writes past the test runner's capture, so it is seen.
pub fn skip(why: &str) {
    use std::io::Write;

    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", thread.name().unwrap_or("test"));
}
