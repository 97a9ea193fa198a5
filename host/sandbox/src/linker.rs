//! Compiles and links guests. Those with the same bytes share their code.

use std::collections::HashMap;

use anyhow::{Context, anyhow, ensure};
use hibernate_protocol::text;
use wasmtime::Engine;
use wasmtime::component::{HasSelf, InstancePre};

use crate::bindings::Policy;
use crate::capability::{Abilities, Capability};
use crate::compile;
use crate::config::{Folders, GuestConfig, Setup};
use crate::host::{Host, Ledger, Storage};
use crate::role::Role;
use crate::rule_list::RuleList;
use crate::source::{Hash, Source};

pub struct Linker<'a> {
    engine: Engine,
    setup: &'a Setup,
    folders: &'a Folders,
    /// Whether storage is read from and written to disk.
    is_persistent: bool,
    linked: HashMap<Hash, (InstancePre<Host>, Abilities)>,
}

/// A guest that is ready to start.
pub struct Linked {
    pub code: InstancePre<Host>,
    pub ledger: Ledger,
    pub reads_screens: bool,
}

impl<'a> Linker<'a> {
    pub fn new(
        setup: &'a Setup,
        folders: &'a Folders,
        is_persistent: bool,
    ) -> anyhow::Result<Self> {
        let engine = compile::engine()?;
        Ok(Self { engine, setup, folders, is_persistent, linked: HashMap::new() })
    }

    pub async fn link(
        &mut self,
        role: Role,
        name: &str,
        source: &Source,
        config: &GuestConfig,
    ) -> anyhow::Result<Linked> {
        let hash = config.verify(source, role, self.setup.limits.file_size).await?;
        if !self.linked.contains_key(&hash) {
            self.linked.insert(hash.clone(), self.prepare(source, &hash).await?);
        }
        let (code, abilities) = &self.linked[&hash];
        let found = abilities.role;
        ensure!(found == role, "it is a {found}; load it with `{}`", found.load_command());

        let open = || Storage::open(self.folders.storage(role, name), config.origin(source));
        let storage = self.is_persistent.then(open).unwrap_or_default();
        let granted = config.allow_screen == Some(hash.grant());
        Ok(Linked {
            code: code.clone(),
            ledger: Ledger::new(self.setup, storage, granted, abilities.extras.clone()),
            reads_screens: granted && abilities.can(Capability::Screen),
        })
    }

    pub async fn read_list(
        &self,
        source: &Source,
        config: &GuestConfig,
    ) -> anyhow::Result<RuleList> {
        let most = self.setup.limits.file_size;
        let hash = config.verify(source, Role::Rule, most).await?;
        let bytes = source.read(most)?;
        ensure!(Hash::of(&bytes) == hash, "{source} changed while it was read; try again");
        RuleList::parse(&bytes)
    }

    async fn prepare(
        &self,
        source: &Source,
        hash: &Hash,
    ) -> anyhow::Result<(InstancePre<Host>, Abilities)> {
        let Self { engine, setup, folders, .. } = self;
        let component = compile::compiled(engine, source, hash, folders, &setup.limits).await?;
        let abilities = Abilities::of(&component)?;
        let mut linker = wasmtime::component::Linker::new(engine);
        let code = Policy::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)
            .and_then(|()| match abilities.can(Capability::Wasi) {
                true => wasmtime_wasi::p2::add_to_linker_async(&mut linker),
                false => Ok(()),
            })
            .and_then(|()| linker.instantiate_pre(&component))
            .map_err(|error| anyhow!(text::fit(&format!("{error:#}"), 400)))
            .context("it needs something that this version of herdr-hibernate does not offer")?;
        Ok((code, abilities))
    }
}
