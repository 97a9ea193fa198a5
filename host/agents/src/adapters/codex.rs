//! Codex: the thread's rollout, with the settings in force and whether a turn is running.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::mem;
use std::path::{Path, PathBuf};

use hibernate_protocol::{Refusal, SessionId};
use serde_json::Value;

use super::MODE;
use super::codex_thread::{Finder, own_threads, rollout, segments};
use crate::context::Context;
use crate::findings::Findings;
use hibernate_process::Process;

use crate::agreement;
use crate::arguments::Arguments;
use crate::commands::Entered;
use crate::inspection::Share;
use crate::transcript::{Tail, has_type};
use crate::words::Words;

const EVIDENCE: &str = "its thread locks and its status line";

const FULL_ACCESS: &str = "danger-full-access";
const BYPASS_FLAG: &str = "--dangerously-bypass-approvals-and-sandbox";

#[derive(Debug, Default)]
pub struct Progress {
    finder: Finder,
    rollouts: BTreeMap<SessionId, Rollout>,
    /// The settings of the last thread that had any. A new thread starts with them.
    last_settings: Option<Settings>,
    is_behind: bool,
}

#[derive(Debug, Default)]
struct Rollout {
    path: PathBuf,
    tail: Tail,
    /// The start of a turn has been recognised, of this process or an earlier one.
    has_turn: bool,
    /// This process has had a turn in the thread.
    has_own_turn: bool,
    turn_began: Option<jiff::Timestamp>,
    in_turn: bool,
    /// No turn's settings or end have come with no start, as they would if starts had a new name.
    is_whole: bool,
    settings: Option<Settings>,
    /// A change of settings has been written since the last turn began.
    has_changed_settings: bool,
    /// Any has, so this release writes them as they are made.
    writes_changes: bool,
}

#[derive(Debug, Clone)]
struct Settings {
    directory: Option<PathBuf>,
    model: Option<String>,
    effort: Option<String>,
    /// `None` for a permission profile of the person's own.
    sandbox: Option<&'static str>,
    has_sandbox: bool,
    approval: Option<String>,
    reviews_itself: bool,
}

pub fn inspect(
    context: &Context,
    home: &Path,
    progress: &mut Progress,
    arguments: &mut Arguments,
) -> Findings {
    progress.is_behind = false;
    let words = &context.profile.words;
    let own = own_threads(context.job.agent.id, words);
    let mut candidates = progress.finder.candidates(context, home, &own);
    narrow_down(context, home, &mut candidates);
    progress.rollouts.retain(|id, _| own.contains(id) || candidates.first() == Some(id));
    let has_no_line = |it: &Entered| it.prompted_at.is_none() && it.commands.is_empty();
    if context.subject.entered.is_some_and(has_no_line) && !arguments.has_dropped {
        return progress.without_thread(context, arguments);
    }
    let Some(thread) = candidates.first() else { return Findings::of(Err(uncertain()), EVIDENCE) };

    let started = context.job.agent.id.start_time().and_then(|time| time.try_into().ok());
    let mut others = own.iter().filter(|other| *other != thread);
    let others_work = others.any(|other| {
        progress.follow(home, other, started, words).is_some_and(|other| other.in_turn)
    });
    let Some(rollout) = progress.follow(home, thread, started, words) else {
        return progress.without_thread(context, arguments);
    };
    if candidates.len() > 1 {
        return Findings::of(Err(uncertain()), EVIDENCE);
    }
    // A change of settings can begin a rollout too.
    let is_unprompted = context.subject.entered.is_some_and(|it| it.prompted_at.is_none());
    if is_unprompted && !rollout.has_turn && !arguments.has_dropped {
        return progress.without_thread(context, arguments);
    }

    let mut findings = Findings::of(Ok(thread.clone()), EVIDENCE);
    findings.transcript = Some(rollout.path.clone());
    findings.turn_began = rollout.turn_began;
    findings.tells_turns = rollout.has_turn && rollout.is_whole;
    findings.unrecognised.extend((!findings.tells_turns).then_some("the turns in its rollout"));
    if has_command(context, thread) {
        findings.refusals.push(Refusal::BackgroundWork("a command is still running".into()));
    }
    if context.takes_input && !rollout.knows_permissions(context, arguments) {
        findings.unrecognised.push(MODE);
    }
    if rollout.in_turn || others_work {
        findings.refusals.push(Refusal::BackgroundWork("a turn or a subagent is running".into()));
    }
    if let Some(settings) = &rollout.settings {
        settings.keep_model(arguments, own.is_empty());
        findings.mode_moved = settings.keep_permissions(arguments);
        findings.mode = settings.sandbox.map(Into::into);
        findings.model = settings.model.clone();
        let own_directory = context.job.agent.id.directory();
        let has_moved =
            |it: &PathBuf| !arguments.has("--cd") && it.canonicalize().ok() != own_directory;
        findings.directory = settings.directory.clone().filter(has_moved);
    }
    progress.last_settings = rollout.settings.clone();
    if own.is_empty() {
        findings.share = share(context, progress.finder.loaded);
    }
    findings
}

