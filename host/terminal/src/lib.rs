//! The language of terminals, with no I/O: the keys and pastes that they send, and the styles and
//! modes that programs set in them.

mod key;
pub mod modes;
mod output;
mod pen;
mod scanner;
mod token;

pub use key::{Code, Key, Modifiers};
pub use output::Output;
pub use pen::{Attributes, Ink, Pen};
pub use scanner::{Event, Scanner};
pub use token::{Mouse, PASTE_END, PASTE_START, Token};
