//! Leads the WIT's exports to the traits. Only `export!` uses this.

use std::cell::RefCell;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::bindings::exports::hibernate::policy::events;
use crate::bindings::rule::exports::hibernate::policy::advice;
use crate::policy::Running;
use crate::{Pane, Policy, Rule, SettingsError, Span, Target, Verdict, host, settings};

thread_local! {
    static POLICY: RefCell<Option<Running>> = const { RefCell::new(None) };
    static RULE: RefCell<Option<Box<dyn Rule>>> = const { RefCell::new(None) };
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

pub struct AsRule<R>(PhantomData<R>);

impl<R: Rule + DeserializeOwned> advice::Guest for AsRule<R> {
    fn configure(settings: String) -> Result<(), SettingsError> {
        let rule = start::<R>(&settings)?;
        rule.validate()?;
        RULE.set(Some(Box::new(rule)));
        Ok(())
    }

    fn judge(pane: advice::Pane) -> advice::Verdict {
        let pane = &Pane(pane);
        match RULE.with_borrow_mut(|rule| rule.as_mut().expect(CONFIGURED).judge(pane)) {
            Verdict::NoOpinion => advice::Verdict::NoOpinion,
            Verdict::KeepAwake(reason) => advice::Verdict::KeepAwake(reason),
            Verdict::IdleWindow(window) => advice::Verdict::IdleWindow(Span(window).millis()),
        }
    }
}