/// Drops the threads that cannot be this pane's, by what its relay and its screen have seen.
fn narrow_down(context: &Context, home: &Path, threads: &mut Vec<SessionId>) {
    let Context { subject, profile, reading, taken, .. } = context;
    if threads.iter().any(|thread| !taken.contains(thread)) {
        threads.retain(|thread| !taken.contains(thread));
    }
    // A command since the last prompt may have opened another thread.
    let Some(entered) = subject.entered.filter(|_| threads.len() > 1) else { return };
    let has_command = entered.commands.values().any(|&at| Some(at) > entered.prompted_at);
    let Some(prompted_at) = entered.prompted_at.filter(|_| !has_command) else { return };
    let is_written = |file: &PathBuf| agreement::written_at(file) >= Some(prompted_at);
    let mut written: Vec<_> = threads
        .iter()
        .filter_map(|id| Some((id.clone(), rollout(home, id).filter(is_written)?)))
        .collect();
    written.retain(|(_, file)| {
        let messages = profile.conversation.as_ref().map(|format| format.last_messages(file));
        agreement::shows_last_turn(&messages.unwrap_or_default(), &reading.history)
    });
    if let [(thread, _)] = &written[..] {
        *threads = vec![thread.clone()];
    }
}

/// The servers that the shared daemon runs for its threads.
fn share(context: &Context, threads: usize) -> Share {
    let Context { table, job, profile, .. } = context;
    let is_ours = |daemon: &&Process| {
        daemon
            .id
            .environment()
            .is_some_and(|its| profile.home(&its) == profile.home(&job.environment))
    };
    let served = daemons(context).filter(is_ours).flat_map(|it| table.descendants(it.id.pid));
    let servers = served.filter(|it| it.name != job.agent.name).map(|it| it.id);
    Share {
        processes: servers.collect::<BTreeSet<_>>().into_iter().collect(),
        among: threads.max(1),
    }
}

fn daemons<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a Process> {
    let name = &context.job.agent.name;
    context.table.iter().filter(move |it| it.name == *name && it.foreground_group.is_none())
}

/// Whether the shared daemon runs a command for the thread. That is no child of the pane's Codex.
fn has_command(context: &Context, thread: &SessionId) -> bool {
    let Context { table, profile, .. } = context;
    let mut children = daemons(context).flat_map(|daemon| {
        table.children(daemon.id.pid).filter(|child| child.session != daemon.session)
    });
    children.any(|child| {
        let environment = child.id.environment().unwrap_or_default();
        let mut ids =
            profile.words.session_variable.iter().filter_map(|it| environment.get(OsStr::new(it)));
        ids.any(|id| id == thread.as_str())
    })
}

impl Rollout {
    /// Whether a resume is sure not to allow more than is allowed now.
    fn knows_permissions(&self, context: &Context, arguments: &Arguments) -> bool {
        let is_read = |settings: &Settings| {
            let approval = settings.approval.as_deref().unwrap_or_default();
            settings.has_sandbox && context.profile.words.approvals.is(approval)
        };
        // A release that writes a change only with the next turn may have one that is not on disk.
        let may_have_changed = context.subject.keys.since(self.turn_began).has_command
            && !self.has_changed_settings
            && !(self.writes_changes && context.is_tested);
        let is_known = self.settings.as_ref().map_or(!self.has_own_turn, is_read);
        !may_have_changed && (is_known || arguments.lenient().next().is_none())
    }

