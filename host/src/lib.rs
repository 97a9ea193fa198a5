//! The adapter between `hibernate-core` and the machine: sockets, terminals, processes and
//! files. docs/architecture.md follows a stop through both.

mod banner;
pub mod config;
pub mod conversation;
mod crash;
pub mod daemon;
pub mod handover;
pub mod herdr;
pub mod journal;
pub mod paths;
pub mod shell;
pub mod sleeper;
pub mod spawn;
pub mod stats;
pub mod store;
pub mod tty;
pub mod verdict;

pub use hibernate_core::NAME;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
