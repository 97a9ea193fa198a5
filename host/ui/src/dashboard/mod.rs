//! Every agent in one list, to search and to act on. This is its state; `draw` shows it.

mod draw;
mod preview;
mod search;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;

use hibernate_protocol::client::Client;
use hibernate_protocol::control::{Match, Question, Reply, Request, Sample, Selection};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::status::{PaneStatus, Status};
use hibernate_protocol::{RecordId, text};
use preview::Preview;
use ratatui::Frame;
use ratatui::crossterm::event::{
    KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Position, Rect};
use ratatui::widgets::TableState;
use search::Search;

use crate::request::Answer;
use crate::tui::{self, Effects, Input, View};

/// A shorter query is not looked for in conversations, as nearly all would match.
const SHORTEST_QUERY: usize = 2;

/// Starts on a search for `query`, and runs until the person quits or jumps to a pane.
pub fn dashboard(daemon: &Client, query: String) -> anyhow::Result<()> {
    tui::run(daemon, Dashboard { home: std::env::home_dir(), query, ..Dashboard::default() })
}

#[derive(Default)]
struct Dashboard {
    /// Shown as `~`.
    home: Option<PathBuf>,
    /// `None` until the daemon first answers.
    status: Option<Status>,
    /// Why `status` is out of date.
    trouble: Option<String>,
    samples: Vec<Sample>,
    previews: HashMap<RecordId, Preview>,
    /// The questions under way, so that a slow daemon is not asked twice.
    asked: Vec<Request>,
    query: String,
    /// The last query that was looked for in the conversations, and what was found.
    said: (String, Vec<Match>),
    /// Keys go to the query.
    searching: bool,
    /// The agents that match the query, best first.
    listed: Vec<PaneStatus>,
    table: TableState,
    message: Message,
    /// Where things were last drawn, for the mouse.
    rows_area: Rect,
    buttons: Vec<(Rect, Action)>,
}

/// The result of the last action.
#[derive(Default)]
struct Message {
    text: String,
    urgent: bool,
    /// The request with which `y` overrules a refusal.
    offer: Option<Request>,
}