    fn note(&mut self, row: &str, started: Option<jiff::Timestamp>, words: &Words) {
        // A row's type is near its start, and its bulk after that.
        let head = &row[..row.floor_char_boundary(200)];
        let [starts, ends, has_settings, changes_settings] = [
            &words.turn_started_row,
            &words.turn_ended_row,
            &words.turn_settings_row,
            &words.changed_settings_row,
        ]
        .map(|types| has_type(head, types));
        let row =
            (starts || ends || has_settings || changes_settings).then(|| row.parse::<Value>());
        let Some(Ok(row)) = row else { return };
        self.has_turn |= starts;
        self.writes_changes |= changes_settings;
        // An earlier process's settings are in this one's arguments, or were undone by them.
        let time = row["timestamp"].as_str().and_then(|time| time.parse().ok());
        if time.is_some() && time < started {
            self.is_whole = true;
        } else if changes_settings {
            self.settings = Some(Settings::read(&row["payload"]["thread_settings"]));
            self.has_changed_settings = true;
        } else if has_settings {
            self.settings = Some(Settings::read(&row["payload"]));
            self.is_whole = self.in_turn;
        } else {
            self.is_whole = starts || self.in_turn;
            self.has_changed_settings &= !starts;
            self.has_own_turn = true;
            self.in_turn = starts;
            self.turn_began = time.filter(|_| starts).or(self.turn_began);
        }
    }
}

fn uncertain() -> Refusal {
    Refusal::UncertainSession(
        "give its thread a name with /rename\nor add thread-id with /statusline, or start Codex \
         with --no-daemon, since nothing else shows which thread is this pane's"
            .into(),
    )
}

impl Progress {
    /// Whether the last inspection left a rollout unfinished.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// The findings for a Codex whose thread has had no turn.
    fn without_thread(&self, context: &Context, arguments: &mut Arguments) -> Findings {
        let mut findings = Findings::of(Err(Refusal::NeverPrompted), EVIDENCE);
        let has_shortcut = context.subject.entered.is_none_or(|it| it.has_shortcut);
        let is_as_started = !context.has_begun_anew() && !has_shortcut;
        let is_as_last = self.last_settings.as_ref().is_some_and(|it| it.pass_on(arguments));
        findings.may_start_afresh = context.was_given_nothing() && (is_as_started || is_as_last);
        findings
    }

    fn follow(
        &mut self,
        home: &Path,
        thread: &SessionId,
        started: Option<jiff::Timestamp>,
        words: &Words,
    ) -> Option<&Rollout> {
        let files = segments(home, thread);
        let first = || Some(Rollout { path: files.first()?.clone(), ..Rollout::default() });
        let rollout = match self.rollouts.entry(thread.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(first()?),
        };
        let current = files.iter().position(|file| *file == rollout.path)?;
        for file in &files[current..] {
            let mut tail = mem::take(&mut rollout.tail);
            if *file != rollout.path {
                tail = Tail::default();
                rollout.path.clone_from(file);
            }
            let read = tail.read_part(file, |row| rollout.note(row, started, words));
            rollout.tail = tail;
            read.ok()?;
            if rollout.tail.is_behind() {
                self.is_behind = true;
                break;
            }
        }
        Some(rollout)
    }
}

impl Settings {
    fn read(row: &Value) -> Self {
        let text = |key: &str| row[key].as_str().map(str::to_owned);
        let profile = &row["permission_profile"];
        let mut entries = profile["file_system"]["entries"].as_array().into_iter().flatten();
        let is_own =
            row["active_permission_profile"]["id"].as_str().is_some_and(|id| !id.starts_with(':'));
        let sandbox = match profile["type"].as_str() {
            _ if is_own => None,
            Some("disabled") => Some(FULL_ACCESS),
            Some("managed") if entries.any(|entry| entry["access"] == "write") => {
                Some("workspace-write")
            }
            Some("managed") => Some("read-only"),
            _ => ["read-only", "workspace-write", FULL_ACCESS]
                .into_iter()
                .find(|mode| row["sandbox_policy"]["type"] == *mode),
        };
        Self {
            directory: text("cwd").map(PathBuf::from),
            model: text("model"),
            effort: text("reasoning_effort").or_else(|| text("effort")),
            sandbox,
            has_sandbox: is_own || sandbox.is_some(),
            approval: text("approval_policy"),
            reviews_itself: row["approvals_reviewer"].as_str().is_some_and(|who| who != "user"),
        }
    }

