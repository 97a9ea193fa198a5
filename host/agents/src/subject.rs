//! The facts that the caller of an inspection supplies.

use hibernate_protocol::{AgentKind, SessionId};

use jiff::Timestamp;

use crate::commands::{Entered, Traces};
use crate::defaults::Defaults;
use crate::draft::Keys;
use crate::launch::Launch;

/// An agent's pane, as herdr and the daemon know it.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub kind: &'a AgentKind,
    pub pane_shell: u32,
    /// The group leader of the foreground job, or of a suspended one.
    pub leader: u32,
    /// Whether the job runs under a relay, which takes the place of a shell when it stops.
    pub is_relayed: bool,
    pub herdr_session: Option<&'a SessionId>,
    /// The session that this very job was last known to have, or was resumed in.
    pub known_session: Option<&'a SessionId>,
    /// The command that resumes this very job, as far as we knew it exactly.
    pub known_launch: Option<&'a Launch>,
    /// The visible screen, with its styles.
    pub screen: &'a str,
    pub keys: Keys,
    /// `None` if no relay has seen its input.
    pub entered: Option<&'a Entered>,
    /// The traces of an earlier inspection of this very job.
    pub known_traces: Option<&'a Traces>,
    pub known_defaults: Option<&'a Defaults>,
    /// herdr shows it in a turn, and when the last one that herdr showed ended.
    pub is_working: bool,
    pub last_turn: Option<Timestamp>,
}
