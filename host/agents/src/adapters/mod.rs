//! Readers of an agent's own files and screen: the part that a profile cannot express.
//!
//! An adapter names the session, finds work that herdr cannot see, and changes the arguments to
//! the model and mode that are in force.

mod claude;
mod claude_skills;
mod claude_transcript;
mod codex;
mod codex_thread;
mod cron;
mod opencode;

use std::collections::BTreeMap;
use std::path::Path;

use hibernate_protocol::{Refusal, SessionId};

use crate::arguments::Arguments;
use crate::context::Context;
use crate::findings::{BY_HERDR, Findings};
use crate::profile::Adapter;
use crate::volatile::Volatile;
use crate::{session, settings};

const MODE: &str = "its permission mode";

/// An adapter's progress through one agent's files, so that nothing is read twice.
#[derive(Debug, Default)]
pub struct Progress {
    claude: claude::Progress,
    codex: codex::Progress,
    session: session::Progress,
    /// The first mode that was seen for each of the profile's settings.
    modes: BTreeMap<String, usize>,
    settings: settings::Values,
}

impl Progress {
    /// Whether a transcript has been read only in part, so that the findings cannot be used yet.
    pub fn is_behind(&self) -> bool {
        self.claude.is_behind()
            || self.codex.is_behind()
            || self.session.is_behind()
            || self.settings.is_behind()
    }
}

pub fn inspect(context: &Context, progress: &mut Progress, arguments: &mut Arguments) -> Findings {
    // The folder is read as the agent sees it, even where it would not outlive the sandbox.
    let inside =
        || Some(context.job.agent.id.view(&context.profile.home(&context.job.environment)?));
    let home = context.home.map(Path::to_owned).or_else(inside).unwrap_or_default();
    let mut described = || {
        let findings = match &context.profile.session {
            Some(sessions) => sessions.inspect(context, &home, &mut progress.session),
            None => Findings::of(context.reported(), BY_HERDR),
        };
        Findings { may_start_afresh: context.was_given_nothing(), ..findings }
    };
    let mut findings = match context.profile.adapter {
        Some(Adapter::Claude) => claude::inspect(context, &home, &mut progress.claude, arguments),
        Some(Adapter::Codex) => codex::inspect(context, &home, &mut progress.codex, arguments),
        Some(Adapter::OpenCode) => opencode::inspect(context, described(), arguments),
        None => described(),
    };
    keep_modes(context, &home, &mut progress.modes, arguments, &mut findings);
    let Context { profile, reading, job, .. } = context;
    let transcript = findings.transcript.as_deref();
    progress.settings.read(&profile.settings, &reading.labels, transcript, context.started());
    progress.settings.apply(&profile.settings, arguments);
    for (name, switch) in &profile.variables {
        let value = findings.session.as_ref().ok().and_then(|it| switch.value_for(&home, it));
        findings.variables.extend(value.map(|value| (name.clone(), value)));
    }
    findings.has_end_hook |= profile.end_hooks.are_set(job, &home);
    if findings.has_end_hook && findings.share.among > 0 {
        findings.volatile.push(Volatile::EndHook);
    }
    if findings.session.as_ref().is_ok_and(|session| !is_usable(session)) {
        findings.session = Err(Refusal::UncertainSession("the reported id is not one".into()));
    }
    findings
}

fn keep_modes(
    context: &Context,
    home: &Path,
    first_modes: &mut BTreeMap<String, usize>,
    arguments: &mut Arguments,
    findings: &mut Findings,
) {
    let Context { profile, reading, .. } = context;
    for (name, setting) in &profile.modes {
        // The person's own `args` outrank the conversation.
        if profile.added.names().any(|flag| setting.is_set_by(flag)) {
            arguments.take(|flag| setting.is_set_by(flag));
        } else if let Some(shown) = setting.keep(&reading.labels, arguments) {
            if shown.overrules_flags && setting.is_fallback(shown.mode) && !context.is_tested {
                findings.unrecognised.push(MODE);
            }
            if setting.is_overruled(shown.mode, home) {
                let why = "its own config would start it in a wider mode, and no flag narrows that";
                findings.refusals.push(Refusal::NotResumable(why.into()));
            }
            let first = *first_modes.entry(name.clone()).or_insert(shown.mode);
            findings.mode_moved |= shown.overrules_flags || shown.mode != first;
            if let Some(word) = setting.word_for(shown.mode) {
                let earlier = findings.mode.take().map(|mode| mode + " ").unwrap_or_default();
                findings.mode = Some(earlier + word);
            }
        } else if context.takes_input {
            findings.unrecognised.push(MODE);
        }
    }
    findings.unrecognised.dedup();
}

/// Whether an id is safe as an argument, where one that starts with a dash would be a flag.
pub fn is_usable(session: &SessionId) -> bool {
    let id = session.as_str();
    (1..=4096).contains(&id.len()) && !id.starts_with('-') && !id.contains(char::is_control)
}
