//! Begins a stop. The lifecycle takes it from there.

use hibernate_protocol::{Moment, RecordId, Refusal, screen};
use jiff::Timestamp;

use super::{Keeper, Look};
use crate::herdr::Pane;
use crate::lifecycle::Order;
use crate::record::Rest;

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
        self.sleeper_line(&RecordId::default()).map_err(Refusal::NotResumable)?;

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
}
