//! Plays a timeline to guests in virtual time, and scores what they did.

pub mod synthetic;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use hibernate_protocol::panes_view::{Pane, PanesView, State};
use hibernate_protocol::{Moment, PaneId, Target, units};
use jiff::Timestamp;

use self::world::World;
use crate::timeline::{Menu, Step};
use hibernate_protocol::control::MenuItem;
use hibernate_sandbox::WallClock;
use hibernate_sandbox::{Event, Guests, Intent, Outcome};

/// Guests are called at least this often, besides their timers and each step.
const SURVEY: Duration = Duration::from_secs(300);
/// A policy that answers every change with another is given this many turns at one instant.
const TURNS: usize = 4;
/// A longer timeline is a slip of the pen, and would never finish.
const LONGEST: Duration = Duration::from_secs(400 * 86_400);

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct Score {
    pub hours: f64,
    /// The memory that the agents would have used had none slept.
    pub gigabyte_hours: f64,
    pub gigabyte_hours_saved: f64,
    pub stops: u64,
    /// Times that the person came back to an agent, or gave it work, and it was asleep.
    pub cold_returns: u64,
}

impl std::ops::AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.hours += other.hours;
        self.gigabyte_hours += other.gigabyte_hours;
        self.gigabyte_hours_saved += other.gigabyte_hours_saved;
        self.stops += other.stops;
        self.cold_returns += other.cold_returns;
    }
}

/// The source of a replay's decisions.
pub enum Decider<'a> {
    Guests(&'a mut Guests),
    /// The yardstick: stop whatever has been idle, quiet and unseen for this long, and wake
    /// whatever comes into view.
    Timer(Duration),
}

pub struct Replay<'a> {
    decider: Decider<'a>,
    world: World,
    now: Moment,
    wall: WallClock,
    call_at: Option<Moment>,
    kept: BTreeMap<PaneId, String>,
    badges: BTreeMap<PaneId, String>,
    pub score: Score,
    /// The events and their reasons, in order.
    pub story: Vec<(Moment, String)>,
}

impl<'a> Replay<'a> {
    pub async fn run(decider: Decider<'a>, steps: &[Step]) -> anyhow::Result<Self> {
        let mut replay = Self {
            decider,
            world: World::default(),
            now: Moment(0),
            wall: WallClock::Virtual(Timestamp::now()),
            call_at: None,
            kept: BTreeMap::new(),
            badges: BTreeMap::new(),
            score: Score::default(),
            story: Vec::new(),
        };
        // The place of the timeline's clock on the replay's.
        let mut origin = (Moment(0), Duration::ZERO);
        for step in steps {
            if step.format.is_some() {
                origin = (replay.now, step.at.0);
            }
            let at = origin.0 + step.at.0.saturating_sub(origin.1);
            ensure!(at.since(Moment(0)) <= LONGEST, "a replay can cover 400 days at most");
            replay.wait_until(at).await;
            replay.take(step).await?;
        }
        Ok(replay)
    }

    async fn wait_until(&mut self, end: Moment) {
        while self.now < end {
            let next = self.call_at.unwrap_or(end).clamp(self.now + Duration::from_millis(1), end);
            let next = next.min(self.now + SURVEY);
            let hours = next.since(self.now).as_secs_f64() / 3600.0;
            self.score.hours += hours;
            self.score.gigabyte_hours += self.world.memory(|_| true) as f64 / 1e9 * hours;
            self.score.gigabyte_hours_saved += self.world.freed() as f64 / 1e9 * hours;
            self.now = next;
            if next < end {
                self.pass().await;
            }
        }
    }

    async fn take(&mut self, step: &Step) -> anyhow::Result<()> {
        if let (Some(text), Decider::Guests(guests)) = (&step.clock, &mut self.decider) {
            self.wall = WallClock::reading(parse_clock(text)?, self.now);
            guests.set_clock(self.wall);
        }
        for pane in self.world.apply(step, self.now, self.wall.at(self.now)) {
            self.score.cold_returns += 1;
            self.story.push((self.now, format!("{pane} is wanted while asleep: a cold return")));
        }
        if step.view.is_some() {
            self.send(Event::Focused).await;
        }
        self.pass().await;
        if let (Some(Menu { pane, choose }), Decider::Guests(guests)) =
            (&step.menu, &mut self.decider)
        {
            let target = Target::Pane(pane.clone());
            let rows = guests.menu(Arc::new(self.world.panes_view()), self.now, &target).await;
            self.story.push((self.now, format!("{pane} has the rows: {}", list_rows(&rows))));
            match choose.as_ref().map(|row| find_row(&rows, row)) {
                Some(Ok(item)) => _ = self.send(Event::Chosen { item, target }).await,
                Some(Err(error)) => self.story.push((self.now, error.to_string())),
                None => {}
            }
            self.pass().await;
        }
        Ok(())
    }

