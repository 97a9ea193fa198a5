//! `explain`: all that is known of an agent, for a bug report or a new profile.

use std::fs;

use anyhow::{Result, ensure};
use hibernate_agents::{bundled_profile, fixture};
use hibernate_core::ports::Herdr;
use hibernate_process::console;
use hibernate_protocol::explanation::{Check, Explanation, ProcessRow, RuleVerdict};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::text;
use serde_json::json;

use super::output;
use herdr_hibernate::paths::Paths;
use herdr_hibernate::{VERSION, spawn};

pub fn run(paths: &Paths, target: String, json: bool) -> Result<()> {
    let client = spawn::ensure(paths)?;
    let agents = output::while_waiting("Looking at the agents", || client.explain(target))?;
    let text = if json {
        serde_json::to_string(&agents)? + "\n"
    } else {
        agents.iter().map(page).collect::<Vec<_>>().join("\n")
    };
    console::print(&text);
    Ok(())
}

/// Writes a fixture for each agent, in the current folder.
pub fn record(paths: &Paths, target: String) -> Result<()> {
    const LAST_ROWS: usize = 40;
    let herdr = paths.herdr();
    for agent in spawn::ensure(paths)?.explain(target)? {
        ensure!(agent.state == State::Awake, "only an agent that is awake can be recorded");
        let screen = herdr.screen(&herdr.pane(&agent.pane_id)?)?;
        let screen = fixture::mask_screen(&screen, bundled_profile(agent.agent.as_str()));
        let transcript = agent.transcript.as_ref().map(fs::read).transpose()?.unwrap_or_default();
        let rows = transcript.rsplit(|&byte| byte == b'\n').take(LAST_ROWS);
        let rows = rows.filter_map(|row| serde_json::from_slice(row).ok());
        let mut rows: Vec<_> = rows.map(|row| fixture::mask_row(&row)).collect();
        rows.reverse();
        let failed = agent.checks.iter().filter(|check| check.passed != Some(true));
        let recording = json!({
            "format": 1,
            "plugin": VERSION,
            "agent": agent.agent,
            "version": agent.version,
            "composer": agent.composer,
            "failed_checks": failed.map(|check| &check.name).collect::<Vec<_>>(),
            "screen": screen.lines().collect::<Vec<_>>(),
            "transcript": rows,
        });
        let prefix = format!("{}-", text::letters(agent.agent.as_str()));
        let file = tempfile::Builder::new().prefix(&prefix).suffix(".json").tempfile_in(".")?;
        serde_json::to_writer_pretty(&file, &recording)?;
        console::print(&format!("Wrote {}\n", text::plain(&file.keep()?.1.to_string_lossy())));
    }
    Ok(())
}

fn page(agent: &Explanation) -> String {
    let mut page =
        text::plain(&text::agent_in(agent.agent.as_str(), &agent.label, agent.pane_id.as_str()));
    page += &format!(" is {}\n", agent.state.as_str());
    let mut add = |label: &str, value: &str| {
        page += &format!("  {label:<16}{}\n", text::plain(value));
    };
    agent.processes.iter().for_each(|row| add("process", &process(row)));
    for (label, value) in [
        ("version", agent.version.as_deref()),
        ("session", agent.session_id.as_ref().map(|id| id.as_str())),
        ("looked for in", agent.session_evidence.as_deref()),
        ("herdr says", agent.herdr_session_id.as_ref().map(|id| id.as_str())),
        ("transcript", agent.transcript.as_deref()),
        ("composer", agent.composer.as_deref()),
        ("resume command", agent.resume_command.as_deref()),
    ] {
        if let Some(value) = value {
            add(label, value);
        }
    }
    agent.checks.iter().for_each(|check| add("check", &result(check)));
    agent.rules.iter().for_each(|rule| add("rule", &verdict(rule)));
    agent.notes.iter().for_each(|note| add("note", note));
    page
}

fn process(row: &ProcessRow) -> String {
    let role = if row.is_agent { ": the agent" } else { "" };
    format!("{} {}, child of {}{role}", row.pid, row.name, row.parent)
}

fn verdict(RuleVerdict { rule, verdict, wins, facts }: &RuleVerdict) -> String {
    let facts: String = facts.iter().map(|(name, value)| format!("; {name} = {value}")).collect();
    format!("{rule}{} {verdict}{facts}", if *wins { ", which wins," } else { "" })
}

fn result(check: &Check) -> String {
    match check.passed {
        Some(true) => format!("{}: yes", check.name),
        Some(false) => format!("{}: no, {}", check.name, check.reasons.join("; ")),
        None => format!("{}: not checked", check.name),
    }
}
