//! Claude Code: what its files, its transcript and its status line say together.

use std::ffi::OsStr;
use std::mem;
use std::path::{Path, PathBuf};

use hibernate_process::file;
use hibernate_protocol::{Refusal, SessionId, text};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::MODE;
use super::claude_transcript::{Cron, LATENESS, TranscriptState, effort_in};
use crate::arguments::Arguments;
use crate::claude_process::{PidFile, has_teammate, started};
use crate::composer::Reading;
use crate::context::Context;
use crate::findings::{BY_HERDR, Findings};
use crate::transcript::{entries, read_json};
use crate::volatile::Volatile;
use crate::words::Words;

const BYPASS: &str = "bypassPermissions";
const SKIP_FLAG: &str = "--dangerously-skip-permissions";

const NAME_VARIABLE: &str = "CLAUDE_CODE_SESSION_NAME";
/// For how long after a message between sessions another may follow.
const PEER_PATIENCE: SignedDuration = SignedDuration::from_hours(2);
/// Claude Code compacts an idle conversation of this size just before the model's cache goes cold.
const COMPACTED_TOKENS: u64 = 200_000;
const COMPACTED_TOKENS_VARIABLE: &str = "CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS";
const CACHE_LIFE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Default)]
pub struct Progress {
    transcript: Option<(SessionId, PathBuf)>,
    state: TranscriptState,
    /// As last seen on screen.
    mode: Option<String>,
    /// A skill has set hooks, whatever has become of its file since.
    has_skill_hooks: bool,
}

pub fn inspect(
    context: &Context,
    home: &Path,
    progress: &mut Progress,
    arguments: &mut Arguments,
) -> Findings {
    let agent = context.job.agent.id;
    let words = &context.profile.words;
    let pid_file = PidFile::of(home, agent);
    let session = pid_file.as_ref().map_or_else(|| context.reported(), PidFile::session);
    let directory = agent.directory().unwrap_or_default();
    let session = session.and_then(|session| progress.follow(home, session, started(agent), words));
    let evidence = pid_file.as_ref().map_or(BY_HERDR, |_| "its own file for this process");
    let mut findings = Findings::of(session, evidence);
    let verdict = pid_file.as_ref().and_then(|file| file.verdict(words));
    findings.tells_turns = verdict.is_some();
    findings.version = pid_file.as_ref().and_then(|file| file.version.clone());
    findings.refusals.extend(verdict.and_then(Result::err));
    if findings.session.as_ref().is_err_and(|why| *why != Refusal::NeverPrompted) {
        return findings;
    }
    findings.unrecognised.extend((!findings.tells_turns).then_some("the status in its own file"));
    findings.transcript = progress.transcript.as_ref().map(|(_, path)| path.clone());
    findings.notice = left_directory(&progress.state, &directory);
    findings.prompted_at = pid_file.as_ref().and_then(PidFile::prompted_at);
    findings.may_start_afresh = findings.prompted_at.is_none() && was_given_nothing(context);
    findings.commands.clone_from(&progress.state.settings.commands);
    findings
        .losses
        .extend(progress.state.settings.has_ended_task.then_some("its list of ended tasks"));
    findings.compacts_by = compacts_by(context, &progress.state);
    findings
        .variables
        .extend(pid_file.as_ref().and_then(|it| Some((NAME_VARIABLE.into(), it.name.clone()?))));
    let is_remote = arguments.has("--remote-control") || pid_file.is_some_and(|it| it.is_remote());
    find_waiting(context, home, &progress.state, is_remote, &mut findings);

    let mut skills = mem::take(&mut progress.state.settings.skills).into_iter();
    progress.has_skill_hooks |= skills.any(|skill| skill.has_hooks(home, &agent.view(&directory)));
    if progress.has_skill_hooks {
        findings.refusals.push(Refusal::NotResumable("the hooks of a skill would be lost".into()));
    }

    // With saving off, it still touches the file at each prompt.
    let was_prompted = findings.prompted_at.is_some() && findings.session.is_ok();
    if was_prompted && !progress.state.settings.has_written {
        findings.refusals.push(Refusal::NotResumable("it does not write its transcript".into()));
    }
    if progress.state.has_restarted {
        let why =
            "a resume would undo its rewind to the first message\n/compact or /clear mends that";
        findings.refusals.push(Refusal::NotResumable(why.into()));
    }

    let shown = mode_on_screen(context.reading, words);
    // The files have the mode as of the last turn, and only a key can have changed it since.
    let settled = progress.state.mode_in_force(arguments.value("--permission-mode"));
    findings.turn_began = progress.state.turn_began;
    let keys = context.subject.keys.since(findings.turn_began);
    let mode = shown.or(settled.filter(|_| !keys.any)).map(str::to_owned);
    findings.unrecognised.extend((mode.is_none() && context.takes_input).then_some(MODE));
    progress.mode = mode.or(progress.mode.take());
    let recorded = progress.state.mode.as_deref();
    let mode = progress.mode.as_deref().or(recorded);
    findings.mode_moved = mode.is_some_and(|mode| keep_mode(mode, recorded, arguments));
    keep_settings(&progress.state, context.reading, words, arguments);
    findings.mode = mode.map(str::to_owned);
    findings
        .in_force
        .extend(progress.state.settings.last_effort.clone().map(|it| ("--effort".into(), it)));
    findings.model = progress.state.settings.used_model.clone();
    findings
}

