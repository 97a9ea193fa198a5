//! `policy try` and `rule try`.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use clap::Args;
use hibernate_protocol::client::Error;
use hibernate_protocol::control::{Reply, Request};
use hibernate_protocol::panes_view::{Pane, PanesView, State};
use hibernate_protocol::{Moment, Refusal, Target, text, units};
use hibernate_sandbox::{DEFAULT, Event, Guests, Intent, Outcome, Role, Setup, WallClock};
use jiff::Timestamp;
use serde::Deserialize;

use super::candidate::Candidate;
use super::{Context, Options};
use crate::History;
use crate::replay::{Decider, Replay, Score, find_row, list_rows, matching_timer, synthetic};
use crate::timeline::Step;

const SCENARIO_SIZE: u64 = 4 << 20;
const MOST_DAYS: u64 = 10_000;

#[derive(Debug, Args)]
pub struct Trial {
    /// A name, a path or an address [default: the policy and rules in force]
    #[arg(value_name = "SOURCE")]
    guest: Option<String>,
    #[command(flatten)]
    options: Options,
    /// Replay a scenario file, instead of looking at the running herdr
    #[arg(long, value_name = "FILE", group = "replay")]
    scenario: Option<PathBuf>,
    /// Replay your own recorded use
    #[arg(long, group = "replay")]
    history: bool,
    /// Replay made-up working days, one for each seed, such as 0..20
    #[arg(long, value_name = "SEEDS", group = "replay", value_parser = seeds)]
    synthetic: Option<Range<u64>>,
    /// Choose this menu row, by its id or title, for the first agent's tab
    #[arg(long, value_name = "ROW", conflicts_with = "replay")]
    choose: Option<String>,
    /// List each decision of a replay, as is always done for a scenario
    #[arg(long, requires = "replay")]
    explain: bool,
    /// Print a replay's figures as JSON
    #[arg(long, requires = "replay", conflicts_with = "explain")]
    json: bool,
}

fn seeds(text: &str) -> anyhow::Result<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((first, end)) => first.parse()?..end.parse()?,
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1))?,
    };
    let days = seeds.end.saturating_sub(seeds.start);
    ensure!((1..=MOST_DAYS).contains(&days), "give 1 to {MOST_DAYS} seeds, such as 0..20");
    Ok(seeds)
}

impl Trial {
    pub async fn run(&self, context: &Context) -> anyhow::Result<()> {
        let guest = Candidate::find(self.guest.as_deref(), context).await?;
        let (setup, rule) = self.setup(&guest, context);
        let (label, timelines) = if let Some(file) = &self.scenario {
            let steps = scenario(file).with_context(|| format!("scenario {}", file.display()))?;
            ("the scenario".to_owned(), vec![steps])
        } else if let Some(seeds) = &self.synthetic {
            let label = format!("synthetic days (seeds {seeds:?})");
            (label, seeds.clone().map(synthetic::day).collect())
        } else if self.history {
            let steps = History::read(&context.folders.session)?;
            ensure!(
                !steps.is_empty(),
                "there is no history yet; the daemon records it as you work"
            );
            ("your history".to_owned(), vec![steps])
        } else {
            return live(&setup, rule.as_deref(), self.choose.as_deref(), context).await;
        };
        self.replay(&label, &timelines, &setup, rule.as_deref(), context).await
    }

    /// The configured guests, with the named one in its place among them, and its name if it is a rule.
    fn setup(&self, guest: &Candidate, context: &Context) -> (Setup, Option<String>) {
        let mut setup = context.setup.clone();
        if guest.abilities.role == Role::Policy {
            let is_active = setup.policy.find(DEFAULT, &context.folders) == guest.source;
            setup.policy = guest.config(is_active.then_some(&setup.policy), &self.options, context);
            return (setup, None);
        }
        let named = self.guest.as_ref().filter(|name| setup.rules.contains_key(*name));
        let name = named.cloned().unwrap_or_else(|| guest.source.name());
        let rule = guest.config(setup.rules.get(&name), &self.options, context);
        setup.rules.insert(name.clone(), rule);
        (setup, Some(name))
    }

