//! What the host offers beyond a [`Pane`](crate::Pane).

use std::fmt::Display;
use std::time::Duration;

pub use crate::sys::panes::{view, workspace_of};
pub use crate::sys::system::{
    agent_kinds, home_directory, local_time, memory_pressure, on_battery, unix_time,
};
use crate::{Error, Instant, Size, sys};

/// Adds a line to `herdr-hibernate log`.
pub fn log(message: impl Display) {
    sys::system::log(&message.to_string());
}

/// Asks to be called again at `when`, at the latest. Ask again in each such call.
pub fn call_at(when: Instant) {
    sys::system::call_at(when.0);
}

/// The machine's memory, or the cgroup's limit where that is tighter.
pub fn total_memory() -> Option<Size> {
    sys::system::total_memory().map(Size)
}

/// How much of it can be used without swapping.
pub fn available_memory() -> Option<Size> {
    sys::system::available_memory().map(Size)
}

/// What the agents of some herdr sessions use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// How many are awake or waking.
    pub awake: usize,
    /// The memory of those.
    pub memory: Size,
    /// The memory of those that are being stopped.
    pub stopping: Size,
    /// The time since a policy last stopped one unasked.
    pub since_last_stop: Option<Duration>,
}

/// The person's other herdr sessions on this machine, together.
pub fn other_sessions() -> Usage {
    let usage = sys::system::other_sessions();
    Usage {
        awake: usage.awake as usize,
        memory: Size(usage.memory),
        stopping: Size(usage.stopping),
        since_last_stop: usage.since_last_stop.map(Duration::from_millis),
    }
}

/// Sets the line with which `status` ends, until the next `changed`. Only a policy may.
pub fn set_summary(text: impl Display) {
    sys::badges::set_summary(&text.to_string());
}

/// Tells the person something. Only a policy may.
pub fn notify(text: impl Display) {
    sys::badges::notify(&text.to_string());
}

/// Saves a tab and closes it. Only a policy may, for the target of a menu choice.
pub fn park(tab: &str) -> Result<(), Error> {
    sys::agents::park(tab)
}

/// A small key-value store that outlives the daemon.
pub mod storage {
    pub use crate::sys::storage::{delete, get, keys, set};
}
