//! The calls on a policy.

use hibernate_protocol::Target;
use wasmtime::component::Instance;
use wasmtime::{Result, Store};

use crate::bindings::{Policy, types};
use crate::guest::{Called, Guest, World};
use crate::host::{Host, Scene};
use crate::outcome::Event;
use crate::role::Role;

impl World for Policy {
    const ROLE: Role = Role::Policy;

    fn bind(store: &mut Store<Host>, instance: &Instance) -> Result<Self> {
        Self::new(store, instance)
    }

    async fn configure(
        &self,
        store: &mut Store<Host>,
        settings: &str,
    ) -> Result<Result<(), types::SettingsError>> {
        self.hibernate_policy_events().call_configure(store, settings).await
    }
}

impl Guest<Policy> {
    pub async fn tell(&mut self, scene: &Scene, event: &Event) -> Called<()> {
        self.call(scene, async |policy, store| {
            let events = policy.hibernate_policy_events();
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
        })
        .await
    }

    pub async fn open_menu(&mut self, scene: &Scene, target: &Target) -> Called<()> {
        self.call(scene, async |policy, store| {
            policy.hibernate_policy_events().call_menu_opened(store, &target.into()).await
        })
        .await
    }
}
