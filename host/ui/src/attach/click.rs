//! One right click, from the press to the joined menu.

use hibernate_protocol::Target;
use hibernate_protocol::control::{MenuItem, Request};
use hibernate_protocol::layout::Layout;
use ratatui::layout::Position;

use super::locate::{self, Located};
use super::menu::{Menu, Row};
use super::stock::StockMenu;
use crate::screen::Grid;

pub struct Click {
    at: Position,
    /// The screen as the person saw it, before a menu covered the place.
    before: Grid,
    awaits: Awaited,
    /// herdr's menu, once it has appeared.
    pub stock: Option<StockMenu>,
    /// Ours on top of that, once there is something to add.
    pub menu: Option<Menu>,
}

/// The steps, in order.
#[derive(PartialEq)]
enum Awaited {
    StockMenu,
    Layout,
    Items(Target),
    Nothing,
}

/// The change to herdr's menu in a frame.
pub enum Change {
    None,
    /// The layout is needed now.
    Opened,
    Closed,
}

impl Click {
    /// The menu of a `previous` click may still be on `screen`.
    pub fn new(at: Position, screen: &Grid, previous: Option<Self>) -> Self {
        let covered = previous.filter(|click| click.stock.is_some());
        let before = covered.map_or_else(|| screen.clone(), |click| click.before);
        // A menu's shape that shows before herdr has seen the click is a pane's text.
        let awaits = match StockMenu::find(&before, at) {
            Some(_) => Awaited::Nothing,
            None => Awaited::StockMenu,
        };
        Self { at, before, awaits, stock: None, menu: None }
    }

    pub fn follow(&mut self, screen: &Grid) -> Change {
        match (StockMenu::find(screen, self.at), &self.stock) {
            (Some(found), None) if self.awaits == Awaited::StockMenu => {
                self.stock = Some(found);
                self.awaits = Awaited::Layout;
                Change::Opened
            }
            (Some(found), Some(known)) if found.labels == known.labels => {
                self.stock = Some(found);
                Change::None
            }
            (_, Some(_)) => Change::Closed,
            (_, None) => Change::None,
        }
    }

    /// The request for the items, if `layout` tells what was clicked.
    pub fn locate(&mut self, layout: &Layout) -> Option<Request> {
        let stock = self.stock.as_ref().filter(|_| self.awaits == Awaited::Layout)?;
        self.awaits = Awaited::Nothing;
        match locate::clicked(&self.before, layout, stock, self.at) {
            Located::Certain(target) => return Some(self.aim_at(target)),
            Located::OneOf(candidates) => {
                let rows = Row::question(stock.kind, candidates);
                self.menu = Some(Menu::new(stock.clone(), rows, self.before.size()));
            }
            Located::NotOurs => {}
        }
        None
    }

    pub fn aim_at(&mut self, target: Target) -> Request {
        self.awaits = Awaited::Items(target.clone());
        Request::Menu { target }
    }

    pub fn offer(&mut self, target: &Target, items: Vec<MenuItem>) {
        let Some(stock) = self.stock.clone() else { return };
        if !matches!(&self.awaits, Awaited::Items(awaited) if awaited == target) {
            return;
        }
        self.awaits = Awaited::Nothing;
        let menu = |rows| Menu::new(stock, rows, self.before.size());
        let was_asked = self.menu.is_some();
        self.menu = match Row::items(target, items) {
            rows if was_asked && rows.is_empty() => {
                Some(menu(vec![Row::caption("Nothing to offer there")]).with_ours_selected())
            }
            rows if was_asked => Some(menu(rows).with_ours_selected()),
            rows if rows.is_empty() => None,
            rows => Some(menu(rows)),
        };
    }
}
