//! Steps each record's lifecycle, and carries out the effects.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use hibernate_agents::Composer;
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId, screen, text};
use rustix::process::Signal;

use super::{Keeper, Look, cron};
use crate::crash;
use crate::herdr::{self, Pane};
use crate::journal::Kind;
use crate::lifecycle::{Effect, Life, Setback, Typing};
use crate::link::ToSleeper;
use crate::record::{Phase, Record};

/// Agents merge pastes that come closer together than this.
const PASTE_GAP: Duration = Duration::from_millis(60);
/// No record needs this many steps at one look. The limit keeps a fault from becoming a hang.
const MAX_STEPS: usize = 16;

impl Keeper {
    /// Steps each life that `due` picks.
    pub(super) fn step_all(&mut self, look: &Look, due: impl Fn(&Life) -> bool) {
        let mut seen = HashSet::new();
        let sessions = self.lives.values().map(|life| &life.record().session);
        self.doubled = sessions.filter(|&session| !seen.insert(session)).cloned().collect();
        let lives = self.lives.iter().filter(|(_, life)| due(life));
        for id in lives.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.step(&id, look);
        }
    }

    pub(super) fn step(&mut self, id: &RecordId, look: &Look) {
        let Some(mut life) = self.lives.remove(id) else { return };
        self.annotate(&mut life, look);
        for _ in 0..MAX_STEPS {
            let Some(facts) = self.facts(&life, look) else { break };
            let effect = life.step(&facts);
            let pane = look.pane_of(life.record());
            for (kind, detail) in life.take_events() {
                self.journal.write(kind, Some(life.record()), &detail);
                self.react(kind, &mut life, pane);
            }
            match effect {
                None => break,
                Some(Effect::Remove) => match self.remove(id) {
                    Ok(()) => return,
                    Err(error) => life.saved(Err(error.to_string()), Moment::now()),
                },
                Some(effect) => self.perform(effect, &mut life, pane),
            }
        }
        self.lives.insert(id.clone(), life);
    }

    /// Keeps up the parts of a record that the lifecycle does not decide.
    fn annotate(&mut self, life: &mut Life, look: &Look) {
        let Some(pane) = look.pane_of(life.record()) else { return };
        let name = self.name(pane, life.record(), look);
        let tab = self.saved_tab(pane, look);

        let read = look.shows(pane);
        life.amend(|record| {
            record.name = name;
            record.tab = tab.or(record.tab.take());
            if let Some(rest) = &mut record.rest {
                rest.unread &= !read;
            }
        });
        let carried = life.record().rest.as_ref().is_some_and(|rest| rest.unread);
        if let Some(job) = self.job_mut(pane) {
            job.still_unread = (job.still_unread || carried) && !read;
        }
        if cron::until_wake(life) == Some(Duration::ZERO) {
            life.wake(Moment::now());
        }
        if let (Phase::Awake { leader }, Some(job)) = (&life.record().phase, self.job(pane))
            && let Ok(inspection) = &job.inspection
            && job.leader == *leader
            && inspection.launch.is_some()
        {
            self.links.keep_secrets(&life.record().id, inspection.secrets.clone());
        }
    }

    fn react(&mut self, event: Kind, life: &mut Life, pane: Option<&Pane>) {
        let now = Moment::now();
        match (event, pane) {
            (Kind::Restored, _) => self.restored.push(life.record().id.clone()),
            (Kind::Failed, Some(pane)) => {
                let last_screen = self.herdr.screen(&pane.pane_id).unwrap_or_default();
                life.explain_failure(screen::last_words(&last_screen));
            }
            (Kind::Awake, Some(pane)) => {
                if let Some(job) = self.job_mut(pane) {
                    job.assume_untouched(now);
                }
            }
            (Kind::Refused, Some(pane)) => {
                if let (Some(Setback::NotStopped(why)), Some(job)) =
                    (life.setback(), self.job_mut(pane))
                {
                    job.setback = Some((why.clone(), now));
                }
            }
            _ => {}
        }
    }

    fn perform(&mut self, effect: Effect, life: &mut Life, pane: Option<&Pane>) {
        let result = match (effect, pane) {
            (Effect::Save, _) => {
                let result = self.save(life.record());
                life.saved(result.map_err(|error| error.to_string()), Moment::now());
                return self.crash_after_save(life.record());
            }
            (Effect::Terminate(processes), _) => {
                let result = signal(&processes, Signal::TERM);
                crash::point(&self.paths, "after-signal");
                result
            }
            (Effect::Kill(processes), _) => signal(&processes, Signal::KILL),
            (Effect::Rouse, _) => {
                // One that is not connected yet is told at the next step.
                self.links.tell(&life.record().id, ToSleeper::Wake);
                Ok(())
            }
            (Effect::StartSleeper { wary }, Some(pane)) => {
                let typing = self.start_sleeper(pane, &life.record().id, wary);
                life.typed(typing, Moment::now());
                if typing == Typing::Done {
                    crash::point(&self.paths, "after-type");
                }
                Ok(())
            }
            (Effect::Paste(prompt), Some(pane)) => {
                let paste = format!("\x1b[200~{}\x1b[201~", text::plain_lines(&prompt));
                self.herdr.send(&pane.pane_id, &paste).map_err(Into::into)
            }
            (Effect::PutBack(draft), Some(pane)) => {
                self.put_back(pane, life.record(), &draft).map_err(Into::into)
            }
            (Effect::Submit, Some(pane)) => {
                let result = self.herdr.press_enter(&pane.pane_id);
                crash::point(&self.paths, "after-deliver");
                result.map_err(Into::into)
            }
            (Effect::Remove, _) | (_, None) => Ok(()),
        };
        // The lifecycle sees for itself, at the next step, that the effect did not happen.
        if let Err(error) = result {
            self.journal.write(Kind::Problem, Some(life.record()), &error.to_string());
        }
    }

    fn save(&self, record: &Record) -> io::Result<()> {
        self.store.save(record)?;
        if self.config.save.transcripts { self.store.keep_transcript(record) } else { Ok(()) }
    }

    fn crash_after_save(&self, record: &Record) {
        let place = match record.phase {
            Phase::Stopping { .. } => "after-record",
            Phase::Asleep => "after-exit",
            Phase::Waking { .. } if record.mail.in_flight.is_some() => "before-deliver",
            Phase::Waking { .. } => "after-wake",
            _ => return,
        };
        crash::point(&self.paths, place);
    }

    pub(super) fn remove(&self, record: &RecordId) -> io::Result<()> {
        self.store.remove(record).inspect(|()| self.links.drop_secrets(record))
    }

    fn put_back(&self, pane: &Pane, record: &Record, draft: &str) -> herdr::Result<()> {
        let mut writes = self.inspector.agents.insertion(&record.agent, &text::plain_lines(draft));
        let typed_since = self.job(pane).map(|job| &job.composer);
        if matches!(typed_since, Some(Composer::Draft(typed)) if !typed.contains('\n')) {
            // Ctrl-A and Ctrl-E, in one write, so that no key of the person's falls between.
            writes = vec![format!("\x01{}\x05", writes.concat())];
        }
        for write in writes {
            self.herdr.send(&pane.pane_id, &write)?;
            std::thread::sleep(PASTE_GAP);
        }
        Ok(())
    }
}

/// Signals each, even if one fails.
fn signal(processes: &[ProcessId], signal: Signal) -> anyhow::Result<()> {
    let results = processes.iter().map(|process| process.signal(signal));
    Ok(results.fold(Ok(()), Result::and)?)
}
