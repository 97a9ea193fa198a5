//! Each tab's visits and layout.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use hibernate_protocol::{Moment, TabId};

use crate::herdr::Pane;
use crate::labels::untag;
use crate::pass::Pass;
use crate::record::SavedTab;
use crate::snapshot::IndexedSnapshot;

const VISITS_KEPT: usize = 32;

#[derive(Default)]
pub struct Tabs(HashMap<TabId, TrackedTab>);

pub struct TrackedTab {
    pub last_seen: Moment,
    pub visits: VecDeque<Moment>,
    is_in_view: bool,
    /// The tab as last exported, and a hash of all that would make that out of date.
    saved: Option<(u64, SavedTab)>,
}

impl Tabs {
    pub fn get(&self, tab: &TabId) -> Option<&TrackedTab> {
        self.0.get(tab)
    }

    pub(super) fn update(&mut self, snapshot: &IndexedSnapshot) {
        self.0.retain(|tab, _| snapshot.panes_in(tab).next().is_some());
        for tab in snapshot.layout().tabs.iter().map(|tab| &tab.tab_id) {
            let new = || TrackedTab {
                last_seen: snapshot.at,
                visits: VecDeque::new(),
                is_in_view: false,
                saved: None,
            };
            let tracked = self.0.entry(tab.clone()).or_insert_with(new);
            let is_in_view = snapshot.is_in_view(tab);
            if is_in_view && !tracked.is_in_view {
                tracked.visits.push_back(snapshot.at);
                tracked.visits.drain(..tracked.visits.len().saturating_sub(VISITS_KEPT));
            }
            if is_in_view || tracked.is_in_view {
                tracked.last_seen = snapshot.at;
            }
            tracked.is_in_view = is_in_view;
        }
    }

    /// The pane's tab, ready for the day that it is closed.
    pub fn saved(&mut self, pass: &Pass, pane: &Pane) -> Option<&SavedTab> {
        let (label, workspace_label) = pass.snapshot.labels(pane);
        let mut hasher = DefaultHasher::new();
        (label, workspace_label).hash(&mut hasher);
        for pane in pass.snapshot.panes_in(&pane.tab_id) {
            (&pane.pane_id, &pane.cwd, pane.label.as_deref().and_then(|label| untag(label).0))
                .hash(&mut hasher);
        }
        for placed in pass.snapshot.layout_of(&pane.tab_id).iter().flat_map(|layout| &layout.panes)
        {
            (&placed.pane_id, placed.rect.width, placed.rect.height).hash(&mut hasher);
        }
        let tracked = self.0.get_mut(&pane.tab_id)?;
        if tracked.saved.as_ref().is_none_or(|(hash, _)| *hash != hasher.finish()) {
            let mut root = pass.herdr.export(&pane.tab_id).ok()?;
            for leaf in root.leaves() {
                leaf.label =
                    leaf.label.as_deref().and_then(|label| untag(label).0).map(str::to_owned);
            }
            let tab =
                SavedTab { label: label.into(), workspace_label: workspace_label.into(), root };
            tracked.saved = Some((hasher.finish(), tab));
        }
        tracked.saved.as_ref().map(|(_, tab)| tab)
    }
}
