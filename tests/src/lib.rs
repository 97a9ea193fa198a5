//! The test environment: herdr, agents and the plugin in a throw-away home. Start at [`TestEnv`].
//!
//! ```text
//! let env = TestEnv::installed(HASTY); // herdr and the plugin, in a throw-away home
//! let pane = env.idle_agent("claude"); // a background tab, after one turn
//! pane.wait_for_badge("💤");
//! pane.show();
//! pane.assert_remembers();
//! ```
//!
//! A `TestEnv` clears the environment, and ends every process in its home when it is dropped. Wait
//! for a condition, never for a time. Most waits ask for the daemon's last view, since `status`
//! would cause the very pass that an event should have caused.
//!
//! The mock model answers `REPLY-N` to the Nth prompt. The prompt `HOLD` keeps the agent working
//! until `env.model().release()`, and `CALL TOOL {JSON}` makes it use a tool.
//!
//! `docs/testing.md` says how to choose between the stand-ins and the real programs.

pub mod model;
pub mod process;
pub mod programs;
pub mod recording;
pub mod terminal;
mod test_env;

pub use hibernate_protocol::panes_view::State;
pub use serde_json::{Value, json};
pub use test_env::{Herdr, Options, Pane, Ran, Shell, TestEnv};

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

/// All that a test may lack under `CI`.
#[derive(Debug, Clone, Copy)]
pub enum Need {
    Linux,
    RealHerdr,
    Root,
}

/// Says that a test cannot run here. Under `CI`, which installs what it needs, that is a failure.
pub fn skip(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "a test may not be skipped under CI: {why}");
    say_skipped(why);
}

/// The same, for what CI cannot have.
pub fn skip_without(need: Need, why: &str) {
    say_skipped(&format!("{why} (it needs {need:?})"));
}

/// Writes past the test runner's capture, so that it is seen.
fn say_skipped(why: &str) {
    use std::io::Write;

    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", thread.name().unwrap_or("test"));
}
