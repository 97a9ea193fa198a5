//! Workspaces, their tabs, and how a tab is split into panes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The part of a 120 by 40 client that is left for panes.
pub const AREA: Rect = Rect { x: 26, y: 1, width: 94, height: 39 };

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Rect {
    pub x: u16,
    pub y: u16,
    pub width: u16,
    pub height: u16,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Workspace {
    pub serial: usize,
    pub id: String,
    pub label: String,
    pub tabs: Vec<Tab>,
    pub active_tab: String,
    tabs_made: usize,
    panes_made: usize,
    #[serde(skip)]
    pub tokens: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tab {
    pub id: String,
    pub number: usize,
    /// Without one, it is called by its place.
    pub label: Option<String>,
    pub root: Node,
    pub focused_pane: String,
    pub zoomed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Node {
    Pane(String),
    Split { direction: Direction, ratio: f64, first: Box<Node>, second: Box<Node> },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Right,
    Down,
}

impl Workspace {
    pub fn new(serial: usize, label: String) -> Self {
        Self { serial, id: format!("w{}", public_number(serial)), label, ..Self::default() }
    }

    pub fn next_tab_id(&self) -> String {
        format!("{}:t{}", self.id, public_number(self.tabs_made + 1))
    }

    pub fn take_pane_id(&mut self) -> String {
        self.panes_made += 1;
        format!("{}:p{}", self.id, public_number(self.panes_made))
    }

    pub fn add_tab(&mut self, label: Option<String>, root: Node) {
        let id = self.next_tab_id();
        let focused_pane = root.panes()[0].to_owned();
        self.tabs_made += 1;
        if self.tabs.is_empty() {
            self.active_tab = id.clone();
        }
        self.tabs.push(Tab {
            id,
            number: self.tabs_made,
            label,
            root,
            focused_pane,
            zoomed: false,
        });
    }

    /// Takes a pane out of its tab, and the tab too if that was its last.
    pub fn remove_pane(&mut self, pane: &str) {
        let Some(at) = self.tabs.iter().position(|tab| tab.root.panes().contains(&pane)) else {
            return;
        };
        let tab = &mut self.tabs[at];
        if let Some(root) = tab.root.clone().without(pane) {
            if tab.focused_pane == pane {
                tab.focused_pane = root.panes()[0].to_owned();
            }
            tab.root = root;
        } else if self.tabs.remove(at).id == self.active_tab
            && let Some(neighbour) = self.tabs.get(at.saturating_sub(1))
        {
            self.active_tab = neighbour.id.clone();
        }
    }
}

impl Node {
    pub fn panes(&self) -> Vec<&str> {
        self.places(AREA).into_iter().map(|(pane, _)| pane).collect()
    }

    pub fn places(&self, area: Rect) -> Vec<(&str, Rect)> {
        match self {
            Self::Pane(id) => vec![(id, area)],
            Self::Split { direction, ratio, first, second } => {
                let share = |cells: u16| (f64::from(cells) * ratio.clamp(0.0, 1.0)).round() as u16;
                let width = share(area.width);
                let height = share(area.height);
                let (near, far) = match direction {
                    Direction::Right => (
                        Rect { width, ..area },
                        Rect { x: area.x + width, width: area.width - width, ..area },
                    ),
                    Direction::Down => (
                        Rect { height, ..area },
                        Rect { y: area.y + height, height: area.height - height, ..area },
                    ),
                };
                [first.places(near), second.places(far)].concat()
            }
        }
    }

    pub fn split(&mut self, pane: &str, new: &str, direction: Direction, ratio: f64) {
        match self {
            Self::Pane(id) if id == pane => {
                let [first, second] = [pane, new].map(|id| Box::new(Self::Pane(id.to_owned())));
                *self = Self::Split { direction, ratio, first, second };
            }
            Self::Pane(_) => {}
            Self::Split { first, second, .. } => {
                first.split(pane, new, direction, ratio);
                second.split(pane, new, direction, ratio);
            }
        }
    }

    fn without(self, pane: &str) -> Option<Self> {
        match self {
            Self::Pane(ref id) => (id != pane).then_some(self),
            Self::Split { direction, ratio, first, second } => {
                match (first.without(pane), second.without(pane)) {
                    (Some(first), Some(second)) => Some(Self::Split {
                        direction,
                        ratio,
                        first: first.into(),
                        second: second.into(),
                    }),
                    (first, second) => first.or(second),
                }
            }
        }
    }
}

/// herdr's ids count 1 to 9, then by letters.
fn public_number(number: usize) -> String {
    const DIGITS: &[u8] = b"123456789ABCDEFGHJKMNPQRSTVWXYZ0";
    let Some(index) = number.checked_sub(1) else { return String::new() };
    format!("{}{}", public_number(index / DIGITS.len()), char::from(DIGITS[index % DIGITS.len()]))
}
