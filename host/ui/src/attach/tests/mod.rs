//! The overlay between a model of herdr's client and an independent terminal emulator.

mod menus;
mod pass_through;
mod targets;

use std::mem;
use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use herdr_client_model::{self as model, Action, Client};
use hibernate_protocol::Target;
use hibernate_protocol::control::{MenuItem, Reply, Report, Request};
use hibernate_protocol::layout::{Layout, PaneLayout, Rect, Tab, TabLayout, Workspace};
use ratatui::layout::Size;
use unicode_width::UnicodeWidthStr;

use super::input::Window;
use super::overlay::Overlay;
use crate::request::Answer;

const GENERATIONS: [&str; 2] = ["0.8.2", "0.9.5"];
const WIDTH: u16 = 90;
const HEIGHT: u16 = 20;
const WINDOW: Window = Window { cells: Size::new(WIDTH, HEIGHT), pixels: Size::new(900, 400) };
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ESCAPE: &str = "\x1b[27u";

/// Workspaces `w1`, `w2`… with tabs `w1:t1`…, each split into `w1:t1:left` and `w1:t1:right`.
fn layout(version: &str, workspaces: &[(&str, &[&str])]) -> Layout {
    let mut layout = Layout {
        version: version.into(),
        focused_workspace_id: Some("w1".into()),
        focused_tab_id: Some("w1:t1".into()),
        ..Layout::default()
    };
    let (x, y) = if version.starts_with("0.8") { (26, 1) } else { (0, 0) };
    let area = Rect { x, y, width: WIDTH - 26, height: HEIGHT - 1 };
    for (&(label, tabs), w) in workspaces.iter().zip(1..) {
        layout.workspaces.push(Workspace {
            workspace_id: format!("w{w}").into(),
            label: label.into(),
            active_tab_id: format!("w{w}:t1").into(),
            worktree: None,
        });
        for (&label, t) in tabs.iter().zip(1..) {
            let id = format!("w{w}:t{t}");
            let pane = |side, x| PaneLayout {
                pane_id: format!("{id}:{side}").into(),
                rect: Rect { x, width: area.width / 2, ..area },
            };
            layout.layouts.push(TabLayout {
                tab_id: id.clone().into(),
                zoomed: false,
                area,
                focused_pane_id: format!("{id}:left").into(),
                panes: vec![pane("left", x), pane("right", x + area.width / 2)],
            });
            let workspace_id = format!("w{w}").into();
            layout.tabs.push(Tab { tab_id: id.into(), workspace_id, label: label.into() });
        }
    }
    layout
}

fn project(version: &str) -> Client {
    Client::new(layout(version, &[("shop", &["1", "api", "docs"]), ("blog", &["1"])]))
}

fn tab(id: &str) -> Target {
    Target::Tab(id.into())
}

fn emulator() -> vt100::Parser {
    let cells = |count| NonZeroU16::new(count).unwrap();
    vt100::Parser::new(cells(HEIGHT), cells(WIDTH), 0)
}

#[derive(PartialEq)]
enum Daemon {
    Answering,
    Dead,
    Stalled,
}

/// A person at a terminal.
struct Desk {
    overlay: Overlay,
    herdr: Client,
    terminal: vt100::Parser,
    /// What the terminal would show without us.
    bare_terminal: vt100::Parser,
    now: Instant,
    daemon: Daemon,
    report: Report,
    /// What herdr was made to do, and what the daemon was asked.
    actions: Vec<Action>,
    requests: Vec<Request>,
}

impl Desk {
    fn new(herdr: Client) -> Self {
        let mut desk = Self {
            overlay: Overlay::new(WINDOW),
            herdr,
            terminal: emulator(),
            bare_terminal: emulator(),
            now: Instant::now(),
            daemon: Daemon::Answering,
            report: Report::default(),
            actions: Vec::new(),
            requests: Vec::new(),
        };
        desk.print(model::ENTER);
        desk.settle();
        desk
    }

    /// In pieces of an awkward size.
    fn print(&mut self, output: &str) {
        self.bare_terminal.process(output.as_bytes());
        output.as_bytes().chunks(997).for_each(|piece| self.overlay.printed(piece));
    }

