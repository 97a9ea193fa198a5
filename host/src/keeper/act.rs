//! Steps each record's lifecycle, and carries out the effects.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, RecordId, screen};
use rustix::process::Signal;

use super::{Keeper, Look, cron};
use crate::crash;
use crate::herdr::Pane;
use crate::journal::Kind;
use crate::lifecycle::{Effect, Life, Setback};
use crate::link::ToSleeper;
use crate::record::{Phase, Record};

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
        self.assign_relay(&life, look);
        self.lives.insert(id.clone(), life);
    }

    /// Tells a relay the record of its agent, which is a new one after `/clear` or `forget`.
    fn assign_relay(&self, life: &Life, look: &Look) {
        let record = life.record();
        let watch = look.pane_of(record).and_then(|pane| self.panes.get(&pane.terminal_id));
        if let Some((relay, report)) = watch.and_then(|watch| watch.relay())
            && report.record != record.id
            && report.state.leader().is_some_and(|leader| record.phase == Phase::Awake { leader })
        {
            self.links.assign(relay, record.id.clone());
        }
    }

    /// Keeps up the parts of a record that the lifecycle does not decide.
    fn annotate(&mut self, life: &mut Life, look: &Look) {
        let Some(pane) = look.pane_of(life.record()) else { return };
        let name = self.name(pane, life.record(), look);
        let tab = self.saved_tab(pane, look);

        let read = look.shows(pane);
        let options = self.config.host.sleeper_options();
        life.amend(|record| {
            record.options = options;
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
            (Kind::Failed, _) if !self.config.save.screens => life.explain_failure(String::new()),
            // A relay has said why.
            (Kind::Failed, Some(pane)) if !self.links.has_sleeper(&life.record().id) => {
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
            (Effect::Stop { leader, agent }, Some(pane)) => {
                let result = self.signal_agent(pane, &life.record().id, leader, agent);
                if result.is_ok() {
                    crash::point(&self.paths, "after-signal");
                }
                return life.signalled(result, Moment::now());
            }
            (Effect::Terminate(processes), _) => signal(&processes, Signal::TERM),
            (Effect::Kill(processes), _) => signal(&processes, Signal::KILL),
            (Effect::Rouse, _) => {
                // One that is not connected yet is told at the next step.
                self.links.tell(&life.record().id, ToSleeper::Wake);
                Ok(())
            }
            (Effect::StartSleeper { wary }, Some(pane)) => {
                let typing = self.start_sleeper(pane, &life.record().id, wary);
                life.typed(typing, Moment::now());
                Ok(())
            }
            (Effect::Write(text), Some(pane)) => {
                self.herdr.send(&pane.pane_id, &text).map_err(Into::into)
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
}

/// Signals each, even if one fails.
fn signal(processes: &[ProcessId], signal: Signal) -> anyhow::Result<()> {
    let results = processes.iter().map(|process| process.signal(signal));
    Ok(results.fold(Ok(()), Result::and)?)
}
