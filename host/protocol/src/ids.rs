//! Each kind of id has a type of its own.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta] $name:ident)*) => {$(
        #[$doc]
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id)
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

id! {
    /// A pane. It changes when the pane moves, and herdr hands it out again after a restart.
    PaneId
    /// A tab.
    TabId
    /// A workspace.
    WorkspaceId
    /// A pane's terminal. It survives a move, but not a restart.
    TerminalId
    /// A conversation, as its agent names it: an id or a path.
    SessionId
    /// herdr's label for an agent program, such as `claude`.
    AgentKind
    /// One of our records. It stays the same through sleeping, waking and restarts.
    RecordId
}

/// The thing that a menu was opened on.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Pane(PaneId),
    Tab(TabId),
    Workspace(WorkspaceId),
}
