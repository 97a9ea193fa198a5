//! herdr's window in its default theme.

use hibernate_protocol::Target;
use hibernate_protocol::layout::{Tab, Workspace};
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Style};
use ratatui::widgets::{Block, Clear, Paragraph, Widget};
use unicode_width::UnicodeWidthStr;

use crate::{Client, Machines, Place, Sidebar};

const ACCENT: Color = Color::Rgb(137, 180, 250);
const PANEL: Color = Color::Rgb(24, 24, 37);
const SURFACE: Color = Color::Rgb(49, 50, 68);
const TEXT: Color = Color::Rgb(205, 214, 244);
const ROW_IN_VIEW: Style = Style::new().bg(Color::Rgb(30, 30, 46));
const SELECTED: Style = Style::new().fg(PANEL).bg(ACCENT).bold();

struct Canvas<'a> {
    client: &'a Client,
    buffer: &'a mut Buffer,
    places: Vec<(Rect, Place)>,
}

/// Returns what can be clicked.
pub(crate) fn window(client: &Client, buffer: &mut Buffer) -> Vec<(Rect, Place)> {
    let screen = buffer.area;
    let mut canvas = Canvas { client, buffer, places: Vec::new() };
    let left = match client.sidebar {
        Sidebar::Open => 26,
        Sidebar::Collapsed => 4,
        Sidebar::Hidden => 0,
    };
    if left > 0 {
        canvas.sidebar(Rect { width: left - 1, ..screen });
    }
    let width = screen.width.saturating_sub(left);
    let last = screen.height.saturating_sub(1);
    let (bar, top) = if client.bar_at_bottom { (last, 0) } else { (0, 1) };
    if let Some(tab) = client.tab_in_view() {
        canvas.tab_bar(Rect::new(left, bar, width, 1), tab);
        canvas.panes(Rect::new(left, top, width, last), tab);
    }
    if let Some(text) = &client.popup {
        let inner = canvas.panel(Rect::new(left, top, width, last));
        Paragraph::new(text.as_str()).render(inner, canvas.buffer);
    }
    if let Some(menu) = &client.menu {
        let inner = canvas.panel(menu.area(screen));
        for (index, (row, label)) in inner.rows().zip(menu.rows()).enumerate() {
            let style = if index == menu.selected { SELECTED } else { Style::new().fg(TEXT) };
            canvas.text(row, &format!("{}{label}", if client.is_08() { " " } else { "" }), style);
        }
    }
    canvas.places
}

impl Canvas<'_> {
    fn text(&mut self, area: Rect, text: &str, style: Style) {
        Paragraph::new(text).style(style).render(area, self.buffer);
    }

    fn panel(&mut self, area: Rect) -> Rect {
        Clear.render(area, self.buffer);
        Block::bordered()
            .style(Style::new().bg(PANEL))
            .border_style(ACCENT)
            .render(area, self.buffer);
        area.inner(Margin::new(1, 1))
    }

    fn sidebar(&mut self, area: Rect) {
        let client = self.client;
        let open = client.sidebar == Sidebar::Open;
        let row = |y| Rect { y, height: 1, ..area };
        let plain = Style::new();
        for y in 0..area.height {
            self.text(Rect::new(area.right(), y, 1, 1), "│", plain);
        }
        let divider = area.height.div_ceil(2);
        self.text(row(divider), &"─".repeat(area.width.into()), plain);
        let toggle = if open { format!("{:>25}", "«") } else { " »".to_owned() };
        self.text(row(area.height.saturating_sub(1)), &toggle, plain);

        let machines: &[(&str, bool)] = match client.machines {
            Machines::OnlyLocal => &[("", true)],
            Machines::LocalInView => &[("Local", true), ("workbox", false)],
            Machines::RemoteInView => &[("Local", false), ("workbox", true)],
        };
        let mut rows = if open { 2..divider.saturating_sub(1) } else { 0..divider };
        for &(machine, in_view) in machines {
            if let Some(y) = rows.clone().next().filter(|_| !machine.is_empty()) {
                let name =
                    if open { format!(" ▾ {machine}") } else { format!("▾{machine:.1}") };
                self.text(row(y), &name, plain);
                rows.next();
            }
            let indent = if machine.is_empty() { "" } else { "  " };
            for (workspace, lines) in self.cards(open).into_iter().skip(client.workspace_scroll) {
                let id = &workspace.workspace_id;
                let lit =
                    in_view && client.tab_in_view().is_some_and(|tab| tab.workspace_id == *id);
                for (line, y) in lines.iter().zip(&mut rows) {
                    let line = if open { format!("{indent}{line}") } else { line.clone() };
                    let line = hibernate_protocol::text::fit(&line, area.width.into());
                    self.text(row(y), &line, if lit { ROW_IN_VIEW } else { plain });
                    if in_view {
                        self.places.push((row(y), Place::Of(Target::Workspace(id.clone()))));
                    }
                }
            }
        }
        if open {
            self.text(row(0), if machines.len() > 1 { " machines" } else { " spaces" }, plain);
            self.text(row(divider.saturating_sub(1)), " new                 menu", plain);
            self.text(row(divider + 1), " agents           grouped", plain);
            for ((tab, badge), y) in client.agents.iter().zip((divider + 3..).step_by(2)) {
                let layout = &client.layout;
                let Some(tab) = layout.tabs.iter().find(|it| it.tab_id == *tab) else { continue };
                let place = layout.workspaces.iter().find(|it| it.workspace_id == tab.workspace_id);
                let place = place.map_or("", |workspace| &workspace.label);
                self.text(row(y), &format!(" ○ {place} · {}", tab.label), plain);
                self.text(row(y + 1), &format!("   {badge}"), plain);
            }
        }
    }
}

