//! Begins a stop. The lifecycle takes it from there.

use hibernate_process::{Process, ProcessId};
use hibernate_protocol::{Moment, RecordId, Refusal, screen};
use jiff::Timestamp;

use super::{Keeper, Look};
use crate::herdr::Pane;
use crate::lifecycle::Order;
use crate::link::{StopError, ToSleeper};
use crate::record::Rest;
use crate::{handover, shell};

impl Keeper {
    /// Inspects the pane's agent afresh, and begins to stop it if that is safe.
    pub(super) fn begin_stop(
        &mut self,
        pane: &Pane,
        order: Order,
        look: &Look,
    ) -> Result<RecordId, Refusal> {
        let resident = self.resident(pane, look).cloned();
        let quiet_since = self.job(pane).map(|job| job.quiet_since);
        self.look_closely(pane, resident.as_ref(), look);
        let no_agent = || Refusal::Unknown("no agent runs in the pane".into());
        let job = self.job(pane).ok_or_else(no_agent)?;
        job.inspection.as_ref().map_err(Refusal::clone)?;
        if order == Order::Automatic && quiet_since != Some(job.quiet_since) {
            return Err(Refusal::Unknown("its screen has just changed".into()));
        }
        let seen = self.seen(pane, resident.as_ref(), look).ok_or_else(no_agent)?;
        if let Some(refusal) = seen.refuses(order) {
            return Err(refusal.clone());
        }
        if !self.paths.binary().exists() {
            let unsaved = |error| Refusal::CannotSave(format!("{error:#}"));
            self.paths.install_binary().map_err(unsaved)?;
        }
        shell::sleeper_line(&self.paths, &RecordId::default()).map_err(Refusal::NotResumable)?;

        let id = resident.map(|record| record.id).or_else(|| self.adopt_agent(pane, look));
        let id = id.ok_or(Refusal::Unknown("how to resume it could not be told".into()))?;
        let job = self.job_mut(pane).ok_or_else(no_agent)?;
        job.measure();
        let inspection = job.inspection.as_ref().map_err(Refusal::clone)?;
        let rest = Rest {
            freed: job.memory,
            unread: job.has_unread_result(),
            cron: inspection.next_cron.and_then(|due| due.try_into().ok()),
            ..Rest::since(Timestamp::now())
        };
        let (secrets, last_screen) = (inspection.secrets.clone(), job.terminal.screen.clone());
        self.lives.get_mut(&id).ok_or_else(no_agent)?.stop(order, &seen, rest, Moment::now())?;
        self.links.keep_secrets(&id, secrets);
        if self.config.save.screens {
            // Without it the sleeper is blank. A disk that is really full fails the record too.
            let _ = self.store.save_screen(&id, &screen::styles_only(&last_screen));
        }
        Ok(id)
    }

    /// Has the agent signalled by whoever then holds its input: its relay, or else a handover.
    pub(super) fn signal_agent(
        &self,
        pane: &Pane,
        record: &RecordId,
        leader: ProcessId,
        agent: ProcessId,
    ) -> Result<(), StopError> {
        let watch = self.panes.get(&pane.terminal_id).ok_or(StopError::Interrupted)?;
        let job = watch.job.as_ref().ok_or(StopError::Interrupted)?;
        let (record, checked_at) = (record.clone(), job.inspected.ok_or(StopError::Interrupted)?);
        if let Some((relay, _)) = watch.relay() {
            let checked_at = Timestamp::now() - Moment::now().since(checked_at);
            let secrets = self.links.secrets(&record);
            return self.links.stop(relay, ToSleeper::Stop { record, agent, checked_at, secrets });
        }
        let accessed = job.terminal.quiet_access_time(checked_at).ok_or(StopError::Interrupted)?;
        let shells = ancestors(leader, watch.shell);
        let shells = shells.ok_or_else(|| StopError::Failed("its shell cannot be found".into()))?;
        handover::begin(&handover::Order {
            paths: self.paths.clone(),
            record,
            shells,
            leader,
            agent,
            accessed,
        })
    }
}

/// The processes from `top` down to the parent of `process`.
fn ancestors(process: ProcessId, top: ProcessId) -> Option<Vec<ProcessId>> {
    let mut found = Vec::new();
    let mut below = Process::read(process.pid)?;
    while below.id != top {
        below = Process::read(below.parent)?;
        found.insert(0, below.id);
    }
    Some(found)
}
