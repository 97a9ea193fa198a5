//! Runs the policy and the rules as WebAssembly guests, and holds them to their limits.
//!
//! [`Guests`] takes a panes view and an event, and gives back intents and advice. It never talks to
//! herdr and stops nothing itself, so the same code serves the daemon and `policy try`.

mod backoff;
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
mod policy;
mod rate;
mod role;
mod rule;
mod rule_list;
mod rules;
mod settings;
mod source;

pub use bundled::{Bundled, DEFAULT, WHEN};
pub use capability::{Abilities, Capability, Extra};
pub use compile::{compile_main, compiled, engine};
pub use config::{Folders, GuestConfig, Limits, Setup, check_name};
pub use description::{Description, Setting};
pub use guests::Guests;
pub use host::WallClock;
pub use outcome::{Advice, Event, Intent, Outcome, Plan};
pub use role::Role;
pub use rule_list::RuleList;
pub use settings::SettingsError;
pub use source::{Hash, Source};
