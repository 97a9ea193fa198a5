//! One guest: linked, configured, called within its limits, and restarted after a fault.

use std::time::Duration;

use anyhow::{anyhow, bail};
use hibernate_protocol::panes_view::State;
use hibernate_protocol::{PaneId, Target, text};
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre, Resource};

use crate::bindings::{Policy, Rule, Verdict, types};
use crate::budget;
use crate::config::{GuestConfig, Role};
use crate::host::{Effects, Host, Scene};
use crate::linker::{Linked, Linker};
use crate::outcome::Event;
use crate::rate::Rate;
use crate::settings::{self, SettingsError};
use crate::source::Source;

const FAULT_WINDOW: Duration = Duration::from_secs(600);
/// Starting an interpreter takes longer than a call, so it gets this many times `call_time`.
const START_UP: u32 = 10;
/// Pane handles that a guest may hold or leak.
const HANDLES: usize = 20_000;
/// Bytes that one call to the host may carry, beyond a full store.
const ARGUMENTS: usize = 64 << 10;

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

macro_rules! world {
    ($world:ident, $interface:ident) => {
        impl World for $world {
            const ROLE: Role = Role::$world;

            fn bind(store: &mut Store<Host>, instance: &Instance) -> wasmtime::Result<Self> {
                Self::new(store, instance)
            }

            async fn configure(
                &self,
                store: &mut Store<Host>,
                settings: &str,
            ) -> wasmtime::Result<Result<(), types::SettingsError>> {
                self.$interface().call_configure(store, settings).await
            }
        }
    };
}

world!(Policy, hibernate_policy_events);
world!(Rule, hibernate_policy_advice);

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
}

/// What came of a call. After a fault, the effects hold only the log and a notice.
pub struct Called<T> {
    pub answer: Option<T>,
    pub effects: Effects,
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
        let mut said = guest.finish().outcome.log;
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

    /// Readies the guest for a call. The caller hands the call's result to [`Self::settle`].
    async fn enter(&mut self, scene: &Scene) -> wasmtime::Result<(&W, &mut Store<Host>, Duration)> {
        // A call that is dropped half-way leaves its store locked, and the next one then faults.
        let exports = match self.exports.take() {
            Some(exports) => exports,
            None => self.instantiate(scene).await.map_err(|e| wasmtime::format_err!("{e:#}"))?,
        };
        self.store.data_mut().begin(scene.clone());
        let limit = self.store.data().ledger.limits.call_time;
        Ok((self.exports.insert(exports), &mut self.store, limit))
    }

    fn settle<T>(&mut self, scene: &Scene, result: wasmtime::Result<T>) -> Called<T> {
        let mut effects = self.finish();
        let error = match result {
            Ok(answer) => {
                self.sign(&mut effects.outcome.log);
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
            effects.outcome.notices.extend(self.problem());
        }
        self.sign(&mut log);
        effects.outcome.log = log;
        Called { answer: None, effects }
    }

    fn finish(&mut self) -> Effects {
        let host = self.store.data_mut();
        let mut effects = host.finish();
        if let Err(error) = host.ledger.storage.save() {
            effects.outcome.log.push(format!("its storage cannot be saved: {error}"));
        }
        effects
    }

    fn sign(&self, log: &mut [String]) {
        for line in log {
            *line = format!("{self}: {line}");
        }
    }

    pub fn is_off(&self) -> bool {
        self.off.is_some()
    }

    pub fn problem(&self) -> Option<String> {
        let (again, or) = match W::ROLE {
            Role::Policy => ("policy use", "policy use default --clear-settings".to_owned()),
            Role::Rule => ("rule add", format!("rule remove {}", self.name)),
        };
        match &self.off {
            Some(fault) => Some(format!(
                "{self} kept faulting and was turned off, so automatic hibernation is paused: \
                 {fault}. Rebuild it, or run `herdr-hibernate {or}`"
            )),
            None => self.store.data().ledger.was_denied.then(|| {
                format!(
                    "{self} asks to read screens, and this file has no grant. To give one, run \
                     `herdr-hibernate {again} {} --allow-screen`",
                    self.name
                )
            }),
        }
    }
}

impl<W: World> std::fmt::Display for Guest<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", W::ROLE, self.name)
    }
}

impl Guest<Policy> {
    pub async fn tell(&mut self, scene: &Scene, event: &Event) -> Called<()> {
        let call = async {
            let (policy, store, limit) = self.enter(scene).await?;
            let events = policy.hibernate_policy_events();
            let call = async {
                match event {
                    Event::Changed => events.call_changed(store).await,
                    Event::Focused => events.call_focused(store).await,
                    Event::Restored(ids) => {
                        let panes = store.data().handles(|pane| ids.contains(&pane.id));
                        events.call_restored(store, &panes).await
                    }
                    Event::Hovered(target) => {
                        events.call_hovered(store, target.as_ref().map(Into::into).as_ref()).await
                    }
                    Event::Chosen { item, target } => {
                        events.call_chosen(store, item, &target.into()).await
                    }
                }
            };
            budget::within(limit, call).await
        };
        let result = call.await;
        self.settle(scene, result)
    }

    pub async fn open_menu(&mut self, scene: &Scene, target: &Target) -> Called<()> {
        let call = async {
            let (policy, store, limit) = self.enter(scene).await?;
            let target = target.into();
            budget::within(limit, policy.hibernate_policy_events().call_menu_opened(store, &target))
                .await
        };
        let result = call.await;
        self.settle(scene, result)
    }
}

impl Guest<Rule> {
    /// One round: the rule's verdict on each awake pane that it has one for.
    pub async fn judge(&mut self, scene: &Scene) -> Called<Vec<(PaneId, Verdict)>> {
        let call = async {
            let (rule, store, limit) = self.enter(scene).await?;
            let round = async {
                let (advice, mut verdicts) = (rule.hibernate_policy_advice(), Vec::new());
                for (index, pane) in scene.panes_view.panes.iter().enumerate() {
                    if pane.state != State::Awake {
                        continue;
                    }
                    let handle = Resource::new_own(store.data().handle(index));
                    let verdict = match advice.call_judge(&mut *store, handle).await? {
                        Verdict::NoOpinion => continue,
                        Verdict::KeepAwake(why) => Verdict::KeepAwake(store.data().clean(&why)),
                        window @ Verdict::IdleWindow(_) => window,
                    };
                    verdicts.push((pane.id.clone(), verdict));
                }
                Ok(verdicts)
            };
            budget::within(limit, round).await
        };
        let result = call.await;
        self.settle(scene, result)
    }
}

/// Why a call failed. A guest can put its own names into this.
fn cause(error: &wasmtime::Error) -> String {
    text::fit(&error.root_cause().to_string(), 200)
}
