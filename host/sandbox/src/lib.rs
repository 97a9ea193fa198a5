//! Runs the policy and the rules as WebAssembly guests, and holds them to their limits.
//!
//! [`Guests`] takes a panes view and an event, and gives back intents and advice. It never talks to
//! herdr and stops nothing itself, so the same code serves the daemon and `policy try`.

mod bindings;
mod budget;
mod bundled;
mod capability;
mod compile;
mod config;
mod description;
mod guest;
mod guests;
mod host;
mod linker;
mod outcome;
mod rate;
mod settings;
mod source;

pub use bundled::{Bundled, DEFAULT};
pub use capability::{Abilities, Capability};
pub use compile::{compile_main, compiled, engine};
pub use config::{Folders, GuestConfig, Limits, Role, Setup, check_name};
pub use description::{Description, Setting};
pub use guests::Guests;
pub use host::WallClock;
pub use outcome::{Advice, Event, Intent, Outcome, Plan};
pub use settings::SettingsError;
pub use source::{Hash, Source};
