//! Inspects coding agents: their work, their session, and the command that brings them back.
//!
//! [`Agents::inspect`] looks at one agent and gives either a [`Launch`] that resumes it as it is,
//! or the reasons why it must stay awake. Whatever cannot be told for certain is such a reason.

mod adapters;
mod agreement;
mod arguments;
mod branch;
mod capture;
mod children;
mod claude_process;
mod commands;
mod composer;
mod config;
mod context;
pub mod conversation;
mod defaults;
mod draft;
mod end_hooks;
mod findings;
pub mod fixture;
mod input_screen;
mod inspection;
mod inspector;
mod interrupt;
mod job;
mod launch;
mod locator;
mod messages;
mod modes;
mod overlay;
mod pattern;
mod profile;
mod program;
mod raw;
mod release;
mod relocate;
mod resume;
mod screen;
mod script;
mod secrecy;
mod session;
mod session_signs;
mod settings;
mod shell;
mod start;
mod subject;
mod terminal_name;
mod title;
mod tool_shell;
mod transcript;
mod variables;
mod volatile;
mod words;

use std::collections::BTreeMap;
use std::path::Path;

use hibernate_process::{ProcessId, Table};
use hibernate_protocol::{AgentKind, Refusal, SessionId};

use crate::capture::Sorter;
pub use crate::commands::{Entered, Traces};
pub use crate::composer::Composer;
use crate::config::Names;
pub use crate::config::{AgentConfig, ResumeConfig};
pub use crate::defaults::{Changes, Defaults};
pub use crate::draft::{Fingerprint, Keys};
pub use crate::input_screen::{InputScreen, ScreenReader};
pub use crate::inspection::{Inspection, Share};
use crate::inspector::{Followed, Inspector};
pub use crate::interrupt::check_scrollback;
use crate::job::Job;
pub use crate::launch::{Launch, Secrets};
use crate::profile::Profile;
pub use crate::profile::{BrokenProfile, WorkSign, bundled as bundled_profile, stale_overlays};
pub use crate::raw::Raw;
pub use crate::shell::{is_shell, shell_name};
pub use crate::start::{Start, is_agent};
pub use crate::subject::Subject;
pub use crate::terminal_name::rename_terminal;
pub use crate::transcript::restore_transcript;
pub use crate::variables::{AGENT_VARIABLE, START_VARIABLE};

/// The profiles, and what is remembered of each running agent from one inspection to the next.
#[derive(Debug)]
pub struct Agents {
    profiles: BTreeMap<AgentKind, Profile>,
    resume: ResumeConfig,
    followed: BTreeMap<ProcessId, Followed>,
}

impl Agents {
    /// `profile_dir` holds the person's own profiles, and need not exist.
    pub fn load(
        profile_dir: &Path,
        agents: &BTreeMap<String, AgentConfig>,
        resume: &ResumeConfig,
    ) -> anyhow::Result<Self> {
        let profiles = profile::load(profile_dir, agents)?;
        Ok(Self { profiles, resume: resume.clone(), followed: BTreeMap::new() })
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
        let job = Job::find(table, subject, &profile.signature())?;
        let others = self.followed.iter().filter(|(id, _)| **id != job.agent.id);
        let taken = others.filter_map(|(_, other)| other.session.clone()).collect();
        let followed = self.followed.entry(job.agent.id).or_default();
        let inspector = Inspector { table, subject, profile, config: &self.resume, taken };
        Ok(inspector.run(job, followed))
    }

    /// Takes out of a stored launch each value that may no longer be on disk, and returns them.
    pub fn scrub(&self, kind: &AgentKind, launch: &mut Launch) -> Secrets {
        let none = Names::default();
        let saved = self.profiles.get(kind).map_or(&none, |profile| &profile.save_env);
        Sorter { config: &self.resume, saved }.scrub(launch)
    }

    /// The integrations of herdr that `program` needs in order to sleep, and that are not installed.
    pub fn missing_integration(&self, program: &str) -> Option<&str> {
        let profile =
            self.profiles.values().find(|it| it.programs.iter().any(|it| it == program))?;
        let integration = profile.integration.as_ref().filter(|_| profile.needs_integration())?;
        let is_installed = integration.is_installed(&std::env::vars_os().collect());
        (is_installed == Some(false)).then_some(&integration.name)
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

    /// Takes the profiles and settings of `newer`, and keeps what is remembered of running agents.
    pub fn replace_profiles(&mut self, newer: Self) {
        self.profiles = newer.profiles;
        self.resume = newer.resume;
    }

    /// Drops what is remembered of agents that have ended.
    pub fn forget_ended(&mut self, table: &Table) {
        self.followed.retain(|id, _| table.get(id.pid).is_some_and(|process| process.id == *id));
    }

    pub fn read_screen(&self, kind: &AgentKind, ansi: &str) -> InputScreen {
        InputScreen::read(self.layout(kind), ansi)
    }

    /// The launch that herdr itself would run: no flags, no wrapper, and the sleeper's environment.
    pub fn bare_launch(
        &self,
        kind: &AgentKind,
        session: &SessionId,
        directory: &Path,
    ) -> Option<Launch> {
        let profile = self.profiles.get(kind).filter(|_| adapters::is_usable(session))?;
        let mut argv = vec![profile.programs.first()?.into()];
        argv.extend(profile.resuming(Some(session), &Default::default()));
        let home = profile.home(&std::env::vars_os().collect());
        let locator = Some(profile.locator(home.as_deref()));
        Some(Launch { locator, ..Launch::plain(directory.to_owned(), argv) })
    }

    fn layout(&self, kind: &AgentKind) -> Option<&composer::Layout> {
        self.profiles.get(kind)?.composer.as_ref()
    }
}

/// Property tests are seeded, so that a failure comes again.
#[cfg(test)]
fn quick() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
