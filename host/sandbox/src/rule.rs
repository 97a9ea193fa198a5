//! The calls on one rule, which may leave out every export but `advice`.

use hibernate_protocol::panes_view::State;
use hibernate_protocol::{PaneId, Target, text};
use wasmtime::component::{Instance, Resource};
use wasmtime::{Result, Store};

use crate::bindings::{self, Verdict, WithBadgeWord, WithFacts, WithRows, WithWakeUp, menu, types};
use crate::capability::Extra;
use crate::guest::{Called, Guest, World};
use crate::host::{Host, Scene};
use crate::role::Role;

/// The width of a word in a badge, in cells, and the most facts about one pane.
const WORD: usize = 12;
const MOST_FACTS: usize = 32;

pub struct Rule {
    advice: bindings::Rule,
    rows: Option<WithRows>,
    badge_word: Option<WithBadgeWord>,
    wake_up: Option<WithWakeUp>,
    facts: Option<WithFacts>,
}

/// A rule's whole opinion of one pane.
pub struct Opinion {
    pub pane: PaneId,
    pub verdict: Verdict,
    pub word: Option<String>,
    /// Why it should be woken.
    pub wake_up: Option<String>,
}

impl World for Rule {
    const ROLE: Role = Role::Rule;

    fn bind(store: &mut Store<Host>, instance: &Instance) -> Result<Self> {
        let extras = store.data().ledger.extras.clone();
        macro_rules! optional {
            ($extra:ident, $world:ident) => {
                extras
                    .contains(&Extra::$extra)
                    .then(|| $world::new(&mut *store, instance))
                    .transpose()?
            };
        }
        Ok(Self {
            rows: optional!(Rows, WithRows),
            badge_word: optional!(BadgeWord, WithBadgeWord),
            wake_up: optional!(WakeUp, WithWakeUp),
            facts: optional!(Facts, WithFacts),
            advice: bindings::Rule::new(store, instance)?,
        })
    }

    async fn configure(
        &self,
        store: &mut Store<Host>,
        settings: &str,
    ) -> Result<Result<(), types::SettingsError>> {
        self.advice.hibernate_policy_advice().call_configure(store, settings).await
    }
}

impl Rule {
    async fn opinion(
        &self,
        store: &mut Store<Host>,
        scene: &Scene,
        index: usize,
    ) -> Result<Opinion> {
        let pane = &scene.panes_view.panes[index];
        let handle = store.data().handle(index);
        let handle = || Resource::new_own(handle);
        let mut verdict = Verdict::NoOpinion;
        let mut word = None;
        let mut wake_up = None;
        if pane.state == State::Awake {
            verdict =
                self.advice.hibernate_policy_advice().call_judge(&mut *store, handle()).await?;
        }
        if let Some(export) = &self.badge_word {
            word = export.hibernate_policy_badge_word().call_word(&mut *store, handle()).await?;
        }
        if let Some(export) = &self.wake_up {
            wake_up = export.hibernate_policy_wake_up().call_wanted(&mut *store, handle()).await?;
        }
        let host = store.data();
        if let Verdict::KeepAwake(why) = &mut verdict {
            *why = host.clean(why);
        }
        Ok(Opinion {
            pane: pane.id.clone(),
            verdict,
            word: word.map(|word| text::fit(&host.clean(&word), WORD)),
            wake_up: wake_up.map(|why| host.clean(&why)),
        })
    }
}

impl Guest<Rule> {
    /// One round of all panes.
    pub async fn judge(&mut self, scene: &Scene) -> Called<Vec<Opinion>> {
        self.call(scene, async |rule, store| {
            let mut opinions = Vec::new();
            for index in 0..scene.panes_view.panes.len() {
                opinions.push(rule.opinion(store, scene, index).await?);
            }
            Ok(opinions)
        })
        .await
    }

    /// The rule's opinion of one pane, and the facts that it rests on.
    pub async fn explain(
        &mut self,
        scene: &Scene,
        index: usize,
    ) -> Called<(Opinion, Vec<(String, String)>)> {
        self.call(scene, async |rule, store| {
            let mut facts = Vec::new();
            if let Some(export) = &rule.facts {
                let handle = Resource::new_own(store.data().handle(index));
                facts = export.hibernate_policy_facts().call_about(&mut *store, handle).await?;
            }
            let clean = |(name, value): &(String, String)| {
                (store.data().clean(name), store.data().clean(value))
            };
            let facts = facts.iter().take(MOST_FACTS).map(clean).collect();
            Ok((rule.opinion(store, scene, index).await?, facts))
        })
        .await
    }

    /// The rule's rows come back as the call's menu.
    pub async fn open_menu(&mut self, scene: &Scene, target: &Target) -> Called<()> {
        self.call(scene, async |rule, store| {
            let Some(export) = &rule.rows else { return Ok(()) };
            for row in
                export.hibernate_policy_rows().call_offer(&mut *store, &target.into()).await?
            {
                let host = store.data_mut();
                if let Err(error) = menu::Host::add(host, row.id, row.title, row.enabled)? {
                    host.write_log(&format!("a row was left out: {error}"));
                }
            }
            Ok(())
        })
        .await
    }

    /// The rule's answer comes back as a notice.
    pub async fn choose(&mut self, scene: &Scene, id: &str, target: &Target) -> Called<()> {
        self.call(scene, async |rule, store| {
            let Some(export) = &rule.rows else { return Ok(()) };
            let rows = export.hibernate_policy_rows();
            if let Some(answer) = rows.call_chosen(&mut *store, id, &target.into()).await? {
                bindings::badges::Host::notify(store.data_mut(), answer)?;
            }
            Ok(())
        })
        .await
    }
}
