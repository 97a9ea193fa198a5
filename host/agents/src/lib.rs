//! What each coding agent is doing, and how to bring it back.
//!
//! [`Agents::inspect`] looks at one agent and gives either a [`Launch`] that resumes it as it is,
//! or the reasons why it must stay awake. Whatever cannot be told for certain is such a reason.

mod adapters;
mod arguments;
mod branch;
mod capture;
mod children;
mod composer;
mod config;
pub mod conversation;
mod draft;
pub mod fixture;
mod input_screen;
mod interrupt;
mod job;
mod launch;
mod modes;
mod overlay;
mod pattern;
mod profile;
mod raw;
mod release;
mod relocate;
mod resume;
mod screen;
mod secrecy;
mod session;
mod shell;
mod start;
mod subject;
mod terminal_name;
mod title;
mod transcript;
mod volatile;
mod words;

use jiff::Timestamp;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hibernate_process::{ProcessId, Table};
use hibernate_protocol::control::Drift;
use hibernate_protocol::panes_view::Details;
use hibernate_protocol::{AgentKind, Refusal, SessionId};

use crate::adapters::{Context, SessionLocator};
use crate::children::Verdict;
pub use crate::composer::Composer;
use crate::composer::Reading;
pub use crate::config::{AgentConfig, ResumeConfig};
pub use crate::draft::{Fingerprint, Keys};
pub use crate::input_screen::{InputScreen, ScreenReader, WorkSign};
pub use crate::interrupt::check_scrollback;
use crate::job::Job;
pub use crate::launch::{AGENT_VARIABLE, Launch, Secrets};
use crate::profile::Profile;
pub use crate::profile::{bundled as bundled_profile, stale_overlays};
pub use crate::raw::Raw;
use crate::resume::Route;
pub use crate::shell::{is_shell, shell_name};
pub use crate::start::{START_VARIABLE, Start, is_agent};
pub use crate::subject::Subject;
pub use crate::terminal_name::rename_terminal;
pub use crate::transcript::restore_transcript;
use crate::volatile::Volatile;

/// What one inspection of an agent found.
#[derive(Debug, Clone)]
pub struct Inspection {
    pub leader: ProcessId,
    /// The process to ask to exit.
    pub agent: ProcessId,
    /// The scripts around it, outermost first. They must not run on after it.
    pub scripts: Vec<ProcessId>,
    /// All that must end with it, the leader and the agent too, but nothing shared.
    pub tree: Vec<ProcessId>,
    /// It may differ from herdr's, and is then the better one.
    pub session: Option<SessionId>,
    /// Where the session was looked for, in words.
    pub evidence: &'static str,
    /// What its resume did not bring back, for the person.
    pub notice: Option<String>,
    /// There whenever it could be resumed faithfully, even while it is busy.
    pub launch: Option<Launch>,
    pub secrets: Secrets,
    pub draft: Option<String>,
    /// Only a file that holds this one session.
    pub transcript: Option<PathBuf>,
    /// When it must be running for a cron. A past time means now. This is not a refusal.
    pub next_cron: Option<Timestamp>,
    /// If not, its children need another inspection, 150 ms or more later, before it may be stopped.
    pub settled: bool,
    /// Its own files say whether a turn is running, so herdr's word is not needed.
    pub tells_turns: bool,
    /// Its profile does not recognise its composer, so a wake cannot wait for that.
    pub is_unframed: bool,
    pub version: Option<String>,
    pub drift: Option<Drift>,
    /// Its branch, permission mode and model.
    pub details: Details,
    pub refusals: Vec<Refusal>,
}

impl Inspection {
    /// An agent that is one idle process, of which nothing else is known.
    pub fn of(agent: ProcessId) -> Self {
        Self {
            leader: agent,
            agent,
            tree: vec![agent],
            settled: true,
            tells_turns: false,
            is_unframed: false,
            version: None,
            drift: None,
            evidence: "",
            notice: None,
            details: Details::default(),
            scripts: Vec::new(),
            session: None,
            launch: None,
            secrets: Secrets::default(),
            draft: None,
            transcript: None,
            next_cron: None,
            refusals: Vec::new(),
        }
    }
}

/// The profiles, and what is remembered of each running agent from one inspection to the next.
#[derive(Debug)]
pub struct Agents {
    profiles: BTreeMap<AgentKind, Profile>,
    resume: ResumeConfig,
    memories: BTreeMap<ProcessId, Memory>,
}

#[derive(Debug, Default)]
struct Memory {
    children: children::CpuWatch,
    command_line: title::CommandLine,
    /// The verdict on the shell of an agent that has no relay.
    shell: Option<Result<(), Refusal>>,
    adapter: adapters::Memory,
    version: Option<String>,
    /// Its composer has been recognised once, so a screen without one is a dialog.
    has_shown_composer: bool,
}

