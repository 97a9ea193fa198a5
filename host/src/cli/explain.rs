//! `explain`: all that is known of an agent, for a bug report or a new profile.

use anyhow::Result;
use hibernate_process::console;
use hibernate_protocol::explanation::{Check, Explanation, ProcessRow};
use hibernate_protocol::text;

use super::output;
use crate::paths::Paths;
use crate::spawn;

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

fn page(agent: &Explanation) -> String {
    let mut page =
        text::plain(&text::agent_in(agent.agent.as_str(), &agent.title, agent.pane_id.as_str()));
    page += &format!(" is {}\n", agent.state.as_str());
    let mut add = |label: &str, value: &str| {
        page += &format!("  {label:<16}{}\n", text::plain(value));
    };
    agent.processes.iter().for_each(|row| add("process", &process(row)));
    for (label, value) in [
        ("session", agent.session_id.as_ref().map(|id| id.as_str())),
        ("looked for in", agent.session_evidence.as_deref()),
        ("herdr says", agent.herdr_session_id.as_ref().map(|id| id.as_str())),
        ("transcript", agent.transcript.as_deref()),
        ("composer", agent.composer.as_deref()),
        ("resume command", agent.resume_command.as_deref()),
    ] {
        value.into_iter().for_each(|value| add(label, value));
    }
    agent.checks.iter().for_each(|check| add("check", &result(check)));
    agent.notes.iter().for_each(|note| add("note", note));
    page
}

fn process(row: &ProcessRow) -> String {
    let role = if row.is_agent { ": the agent" } else { "" };
    format!("{} {}, child of {}{role}", row.pid, row.name, row.parent)
}

fn result(check: &Check) -> String {
    match check.passed {
        Some(true) => format!("{}: yes", check.name),
        Some(false) => format!("{}: no, {}", check.name, check.reasons.join("; ")),
        None => format!("{}: not checked", check.name),
    }
}
