//! Reads the tab bar, by laying a workspace's tabs out as herdr would and comparing.

use std::ops::Range;

use hibernate_protocol::layout::{Layout, Tab, Workspace};
use hibernate_terminal::Attributes;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::screen::{Grid, Ink, Pen};

const MIN_TAB_WIDTH: usize = 8;
const PADDING: usize = 4;

/// One way to explain the bar. Duplicate labels can make several.
pub struct Reading<'a> {
    pub workspace: &'a Workspace,
    pub y: u16,
    scrolls: bool,
    tabs: Vec<(Range<u16>, &'a Tab)>,
}

impl<'a> Reading<'a> {
    /// Every reading as `workspace`'s tabs, of a bar that starts at column `left`.
    pub fn all(grid: &Grid, left: u16, layout: &'a Layout, workspace: &'a Workspace) -> Vec<Self> {
        let tabs = layout.tabs.iter().filter(|tab| tab.workspace_id == workspace.workspace_id);
        let labelled: Vec<(String, &Tab)> = tabs.map(|tab| (label(layout, tab), tab)).collect();
        let mut readings = Vec::new();
        for y in [0, grid.size().height.saturating_sub(1)] {
            let holds = |x: u16, text: &str| {
                (x..).zip(text.chars()).all(|(x, c)| grid.glyph(x, y) == Some(c))
            };
            let scrolls = holds(left, " < ");
            let (start, buttons) = if scrolls { (left + 3, " >  + ") } else { (left, " + ") };
            let scrolled = scrolls && holds(start, "…");
            // A label or the status text can look like the buttons, so try each place.
            for end in (start..grid.size().width).filter(|&x| holds(x, buttons)) {
                let strip = Strip { grid, y, columns: start..end, scrolls };
                let skips = if scrolled { 1..labelled.len() } else { 0..1 };
                let placed = skips.filter_map(|skip| strip.place(&labelled[skip..]));
                readings.extend(placed.map(|tabs| Self { workspace, y, scrolls, tabs }));
            }
        }
        readings
    }

    pub fn tab_at(&self, x: u16) -> Option<&'a Tab> {
        self.tabs.iter().find(|(columns, _)| columns.contains(&x)).map(|&(_, tab)| tab)
    }

    /// The tab in view, which alone is drawn in the accent colour.
    pub fn lit(&self, grid: &Grid, accent: Ink) -> Option<&'a Tab> {
        let mut lit = self.tabs.iter().filter(|(x, _)| grid.pen(x.start, self.y).bg == accent);
        lit.next().filter(|_| lit.next().is_none()).map(|&(_, tab)| tab)
    }

    /// The tabs that can be the one in view, where the accent colour is not known. It has a
    /// background of its own. Of two, it is the bold one, or the one that is not dim.
    pub fn standing_out(&self, grid: &Grid) -> Vec<&'a Tab> {
        let pens: Vec<_> =
            self.tabs.iter().map(|(x, tab)| (grid.pen(x.start + 1, self.y), *tab)).collect();
        let weight = |pen: &Pen| {
            (pen.attributes.contains(Attributes::BOLD), !pen.attributes.contains(Attributes::DIM))
        };
        let is_alone = |pen: &Pen| pens.iter().filter(|(other, _)| other.bg == pen.bg).count() == 1;
        let alone = || pens.iter().filter(|(pen, _)| is_alone(pen));
        let most = alone().map(|(pen, _)| weight(pen)).max();
        alone().filter(|(pen, _)| Some(weight(pen)) == most).map(|&(_, tab)| tab).collect()
    }

    /// Whether the tab in view is surely on the bar, and yet no tab has this colour.
    pub fn disowns(&self, grid: &Grid, accent: Ink) -> bool {
        !self.scrolls && self.tabs.iter().all(|(x, _)| grid.pen(x.start, self.y).bg != accent)
    }
}

fn label(layout: &Layout, tab: &Tab) -> String {
    let zoomed = layout.layouts.iter().any(|it| it.tab_id == tab.tab_id && it.zoomed);
    if zoomed { format!("{} Z", tab.label) } else { tab.label.clone() }
}

/// The part of the bar between its buttons.
struct Strip<'g> {
    grid: &'g Grid,
    y: u16,
    columns: Range<u16>,
    /// The bar has the `<` and `>` buttons.
    scrolls: bool,
}

impl Strip<'_> {
    fn glyph(&self, x: u16) -> Option<char> {
        self.grid.glyph(x, self.y)
    }

    /// Where each of `tabs` is, if the strip shows them from the first on.
    fn place<'a>(&self, tabs: &[(String, &'a Tab)]) -> Option<Vec<(Range<u16>, &'a Tab)>> {
        let Range { start: mut x, end } = self.columns;
        let mut placed = Vec::new();
        for (label, tab) in tabs {
            let Some(room @ 1..) = end.checked_sub(x) else { break };
            let width = (label.width() + PADDING).max(MIN_TAB_WIDTH).min(room.into()) as u16;
            if !self.shows(x..x + width, label) {
                return None;
            }
            placed.push((x..x + width, *tab));
            x += width + 1;
        }
        // An ellipsis says that more follow. A wide character can hide it, and a label can hold one.
        let more = placed.len() < tabs.len();
        let marked = self.glyph(end.checked_sub(1)?) == Some('…');
        let agrees = more == marked || !placed.last()?.1.label.is_ascii();
        let rest_is_blank = (x..end).all(|x| self.glyph(x) == Some(' '));
        (agrees && rest_is_blank && (self.scrolls || !more)).then_some(placed)
    }

    /// Whether `columns` hold `label`, centred, and cut off if it is too long.
    fn shows(&self, columns: Range<u16>, label: &str) -> bool {
        let indent = " ".repeat(columns.len().saturating_sub(label.width()) / 2);
        let padded =
            indent.graphemes(true).chain(label.graphemes(true)).chain([" "].repeat(columns.len()));
        let mut x = columns.start;
        for grapheme in padded.filter(|grapheme| grapheme.width() > 0) {
            let end = x + grapheme.width() as u16;
            if end > columns.end {
                break;
            }
            let at_an_edge = x == columns.start || end == columns.end;
            let marked = at_an_edge && (x..end).any(|x| self.glyph(x) == Some('…'));
            if !marked && self.glyph(x) != grapheme.chars().next() {
                return false;
            }
            x = end;
        }
        true
    }
}
