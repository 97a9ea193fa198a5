//! One guest: linked, configured, called within its limits, and restarted after a fault.

use std::time::Duration;

use anyhow::{anyhow, bail};
use hibernate_protocol::status::{Problem, Subject};
use hibernate_protocol::{Moment, text};
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use crate::bindings::types;
use crate::budget;
use crate::capability::Extra;
use crate::config::GuestConfig;
use crate::host::{Cause, Effects, Host, Scene};
use crate::linker::{Linked, Linker};
use crate::outcome::{Intent, Outcome, earliest};
use crate::rate::Rate;
use crate::role::Role;
use crate::settings::{self, SettingsError};
use crate::source::Source;

const FAULT_WINDOW: Duration = Duration::from_secs(600);
/// Starting an interpreter takes longer than a call, so it gets this many times `call_time`.
const START_UP: u32 = 10;
/// Pane handles that a guest may hold or leak.
const HANDLES: usize = 20_000;
/// Bytes that one call to the host may carry, beyond a full store.
const ARGUMENTS: usize = 64 << 10;

/// The width of a guest's name beside a row or a badge, in cells.
const SIGNATURE: usize = 20;

/// The exports of one world.
pub trait World: Sized + Send + Sync {
    const ROLE: Role;

    fn bind(store: &mut Store<Host>, instance: &Instance) -> wasmtime::Result<Self>;

    fn configure(
        &self,
        store: &mut Store<Host>,
        settings: &str,
    ) -> impl Future<Output = wasmtime::Result<Result<(), types::SettingsError>>> + Send;
}

pub struct Guest<W> {
    pub name: String,
    code: InstancePre<Host>,
    settings: String,
    store: Store<Host>,
    /// None until the guest is started, and after a fault.
    exports: Option<W>,
    faults: Rate,
    /// The fault that turned it off.
    off: Option<String>,
    pub reads_screens: bool,
    /// The guest ships in the program and is run as it ships, so its words need no signature.
    pub is_ours: bool,
}

/// The result of a call. After a fault, the effects hold only the log and a notice.
pub struct Called<T> {
    pub answer: Option<T>,
    pub effects: Effects,
}

impl<T> Called<T> {
    pub fn into_answer(self, pending: &mut Outcome) -> Option<T> {
        pending.absorb(self.effects.outcome);
        self.answer
    }
}

impl<W: World> Guest<W> {
    /// Compiles and links. The guest starts at its first call.
    pub async fn link(
        linker: &mut Linker<'_>,
        name: &str,
        source: &Source,
        config: &GuestConfig,
    ) -> anyhow::Result<Self> {
        let Linked { code, ledger, reads_screens } =
            linker.link(W::ROLE, name, source, config).await?;
        Ok(Self {
            name: name.to_owned(),
            settings: settings::to_json(&config.settings),
            store: Store::new(code.engine(), Host::new(ledger)),
            code,
            exports: None,
            faults: Rate::default(),
            off: None,
            is_ours: matches!(source, Source::Bundled(_)),
            reads_screens,
        })
    }

    /// Also makes a first instance, to find out whether the guest and its settings work.
    pub async fn load(
        linker: &mut Linker<'_>,
        name: &str,
        source: &Source,
        config: &GuestConfig,
        scene: &Scene,
        log: &mut Vec<String>,
    ) -> anyhow::Result<Self> {
        let mut guest = Self::link(linker, name, source, config).await?;
        let started = guest.instantiate(scene).await;
        let mut said = guest.finish(scene).outcome.log;
        match started {
            Ok(exports) => guest.exports = Some(exports),
            Err(error) if error.is::<SettingsError>() || said.is_empty() => return Err(error),
            Err(error) => bail!("{error:#}; it said: {}", said.join("; ")),
        }
        guest.sign(&mut said);
        log.append(&mut said);
        Ok(guest)
    }

    async fn instantiate(&mut self, scene: &Scene) -> anyhow::Result<W> {
        let limits = self.store.data().ledger.limits;
        let store = &mut self.store;
        store.data_mut().begin(Scene { now: scene.now, wall: scene.wall, ..Scene::default() });
        store.limiter(|host| &mut host.memory);
        store.set_max_component_handles(HANDLES);
        store.set_hostcall_fuel(ARGUMENTS.saturating_add(limits.storage as usize));
        let started = budget::within(limits.call_time.saturating_mul(START_UP), async {
            // Fuel only makes the guest pause, so that `within` can look at the clock.
            store.set_fuel(u64::MAX)?;
            store.fuel_async_yield_interval(Some(budget::FUEL_SLICE))?;
            let instance = self.code.instantiate_async(&mut *store).await?;
            let exports = W::bind(store, &instance)?;
            Ok(exports.configure(store, &self.settings).await?.map(|()| exports))
        });
        let verdict =
            started.await.map_err(|error| anyhow!("it cannot start: {}", cause(&error)))?;
        verdict.map_err(|error| {
            let host = self.store.data();
            let table = match W::ROLE {
                Role::Policy => vec!["policy", "settings"],
                Role::Rule => vec!["rules", &self.name, "settings"],
            };
            let key = table.into_iter().chain(error.key.iter().take(16).map(String::as_str));
            let key = key.map(|part| host.clean(part)).collect();
            SettingsError { key, message: host.clean(&error.message), line: None }.into()
        })
    }

