//! Every decision of herdr-hibernate, with no I/O and no clock. `clippy.toml` enforces that.
//!
//! There are three state machines, one for each process that decides:
//!
//! - [`Supervisor`] runs in the daemon. It reaches the world through the traits in [`ports`].
//! - [`sleeper::Sleeper`] relays an agent, and holds its pane while it is stopped.
//! - [`handover::Handover`] makes the first stop of an agent that has no relay.
//!
//! `tests/simulation` runs all three against a model of herdr, shells, agents and people.

pub mod config;
mod explain;
pub mod facts;
pub mod handover;
pub mod herdr;
pub mod input;
mod labels;
mod lifecycle;
pub mod link;
mod overview;
mod panes;
mod pass;
pub mod ports;
pub mod record;
mod records;
mod refused;
mod requests;
pub mod safety;
mod session;
mod sidebar;
pub mod sleeper;
mod snapshot;
pub mod store;
mod supervisor;
pub mod tags;
mod viewers;

pub use overview::row_of;
pub use panes::Refresh;
pub use requests::{Command, GuestActions, Ticket};
pub use supervisor::{Message, Query, Supervisor, Update};

/// The plugin's id and the program's name.
pub const NAME: &str = "herdr-hibernate";
