//! A component's role and capabilities, read from its exports and imports.

use std::collections::BTreeSet;

use anyhow::bail;
use hibernate_protocol::text;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use crate::role::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capability {
    Panes,
    Agents,
    Menu,
    Badges,
    System,
    Storage,
    Screen,
    Wasi,
}

impl Capability {
    /// Completes "It can".
    pub fn in_plain_words(self) -> &'static str {
        match self {
            Self::Panes => "see agent panes: labels, directories, states, times and memory",
            Self::Agents => {
                "hibernate agents that are safe to stop, and wake sleepers; pin or park only what \
                 you choose its menu item on"
            }
            Self::Menu => "add items to menus",
            Self::Badges => "set sidebar badges, and show notices",
            Self::System => "read the time, free memory and your home's path, and write to the log",
            Self::Storage => "keep a little data of its own",
            Self::Screen => "ask for the text on agents' screens, which needs your grant",
            Self::Wasi => "use WASI's clocks and random numbers; its files and network are empty",
        }
    }

    fn acts(self) -> bool {
        matches!(self, Self::Agents | Self::Menu | Self::Badges)
    }
}

/// An export that a rule may leave out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extra {
    Rows,
    BadgeWord,
    WakeUp,
    Facts,
}

impl Extra {
    const ALL: [(Self, &str); 4] = [
        (Self::Rows, "rows"),
        (Self::BadgeWord, "badge-word"),
        (Self::WakeUp, "wake-up"),
        (Self::Facts, "facts"),
    ];

    /// Completes "It can".
    pub fn in_plain_words(self) -> &'static str {
        match self {
            Self::Rows => "offer rows in menus, and hear when one is chosen",
            Self::BadgeWord => "add a word to badges",
            Self::WakeUp => "ask for sleepers to be woken",
            Self::Facts => "tell `explain` what its verdicts rest on",
        }
    }
}

pub struct Abilities {
    pub role: Role,
    pub extras: BTreeSet<Extra>,
    pub capabilities: BTreeSet<Capability>,
}

impl Abilities {
    /// Fails for a component that this host could not run.
    pub fn of(component: &Component) -> anyhow::Result<Self> {
        let shape = component.component_type();
        let engine = component.engine();
        let exports = |wanted| shape.exports(engine).any(|(name, _)| ours(name) == Some(wanted));
        let role = match (exports("events"), exports("advice")) {
            (true, _) => Role::Policy,
            (_, true) => Role::Rule,
            _ => bail!(
                "it is neither a policy nor a rule of hibernate:policy@0.1; with the SDK, it must \
                 call `export!`"
            ),
        };
        let mut capabilities = BTreeSet::new();
        for (name, import) in shape.imports(engine) {
            // An interface that is imported only for its types gives nothing.
            if let ComponentItem::ComponentInstance(instance) = &import.ty
                && !instance
                    .exports(engine)
                    .any(|(_, e)| matches!(e.ty, ComponentItem::ComponentFunc(_)))
                && ours(name).is_some()
            {
                continue;
            }
            let capability = match ours(name) {
                Some("panes") => Capability::Panes,
                Some("agents") => Capability::Agents,
                Some("menu") => Capability::Menu,
                Some("badges") => Capability::Badges,
                Some("system") => Capability::System,
                Some("storage") => Capability::Storage,
                Some("screen") => Capability::Screen,
                None if name.starts_with("wasi:") => Capability::Wasi,
                _ => bail!("it imports {}, which this host does not offer", text::fit(name, 80)),
            };
            if role == Role::Rule && capability.acts() {
                bail!("it imports {}, but a rule can only advise", text::fit(name, 80));
            }
            capabilities.insert(capability);
        }
        let extras = Extra::ALL.into_iter().filter(|(_, name)| role == Role::Rule && exports(name));
        Ok(Self { role, extras: extras.map(|(extra, _)| extra).collect(), capabilities })
    }

    /// Each completes "It can".
    pub fn in_plain_words(&self) -> Vec<&'static str> {
        let advice = (self.role == Role::Rule)
            .then_some("keep agents awake, and advise how long they may idle");
        let extras = self.extras.iter().map(|extra| extra.in_plain_words());
        let imports = self.capabilities.iter().map(|capability| capability.in_plain_words());
        advice.into_iter().chain(extras).chain(imports).collect()
    }

    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }
}

/// The name of an interface of `hibernate:policy@0.1`.
fn ours(name: &str) -> Option<&str> {
    Some(name.strip_prefix("hibernate:policy/")?.split_once("@0.1.")?.0)
}
