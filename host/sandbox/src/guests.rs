//! The policy and the rules together.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hibernate_protocol::control::MenuItem;
use hibernate_protocol::explanation::RuleVerdict;
use hibernate_protocol::panes_view::{Pane, PanesView, State};
use hibernate_protocol::{Moment, PaneId, Refusal, Target};

use crate::backoff::{Backoff, HeldBack};
use crate::bindings::Policy;
use crate::bundled::DEFAULT;
use crate::config::{Folders, GuestConfig, Setup, check_name};
use crate::guest::Guest;
use crate::host::{Cause, Rulings, Scene, WallClock};
use crate::linker::Linker;
use crate::outcome::WakeUp;
use crate::outcome::{Advice, Event, Intent, Outcome, earliest};
use crate::rate::{MINUTE, Rate};
use crate::rule::Rule;
use crate::rules::Rules;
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
    rules: Rules,
    files: Vec<(Source, Cell<Stamp>)>,
    wall: WallClock,
    rulings: Arc<Rulings>,
    /// The log, notices and intents not yet handed over, and the standing advice and timer.
    pending: Outcome,
    timers: Rate,
    backoff: Backoff,
    is_looking_quietly: bool,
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
        let mut files = Vec::new();
        let mut pending = Outcome::default();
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
        let mut rules = Rules::default();
        for (name, config) in &setup.rules {
            check_name(name)?;
            let source = find(config, name);
            let loaded = load_rule(linker, (name, &source, config), &scene, &mut pending.log);
            rules.guests.extend(loaded.await.with_context(|| format!("rule {name}"))?);
        }
        Ok(Self {
            policy,
            standby,
            rules,
            files,
            wall,
            pending,
            rulings: Arc::default(),
            timers: Rate::default(),
            backoff: Backoff::default(),
            is_looking_quietly: setup.is_looking_quietly,
        })
    }

    /// Writes the storage whose turn has not come yet, for the guests that follow these.
    pub fn save(&mut self, now: Moment) -> std::io::Result<()> {
        self.policy.save(now)?;
        self.rules.guests.iter_mut().try_for_each(|rule| rule.save(now))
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
        self.policy.reads_screens || self.rules.guests.iter().any(|rule| rule.reads_screens)
    }

    pub fn problems(&self) -> Vec<hibernate_protocol::status::Problem> {
        let rules = self.rules.guests.iter().filter_map(Guest::problem);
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
        match &event {
            Event::Chosen { item, target } if let Some(row) = item.split_once('/') => {
                self.rules.choose(&scene, row, target, &mut self.pending).await;
            }
            _ => self.tell_policy(&mut scene, &event).await,
        }
        self.screen_intents(&scene, &event);
        if !rules_first && self.pending.intents.iter().any(Intent::is_automatic_stop) {
            self.consult_rules(&mut scene).await;
            self.pending.intents.retain(|intent| {
                !matches!(intent, Intent::Stop { pane, .. } if scene.rulings.kept.contains_key(pane))
            });
        }
        if event == Event::Changed {
            self.wake_for_rules(&scene);
            self.stop_those_done(&scene.panes_view);
            let soonest = now + if hurried { SLOW_TIMER } else { FAST_TIMER };
            self.pending.call_at = self.pending.call_at.map(|due| due.max(soonest));
        }

        let advice = self.advice(&scene.panes_view);
        Outcome {
            intents: std::mem::take(&mut self.pending.intents),
            call_at: self.pending.call_at,
            advice,
            log: std::mem::take(&mut self.pending.log),
            notices: std::mem::take(&mut self.pending.notices),
        }
    }

    /// The policy's items for a target, and then the rules'. What they log comes out with the next
    /// dispatch.
    pub async fn menu(
        &mut self,
        panes_view: Arc<PanesView>,
        now: Moment,
        target: &Target,
    ) -> Vec<MenuItem> {
        let rulings = self.rulings.clone();
        let scene = Scene { panes_view, now, wall: self.wall, rulings, cause: Cause::Menu };
        let Some(policy) = self.acting_policy() else { return Vec::new() };
        let mut effects = policy.open_menu(&scene, target).await.effects;
        self.pending.absorb(effects.outcome);
        effects.menu.extend(self.rules.menu(&scene, target, &mut self.pending).await);
        effects.menu
    }

    pub async fn explain(
        &mut self,
        panes_view: Arc<PanesView>,
        now: Moment,
        pane: &PaneId,
    ) -> Vec<RuleVerdict> {
        let Some(index) = panes_view.panes.iter().position(|it| it.id == *pane) else {
            return Vec::new();
        };
        let scene = Scene { panes_view, now, wall: self.wall, ..Scene::default() };
        self.rules.explain(&scene, index, &mut self.pending).await
    }

    /// The policy's advice, with the rules' words in front of its badges, where none is cut off.
    fn advice(&self, panes_view: &PanesView) -> Advice {
        let mut advice = Advice { kept: self.rulings.kept.clone(), ..self.pending.advice.clone() };
        for pane in &panes_view.panes {
            let Some(words) = self.rulings.words.get(&pane.id) else { continue };
            let badge =
                advice.pane_badges.entry(pane.id.clone()).or_insert_with(|| pane.label().into());
            *badge = format!("[{}] {badge}", words.join(", "));
        }
        advice
    }

    /// Takes out the starts that must wait, and has the host ask before a park by another name.
    fn screen_intents(&mut self, scene: &Scene, event: &Event) {
        let is_park = matches!(event, Event::Chosen { item, .. } if item == MenuItem::PARK);
        for pane in scene.panes_view.panes.iter().filter(|pane| scene.panes_view.on_screen(pane)) {
            self.backoff.forgive(&pane.key);
        }
        for intent in std::mem::take(&mut self.pending.intents) {
            let intent = match intent {
                Intent::Park(tab) if !is_park => Intent::OfferPark(tab),
                Intent::Start(id) if !self.lets_policy_start(scene, &id) => continue,
                other => other,
            };
            self.pending.intents.push(intent);
        }
    }

    /// No policy can stop a pinned agent, so there is no loop in starting one.
    fn lets_policy_start(&mut self, scene: &Scene, id: &PaneId) -> bool {
        match scene.panes_view.pane(id) {
            Some(pane) if scene.is_chosen(pane) => true,
            Some(pane) if scene.panes_view.on_screen(pane) && !pane.pinned => {
                !self.is_looking_quietly
            }
            Some(pane) => {
                pane.pinned || self.admit_start(scene, pane, &self.policy.to_string(), "")
            }
            None => false,
        }
    }

    fn wake_for_rules(&mut self, scene: &Scene) {
        for WakeUp { pane, rule, reason } in &scene.rulings.wake_ups {
            let start = Intent::Start(pane.clone());
            if let Some(pane) = scene.panes_view.pane(pane)
                && !self.pending.intents.contains(&start)
                && self.admit_start(scene, pane, rule, &format!(" ({reason})"))
            {
                self.pending.intents.push(start);
            }
        }
    }

    /// Whether `guest` may start an agent that nobody is waiting for.
    fn admit_start(&mut self, scene: &Scene, pane: &Pane, guest: &str, reason: &str) -> bool {
        if scene.panes_view.is_paused {
            return false;
        }
        let who = format!("{} ({})", pane.label(), pane.id);
        let Err(HeldBack { until, is_news }) = self.backoff.admit(&pane.key, scene.now) else {
            self.pending.log.push(format!("{guest} wakes {who}{reason}"));
            return true;
        };
        self.pending.call_at = earliest(self.pending.call_at, Some(until));
        if is_news {
            let notice = format!("{guest} keeps waking {who}, so those wakes are now spaced out");
            self.pending.notices.push(notice);
        }
        false
    }

    fn acting_policy(&mut self) -> Option<&mut Guest<Policy>> {
        std::iter::once(&mut self.policy).chain(&mut self.standby).find(|policy| !policy.is_off())
    }

    async fn tell_policy(&mut self, scene: &mut Scene, event: &Event) {
        let was_off = self.policy.is_off();
        let mut faulted = false;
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

    async fn consult_rules(&mut self, scene: &mut Scene) {
        let broken = self.policy.is_off().then(|| self.policy.to_string());
        self.rulings = Arc::new(self.rules.consult(scene, broken, &mut self.pending).await);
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

/// One guest for a `.wasm`, and one for each line of a list.
async fn load_rule(
    linker: &mut Linker<'_>,
    (name, source, config): (&str, &Source, &GuestConfig),
    scene: &Scene,
    log: &mut Vec<String>,
) -> anyhow::Result<Vec<Guest<Rule>>> {
    if !source.is_list() {
        return Ok(vec![Guest::load(linker, name, source, config, scene, log).await?]);
    }
    ensure!(config.settings.is_empty(), "a file of one-line rules has no settings");
    let list = linker.read_list(source, config).await?;
    let mut guests = Vec::new();
    for (number, settings) in (1..).zip(list.rules) {
        let config = GuestConfig { settings, ..GuestConfig::default() };
        let loaded = Guest::load(linker, name, &source.program(), &config, scene, log).await;
        let mut guest = loaded.map_err(|error| match error.downcast::<SettingsError>() {
            Ok(mistake) => anyhow!("entry {number} of its [[rules]]: {}", mistake.message),
            Err(error) => error,
        })?;
        guest.is_ours = false;
        guests.push(guest);
    }
    Ok(guests)
}
