//! herdr's rows and ours, as one menu. herdr's own stays open beneath it.

use hibernate_protocol::control::MenuItem;
use hibernate_protocol::{Target, text};
use hibernate_terminal::Attributes;
use ratatui::layout::{Margin, Position, Rect, Size};
use unicode_width::UnicodeWidthStr;

use super::input::{Event, Mouse};
use super::locate::Candidate;
use super::paint::Panel;
use super::stock::{Kind, StockMenu};

const LONGEST_LABEL: usize = 48;

#[derive(Debug, Clone, PartialEq)]
pub enum Choice {
    /// herdr's row, which is at this cell of its own menu.
    Stock(Position),
    Item {
        item: String,
        target: Target,
    },
    /// The person's answer to "which one?".
    Target(Target),
}

pub struct Row {
    label: String,
    /// `None` for a caption or a disabled item.
    choice: Option<Choice>,
}

impl Row {
    /// The line between herdr's rows and ours.
    const RULE: Self = Self { label: String::new(), choice: None };

    fn new(label: &str, choice: Option<Choice>) -> Self {
        Self { label: text::fit(label, LONGEST_LABEL), choice }
    }

    pub fn items(target: &Target, items: Vec<MenuItem>) -> Vec<Self> {
        let row = |MenuItem { id, title, enabled, .. }| {
            Self::new(&title, enabled.then(|| Choice::Item { item: id, target: target.clone() }))
        };
        items.into_iter().map(row).collect()
    }

    pub fn question(kind: Kind, candidates: Vec<Candidate>) -> Vec<Self> {
        let caption = Self::caption(match kind {
            Kind::Tab => "Hibernation: which tab?",
            Kind::Pane => "Hibernation: which pane?",
            Kind::Workspace => "Hibernation: which workspace?",
        });
        let answer = |Candidate { target, name }| Self::new(&name, Some(Choice::Target(target)));
        [caption].into_iter().chain(candidates.into_iter().map(answer)).collect()
    }

    pub fn caption(label: &str) -> Self {
        Self::new(label, None)
    }
}

#[derive(Debug, PartialEq)]
pub enum Response {
    /// The event is not the menu's business.
    Pass,
    Handled,
    Chosen(Choice),
    Dismissed,
}

pub struct Menu {
    stock: StockMenu,
    area: Rect,
    rows: Vec<Row>,
    selected: Option<usize>,
    /// The first row shown, on a screen too small for all.
    top: usize,
}

impl Menu {
    /// Our rows go below herdr's, or else above, so that none of herdr's moves under a pointer
    /// that was about to click it.
    pub fn new(stock: StockMenu, mut ours: Vec<Row>, screen: Size) -> Self {
        let added = u16::try_from(ours.len() + 1).unwrap_or(u16::MAX);
        let above = added > screen.height - stock.area.bottom() && added <= stock.area.y;
        ours.insert(if above { ours.len() } else { 0 }, Row::RULE);
        let labels = stock.labels.iter().enumerate();
        let mut rows: Vec<Row> = labels
            .map(|(i, label)| Row::new(label, Some(Choice::Stock(stock.cell_of(i)))))
            .collect();
        let at = if above { 0 } else { rows.len() };
        rows.splice(at..at, ours);

        let shift = if above { added } else { 0 };
        let widest = rows.iter().map(|row| row.label.width()).max().unwrap_or(0) as u16;
        let width = stock.area.width.max(widest + 4);
        let height = stock.area.height.saturating_add(added);
        let area = Rect::new(stock.area.x, stock.area.y - shift, width, height);
        let selected = stock.selected.map(|row| row + usize::from(shift));
        Self { stock, area: area.clamp(screen.into()), rows, selected, top: 0 }
    }

    /// Moves the selection off herdr's rows, to our first.
    pub fn with_ours_selected(mut self) -> Self {
        self.selected =
            self.rows.iter().position(|row| matches!(row.choice, Some(Choice::Item { .. })));
        self.reveal();
        self
    }

    pub fn respond(&mut self, event: Event) -> Response {
        match event {
            Event::Up | Event::Mouse(Mouse::WheelUp, _) => self.step(false),
            Event::Down | Event::Mouse(Mouse::WheelDown, _) => self.step(true),
            Event::Enter => return self.choose(self.selected),
            Event::Escape => return Response::Dismissed,
            Event::Mouse(Mouse::Move, at) => self.selected = self.row_at(at).or(self.selected),
            Event::Mouse(Mouse::LeftPress | Mouse::RightPress, at) if !self.area.contains(at) => {
                return Response::Dismissed;
            }
            Event::Mouse(Mouse::LeftPress, at) if !self.inner().contains(at) => {
                return Response::Dismissed;
            }
            Event::Mouse(Mouse::LeftPress, at) => return self.choose(self.row_at(at)),
            Event::Mouse(Mouse::RightPress, _) => {}
            Event::Mouse(Mouse::LeftRelease | Mouse::Other, _)
            | Event::FocusLost
            | Event::Other => {
                return Response::Pass;
            }
        }
        Response::Handled
    }

    pub fn panel(&self) -> Panel {
        let theme = self.stock.theme;
        let shown = self.rows.iter().enumerate().skip(self.top).take(self.inner().height.into());
        let lines = shown.map(|(index, row)| {
            if row.label.is_empty() && row.choice.is_none() {
                return (theme.border, "─".repeat(self.inner().width.into()));
            }
            let pen = match row.choice {
                _ if self.selected == Some(index) => theme.selected,
                Some(_) => theme.row,
                None => theme.row.with(Attributes::DIM),
            };
            (pen, " ".repeat(theme.indent.into()) + &row.label)
        });
        Panel { area: self.area, border: theme.border, lines: lines.collect() }
    }

    fn inner(&self) -> Rect {
        self.area.inner(Margin::new(1, 1))
    }

    fn can_choose(&self, index: usize) -> bool {
        self.rows.get(index).is_some_and(|row| row.choice.is_some())
    }

    fn row_at(&self, at: Position) -> Option<usize> {
        let inner = self.inner();
        let index = inner.contains(at).then(|| self.top + usize::from(at.y - inner.y))?;
        self.can_choose(index).then_some(index)
    }

    fn choose(&self, index: Option<usize>) -> Response {
        let choice = index.and_then(|index| self.rows[index].choice.clone());
        choice.map_or(Response::Handled, Response::Chosen)
    }

    fn step(&mut self, down: bool) {
        let next = match self.selected {
            Some(row) if down => (row + 1..self.rows.len()).find(|&row| self.can_choose(row)),
            Some(row) => (0..row).rfind(|&row| self.can_choose(row)),
            None => (0..self.rows.len()).find(|&row| self.can_choose(row)),
        };
        self.selected = next.or(self.selected);
        self.reveal();
    }

    fn reveal(&mut self) {
        if let Some(row) = self.selected {
            self.top = self.top.max((row + 1).saturating_sub(self.inner().height.into())).min(row);
        }
    }
}
