//! The evidence that an adapter reads.

use std::path::{Path, PathBuf};

use hibernate_process::Table;
use hibernate_protocol::{Refusal, SessionId};
use jiff::{SignedDuration, Timestamp};

use crate::commands::Commands;
use crate::composer::Reading;
use crate::job::Job;
use crate::profile::Profile;
use crate::subject::Subject;
use crate::{agreement, claude_process};

/// A process's start time by the wall clock is only this exact.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(1);

/// One agent, with its processes, screen and folder.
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
    /// The agent's release was tested, so the lack of a sign means something too.
    pub is_tested: bool,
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
        let is_newer =
            |file: PathBuf| agreement::written_at(&file) > Some(self.started() + CLOCK_SLACK * 2);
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

    /// The empty session in which a fresh start must be made, as herdr would take no other.
    pub fn fresh_session(&self) -> Option<&SessionId> {
        self.subject.herdr_session.filter(|_| self.profile.resumes_empty)
    }

    /// Whether a relay has seen it leave the conversation that it was started in.
    pub fn has_begun_anew(&self) -> bool {
        let both = self.profile.commands.as_ref().zip(self.subject.entered);
        both.is_some_and(|(commands, entered)| commands.last_new(entered).is_some())
    }

    /// Whether a relay has seen that it got no prompt, and no setting that a fresh start would lose.
    pub fn was_given_nothing(&self) -> bool {
        let none = Commands::default();
        let commands = self.profile.commands.as_ref().unwrap_or(&none);
        self.subject.entered.is_some_and(|entered| commands.allow_fresh_start(entered))
    }
}
