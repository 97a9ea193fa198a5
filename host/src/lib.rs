//! The adapter between `hibernate-core` and the machine: sockets, terminals, processes and the
//! command line. docs/architecture.md follows a stop through both.

mod banner;
pub mod cli;
mod config;
pub mod conversation;
mod crash;
pub mod daemon;
pub mod handover;
mod herdr;
mod journal;
mod paths;
pub mod self_test;
mod shell;
pub mod sleeper;
mod spawn;
mod stats;
mod store;
mod tty;

pub use hibernate_core::NAME;

const VERSION: &str = env!("CARGO_PKG_VERSION");
