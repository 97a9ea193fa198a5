//! The tools for guests: `policy` and `rule` on the command line, and the history that they replay.

pub mod commands;
mod fetch;
mod history;
mod replay;
mod timeline;

pub use history::History;
