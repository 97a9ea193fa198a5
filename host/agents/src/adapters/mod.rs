//! What an agent's own files and screen say about it: the part that a profile cannot express.
//!
//! An adapter names the session, finds work that herdr cannot see, and changes the arguments to
//! the model and mode that are in force.

mod claude;
mod claude_process;
mod claude_skills;
mod claude_transcript;
mod codex;
mod codex_thread;
mod cron;
mod opencode;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hibernate_process::{ProcessId, Table};
use hibernate_protocol::{Refusal, SessionId};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::arguments::Arguments;
use crate::commands::Commands;
use crate::composer::Reading;
use crate::inspection::Share;
use crate::job::{Job, program_length};
use crate::profile::{Adapter, Profile};
use crate::raw::Raw;
use crate::subject::Subject;
pub use crate::transcript::read_json;
use crate::volatile::Volatile;
use crate::{session, settings};

/// What there is to go on.
pub struct Context<'a> {
    pub table: &'a Table,
    pub subject: &'a Subject<'a>,
    pub profile: &'a Profile,
    pub job: &'a Job<'a>,
    pub reading: &'a Reading,
    /// The agent's own folder, unless that is only in its sandbox.
    pub home: Option<&'a Path>,
    /// The sessions that other agents are proven to be in.
    pub taken: &'a [SessionId],
    /// No dialog is open, as far as can be told. If one is, that is reason enough to stay awake.
    pub takes_input: bool,
    /// Its release is one that was tested, so the lack of a sign means something too.
    pub is_tested: bool,
}

const MODE: &str = "its permission mode";

/// The evidence for a session that only herdr names.
pub const BY_HERDR: &str = "its own report to herdr";
/// A process's start time by the wall clock is only this exact.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(1);

pub struct Findings {
    pub session: Result<SessionId, Refusal>,
    /// Where the session was looked for, in words.
    pub evidence: &'static str,
    pub notice: Option<String>,
    pub transcript: Option<PathBuf>,
    pub next_cron: Option<Timestamp>,
    /// The permission mode and the model in force, in its own words.
    pub mode: Option<String>,
    pub model: Option<String>,
    /// It has left the permission mode that it started in, so only arguments can bring that back.
    pub mode_moved: bool,
    /// A turn that is running is among `refusals`.
    pub tells_turns: bool,
    pub turn_began: Option<Timestamp>,
    /// When it last had a prompt, by a file other than its transcript.
    pub prompted_at: Option<Timestamp>,
    /// Each built-in command of this process that its files list, and when it was last given.
    pub commands: BTreeMap<String, Timestamp>,
    /// With no conversation, a fresh start would lose nothing.
    pub may_start_afresh: bool,
    pub has_end_hook: bool,
    pub compacts_by: Option<Timestamp>,
    /// Where it works, if that is not where its process is.
    pub directory: Option<PathBuf>,
    /// The variables that its resume needs.
    pub variables: Vec<(&'static str, String)>,
    pub share: Share,
    /// The release that its own files name.
    pub version: Option<String>,
    pub volatile: Vec<Volatile>,
    pub refusals: Vec<Refusal>,
    /// Each thing that matters and whose form was not recognised, such as "its permission mode".
    pub unrecognised: Vec<&'static str>,
}

impl Findings {
    pub fn of(session: Result<SessionId, Refusal>, evidence: &'static str) -> Self {
        Self {
            session,
            evidence,
            notice: None,
            transcript: None,
            next_cron: None,
            mode: None,
            model: None,
            mode_moved: false,
            tells_turns: false,
            turn_began: None,
            prompted_at: None,
            commands: BTreeMap::new(),
            may_start_afresh: false,
            has_end_hook: false,
            compacts_by: None,
            directory: None,
            variables: Vec::new(),
            share: Share::default(),
            version: None,
            unrecognised: Vec::new(),
            volatile: Vec::new(),
            refusals: Vec::new(),
        }
    }
}

/// What an adapter keeps of one agent process, so that nothing is read twice.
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
    keep_modes(context, &mut progress.modes, arguments, &mut findings);
    let Context { profile, reading, job, .. } = context;
    let transcript = findings.transcript.as_deref();
    progress.settings.read(&profile.settings, &reading.labels, transcript, context.started());
    progress.settings.apply(&profile.settings, arguments);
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

impl Context<'_> {
    /// The earliest time at which the agent's process can have started.
    pub fn started(&self) -> Timestamp {
        claude_process::started(self.job.agent.id) - CLOCK_SLACK
    }