impl Message {
    fn plain(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    fn urgent(text: String) -> Self {
        Self { text, urgent: true, offer: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Action {
    /// Jumps to the pane, or restores a record that has none.
    Open,
    Hibernate,
    Wake,
    Pin,
    Search,
    Quit,
}

impl Action {
    /// `None` where it does not apply.
    fn request(self, pane: &PaneStatus) -> Option<Request> {
        let targets = Selection::Named(vec![pane.pane_id.to_string()]);
        Some(match (self, pane.state) {
            (Self::Open | Self::Wake, State::Detached | State::Parked) => {
                Request::Restore { id: pane.record_id.as_ref()?.to_string() }
            }
            // The record's pane id may be another pane's by now.
            (_, State::Detached | State::Parked) => return None,
            (Self::Open, _) => Request::Jump { pane: pane.pane_id.clone() },
            (Self::Hibernate, State::Awake) => Request::Sleep { targets, force: false },
            (Self::Wake, State::Asleep | State::Failed) => Request::Wake { targets },
            (Self::Pin, _) => Request::Pin { targets, pinned: !pane.pinned, span: None },
            _ => return None,
        })
    }
}

/// The record of an agent that is not running, and so has a last screen.
fn saved(pane: &PaneStatus) -> Option<&RecordId> {
    pane.record_id.as_ref().filter(|_| !is_running(pane))
}

fn is_running(pane: &PaneStatus) -> bool {
    matches!(pane.state, State::Awake | State::Stopping | State::Waking)
}

impl Dashboard {
    fn panes(&self) -> &[PaneStatus] {
        self.status.as_ref().map_or(&[], |status| &status.panes)
    }

    fn selected(&self) -> Option<&PaneStatus> {
        self.listed.get(self.table.selected()?)
    }

    fn preview(&self, pane: &PaneStatus) -> Option<&Preview> {
        self.previews.get(saved(pane)?)
    }

    /// The lines of what the person said to this agent that match the query.
    fn lines_said(&self, pane: &PaneStatus) -> &[String] {
        let (query, matches) = &self.said;
        // While more is typed, the last answer stands, so that rows do not come and go.
        let is_current = self.wants_conversations() && self.query.starts_with(query);
        let found = matches
            .iter()
            .find(|found| is_current && pane.record_id.as_ref() == Some(&found.record_id));
        found.map_or(&[], |found| &found.lines)
    }

    /// The word `parked` asks for the parked tabs, and nothing else.
    fn wants_parked(&self) -> bool {
        self.query == State::Parked.as_str()
    }

    fn wants_conversations(&self) -> bool {
        self.query.trim().len() >= SHORTEST_QUERY && !self.wants_parked()
    }

    /// One search at a time, for the latest query.
    fn search_conversations(&mut self, effects: &mut Effects) {
        let is_asking = self.asked.iter().any(|request| matches!(request, Request::Search { .. }));
        if self.wants_conversations() && self.said.0 != self.query && !is_asking {
            self.ask(Request::Search { words: self.query.clone() }, effects);
        }
    }

    /// Lists what matches the query, and keeps the selection on its agent.
    fn relist(&mut self) {
        let mut search = Search::new(&self.query);
        let scored = self.panes().iter().filter_map(|pane| {
            let screen = self.preview(pane).map_or(&[][..], |preview| &preview.plain);
            let score = match self.wants_parked() {
                true => (pane.state == State::Parked && !pane.closed).then_some(0),
                // A tab that was closed by hand is listed only for a search.
                false if pane.closed && self.query.is_empty() => None,
                false => search.score(pane, screen).or(self.lines_said(pane).first().map(|_| 0)),
            };
            Some((score?, pane.clone()))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by_key(|&(score, _)| Reverse(score));
        let kept = self.selected().and_then(|old| {
            scored.iter().position(|(_, new)| match (&old.record_id, &new.record_id) {
                (Some(old), Some(new)) => old == new,
                _ => old.pane_id == new.pane_id,
            })
        });
        self.listed = scored.into_iter().map(|(_, pane)| pane).collect();
        self.select(kept.or(self.table.selected()).unwrap_or(0));
    }

    fn select(&mut self, row: usize) {
        self.table.select(self.listed.len().checked_sub(1).map(|last| row.min(last)));
    }

    fn step(&mut self, rows: isize) {
        self.select(self.table.selected().unwrap_or(0).saturating_add_signed(rows));
    }

    fn edit_query(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.query);
        self.table.select(None);
        self.relist();
    }

    fn ask(&mut self, request: Request, effects: &mut Effects) {
        if !self.asked.contains(&request) {
            self.asked.push(request.clone());
            effects.requests.push(request);
        }
    }

    /// One at a time: the selected agent's and, for a search, everyone's.
    fn fetch_a_screen(&mut self, effects: &mut Effects) {
        let searched = if self.searching || !self.query.is_empty() { self.panes() } else { &[] };
        let mut wanted = self.selected().into_iter().chain(searched).filter_map(saved);
        if let Some(record) = wanted.find(|record| !self.previews.contains_key(record)).cloned()
            && !self.asked.iter().any(|request| matches!(request, Request::Screen { .. }))
        {
            self.ask(Request::Screen { record }, effects);
        }
    }

    fn act(&mut self, action: Action, effects: &mut Effects) {
        match action {
            Action::Search => self.searching = true,
            Action::Quit => effects.close = true,
            _ => {
                let Some(request) = self.selected().and_then(|pane| action.request(pane)) else {
                    return;
                };
                let text = match request {
                    Request::Sleep { .. } => "Hibernating…",
                    Request::Wake { .. } => "Waking…",
                    Request::Restore { .. } => "Restoring…",
                    _ => "",
                };
                self.message = Message::plain(text.to_owned());
                self.searching = false;
                self.ask(request, effects);
            }
        }
    }

    fn key(&mut self, key: KeyEvent, effects: &mut Effects) {
        let page = self.rows_area.height.max(1) as isize;
        let command = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        // The offer holds for one key, so that it cannot be taken for another agent's.
        if let Some(request) = self.message.offer.take() {
            self.message = Message::default();
            if key.code == KeyCode::Char('y') {
                self.message = Message::plain("Hibernating…".to_owned());
                return self.ask(request, effects);
            }
        }
        match key.code {
            KeyCode::Up => self.step(-1),
            KeyCode::Down => self.step(1),
            KeyCode::PageUp => self.step(-page),
            KeyCode::PageDown => self.step(page),
            KeyCode::Home => self.select(0),
            KeyCode::End => self.select(usize::MAX),
            KeyCode::Enter => self.act(Action::Open, effects),
            KeyCode::Tab => self.searching = !self.searching,
            KeyCode::Esc if self.searching || !self.query.is_empty() => {
                self.searching = false;
                self.query.clear();
                self.relist();
            }
            KeyCode::Char('u') if command && self.searching => self.edit_query(String::clear),
            KeyCode::Char(_) if command => {}
            KeyCode::Char(c) if self.searching => self.edit_query(|query| query.push(c)),
            KeyCode::Backspace if self.searching => self.edit_query(|query| _ = query.pop()),
            KeyCode::Char('k') => self.step(-1),
            KeyCode::Char('j') => self.step(1),
            KeyCode::Char('h') => self.act(Action::Hibernate, effects),
            KeyCode::Char('w') => self.act(Action::Wake, effects),
            KeyCode::Char('p') => self.act(Action::Pin, effects),
            KeyCode::Char('/') => self.act(Action::Search, effects),
            KeyCode::Char('q') | KeyCode::Esc => self.act(Action::Quit, effects),
            _ => {}
        }
    }

    fn mouse(&mut self, mouse: MouseEvent, effects: &mut Effects) {
        let at = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.step(-1),
            MouseEventKind::ScrollDown => self.step(1),
            MouseEventKind::Down(MouseButton::Left) if self.rows_area.contains(at) => {
                let row = self.table.offset() + usize::from(at.y - self.rows_area.y);
                if row < self.listed.len() {
                    self.select(row);
                }
            }
            MouseEventKind::Down(MouseButton::Left) => {
                if let Some(&(_, action)) = self.buttons.iter().find(|(it, _)| it.contains(at)) {
                    self.act(action, effects);
                }
            }
            _ => {}
        }
    }

    fn answered(&mut self, answer: Answer, effects: &mut Effects) {
        self.asked.retain(|request| *request != answer.request);
        let urgent = answer.must_show();
        let offer = answer.question();
        match (answer.request, answer.reply) {
            (_, Reply::Status(status)) => {
                let current = |id: &RecordId| status.panes.iter().any(|it| saved(it) == Some(id));
                self.previews.retain(|id, _| current(id));
                self.status = Some(status);
                self.trouble = None;
                self.relist();
            }
            (Request::Status, _) => self.trouble = Some(urgent.join(" ")),
            (_, Reply::Samples(samples)) => self.samples = samples,
            (Request::Samples, _) => {}
            (Request::Search { words }, reply) => {
                let matches =
                    if let Reply::Matches(matches) = reply { matches } else { Vec::new() };
                self.message = Message::urgent(urgent.join(" "));
                self.said = (words, matches);
                self.relist();
            }
            (Request::Screen { record }, reply) => {
                let preview = match reply {
                    Reply::Screen(Some(saved)) => Preview::parse(&saved),
                    _ => Preview::default(),
                };
                self.previews.insert(record, preview);
                self.relist();
            }
            // Both bring a tab into view, which a popup would cover.
            (Request::Jump { .. } | Request::Restore { .. }, _) if urgent.is_empty() => {
                effects.close = true;
            }
            (_, reply) => {
                self.message = match (reply, offer) {
                    (Reply::Done(report), _) if urgent.is_empty() => {
                        Message::plain(text::plain(&report.done.join(" · ")))
                    }
                    (_, Some(Question { sentence, request, .. })) => {
                        let text = format!("{}.\n{sentence} Press y to go on.", urgent.join(" · "));
                        Message { offer: Some(request), ..Message::urgent(text) }
                    }
                    _ => Message::urgent(urgent.join(" · ")),
                };
                self.ask(Request::Status, effects);
            }
        }
    }
}

impl View for Dashboard {
    fn update(&mut self, input: Input, effects: &mut Effects) {
        match input {
            Input::Key(key) => self.key(key, effects),
            Input::Mouse(mouse) => self.mouse(mouse, effects),
            Input::Paste(pasted) => {
                self.searching = true;
                self.edit_query(|query| query.push_str(&text::fit(&pasted, 200)));
            }
            Input::Answer(answer) => self.answered(*answer, effects),
            Input::Tick => {
                self.ask(Request::Status, effects);
                self.ask(Request::Samples, effects);
            }
        }
        self.fetch_a_screen(effects);
        self.search_conversations(effects);
    }

    fn draw(&mut self, frame: &mut Frame) {
        draw::dashboard(self, frame);
    }
}
