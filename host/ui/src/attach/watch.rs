//! Tells the daemon which tab this client shows, since from 0.9 herdr does not.

use std::process;
use std::time::{Duration, Instant};

use hibernate_protocol::control::{Request, VIEW_LEASE};
use hibernate_protocol::layout::Layout;

use super::locate;
use crate::screen::{Grid, Ink};

/// How long after some output the screen is checked for another tab.
pub const SETTLE: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Watch {
    /// The backgrounds in the bars and down the sidebar, which mark what is in view.
    marks: Vec<Ink>,
    check_at: Option<Instant>,
    renew_at: Option<Instant>,
    /// All clients show the same, so herdr knows.
    is_needless: bool,
}

impl Watch {
    pub fn printed(&mut self, now: Instant) {
        self.check_at.get_or_insert(now + SETTLE);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.check_at.into_iter().chain(self.renew_at).min().filter(|_| !self.is_needless)
    }

    /// Whether to ask for the layout now.
    pub fn tick(&mut self, grid: &Grid, now: Instant) -> bool {
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return false;
        }
        self.check_at = None;
        let size = grid.size();
        let bars = (0..size.width).flat_map(|x| [(x, 0), (x, size.height.saturating_sub(1))]);
        let places = bars.chain((0..size.height).map(|y| (1, y)));
        let marks: Vec<_> = places.map(|(x, y)| grid.pen(x, y).bg).collect();
        let is_due = marks != self.marks || self.renew_at.is_some_and(|at| at <= now);
        if is_due {
            self.marks = marks;
            self.renew_at = Some(now + VIEW_LEASE / 3);
        }
        is_due
    }

    pub fn answered(&mut self, grid: &Grid, layout: &Layout) -> Option<Request> {
        self.is_needless = !layout.has_separate_views();
        let tabs = locate::in_view(grid, layout);
        // Under a dialog nothing can be read, and what was said last still holds.
        (!self.is_needless && !tabs.is_empty())
            .then(|| Request::Viewing { client: process::id(), tabs })
    }
}
