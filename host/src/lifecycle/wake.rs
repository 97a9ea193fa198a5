//! From the sleeper's `exec` to a running conversation, with its input delivered once.

use std::time::Duration;

use hibernate_agents::Composer;
use hibernate_process::ProcessId;
use hibernate_protocol::{Moment, Refusal};

use super::{Disk, Effect, Facts, Front, Life, Seen, Sight};
use crate::journal::Kind;
use crate::record::Phase;

/// A composer must stay for this long to count: an agent can draw one and then fail, or cover it.
const STEADY: Duration = Duration::from_millis(300);
/// The same, for an agent whose composer its profile cannot see.
const STEADY_UNSEEN: Duration = Duration::from_secs(3);
/// How long text gets to show up in the composer, or to leave it after Enter.
const ECHO_LIMIT: Duration = Duration::from_secs(10);
/// Some agents take an Enter that comes right after a paste as part of it.
const ENTER_DELAY: Duration = Duration::from_millis(300);

/// How far `Mail::in_flight` has come.
#[derive(Debug, Clone, Copy)]
pub(super) enum Delivery {
    Saving { submit: bool },
    Pasted { submit: bool, at: Moment },
    Submitted { at: Moment },
}

impl Life {
    /// Adds what the agent printed before it exited. The lifecycle does not read screens.
    pub fn explain_failure(&mut self, last_words: String) {
        self.amend(|record| {
            if let Phase::Failed { error } = &mut record.phase {
                *error = last_words;
            }
        });
    }

    pub(super) fn begin_waking(&mut self, leader: ProcessId, now: Moment) {
        self.enter(Phase::Waking { leader }, now);
        self.setback = None;
        self.log(Kind::Waking, "");
    }

    pub(super) fn keep_in_flight(&mut self) {
        self.progress.delivery = None;
        self.amend(|record| record.mail.kept.extend(record.mail.in_flight.take()));
    }

    pub(super) fn go_on_waking(&mut self, sight: &Sight, facts: &Facts) -> Option<Effect> {
        let now = facts.now;
        if !facts.alive {
            let seen_exiting = self.progress.acted.is_some();
            self.enter(Phase::Failed { error: String::new() }, now);
            self.progress.just_vacated = seen_exiting;
            self.log(Kind::Failed, "it exited before it was ready");
            return None;
        }
        self.progress.acted = Some(now);
        let seen = match &sight.front {
            Front::Agent(seen) if Some(seen.leader) == self.record.phase.process() => seen,
            _ => return self.keep_waiting(),
        };
        if let Some(delivery) = self.progress.delivery {
            return self.deliver(delivery, seen, now);
        }
        let steady = match seen.composer {
            _ if seen.refusals.contains(&Refusal::Blocked) => return self.keep_waiting(),
            Composer::Absent => return self.keep_waiting(),
            Composer::Unknown => STEADY_UNSEEN,
            _ => STEADY,
        };
        if !self.has_waited(steady, now) {
            return None;
        }
        if seen.session.as_ref().is_some_and(|session| *session != self.record.session) {
            self.detach("its agent came back in another conversation", None, now);
        } else if self.record.mail.waiting.is_empty() {
            self.enter(Phase::Awake { leader: seen.leader }, now);
            self.record.rest = None;
            self.log(Kind::Awake, "");
        } else {
            self.pick_mail(seen, facts);
        }
        None
    }

    fn keep_waiting(&mut self) -> Option<Effect> {
        self.progress.waiting = None;
        None
    }

    /// Prompts go first, each into an empty composer, so that none is mixed with a draft.
    fn pick_mail(&mut self, seen: &Seen, facts: &Facts) {
        let unseen = seen.composer == Composer::Unknown;
        let overdue = self.has_waited(facts.timeouts.start, facts.now);
        let waiting = &mut self.record.mail.waiting;
        let submit = !waiting.prompts.is_empty();
        let free = !unseen && (!submit || seen.composer == Composer::Empty);
        if !(free || unseen || overdue) {
            return;
        }
        let text =
            waiting.prompts.pop_front().unwrap_or_else(|| std::mem::take(&mut waiting.unsent));
        self.amend(|record| record.mail.in_flight = Some(text));
        if free {
            self.progress.delivery = Some(Delivery::Saving { submit });
        } else {
            self.keep_undelivered("no free composer could be seen");
        }
    }

    fn deliver(&mut self, delivery: Delivery, seen: &Seen, now: Moment) -> Option<Effect> {
        let blocked = seen.refusals.contains(&Refusal::Blocked);
        let filled = !blocked && matches!(seen.composer, Composer::Draft(_) | Composer::Unreadable);
        let empty = !blocked && seen.composer == Composer::Empty;
        match delivery {
            Delivery::Saving { .. } if self.disk != Disk::Synced => {
                self.keep_undelivered("its record could not be saved");
            }
            Delivery::Saving { submit } if empty || (filled && !submit) => {
                let text = self.record.mail.in_flight.clone()?;
                self.progress.delivery = Some(Delivery::Pasted { submit, at: now });
                return Some(if submit { Effect::Paste(text) } else { Effect::PutBack(text) });
            }
            Delivery::Saving { .. } => self.keep_undelivered("the composer went away"),
            Delivery::Pasted { submit: false, .. } if filled => self.delivered(),
            Delivery::Pasted { at, .. }
                if filled && self.is_alone(&seen.composer) && now.since(at) >= ENTER_DELAY =>
            {
                self.progress.delivery = Some(Delivery::Submitted { at: now });
                return Some(Effect::Submit);
            }
            Delivery::Submitted { .. } if !filled => self.delivered(),
            Delivery::Pasted { at, .. } | Delivery::Submitted { at } => {
                if now.since(at) >= ECHO_LIMIT {
                    self.keep_undelivered("the agent did not take it");
                }
            }
        }
        None
    }

    /// Whether the composer holds the text in flight and no more, as far as that can be read.
    fn is_alone(&self, composer: &Composer) -> bool {
        let ink = |text: &str| text.split_whitespace().collect::<String>();
        let Composer::Draft(shown) = composer else { return true };
        self.record.mail.in_flight.as_deref().is_some_and(|text| ink(text) == ink(shown))
    }

    fn delivered(&mut self) {
        self.progress.delivery = None;
        self.amend(|record| record.mail.in_flight = None);
    }

    fn keep_undelivered(&mut self, why: &str) {
        self.keep_in_flight();
        self.log(Kind::Problem, format!("input was kept, as {why}; `status` shows it"));
    }
}