    /// Passes everything on until nothing more happens.
    fn settle(&mut self) {
        loop {
            let input = String::from_utf8(mem::take(&mut self.overlay.out.herdr)).unwrap();
            self.actions.extend(self.herdr.input(&input));
            let frame = self.herdr.frame(WIDTH, HEIGHT);
            self.print(&frame);
            self.terminal.process(&mem::take(&mut self.overlay.out.terminal));
            if self.daemon == Daemon::Stalled || self.overlay.out.requests.is_empty() {
                return;
            }
            for request in mem::take(&mut self.overlay.out.requests) {
                self.requests.push(request.clone());
                let reply = self.reply(&request);
                self.overlay.answered(Answer { request, reply }, self.now);
            }
        }
    }

    fn reply(&self, request: &Request) -> Reply {
        let item = |id: &str, title: &str, enabled| MenuItem {
            id: id.into(),
            title: title.into(),
            enabled,
            panes: Vec::new(),
        };
        match request {
            _ if self.daemon == Daemon::Dead => Reply::Error("the daemon does not answer".into()),
            Request::Layout => Reply::Layout(self.herdr.layout.clone()),
            Request::Menu { .. } => Reply::Menu(vec![
                item("hibernate", "Hibernate it", true),
                item("park", "Park it", false),
                item("others", "Hibernate the others", true),
            ]),
            _ => Reply::Done(self.report.clone()),
        }
    }

    /// A byte at a time.
    fn send(&mut self, input: &str) {
        input.bytes().for_each(|byte| self.overlay.typed(&[byte], self.now));
        self.settle();
    }

    fn wait(&mut self, span: Duration) {
        self.now += span;
        self.overlay.tick(self.now);
        self.settle();
    }

    /// Only the renewal of what it shows may be pending, where herdr needs that.
    fn assert_no_timer(&mut self) {
        self.wait(super::watch::SETTLE);
        let soon = self.now + Duration::from_secs(1);
        let is_renewal = |at| at > soon && self.herdr.layout.has_separate_views();
        assert!(self.overlay.deadline().is_none_or(is_renewal));
    }

    fn click(&mut self, button: u8, (x, y): (u16, u16)) {
        self.send(&format!("\x1b[<{button};{0};{1}M\x1b[<{button};{0};{1}m", x + 1, y + 1));
    }

    fn point(&mut self, (x, y): (u16, u16)) {
        self.send(&format!("\x1b[<35;{};{}M", x + 1, y + 1));
    }

    fn click_on(&mut self, text: &str) {
        self.click(0, self.find(text));
    }

    fn right_click_on(&mut self, text: &str) {
        self.click(2, self.find(text));
    }

    fn text(&self) -> String {
        let rows = self.terminal.screen().rows(0, WIDTH).map(|row| row.trim_end().to_owned());
        rows.collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    fn find(&self, wanted: &str) -> (u16, u16) {
        let text = self.text();
        let mut places = text.lines().zip(0..);
        let found =
            places.find_map(|(line, y)| Some((line[..line.find(wanted)?].width() as u16, y)));
        found.unwrap_or_else(|| panic!("no {wanted:?} in\n{text}"))
    }

    /// The colours and weight of the cell where `text` starts.
    fn pen_of(&self, text: &str) -> (vt100::Color, vt100::Color, bool) {
        let (x, y) = self.find(text);
        let cell = self.terminal.screen().cell(y, x).unwrap();
        (cell.fgcolor(), cell.bgcolor(), cell.bold())
    }

    /// The targets that the daemon was asked for a menu of, since the last call.
    fn take_targets(&mut self) -> Vec<Target> {
        let target = |request| match request {
            Request::Menu { target } => Some(target),
            _ => None,
        };
        self.requests.drain(..).filter_map(target).collect()
    }

    /// Nothing of ours is on the screen, not even a colour.
    #[track_caller]
    fn assert_untouched(&self) {
        let ours = self.terminal.screen();
        let bare = self.bare_terminal.screen();
        assert!(ours.state_formatted() == bare.state_formatted(), "{}", self.text());
    }
}
