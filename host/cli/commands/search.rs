//! `search`: finds a conversation without waking its agent.

use std::process::ExitCode;

use anyhow::Result;
use hibernate_process::console;
use hibernate_protocol::control::Match;
use hibernate_protocol::panes_view::State;
use hibernate_protocol::text;

use super::output::{self, Colour, paint, say};
use crate::conversation::search::{self, Findings};
use herdr_hibernate::config::Config;
use herdr_hibernate::paths::Paths;

/// Exits 1 if nothing matches, as grep does.
pub fn run(paths: &Paths, words: &[String], with_replies: bool, json: bool) -> Result<ExitCode> {
    paths.check_session()?;
    let save = Config::read_save(&paths.config_file())?;
    let Findings { matches, gaps } = output::while_waiting("Searching", || {
        search::run(paths, &save, &words.join(" "), with_replies)
    })?;
    let withheld =
        (!save.transcripts).then_some("`transcripts` is off under [save], so none was read");
    for gap in gaps.iter().map(String::as_str).chain(withheld) {
        console::warn(&(text::plain(gap) + "\n"));
    }
    if json {
        console::print(&(serde_json::to_string(&matches)? + "\n"));
    } else if matches.is_empty() {
        say(match with_replies {
            true => "No conversation has a prompt or a reply with all those words.",
            false => "No conversation has a prompt with all those words; --replies looks further.",
        });
    } else {
        matches.iter().for_each(show);
    }
    Ok(u8::from(matches.is_empty()).into())
}

fn show(found: &Match) {
    let id = match found.state {
        State::Parked | State::Detached => found.record_id.as_str(),
        _ => found.pane_id.as_str(),
    };
    let who =
        text::agent_in(found.name.as_deref().unwrap_or(found.agent.as_str()), &found.label, id);
    console::print(&format!("{}, {}\n", paint(Colour::Blue, &who), found.state.as_str()));
    found.lines.iter().for_each(|line| say(&format!("  {line}")));
    if let more @ 1.. = found.count - found.lines.len() {
        say(&format!("  and {more} earlier"));
    }
}