    pub fn was_written_since_start(&self, file: &Path) -> bool {
        let written = file.metadata().and_then(|found| found.modified());
        written.ok().and_then(|time| Timestamp::try_from(time).ok()) >= Some(self.started())
    }

    pub fn open_files(&self) -> impl Iterator<Item = PathBuf> {
        self.job.agent.id.open_files().unwrap_or_default().into_values()
    }

    /// The session by herdr's word, or by ours where herdr has forgotten it.
    pub fn reported(&self) -> Result<SessionId, Refusal> {
        if let Some(session) = self.subject.herdr_session.or(self.subject.known_session) {
            return Ok(session.clone());
        }
        let Some(integration) = &self.profile.integration else {
            return Err(Refusal::UncertainSession("it has reported none to herdr".into()));
        };
        let is_newer = |file: PathBuf| {
            crate::agreement::written_at(&file) > Some(self.started() + CLOCK_SLACK * 2)
        };
        let came_late = integration.file(&self.job.environment).is_some_and(is_newer);
        Err(match integration.is_installed(&self.job.environment) {
            Some(true) if !came_late => Refusal::NeverPrompted,
            Some(_) => Refusal::NoIntegration(integration.name.clone()),
            None => Refusal::UncertainSession(format!(
                "it was never prompted, or it needs `herdr integration install {}`",
                integration.name
            )),
        })
    }

    /// Whether a relay has seen it leave the conversation that it was started in.
    pub fn has_begun_anew(&self) -> bool {
        let both = self.profile.commands.as_ref().zip(self.subject.entered);
        both.is_some_and(|(commands, entered)| commands.last_new(entered).is_some())
    }

    /// Whether a relay has seen that it got no prompt, and no setting that a fresh start would lose.
    fn was_given_nothing(&self) -> bool {
        let none = Commands::default();
        let commands = self.profile.commands.as_ref().unwrap_or(&none);
        self.subject.entered.is_some_and(|entered| commands.allow_fresh_start(entered))
    }
}

/// How to find a process that has a session open. It is part of a stored [`crate::Launch`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionLocator {
    /// By the files in Claude Code's folder, which follow `/clear` and `/resume`.
    Claude { home: Raw },
    /// By the id on an agent's command line.
    Arguments { programs: Vec<String>, paths: Vec<String> },
}

impl SessionLocator {
    pub fn new(profile: &Profile, home: Option<&Path>) -> Self {
        match (profile.adapter, home) {
            (Some(Adapter::Claude), Some(home)) => Self::Claude { home: Raw::new(home) },
            _ => {
                Self::Arguments { programs: profile.programs.clone(), paths: profile.paths.clone() }
            }
        }
    }

    /// The names that the agent runs under, if `argv` starts it with no wrapper.
    pub fn names_for(&self, argv: &[OsString]) -> &[String] {
        match self {
            Self::Arguments { programs, paths }
                if program_length(programs, paths, argv).is_some() =>
            {
                programs
            }
            _ => &[],
        }
    }

    pub fn find(&self, session: &SessionId) -> Option<ProcessId> {
        let (programs, paths) = match self {
            Self::Claude { home } => return claude_process::holder(Path::new(&home.0), session),
            Self::Arguments { programs, paths } => (programs, paths),
        };
        let is_id = |word: &OsString| {
            let head = word.to_str().and_then(|word| word.strip_suffix(session.as_str()));
            head.is_some_and(|head| head.is_empty() || head.ends_with('='))
        };
        let holds = |&pid: &u32| {
            let argv = hibernate_process::argv_of(pid).unwrap_or_default();
            argv.iter().any(is_id) && program_length(programs, paths, &argv).is_some()
        };
        let pids = hibernate_process::pids().ok()?.into_iter();
        pids.filter(|&pid| hibernate_process::is_ours(pid)).filter(holds).find_map(ProcessId::of)
    }
}

/// What is in a folder, or nothing if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path()))
}