/// Finds all that the agent waits for, and would miss in its sleep.
fn find_waiting(
    context: &Context,
    home: &Path,
    state: &TranscriptState,
    is_remote: bool,
    findings: &mut Findings,
) {
    let agent = context.job.agent.id;
    let words = &context.profile.words;
    let now = Timestamp::now();
    let session = findings.session.clone().unwrap_or_default();
    let volatile = [
        (Volatile::RemoteControl, is_remote || words.remote_control.is_in(&context.reading.status)),
        (Volatile::Teammate, has_teammate(home, agent, &session)),
        (Volatile::Peers, state.settings.messaged_at.is_some_and(|at| at > now - PEER_PATIENCE)),
        (Volatile::UsageLimit, context.reading.footer.iter().any(|it| words.usage_limit.is_in(it))),
        (Volatile::WakeUp, state.wake_up.is_some_and(|due| due > now - LATENESS)),
    ];
    findings
        .volatile
        .extend(volatile.into_iter().filter(|(_, is_on)| *is_on).map(|(kind, _)| kind));

    let durable = durable_crons(&agent.view(&agent.directory().unwrap_or_default()), &session);
    let crons = state.crons.values().chain(&durable);
    let pending: Vec<_> =
        crons.filter_map(|cron| Some((cron.due(now)?, cron.is_carried))).collect();
    if pending.iter().any(|&(_, is_carried)| is_carried) {
        let what = "a cron from before /clear, which a resume may lose";
        findings.refusals.push(Refusal::Timer(what.into()));
    }
    findings.next_cron = pending.iter().map(|&(due, _)| due).min();
}

/// With no relay, a screen that has the banner and no line of the person's shows that too.
fn was_given_nothing(context: &Context) -> bool {
    let Context { subject, reading, profile, .. } = context;
    if subject.entered.is_some() {
        return context.was_given_nothing();
    }
    reading.history.iter().any(|line| profile.words.banner.is_in(line))
        && !reading.history.iter().any(|line| line.starts_with(['❯', '>']))
}

fn compacts_by(context: &Context, state: &TranscriptState) -> Option<Timestamp> {
    let chosen = context.job.environment.get(OsStr::new(COMPACTED_TOKENS_VARIABLE));
    let least = chosen.and_then(|it| it.to_str()?.parse().ok()).unwrap_or(COMPACTED_TOKENS);
    state.context.filter(|&(_, tokens)| tokens >= least).map(|(at, _)| at + CACHE_LIFE)
}

impl Progress {
    pub fn is_behind(&self) -> bool {
        self.transcript.is_some() && self.state.tail.is_behind()
    }

    /// Reads what is new in the session's transcript. It has none until its first turn.
    fn follow(
        &mut self,
        home: &Path,
        session: SessionId,
        started: Timestamp,
        words: &Words,
    ) -> Result<SessionId, Refusal> {
        let is_stale =
            |(known, path): &mut (SessionId, PathBuf)| *known != session || !path.exists();
        if let Some((_, last)) = self.transcript.take_if(is_stale) {
            // The old transcript's last rows may have changed a setting, so they are read if it
            // still exists.
            let _ = self.state.follow(&last, started, words);
            self.state.start_new_session();
        }
        if self.transcript.is_none() {
            let name = format!("{session}.jsonl");
            let has_it = |project: &PathBuf| {
                file::confine(project).is_ok_and(|project| project.symlink_metadata(&name).is_ok())
            };
            let files =
                entries(&home.join("projects")).filter(has_it).map(|project| project.join(&name));
            let dated =
                files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)));
            self.transcript = dated.max().map(|(_, file)| (session.clone(), file));
        }
        let (_, path) = self.transcript.as_ref().ok_or(Refusal::NeverPrompted)?;
        let unreadable =
            |error| Refusal::NotResumable(format!("its transcript cannot be read: {error}"));
        self.state.follow(path, started, words).map_err(unreadable)?;
        Ok(session)
    }
}

