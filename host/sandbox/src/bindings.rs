//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "policy",
    imports: { default: trappable },
    exports: { default: async },
});

pub use hibernate::policy::{agents, badges, menu, panes, screen, storage, system, types};
pub use rule::exports::hibernate::policy::advice::Verdict;

macro_rules! worlds {
    ($($module:ident: $name:ident = $world:tt,)*) => {$(
        pub use $module::$name;

        mod $module {
            wasmtime::component::bindgen!({
                path: "../../wit",
                world: $world,
                imports: { default: trappable },
                exports: { default: async },
                with: { "hibernate:policy": super::hibernate::policy },
            });
        }
    )*};
}

worlds! {
    rule: Rule = "rule",
    rows: WithRows = "with-rows",
    badge_word: WithBadgeWord = "with-badge-word",
    wake_up: WithWakeUp = "with-wake-up",
    facts: WithFacts = "with-facts",
}

impl From<&hibernate_protocol::Target> for types::Target {
    fn from(target: &hibernate_protocol::Target) -> Self {
        match target {
            hibernate_protocol::Target::Pane(id) => Self::Pane(id.to_string()),
            hibernate_protocol::Target::Tab(id) => Self::Tab(id.to_string()),
            hibernate_protocol::Target::Workspace(id) => Self::Workspace(id.to_string()),
        }
    }
}

impl From<types::Target> for hibernate_protocol::Target {
    fn from(target: types::Target) -> Self {
        match target {
            types::Target::Pane(id) => Self::Pane(id.into()),
            types::Target::Tab(id) => Self::Tab(id.into()),
            types::Target::Workspace(id) => Self::Workspace(id.into()),
        }
    }
}

impl From<&hibernate_protocol::Refusal> for types::Refusal {
    fn from(refusal: &hibernate_protocol::Refusal) -> Self {
        Self { code: refusal.code().to_owned(), message: refusal.to_string() }
    }
}
