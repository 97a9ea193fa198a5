//! A pane's input on its way to an agent: queued as it came, previewed, and replayed. No I/O.

pub mod delivery;
mod pending;
mod piece;
mod preview;
mod queue;
mod stroke;
mod watch;

pub use pending::{Input, PendingInput};
pub use preview::Preview;
pub use queue::Queue;
pub use stroke::{Doubt, Edit, Role, Stroke};

/// Empties the line in every mode of every shell. In vi's command mode `S` does so and starts
/// inserting. Elsewhere it is a letter, which Ctrl-U then erases with the rest.
pub const ERASE_LINE: &str = "S\x15";
