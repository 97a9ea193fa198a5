//! Reads the sidebar: which workspace or agent is on which row.

use std::ops::Range;

use hibernate_protocol::layout::{Layout, Tab, Workspace};

use crate::screen::Grid;

/// The width of a collapsed sidebar, with its rule.
const COLLAPSED: u16 = 4;

pub struct Sidebar {
    /// With its rule. Zero if it is hidden.
    pub width: u16,
    /// The sidebar also lists other machines, whose workspaces are left out of `workspaces`.
    pub has_machines: bool,
    workspaces: Vec<Card>,
    agents: Vec<Card>,
}

/// The rows of one workspace or agent.
struct Card {
    rows: Range<u16>,
    lines: Vec<String>,
    /// A linked worktree, listed under its main checkout.
    child: bool,
    /// The card has the background of the workspace in view.
    lit: bool,
}

impl Card {
    /// The card's place in the list, which is all that a collapsed sidebar shows.
    fn number(&self) -> Option<usize> {
        self.lines[0].split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    }
}

/// A workspace and the worktrees listed under it.
struct Group<'a> {
    parent: &'a Workspace,
    children: Vec<&'a Workspace>,
}

/// The sidebar's width, with its rule. Its bottom row holds the button that collapses or opens it.
pub fn width(grid: &Grid) -> u16 {
    let bottom = grid.size().height.saturating_sub(1);
    let rule = (0..grid.size().width).find(|&x| grid.glyph(x, bottom) == Some('│'));
    let rule = rule.filter(|&x| grid.glyph(x, 0) == Some('│'));
    rule.filter(|&x| grid.text(0..x, bottom).contains(['«', '»'])).map_or(0, |x| x + 1)
}

impl Sidebar {
    pub fn read(grid: &Grid) -> Self {
        let width = width(grid);
        // A scroll bar may take the last column.
        let line = |y| grid.text(0..width.saturating_sub(1), y).replace(['▕', '▐'], " ");
        let lines: Vec<String> = (0..grid.size().height).map(line).collect();
        let find = |rows: Range<usize>, test: fn(&str) -> bool| {
            rows.clone().find(|&y| test(&lines[y])).unwrap_or(rows.end)
        };
        let divider = find(0..lines.len(), |line| line.starts_with('─'));
        let collapsed = width <= COLLAPSED;
        // An open sidebar has a heading above each list, and buttons below the first.
        let mut rows = if collapsed { 0..divider } else { 1..divider.saturating_sub(1) };

        // The local machine comes first, unless the list is scrolled.
        let is_machine = |line: &str| line.trim_start().starts_with(['▾', '▸']);
        let first_machine = find(rows.clone(), is_machine);
        let has_machines = first_machine < rows.end
            || lines.first().is_some_and(|line| line.starts_with(" machines"));
        if has_machines {
            let name = lines.get(first_machine).map(|line| line.trim_matches([' ', '▾', '▸']));
            rows = match name.and_then(|name| name.split(' ').next()) {
                Some("Local" | "L") => {
                    first_machine + 1..find(first_machine + 1..rows.end, is_machine)
                }
                _ => 0..0,
            };
        }
        let cards = |rows| cards(grid, &lines, rows, width);
        let agents = if collapsed { 0..0 } else { divider + 2..lines.len().saturating_sub(1) };
        Self { width, has_machines, workspaces: cards(rows), agents: cards(agents) }
    }

