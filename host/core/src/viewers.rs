//! The tabs in view besides the one with herdr's focus.
//!
//! From 0.9 each client of herdr shows a tab of its own, and no request tells which. So this goes by
//! what `attach` reads on its screen, and by the focus reports that sleepers and relays get.

use std::collections::BTreeMap;
use std::time::Duration;

use hibernate_process::ProcessId;
use hibernate_protocol::control::VIEW_LEASE;
use hibernate_protocol::{Moment, TabId};

use crate::link::SleeperState;
use crate::panes::Panes;
use crate::ports::System;
use crate::snapshot::IndexedSnapshot;

/// How long a focus report holds. A client that is cut off sends none to take it back.
const FOCUS_LEASE: Duration = Duration::from_hours(4);

#[derive(Default)]
pub struct Viewers {
    /// The tabs that each `attach` last reported, and when.
    attached: BTreeMap<u32, (Vec<TabId>, Moment)>,
    /// The sleepers whose pane has a client's focus, and until when that is believed.
    focused: BTreeMap<ProcessId, Moment>,
}

impl Viewers {
    /// Returns whether that is news.
    pub fn attached(&mut self, client: u32, tabs: Vec<TabId>, now: Moment) -> bool {
        let last = self.attached.insert(client, (tabs.clone(), now));
        last.is_none_or(|(last, _)| last != tabs)
    }

    pub fn tabs(
        &mut self,
        system: &dyn System,
        snapshot: &IndexedSnapshot,
        panes: &Panes,
    ) -> Vec<TabId> {
        if !snapshot.layout().has_separate_views() || !snapshot.has_client {
            return Vec::new();
        }
        let now = snapshot.at;
        self.attached.retain(|_, (_, at)| now.since(*at) < VIEW_LEASE);
        let mut tabs: Vec<_> = self.attached.values().flat_map(|(tabs, _)| tabs).cloned().collect();

        let earlier = std::mem::take(&mut self.focused);
        for pane in snapshot.panes() {
            let sleeper = panes.get(pane).and_then(|tracked| tracked.sleeper.as_ref());
            let Some(sleeper) = sleeper.map(|sleeper| sleeper.process) else { continue };
            let Some(status) = system.sleeper_status(sleeper).filter(|it| it.has_focus) else {
                continue;
            };
            // A starting agent has yet to ask for reports, so the client may have left unheard.
            let is_starting = matches!(status.state, SleeperState::Starting { .. });
            let until = if is_starting && !snapshot.is_in_view(&pane.tab_id) {
                now
            } else {
                earlier.get(&sleeper).copied().unwrap_or(now + FOCUS_LEASE)
            };
            self.focused.insert(sleeper, until);
            tabs.extend((now < until).then(|| pane.tab_id.clone()));
        }
        tabs
    }
}
