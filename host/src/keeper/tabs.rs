//! What is known about each tab: when it was seen, and how it is laid out.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use hibernate_protocol::Moment;

use super::{Keeper, Look};
use crate::herdr::Pane;
use crate::lifecycle::locate::untag;
use crate::record::SavedTab;

const VISITS_KEPT: usize = 32;

pub struct Watch {
    pub last_seen: Moment,
    pub visits: VecDeque<Moment>,
    in_view: bool,
    /// The tab as last exported, and a hash of all that would make that out of date.
    saved: Option<(u64, SavedTab)>,
}

impl Keeper {
    pub(super) fn watch_tabs(&mut self, look: &Look) {
        let layout = &look.snapshot.layout;
        let present: HashSet<_> = layout.tabs.iter().map(|tab| &tab.tab_id).collect();
        self.tabs.retain(|tab, _| present.contains(tab));
        for tab in present {
            let watch = self.tabs.entry(tab.clone()).or_insert_with(|| Watch {
                last_seen: look.at,
                visits: VecDeque::new(),
                in_view: false,
                saved: None,
            });
            let in_view = layout.focused_tab_id.as_ref() == Some(tab);
            if in_view && !watch.in_view {
                watch.visits.push_back(look.at);
                watch.visits.drain(..watch.visits.len().saturating_sub(VISITS_KEPT));
            }
            if in_view || watch.in_view {
                watch.last_seen = look.at;
            }
            watch.in_view = in_view;
        }
    }

    /// The pane's tab, ready for the day that it is closed.
    pub(super) fn saved_tab(&mut self, pane: &Pane, look: &Look) -> Option<SavedTab> {
        let (label, workspace_label) = look.labels(pane);
        let mut hasher = DefaultHasher::new();
        (label, workspace_label).hash(&mut hasher);
        for pane in look.panes_in(&pane.tab_id) {
            (&pane.pane_id, &pane.cwd, pane.label.as_deref().and_then(|l| untag(l).0))
                .hash(&mut hasher);
        }
        for placed in look.layout_of(&pane.tab_id).iter().flat_map(|layout| &layout.panes) {
            (&placed.pane_id, placed.rect.width, placed.rect.height).hash(&mut hasher);
        }
        let watch = self.tabs.get_mut(&pane.tab_id)?;
        if watch.saved.as_ref().is_none_or(|(hash, _)| *hash != hasher.finish()) {
            let mut root = self.herdr.export(&pane.tab_id).ok()?;
            for leaf in root.leaves() {
                leaf.label = leaf.label.as_deref().and_then(|l| untag(l).0).map(str::to_owned);
            }
            let tab =
                SavedTab { label: label.into(), workspace_label: workspace_label.into(), root };
            watch.saved = Some((hasher.finish(), tab));
        }
        watch.saved.as_ref().map(|(_, tab)| tab.clone())
    }
}
