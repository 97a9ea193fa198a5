//! Answers `explain`: the evidence about an agent, and each check with its result.

use anyhow::Result;
use hibernate_agents::Inspection;
use hibernate_protocol::Refusal;
use hibernate_protocol::explanation::{CHECKS, Check, Explanation, ProcessRow};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::status::PaneStatus;

use crate::herdr::Pane;
use crate::overview;
use crate::panes::{Panes, TrackedAgent};
use crate::pass::Pass;
use crate::record::{LaunchFidelity, Phase, Record};
use crate::records::Records;
use crate::requests::{Found, Targets};

pub fn explain(
    pass: &Pass,
    panes: &Panes,
    records: &Records,
    target: &str,
) -> Result<Vec<Explanation>> {
    let targets = Targets { snapshot: pass.snapshot, panes, records };
    let rows = overview::status_rows(pass, panes, records);
    let explain = |found: Found| {
        let record = targets.record(&found);
        let is_its_row = |row: &&PaneStatus| match (record, &found) {
            (Some(record), _) => row.record_id.as_ref() == Some(&record.id),
            (None, Found::Pane(pane)) => row.pane_id == pane.pane_id,
            (None, Found::Paneless(_)) => false,
        };
        let mut explanation = Explanation::from(rows.iter().find(is_its_row)?.clone());
        if let Some(record) = record {
            hide_values(&mut explanation, record);
        }
        if let (Found::Pane(pane), State::Awake | State::Waking) = (found, explanation.state)
            && let Some(agent) = panes.agent(pane)
        {
            let mut refusals = agent.refusals(pass, record);
            refusals.extend(agent.is_in_view.then_some(Refusal::OnScreen));
            add_checks(&mut explanation, &refusals, agent.inspection.is_ok());
            add_evidence(&mut explanation, pass, pane, agent);
        }
        Some(explanation)
    };
    Ok(targets.find(target)?.into_iter().filter_map(explain).collect())
}

/// Takes out what `status` shows and a bug report must not: variables, and the agent's own output.
fn hide_values(explanation: &mut Explanation, record: &Record) {
    explanation.resume_command = Some(record.launch.command_for_reports());
    let output = if let Phase::Failed { error } = &record.phase { Some(error) } else { None };
    let command =
        if let LaunchFidelity::Bare { was } = &record.fidelity { Some(was) } else { None };
    for text in output.into_iter().chain(command).filter(|text| !text.is_empty()) {
        for note in &mut explanation.notes {
            *note = note.replace(text, "see `status`");
        }
    }
}

fn add_checks(explanation: &mut Explanation, refusals: &[Refusal], is_inspected: bool) {
    explanation.notes.retain(|note| refusals.iter().all(|refusal| refusal.to_string() != *note));
    for (number, name) in CHECKS.into_iter().enumerate() {
        let own = refusals.iter().filter(|refusal| refusal.check() == name);
        let reasons: Vec<_> = own.map(Refusal::in_full).collect();
        let was_made = is_inspected || number < 2 || !reasons.is_empty();
        let passed = was_made.then_some(reasons.is_empty());
        explanation.checks.push(Check { name: name.into(), passed, reasons });
    }
}

fn add_evidence(explanation: &mut Explanation, pass: &Pass, pane: &Pane, agent: &TrackedAgent) {
    explanation.herdr_session_id = pane.session().cloned();
    explanation.composer = Some(agent.screen.composer.describe());
    let Ok(Inspection { agent, tree, session, evidence, transcript, launch, version, .. }) =
        &agent.inspection
    else {
        return;
    };
    let processes = tree.iter().filter_map(|id| pass.system.process(id.pid));
    explanation.processes.extend(processes.map(|process| ProcessRow {
        pid: process.id.pid,
        parent: process.parent,
        name: process.name,
        is_agent: process.id == *agent,
    }));
    explanation.version.clone_from(version);
    explanation.session_id.clone_from(session);
    explanation.session_evidence = Some((*evidence).into());
    explanation.transcript = transcript.as_ref().map(|path| path.display().to_string());
    explanation.resume_command = launch.as_ref().map(|launch| launch.command_for_reports());
}
