//! The words that the parts of herdr-hibernate share, and the control protocol.

// Every other crate depends on this one, so this is the first error that a build meets.
#[cfg(not(unix))]
compile_error!("herdr-hibernate runs on Linux and macOS only. On Windows, use it inside WSL.");

pub mod advice;
#[cfg(unix)]
pub mod client;
pub mod control;
pub mod explanation;
mod ids;
pub mod layout;
pub mod panes_view;
mod refusal;
pub mod screen;
pub mod status;
pub mod text;
pub mod units;

pub use ids::{AgentKind, PaneId, RecordId, SessionId, TabId, Target, TerminalId, WorkspaceId};
pub use refusal::Refusal;
pub use units::Moment;
