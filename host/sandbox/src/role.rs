//! The two kinds of guest.

/// The WIT world that a guest is written for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Policy,
    Rule,
}

impl Role {
    /// The command that loads such a guest.
    pub fn load_command(self) -> &'static str {
        match self {
            Self::Policy => "policy use",
            Self::Rule => "rule add",
        }
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Policy => "policy",
            Self::Rule => "rule",
        })
    }
}
