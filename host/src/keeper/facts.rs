//! Turns what is known about a pane into the lifecycle's facts.

use hibernate_agents::Raw;
use hibernate_process::{Process, ProcessId};
use hibernate_protocol::{Moment, Refusal, screen};
use jiff::Timestamp;

use super::job::Job;
use super::watch::Foreground;
use super::{Keeper, Look, cron};
use crate::NAME;
use crate::herdr::Pane;
use crate::lifecycle::{Facts, Front, HerdrResume, Life, Seen, Sight, Whereabouts};
use crate::record::{Phase, Record};
use crate::store::Store;

impl Keeper {
    /// `None` if herdr cannot say just now who runs in the record's pane.
    pub(super) fn facts(&mut self, life: &Life, look: &Look) -> Option<Facts> {
        let (record, timeouts) = (life.record(), self.config.host.timeouts());
        let pane = match look.locate(record) {
            Ok(pane) if record.phase.has_pane() => {
                if life.needs_fresh_facts(Moment::now(), timeouts) {
                    self.look_closely(pane, Some(record), look);
                }
                Whereabouts::Here(Box::new(self.sight(pane, record, look)?))
            }
            other => other.err().unwrap_or(Whereabouts::Unproven),
        };
        let mut note = self.store.note(&record.id);
        let note_is_open = note.as_ref().is_some_and(|note| is_sleeper(note.sleeper));
        if note.as_ref().is_some_and(|note| !note_is_open && !record.has_heard(note)) {
            // It may have written once more between that read and its end.
            note = self.store.note(&record.id);
        }
        Some(Facts {
            now: Moment::now(),
            clock: Timestamp::now(),
            timeouts,
            pane,
            alive: record.phase.process().is_some_and(ProcessId::is_alive),
            survivors: match &record.phase {
                Phase::Stopping { tree, .. } => {
                    tree.iter().copied().filter(|p| p.is_alive()).collect()
                }
                _ => Vec::new(),
            },
            note,
            note_is_open,
            superseded: self.doubled.contains(&record.session)
                && self.lives.values().any(|other| other.supersedes(record, ProcessId::is_alive)),
        })
    }

    fn sight(&mut self, pane: &Pane, record: &Record, look: &Look) -> Option<Sight> {
        let noted = |store: &Store| store.note(&record.id).map(|note| note.sleeper);
        let links = self.links.clone();
        let watch = self.watch(pane)?;
        let (shell, foreground) = (watch.shell, watch.foreground(&links));
        let report = watch.report().cloned();
        let sleeper = match foreground {
            Foreground::Sleeper(process) => Some(process).filter(|&process| match &report {
                Some(report) => report.record == record.id,
                None => noted(&self.store) == Some(process),
            }),
            _ => None,
        };
        self.seat(pane, sleeper);
        let front = match foreground {
            _ if sleeper.is_some() => Front::Sleeper,
            Foreground::Shell(_) => Front::Shell,
            Foreground::Job(leader) => (self.seen(pane, Some(record), look))
                .filter(|seen| seen.leader == leader)
                .map_or(Front::Other, |seen| Front::Agent(Box::new(seen))),
            Foreground::Sleeper(_) | Foreground::Unknown => Front::Other,
        };
        Some(Sight {
            place: look.place(pane, shell),
            front,
            sleeper: report.filter(|report| report.record == record.id).map(|report| report.state),
            herdr_resume: self.herdr_resume(pane, record),
        })
    }

    fn herdr_resume(&self, pane: &Pane, record: &Record) -> HerdrResume {
        let expected = self.herdr_resumes && matches!(record.phase, Phase::Restoring | Phase::Left);
        let Some(session) = pane.session().filter(|_| expected) else { return HerdrResume::No };
        let screen = screen::text_only(&self.herdr.screen(&pane.pane_id).unwrap_or_default());
        let typed = screen.replace('\n', "").contains(session.as_str());
        if typed { HerdrResume::Typed } else { HerdrResume::Pending }
    }

    pub(super) fn seen(&self, pane: &Pane, record: Option<&Record>, look: &Look) -> Option<Seen> {
        let job = self.job(pane)?;
        let inspection = job.inspection.as_ref().ok()?;
        let mut refusals = self.refusals(job, record);
        refusals.extend(look.shows(pane).then_some(Refusal::OnScreen));
        Some(Seen {
            leader: job.leader,
            agent: inspection.agent,
            tree: inspection.tree.clone(),
            session: inspection.session.clone(),
            launch: inspection.launch.clone(),
            transcript: inspection.transcript.as_ref().map(Raw::new),
            screen: job.screen.clone(),
            draft: inspection.draft.clone(),
            settled: inspection.settled,
            refusals,
        })
    }

    /// Every reason not to stop `job`, apart from being on screen.
    pub(super) fn refusals(&self, job: &Job, record: Option<&Record>) -> Vec<Refusal> {
        let mut refusals = job.refusals();
        if let Ok(inspection) = &job.inspection {
            if inspection.draft.is_some() && !self.config.save.drafts {
                refusals
                    .push(Refusal::Draft("there is a draft, and `[save] drafts` is off".into()));
            }
            let may_sleep = self.config.host.sleep_with_cron;
            refusals.extend(inspection.next_cron.and_then(|due| cron::refusal(due, may_sleep)));
        }
        let disabled = (!self.enabled)
            .then(|| format!("the plugin is not enabled in herdr; `{NAME} install` turns it on"));
        let pinned = record.map_or(job.pinned, |record| record.pinned);
        refusals.extend(pinned.then_some(Refusal::Pinned));
        refusals.extend(self.settings.paused.then_some(Refusal::Paused));
        refusals.extend(disabled.or_else(|| self.off.clone()).map(Refusal::Off));
        refusals
    }
}

fn is_sleeper(process: ProcessId) -> bool {
    Process::read(process.pid).is_some_and(|found| found.id == process && found.name == NAME)
}
