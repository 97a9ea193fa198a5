//! The guests that ship in the program. `scripts/guests bundle` builds them.

use crate::role::Role;

/// The name of the policy that runs unless the config names another.
pub const DEFAULT: &str = "default";
/// The name of the rule that runs one-line rules.
pub const WHEN: &str = "when";

#[derive(Debug, PartialEq, Eq)]
pub struct Bundled {
    pub name: &'static str,
    pub role: Role,
    pub(crate) bytes: &'static [u8],
}

macro_rules! bundled {
    ($($role:ident $name:literal,)*) => {
        [$(Bundled {
            name: $name,
            role: Role::$role,
            bytes: include_bytes!(concat!("../../../guest/bundled/", $name, ".wasm")),
        }),*]
    };
}

static ALL: [Bundled; 7] = bundled! {
    Policy "default",
    Policy "one-tab",
    Rule "when",
    Rule "keep-awake",
    Rule "screen-rule",
    Rule "snooze",
    Rule "working-hours",
};

impl Bundled {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    pub fn default_policy() -> &'static Self {
        &ALL[0]
    }

    pub fn when() -> &'static Self {
        &ALL[2]
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|bundled| bundled.name == name)
    }
}
