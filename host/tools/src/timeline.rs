//! A timeline of the person and their agents, apart from any policy's actions. Scenario files, the
//! recorded history and synthetic days all take this form.

use std::collections::BTreeSet;
use std::time::Duration;

use hibernate_protocol::panes_view::{Activity, Pressure};
use hibernate_protocol::{AgentKind, PaneId, TabId, WorkspaceId, units};
use serde::{Deserialize, Serialize};

/// The changes at one time. Anything that is left out stays as it was.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// The history's version. A step that has it starts afresh: it lists every pane, and its `at`
    /// is on a new clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    pub at: Offset,
    /// The date and time, with an offset or in the local zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<TabId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_memory: Option<Bytes>,
    /// With the agents that are not marked `asleep` all running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_memory: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pressure: Option<Pressure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_battery: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub panes: Vec<Patch>,
    /// Only in a scenario file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub menu: Option<Menu>,
}

/// The person opens a pane's menu.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Menu {
    pub pane: PaneId,
    /// The id or the title of a row.
    pub choose: Option<String>,
}

macro_rules! patch {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {
        /// The changes in one pane. The first mention of an id opens it.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Patch {
            pub id: PaneId,
            $(
                $(#[$doc])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type>,
            )*
        }

        impl Patch {
            pub fn of(id: PaneId) -> Self {
                Self { id, ..Self::default() }
            }

            /// Takes on what `newer` says, and returns the part of it that is news.
            pub fn update(&mut self, newer: Self) -> Self {
                let mut news = Self::of(newer.id);
                $(if newer.$field.is_some() && newer.$field != self.$field {
                    self.$field.clone_from(&newer.$field);
                    news.$field = newer.$field;
                })*
                news
            }
        }
    };
}

patch! {
    tab: TabId,
    tab_label: String,
    workspace: WorkspaceId,
    workspace_label: String,
    directory: String,
    agent: AgentKind,
    name: String,
    /// Of these four, an empty text means that it is no longer known.
    title: String,
    branch: String,
    #[serde(alias = "mode")]
    permission_mode: String,
    model: String,
    /// When its last turn ended, in milliseconds since 1970. A change of `activity` sets it too.
    last_turn: u64,
    marks: BTreeSet<String>,
    activity: Activity,
    unread: bool,
    pinned: bool,
    memory: Bytes,
    /// The host has a reason of its own not to stop it, such as work in the background.
    busy: bool,
    /// Whether it really slept. A replay follows this only when the pane opens.
    asleep: bool,
    /// The pane's screen changed while it was idle.
    output: bool,
    /// Only in a scenario file.
    screen: String,
    closed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String")]
pub struct Offset(#[serde(deserialize_with = "units::duration")] pub Duration);

impl From<Offset> for String {
    fn from(offset: Offset) -> Self {
        format!("{}ms", offset.0.as_millis())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String")]
pub struct Bytes(#[serde(deserialize_with = "units::bytes")] pub u64);

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        format!("{}MB", bytes.0 / 1_000_000)
    }
}
