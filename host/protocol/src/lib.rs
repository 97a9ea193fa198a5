//! The words that the parts of herdr-hibernate share, and the control protocol.

pub mod board;
pub mod client;
pub mod control;
mod ids;
pub mod layout;
mod refusal;
pub mod text;
pub mod units;

pub use ids::{AgentKind, PaneId, RecordId, SessionId, TabId, Target, TerminalId, WorkspaceId};
pub use refusal::Refusal;
pub use units::Moment;
