//! Every decision of herdr-hibernate, with no I/O and no clock. `clippy.toml` enforces that.
//!
//! There are two state machines, one for each long-lived process:
//!
//! - [`Supervisor`] runs in the daemon. It reaches the world through the traits in [`ports`].
//! - [`sleeper::Sleeper`] runs in a hibernated pane, and relays its agent once that is woken.
//!
//! Whether a step is safe is decided in [`safety`], and nowhere else. `tests/simulation` runs both
//! machines against a model of herdr, agents and people.

pub mod config;
mod explain;
pub mod facts;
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
mod requests;
pub mod safety;
mod session;
mod sidebar;
pub mod sleeper;
mod snapshot;
pub mod store;
mod supervisor;
mod viewers;

pub use overview::row_of;
pub use panes::Refresh;
pub use requests::{Command, GuestActions, Ticket};
pub use supervisor::{Message, Query, Supervisor, Update};

/// The plugin's id and the program's name.
pub const NAME: &str = "herdr-hibernate";
