//! The right-click rows, the popup and the dashboard. They know only the control protocol.

mod attach;
mod dashboard;
mod popup;
mod request;
mod screen;
mod tui;

pub use attach::attach;
pub use dashboard::dashboard;
pub use popup::{notice, popup};
