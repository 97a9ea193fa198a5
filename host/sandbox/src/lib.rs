//! Runs the policy and the rules as WebAssembly guests, and holds them to their limits.
//!
//! [`Guests`] takes a board and an event, and gives back intents and advice. It never talks to
//! herdr and stops nothing itself, so the same code serves the daemon and `policy try`.

mod bindings;
mod budget;
mod capability;
pub mod commands;
mod compile;
mod config;
mod guest;
mod guests;
mod history;
mod host;
mod outcome;
mod rate;
mod replay;
mod settings;
mod source;
mod timeline;

pub use compile::compile_main;
pub use config::{Folders, GuestConfig, Limits, Setup};
pub use guests::Guests;
pub use history::History;
pub use outcome::{Advice, Event, Intent, Outcome, Plan};
pub use settings::SettingsError;