    async fn replay(
        &self,
        label: &str,
        timelines: &[Vec<Step>],
        setup: &Setup,
        rule: Option<&str>,
        context: &Context,
    ) -> anyhow::Result<()> {
        let explain = !self.json && (self.explain || self.scenario.is_some());
        if timelines.iter().map(Vec::len).sum::<usize>() > 5000 {
            warn!("Replaying {label}…");
        }
        let mut score = Score::default();
        let mut problems = Vec::new();
        let mut baseline = rule.map(|rule| (without(setup, rule), Score::default()));
        for steps in timelines {
            let clock = WallClock::Virtual(Timestamp::now());
            let mut guests = Guests::trial(setup, &context.folders, clock).await?;
            let replay = Replay::run(Decider::Guests(&mut guests), steps).await?;
            score += replay.score;
            for (at, line) in replay.story.iter().filter(|_| explain) {
                say!("{:>7}  {}", units::span(at.since(Moment(0))), text::plain(line));
            }
            problems = problems.max(guests.problems().into_iter().map(|it| it.message).collect());
            if let Some((setup, score)) = &mut baseline {
                let mut guests = Guests::trial(setup, &context.folders, clock).await?;
                *score += Replay::run(Decider::Guests(&mut guests), steps).await?.score;
            }
        }
        let baseline = baseline.map(|(_, score)| score);
        let (window, timer) = matching_timer(timelines, score.gigabyte_hours_saved).await?;
        if self.json {
            let minutes = window.as_secs() / 60;
            say!(
                "{}",
                serde_json::json!({ "guests": score, "without_rule": baseline, "timer": timer, "timer_minutes": minutes })
            );
        } else {
            let Score { hours, gigabyte_hours: all, .. } = score;
            say!(
                "Replayed {hours:.1} hours of {label}. Awake throughout, agents use {all:.1} GB-hours.\n"
            );
            say!("{:22}{:>16}{:>8}{:>14}", "", "GB-hours saved", "stops", "cold returns");
            let yardstick = format!("fixed timer of {}", units::span(window));
            let rows = [
                ("policy and rules", Some(score)),
                ("without this rule", baseline),
                (&yardstick, Some(timer)),
            ];
            for (who, score) in rows.into_iter().filter_map(|(who, score)| Some((who, score?))) {
                let Score { gigabyte_hours_saved: saved, stops, cold_returns, .. } = score;
                say!("{who:22}{saved:>16.1}{stops:>8}{cold_returns:>14}");
            }
        }
        ensure!(problems.is_empty(), problems.join("\n"));
        Ok(())
    }
}

fn scenario(file: &Path) -> anyhow::Result<Vec<Step>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Scenario {
        step: Vec<Step>,
    }
    let mut text = String::new();
    std::fs::File::open(file)?.take(SCENARIO_SIZE + 1).read_to_string(&mut text)?;
    ensure!(
        text.len() as u64 <= SCENARIO_SIZE,
        "it is over the limit of {} MiB",
        SCENARIO_SIZE >> 20
    );
    hibernate_process::file::check_nesting(&text)?;
    let mut steps = toml::from_str::<Scenario>(&text)?.step;
    let panes = steps.iter_mut().flat_map(|step| &mut step.panes);
    for directory in panes.filter_map(|pane| pane.directory.as_mut()) {
        if let (Some(rest), Some(home)) = (directory.strip_prefix("~/"), std::env::home_dir()) {
            *directory = home.join(rest).to_string_lossy().into_owned();
        }
    }
    if let Some(index) = steps.windows(2).position(|pair| pair[1].at.0 < pair[0].at.0) {
        bail!("step {} is earlier than the one before it; `at` counts from the start", index + 2);
    }
    Ok(steps)
}

fn without(setup: &Setup, rule: &str) -> Setup {
    let mut setup = setup.clone();
    setup.rules.remove(rule);
    setup
}