impl Agents {
    /// `profile_dir` holds the person's own profiles, and need not exist.
    pub fn load(
        profile_dir: &Path,
        agents: &BTreeMap<String, AgentConfig>,
        resume: &ResumeConfig,
    ) -> anyhow::Result<Self> {
        let profiles = profile::load(profile_dir, agents)?;
        Ok(Self { profiles, resume: resume.clone(), memories: BTreeMap::new() })
    }

    /// Fails if there is no profile, or no process that is the agent. `None` while a long transcript
    /// is still being read, a part at each call.
    pub fn inspect(
        &mut self,
        table: &Table,
        subject: &Subject,
    ) -> Result<Option<Inspection>, Refusal> {
        let no_profile = || Refusal::NoProfile(subject.kind.clone());
        let profile = self.profiles.get(subject.kind).ok_or_else(no_profile)?;
        let mut job = Job::find(table, subject, profile)?;
        let memory = self.memories.entry(job.agent.id).or_default();
        job.has_lost_arguments = !memory.command_line.restore(&mut job, subject, profile);
        let mut reading = Reading::of(profile.composer.as_ref(), subject.screen);
        reading.shows_background_work |= profile.shows_background_work(subject.screen);

        let is_absent = reading.composer == Composer::Absent;
        memory.has_shown_composer |= !is_absent;
        let asks = || InputScreen::read(profile.composer.as_ref(), subject.screen).asks;
        let is_unframed = is_absent && !memory.has_shown_composer && !asks();

        let releases = profile.releases.as_ref();
        if memory.version.is_none() {
            memory.version = job.installed_version().or_else(|| releases?.shown_on(subject.screen));
        }
        let is_tested = releases
            .zip(memory.version.as_ref())
            .is_some_and(|(all, it)| all.untested(it).is_none());

        let route = Route::find(table, subject, profile, &job);
        let mut arguments = route.as_ref().map(|route| route.arguments.clone()).unwrap_or_default();
        let home = profile.home(&job.environment).and_then(|home| job.outside(&home));
        let context = Context {
            table,
            subject,
            profile,
            job: &job,
            reading: &reading,
            home: home.as_deref(),
            is_tested,
            takes_input: !is_absent || is_unframed,
        };
        let mut findings = adapters::inspect(&context, &mut memory.adapter, &mut arguments);
        if memory.adapter.is_behind() {
            return Ok(None);
        }

        let details = Details {
            branch: job.agent.id.directory().and_then(|it| branch::of(&job.agent.id.view(&it))),
            permission_mode: findings.mode,
            model: findings.model.or_else(|| arguments.value("--model").map(str::to_owned)),
            ..Details::default()
        };
        let mut refusals = Vec::new();
        if job.agent.stopped {
            refusals.push(Refusal::Suspended);
        }
        refusals.extend(reading.shows_turn.then_some(Refusal::Working));
        let session = findings.session.map_err(|refusal| refusals.push(refusal)).ok();
        let route = route.map_err(|refusal| refusals.push(refusal)).ok();
        refusals
            .extend(route.as_ref().and_then(|route| route.check_files(&context, &arguments).err()));
        let scripts = route.as_ref().map(|route| route.scripts(&job)).unwrap_or_default();
        if let Some(shell) = table.get(job.leader.parent).filter(|_| !subject.is_relayed) {
            let verdict = memory.shell.get_or_insert_with(|| interrupt::check(shell));
            refusals.extend(verdict.clone().err());
        }
        let listens = profile.arguments.listen.iter().any(|flag| arguments.has(flag));
        let resumable = route.zip(session.as_ref()).and_then(|(route, session)| {
            let launch =
                route.launch(&context, &self.resume, session, arguments, findings.mode_moved);
            launch.map_err(|refusal| refusals.push(refusal)).ok()
        });
        let (launch, secrets) = resumable.unzip();

        refusals.extend(findings.refusals);
        let verdict = memory.children.check(&job, &profile.children);
        if !refusals.iter().any(|refusal| matches!(refusal, Refusal::BackgroundWork(_))) {
            refusals.extend(hidden_work(&reading, &verdict));
        }
        let mut volatile = findings.volatile;
        volatile.extend(reading.shows_timer.then_some(Volatile::WakeUp));
        volatile.extend(listens.then_some(Volatile::Listener));
        volatile.dedup();
        volatile.retain(|kind| !profile.config.waive.contains(kind));
        refusals.extend(volatile.iter().map(|kind| kind.refusal(subject.kind)));
        refusals.extend(profile.unproven.then(|| unproven(subject.kind)));
        let keys = subject.keys.since(findings.turn_began);
        let draft = draft::read(&reading.composer, keys);
        // With no key since a turn that its own files or reports say has ended, there is no draft.
        let is_reported = profile.work_sign.report && subject.herdr_session.is_some();
        let is_untouched =
            subject.keys.are_counted && draft.is_ok() && (findings.tells_turns || is_reported);
        if is_unframed && !is_untouched {
            findings.unrecognised.push("its composer");
        } else if is_absent && !is_unframed {
            refusals
                .push(Refusal::Unknown("its prompt is not on screen; a dialog may be open".into()));
        }
        let draft = draft.map_err(|refusal| refusals.extend((!is_absent).then_some(refusal)));

        memory.version = findings.version.or(memory.version.take());
        refusals.extend(unrecognised(&findings.unrecognised, keys));
        let drift = releases.and_then(|all| all.drift(memory.version.as_ref()?, &refusals));
        Ok(Some(Inspection {
            leader: job.leader.id,
            agent: job.agent.id,
            scripts,
            tree: job.tree,
            session,
            evidence: findings.evidence,
            notice: findings.notice,
            launch,
            secrets: secrets.unwrap_or_default(),
            draft: draft.ok().flatten(),
            transcript: findings.transcript,
            next_cron: findings.next_cron,
            settled: verdict != Verdict::Unsettled,
            tells_turns: findings.tells_turns,
            is_unframed,
            version: memory.version.clone(),
            drift,
            details,
            refusals,
        }))
    }

