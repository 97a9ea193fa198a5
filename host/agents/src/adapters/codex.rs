//! Codex: the thread's rollout, with the settings in force and whether a turn is running.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hibernate_protocol::{Refusal, SessionId};
use serde_json::Value;

use super::codex_thread::{Finder, own_threads, rollout};
use super::{Context, Findings};
use crate::arguments::Arguments;
use crate::transcript::Tail;

const EVIDENCE: &str = "its thread locks and its status line";

const FULL_ACCESS: &str = "danger-full-access";
const BYPASS_FLAG: &str = "--dangerously-bypass-approvals-and-sandbox";

#[derive(Debug, Default)]
pub struct Memory {
    finder: Finder,
    rollouts: BTreeMap<SessionId, Rollout>,
    is_behind: bool,
}

#[derive(Debug, Default)]
struct Rollout {
    path: PathBuf,
    tail: Tail,
    in_turn: bool,
    settings: Option<Settings>,
}

#[derive(Debug)]
struct Settings {
    model: Option<String>,
    effort: Option<String>,
    /// `None` for a permission profile of the person's own.
    sandbox: Option<&'static str>,
    approval: Option<String>,
    reviews_itself: bool,
}

pub fn inspect(
    context: &Context,
    home: &Path,
    memory: &mut Memory,
    arguments: &mut Arguments,
) -> Findings {
    memory.is_behind = false;
    let own = own_threads(context.job.agent.id);
    let candidates = memory.finder.candidates(context, home, &own);
    memory.rollouts.retain(|id, _| own.contains(id) || candidates.first() == Some(id));
    let Some(thread) = candidates.first() else { return Findings::of(Err(uncertain()), EVIDENCE) };

    let started = context.job.agent.id.start_time().and_then(|time| time.try_into().ok());
    let mut others = own.iter().filter(|other| *other != thread);
    let others_work =
        others.any(|other| memory.follow(home, other, started).is_some_and(|other| other.in_turn));
    let Some(rollout) = memory.follow(home, thread, started) else {
        return Findings::of(Err(Refusal::NeverPrompted), EVIDENCE);
    };
    if let Some(refusal) =
        context.missing_integration().or_else(|| (candidates.len() > 1).then(uncertain))
    {
        return Findings::of(Err(refusal), EVIDENCE);
    }

    let mut findings = Findings::of(Ok(thread.clone()), EVIDENCE);
    (findings.transcript, findings.tells_turns) = (Some(rollout.path.clone()), true);
    if rollout.in_turn || others_work {
        findings.refusals.push(Refusal::BackgroundWork("a turn or a subagent is running".into()));
    }
    if let Some(settings) = &rollout.settings {
        settings.keep_model(arguments, own.is_empty());
        findings.mode_moved = settings.keep_permissions(arguments);
        (findings.mode, findings.model) =
            (settings.sandbox.map(Into::into), settings.model.clone());
    }
    findings
}

fn uncertain() -> Refusal {
    Refusal::UncertainSession(
        "give its thread a name with /rename\nor add thread-id with /statusline, or start Codex \
         with --no-daemon, since nothing else shows which thread is this pane's"
            .into(),
    )
}

impl Memory {
    /// Whether the last inspection left a rollout unfinished.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    fn follow(
        &mut self,
        home: &Path,
        thread: &SessionId,
        started: Option<jiff::Timestamp>,
    ) -> Option<&Rollout> {
        if !self.rollouts.contains_key(thread) {
            self.rollouts.insert(
                thread.clone(),
                Rollout { path: rollout(home, thread)?, ..Rollout::default() },
            );
        }
        let Rollout { path, tail, in_turn, settings } = self.rollouts.get_mut(thread)?;
        let marks = [
            "task_started",
            "task_complete",
            "turn_aborted",
            "turn_context",
            "thread_settings_applied",
        ];
        let each = |row: &str| {
            // A row's type is near its start, and its bulk after that.
            let head = &row[..row.floor_char_boundary(200)];
            let Some(mark) =
                marks.iter().find(|mark| head.contains(&format!(r#""type":"{mark}""#)))
            else {
                return;
            };
            let Ok(row) = serde_json::from_str::<Value>(row) else { return };
            // What an earlier process left is in this one's arguments, or was undone by them.
            if row["timestamp"].as_str().and_then(|time| time.parse().ok()) < started {
                return;
            }
            match *mark {
                "turn_context" => *settings = Some(Settings::read(&row["payload"])),
                "thread_settings_applied" => {
                    *settings = Some(Settings::read(&row["payload"]["thread_settings"]))
                }
                mark => *in_turn = mark == "task_started",
            }
        };
        tail.read_part(path, each).ok()?;
        self.is_behind |= tail.is_behind();
        self.rollouts.get(thread)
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
            model: text("model"),
            effort: text("reasoning_effort").or_else(|| text("effort")),
            sandbox,
            approval: text("approval_policy"),
            reviews_itself: row["approvals_reviewer"].as_str().is_some_and(|who| who != "user"),
        }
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
        // What a profile or a `-c` says cannot be checked, so it is overruled in turn.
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
