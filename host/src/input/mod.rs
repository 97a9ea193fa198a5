//! A pane's input on its way to an agent: scanned into keys, queued, and delivered. No I/O.

pub mod delivery;
mod queue;
mod scanner;

pub use queue::Queue;
pub use scanner::{Event, Key, Scanner, Token};
