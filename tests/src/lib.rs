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

/// A config under which an idle agent sleeps within a second or two.
pub const HASTY: &str = r#"
[policy.settings]
idle = "1s"
grace = "1s"
return_factor = 1
unread_factor = 1
pressure = false
"#;

/// A config under which nothing sleeps unless it is told to.
pub const MANUAL: &str = "[policy.settings]\nidle = \"off\"\npressure = false\n";

/// Says that a test cannot run here. It writes past the test runner's capture, so it is seen.
pub fn skip(why: &str) {
    use std::io::Write;

    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", thread.name().unwrap_or("test"));
}
