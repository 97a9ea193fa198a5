//! Stops idle coding agents in herdr, keeps their panes, and brings the same conversation back.
//!
//! Guests decide; the host acts and keeps the promises. One hibernation passes through
//!
//! 1. `daemon::dispatch`, which hands a menu choice or a change to the guests,
//! 2. `keeper::stop`, which inspects the agent afresh,
//! 3. `lifecycle::stop`, which decides each effect and does no I/O,
//! 4. `keeper::act`, which carries those out, and
//! 5. [`sleeper`], which holds the pane, and starts the agent again as its child.

pub mod cli;
mod config;
mod crash;
pub mod daemon;
pub mod handover;
mod herdr;
mod input;
mod journal;
mod keeper;
mod lifecycle;
mod link;
mod paths;
mod record;
mod shell;
#[cfg(test)]
mod simulation;
pub mod sleeper;
mod store;
mod tty;

/// The plugin's id and the program's name.
pub const NAME: &str = "herdr-hibernate";
const VERSION: &str = env!("CARGO_PKG_VERSION");
