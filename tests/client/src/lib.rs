//! How herdr's interactive client draws its window and responds to input, with no I/O.
//!
//! The overlay's unit tests drive it directly, and `herdr-client-stand-in` puts it on a terminal.
//! 0.8.2 is modelled on the running program; 0.9 on its source, which has not been run.

mod draw;
mod encode;

use std::collections::BTreeMap;

use hibernate_protocol::layout::{Layout, Tab};
use hibernate_protocol::{PaneId, TabId, Target};
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};

/// What the client writes when it starts, and when it ends.
pub const ENTER: &str =
    "\x1b[?1049h\x1b[?1000h\x1b[?1003h\x1b[?1006h\x1b[?2004h\x1b[?1004h\x1b[>7u\x1b[?7l";
pub const LEAVE: &str =
    "\x1b[<1u\x1b[?7h\x1b[?1004l\x1b[?2004l\x1b[?1006l\x1b[?1003l\x1b[?1000l\x1b[?1049l\x1b[?25h";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Sidebar {
    #[default]
    Open,
    Collapsed,
    Hidden,
}

/// From 0.9, a client can list another machine under the local one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Machines {
    #[default]
    OnlyLocal,
    LocalInView,
    /// The other machine has the same workspaces and tabs, which is the hardest case.
    RemoteInView,
}

/// What the person asked for.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Focus(Target),
    MenuRow(&'static str, Target),
    /// A key after the prefix key.
    Prefixed(char),
    /// Input for the popup or the focused pane.
    Typed(String),
}

#[derive(Clone, Default)]
pub struct Client {
    pub layout: Layout,
    /// The sidebar's agent rows: each one's tab and badge.
    pub agents: Vec<(TabId, String)>,
    pub screens: BTreeMap<PaneId, String>,
    pub popup: Option<String>,
    pub sidebar: Sidebar,
    pub machines: Machines,
    pub bar_at_bottom: bool,
    /// Tabs scrolled off the bar, and workspaces scrolled off the sidebar.
    pub tab_scroll: usize,
    pub workspace_scroll: usize,
    /// From 0.9, a client can show a tab other than the server's focused one.
    pub own_tab: Option<TabId>,
    menu: Option<Menu>,
    prefixed: bool,
    /// The last frame, and what can be clicked in it.
    shown: Buffer,
    places: Vec<(Rect, Place)>,
}

#[derive(Clone)]
enum Place {
    Of(Target),
    ScrollBy(isize),
}

#[derive(Clone)]
struct Menu {
    target: Target,
    click: Position,
    selected: usize,
}

impl Menu {
    fn rows(&self) -> &'static [&'static str] {
        match self.target {
            Target::Tab(_) => &["New tab", "Rename", "Close"],
            Target::Workspace(_) => &["Rename", "Close"],
            Target::Pane(_) => &[
                "Rename pane",
                "Split right",
                "Split down",
                "Zoom",
                "Send right-clicks to pane",
                "Close pane",
            ],
        }
    }

    fn area(&self, screen: Rect) -> Rect {
        let widest = self.rows().iter().map(|row| row.len()).max().unwrap_or(0) as u16;
        let height = self.rows().len() as u16 + 2;
        Rect::new(self.click.x, self.click.y, (widest + 4).max(14), height).clamp(screen)
    }
}

impl Client {
    pub fn new(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }

    pub fn tab_in_view(&self) -> Option<&Tab> {
        let id = self.own_tab.as_ref().or(self.layout.focused_tab_id.as_ref())?;
        self.layout.tabs.iter().find(|tab| tab.tab_id == *id)
    }

    pub fn has_menu(&self) -> bool {
        self.menu.is_some()
    }

    /// What the last frame has at `at`.
    pub fn target_at(&self, at: Position) -> Option<Target> {
        match self.place_at(at)? {
            Place::Of(target) => Some(target),
            Place::ScrollBy(_) => None,
        }
    }

    /// The output that brings a terminal of this size up to date. Empty if it is.
    pub fn frame(&mut self, width: u16, height: u16) -> String {
        let mut next = Buffer::empty(Rect::new(0, 0, width, height));
        self.places = draw::window(self, &mut next);
        let output = encode::frame(&self.shown, &next);
        self.shown = next;
        output
    }

    /// `input` holds whole sequences.
    pub fn input(&mut self, mut input: &str) -> Vec<Action> {
        let mut actions = Vec::new();
        while let Some(first) = input.chars().next() {
            let length = match input.strip_prefix("\x1b[") {
                Some(rest) => {
                    rest.find(|c| ('@'..='~').contains(&c)).map_or(input.len(), |end| end + 3)
                }
                None => first.len_utf8(),
            };
            let (event, rest) = input.split_at(length);
            input = rest;
            match (self.event(event), actions.last_mut()) {
                (Some(Action::Typed(more)), Some(Action::Typed(text))) => text.push_str(&more),
                (action, _) => actions.extend(action),
            }
        }
        actions
    }

    fn is_08(&self) -> bool {
        self.layout.version.starts_with("0.8")
    }

    fn place_at(&self, at: Position) -> Option<Place> {
        self.places.iter().find(|(area, _)| area.contains(at)).map(|(_, place)| place.clone())
    }

    fn event(&mut self, event: &str) -> Option<Action> {
        if let Some(report) = event.strip_prefix("\x1b[<") {
            let mut numbers = report.strip_suffix('M')?.split(';').map(|n| n.parse::<u16>().ok());
            let button = numbers.next()??;
            let x = numbers.next()??;
            let y = numbers.next()??;
            return self.mouse(button, Position::new(x.checked_sub(1)?, y.checked_sub(1)?));
        }
        match (event, &mut self.menu) {
            ("\x1b[I" | "\x1b[O", _) => {}
            ("\x1b" | "\x1b[27u", Some(_)) => self.menu = None,
            ("\x1b[A", Some(menu)) => menu.selected = menu.selected.saturating_sub(1),
            ("\x1b[B", Some(menu)) => {
                menu.selected = (menu.selected + 1).min(menu.rows().len() - 1)
            }
            ("\r", Some(_)) => return self.choose(),
            (_, Some(_)) => {}
            ("\x02", None) if !self.prefixed => self.prefixed = true,
            (key, None) if std::mem::take(&mut self.prefixed) => {
                return key.chars().next().map(Action::Prefixed);
            }
            (key, None) => return Some(Action::Typed(key.to_owned())),
        }
        None
    }

    fn mouse(&mut self, button: u16, at: Position) -> Option<Action> {
        let screen = self.shown.area;
        let is_08 = self.is_08();
        let place = self.place_at(at);
        if let Some(menu) = &mut self.menu
            && !(button == 2 && is_08)
        {
            let rows = menu.area(screen).inner(Margin::new(1, 1));
            if rows.contains(at) {
                menu.selected = usize::from(at.y - rows.y);
            }
            match button {
                0 if rows.contains(at) => return self.choose(),
                0 => self.menu = None,
                _ => {}
            }
            return None;
        }
        match (button, place?) {
            (0, Place::Of(target)) => return Some(Action::Focus(target)),
            (0, Place::ScrollBy(tabs)) => {
                self.tab_scroll = self.tab_scroll.saturating_add_signed(tabs)
            }
            (2, Place::Of(Target::Workspace(_))) if self.sidebar != Sidebar::Open => {}
            (2, Place::Of(target)) => self.menu = Some(Menu { target, click: at, selected: 0 }),
            _ => {}
        }
        None
    }

    fn choose(&mut self) -> Option<Action> {
        let menu = self.menu.take()?;
        Some(Action::MenuRow(menu.rows()[menu.selected], menu.target))
    }
}