    async fn pass(&mut self) {
        for _ in 0..TURNS {
            if !self.send(Event::Changed).await {
                break;
            }
        }
    }

    /// Says whether any agent stopped or started.
    async fn send(&mut self, event: Event) -> bool {
        let panes_view = self.world.panes_view();
        let now = self.now;
        let outcome = match &mut self.decider {
            Decider::Guests(guests) => guests.dispatch(Arc::new(panes_view), now, event).await,
            Decider::Timer(window) => fixed_timer(&panes_view, now, *window),
        };
        self.call_at = outcome.call_at;
        let mut tell = |line| self.story.push((now, line));
        outcome.log.into_iter().chain(outcome.notices).for_each(&mut tell);

        let before = std::mem::take(&mut self.kept);
        for (pane, refusals) in outcome.advice.kept {
            let reasons = refusals.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
            if before.get(&pane) != Some(&reasons) {
                tell(format!("{pane} stays awake: {reasons}"));
            }
            self.kept.insert(pane, reasons);
        }
        for (pane, badge) in &outcome.advice.pane_badges {
            if self.badges.get(pane) != Some(badge) {
                tell(format!("{pane} has the badge: {badge}"));
            }
        }
        self.badges = outcome.advice.pane_badges;
        for intent in &outcome.intents {
            match intent {
                Intent::Stop { pane, reason, .. } => {
                    tell(format!("{pane} sleeps: {reason}"));
                    self.score.stops += 1;
                    self.world.set_state(pane, State::Asleep, now);
                }
                Intent::Start(pane) => {
                    tell(format!("{pane} wakes"));
                    self.world.set_state(pane, State::Awake, now);
                }
                Intent::StopWhenDone(_)
                | Intent::CancelStopWhenDone(_)
                | Intent::Pin { .. }
                | Intent::Refused(_)
                | Intent::OfferPark(_)
                | Intent::Park(_) => {}
            }
        }
        !outcome.intents.is_empty()
    }
}

pub fn list_rows(rows: &[MenuItem]) -> String {
    rows.iter().map(|row| format!("{} [{}]", row.title, row.id)).collect::<Vec<_>>().join(", ")
}

/// The id of the row that has this id or title.
pub fn find_row(rows: &[MenuItem], name: &str) -> anyhow::Result<String> {
    let row = rows.iter().find(|row| row.id == name || row.title == name);
    Ok(row
        .with_context(|| format!("there is no row {name:?} among: {}", list_rows(rows)))?
        .id
        .clone())
}

fn parse_clock(text: &str) -> anyhow::Result<Timestamp> {
    let local = || jiff::tz::TimeZone::system().to_timestamp(text.parse()?);
    let parsed = text.parse().or_else(|_| local()).ok();
    parsed.with_context(|| format!("{text:?} is not a time such as \"2026-01-05 09:00\""))
}

fn fixed_timer(panes_view: &PanesView, now: Moment, window: Duration) -> Outcome {
    let due = |pane: &Pane| {
        let since =
            pane.idle_since?.max(pane.quiet_since).max(pane.last_seen).max(pane.state_since);
        let free = pane.refusals.is_empty() && !pane.pinned && !panes_view.on_screen(pane);
        (free && pane.state == State::Awake).then_some(since + window)
    };
    let intent = |pane: &Pane| {
        if pane.state == State::Asleep && panes_view.on_screen(pane) {
            return Some(Intent::Start(pane.id.clone()));
        }
        let stop =
            || Intent::Stop { pane: pane.id.clone(), manual: false, reason: units::span(window) };
        (due(pane)? <= now).then(stop)
    };
    Outcome {
        intents: panes_view.panes.iter().filter_map(intent).collect(),
        call_at: panes_view.panes.iter().filter_map(due).min(),
        ..Outcome::default()
    }
}

/// The shortest fixed timer, in whole minutes up to a day, that saves no more than `saved`. The
/// rounding is thus in the timer's favour.
pub async fn matching_timer(
    timelines: &[Vec<Step>],
    saved: f64,
) -> anyhow::Result<(Duration, Score)> {
    let score = async |minutes: u64| {
        let window = Duration::from_secs(minutes * 60);
        let mut total = Score::default();
        for steps in timelines {
            total += Replay::run(Decider::Timer(window), steps).await?.score;
        }
        anyhow::Ok((window, total))
    };
    let mut shortest = 0;
    let mut longest = 24 * 60;
    while shortest < longest {
        let middle = u64::midpoint(shortest, longest);
        if score(middle).await?.1.gigabyte_hours_saved > saved + 1e-9 {
            shortest = middle + 1;
        } else {
            longest = middle;
        }
    }
    score(longest).await
}