    pub fn has_profile(&self, kind: &AgentKind) -> bool {
        self.profiles.contains_key(kind)
    }

    /// The names under which the agents with a profile are typed.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.profiles.values().filter_map(|profile| profile.programs.first()).map(String::as_str)
    }

    /// Every kind of agent that has a profile, or that herdr knows.
    pub fn kinds(profile_dir: &Path) -> Vec<String> {
        profile::kinds(profile_dir)
    }

    /// Lets an agent with an unproven profile sleep by itself, as the person has configured it.
    pub fn opt_in(&mut self, kind: &AgentKind) {
        if let Some(profile) = self.profiles.get_mut(kind) {
            profile.unproven = false;
        }
    }

    /// Takes the profiles and settings of `newer`, and keeps what is remembered of running agents.
    pub fn replace_profiles(&mut self, newer: Self) {
        (self.profiles, self.resume) = (newer.profiles, newer.resume);
    }

    /// Drops what is remembered of agents that have ended.
    pub fn forget_ended(&mut self, table: &Table) {
        self.memories.retain(|id, _| table.get(id.pid).is_some_and(|process| process.id == *id));
    }

    pub fn read_screen(&self, kind: &AgentKind, ansi: &str) -> InputScreen {
        InputScreen::read(self.layout(kind), ansi)
    }

    /// What herdr itself would run: no flags, no wrapper, and the sleeper's environment.
    pub fn bare_launch(
        &self,
        kind: &AgentKind,
        session: &SessionId,
        directory: &Path,
    ) -> Option<Launch> {
        let profile = self.profiles.get(kind).filter(|_| adapters::is_usable(session))?;
        let mut argv = vec![profile.programs.first()?.into()];
        argv.extend(profile.resuming(session, &Default::default()));
        let home = profile.home(&std::env::vars_os().collect());
        let locator = Some(SessionLocator::new(profile, home.as_deref()));
        Some(Launch { locator, ..Launch::plain(directory.to_owned(), argv) })
    }

    fn layout(&self, kind: &AgentKind) -> Option<&composer::Layout> {
        self.profiles.get(kind)?.composer.as_ref()
    }
}

fn unproven(kind: &AgentKind) -> Refusal {
    Refusal::Off(format!(
        "{kind} has not been shown to come back whole\n`sleep` works, and a line [agents.{kind}] in \
         config.toml opts in"
    ))
}

fn hidden_work(reading: &Reading, children: &Verdict) -> Option<Refusal> {
    let shown = || reading.shows_background_work.then_some("its status line shows a running task");
    let work = match children {
        Verdict::Busy(work) => work,
        Verdict::Idle | Verdict::Unsettled => shown()?,
    };
    Some(Refusal::BackgroundWork(work.to_owned()))
}

fn unrecognised(things: &[&str], keys: Keys) -> Option<Refusal> {
    let (last, others) = things.split_last()?;
    let things = if others.is_empty() {
        format!("{last} is")
    } else {
        format!("{} and {last} are", others.join(", "))
    };
    let after_turn =
        if keys.any && keys.are_counted { "it may sleep after its next turn, and " } else { "" };
    Some(Refusal::Unknown(format!(
        "{things} not recognised\n{after_turn}`explain --record` writes what a bug report needs"
    )))
}

/// Property tests are seeded, so that a failure comes again.
#[cfg(test)]
fn quick() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
