//! Makes records: for agents that are running, and for sessions that only herdr remembers.

use std::path::Path;
use std::time::Duration;

use hibernate_agents::Launch;
use hibernate_process::{ProcessId, Table};
use hibernate_protocol::{AgentKind, Moment, RecordId, Refusal, SessionId};
use jiff::Timestamp;

use super::watch::Foreground;
use super::{Keeper, Look};
use crate::herdr::{self, Pane};
use crate::journal::Kind;
use crate::lifecycle::{Life, locate};
use crate::record::{Context, Phase, Place, Record, Rest};
use crate::store::Settings;

/// How long herdr counts as having just started.
const START_UP: Duration = Duration::from_secs(30);
/// How long a restored pane's shell gets to start.
const STRAY_LIMIT: Duration = Duration::from_secs(10);

/// For the first daemon ever. Another of herdr's hooks may beat the startup hook to starting it.
fn has_just_started(server: ProcessId) -> bool {
    let age = server.start_time().and_then(|time| time.elapsed().ok());
    std::env::var("HERDR_PLUGIN_EVENT").is_ok_and(|event| event == "startup")
        || age.is_some_and(|age| age < START_UP)
}

impl Keeper {
    /// The first look at a run of herdr.
    pub(super) fn meet_server(&mut self, look: &Look) {
        self.herdr_resumes = herdr::settings::resumes_agents(&self.paths.herdr_config);
        let restarted = match self.settings.server {
            Some(server) => server != look.server,
            None => has_just_started(look.server),
        };
        if restarted && !self.herdr_resumes {
            let was_used = |session| !self.settings.unprompted.contains(session);
            let remembered =
                look.snapshot.panes.iter().filter(|pane| pane.session().is_some_and(was_used));
            self.strays = remembered.map(|pane| (pane.pane_id.clone(), look.at)).collect();
        }
        self.sidebar.forget();
        if self.settings.server != Some(look.server) {
            let paused = self.settings.paused;
            self.remember(Settings { paused, server: Some(look.server), ..Settings::default() });
        }
    }

    /// Unsaved, it only makes the next daemon offer a sleeper where none was needed.
    fn remember(&mut self, settings: Settings) {
        if settings != self.settings {
            let _ = self.store.save_settings(&settings);
            self.settings = settings;
        }
    }

    /// Such a session gets no record, and must not pass for a stray after a restart.
    pub(super) fn note_unprompted(&mut self, look: &Look) {
        let mut settings = self.settings.clone();
        for pane in &look.snapshot.panes {
            let inspection = self.job(pane).and_then(|job| job.inspection.as_ref().ok());
            let Some((session, inspection)) = pane.session().zip(inspection) else { continue };
            match inspection.refusals.contains(&Refusal::NeverPrompted) {
                true => settings.unprompted.insert(session.clone()),
                false => settings.unprompted.remove(session),
            };
        }
        self.remember(settings);
    }

    pub(super) fn adopt(&mut self, look: &Look) {
        let residents = self.residents(look);
        let vacant = |pane: &&Pane| !residents.contains_key(&pane.terminal_id);
        let mut strays = std::mem::take(&mut self.strays);
        for pane in look.snapshot.panes.iter().filter(vacant) {
            let since = strays.remove(&pane.pane_id);
            if self.adopt_agent(pane, look).is_none()
                && let Some(since) = since.filter(|&since| look.at.since(since) < STRAY_LIMIT)
                && self.adopt_stray(pane, look).is_none()
            {
                self.strays.insert(pane.pane_id.clone(), since);
            }
        }
    }

    /// Gives the pane's agent a record, if it has a conversation.
    pub(super) fn adopt_agent(&mut self, pane: &Pane, look: &Look) -> Option<RecordId> {
        let watch = self.panes.get(&pane.terminal_id)?;
        let (job, seen) = (watch.job.as_ref()?, self.seen(pane, None, look)?);
        let session = seen.session.as_ref()?;
        let (launch, context) = match seen.resumable() {
            Some((_, launch)) => (launch.clone(), Context::Whole),
            // It is never stopped. The record is there so that a restart cannot strip it unnoticed.
            None if seen.is_unrepeatable() => {
                (self.bare_launch(&job.kind, session, pane)?, Context::Unknown)
            }
            None => return None,
        };
        let place = look.place(pane, watch.shell);
        let phase = Phase::Awake { leader: seen.leader };
        let record = Record {
            context,
            pinned: job.pinned,
            transcript: seen.transcript.clone(),
            ..self.blank(&job.kind, session, launch, place, phase)
        };
        Some(self.enrol(record))
    }

    /// A pane that herdr restored with a session, of whose launch nothing is known.
    fn adopt_stray(&mut self, pane: &Pane, look: &Look) -> Option<RecordId> {
        let session = pane.agent_session.as_ref()?;
        let known = self.lives.values().any(|life| life.record().session == session.value);
        let unusable = |tag| self.left_alone.contains(&RecordId::from(tag));
        if known || locate::tag_of(pane).is_some_and(unusable) {
            return None;
        }
        let links = self.links.clone();
        let watch = self.watch(pane)?;
        let (shell, Foreground::Shell(_)) = (watch.shell, watch.foreground(&links)) else {
            return None;
        };
        // After a live handoff, this is what a suspended agent looks like.
        if Table::read().ok()?.descendants(shell.pid).iter().any(|child| child.stopped) {
            return None;
        }
        let launch = self.bare_launch(&session.agent, &session.value, pane)?;
        let place = look.place(pane, shell);
        let record = Record {
            context: Context::Unknown,
            rest: Some(Rest::since(Timestamp::now())),
            ..self.blank(&session.agent, &session.value, launch, place, Phase::Asleep)
        };
        self.journal.write(Kind::Restored, Some(&record), "with no record of how it was started");
        Some(self.enrol(record))
    }

    fn bare_launch(&self, agent: &AgentKind, session: &SessionId, pane: &Pane) -> Option<Launch> {
        self.inspector.agents.bare_launch(agent, session, Path::new(pane.cwd.as_ref()?))
    }

    fn blank(
        &self,
        agent: &AgentKind,
        session: &SessionId,
        launch: Launch,
        place: Place,
        phase: Phase,
    ) -> Record {
        let mut random = fastrand::Rng::new();
        let id = loop {
            let id = locate::new_id(&mut random);
            if !self.lives.contains_key(&id) && !self.left_alone.contains(&id) {
                break id;
            }
        };
        let options = self.config.host.sleeper_options();
        Record { options, ..Record::new(id, agent.clone(), session.clone(), launch, place, phase) }
    }

    fn enrol(&mut self, record: Record) -> RecordId {
        let id = record.id.clone();
        self.lives.insert(id.clone(), Life::new(record, Moment::now()));
        id
    }
}