/// The project's saved crons that this session made, or that it runs because it holds their lock.
fn durable_crons(project: &Path, session: &SessionId) -> Vec<Cron> {
    #[derive(Deserialize)]
    struct Saved {
        tasks: Vec<serde_json::Value>,
    }
    let Some(Saved { tasks }) = read_json(&project.join(".claude/scheduled_tasks.json")) else {
        return Vec::new();
    };
    let mut tasks: Vec<_> = tasks.iter().map(Cron::read).collect();
    let lock = read_json::<serde_json::Value>(&project.join(".claude/scheduled_tasks.lock"));
    if lock.is_some_and(|lock| lock["sessionId"] != session.as_str()) {
        tasks.retain(|task| ["", session.as_str()].contains(&&*task.created_by_session_id));
    }
    tasks
}

/// A resume puts the shell tool back in the project's root. Claude Code tells the model so itself.
fn left_directory(state: &TranscriptState, root: &Path) -> Option<String> {
    let earlier = state.earlier_directory.as_ref().filter(|earlier| *earlier != root)?;
    let earlier = text::plain(&earlier.strip_prefix(root).unwrap_or(earlier).to_string_lossy());
    Some(format!("its commands ran in {earlier}, and now start in the project's root again"))
}

/// The last line counts, as a person's own status line comes before it.
fn mode_on_screen<'a>(reading: &Reading, words: &'a Words) -> Option<&'a str> {
    let named = |line: &String| {
        let mode = words.modes.iter().find(|(_, label)| label.is_in(line));
        mode.map(|(mode, _)| mode.as_str()).or(words.no_mode.is_in(line).then_some("default"))
    };
    reading.footer.iter().rev().find_map(named)
}

/// Returns whether a resume with the arguments as they were would have come back in another mode.
fn keep_mode(mode: &str, recorded: Option<&str>, arguments: &mut Arguments) -> bool {
    let given =
        if arguments.has(SKIP_FLAG) { Some(BYPASS) } else { arguments.value("--permission-mode") };
    let given = given.map(|given| if given == "manual" { "default" } else { given });
    if given == Some(mode) {
        return false;
    }
    let moved = given.or(recorded).is_some_and(|earlier| earlier != mode);
    // The bypass flag would outrank the mode. Its milder form only keeps bypass within reach.
    if given == Some(BYPASS) {
        arguments.remove(SKIP_FLAG);
        arguments.add("--allow-dangerously-skip-permissions", None);
    }
    arguments.set("--permission-mode", mode);
    moved
}

fn keep_settings(
    state: &TranscriptState,
    reading: &Reading,
    words: &Words,
    arguments: &mut Arguments,
) {
    let settings = &state.settings;
    // After `/clear` the transcript names no model, but the banner is on screen again.
    let mut banner = reading.history.iter().skip_while(|line| !words.banner.is_in(line)).skip(1);
    let banner = banner.next().filter(|_| !state.has_turn).and_then(|line| {
        let name = line.trim_start_matches(|c: char| !c.is_alphanumeric());
        name.split(" · ").next()
    });

    let asked = settings.chosen_model.as_deref().or(arguments.value("--model"));
    let seen = banner.and_then(|name| settings.model_named(name)).or(settings.used_model.clone());
    let model = match (asked, &seen) {
        (Some(asked), Some(seen)) if !stands_for(asked, seen) => Some(seen.clone()),
        (None, Some(seen)) if !state.has_turn => Some(seen.clone()),
        _ => asked.map(str::to_owned),
    };
    if let Some(model) = model {
        arguments.set("--model", &model);
    }

    let chosen = settings.chosen_effort.as_deref();
    let seen = banner.and_then(effort_in).or(settings.used_effort.as_deref());
    match seen.filter(|_| chosen.is_some() || arguments.has("--effort")).or(chosen) {
        Some("auto") => arguments.remove("--effort"),
        Some(effort) => arguments.set("--effort", effort),
        None => {}
    }
    for directory in &settings.directories {
        arguments.add("--add-dir", Some(directory));
    }
}

/// Whether asking for `alias` may give the model `id`. The alias is kept, as it can say more.
fn stands_for(alias: &str, id: &str) -> bool {
    let [alias, id] = [alias, id].map(|name| name.trim_end_matches("[1m]").to_lowercase());
    let is_family = ["haiku", "sonnet", "opus", "fable"].iter().any(|family| id.contains(family));
    ["default", "best", "opusplan"].contains(&&*alias)
        || id.contains(&alias)
        || alias.contains(&id)
        || !is_family
}
