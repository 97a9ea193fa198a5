//! What the host offers beyond a [`Pane`](crate::Pane).

use std::fmt::Display;

pub use crate::sys::panes::{view, workspace_of};
pub use crate::sys::system::{local_time, memory_pressure, unix_time};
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
