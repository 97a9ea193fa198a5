//! `status`: one row for each agent.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use hibernate_core::record::Record;
use hibernate_process::console;
use hibernate_protocol::panes_view::State;
use hibernate_protocol::status::{PaneStatus, Problem, Status, Subject};
use hibernate_protocol::{text, units};
use unicode_width::UnicodeWidthStr;

use super::output::{self, Colour, paint};
use herdr_hibernate::paths::Paths;
use herdr_hibernate::store;
use herdr_hibernate::{NAME, spawn};

pub fn run(paths: &Paths, only_closed: bool, json: bool) -> Result<()> {
    let client = spawn::ensure(paths).inspect_err(|_| {
        if !json {
            list_saved(paths);
        }
    })?;
    let mut status = output::while_waiting("Looking at the agents", || client.status())?;
    status.panes.retain(|pane| pane.closed || !only_closed);
    console::print(&match (json, only_closed) {
        (true, _) => serde_json::to_string(&status)? + "\n",
        (false, true) if status.panes.is_empty() => "No closed tab is kept.\n".to_owned(),
        (false, true) => rows(&Vec::from_iter(&status.panes)),
        (false, false) => table(&status),
    });
    Ok(())
}

/// `status --all`. A session that cannot be read is a problem in the list, and hides no other.
pub fn run_for_all(paths: &Paths, json: bool) -> Result<()> {
    let of = |session: Result<Paths>| {
        let name = session.as_ref().map(|it| it.session_name.clone()).unwrap_or_default();
        let failed = |error| {
            let mut status = Status::default();
            status.add_problems([Problem::new(Subject::Other, format!("{error:#}"))]);
            status
        };
        Status { session: name, ..session.and_then(|it| status_of(&it)).unwrap_or_else(failed) }
    };
    if paths.herdr().is_running() {
        paths.prepare()?;
    }
    let sessions = paths.all_sessions()?;
    let mut all: Vec<_> =
        output::while_waiting("Looking at the agents", || sessions.into_iter().map(of).collect());
    all.sort_by(|a, b| a.session.cmp(&b.session));
    if json {
        console::print(&(serde_json::to_string(&all)? + "\n"));
        return Ok(());
    }
    for status in &all {
        let note = if status.daemon_pid == 0 { " (not running)" } else { "" };
        console::print(&format!(
            "Session {}{note}\n{}\n",
            text::plain(&status.session),
            table(status)
        ));
    }
    let panes: Vec<_> = all.into_iter().flat_map(|status| status.panes).collect();
    output::say(&format!("All sessions: {}", totals(&panes)));
    Ok(())
}

/// Where herdr is not running, every agent is asleep, whatever its record says.
fn status_of(session: &Paths) -> Result<Status> {
    if session.herdr().is_running() {
        return Ok(spawn::ensure(session)?.status()?);
    }
    let row = |record: &Record| match hibernate_core::row_of(record) {
        row if record.phase.has_pane() => PaneStatus { state: State::Asleep, ..row },
        row => row,
    };
    let panes = store::open(&session.session()).peek()?.iter().map(row).collect();
    Ok(Status { panes, ..Status::default() })
}

fn totals(panes: &[PaneStatus]) -> String {
    let sum = |states: &[State]| {
        let panes = panes.iter().filter(|pane| states.contains(&pane.state) && !pane.closed);
        (panes.clone().count(), units::size(panes.map(|pane| pane.memory_bytes).sum()))
    };
    let (awake, used) = sum(&[State::Awake, State::Stopping, State::Waking]);
    let (asleep, freed) = sum(&[State::Asleep, State::Failed]);
    let mut line = format!("{awake} awake, using {used}. {asleep} asleep, freeing {freed}.");
    for state in [State::Parked, State::Detached] {
        if let (count @ 1.., _) = sum(&[state]) {
            line += &format!(" {count} {}.", state.as_str());
        }
    }
    line
}

/// With no herdr and no daemon, the records still say how to get each conversation back.
fn list_saved(paths: &Paths) {
    for record in store::open(&paths.session()).peek().unwrap_or_default() {
        output::say(&format!("{record} is saved. {}", record.by_hand()));
    }
}

/// A line for each running agent, which says what it is waiting for.
pub fn outlook(status: &Status) -> String {
    rows(&Vec::from_iter(status.panes.iter().filter(|pane| pane.state == State::Awake)))
}

