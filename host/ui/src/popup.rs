//! The policy's menu items in a popup, for people who run plain `herdr`.

use std::collections::HashSet;

use anyhow::bail;
use hibernate_protocol::client::Client;
use hibernate_protocol::control::{MenuItem, Question, Reply, Report, Request};
use hibernate_protocol::{Target, text};
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, MouseButton, MouseEventKind};
use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{List, ListState, Paragraph, Wrap};

use crate::request::Answer;
use crate::tui::{self, Effects, Input, View};

/// Offers the items for each of `targets`, and returns once one is done or the person leaves.
pub fn popup(daemon: &Client, targets: &[Target]) -> anyhow::Result<()> {
    let menu = |target: &Target| match daemon.ask(&Request::Menu { target: target.clone() })? {
        Reply::Menu(items) => Ok((target.clone(), items)),
        _ => bail!(hibernate_protocol::client::Error::Unexpected),
    };
    // The popup closes when we exit, so an error must be shown in it.
    let view = match targets.iter().map(menu).collect() {
        Ok(menus) => Popup::new(menus),
        Err(error) => Popup::Telling(vec![text::plain(&error.to_string())]),
    };
    tui::run(daemon, view)
}

/// Shows what came of an action that had no window of its own.
pub fn notice(daemon: &Client, report: Report) -> anyhow::Result<()> {
    let answer = Answer { request: Request::Refresh, reply: Reply::Done(report) };
    Popup::after(&answer).map_or(Ok(()), |view| tui::run(daemon, view))
}

enum Popup {
    Choosing(Choices),
    /// For the item with this title.
    Waiting(String),
    Telling(Vec<String>),
    Asking(Vec<String>, Question),
}

struct Choices {
    rows: Vec<Row>,
    list: ListState,
    /// Where the list was last drawn.
    area: Rect,
}

struct Row {
    line: Line<'static>,
    /// `None` for a heading.
    request: Option<Request>,
}

impl Popup {
    /// `None` if there is nothing to tell.
    fn after(answer: &Answer) -> Option<Self> {
        let sentences = Some(answer.must_show()).filter(|sentences| !sentences.is_empty())?;
        Some(match answer.question() {
            Some(question) => Self::Asking(sentences, question),
            None => Self::Telling(sentences),
        })
    }

    fn new(mut menus: Vec<(Target, Vec<MenuItem>)>) -> Self {
        // The tab is what people mostly mean, so Enter alone acts on it.
        menus.sort_by_key(|(target, _)| !matches!(target, Target::Tab(_)));
        let mut sections = Vec::new();
        let mut general = None;
        let mut listed = HashSet::new();
        for (target, items) in menus {
            let heading = match target {
                Target::Pane(_) => "This pane",
                Target::Tab(_) => "This tab",
                Target::Workspace(_) => "This workspace",
            };
            let (shared, mut own): (Vec<_>, Vec<_>) =
                items.into_iter().partition(MenuItem::is_general);
            // An item that does the same to the same agents stands once, under the first heading.
            own.retain(|item| item.enabled && listed.insert((item.id.clone(), item.panes.clone())));
            general = Some(("All agents", target.clone(), shared));
            sections.push((heading, target, own));
        }
        sections.extend(general);
        sections.retain(|(.., items)| !items.is_empty());
        let mut rows = Vec::new();
        for (heading, target, items) in sections {
            rows.push(Row { line: Line::from(heading).bold(), request: None });
            rows.extend(items.into_iter().map(|MenuItem { id, title, .. }| Row {
                line: Line::from(format!("  {}", text::plain(&title))),
                request: Some(Request::Choose { item: id, target: target.clone() }),
            }));
        }
        if rows.is_empty() {
            return Self::Telling(vec!["There is no agent here to hibernate or wake.".to_owned()]);
        }
        let first = rows.iter().position(|row| row.request.is_some());
        let list = ListState::default().with_selected(first);
        Self::Choosing(Choices { rows, list, area: Rect::ZERO })
    }
}

impl Choices {
    /// The row that `input` chooses.
    fn update(&mut self, input: &Input) -> Option<usize> {
        match input {
            Input::Key(key) => match key.code {
                KeyCode::Up | KeyCode::Char('k') => self.step(false),
                KeyCode::Down | KeyCode::Char('j') => self.step(true),
                KeyCode::Enter => return self.list.selected(),
                _ => {}
            },
            Input::Mouse(mouse) => {
                let row = self.row_at(Position::new(mouse.column, mouse.row));
                match mouse.kind {
                    MouseEventKind::ScrollUp => self.step(false),
                    MouseEventKind::ScrollDown => self.step(true),
                    MouseEventKind::Moved if row.is_some() => self.list.select(row),
                    MouseEventKind::Down(MouseButton::Left) => return row,
                    _ => {}
                }
            }
            _ => {}
        }
        None
    }

    fn can_choose(&self, index: usize) -> bool {
        self.rows.get(index).is_some_and(|row| row.request.is_some())
    }

    fn row_at(&self, at: Position) -> Option<usize> {
        let line = self.area.contains(at).then(|| usize::from(at.y - self.area.y))?;
        Some(self.list.offset() + line).filter(|&row| self.can_choose(row))
    }

    fn step(&mut self, down: bool) {
        let Some(row) = self.list.selected() else { return };
        let next = match down {
            true => (row + 1..self.rows.len()).find(|&row| self.can_choose(row)),
            false => (0..row).rfind(|&row| self.can_choose(row)),
        };
        self.list.select(next.or(Some(row)));
    }
}

