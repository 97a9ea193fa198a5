//! How long each agent may sit unused.

use std::fmt::Write;
use std::time::Duration;

use hibernate_sdk::{Instant, Pane, Span};

use crate::settings::{Idle, Settings};

// These were tuned on synthetic days: see docs/default-policy.md.
/// Only the returns this close to the last visit count. Older ones say little about the next.
const RECENT: Duration = Span::minutes(30).0;
/// Visits closer together than this are one spell of work, not a return.
const SPELL: Duration = Span::minutes(2).0;
/// Each return earns an agent up to this size one more window. One twice as large earns half of one.
const USUAL_SIZE: f64 = 500e6;

/// An agent that may be stopped, with the time and the reason.
pub struct Candidate<'a> {
    pub pane: &'a Pane,
    pub unused_since: Instant,
    pub due: Instant,
    /// Completes "it sleeps, as".
    pub reason: String,
    /// How much more likely a return is than to a tab that was opened once.
    weight: f64,
}

impl<'a> Candidate<'a> {
    /// The error is the reason that it stays awake.
    pub fn of(pane: &'a Pane, settings: &Settings) -> Result<Self, String> {
        let (base, origin) = base_window(pane, settings)?;
        let unused_since = pane.unused_since().ok_or("it is not idle")?;
        let returns = returns(&pane.visits());
        let earned = |each: f64| (1.0 + each * returns as f64).min(settings.return_factor);
        let for_returns = earned(USUAL_SIZE / USUAL_SIZE.max(pane.memory().0 as f64));
        let for_unread = if pane.unread() { settings.unread_factor } else { 1.0 };
        let weight = earned(1.0) * for_unread;

        if let Some(advised) = pane.advised_window() {
            let rule = pane.advised_by().unwrap_or_default();
            let reason = format!("rule {rule} sets its window to {}", Span(advised));
            return Ok(Self { pane, unused_since, due: unused_since + advised, reason, weight });
        }
        let window =
            Duration::from_millis((base.as_millis() as f64 * for_returns * for_unread) as u64);
        let mut reason = format!("its idle window is {}", Span(window));
        if let Some(origin) = origin {
            let _ = write!(reason, ", set for {origin}");
        }
        if for_returns > 1.0 {
            let _ = write!(reason, ", longer for {returns} recent return");
            reason.extend((returns > 1).then_some('s'));
        }
        if for_unread > 1.0 {
            reason.push_str(", longer for an unread result");
        }
        Ok(Self { pane, unused_since, due: unused_since + window, reason, weight })
    }

    /// The time until the person can be expected back, in no unit: it grows with their absence.
    pub fn remoteness(&self, now: Instant) -> f64 {
        (now.since(self.unused_since) + SPELL).as_secs_f64() / self.weight
    }
}

/// The window of the deepest directory, else of the agent, else `idle`, and which of them it is.
/// An "off" for the agent or that directory outranks any time.
fn base_window(pane: &Pane, settings: &Settings) -> Result<(Duration, Option<String>), String> {
    let Idle::After(Span(idle)) = settings.idle else {
        return Err("`idle` is \"off\", so it sleeps only when you say so".to_owned());
    };
    // At one depth, a plain name outranks a pattern, and then "off" outranks a time.
    let ranked = settings.directories.iter().filter_map(|(directory, &idle)| {
        let rank = (directory.depth_for(pane)?, !directory.is_pattern(), idle == Idle::Off);
        Some((rank, directory, idle))
    });
    let directory = ranked.max_by_key(|&(rank, ..)| rank);
    let directory =
        directory.map(|(_, directory, idle)| (format!("{}/", directory.as_str()), idle));
    let agent = settings.agents.iter().find(|(agent, _)| **agent == pane.agent());
    let agent = agent.map(|(agent, idle)| (agent.clone(), *idle));
    agent.into_iter().chain(directory).try_fold((idle, None), |_, (origin, idle)| match idle {
        Idle::After(Span(window)) => Ok((window, Some(origin))),
        Idle::Off => Err(format!("hibernation is \"off\" for {origin}")),
    })
}

/// How often the person came back in the time just before their last visit.
fn returns(visits: &[Instant]) -> usize {
    let Some(&last) = visits.last() else { return 0 };
    let is_return =
        |pair: &&[Instant]| last.since(pair[0]) <= RECENT && pair[1].since(pair[0]) >= SPELL;
    visits.windows(2).filter(is_return).count()
}
