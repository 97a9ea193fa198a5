//! A pane: a shell on a terminal, and what is known about it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hibernate_tests::process::{self, Process, Signal};
use hibernate_tests::terminal::Terminal;
use serde::{Deserialize, Serialize};
use vt100::{Cell, Color};

use crate::agent::{self, AgentSession, Row};
use crate::layout::AREA;
use crate::setup::Release;

/// How long the shell must be in front before the row goes. Really up to 0.7 s.
const RELEASE: Duration = Duration::from_millis(200);
/// The same for any other program.
const RELEASE_TO_OTHER: Duration = Duration::from_millis(1800);

/// What survives a restart.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Saved {
    pub cwd: PathBuf,
    pub label: Option<String>,
    pub agent_session: Option<AgentSession>,
    pub resume_argv: Option<Vec<String>>,
}

pub struct Pane {
    pub saved: Saved,
    pub terminal: Terminal,
    pub terminal_id: String,
    pub shell: Process,
    pub row: Option<Row>,
    pub display_agent: Option<DisplayAgent>,
    pub title: Option<String>,
    pub tokens: BTreeMap<String, String>,
    /// After a restart: the line that resumes its agent, and when herdr will type it.
    pub resume: Option<(String, Instant)>,
    /// Why it was not restored. Its shell is then kept from every request.
    pub restore_error: Option<String>,
    /// The row is that of an agent which herdr is resuming and has not seen yet.
    pub starting: bool,
    missing_since: Option<Instant>,
}

pub struct DisplayAgent {
    pub text: String,
    /// It shows only on a row of this kind, and goes with it.
    pub only_for: Option<String>,
    pub until: Option<Instant>,
}

/// A change of a pane's row.
pub enum Detection {
    Found(String),
    Released(String),
}

impl Pane {
    pub fn spawn(mut command: Command, saved: Saved) -> Result<Self> {
        command.current_dir(&saved.cwd).env("TERM", "xterm-256color").env("COLORTERM", "truecolor");
        let (terminal, child) = Terminal::spawn(command, AREA.height, AREA.width)?;
        let shell = Process::of(child.id()).context("the pane's program ended at once");
        reap(child);
        Ok(Self::around(terminal, shell?, saved))
    }

    pub fn around(terminal: Terminal, shell: Process, saved: Saved) -> Self {
        Self {
            saved,
            terminal,
            terminal_id: format!("term_{:014x}", fastrand::u64(..1 << 56)),
            shell,
            row: None,
            display_agent: None,
            title: None,
            tokens: BTreeMap::new(),
            resume: None,
            restore_error: None,
            starting: false,
            missing_since: None,
        }
    }

    pub fn foreground_group(&self) -> Option<u32> {
        let group = rustix::termios::tcgetpgrp(self.terminal.master()).ok()?;
        group.as_raw_pid().try_into().ok()
    }

    /// The foreground group, in no useful order: its leader comes last.
    pub fn foreground(&self) -> Vec<Process> {
        let group = self.foreground_group();
        let members = process::all().into_iter().filter(|(_, stat)| Some(stat.group) == group);
        members.map(|(process, _)| process).rev().collect()
    }

    /// The agent in front.
    pub fn probe(&self) -> Option<(&'static str, Process)> {
        let leader = self.foreground_group()?;
        let identify = |process| Some((agent::identify(process)?, process));
        let first = Process::of(leader).and_then(identify);
        if leader == self.shell.pid {
            return first;
        }
        first.or_else(|| self.foreground().into_iter().rev().find_map(identify))
    }

    /// Brings the row in line with what runs in front.
    pub fn detect(&mut self, release: Release, exec_loses_agent: bool) -> Option<Detection> {
        if self.restore_error.is_some() {
            return None;
        }
        if let Some(cwd) = self.shell.directory().filter(|cwd| cwd.is_dir()) {
            self.saved.cwd = cwd;
        }
        if let Some((line, _)) = self.resume.take_if(|(_, due)| *due <= Instant::now()) {
            self.terminal.send(line + "\r");
        }
        if self.resume.is_some() {
            return None;
        }
        let shell_in_front = self.foreground_group() == Some(self.shell.pid);
        match (self.probe(), &mut self.row) {
            (None, None) => None,
            (None, Some(_)) if self.starting => None,
            (Some((kind, process)), Some(row)) if row.kind == kind => {
                self.missing_since = None;
                self.starting = false;
                let program = process.argv().into_iter().next();
                let was_exec = row.process == Some(process) && row.program != program;
                row.process = Some(process);
                row.program = program;
                if was_exec && exec_loses_agent { self.release() } else { None }
            }
            (Some((kind, process)), _) => {
                let mut row = Row::new(kind, Some(process));
                row.program = process.argv().into_iter().next();
                self.row = Some(row);
                self.saved.agent_session.take_if(|session| session.agent != kind);
                Some(Detection::Found(kind.to_owned()))
            }
            (None, Some(row)) => {
                let stays = match release {
                    Release::V0_8 => row.process.is_none(),
                    Release::V0_9 => row.process.map_or(!shell_in_front, Process::is_alive),
                };
                let missing = self.missing_since.get_or_insert_with(Instant::now).elapsed();
                let limit = if shell_in_front { RELEASE } else { RELEASE_TO_OTHER };
                if stays || missing < limit { None } else { self.release() }
            }
        }
    }

