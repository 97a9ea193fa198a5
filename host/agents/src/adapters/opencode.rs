//! OpenCode, and Kilo, which is built on it. Their sessions share one database, so the screen is
//! the only source of their settings.

use hibernate_protocol::Refusal;

use super::MODE;
use crate::arguments::Arguments;
use crate::composer::Composer;
use crate::context::Context;
use crate::findings::Findings;

pub fn inspect(context: &Context, mut findings: Findings, arguments: &mut Arguments) -> Findings {
    let history = &context.reading.history;
    let words = &context.profile.words;
    let is_logo = |line: &String| words.logo.strip_from(line).is_some();
    // After `/new`, herdr has the old session until the next prompt.
    let has_turn = || history.iter().any(|line| words.turn_summary.strip_from(line).is_some());
    // A fork from before the first message is blank, and so is a conversation that is still loading.
    let is_blank = context.reading.composer != Composer::Absent
        && history.iter().all(|line| line.trim().is_empty());
    if findings.session.is_ok() && history.iter().any(is_logo) {
        findings.session = Err(Refusal::NeverPrompted);
    } else if findings.session.is_ok() && is_blank {
        findings.session =
            Err(Refusal::UncertainSession("its screen shows no conversation".into()));
    } else if context.subject.keys.has_command && context.takes_input && !has_turn() {
        findings.unrecognised.push("the conversation on its screen");
    }
    // OpenCode's first screen shows the mode, and it saves the model for its next start.
    findings.may_start_afresh = history.iter().any(is_logo)
        && !history.iter().any(|line| words.turn_summary.strip_from(line).is_some());
    // The status line reads `Build auto · MODEL PROVIDER`, and a turn ends in `▣ Build · MODEL · 2s`.
    let status = context.reading.footer.first().and_then(|line| line.split_once(" · "));
    let Some((agent, model)) = status.filter(|_| context.reading.composer != Composer::Absent)
    else {
        // A resume is in the mode of the last turn, unless a flag or a key since says otherwise.
        let may_differ =
            context.subject.keys.any || arguments.has("--auto") || arguments.has("--agent");
        findings.unrecognised.extend((may_differ && context.takes_input).then_some(MODE));
        return findings;
    };
    let last_turn = history.iter().rev().find_map(|line| {
        let mut parts =
            words.turn_summary.strip_from(line)?.trim_start().split("  ").next()?.split(" · ");
        parts.next().zip(parts.next())
    });

    let plain = words.auto_mode.iter().find_map(|auto| agent.strip_suffix(auto));
    let agent = plain.unwrap_or(agent).trim_end();
    let is_auto = plain.is_some();
    if agent.contains(' ') && last_turn.is_none_or(|(last, _)| last != agent) {
        findings.unrecognised.push(MODE);
    }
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