    /// Asks for these settings in a fresh start. Returns whether arguments can say them all.
    fn pass_on(&self, arguments: &mut Arguments) -> bool {
        let (Some(model), Some(sandbox), Some(approval)) =
            (&self.model, self.sandbox, &self.approval)
        else {
            return false;
        };
        arguments.set("--model", model);
        self.keep_model(arguments, false);
        self.keep_permissions(arguments);
        if !arguments.has(BYPASS_FLAG) && !arguments.has("--approve-for-me") {
            arguments.set("--sandbox", sandbox);
            arguments.set("--ask-for-approval", approval);
        }
        true
    }

    /// A resume finds the settings by itself, unless an argument overrules them.
    fn keep_model(&self, arguments: &mut Arguments, uses_daemon: bool) {
        let is_overruled = arguments.has("--model")
            || arguments.has("--profile")
            || configures(arguments, &["model"]);
        let Some(model) = self.model.as_ref().filter(|_| is_overruled) else { return };
        // With `--config` it would not use the daemon, which still has its thread open.
        if uses_daemon && self.effort.is_some() {
            return arguments.remove("--model");
        }
        arguments.set("--model", model);
        if let Some(effort) = &self.effort {
            arguments
                .remove_if("--config", |setting| setting.starts_with("model_reasoning_effort"));
            arguments.add("--config", Some(&format!("model_reasoning_effort={effort}")));
        }
    }

    /// Returns whether the arguments as they were would have undone a change.
    fn keep_permissions(&self, arguments: &mut Arguments) -> bool {
        const KEYS: [&str; 4] =
            ["sandbox_mode", "approval_policy", "approvals_reviewer", "default_permissions"];
        let approval = self.approval.as_deref();
        let implied = |flag, sandbox, policy| {
            arguments.has(flag) && (self.sandbox, approval) != (Some(sandbox), Some(policy))
        };
        let differs =
            |flag, value: Option<&str>| arguments.has(flag) && arguments.value(flag) != value;
        let moved = implied(BYPASS_FLAG, FULL_ACCESS, "never")
            || implied("--approve-for-me", "workspace-write", "on-request")
            || arguments.has("--approve-for-me") && !self.reviews_itself
            || differs("--sandbox", self.sandbox)
            || differs("--ask-for-approval", approval);
        // A setting from a profile or a `-c` cannot be checked, so it is overruled in turn.
        let is_unchecked = arguments.has("--profile") || configures(arguments, &KEYS);
        if !moved
            && (!is_unchecked || arguments.has(BYPASS_FLAG) || arguments.has("--approve-for-me"))
        {
            return false;
        }
        for flag in [BYPASS_FLAG, "--approve-for-me", "--sandbox", "--ask-for-approval"] {
            arguments.remove(flag);
        }
        arguments.remove_if("--config", |setting| KEYS.iter().any(|key| setting.starts_with(key)));
        for (flag, value) in [("--sandbox", self.sandbox), ("--ask-for-approval", approval)] {
            if let Some(value) = value {
                arguments.set(flag, value);
            }
        }
        moved
    }
}

fn configures(arguments: &Arguments, keys: &[&str]) -> bool {
    arguments.values("--config").any(|setting| keys.iter().any(|key| setting.starts_with(key)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_thread_is_followed_into_the_file_that_a_revert_begins() {
        const THREAD: &str = "019b76da-a800-7000-8000-000000000000";
        let home = tempfile::tempdir().unwrap();
        let words = crate::profile::load_one(home.path(), &"codex".into()).unwrap().words;
        let mut progress = Progress::default();
        for (day, segment, model) in [("01/01", "", "first"), ("03/09", "_019cd0", "second")] {
            let folder = home.path().join("sessions/2026").join(day);
            let file = folder.join(format!("rollout-{THREAD}{segment}.jsonl"));
            let row = format!(r#"{{"type":"turn_context","payload":{{"model":"{model}"}}}}"#);
            fs::create_dir_all(folder).unwrap();
            fs::write(&file, row + "\n").unwrap();
            for progress in [&mut progress, &mut Progress::default()] {
                let found = progress.follow(home.path(), &THREAD.into(), None, &words).unwrap();
                assert_eq!(found.path, file);
                assert_eq!(found.settings.as_ref().unwrap().model.as_deref(), Some(model));
            }
        }
    }
}