    /// The workspaces that row `y` can belong to. `None` if no local workspace is listed there.
    pub fn workspaces_at<'a>(&self, layout: &'a Layout, y: u16) -> Option<Vec<&'a Workspace>> {
        let index = self.workspaces.iter().position(|card| card.rows.contains(&y))?;
        // The row of a machine may have scrolled away, and bare numbers do not say whose they are.
        let is_scrolled = self.width <= COLLAPSED && self.workspaces[0].number() != Some(1);
        if is_scrolled && !self.has_machines && layout.is_at_least([0, 9, 0]) {
            return Some(layout.workspaces.iter().collect());
        }
        Some(self.identify(layout, index))
    }

    /// The workspaces that can be the one in view. `None` if no local workspace is marked so.
    pub fn in_view<'a>(&self, layout: &'a Layout) -> Option<Vec<&'a Workspace>> {
        let mut lit = self.workspaces.iter().enumerate().filter(|(_, card)| card.lit).peekable();
        lit.peek()?;
        Some(lit.flat_map(|(index, _)| self.identify(layout, index)).collect())
    }

    /// The tabs that the agent on row `y` can be in. Its first line names its workspace and, if
    /// that has several tabs, its tab.
    pub fn agent_tabs_at<'a>(&self, layout: &'a Layout, y: u16) -> Vec<&'a Tab> {
        let card = self.agents.iter().find(|card| card.rows.contains(&y));
        let Some(line) = card.filter(|_| !self.has_machines).map(|card| &card.lines[0]) else {
            return Vec::new();
        };
        let (place, tab_label) =
            line.split_once(" · ").filter(|(place, _)| !place.is_empty()).unzip();
        let workspaces =
            layout.workspaces.iter().filter(|it| names(place.unwrap_or(line), &it.label));
        let tabs = workspaces.flat_map(|workspace| {
            layout.tabs.iter().filter(|tab| tab.workspace_id == workspace.workspace_id)
        });
        tabs.filter(|tab| tab_label.is_none_or(|text| names(text, &tab.label))).collect()
    }

    /// Tries every scroll position. Where none fits, the card can be any workspace.
    fn identify<'a>(&self, layout: &'a Layout, index: usize) -> Vec<&'a Workspace> {
        let card = &self.workspaces[index];
        if self.width <= COLLAPSED {
            let at = card.number().and_then(|number| number.checked_sub(1));
            return at.and_then(|at| layout.workspaces.get(at)).into_iter().collect();
        }
        let groups = groups(layout);
        let parents: Vec<&Card> = self.workspaces.iter().filter(|card| !card.child).collect();
        let parents_so_far = self.workspaces[..=index].iter().filter(|card| !card.child).count();
        let older = self.workspaces[..index].iter().rev().take_while(|card| card.child).count();
        let younger = self.workspaces[index + 1..].iter().take_while(|card| card.child).count();

        let mut found = Vec::new();
        for (scroll, shown) in groups.windows(parents.len().max(1)).enumerate() {
            let fits = parents.iter().zip(shown).all(|(card, group)| {
                card.lines.iter().any(|line| names(line, &group.parent.label))
            });
            let at =
                (scroll + parents_so_far).checked_sub(1).filter(|_| fits && !parents.is_empty());
            match at.map(|at| &groups[at]) {
                Some(group) if !card.child => found.push(group.parent),
                // A child is labelled with its branch, which we do not know, so count instead.
                Some(group) if group.children.len() == older + 1 + younger => {
                    found.push(group.children[older]);
                }
                Some(group) => found.extend(&group.children),
                None => {}
            }
        }
        if found.is_empty() { layout.workspaces.iter().collect() } else { found }
    }
}

/// A card starts at a line that is indented least, or that starts with a branch of the tree.
fn cards(grid: &Grid, lines: &[String], rows: Range<usize>, width: u16) -> Vec<Card> {
    let indent = |y: usize| lines[y].len() - lines[y].trim_start().len();
    let rows = rows.filter(|&y| !lines[y].trim().is_empty());
    let least = rows.clone().map(indent).min();
    let mut cards: Vec<Card> = Vec::new();
    for row in rows {
        let y = row as u16;
        let line = lines[row].trim().to_owned();
        let child = line.starts_with(['├', '└']);
        match cards.last_mut() {
            Some(card) if !child && Some(indent(row)) != least && card.rows.end == y => {
                card.rows.end += 1;
                card.lines.push(line);
            }
            _ => {
                let lit = grid.pen(indent(row) as u16, y).bg != grid.pen(width - 1, y).bg;
                cards.push(Card { rows: y..y + 1, lines: vec![line], child, lit });
            }
        }
    }
    cards
}

/// The workspaces in the sidebar's order: a group stands where its first member would.
fn groups(layout: &Layout) -> Vec<Group<'_>> {
    let repo = |workspace: &'_ Workspace| workspace.worktree.as_ref().map(|it| it.repo_key.clone());
    let is_main = |it: &&Workspace| it.worktree.as_ref().is_some_and(|it| !it.is_linked_worktree);
    let mut groups: Vec<Group> = Vec::new();
    for workspace in &layout.workspaces {
        let main = layout.workspaces.iter().filter(is_main).find(|it| repo(it) == repo(workspace));
        // From 0.9.4, a second main checkout of one repository stands by itself.
        let stands_alone = is_main(&workspace) && layout.is_at_least([0, 9, 4]);
        let parent = main.filter(|_| !stands_alone).unwrap_or(workspace);
        let child = (parent.workspace_id != workspace.workspace_id).then_some(workspace);
        match groups.iter_mut().find(|group| group.parent.workspace_id == parent.workspace_id) {
            Some(group) => group.children.extend(child),
            None => groups.push(Group { parent, children: child.into_iter().collect() }),
        }
    }
    groups
}

/// Whether `line` holds `label` as whole words, or a start of it that ends in an ellipsis.
fn names(line: &str, label: &str) -> bool {
    let line = format!(" {line} ");
    let label = label.trim();
    let mut starts = label.char_indices().skip(1).map(|(end, _)| &label[..end]);
    line.contains(&format!(" {label} ")) || starts.any(|start| line.contains(&format!(" {start}…")))
}
