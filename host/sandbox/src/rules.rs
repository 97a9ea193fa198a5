//! The rules side by side: how their verdicts, rows, words and wakes add up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use hibernate_protocol::control::MenuItem;
use hibernate_protocol::explanation::RuleVerdict;
use hibernate_protocol::panes_view::State;
use hibernate_protocol::{Refusal, Target, units};

use crate::bindings::Verdict;
use crate::guest::Guest;
use crate::host::{Cause, Rulings, Scene};
use crate::outcome::Outcome;
use crate::outcome::WakeUp;
use crate::rule::{Opinion, Rule};

#[derive(Default)]
pub struct Rules {
    pub guests: Vec<Guest<Rule>>,
    /// Each wish for a wake that has been met and still stands, by the rule's index and agent's key.
    met: BTreeSet<(usize, String)>,
}

impl Rules {
    /// A guest that gives no answer may have been protecting any pane, so it keeps them all.
    pub async fn consult(
        &mut self,
        scene: &Scene,
        mut broken: Option<String>,
        pending: &mut Outcome,
    ) -> Rulings {
        let scene = &asked(scene);
        let mut rulings = Rulings::default();
        let mut met = BTreeSet::new();
        for (index, rule) in self.guests.iter_mut().enumerate() {
            let Some(opinions) = rule.judge(scene).await.into_answer(pending) else {
                broken.get_or_insert_with(|| rule.to_string());
                continue;
            };
            for (opinion, pane) in opinions.into_iter().zip(&scene.panes_view.panes) {
                let wish = (index, pane.key.clone());
                let is_running = matches!(pane.state, State::Awake | State::Waking);
                match &opinion.wake_up {
                    Some(_) if is_running || self.met.contains(&wish) => _ = met.insert(wish),
                    Some(reason) if pane.state == State::Asleep => rulings.wake_ups.push(WakeUp {
                        pane: pane.id.clone(),
                        rule: rule.to_string(),
                        reason: reason.clone(),
                    }),
                    _ => {}
                }
                add(&mut rulings, rule, opinion);
            }
        }
        self.met = met;
        if let Some(guest) = broken {
            for pane in scene.panes_view.panes.iter().filter(|pane| pane.state == State::Awake) {
                let refusal = Refusal::BrokenGuest(guest.clone());
                rulings.kept.entry(pane.id.clone()).or_default().push(refusal);
            }
        }
        rulings
    }

    /// Each row's id is `RULE/ID`.
    pub async fn menu(
        &mut self,
        scene: &Scene,
        target: &Target,
        pending: &mut Outcome,
    ) -> Vec<MenuItem> {
        let mut items = Vec::new();
        for rule in self.guests.iter_mut().filter(|rule| rule.has_rows()) {
            let effects = rule.open_menu(scene, target).await.effects;
            pending.absorb(effects.outcome);
            let own =
                |item: MenuItem| MenuItem { id: format!("{}/{}", rule.name, item.id), ..item };
            items.extend(effects.menu.into_iter().map(own));
        }
        items
    }

    pub async fn choose(
        &mut self,
        scene: &Scene,
        (name, id): (&str, &str),
        target: &Target,
        pending: &mut Outcome,
    ) {
        match self.guests.iter_mut().find(|rule| rule.name == name && rule.has_rows()) {
            Some(rule) => {
                if rule.choose(scene, id, target).await.into_answer(pending).is_none() {
                    pending.notices.push(format!("{rule} failed; `herdr-hibernate log` says how"));
                }
            }
            None => pending.notices.push(format!("There is no rule {name:?} with rows")),
        }
    }

    /// Each rule's verdict on the pane at `index`. A keep outranks any window, and the longest
    /// wins.
    pub async fn explain(
        &mut self,
        scene: &Scene,
        index: usize,
        pending: &mut Outcome,
    ) -> Vec<RuleVerdict> {
        let scene = &asked(scene);
        let mut verdicts = Vec::new();
        for rule in &mut self.guests {
            let (rank, verdict, facts) = match rule.explain(scene, index).await.into_answer(pending)
            {
                Some((opinion, facts)) => (rank(&opinion.verdict), describe(opinion), facts),
                None => {
                    (Some(u64::MAX), "has failed, which keeps every agent awake".into(), Vec::new())
                }
            };
            let rule = rule.name.clone();
            let facts = facts.into_iter().collect();
            verdicts.push((rank, RuleVerdict { rule, verdict, wins: false, facts }));
        }
        let best = verdicts.iter().filter_map(|(rank, _)| *rank).max();
        let judged =
            |(rank, verdict)| RuleVerdict { wins: best.is_some() && rank == best, ..verdict };
        verdicts.into_iter().map(judged).collect()
    }
}

/// No rule sees what another said.
fn asked(scene: &Scene) -> Scene {
    Scene { rulings: Arc::default(), cause: Cause::Asked, ..scene.clone() }
}

fn add(rulings: &mut Rulings, rule: &Guest<Rule>, Opinion { pane, verdict, word, .. }: Opinion) {
    if let Some(word) = word.filter(|word| !word.trim().is_empty()) {
        rulings.words.entry(pane.clone()).or_default().push(rule.signed_label(&word));
    }
    match verdict {
        Verdict::NoOpinion => {}
        Verdict::KeepAwake(reason) => {
            let refusal = Refusal::KeptByRule { rule: rule.name.clone(), reason };
            rulings.kept.entry(pane).or_default().push(refusal);
        }
        Verdict::IdleWindow(window) => {
            if rulings.windows.get(&pane).is_none_or(|(longest, _)| window > *longest) {
                rulings.windows.insert(pane, (window, rule.name.clone()));
            }
        }
    }
}

fn rank(verdict: &Verdict) -> Option<u64> {
    match verdict {
        Verdict::NoOpinion => None,
        Verdict::KeepAwake(_) => Some(u64::MAX),
        Verdict::IdleWindow(window) => Some((*window).min(u64::MAX - 1)),
    }
}

fn describe(Opinion { verdict, word, wake_up, .. }: Opinion) -> String {
    let verdict = match verdict {
        Verdict::NoOpinion => None,
        Verdict::KeepAwake(why) => Some(format!("keeps it awake ({why})")),
        Verdict::IdleWindow(ms) => {
            Some(format!("sets its window to {}", units::span(Duration::from_millis(ms))))
        }
    };
    let word = word.map(|word| format!("adds {word:?} to its badge"));
    let parts = [verdict, word, wake_up.map(|_| "wants it woken".to_owned())].into_iter().flatten();
    parts.reduce(|all, part| format!("{all}, and {part}")).unwrap_or("has no opinion".into())
}