    /// Makes one call, within the time limit. A guest that is off gives no answer.
    pub async fn call<T>(
        &mut self,
        scene: &Scene,
        work: impl AsyncFnOnce(&W, &mut Store<Host>) -> wasmtime::Result<T>,
    ) -> Called<T> {
        if self.is_off() {
            return Called { answer: None, effects: Effects::default() };
        }
        let call = async {
            // A call that is dropped half-way leaves its store locked, and the next one then faults.
            let exports = match self.exports.take() {
                Some(exports) => exports,
                None => {
                    self.instantiate(scene).await.map_err(|e| wasmtime::format_err!("{e:#}"))?
                }
            };
            self.store.data_mut().begin(scene.clone());
            let limit = self.store.data().ledger.limits.call_time;
            budget::within(limit, work(self.exports.insert(exports), &mut self.store)).await
        };
        let result = call.await;
        self.settle(scene, result)
    }

    fn settle<T>(&mut self, scene: &Scene, result: wasmtime::Result<T>) -> Called<T> {
        let mut effects = self.finish(scene);
        let error = match result {
            Ok(answer) => {
                self.sign(&mut effects.outcome.log);
                if !self.is_ours {
                    self.sign_all_shown(&mut effects);
                }
                return Called { answer: Some(answer), effects };
            }
            Err(error) => cause(&error),
        };
        let mut log = std::mem::take(&mut effects).outcome.log;
        let ledger = std::mem::take(&mut self.store.data_mut().ledger);
        let forgiven = ledger.limits.faults.saturating_sub(1);
        self.store = Store::new(self.code.engine(), Host::new(ledger));
        self.exports = None;
        if self.faults.admit(scene.now, forgiven, FAULT_WINDOW).is_ok() {
            log.push(format!("faulted, and will be restarted: {error}"));
            effects.outcome.call_at = Some(scene.now + Duration::from_secs(1));
        } else {
            log.push(format!("faulted again, and was turned off: {error}"));
            self.off = Some(error);
            effects.outcome.notices.extend(self.problem().map(|problem| problem.message));
        }
        self.sign(&mut log);
        effects.outcome.log = log;
        Called { answer: None, effects }
    }

    fn finish(&mut self, scene: &Scene) -> Effects {
        let mut effects = self.store.data_mut().finish();
        let outcome = &mut effects.outcome;
        match self.store.data().ledger.storage.due() {
            Some(due) if due > scene.now && !matches!(scene.cause, Cause::Choice(_)) => {
                outcome.call_at = earliest(outcome.call_at, Some(due));
            }
            _ => {
                if let Err(error) = self.save(scene.now) {
                    outcome.log.push(format!("its storage cannot be saved: {error}"));
                }
            }
        }
        effects
    }

    pub fn save(&mut self, now: Moment) -> std::io::Result<()> {
        self.store.data_mut().ledger.storage.save(now)
    }

    fn sign<'a>(&self, sentences: impl IntoIterator<Item = &'a mut String>) {
        for sentence in sentences.into_iter().filter(|it| !it.is_empty()) {
            *sentence = format!("{self}: {sentence}");
        }
    }

    /// A row's title or a badge, with the guest's name behind it.
    pub fn signed_label(&self, label: &str) -> String {
        if self.is_ours {
            return label.to_owned();
        }
        format!("{label} ({})", text::fit(&self.name, SIGNATURE))
    }

    fn sign_all_shown(&self, Effects { outcome, menu, .. }: &mut Effects) {
        let Outcome { intents, advice, notices, .. } = outcome;
        self.sign(notices.iter_mut().chain(&mut advice.summary));
        self.sign(advice.plans.values_mut().map(|plan| &mut plan.reason));
        self.sign(intents.iter_mut().filter_map(|intent| match intent {
            Intent::Stop { reason, .. } => Some(reason),
            _ => None,
        }));
        let badges = advice.pane_badges.values_mut().chain(advice.workspace_badges.values_mut());
        for label in badges.chain(menu.iter_mut().map(|item| &mut item.title)) {
            *label = self.signed_label(label);
        }
    }

    pub fn has_rows(&self) -> bool {
        self.store.data().ledger.extras.contains(&Extra::Rows)
    }

    pub fn is_off(&self) -> bool {
        self.off.is_some()
    }

    pub fn problem(&self) -> Option<Problem> {
        let (subject, removal) = match W::ROLE {
            Role::Policy => (Subject::Policy, "policy use default --clear-settings".to_owned()),
            Role::Rule => (Subject::Rule, format!("rule remove {}", self.name)),
        };
        let problem = |what: String, command: String| {
            let command = format!("herdr-hibernate {command}");
            Problem::new(subject, format!("{self} {what} run `{command}`")).mended_by(command)
        };
        if let Some(fault) = &self.off {
            let what = format!(
                "kept faulting and was turned off, so automatic hibernation is paused: {fault}. \
             Rebuild it, or"
            );
            return Some(problem(what, removal));
        }
        self.store.data().ledger.was_denied.then(|| {
            let what = "asks to read screens, and this file has no grant. To give one,";
            problem(what.into(), format!("{} {} --allow-screen", W::ROLE.load_command(), self.name))
        })
    }
}

impl<W: World> std::fmt::Display for Guest<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", W::ROLE, self.name)
    }
}

/// Why a call failed. A guest can put its own names into this.
fn cause(error: &wasmtime::Error) -> String {
    text::fit(&error.root_cause().to_string(), 200)
}