/// Shows what `setup` would do now, once `row` is chosen, and where `rule` makes a difference.
pub async fn live(
    setup: &Setup,
    rule: Option<&str>,
    row: Option<&str>,
    context: &Context,
) -> anyhow::Result<()> {
    let daemon = context.daemon.as_ref().context(
        "herdr is not running; start it, or replay with `--history`, `--scenario` or `--synthetic`",
    )?;
    let mut guests = Guests::trial(setup, &context.folders, WallClock::Real).await?;
    let Reply::PanesView { panes_view, now } = daemon.ask(&Request::PanesView)? else {
        bail!(Error::Unexpected)
    };
    let panes_view = Arc::new(panes_view);
    let mut menu = None;
    if let Some(pane) = panes_view.panes.first() {
        let target = Target::Tab(pane.tab.clone());
        let rows = guests.menu(panes_view.clone(), now, &target).await;
        menu = Some(format!("The menu of tab {} would add: {}", pane.tab, list_rows(&rows)));
        if let Some(row) = row {
            let event = Event::Chosen { item: find_row(&rows, row)?, target };
            let chosen = guests.dispatch(panes_view.clone(), now, event).await;
            say!("Chosen for tab {}: {}", pane.tab, text::plain(row));
            chosen.log.iter().chain(&chosen.notices).for_each(|line| say!("{line}"));
        }
    }
    let outcome = guests.dispatch(panes_view.clone(), now, Event::Changed).await;
    let mut baseline = None;
    if let Some(rule) = rule {
        let mut others =
            Guests::trial(&without(setup, rule), &context.folders, WallClock::Real).await?;
        baseline = Some(others.dispatch(panes_view.clone(), now, Event::Changed).await);
    }
    for pane in &panes_view.panes {
        let fate = |outcome| fate(pane, &panes_view, outcome, now);
        say!("{}", text::plain(&format!("{} {}: {}", pane.id, pane.label(), fate(&outcome))));
        if let Some(otherwise) = baseline.as_ref().map(fate).filter(|it| *it != fate(&outcome)) {
            say!("  without this rule it {}", text::plain(&otherwise));
        }
        if let Some(badge) = outcome.advice.pane_badges.get(&pane.id) {
            say!("  its badge would be: {}", text::plain(badge));
        }
    }
    say!("{}", menu.as_deref().unwrap_or("No pane holds an agent."));
    for line in outcome.log.iter().chain(&outcome.notices) {
        say!("{line}");
    }
    for problem in guests.problems() {
        say!("! {}", problem.message);
    }
    let is_broken = |refusal| matches!(refusal, &Refusal::BrokenGuest(_));
    ensure!(!outcome.advice.kept.values().flatten().any(is_broken), "the policy or a rule faulted");
    say!("Nothing was changed.");
    Ok(())
}

fn fate(pane: &Pane, panes_view: &PanesView, outcome: &Outcome, now: Moment) -> String {
    for intent in &outcome.intents {
        match intent {
            Intent::Stop { pane: id, reason, .. } if *id == pane.id => {
                return format!("would sleep now: {reason}");
            }
            Intent::Start(id) if *id == pane.id => return "would wake now".to_owned(),
            _ => {}
        }
    }
    if pane.state != State::Awake {
        return format!("is {}", pane.state.as_str());
    }
    let on_screen = panes_view.on_screen(pane).then_some(&Refusal::OnScreen);
    let kept = outcome.advice.kept.get(&pane.id).into_iter().flatten();
    let refusals = pane.refusals.iter().chain(on_screen).chain(kept);
    let reasons: Vec<_> = refusals.map(ToString::to_string).collect();
    match outcome.advice.plans.get(&pane.id).map(|plan| (plan.sleeps_at, &plan.reason)) {
        _ if !reasons.is_empty() => format!("would stay awake: {}", reasons.join("; ")),
        Some((Some(at), why)) => format!("would sleep in {}: {why}", units::span(at.since(now))),
        Some((None, why)) => format!("would stay awake: {why}"),
        None => "would stay awake: the policy has no plan for it".to_owned(),
    }
}
