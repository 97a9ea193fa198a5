//! Made-up working days. They are a model, not a measurement of anyone.
//!
//! A person has 6 to 14 tabs with an agent each. A few get most of their attention, and which few
//! changes twice a day. They stay some minutes, usually leave a prompt, are drawn to finished
//! results, and take breaks.

use std::time::Duration;

use fastrand::Rng;
use hibernate_protocol::panes_view::Activity;

use crate::timeline::{Bytes, Offset, Patch, Step};

const DAY: f64 = 9.0 * 60.0;
const PHASES: f64 = 3.0;
/// The tab of rank n gets attention in proportion to n to this power.
const ZIPF: f64 = -1.5;
const PULL_OF_A_RESULT: f64 = 4.0;
const CHANCE_OF_A_PROMPT: f64 = 0.7;
const CHANCE_OF_A_BREAK: f64 = 0.05;
// Medians, in minutes.
const STAY: f64 = 3.0;
const TURN: f64 = 4.0;
const BREAK: f64 = 25.0;

#[derive(Clone, Default)]
struct Tab {
    opened: bool,
    /// When its turn ends, if the result has not been seen.
    turn_ends: Option<f64>,
}

/// The same seed always gives the same day.
pub fn day(seed: u64) -> Vec<Step> {
    let mut random = Rng::with_seed(seed);
    let mut tabs = vec![Tab::default(); random.u64(6..=14) as usize];
    let mut ranking: Vec<_> = (0..tabs.len()).collect();
    let mut steps = vec![Step { clock: Some("2026-01-05 09:00".into()), ..step(0.0, []) }];
    let mut now = 0.0;
    let mut phase = 0.0;
    let mut here = None;
    while now < DAY {
        if now >= phase {
            random.shuffle(&mut ranking);
            phase += DAY / PHASES;
        }
        let n = next_tab(&mut random, &ranking, &tabs, here, now);
        let tab = &mut tabs[n];
        let pane = || Patch::of(format!("w1:p{}", n + 1).into());
        let id = format!("w1:t{}", n + 1);
        let opening = (!std::mem::replace(&mut tab.opened, true)).then(|| Patch {
            tab: Some(id.as_str().into()),
            memory: Some(Bytes(random.u64(250..=900) * 1_000_000)),
            ..pane()
        });
        steps.push(Step { view: Some(id.into()), ..step(now, opening) });

        let stay = minutes(&mut random, STAY);
        let pause =
            if random.f64() < CHANCE_OF_A_BREAK { minutes(&mut random, BREAK) } else { 0.0 };
        let leaves = now + stay + pause;
        if tab.turn_ends.is_none_or(|ends| ends <= now) && random.f64() < CHANCE_OF_A_PROMPT {
            let begins = now + stay * random.f64();
            let ends = begins + minutes(&mut random, TURN);
            let idle = Some(Activity::Idle);
            let unread = Some(ends > leaves);
            steps.push(step(begins, [Patch { activity: Some(Activity::Working), ..pane() }]));
            steps.push(step(ends, [Patch { activity: idle, unread, ..pane() }]));
            tab.turn_ends = Some(ends);
        } else if let Some(ends) = tab.turn_ends.filter(|ends| (now..=leaves).contains(ends)) {
            // The person came back in time to watch it finish.
            steps.push(step(ends, [Patch { unread: Some(false), ..pane() }]));
        }
        tab.turn_ends = tab.turn_ends.filter(|ends| *ends > leaves);
        now = leaves;
        here = Some(n);
    }
    let end = step(DAY, []);
    steps.retain(|step| step.at.0 < end.at.0);
    steps.sort_by_key(|step| step.at.0);
    steps.push(end);
    steps
}

fn next_tab(
    random: &mut Rng,
    ranking: &[usize],
    tabs: &[Tab],
    here: Option<usize>,
    now: f64,
) -> usize {
    let weight = |(rank, &n): (usize, &usize)| {
        let has_result = tabs[n].turn_ends.is_some_and(|ends| ends <= now);
        let pull = if has_result { PULL_OF_A_RESULT } else { 1.0 };
        (Some(n) != here).then(|| (n, (rank as f64 + 1.0).powf(ZIPF) * pull))
    };
    let weights: Vec<_> = ranking.iter().enumerate().filter_map(weight).collect();
    let mut draw = random.f64() * weights.iter().map(|(_, weight)| weight).sum::<f64>();
    let drawn = weights.iter().find(|(_, weight)| {
        draw -= weight;
        draw < 0.0
    });
    drawn.unwrap_or(&weights[0]).0
}

/// A log-logistic time: most are near the median, and a few are many times longer.
fn minutes(random: &mut Rng, median: f64) -> f64 {
    let chance = random.f64().clamp(0.01, 0.99);
    median * (chance / (1.0 - chance)).sqrt()
}

fn step(minute: f64, panes: impl IntoIterator<Item = Patch>) -> Step {
    let at = Offset(Duration::from_secs((minute * 60.0) as u64));
    Step { at, panes: panes.into_iter().collect(), ..Step::default() }
}
