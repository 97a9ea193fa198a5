//! Leads the WIT's exports to the traits. Only `export!` uses this.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::bindings::badge_word::exports::hibernate::policy::badge_word;
use crate::bindings::exports::hibernate::policy::events;
use crate::bindings::facts::exports::hibernate::policy::facts;
use crate::bindings::rows::exports::hibernate::policy::rows;
use crate::bindings::rule::exports::hibernate::policy::advice;
use crate::bindings::wake_up::exports::hibernate::policy::wake_up;
use crate::extras::{BadgeWord, Facts, Rows, WakeUp};
use crate::policy::Running;
use crate::{Item, Pane, Policy, Rule, SettingsError, Span, Target, Verdict, host, settings};

thread_local! {
    static POLICY: RefCell<Option<Running>> = const { RefCell::new(None) };
    static RULE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

const CONFIGURED: &str = "the host calls `configure` first";

fn start<T: DeserializeOwned>(json: &str) -> Result<T, SettingsError> {
    std::panic::set_hook(Box::new(|panic| host::log(panic)));
    settings::read(serde_json::from_str(json).expect("the host sends JSON"))
}

fn running(call: impl FnOnce(&mut Running)) {
    POLICY.with_borrow_mut(|policy| call(policy.as_mut().expect(CONFIGURED)));
}

pub struct AsPolicy<P>(PhantomData<P>);

impl<P: Policy + DeserializeOwned> events::Guest for AsPolicy<P> {
    fn configure(settings: String) -> Result<(), SettingsError> {
        POLICY.set(Some(Running::new(start::<P>(&settings)?)?));
        Ok(())
    }

    fn changed() {
        running(Running::changed);
    }

    fn restored(panes: Vec<events::Pane>) {
        running(|policy| policy.restored(&Pane::list(panes)));
    }

    fn focused() {
        running(Running::focused);
    }

    fn hovered(target: Option<Target>) {
        running(|policy| policy.hovered(target.as_ref()));
    }

    fn menu_opened(target: Target) {
        running(|policy| policy.menu_opened(&target));
    }

    fn chosen(item: String, target: Target) {
        running(|policy| policy.chosen(&item, &target));
    }
}

fn with_rule<R: Rule, T>(call: impl FnOnce(&mut R) -> T) -> T {
    RULE.with_borrow_mut(|rule| {
        call(rule.as_mut().and_then(|it| it.downcast_mut()).expect(CONFIGURED))
    })
}

pub struct AsRule<R>(PhantomData<R>);

impl<R: Rows> rows::Guest for AsRule<R> {
    fn offer(target: Target) -> Vec<rows::Row> {
        let items = with_rule(|rule: &mut R| rule.offer(&target)).into_iter();
        items.map(|Item { id, title, enabled }| rows::Row { id, title, enabled }).collect()
    }

    fn chosen(id: String, target: Target) -> Option<String> {
        with_rule(|rule: &mut R| rule.chosen(&id, &target))
    }
}

impl<R: BadgeWord> badge_word::Guest for AsRule<R> {
    fn word(pane: badge_word::Pane) -> Option<String> {
        with_rule(|rule: &mut R| rule.word(&Pane(pane)))
    }
}

impl<R: WakeUp> wake_up::Guest for AsRule<R> {
    fn wanted(pane: wake_up::Pane) -> Option<String> {
        with_rule(|rule: &mut R| rule.wanted(&Pane(pane)))
    }
}

impl<R: Facts> facts::Guest for AsRule<R> {
    fn about(pane: facts::Pane) -> Vec<(String, String)> {
        with_rule(|rule: &mut R| rule.about(&Pane(pane)))
    }
}

impl<R: Rule + DeserializeOwned> advice::Guest for AsRule<R> {
    fn configure(settings: String) -> Result<(), SettingsError> {
        let rule = start::<R>(&settings)?;
        rule.validate()?;
        RULE.set(Some(Box::new(rule)));
        Ok(())
    }

    fn judge(pane: advice::Pane) -> advice::Verdict {
        match with_rule(|rule: &mut R| rule.judge(&Pane(pane))) {
            Verdict::NoOpinion => advice::Verdict::NoOpinion,
            Verdict::KeepAwake(reason) => advice::Verdict::KeepAwake(reason),
            Verdict::IdleWindow(window) => advice::Verdict::IdleWindow(Span(window).millis()),
        }
    }
}
