//! OpenCode, and Kilo, which is built on it. Their sessions share one database, so the screen is
//! the only source of their settings.

use hibernate_protocol::Refusal;

use super::{Context, Findings};
use crate::arguments::Arguments;

/// How a row of each logo on the home screen starts.
const LOGOS: [&str; 2] = ["█▀▀█ █▀▀█ █▀▀█ █▀▀▄", "████🬺🬏 ▀▀██"];

pub fn inspect(context: &Context, mut findings: Findings, arguments: &mut Arguments) -> Findings {
    let history = &context.reading.history;
    let is_logo = |line: &String| LOGOS.iter().any(|logo| line.starts_with(logo));
    // After `/new`, herdr has the old session until the next prompt.
    if findings.session.is_ok() && history.iter().any(is_logo) {
        findings.session = Err(Refusal::NeverPrompted);
    }
    // The status line reads `Build auto · MODEL PROVIDER`, and a turn ends in `▣ Build · MODEL · 2s`.
    let status = context.reading.footer.first().and_then(|line| line.split_once(" · "));
    let Some((agent, model)) = status else { return findings };
    let last_turn = history.iter().rev().find_map(|line| {
        let mut parts = line.strip_prefix('▣')?.trim_start().split("  ").next()?.split(" · ");
        parts.next().zip(parts.next())
    });

    let (agent, is_auto) =
        agent.strip_suffix(" auto").map_or((agent, false), |agent| (agent.trim_end(), true));
    findings.mode = Some(agent.to_lowercase() + if is_auto { " auto" } else { "" });
    findings.mode_moved = arguments.has("--auto") && !is_auto;
    match is_auto {
        true => arguments.add("--auto", None),
        false => arguments.remove("--auto"),
    }
    let resumed_as = arguments.value("--agent").or(last_turn.map(|(agent, _)| agent));
    if !resumed_as.is_some_and(|other| other.eq_ignore_ascii_case(agent)) {
        findings.mode_moved |= resumed_as.is_some();
        arguments.set("--agent", &agent.to_lowercase());
    }

    // A resume takes the model of the last turn, whatever `--model` says.
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    if last_turn.is_some_and(|(_, used)| !letters(model).starts_with(&letters(used))) {
        let why = "its model was changed after its last turn, and would be changed back";
        findings.refusals.push(Refusal::NotResumable(why.into()));
    }
    findings
}
