//! Stops agents early when there are too many, they are over budget, or memory is short.

use std::time::Duration;

use hibernate_sdk::{Instant, Pane, Pressure, Size, State, Usage, host};

use crate::settings::{Scope, Settings};
use crate::window::Candidate;

/// An agent may not have reached its full size until it is this old.
const GROWING: Duration = Duration::from_secs(60);
/// The system's figures lag behind a stop, so they are not acted on again for this long.
const COOL_DOWN: Duration = Duration::from_secs(20);
/// A warning of pressure divides a window by this. On macOS one can stand all day.
const WARNING_CUT: u32 = 3;

#[derive(Default)]
pub struct Shortage {
    cool_until: Instant,
}

/// What has to go.
#[derive(Clone, Copy)]
enum Need {
    Agents(u64),
    Bytes(u64),
    /// One agent, and only after a part of its window.
    Relief,
}

impl Shortage {
    /// Brings forward the stops that it takes to meet each limit.
    pub fn make_room(&mut self, panes: &[Pane], candidates: &mut [Candidate], settings: &Settings) {
        let now = Instant::now();
        let live = || panes.iter().filter(|p| matches!(p.state(), State::Awake | State::Waking));
        let others = host::other_sessions();
        let counted = if settings.scope == Scope::Machine { others } else { Usage::default() };
        let awake = live().count() + counted.awake;
        summarize(awake, live().map(|pane| pane.memory().0).chain([counted.memory.0]), settings);
        let mut free = |need, reason: String| free(candidates, need, &reason, settings.grace.0);

        if let Some(most) = settings.max_awake
            && let excess @ 1.. = awake.saturating_sub(most)
        {
            free(
                Need::Agents(excess as u64),
                format!("agents are over the cap of {most} (`max_awake`)"),
            );
        }
        if let Some(budget) = settings.memory_budget
            && let expected = expected_use(panes, live()).saturating_add(counted.memory.0)
            && let excess @ 1.. = expected.saturating_sub(budget.0)
        {
            free(Need::Bytes(excess), format!("agents need more than the budget of {budget}"));
        }
        if let Some((need, reason)) = pressure(panes, others, settings) {
            // Every session sees the same figures, so a stop in any of them counts.
            let elsewhere = others.since_last_stop.and_then(|since| COOL_DOWN.checked_sub(since));
            self.cool_until = self.cool_until.max(now + elsewhere.unwrap_or_default());
            if now < self.cool_until {
                host::call_at(self.cool_until);
            } else if free(need, reason) && !settings.dry_run {
                self.cool_until = now + COOL_DOWN;
                host::call_at(self.cool_until);
            }
        }
    }
}

/// Has `status` show the use against each limit that is set.
fn summarize(awake: usize, sizes: impl Iterator<Item = u64>, settings: &Settings) {
    let used = |budget| format!("{} of the budget of {budget}", Size(sizes.sum()));
    let count = |most| format!("{awake} of at most {most} awake");
    let parts = [settings.memory_budget.map(used), settings.max_awake.map(count)];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    let scope = match settings.scope {
        Scope::Session => "This session has",
        Scope::Machine => "All sessions have",
    };
    if !parts.is_empty() {
        host::set_summary(format_args!("{scope} {}.", parts.join(", and ")));
    }
}

/// What the live agents use, with room for a new one to grow as large as the others of its kind.
fn expected_use<'a>(all: &[Pane], live: impl Iterator<Item = &'a Pane>) -> u64 {
    let is_new =
        |pane: &Pane| pane.state() == State::Awake && pane.state_since().elapsed() < GROWING;
    let mut grown = std::collections::BTreeMap::<String, (u64, u64)>::new();
    for pane in all.iter().filter(|pane| !is_new(pane) && pane.memory().0 > 0) {
        let (bytes, count) = grown.entry(pane.agent()).or_default();
        *bytes += pane.memory().0;
        *count += 1;
    }
    let expected = |pane: &Pane| {
        let usual = is_new(pane).then(|| grown.get(&pane.agent())).flatten();
        usual.map_or(0, |(bytes, count)| bytes / count).max(pane.memory().0)
    };
    live.map(expected).sum()
}

fn pressure(panes: &[Pane], others: Usage, settings: &Settings) -> Option<(Need, String)> {
    if !settings.pressure {
        return None;
    }
    let stopping = || panes.iter().filter(|pane| pane.state() == State::Stopping);
    let on_its_way = || stopping().map(|pane| pane.memory().0).sum::<u64>() + others.stopping.0;
    if let (Some(total), Some(Size(available))) = (host::total_memory(), host::available_memory())
        && let lack @ 1.. =
            (total.0 / 100 * settings.min_available_percent).saturating_sub(available)
    {
        let lack = lack.saturating_sub(on_its_way());
        return Some((Need::Bytes(lack), format!("only {} of memory is free", Size(available))));
    }
    // The system does not say how much it lacks, so free one agent, and look again.
    let need = match host::memory_pressure() {
        Pressure::Warning => Need::Relief,
        Pressure::Critical => Need::Bytes(1),
        _ => return None,
    };
    let is_settled = stopping().next().is_none() && others.stopping.0 == 0;
    is_settled.then(|| (need, "the system is under memory pressure".to_owned()))
}

/// Makes enough candidates due to meet `need`, and says whether it stopped any at once. Those that
/// free the most for the least likely return go first. None goes within its grace.
fn free(candidates: &mut [Candidate], need: Need, reason: &str, grace: Duration) -> bool {
    let now = Instant::now();
    let mut left = match need {
        Need::Agents(count) | Need::Bytes(count) => count,
        Need::Relief => 1,
    };
    let mut ranked: Vec<_> = candidates
        .iter_mut()
        .map(|candidate| {
            let gain = if let Need::Agents(_) = need { 1 } else { candidate.pane.memory().0 };
            let window = candidate.due.since(candidate.unused_since);
            let grace =
                if let Need::Relief = need { grace.max(window / WARNING_CUT) } else { grace };
            let earliest = candidate.due.min(candidate.unused_since + grace).max(now);
            let worth = gain as f64 * candidate.remoteness(now);
            ((candidate.due > now, earliest, std::cmp::Reverse(worth as u64)), gain, candidate)
        })
        .collect();
    ranked.sort_unstable_by_key(|(rank, ..)| *rank);

    let mut stopped = false;
    for ((_, earliest, _), gain, candidate) in ranked {
        if left == 0 {
            break;
        }
        left = left.saturating_sub(gain);
        stopped |= earliest == now;
        if earliest < candidate.due {
            candidate.due = earliest;
            reason.clone_into(&mut candidate.reason);
        }
    }
    stopped
}
