//! The policy and the rules together.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hibernate_protocol::control::MenuItem;
use hibernate_protocol::panes_view::{Pane, PanesView, State};
use hibernate_protocol::{Moment, Refusal, Target};

use crate::bindings::{Policy, Rule, Verdict};
use crate::bundled::DEFAULT;
use crate::config::{Folders, GuestConfig, Setup, check_name};
use crate::guest::Guest;
use crate::host::{Cause, Rulings, Scene, WallClock};
use crate::linker::Linker;
use crate::outcome::{Advice, Event, Intent, Outcome, earliest};
use crate::rate::{MINUTE, Rate};
use crate::settings::SettingsError;
use crate::source::{Source, Stamp};

/// The shortest timer. Past `TIMERS_PER_MINUTE`, it is `SLOW_TIMER`.
const FAST_TIMER: Duration = Duration::from_millis(20);
const SLOW_TIMER: Duration = Duration::from_secs(2);
const TIMERS_PER_MINUTE: usize = 60;

pub struct Guests {
    policy: Guest<Policy>,
    /// The bundled policy, for menus, badges and waking if another one fails.
    standby: Option<Guest<Policy>>,
    rules: Vec<Guest<Rule>>,
    files: Vec<(Source, Cell<Stamp>)>,
    wall: WallClock,
    rulings: Arc<Rulings>,
    /// The log, notices and intents not yet handed over, and the standing advice and timer.
    pending: Outcome,
    timers: Rate,
}

impl Guests {
    /// Compiles, links and configures every guest. The error may hold a [`SettingsError`].
    pub async fn load(setup: Setup, folders: Folders) -> anyhow::Result<Self> {
        Self::assemble(&setup, &folders, true, WallClock::Real).await.map_err(|mut error| {
            if let Some(settings) = error.downcast_mut::<SettingsError>() {
                settings.locate(&folders.config.join("config.toml"));
            }
            error
        })
    }

    /// Guests that neither read nor write their storage on disk.
    pub async fn trial(setup: &Setup, folders: &Folders, wall: WallClock) -> anyhow::Result<Self> {
        Self::assemble(setup, folders, false, wall).await
    }

    async fn assemble(
        setup: &Setup,
        folders: &Folders,
        persistent: bool,
        wall: WallClock,
    ) -> anyhow::Result<Self> {
        let linker = &mut Linker::new(setup, folders, persistent)?;
        let now = if let WallClock::Real = wall { Moment::now() } else { Moment(0) };
        let scene = Scene { now, wall, ..Scene::default() };
        let (mut files, mut pending) = (Vec::new(), Outcome::default());
        let mut find = |config: &GuestConfig, name: &str| {
            let source = config.find(name, folders);
            files.push((source.clone(), Cell::new(source.stamp())));
            source
        };

        let source = find(&setup.policy, DEFAULT);
        let name = source.name();
        let policy = Guest::load(linker, &name, &source, &setup.policy, &scene, &mut pending.log)
            .await
            .with_context(|| format!("policy {name}"))?;
        let mut standby = None;
        if source != Source::default_policy() && persistent {
            let config = GuestConfig::default();
            standby = Some(Guest::link(linker, DEFAULT, &Source::default_policy(), &config).await?);
        }
        let mut rules = Vec::new();
        for (name, config) in &setup.rules {
            check_name(name)?;
            let source = find(config, name);
            let rule = Guest::load(linker, name, &source, config, &scene, &mut pending.log);
            rules.push(rule.await.with_context(|| format!("rule {name}"))?);
        }
        let (rulings, timers) = Default::default();
        Ok(Self { policy, standby, rules, files, wall, rulings, pending, timers })
    }

    pub fn set_clock(&mut self, wall: WallClock) {
        self.wall = wall;
    }

    /// Whether a guest's file has changed since this was last asked.
    pub fn is_stale(&self) -> bool {
        self.files.iter().fold(false, |stale, (source, seen)| {
            let stamp = source.stamp();
            stale | (seen.replace(stamp) != stamp)
        })
    }

    /// Whether the panes view should carry the panes' screens.
    pub fn reads_screens(&self) -> bool {
        self.policy.reads_screens || self.rules.iter().any(|rule| rule.reads_screens)
    }

    pub fn problems(&self) -> Vec<String> {
        let rules = self.rules.iter().filter_map(Guest::problem);
        self.policy.problem().into_iter().chain(rules).collect()
    }

    pub async fn dispatch(
        &mut self,
        panes_view: Arc<PanesView>,
        now: Moment,
        event: Event,
    ) -> Outcome {
        let cause = match &event {
            Event::Chosen { target, .. } => Cause::Choice(target.clone()),
            _ => Cause::Event,
        };
        let mut scene =
            Scene { panes_view, now, wall: self.wall, rulings: self.rulings.clone(), cause };
        let mut hurried = false;
        if event == Event::Changed {
            let was_due = self.pending.call_at.take().is_some_and(|due| due <= now);
            hurried = was_due && self.timers.admit(now, TIMERS_PER_MINUTE, MINUTE).is_err();
        }

        // The rules are kept off the wake path, unless the policy stops something there.
        let rules_first = matches!(event, Event::Changed | Event::Chosen { .. });
        if rules_first {
            self.consult_rules(&mut scene).await;
        }
        self.tell_policy(&mut scene, &event).await;
        if !rules_first && self.pending.intents.iter().any(Intent::is_automatic_stop) {
            self.consult_rules(&mut scene).await;
            self.pending.intents.retain(|intent| {
                !matches!(intent, Intent::Stop { pane, .. } if scene.rulings.kept.contains_key(pane))
            });
        }
        if event == Event::Changed {
            self.stop_those_done(&scene.panes_view);
            let soonest = now + if hurried { SLOW_TIMER } else { FAST_TIMER };
            self.pending.call_at = self.pending.call_at.map(|due| due.max(soonest));
        }

        let advice = Advice { kept: self.rulings.kept.clone(), ..self.pending.advice.clone() };
        Outcome {
            intents: std::mem::take(&mut self.pending.intents),
            call_at: self.pending.call_at,
            advice,
            log: std::mem::take(&mut self.pending.log),
            notices: std::mem::take(&mut self.pending.notices),
        }
    }

