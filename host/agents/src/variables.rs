//! The environment variables that herdr and the plugin give a meaning to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// herdr gives a sidebar row, and prompts, to a process that starts with this variable.
pub const AGENT_VARIABLE: &str = "HERDR_AGENT";

/// A person or a wrapper sets this to say how the agent is resumed.
pub const COMMAND_VARIABLE: &str = "HERDR_RESUME_COMMAND";

/// We set this on a configured command, to know that command's work when we see it again.
pub const WRAPPER_VARIABLE: &str = "HERDR_HIBERNATE_WRAPPER";

/// The relay's variable that holds its `Start` as JSON, since its own arguments leave out secrets.
pub const START_VARIABLE: &str = "HERDR_HIBERNATE_START";

/// herdr's variables that describe the pane, as against those that a person sets for a command.
pub fn describes_the_pane(name: &OsStr) -> bool {
    let chosen = [AGENT_VARIABLE, COMMAND_VARIABLE, START_VARIABLE, WRAPPER_VARIABLE];
    name.as_bytes().starts_with(b"HERDR_") && !chosen.iter().any(|chosen| name == *chosen)
}
