//! The context that every part of the supervisor is given for one pass.

use crate::config::Settings;
use crate::ports::{Herdr, Ports, System};
use crate::snapshot::IndexedSnapshot;
use crate::store::{Disk, Store};

#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub herdr: &'a dyn Herdr,
    pub system: &'a dyn System,
    pub store: &'a Store<dyn Disk>,
    pub config: &'a Settings,
    pub snapshot: &'a IndexedSnapshot,
    pub switches: Switches,
}

/// The state of the herdr session as a whole.
#[derive(Debug, Clone, Copy)]
pub struct Switches {
    pub is_enabled: bool,
    pub is_paused: bool,
    pub has_first_stop_failed: bool,
    /// Whether herdr's present run was told to start agents by itself.
    pub herdr_resumes: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        ports: Ports<'a>,
        config: &'a Settings,
        snapshot: &'a IndexedSnapshot,
        switches: Switches,
    ) -> Self {
        let Ports { herdr, system, store } = ports;
        Self { herdr, system, store, config, snapshot, switches }
    }
}
