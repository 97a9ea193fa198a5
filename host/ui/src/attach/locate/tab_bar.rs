//! Reads the tab bar, by laying a workspace's tabs out as herdr would and comparing.

use std::ops::Range;

use hibernate_protocol::layout::{Layout, Tab, Workspace};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::screen::{Grid, Ink};

const MIN_TAB_WIDTH: usize = 8;
const PADDING: usize = 4;

/// One way to explain the bar. Duplicate labels can make several.
pub struct Reading<'a> {
    pub workspace: &'a Workspace,
    pub y: u16,
    tabs: Vec<(Range<u16>, &'a Tab)>,
}

impl<'a> Reading<'a> {
    /// Every reading as `workspace`'s tabs, of a bar that starts at column `left`.
    pub fn all(grid: &Grid, left: u16, layout: &'a Layout, workspace: &'a Workspace) -> Vec<Self> {
        let tabs = layout.tabs.iter().filter(|tab| tab.workspace_id == workspace.workspace_id);
        let labelled: Vec<(String, &Tab)> = tabs.map(|tab| (label(layout, tab), tab)).collect();
        let mut readings = Vec::new();
        for y in [0, grid.size().height.saturating_sub(1)] {
            let bar = Bar { grid, y, scrolls: grid.text(left..left + 3, y) == " < " };
            let x = if bar.scrolls { left + 3 } else { left };
            let skips = match bar.scrolls && bar.glyph(x) == Some('…') {
                true => 1..labelled.len(),
                false => 0..labelled.len().min(1),
            };
            let placed = skips.filter_map(|skip| bar.place(x, &labelled[skip..]));
            readings.extend(placed.map(|tabs| Self { workspace, y, tabs }));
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
}

fn label(layout: &Layout, tab: &Tab) -> String {
    let zoomed = layout.layouts.iter().any(|it| it.tab_id == tab.tab_id && it.zoomed);
    if zoomed { format!("{} Z", tab.label) } else { tab.label.clone() }
}

struct Bar<'g> {
    grid: &'g Grid,
    y: u16,
    /// It has the `<` and `>` buttons.
    scrolls: bool,
}

impl Bar<'_> {
    fn glyph(&self, x: u16) -> Option<char> {
        self.grid.glyph(x, self.y)
    }

    /// Where each of `tabs` is, if the bar shows them from column `x` on.
    fn place<'a>(
        &self,
        mut x: u16,
        tabs: &[(String, &'a Tab)],
    ) -> Option<Vec<(Range<u16>, &'a Tab)>> {
        let mut placed = Vec::new();
        for (label, tab) in tabs {
            let room = self.grid.size().width.saturating_sub(x);
            let full = (label.width() + PADDING).max(MIN_TAB_WIDTH).min(room.into()) as u16;
            if full > 0 && self.shows(x..x + full, label) {
                placed.push((x..x + full, *tab));
                x += full + 1;
                continue;
            }
            // Only the last tab is cut, and then its label is centred in what is left.
            let mut cuts = (1..full).rev().map(|width| x..x + width);
            let cut = cuts.find(|cut| self.shows(cut.clone(), label) && self.ends_at(cut.end));
            placed.extend(cut.map(|cut| (cut, *tab)));
            break;
        }
        let (columns, last) = placed.last()?;
        // An ellipsis says that more follow. A wide character can hide it, and a label can hold one.
        let more = placed.len() < tabs.len();
        let marked = [columns.end - 1, columns.end].iter().any(|&x| self.glyph(x) == Some('…'));
        let agrees = more == marked || !last.label.is_ascii();
        (self.ends_at(columns.end) && agrees && (self.scrolls || !more)).then_some(placed)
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

    /// Whether the next thing from column `x` on is the button that follows the tabs.
    fn ends_at(&self, x: u16) -> bool {
        let next = (x..self.grid.size().width).find(|&x| !matches!(self.glyph(x), Some(' ' | '…')));
        next.is_some_and(|x| self.glyph(x) == Some(if self.scrolls { '>' } else { '+' }))
    }
}
