//! The host's answers to a guest. Every check on what a guest asks is in this folder.

mod agents;
mod display;
mod panes;
mod storage;
mod system;
mod wasi;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hibernate_protocol::control::MenuItem;
use hibernate_protocol::panes_view::{Pane, PanesView};
use hibernate_protocol::{Moment, PaneId, Refusal, Target, text};

pub use self::storage::Storage;
pub use self::system::WallClock;
use crate::budget::MemoryBudget;
use crate::capability::Extra;
use crate::config::{Limits, Setup};
use crate::outcome::Outcome;
use crate::outcome::WakeUp;
use crate::rate::{MINUTE, Rate};

/// A guest's view during one call.
#[derive(Clone, Default)]
pub struct Scene {
    pub panes_view: Arc<PanesView>,
    pub now: Moment,
    pub wall: WallClock,
    pub rulings: Arc<Rulings>,
    pub cause: Cause,
}

/// The rules' verdicts.
#[derive(Default)]
pub struct Rulings {
    pub kept: BTreeMap<PaneId, Vec<Refusal>>,
    /// In milliseconds, with the name of the rule.
    pub windows: BTreeMap<PaneId, (u64, String)>,
    pub words: BTreeMap<PaneId, Vec<String>>,
    pub wake_ups: Vec<WakeUp>,
}

/// Why the guest is called, which decides what it may do.
#[derive(Clone, Default, PartialEq)]
pub enum Cause {
    /// The guest may only look.
    #[default]
    Asked,
    /// The guest may add items.
    Menu,
    /// The guest may stop and start.
    Event,
    /// The guest acts for the person within this target.
    Choice(Target),
}

impl Scene {
    /// Every reason against an automatic stop.
    pub fn refusals<'a>(&'a self, pane: &'a Pane) -> impl Iterator<Item = &'a Refusal> {
        let on_screen = self.panes_view.on_screen(pane).then_some(&Refusal::OnScreen);
        let unlisted = pane.pinned && !pane.refusals.contains(&Refusal::Pinned);
        let kept = self.rulings.kept.get(&pane.id).into_iter().flatten();
        pane.refusals
            .iter()
            .chain(unlisted.then_some(&Refusal::Pinned))
            .chain(on_screen)
            .chain(kept)
    }

    pub fn is_chosen(&self, pane: &Pane) -> bool {
        matches!(&self.cause, Cause::Choice(target) if pane.is_in(target))
    }
}

/// The actions that a guest asked for during one call.
#[derive(Default)]
pub struct Effects {
    pub outcome: Outcome,
    pub menu: Vec<MenuItem>,
    /// Each kind of intent is taken once for each pane, which bounds the list.
    asked: BTreeSet<(agents::Action, usize)>,
}

/// The state that outlives a fault, so that trapping resets no limit.
#[derive(Default)]
pub struct Ledger {
    pub limits: Limits,
    agent_kinds: Arc<[String]>,
    pub storage: Storage,
    pub extras: BTreeSet<Extra>,
    /// Whether the person granted screens to the file that this guest was made from.
    pub granted: bool,
    /// The guest asked for a screen without the grant.
    pub was_denied: bool,
    stops: Rate,
    starts: Rate,
    lines: Rate,
    notices: Rate,
    /// Lines of the log that were dropped since the last that was not.
    dropped: u64,
}

impl Ledger {
    pub fn new(setup: &Setup, storage: Storage, granted: bool, extras: BTreeSet<Extra>) -> Self {
        let limits = setup.limits;
        let agent_kinds = setup.agent_kinds.clone();
        Self { limits, agent_kinds, storage, extras, granted, ..Self::default() }
    }
}

/// The data of one guest's store.
pub struct Host {
    pub ledger: Ledger,
    pub memory: MemoryBudget,
    scene: Scene,
    effects: Effects,
    /// A pane's handle is this plus its index. It moves on after each call, so old handles miss.
    first_handle: u32,
    wasi: wasi::Wasi,
}

impl Host {
    pub fn new(ledger: Ledger) -> Self {
        Self {
            memory: MemoryBudget::new(ledger.limits.memory),
            ledger,
            scene: Scene::default(),
            effects: Effects::default(),
            first_handle: 0,
            wasi: wasi::Wasi::new(),
        }
    }

    pub fn begin(&mut self, scene: Scene) {
        self.scene = scene;
    }

    pub fn finish(&mut self) -> Effects {
        for line in self.wasi.take_output().lines().filter(|line| !line.trim().is_empty()) {
            self.write_log(line);
        }
        let panes = std::mem::take(&mut self.scene).panes_view.panes.len();
        self.first_handle = self.first_handle.wrapping_add(panes as u32);
        std::mem::take(&mut self.effects)
    }

    pub fn write_log(&mut self, line: &str) {
        let most = self.ledger.limits.log_lines_per_minute;
        if self.ledger.lines.admit(self.scene.now, most, MINUTE).is_err() {
            self.ledger.dropped += 1;
            return;
        }
        let line = match std::mem::take(&mut self.ledger.dropped) {
            0 => self.clean(line),
            dropped => format!("{} ({dropped} earlier lines were dropped)", self.clean(line)),
        };
        self.effects.outcome.log.push(line);
    }

    /// A guest's text, safe to show and of bounded length.
    pub fn clean(&self, from_guest: &str) -> String {
        match from_guest.char_indices().nth(self.ledger.limits.text_length) {
            Some((end, _)) => text::plain(&from_guest[..end]) + "…",
            None => text::plain(from_guest),
        }
    }
}

impl crate::bindings::types::Host for Host {}