impl View for Popup {
    fn update(&mut self, input: Input, effects: &mut Effects) {
        match (&mut *self, &input) {
            (_, Input::Key(key)) if matches!(key.code, KeyCode::Esc | KeyCode::Char('q')) => {
                effects.close = true;
            }
            (Self::Choosing(choices), _) => {
                if let Some(row) = choices.update(&input).map(|row| &choices.rows[row]) {
                    effects.requests.extend(row.request.clone());
                    *self = Self::Waiting(row.line.to_string().trim().to_owned());
                }
            }
            (Self::Waiting(_), Input::Answer(answer)) => match Self::after(answer) {
                Some(next) => *self = next,
                None => effects.close = true,
            },
            (Self::Asking(_, question), Input::Key(key)) if key.code == KeyCode::Char('y') => {
                effects.requests.push(question.request.clone());
                *self = Self::Waiting(question.label.to_owned());
            }
            (Self::Telling(_) | Self::Asking(..), Input::Key(_)) => effects.close = true,
            (Self::Telling(_), Input::Mouse(mouse)) => effects.close = mouse.kind.is_down(),
            _ => {}
        }
    }

    fn draw(&mut self, frame: &mut Frame) {
        let parts = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]);
        let [body, footer] = parts.areas(frame.area().inner(Margin::new(1, 0)));
        let prose = |text: String| Paragraph::new(text).wrap(Wrap { trim: true });
        let hint = match self {
            Self::Choosing(choices) => {
                choices.area = body;
                let list = List::new(choices.rows.iter().map(|row| row.line.clone()))
                    .highlight_style(Style::new().reversed().bold())
                    .scroll_padding(1);
                frame.render_stateful_widget(list, body, &mut choices.list);
                "enter choose · esc close"
            }
            Self::Waiting(title) => {
                frame.render_widget(prose(format!("{title}…")), body);
                "esc close; it carries on"
            }
            Self::Telling(sentences) => {
                frame.render_widget(prose(sentences.join("\n\n")), body);
                "any key closes this"
            }
            Self::Asking(sentences, Question { sentence, label, .. }) => {
                let text = format!("{}\n\n{sentence}\n\n{label}?", sentences.join("\n\n"));
                frame.render_widget(prose(text), body);
                "y yes · any other key closes"
            }
        };
        frame.render_widget(Line::from(hint).dim(), footer);
    }
}

#[cfg(test)]
mod tests {
    use hibernate_protocol::control::Report;

    use super::*;
    use crate::tui::testing::Bench;

    fn tab() -> Target {
        Target::Tab("w1:t1".into())
    }

    fn choose(item: &str, target: Target) -> Request {
        Request::Choose { item: item.into(), target }
    }

    fn bench() -> Bench<Popup> {
        let item = |id: &str, title: &str, enabled| MenuItem {
            id: id.into(),
            title: title.into(),
            enabled,
            panes: Vec::new(),
        };
        let for_tab = vec![
            item("hibernate", "Hibernate tab", true),
            item("hibernate-others", "Hibernate other tabs", false),
            item("snooze", "Snooze\x1b[2J", true),
        ];
        let for_pane = vec![
            MenuItem { panes: vec!["w1:p1".into()], ..item("hibernate", "Hibernate pane", true) },
            item("snooze", "Snooze the same agents", true),
        ];
        let menus = vec![
            (Target::Pane("w1:p1".into()), for_pane),
            (tab(), for_tab),
            (Target::Workspace("w1".into()), Vec::new()),
        ];
        Bench::new(Popup::new(menus), 36, 8)
    }

    #[test]
    fn it_lists_each_item_that_applies_once_with_the_tab_first() {
        insta::assert_snapshot!("items", bench().screen());
    }

    #[test]
    fn the_arrow_keys_skip_headings() {
        let mut bench = bench();
        bench.press(KeyCode::Up);
        bench.press(KeyCode::Down);
        assert_eq!(bench.press(KeyCode::Enter).requests, [choose("snooze", tab())]);
    }

    #[test]
    fn a_click_chooses_and_the_popup_closes_when_that_is_done() {
        let mut bench = bench();
        assert_eq!(bench.click("This pane"), Effects::default());
        let request = choose("hibernate", Target::Pane("w1:p1".into()));
        assert_eq!(bench.click("Hibernate pane").requests, std::slice::from_ref(&request));
        assert_eq!(bench.press(KeyCode::Enter), Effects::default());
        assert!(bench.answer(request, Reply::Done(Report::default())).close);
    }

    #[test]
    fn a_refusal_stays_until_a_key_is_pressed() {
        let mut bench = bench();
        bench.press(KeyCode::Enter);
        let report = Report { refused: vec!["w1:p1: it is blocked".into()], ..Report::default() };
        assert!(!bench.answer(choose("hibernate", tab()), Reply::Done(report)).close);
        assert!(!bench.send(Input::Tick).close);
        assert!(bench.screen().contains("w1:p1: it is blocked"));
        assert!(bench.press(KeyCode::Char('x')).close);
    }

    #[test]
    fn with_no_items_it_says_so() {
        let bench = Bench::new(Popup::new(vec![(tab(), Vec::new())]), 50, 3);
        assert!(bench.screen().contains("no agent here"));
    }
}
