//! Talking to the person. Whatever comes from an agent, a guest or a file is printed as text.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::Result;
use hibernate_process::console;
use hibernate_protocol::control::{Offer, Report};
use hibernate_protocol::text;

use herdr_hibernate::NAME;

#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
    Blue = 34,
}

pub fn paint(colour: Colour, words: &str) -> String {
    let unwanted = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    match !unwanted && io::stdout().is_terminal() {
        true => format!("\x1b[{}m{}\x1b[0m", colour as u8, text::plain(words)),
        false => text::plain(words),
    }
}

pub fn say(words: &str) {
    console::print(&(text::plain_lines(words) + "\n"));
}

pub fn report(report: &Report) -> Result<ExitCode> {
    report.done.iter().chain(&report.notices).for_each(|line| say(line));
    report.refused.iter().for_each(|line| console::warn(&(text::plain_lines(line) + "\n")));
    for Offer { pane, cost } in &report.offers {
        console::warn(&(text::plain(&format!("`{NAME} sleep --force {pane}` {cost}")) + "\n"));
    }
    if *report == Report::default() {
        say("There is no agent to act on.");
    }
    Ok(if report.refused.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn confirm(question: &str, yes: bool) -> Result<bool> {
    Ok(yes || console::confirm(question)?)
}

/// Shows a running count on a terminal, if `work` takes long enough to notice.
pub fn while_waiting<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let started = Instant::now();
            let mut shown = 0;
            while ended.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout) {
                let line = format!("{doing}... {}s", started.elapsed().as_secs());
                console::warn(&format!("\r{line}"));
                shown = line.len();
            }
            if shown > 0 {
                console::warn(&format!("\r{:shown$}\r", ""));
            }
        });
        let result = work();
        drop(working);
        result
    })
}
