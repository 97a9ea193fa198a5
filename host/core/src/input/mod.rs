//! A pane's input on its way to an agent: scanned into keys, queued, and delivered. No I/O.

pub mod delivery;
mod queue;
mod scanner;

pub use queue::Queue;
pub use scanner::{Event, Key, Scanner, Token};

/// Empties the line in every mode of every shell. In vi's command mode `S` does so and starts
/// inserting. Elsewhere it is a letter, which Ctrl-U then erases with the rest.
pub const ERASE_LINE: &str = "S\x15";
/// These ask a terminal to put brackets around pastes, and to stop.
pub const PASTE_ON: &str = "\x1b[?2004h";
pub const PASTE_OFF: &str = "\x1b[?2004l";