impl<'a> Canvas<'a> {
    /// Each workspace's lines. A linked worktree follows its main checkout, under its branch.
    fn cards(&self, open: bool) -> Vec<(&'a Workspace, Vec<String>)> {
        let all = &self.client.layout.workspaces;
        if !open {
            return all.iter().zip(1..).map(|(it, n)| (it, vec![format!("{n:<2}○")])).collect();
        }
        let linked = |it: &&Workspace| it.worktree.as_ref().is_some_and(|it| it.is_linked_worktree);
        let mut cards = Vec::new();
        for parent in all.iter().filter(|it| !linked(it)) {
            let mut lines = vec![format!(" ○ {}", parent.label)];
            lines.extend(parent.worktree.as_ref().map(|_| "   master".to_owned()));
            cards.push((parent, lines));
            let key = |it: &Workspace| it.worktree.as_ref().map(|it| it.repo_key.clone());
            let children = all.iter().filter(linked).filter(|it| key(it) == key(parent));
            cards.extend(children.map(|child| (child, vec!["   ├─ ○ a-branch".to_owned()])));
        }
        cards
    }

    fn tab_bar(&mut self, bar: Rect, in_view: &Tab) {
        let client = self.client;
        let layout = &self.client.layout;
        let label = |tab: &Tab| {
            let zoomed = layout.layouts.iter().any(|it| it.tab_id == tab.tab_id && it.zoomed);
            format!("{}{}", tab.label, if zoomed { " Z" } else { "" })
        };
        let width = |tab: &Tab| (label(tab).width() as u16 + 4).max(8);
        let tabs: Vec<&Tab> =
            layout.tabs.iter().filter(|tab| tab.workspace_id == in_view.workspace_id).collect();
        let cells = |x, width| Rect::new(x, bar.y, width, 1);
        self.text(bar, "", Style::new().bg(PANEL));

        // 0.8 scrolls once a tab would not show at all, and 0.9 once one would be cut.
        let needed = tabs.iter().map(|tab| width(tab) + 1).sum::<u16>();
        let last = tabs.last().map_or(0, |tab| width(tab));
        let scrolls = needed + 3 - if client.is_08() { last } else { 1 } > bar.width;
        let skipped = if scrolls { client.tab_scroll.min(tabs.len() - 1) } else { 0 };
        let (start, limit) = match scrolls {
            true => (bar.x + 3, bar.right().saturating_sub(6)),
            false => (bar.x, bar.right().saturating_sub(3)),
        };
        let mut x = start;
        let mut next = skipped;
        while let Some(tab) = tabs.get(next).filter(|_| x < limit) {
            let area = cells(x, width(tab).min(limit - x));
            let indent = " ".repeat(usize::from(area.width).saturating_sub(label(tab).width()) / 2);
            let style = if *tab == in_view { SELECTED } else { Style::new().bg(SURFACE) };
            self.text(area, &(indent + &label(tab)), style);
            self.places.push((area, Place::Of(Target::Tab(tab.tab_id.clone()))));
            x = area.right() + 1;
            next += 1;
        }
        let end = match (client.is_08(), scrolls) {
            (true, _) => x - 1,
            (false, true) => limit,
            (false, false) => x,
        };
        let plain = Style::new();
        self.text(cells(end, 6), if scrolls { " >  + " } else { " + " }, plain);
        if scrolls {
            self.text(cells(bar.x, 3), " < ", plain);
            self.places.push((cells(bar.x, 3), Place::ScrollBy(-1)));
            self.places.push((cells(end, 3), Place::ScrollBy((next < tabs.len()).into())));
        }
        for (more, x) in [(skipped > 0, start), (next < tabs.len(), end.saturating_sub(1))] {
            self.text(cells(x, more.into()), "…", plain);
        }
    }

    fn panes(&mut self, area: Rect, tab: &Tab) {
        let client = self.client;
        let Some(layout) = client.layout.layouts.iter().find(|it| it.tab_id == tab.tab_id) else {
            return;
        };
        let scale = |x: u16| (x - layout.area.x) * area.width / layout.area.width.max(1);
        let scale_down = |y: u16| (y - layout.area.y) * area.height / layout.area.height.max(1);
        for pane in &layout.panes {
            let rect = match layout.zoomed {
                true if pane.pane_id != layout.focused_pane_id => continue,
                true => layout.area,
                false => pane.rect,
            };
            let x = scale(rect.x);
            let y = scale_down(rect.y);
            let right = scale(rect.x + rect.width);
            let bottom = scale_down(rect.y + rect.height);
            let place = Rect::new(area.x + x, area.y + y, right - x, bottom - y);
            let block = if layout.panes.len() > 1 { Block::bordered() } else { Block::new() };
            let screen = client.screens.get(&pane.pane_id).map_or("", String::as_str);
            Paragraph::new(screen).block(block).render(place, self.buffer);
            self.places.push((place, Place::Of(Target::Pane(pane.pane_id.clone()))));
        }
    }
}