    /// The policy's items for a target. What it logs comes out with the next dispatch.
    pub async fn menu(
        &mut self,
        panes_view: Arc<PanesView>,
        now: Moment,
        target: &Target,
    ) -> Vec<MenuItem> {
        let rulings = self.rulings.clone();
        let scene = Scene { panes_view, now, wall: self.wall, rulings, cause: Cause::Menu };
        let Some(policy) = self.acting_policy() else { return Vec::new() };
        let effects = policy.open_menu(&scene, target).await.effects;
        self.pending.absorb(effects.outcome);
        effects.menu
    }

    fn acting_policy(&mut self) -> Option<&mut Guest<Policy>> {
        std::iter::once(&mut self.policy).chain(&mut self.standby).find(|policy| !policy.is_off())
    }

    async fn tell_policy(&mut self, scene: &mut Scene, event: &Event) {
        let (was_off, mut faulted) = (self.policy.is_off(), false);
        if let Some(policy) = self.acting_policy() {
            let called = policy.tell(scene, event).await;
            faulted = called.answer.is_none();
            if *event == Event::Changed && !faulted {
                self.pending.advice = Advice::default();
            }
            self.pending.absorb(called.effects.outcome);
        }
        if self.policy.is_off() && !was_off {
            // From here on every pane is kept, so the standby can stop none by itself.
            self.consult_rules(scene).await;
            Box::pin(self.tell_policy(scene, event)).await;
        } else if let (true, Event::Focused, Some(standby)) = (faulted, event, &mut self.standby)
            && !was_off
        {
            // The person is waiting, and this event will not come again.
            self.pending.absorb(standby.tell(scene, event).await.effects.outcome);
        }
    }

    /// A guest that gives no answer may have been protecting any pane, so it keeps them all.
    async fn consult_rules(&mut self, scene: &mut Scene) {
        let mut rulings = Rulings::default();
        let mut broken = self.policy.is_off().then(|| self.policy.to_string());
        let asked = Scene { rulings: Arc::default(), cause: Cause::Asked, ..scene.clone() };
        for rule in &mut self.rules {
            let mut verdicts = None;
            if !rule.is_off() {
                let called = rule.judge(&asked).await;
                self.pending.absorb(called.effects.outcome);
                verdicts = called.answer;
            }
            if verdicts.is_none() {
                broken.get_or_insert_with(|| rule.to_string());
            }
            for (pane, verdict) in verdicts.into_iter().flatten() {
                match verdict {
                    Verdict::NoOpinion => {}
                    Verdict::KeepAwake(reason) => {
                        let refusal = Refusal::KeptByRule { rule: rule.name.clone(), reason };
                        rulings.kept.entry(pane).or_default().push(refusal);
                    }
                    Verdict::IdleWindow(window) => {
                        let longest = rulings.windows.entry(pane).or_default();
                        *longest = window.max(*longest);
                    }
                }
            }
        }
        if let Some(guest) = broken {
            for pane in scene.panes_view.panes.iter().filter(|pane| pane.state == State::Awake) {
                let refusal = Refusal::BrokenGuest(guest.clone());
                rulings.kept.entry(pane.id.clone()).or_default().push(refusal);
            }
        }
        self.rulings = Arc::new(rulings);
        scene.rulings = self.rulings.clone();
    }

    /// Carries out "hibernate when done". It is the person's decision, so it needs no guest.
    fn stop_those_done(&mut self, panes_view: &PanesView) {
        let is_done = |pane: &&Pane| {
            pane.sleeps_when_done
                && pane.state == State::Awake
                && pane.refusals.iter().all(Refusal::yields_to_the_person)
        };
        for pane in panes_view.panes.iter().filter(is_done).map(|pane| pane.id.clone()) {
            let intents = &mut self.pending.intents;
            intents.retain(|i| !matches!(i, Intent::Stop { pane: other, .. } if *other == pane));
            intents.push(Intent::Stop { pane, manual: true, reason: "it is done".to_owned() });
        }
    }
}

impl Outcome {
    fn absorb(&mut self, mut other: Self) {
        self.intents.append(&mut other.intents);
        self.log.append(&mut other.log);
        self.notices.append(&mut other.notices);
        self.call_at = earliest(self.call_at, other.call_at);
        self.advice.pane_badges.append(&mut other.advice.pane_badges);
        self.advice.workspace_badges.append(&mut other.advice.workspace_badges);
        self.advice.plans.append(&mut other.advice.plans);
        self.advice.summary = other.advice.summary.or(self.advice.summary.take());
    }
}