    /// Drops the row, and with it the name and the session.
    pub fn release(&mut self) -> Option<Detection> {
        let row = self.row.take()?;
        self.terminal.emulator().callbacks_mut().title.clear();
        self.saved.agent_session = None;
        self.saved.resume_argv = None;
        self.missing_since = None;
        self.display_agent.take_if(|display| display.only_for.is_some());
        Some(Detection::Released(row.kind))
    }

    /// Sends text as a paste if the program asked for that, and otherwise as it is.
    pub fn paste(&self, text: &str) {
        let bracketed = self.terminal.emulator().screen().bracketed_paste() && !text.is_empty();
        self.terminal.send(if bracketed {
            format!("\x1b[200~{text}\x1b[201~")
        } else {
            text.into()
        });
    }

    pub fn report_focus(&self, gained: bool) {
        if self.terminal.emulator().callbacks().focus_reports {
            self.terminal.send(if gained { "\x1b[I" } else { "\x1b[O" });
        }
    }

    /// The screen as herdr's `ansi` format has it: a reset, then one sequence for each attribute.
    pub fn styled_text(&self) -> String {
        let emulator = self.terminal.emulator();
        let screen = emulator.screen();
        let (rows, columns) = screen.size();
        let lines: Vec<String> = (0..rows.get())
            .map(|row| {
                styled_line((0..columns.get()).filter_map(|x| screen.cell(row, x)).collect())
            })
            .collect();
        lines.join("\r\n").trim_end().to_owned()
    }
}

fn styled_line(mut cells: Vec<&Cell>) -> String {
    while cells.pop_if(|cell| !cell.has_contents() && cell.bgcolor() == Color::Default).is_some() {}
    let mut line = String::new();
    let mut current = String::new();
    for cell in cells.into_iter().filter(|cell| !cell.is_wide_continuation()) {
        let style = style(cell);
        if style != current {
            let _ = write!(line, "\x1b[0m{style}");
            current = style;
        }
        line.push_str(if cell.has_contents() { cell.contents() } else { " " });
    }
    if current.is_empty() { line } else { line + "\x1b[0m" }
}

fn style(cell: &Cell) -> String {
    let flags = [
        (cell.bold(), 1),
        (cell.dim(), 2),
        (cell.italic(), 3),
        (cell.underline(), 4),
        (cell.inverse(), 7),
    ];
    let flags = flags.into_iter().filter(|(on, _)| *on).map(|(_, code)| format!("\x1b[{code}m"));
    let colours = [(38, cell.fgcolor()), (48, cell.bgcolor())].map(|(code, colour)| match colour {
        Color::Default => String::new(),
        Color::Idx(index) => format!("\x1b[{code};5;{index}m"),
        Color::Rgb(red, green, blue) => format!("\x1b[{code};2;{red};{green};{blue}m"),
    });
    flags.chain(colours).collect()
}

fn reap(mut child: Child) {
    thread::spawn(move || child.wait());
}

/// Ends all in the panes' process sessions, as herdr does when it closes them or stops.
pub fn end(panes: Vec<Pane>) {
    let leaders: Vec<u32> = panes.iter().map(|pane| pane.shell.pid).collect();
    let members = process::all().into_iter().filter(|(_, stat)| leaders.contains(&stat.session));
    let members: Vec<Process> = members.map(|(process, _)| process).collect();
    for signal in [Signal::HUP, Signal::TERM, Signal::KILL] {
        members.iter().for_each(|process| process.signal(signal));
        let deadline = Instant::now() + Duration::from_millis(250);
        while members.iter().any(|process| process.is_alive()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

/// The bytes of a key, as herdr names it.
pub fn key(name: &str) -> Option<String> {
    let lower = name.to_lowercase();
    let bytes = match lower.as_str() {
        "enter" | "return" => "\r",
        "esc" | "escape" => "\x1b",
        "tab" => "\t",
        "shift+tab" => "\x1b[Z",
        "space" => " ",
        "backspace" => "\x7f",
        "up" => "\x1b[A",
        "down" => "\x1b[B",
        "right" => "\x1b[C",
        "left" => "\x1b[D",
        "home" => "\x1b[H",
        "end" => "\x1b[F",
        _ if name.chars().count() == 1 => name,
        _ => match lower.strip_prefix("ctrl+").or(lower.strip_prefix("c-"))?.as_bytes() {
            [letter] => return Some(char::from(letter & 0x1f).to_string()),
            _ => return None,
        },
    };
    Some(bytes.to_owned())
}
