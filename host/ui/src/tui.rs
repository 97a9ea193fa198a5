//! Runs a full-screen view on ratatui. A view is a state machine, and this is its I/O.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::ensure;
use hibernate_protocol::client::Client;
use hibernate_protocol::control::Request;
use ratatui::Frame;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent};
use ratatui::crossterm::execute;
use ratatui::style::Color;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::request::{self, Answer};

/// How often a view gets `Input::Tick`.
const TICK: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum Input {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    Answer(Box<Answer>),
    Tick,
}

#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    pub requests: Vec<Request>,
    pub close: bool,
}

pub trait View {
    fn update(&mut self, input: Input, effects: &mut Effects);
    fn draw(&mut self, frame: &mut Frame);
}

enum Wake {
    Input(Input),
    Redraw,
    Close,
}

/// Returns when the view closes, on Ctrl-C, or on a signal to end.
pub fn run(daemon: &Client, mut view: impl View) -> anyhow::Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "this needs a terminal; `herdr-hibernate status` prints plain text"
    );
    let (wake, wakes) = mpsc::channel();
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let signalled = wake.clone();
    thread::spawn(move || signals.forever().try_for_each(|_| signalled.send(Wake::Close)));

    let _restore = Restore;
    let mut terminal = ratatui::try_init()?;
    execute!(io::stdout(), event::EnableMouseCapture, event::EnableBracketedPaste)?;
    let typed = wake.clone();
    thread::spawn(move || while typed.send(read_terminal()).is_ok() {});

    let no_color = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let mut next_tick = Instant::now();
    loop {
        let waited = match next_tick.checked_duration_since(Instant::now()) {
            Some(timeout) => wakes.recv_timeout(timeout),
            None => Err(RecvTimeoutError::Timeout),
        };
        let mut effects = Effects::default();
        match waited {
            Ok(Wake::Input(input)) => view.update(input, &mut effects),
            Ok(Wake::Redraw) => {}
            Ok(Wake::Close) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {
                next_tick = Instant::now() + TICK;
                view.update(Input::Tick, &mut effects);
            }
        }
        if effects.close {
            return Ok(());
        }
        for request in effects.requests {
            let wake = wake.clone();
            request::send(daemon, request, move |answer| {
                let _ = wake.send(Wake::Input(Input::Answer(Box::new(answer))));
            });
        }
        terminal.draw(|frame| draw(&mut view, frame, no_color))?;
    }
}

pub fn draw(view: &mut impl View, frame: &mut Frame, no_color: bool) {
    view.draw(frame);
    if no_color {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
    }
}

fn read_terminal() -> Wake {
    match event::read() {
        Ok(Event::Key(key))
            if (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL) =>
        {
            Wake::Close
        }
        Ok(Event::Key(key)) => Wake::Input(Input::Key(key)),
        Ok(Event::Mouse(mouse)) => Wake::Input(Input::Mouse(mouse)),
        Ok(Event::Paste(text)) => Wake::Input(Input::Paste(text)),
        Ok(_) => Wake::Redraw,
        Err(_) => Wake::Close,
    }
}

struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        // These commands fail only if the terminal is gone.
        let _ = execute!(io::stdout(), event::DisableMouseCapture, event::DisableBracketedPaste);
        let _ = ratatui::try_restore();
    }
}

/// Drives a view as `run` does, with no terminal and no daemon.
#[cfg(test)]
pub mod testing {
    use hibernate_protocol::control::Reply;
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use ratatui::crossterm::event::{MouseButton, MouseEventKind};

    use super::*;

    pub struct Bench<V> {
        pub view: V,
        pub terminal: Terminal<TestBackend>,
        pub no_color: bool,
    }

    impl<V: View> Bench<V> {
        pub fn new(view: V, width: u16, height: u16) -> Self {
            let terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            let mut bench = Self { view, terminal, no_color: false };
            bench.redraw();
            bench
        }

        fn redraw(&mut self) {
            self.terminal.draw(|frame| draw(&mut self.view, frame, self.no_color)).unwrap();
        }

        pub fn send(&mut self, input: Input) -> Effects {
            let mut effects = Effects::default();
            self.view.update(input, &mut effects);
            self.redraw();
            effects
        }

        pub fn press(&mut self, key: KeyCode) -> Effects {
            self.send(Input::Key(key.into()))
        }

        pub fn answer(&mut self, request: Request, reply: Reply) -> Effects {
            self.send(Input::Answer(Box::new(Answer { request, reply })))
        }

        /// Clicks on the first place that shows `text`.
        pub fn click(&mut self, text: &str) -> Effects {
            let screen = self.screen();
            let found = (0..).zip(screen.lines()).find_map(|(row, line)| {
                Some((line[..line.find(text)?].chars().count() as u16, row))
            });
            let (column, row) = found.unwrap_or_else(|| panic!("no {text:?} in\n{screen}"));
            let kind = MouseEventKind::Down(MouseButton::Left);
            self.send(Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
        }

        pub fn screen(&self) -> String {
            let buffer = self.terminal.backend().buffer();
            let rows = buffer.content.chunks(buffer.area.width.max(1).into());
            let line = |row: &[ratatui::buffer::Cell]| {
                row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned()
            };
            rows.map(line).collect::<Vec<_>>().join("\n")
        }
    }
}