fn table(status: &Status) -> String {
    let (closed, open): (Vec<_>, Vec<_>) = status.panes.iter().partition(|pane| pane.closed);
    let mut out = rows(&open);
    if let count @ 1.. = closed.iter().map(|pane| &pane.tab_id).collect::<HashSet<_>>().len() {
        let tabs =
            if count == 1 { "1 closed tab".to_owned() } else { format!("{count} closed tabs") };
        out += &format!("{tabs} can be restored; `{NAME} status --closed` lists them.\n");
    }
    if status.paused {
        out += &format!("Automatic hibernation is paused; `{NAME} unpause` resumes it.\n");
    }
    for problem in &status.problems {
        out += &format!("{} {}\n", paint(Colour::Red, "Problem:"), text::plain_lines(problem));
    }
    let totals = (!open.is_empty()).then(|| totals(&status.panes));
    out.extend(totals.iter().chain(&status.summary).map(|line| text::plain(line) + "\n"));
    out
}

fn rows(panes: &[&PaneStatus]) -> String {
    let heading = ["PANE", "AGENT", "WHERE", "STATE", "MEMORY", "WHY"].map(str::to_owned);
    let rows: Vec<_> = panes.iter().copied().map(cells).collect();
    let width = |column: usize| rows.iter().chain([&heading]).map(|row| row[column].width()).max();
    let widths = [0, 1, 2, 3, 4, 5].map(|column| width(column).unwrap_or(0));
    let line = |row: &[String; 6], colour: Option<Colour>| {
        let padded = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            let shown = colour.filter(|_| column == 3).map_or(cell.clone(), |c| paint(c, cell));
            shown + &" ".repeat(width - cell.width() + 2)
        });
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };

    let mut out =
        if rows.is_empty() { "No agents are running.\n".to_owned() } else { line(&heading, None) };
    for (pane, row) in panes.iter().zip(&rows) {
        out += &line(row, colour(pane.state));
        for (what, input) in [("held", &pane.held_input), ("kept", &pane.kept_input)] {
            if let Some(input) = input {
                out += &format!(
                    "  {what} input: {}\n",
                    text::plain_lines(input).replace('\n', "\n    ")
                );
            }
        }
        if let Some(id) = pane
            .record_id
            .as_ref()
            .filter(|_| pane.kept_input.is_some() && pane.state == State::Awake)
        {
            out += &format!("  `{NAME} forget {id}` clears it\n");
        }
        if let (State::Failed | State::Detached, Some(command)) = (pane.state, &pane.resume_command)
        {
            out += &format!("  by hand: {}\n", text::plain(command));
        }
    }
    out
}

fn cells(pane: &PaneStatus) -> [String; 6] {
    let place = match (pane.state, &pane.record_id) {
        (State::Detached | State::Parked, Some(id)) => id.to_string(),
        _ => pane.pane_id.to_string(),
    };
    let memory = match (pane.state, units::size(pane.memory_bytes)) {
        _ if pane.memory_bytes == 0 => String::new(),
        (State::Awake, size) => size,
        (_, size) => size + " freed",
    };
    let countdown =
        pane.sleeps_in_ms.map(|ms| format!("sleeps in {}", units::span(Duration::from_millis(ms))));
    // A countdown comes with the policy's own reason for its length.
    let unread = (pane.unread && countdown.is_none()).then(|| "unread result".to_owned());
    let pinned = (pane.pinned && pane.state != State::Awake).then(|| "pinned".to_owned());
    let marks = pane.marks.iter().map(|mark| format!("marked {mark}"));
    let notes = [unread, pinned].into_iter().flatten().chain(marks);
    let why: Vec<_> = countdown.into_iter().chain(pane.reasons.clone()).chain(notes).collect();
    let agent = pane
        .name
        .as_ref()
        .map_or(pane.agent.to_string(), |name| format!("{name} ({})", pane.agent));
    [
        place,
        agent,
        text::fit(&pane.label, 30),
        if pane.closed { "closed" } else { pane.state.as_str() }.to_owned(),
        memory,
        why.join("; "),
    ]
    .map(|cell| text::plain(&cell))
}

fn colour(state: State) -> Option<Colour> {
    match state {
        State::Awake => Some(Colour::Green),
        State::Asleep | State::Parked => Some(Colour::Blue),
        State::Failed | State::Detached => Some(Colour::Red),
        State::Stopping | State::Waking => None,
    }
}
